//! Content codings.

use std::borrow::Cow;
use std::io::{self, BufRead, Read, Write};

use flate2::Compression;
use flate2::bufread::GzDecoder;

use super::{PageError, gzip};

/// How a body is compressed. Of those that an agent ranks alike, the last listed here is chosen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Coding {
    /// Not at all.
    Identity,
    /// `deflate`, with or without its zlib header.
    Deflate,
    /// `br`.
    Brotli,
    /// `gzip`, in one member or several.
    Gzip,
    /// `zstd`.
    Zstd,
}

impl Coding {
    /// Reads a `Content-Encoding`. `None` for an unknown coding, or several.
    pub fn from_header(value: &[u8]) -> Option<Self> {
        let names = [
            ("", Self::Identity),
            ("identity", Self::Identity),
            // Not codings, but servers send them and browsers ignore them.
            ("none", Self::Identity),
            ("utf-8", Self::Identity),
            ("gzip", Self::Gzip),
            ("x-gzip", Self::Gzip),
            ("br", Self::Brotli),
            ("zstd", Self::Zstd),
            ("deflate", Self::Deflate),
        ];
        let known = names.iter().find(|(name, _)| value.trim_ascii().eq_ignore_ascii_case(name.as_bytes()));
        known.map(|(_, coding)| *coding)
    }

    /// The coding that an `Accept-Encoding` ranks highest; of equals, the cheapest to produce.
    pub fn negotiate(accept_encoding: &[u8]) -> Self {
        let offers = str::from_utf8(accept_encoding).unwrap_or_default().split(',').filter_map(|offer| {
            let (name, parameter) = offer.split_once(';').unwrap_or((offer, "q=1"));
            let quality: f32 = parameter.split_once('=')?.1.trim().parse().ok()?;
            (quality > 0.0).then_some(((quality * 1000.0) as u32, Self::from_header(name.as_bytes())?))
        });
        offers
            .max_by_key(|&(quality, coding)| (quality, coding as u8))
            .map_or(Self::Identity, |offer| offer.1)
    }

    /// Its `Content-Encoding`.
    pub(crate) fn name(self) -> Option<&'static str> {
        match self {
            Self::Identity => None,
            Self::Deflate => Some("deflate"),
            Self::Brotli => Some("br"),
            Self::Gzip => Some("gzip"),
            Self::Zstd => Some("zstd"),
        }
    }

    /// Inflates a whole body, to at most `limit` bytes.
    pub(crate) fn inflate(self, body: &[u8], limit: usize) -> Result<Cow<'_, [u8]>, PageError> {
        let mut page = Cow::Borrowed(body);
        if self != Self::Identity && !body.is_empty() {
            let mut inflated = Vec::with_capacity(body.len().saturating_mul(5).min(limit));
            self.decoder(body)?.take(limit as u64 + 1).read_to_end(&mut inflated)?;
            page = Cow::Owned(inflated);
        }
        if page.len() > limit { Err(PageError::TooLarge) } else { Ok(page) }
    }

    pub(super) fn decoder<'a>(self, mut body: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Identity => Box::new(body),
            Self::Deflate if has_zlib_header(&mut body)? => Box::new(flate2::bufread::ZlibDecoder::new(body)),
            Self::Deflate => Box::new(flate2::bufread::DeflateDecoder::new(body)),
            Self::Brotli => Box::new(brotli::Decompressor::new(body, BROTLI_BUFFER)),
            Self::Gzip => Box::new(GzipMembers(Some(GzDecoder::new(body)))),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(body)?;
                decoder.window_log_max(MAX_WINDOW_LOG)?;
                Box::new(decoder)
            }
        })
    }

    pub(super) fn encode(self, page: Vec<u8>) -> io::Result<Vec<u8>> {
        let mut body = match self {
            Self::Identity => return Ok(page),
            Self::Gzip => gzip::compress(&page),
            Self::Zstd => zstd::bulk::compress(&page, LEVEL.into())?,
            _ => Encoder::new(self)?.finish(&page)?,
        };
        body.shrink_to_fit();
        Ok(body)
    }
}

/// Browsers take `deflate` with or without it.
fn has_zlib_header(body: &mut impl BufRead) -> io::Result<bool> {
    loop {
        match body.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            start => return Ok(start?.first().is_none_or(|method| method & 0x0f == 8)),
        }
    }
}

/// Unlike flate2's `MultiGzDecoder`, this ignores a stray newline after the last member, as browsers do.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let length = member.read(buffer)?;
            if length > 0 || buffer.is_empty() || member.get_mut().fill_buf()?.first() != Some(&0x1f) {
                return Ok(length);
            }
            self.0 = self.0.take().map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Compresses a page piece by piece.
pub(super) enum Encoder {
    Identity,
    Deflate(flate2::write::ZlibEncoder<Vec<u8>>),
    Brotli(Box<brotli::CompressorWriter<Vec<u8>>>),
    Gzip(flate2::write::GzEncoder<Vec<u8>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
}

impl Encoder {
    pub fn new(coding: Coding) -> io::Result<Self> {
        let level = Compression::new(LEVEL.into());
        Ok(match coding {
            Coding::Identity => Self::Identity,
            Coding::Deflate => Self::Deflate(flate2::write::ZlibEncoder::new(Vec::new(), level)),
            Coding::Brotli => {
                let writer = brotli::CompressorWriter::new(Vec::new(), BROTLI_BUFFER, LEVEL.into(), 18);
                Self::Brotli(Box::new(writer))
            }
            Coding::Gzip => Self::Gzip(flate2::write::GzEncoder::new(Vec::new(), level)),
            Coding::Zstd => Self::Zstd(zstd::Encoder::new(Vec::new(), LEVEL.into())?),
        })
    }

    /// Bytes from which a client can decode all of `piece` at once.
    pub fn push(&mut self, piece: Vec<u8>) -> io::Result<Vec<u8>> {
        let Some(writer) = self.writer() else { return Ok(piece) };
        writer.write_all(&piece)?;
        writer.flush()?;
        Ok(match self {
            Self::Identity => piece,
            Self::Deflate(writer) => std::mem::take(writer.get_mut()),
            Self::Brotli(writer) => std::mem::take(writer.get_mut()),
            Self::Gzip(writer) => std::mem::take(writer.get_mut()),
            Self::Zstd(writer) => std::mem::take(writer.get_mut()),
        })
    }

    pub fn finish(mut self, last: &[u8]) -> io::Result<Vec<u8>> {
        if let Some(writer) = self.writer() {
            writer.write_all(last)?;
        }
        match self {
            Self::Identity => Ok(last.to_vec()),
            Self::Deflate(writer) => writer.finish(),
            Self::Brotli(writer) => Ok(writer.into_inner()),
            Self::Gzip(writer) => writer.finish(),
            Self::Zstd(writer) => writer.finish(),
        }
    }

    fn writer(&mut self) -> Option<&mut dyn Write> {
        match self {
            Self::Identity => None,
            Self::Deflate(writer) => Some(writer),
            Self::Brotli(writer) => Some(writer),
            Self::Gzip(writer) => Some(writer),
            Self::Zstd(writer) => Some(writer),
        }
    }
}

/// The quickest level of each coding: many copies are sent only once.
const LEVEL: u8 = 1;
/// 8 MiB, the most that HTTP's `zstd` coding allows (RFC 9659).
const MAX_WINDOW_LOG: u32 = 23;
const BROTLI_BUFFER: usize = 16 << 10;
