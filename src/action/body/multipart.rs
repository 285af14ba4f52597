//! A multipart body, read as it arrives. Files are counted, not kept.
//!
//! A lenient parser would let a field hide wherever the origin's parser is lenient in another way,
//! so whatever two origins could read differently is an error here.

use http::HeaderMap;
use http::header::CONTENT_TYPE;
use memchr::memmem::Finder;

use super::{BodyError, MAX_FIELDS, MAX_HELD_BODY, Parameters};
use crate::action::{Field, FieldKind};
use crate::header::essence;

#[derive(Debug)]
pub struct Multipart {
    /// A line feed, two hyphens and the boundary.
    delimiter: Finder<'static>,
    /// Received, but too little to interpret yet.
    pending: Vec<u8>,
    state: MultipartState,
    /// A file is here from its first byte on; any other field once it is complete.
    fields: Vec<Field>,
    text_bytes: usize,
    /// Only a body that is held whole can be approved, so only then are its files digested.
    whole: bool,
}

#[derive(Debug)]
enum MultipartState {
    Preamble,
    AfterBoundary,
    Headers,
    /// A part's content is read from the line end of its headers on, as its delimiter may begin there.
    Text {
        field: Field,
    },
    File {
        read: usize,
        content: Option<Box<blake3::Hasher>>,
    },
    Closed,
}

impl Multipart {
    /// Reads a body, or the start of one, which must then have come to a file.
    pub fn read(headers: &HeaderMap, bytes: &[u8], whole: bool) -> Result<Self, BodyError> {
        let declared = headers.get(CONTENT_TYPE).map_or(&[][..], |value| value.as_bytes());
        let mut parser = Self {
            delimiter: Finder::new(&[b"\n--", boundary(declared)?.as_slice()].concat()).into_owned(),
            pending: b"\r\n".to_vec(),
            state: MultipartState::Preamble,
            fields: Vec::new(),
            text_bytes: 0,
            whole,
        };
        parser.write(bytes)?;
        match whole {
            true => parser.finish().map(|()| parser),
            false if parser.fields.iter().any(Field::is_upload) => Ok(parser),
            false => Err(BodyError::TooLarge),
        }
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn into_fields(self) -> Vec<Field> {
        self.fields
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), BodyError> {
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend_from_slice(bytes);
        let mut rest = pending.as_slice();
        while self.step(&mut rest)? {
            if self.fields.len() > MAX_FIELDS {
                return Err(BodyError::TooManyFields);
            }
        }
        if self.text_bytes > MAX_HELD_BODY {
            return Err(BodyError::TooLarge);
        }
        pending.drain(..pending.len() - rest.len());
        self.pending = pending;
        Ok(())
    }

    /// Checks that the body may end here.
    pub fn finish(&self) -> Result<(), BodyError> {
        match self.state {
            MultipartState::Closed => Ok(()),
            _ => Err(BodyError::Unreadable("its closing boundary is missing")),
        }
    }

    /// Consumes from `rest`; false when it needs more.
    fn step(&mut self, rest: &mut &[u8]) -> Result<bool, BodyError> {
        match self.state {
            MultipartState::AfterBoundary => self.read_boundary_end(rest),
            MultipartState::Headers => self.read_headers(rest),
            _ => self.read_content(rest),
        }
    }

    fn read_boundary_end(&mut self, rest: &mut &[u8]) -> Result<bool, BodyError> {
        let Some((end, after)) = rest.split_at_checked(2) else { return Ok(false) };
        self.state = match end {
            b"--" => MultipartState::Closed,
            b"\r\n" => MultipartState::Headers,
            _ => return Err(MALFORMED),
        };
        *rest = after;
        Ok(true)
    }

    fn read_headers(&mut self, rest: &mut &[u8]) -> Result<bool, BodyError> {
        let mut slots = [httparse::EMPTY_HEADER; 16];
        let start = &rest[..rest.len().min(MAX_PART_HEADER_BYTES)];
        let (length, headers) = match httparse::parse_headers(start, &mut slots).map_err(|_| MALFORMED)? {
            httparse::Status::Complete(parsed) => parsed,
            httparse::Status::Partial if rest.len() < MAX_PART_HEADER_BYTES => return Ok(false),
            httparse::Status::Partial => return Err(MALFORMED),
        };
        if !rest[..length].ends_with(b"\r\n\r\n")
            || headers.iter().any(|header| header.name.starts_with("--"))
        {
            return Err(MALFORMED);
        }
        let field = describe_part(headers)?;
        self.text_bytes += length;
        self.state = match field.kind {
            FieldKind::File { .. } => {
                self.fields.push(field);
                MultipartState::File { read: 0, content: self.whole.then(Box::default) }
            }
            _ => MultipartState::Text { field },
        };
        *rest = &rest[length - 2..];
        Ok(true)
    }

    fn read_content(&mut self, rest: &mut &[u8]) -> Result<bool, BodyError> {
        let delimiter_length = self.delimiter.needle().len();
        let Some(found) = self.delimiter.find(rest) else {
            let (content, tail) = rest.split_at(rest.len().saturating_sub(delimiter_length));
            self.take(content);
            *rest = tail;
            return Ok(false);
        };
        self.take(rest[..found].strip_suffix(b"\r").ok_or(MALFORMED)?);
        *rest = &rest[found + delimiter_length..];
        match std::mem::replace(&mut self.state, MultipartState::AfterBoundary) {
            MultipartState::Closed => return Err(MALFORMED),
            MultipartState::Text { mut field } => {
                field.value.drain(..field.value.len().min(2));
                self.fields.push(field);
            }
            MultipartState::File { read, content } => {
                self.size_file(read, content.map(|content| content.finalize().into()));
            }
            _ => {}
        }
        Ok(true)
    }

    fn take(&mut self, bytes: &[u8]) {
        match &mut self.state {
            MultipartState::File { read, content } => {
                *read += bytes.len();
                content.iter_mut().for_each(|content| _ = content.update(bytes));
                let read = *read;
                return self.size_file(read, None);
            }
            MultipartState::Text { field } => field.value.extend_from_slice(bytes),
            _ => {}
        }
        self.text_bytes += bytes.len();
    }

    fn size_file(&mut self, read: usize, content: Option<[u8; 32]>) {
        if let Some(file) = self.fields.last_mut() {
            file.kind = FieldKind::File { size: read.saturating_sub(2), content };
        }
    }
}

fn boundary(content_type: &[u8]) -> Result<Vec<u8>, BodyError> {
    let parameters = Parameters::new(content_type);
    let boundary = parameters.only("boundary")?.filter(|boundary| !boundary.is_empty());
    let boundary = boundary.ok_or(BodyError::Unreadable("its Content-Type names no boundary"))?;
    // PHP takes the first `boundary` anywhere in the header, and ends it at a comma.
    let mentions = |text: &[u8]| memchr::memmem::find_iter(&text.to_ascii_lowercase(), "boundary").count();
    let written_plainly = memchr::memmem::find(content_type, boundary).is_some();
    if mentions(content_type) != mentions(boundary) + 1 || boundary.contains(&b',') || !written_plainly {
        return Err(BodyError::Unreadable("its boundary is ambiguous"));
    }
    Ok(boundary.to_vec())
}

/// A field without its content.
fn describe_part(headers: &[httparse::Header<'_>]) -> Result<Field, BodyError> {
    let named = |name: &'static str| {
        headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name)).map(|header| header.value)
    };
    let mut dispositions = named("content-disposition");
    let (Some(disposition), None) = (dispositions.next(), dispositions.next()) else { return Err(MALFORMED) };
    let disposition = Parameters::new(disposition);
    let name = disposition.only("name")?.ok_or(MALFORMED)?;
    // PHP also accepts single quotes.
    let name = name.strip_prefix(b"'").and_then(|name| name.strip_suffix(b"'")).unwrap_or(name);

    if named("content-type").any(|declared| essence(declared).starts_with("multipart/")) {
        return Err(BodyError::Unreadable("it nests multipart bodies"));
    }
    if let Some((_, file_name)) = disposition.starting_with("filename").next() {
        return Ok(Field::new(name, file_name, FieldKind::File { size: 0, content: None }));
    }
    let unencoded = |coding: &[u8]| matches!(&*essence(coding), "7bit" | "8bit" | "binary");
    if !named("content-transfer-encoding").all(unencoded) {
        return Err(BodyError::Unreadable("send its parts without a Content-Transfer-Encoding"));
    }
    named("content-type").try_for_each(|declared| Parameters::new(declared).check_charset())?;
    Ok(Field::new(name, "", FieldKind::Text))
}

const MALFORMED: BodyError = BodyError::Unreadable("it is not well-formed multipart");
const MAX_PART_HEADER_BYTES: usize = 4096;
