//! The `; name=value` parameters of `Content-Type` and `Content-Disposition`.

use encoding_rs::Encoding;

use super::BodyError;

/// With names in lower case, and values unquoted.
pub struct Parameters(Vec<(Vec<u8>, Vec<u8>)>);

impl Parameters {
    pub fn new(header: &[u8]) -> Self {
        let mut pieces = vec![Vec::new()];
        let (mut quoted, mut escaped) = (false, false);
        for &byte in header {
            match byte {
                b'\\' if quoted && !escaped => escaped = true,
                b'"' if !escaped => quoted = !quoted,
                b';' if !quoted => pieces.push(Vec::new()),
                _ => {
                    escaped = false;
                    pieces.last_mut().into_iter().for_each(|piece| piece.push(byte));
                }
            }
        }
        let parameters = pieces.iter().filter_map(|piece| {
            let split = piece.iter().position(|&byte| byte == b'=')?;
            Some((piece[..split].trim_ascii().to_ascii_lowercase(), piece[split + 1..].trim_ascii().to_vec()))
        });
        Self(parameters.collect())
    }

    /// A parameter that origins would read differently if it were given twice, or in the extended syntax.
    pub fn only(&self, name: &str) -> Result<Option<&[u8]>, BodyError> {
        let mut named = self.starting_with(name);
        match (named.next(), named.next()) {
            (None, _) => Ok(None),
            (Some((found, value)), None) if found == name.as_bytes() => Ok(Some(value)),
            _ => Err(BodyError::Unreadable("a header parameter is ambiguous")),
        }
    }

    pub fn starting_with(&self, prefix: &str) -> impl Iterator<Item = (&[u8], &[u8])> {
        let found = self.0.iter().filter(|(name, _)| name.starts_with(prefix.as_bytes()));
        found.map(|(name, value)| (name.as_slice(), value.as_slice()))
    }

    /// Field names can only be recognised in a charset that spells ASCII as ASCII.
    pub fn check_charset(&self) -> Result<(), BodyError> {
        match self.only("charset")?.map(Encoding::for_label) {
            None => Ok(()),
            Some(Some(encoding)) if encoding.is_ascii_compatible() => Ok(()),
            Some(_) => Err(BodyError::Unreadable("send it in UTF-8")),
        }
    }
}
