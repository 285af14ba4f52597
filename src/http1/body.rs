//! Where a body ends, and what is in its chunks.

use bytes::BytesMut;

use super::Malformed;

/// Takes the framing off a body. It keeps none of the bytes, however they are split.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BodyDecoder(Framing);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Framing {
    /// With this much to come.
    Sized(u64),
    UntilClose,
    /// As far as its digits have been read.
    ChunkSize(Option<u64>),
    ChunkExtension(u64),
    ChunkData(u64),
    ChunkEnd,
    TrailerStart,
    Trailer,
}

impl BodyDecoder {
    /// For a body of this length.
    pub fn sized(length: u64) -> Self {
        Self(Framing::Sized(length))
    }

    /// For one that ends with its connection.
    pub fn until_close() -> Self {
        Self(Framing::UntilClose)
    }

    pub(super) fn chunked() -> Self {
        Self(Framing::ChunkSize(None))
    }

    /// How much is still to come, if that is known.
    pub fn remaining(&self) -> Option<u64> {
        if let Framing::Sized(remaining) = self.0 { Some(remaining) } else { None }
    }

    /// Whether the body has ended.
    pub fn is_done(&self) -> bool {
        self.0 == Framing::Sized(0)
    }

    /// Appends the body's share of `input` to `body`, and returns what lies past its end.
    pub fn decode<'a>(&mut self, mut input: &'a [u8], body: &mut BytesMut) -> Result<&'a [u8], Malformed> {
        while let Some((&byte, rest)) = input.split_first().filter(|_| !self.is_done()) {
            let mut copy = |most: u64| {
                let (data, rest) = input.split_at(input.len().min(most.try_into().unwrap_or(usize::MAX)));
                body.extend_from_slice(data);
                (most - data.len() as u64, rest)
            };
            (self.0, input) = match self.0 {
                Framing::UntilClose => (Framing::UntilClose, copy(u64::MAX).1),
                Framing::Sized(remaining) => {
                    let (remaining, rest) = copy(remaining);
                    (Framing::Sized(remaining), rest)
                }
                Framing::ChunkData(remaining) => match copy(remaining) {
                    (0, rest) => (Framing::ChunkEnd, rest),
                    (remaining, rest) => (Framing::ChunkData(remaining), rest),
                },
                framing => (framing.after(byte).ok_or(Malformed("a chunk is malformed"))?, rest),
            };
        }
        Ok(input)
    }

    /// Notes that the connection has ended.
    pub fn close(&mut self) -> Result<(), Malformed> {
        if self.0 == Framing::UntilClose {
            self.0 = Framing::Sized(0);
        }
        if self.is_done() { Ok(()) } else { Err(Malformed("the connection closed before the body's end")) }
    }
}

impl Framing {
    /// A line may end in a bare line feed. Extensions and trailers are skipped.
    fn after(self, byte: u8) -> Option<Self> {
        Some(match (self, byte) {
            (Self::ChunkSize(Some(0)) | Self::ChunkExtension(0) | Self::Trailer, b'\n') => Self::TrailerStart,
            (Self::ChunkSize(Some(size)) | Self::ChunkExtension(size), b'\n') => Self::ChunkData(size),
            (Self::ChunkSize(Some(size)), b';' | b' ' | b'\t' | b'\r') => Self::ChunkExtension(size),
            (Self::ChunkSize(size), _) => {
                let digit = char::from(byte).to_digit(16)?;
                Self::ChunkSize(Some(size.unwrap_or(0).checked_mul(16)? + u64::from(digit)))
            }
            (Self::ChunkEnd | Self::TrailerStart, b'\r') => self,
            (Self::ChunkEnd, b'\n') => Self::ChunkSize(None),
            (Self::ChunkEnd, _) => return None,
            (Self::TrailerStart, b'\n') => Self::Sized(0),
            (Self::TrailerStart, _) => Self::Trailer,
            _ => self,
        })
    }
}
