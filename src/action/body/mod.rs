//! The fields of a request's body, whatever it claims to be.

mod json;
mod multipart;
mod parameters;
#[cfg(test)]
mod tests;

use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};

pub use multipart::Multipart;
use parameters::Parameters;

use super::{Field, FieldKind};
use crate::header::media_type;

/// What is at hand of a request's body.
#[derive(Debug, Clone, Copy, Default)]
pub enum Body<'a> {
    /// There is none, or it was not read.
    #[default]
    Absent,
    /// All of it.
    Whole(&'a [u8]),
    /// More than is held for judging, with the rest still to come.
    Start(&'a [u8]),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum BodyError {
    #[error("A form or JSON body may hold 1 MiB, not counting uploaded files.")]
    TooLarge,
    #[error("A request may carry {MAX_FIELDS} fields.")]
    TooManyFields,
    #[error("The body cannot be checked against the policy: {0}.")]
    Unreadable(&'static str),
}

/// What a `Content-Type` says that a body is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BodyFormat {
    Urlencoded,
    Multipart,
    Json,
    /// `text/plain`, which a form can also send, or no type at all.
    Plain,
    Other,
}

impl BodyFormat {
    pub fn of(headers: &HeaderMap) -> Self {
        match media_type(headers).as_str() {
            "application/x-www-form-urlencoded" => Self::Urlencoded,
            "" | "text/plain" => Self::Plain,
            essence if essence.starts_with("multipart/") => Self::Multipart,
            essence if essence.ends_with("/json") || essence.ends_with("+json") => Self::Json,
            _ => Self::Other,
        }
    }

    /// Whether it is how browsers send forms.
    pub fn is_form(self) -> bool {
        matches!(self, Self::Urlencoded | Self::Multipart)
    }
}

impl Body<'_> {
    /// Whether its content reads as form fields rather than as JSON or a file.
    pub(crate) fn is_like_a_form(self) -> bool {
        let (Self::Whole(bytes) | Self::Start(bytes)) = self else { return false };
        !matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'[')) && is_like_a_form(bytes)
    }

    /// Many origins parse a body without looking at its type, so its content is believed as well.
    pub fn fields(self, headers: &HeaderMap) -> Result<Vec<Field>, BodyError> {
        let (bytes, whole) = match self {
            Self::Absent | Self::Whole([]) => return Ok(Vec::new()),
            Self::Whole(bytes) => (bytes, true),
            Self::Start(bytes) => (bytes, false),
        };
        let format = BodyFormat::of(headers);
        check_headers(headers, format)?;
        if format == BodyFormat::Multipart {
            return Multipart::read(headers, bytes, whole).map(Multipart::into_fields);
        }
        let text = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes).trim_ascii_start();
        let like_json = matches!(text.first(), None | Some(b'{' | b'['));
        let like_form = format == BodyFormat::Urlencoded || is_like_a_form(text);
        if !whole && (format == BodyFormat::Json || like_json || like_form) {
            return Err(BodyError::TooLarge);
        }

        let mut fields = Vec::new();
        let is_json = (format == BodyFormat::Json || like_json) && json::read(text, &mut fields);
        if like_form || like_json && !is_json {
            fields.extend(Field::parse_all(bytes).take(MAX_FIELDS + 1));
        }
        if !(like_form || like_json) {
            fields.extend(buried_fields(bytes).take(MAX_FIELDS + 1));
        }
        if format == BodyFormat::Plain && like_form && !is_json {
            fields.extend(plain_fields(bytes).take(MAX_FIELDS + 1));
        }
        if !is_json && media_type(headers) == "application/graphql" {
            fields.retain(|_| like_form && !like_json);
            fields.push(Field::new("query", text, FieldKind::Text));
        }
        match fields.len() > MAX_FIELDS {
            true => Err(BodyError::TooManyFields),
            false if format == BodyFormat::Json && !is_json => {
                Err(BodyError::Unreadable("it is not valid JSON"))
            }
            false => Ok(fields),
        }
    }
}

fn check_headers(headers: &HeaderMap, format: BodyFormat) -> Result<(), BodyError> {
    let mut types = headers.get_all(CONTENT_TYPE).iter();
    let declared = types.next();
    if types.any(|other| Some(other) != declared) {
        return Err(BodyError::Unreadable("it has more than one Content-Type"));
    }
    if format == BodyFormat::Other {
        return Ok(());
    }
    let mut codings = headers.get_all(CONTENT_ENCODING).iter();
    if codings.any(|coding| !coding.as_bytes().eq_ignore_ascii_case(b"identity")) {
        return Err(BodyError::Unreadable("send it without a Content-Encoding"));
    }
    declared.map_or(Ok(()), |declared| Parameters::new(declared.as_bytes()).check_charset())
}

/// Text with an `=` early on, unlike a file or a markup document.
fn is_like_a_form(text: &[u8]) -> bool {
    let start = &text[..text.len().min(SNIFFED_BYTES)];
    let first_name = start.iter().position(|&byte| byte == b'=').map(|end| &start[..end]);
    let is_name = |name: &[u8]| name.iter().all(|&byte| byte >= b' ' && !b"<\"".contains(&byte));
    first_name.is_some_and(is_name)
}

/// The pairs that a form parser would find behind a start that looks like no form.
fn buried_fields(bytes: &[u8]) -> impl Iterator<Item = Field> {
    let is_plain = |pair: &&[u8]| pair.contains(&b'=') && pair.iter().all(u8::is_ascii_graphic);
    let fields = bytes.split(|&byte| byte == b'&').skip(1).filter(is_plain).flat_map(Field::parse_all);
    fields.map(|field| Field { kind: FieldKind::Possible, ..field })
}

/// A form with `enctype=text/plain` sends one unescaped field a line.
fn plain_fields(bytes: &[u8]) -> impl Iterator<Item = Field> {
    let lines = bytes.split_inclusive(|&byte| byte == b'\n').filter_map(|line| line.strip_suffix(b"\r\n"));
    lines.filter_map(|line| {
        let split = line.iter().position(|&byte| byte == b'=')?;
        Some(Field::new(&line[..split], &line[split + 1..], FieldKind::Text))
    })
}

/// How much of a body is held and judged before the origin sees any of it.
pub const MAX_HELD_BODY: usize = 1 << 20;
pub(super) const MAX_FIELDS: usize = 10_000;
const SNIFFED_BYTES: usize = 1024;
