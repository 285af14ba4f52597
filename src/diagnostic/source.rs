//! The one way text files are read.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The text of an input file, without a byte order mark.
#[derive(Debug, Clone)]
pub struct Source {
    /// The path or URL that messages call it by.
    pub name: String,
    /// With its line endings as they were.
    pub text: String,
}

impl Source {
    /// For text that is in memory already.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        let mut text = text.into();
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        Self { name: name.into(), text }
    }

    /// Reads a file as [`Source::decode`] does, and no further than the limit on its size.
    pub fn read(path: &Path) -> Result<Self, ReadError> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)) {
            Ok(_) => Self::decode(name, &bytes),
            Err(cause) => Err(ReadError { name, cause }),
        }
    }

    /// UTF-8, or UTF-16 where a byte order mark says so.
    pub fn decode(name: impl Into<String>, bytes: &[u8]) -> Result<Self, ReadError> {
        let name = name.into();
        let refuse =
            |name, why: String| ReadError { name, cause: io::Error::new(io::ErrorKind::InvalidData, why) };
        if bytes.len() > MAX_FILE_BYTES {
            return Err(refuse(name, format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
        }
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
        if malformed {
            let line =
                1 + text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count();
            let why = format!("line {line} is not valid {}; save the file as UTF-8", encoding.name());
            return Err(refuse(name, why));
        }
        Ok(Self::new(name, text))
    }
}

/// A file could not be taken in as text.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {name}: {cause}")]
pub struct ReadError {
    pub(crate) name: String,
    /// Of kind `InvalidData` when the file is there, but too large or not text.
    pub(crate) cause: io::Error,
}

/// The largest file that is read.
pub const MAX_FILE_BYTES: usize = 8 << 20;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_order_marks_are_dropped() {
        assert_eq!(Source::decode("f", "\u{feff}\u{feff}é".as_bytes()).unwrap().text, "é");
        assert_eq!(Source::decode("f", b"\xff\xfe\xe9\x00").unwrap().text, "é");
    }

    #[test]
    fn undecodable_text_is_refused_with_its_line() {
        let error = Source::decode("f", b"one\ncaf\xe9\n").unwrap_err();
        assert_eq!(error.to_string(), "cannot read f: line 2 is not valid UTF-8; save the file as UTF-8");
    }

    #[test]
    fn an_oversized_file_is_refused() {
        assert!(Source::decode("f", &vec![b' '; MAX_FILE_BYTES]).is_ok());
        let error = Source::decode("f", &vec![b' '; MAX_FILE_BYTES + 1]).unwrap_err();
        assert!(error.to_string().contains("8 MiB"));
    }
}
