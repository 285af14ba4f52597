//! The status line and the fields.

use std::ops::Range;

use bytes::Bytes;
use http::{HeaderValue, StatusCode};
use smallvec::SmallVec;

use super::{BodyDecoder, Malformed};

/// Finds where a head ends, in bytes that arrive piece by piece.
#[derive(Debug, Default)]
pub struct HeadSearch {
    searched: usize,
}

impl HeadSearch {
    /// The head's length, once `received` holds all of it. Each call is given what the last was, and more.
    pub fn length(&mut self, received: &[u8]) -> Result<Option<usize>, Malformed> {
        let Some(start) = status_line_start(received) else {
            let may_yet_start = received.len() < MAX_STRAY_BYTES + PROTOCOL.len();
            return if may_yet_start { Ok(None) } else { Err(Malformed("it is not HTTP")) };
        };
        let (from, received) = (self.searched.max(start), &received[..received.len().min(MAX_HEAD_BYTES)]);
        for end in memchr::memchr_iter(b'\n', &received[from..]).map(|place| from + place + 1) {
            if matches!(received[..end], [.., b'\n', b'\n'] | [.., b'\n', b'\r', b'\n']) {
                self.searched = 0;
                return Ok(Some(end));
            }
        }
        self.searched = received.len();
        if received.len() == MAX_HEAD_BYTES { Err(Malformed("its head is too large")) } else { Ok(None) }
    }
}

/// A response's head, without the lines that a browser would skip.
#[derive(Debug)]
pub struct ResponseHead {
    /// Its status.
    pub status: StatusCode,
    is_http_1_0: bool,
    text: Bytes,
    reason: Range<usize>,
    fields: SmallVec<[FieldSpan; 16]>,
}

#[derive(Debug)]
struct FieldSpan {
    name: Range<usize>,
    value: Range<usize>,
}

impl ResponseHead {
    /// `text` is as long as [`HeadSearch`] said.
    pub fn parse(text: Bytes) -> Result<Self, Malformed> {
        let mut start = status_line_start(&text).ok_or(Malformed("it is not HTTP"))?;
        let first = start;
        let mut lines = memchr::memchr_iter(b'\n', &text[first..]).map(|length| {
            let end = first + length;
            std::mem::replace(&mut start, end + 1)..end
        });
        let (version, rest) = split_word(&text, lines.next().unwrap_or_default());
        let (status, reason) = split_word(&text, rest);
        let status = StatusCode::from_bytes(&text[status]).map_err(|_| Malformed("it has no status"))?;

        let (mut fields, mut follows_field) = (SmallVec::<[FieldSpan; 16]>::new(), false);
        for line in lines {
            if !matches!(text[line.start], b' ' | b'\t') {
                let field = FieldSpan::on(&text, line);
                follows_field = field.is_some();
                fields.extend(field);
            } else if let Some(folded) = fields.last_mut().filter(|_| follows_field) {
                folded.value.end = line.end;
            }
        }
        if fields.len() > MAX_FIELDS {
            return Err(Malformed("it has too many headers"));
        }
        fields.iter_mut().for_each(|field| field.value = trimmed(&text, field.value.clone()));
        Ok(Self { status, is_http_1_0: text[version].ends_with(b"/1.0"), text, reason, fields })
    }

    /// The words after the status, if they can be passed on.
    pub fn reason(&self) -> Option<&str> {
        let reason = &self.text[self.reason.clone()];
        str::from_utf8(reason).ok().filter(|_| !reason.iter().any(u8::is_ascii_control))
    }

    /// How many fields there are.
    pub fn field_count(&self) -> usize {
        self.fields.len()
    }

    /// The fields, with names as they were spelled. A control in a value becomes a space.
    pub fn fields(&self) -> impl Iterator<Item = (Bytes, HeaderValue)> {
        self.fields.iter().filter_map(|field| {
            let value = HeaderValue::from_maybe_shared(self.text.slice(field.value.clone())).or_else(|_| {
                let printable = |&byte: &u8| if byte.is_ascii_control() { b' ' } else { byte };
                let spaced: Vec<_> = self.text[field.value.clone()].iter().map(printable).collect();
                HeaderValue::from_bytes(spaced.trim_ascii())
            });
            Some((self.text.slice(field.name.clone()), value.ok()?))
        })
    }

    /// The members of a comma-separated field, over all its lines.
    fn members(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        (self.fields.iter())
            .filter(move |field| self.text[field.name.clone()].eq_ignore_ascii_case(name.as_bytes()))
            .flat_map(|field| self.text[field.value.clone()].split(|&byte| byte == b','))
            .map(<[u8]>::trim_ascii)
            .filter(|member| !member.is_empty())
    }

    /// How the body ends, if the response has one.
    pub fn framing(&self) -> Result<BodyDecoder, Malformed> {
        let mut is_chunked = false;
        for coding in self.members("transfer-encoding") {
            if coding.eq_ignore_ascii_case(b"chunked") {
                is_chunked = true;
            } else if !coding.eq_ignore_ascii_case(b"identity") {
                return Err(Malformed("a transfer coding other than chunked"));
            }
        }
        if is_chunked {
            return Ok(BodyDecoder::chunked());
        }
        let mut lengths = self.members("content-length");
        let first = lengths.next().unwrap_or_default();
        if lengths.any(|other| other != first) {
            return Err(Malformed("its lengths disagree"));
        }
        let digits = str::from_utf8(first).ok().filter(|_| first.iter().all(u8::is_ascii_digit));
        Ok(digits
            .and_then(|digits| digits.parse().ok())
            .map_or(BodyDecoder::until_close(), BodyDecoder::sized))
    }

    /// Whether the origin will take another request on the connection.
    pub fn keeps_alive(&self) -> bool {
        let says = |word: &[u8]| self.members("connection").any(|member| member.eq_ignore_ascii_case(word));
        !says(b"close")
            && (!self.is_http_1_0
                || says(b"keep-alive") && self.members("transfer-encoding").next().is_none())
    }
}

impl FieldSpan {
    fn on(text: &[u8], line: Range<usize>) -> Option<Self> {
        let colon = line.start + text[line.clone()].iter().position(|&byte| byte == b':')?;
        let name = text[line.start..colon].trim_ascii_end();
        let is_token = !name.is_empty() && name.iter().all(|&byte| IN_TOKEN[usize::from(byte)]);
        is_token.then(|| Self { name: line.start..line.start + name.len(), value: colon + 1..line.end })
    }
}

fn status_line_start(received: &[u8]) -> Option<usize> {
    let mut places = received.windows(PROTOCOL.len()).take(MAX_STRAY_BYTES + 1);
    places.position(|start| start.eq_ignore_ascii_case(PROTOCOL))
}

/// The first word in `within`, and the rest.
fn split_word(text: &[u8], within: Range<usize>) -> (Range<usize>, Range<usize>) {
    let length = text[within.clone()].iter().position(u8::is_ascii_whitespace).unwrap_or(within.len());
    (within.start..within.start + length, trimmed(text, within.start + length..within.end))
}

fn trimmed(text: &[u8], within: Range<usize>) -> Range<usize> {
    let rest = text[within.clone()].trim_ascii_start();
    let start = within.end - rest.len();
    start..start + rest.trim_ascii_end().len()
}

static IN_TOKEN: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], b'!');
    while byte <= b'~' {
        table[byte as usize] =
            !matches!(byte, b'"' | b'(' | b')' | b',' | b'/' | b':'..=b'@' | b'['..=b']' | b'{' | b'}');
        byte += 1;
    }
    table
};

const PROTOCOL: &[u8] = b"HTTP/";
/// Before the status line. This and the next are Chromium's limits.
const MAX_STRAY_BYTES: usize = 4;
const MAX_HEAD_BYTES: usize = 256 << 10;
/// Well below what a header map can hold.
const MAX_FIELDS: usize = 10_000;
