//! A request's path and query, with the other ways an origin might read the path.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use super::Field;

/// Only ever a copy for matching: the origin gets the bytes that were sent.
#[derive(Debug, Clone)]
pub struct Target<'a> {
    sent: &'a str,
    pub path: &'a str,
    pub query: Option<&'a str>,
    /// The fields of the query.
    pub parameters: Vec<Field>,
    /// Empty if the path can be read in only one way. The first is the most thorough.
    readings: Vec<String>,
}

impl<'a> Target<'a> {
    /// Reads `/path?query`. A fragment is dropped, as origins drop it.
    pub fn new(local: &'a str) -> Self {
        let local = local.split('#').next().unwrap_or_default();
        let (path, query) = local.split_once('?').map_or((local, None), |(path, query)| (path, Some(query)));
        let path = if path.is_empty() { "/" } else { path };
        let parameters = query.map(|query| Field::parse_all(query.as_bytes()).collect()).unwrap_or_default();
        Self { sent: local, path, query, parameters, readings: readings(path) }
    }

    /// The path and query.
    pub fn as_sent(&self) -> &'a str {
        self.sent
    }

    /// The path with escapes decoded, and without dot segments, doubled slashes or path parameters.
    pub fn normal_path(&self) -> &str {
        self.readings.first().map_or(self.path, String::as_str)
    }

    /// Every normalised form of the path, [`Self::normal_path`] first. Servers differ in whether
    /// they resolve dot segments after decoding, before it, or not at all.
    pub fn normal_paths(&self) -> impl Iterator<Item = &str> + Clone {
        std::iter::once(self.normal_path()).chain(self.readings.iter().skip(1).map(String::as_str))
    }

    /// The path as it was sent, then each normalised form that differs from it.
    pub fn spellings(&self) -> impl Iterator<Item = &str> + Clone {
        let others = self.readings.iter().map(String::as_str).filter(|path| *path != self.path);
        std::iter::once(self.path).chain(others)
    }
}

fn readings(path: &str) -> Vec<String> {
    let mut previous = 0;
    let plain = path.bytes().all(|byte| {
        let after_slash = std::mem::replace(&mut previous, byte) == b'/';
        !(matches!(byte, b'%' | b'\\' | b';') || after_slash && matches!(byte, b'/' | b'.'))
    });
    if plain {
        return Vec::new();
    }
    let unresolved = tidy(path);
    let mut readings = vec![resolve_dots(&unresolved)];
    for other in [tidy(&resolve_dots(path)), unresolved] {
        if !readings.contains(&other) {
            readings.push(other);
        }
    }
    readings
}

/// Decodes, and drops path parameters, empty segments and anything after a NUL.
fn tidy(path: &str) -> String {
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    let decoded = decoded.split('\0').next().unwrap_or_default();
    let segments = decoded.split(['/', '\\']).map(|segment| segment.split(';').next().unwrap_or_default());
    join(segments.filter(|segment| !segment.is_empty()), decoded.ends_with(['/', '\\']))
}

fn resolve_dots(path: &str) -> String {
    let mut kept = Vec::new();
    let mut ends_in_dots = false;
    for segment in path.split('/').skip(1) {
        let decoded = Cow::from(percent_decode_str(segment));
        ends_in_dots = matches!(&*decoded, b"." | b"..");
        match &*decoded {
            b"." => {}
            b".." => drop(kept.pop()),
            _ => kept.push(segment),
        }
    }
    join(kept.into_iter(), ends_in_dots)
}

fn join<'s>(segments: impl Iterator<Item = &'s str>, trailing_slash: bool) -> String {
    let mut path: String = segments.flat_map(|segment| ["/", segment]).collect();
    if trailing_slash || path.is_empty() {
        path.push('/');
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_path_has_the_plain_one_among_its_readings() {
        for path in [
            "/a/b",
            "/%61/%62",
            "//a///b",
            "/a/./b",
            "/x/../a/b",
            "/../../a/b",
            "/x/%2e%2E/a/b",
            "/a%2Fb",
            "/a\\b",
            "/a%5cb",
            "/a;v=1/b;jsessionid=2",
            "/x/..;/a/b",
            "/x%2Fy/../a/b",
            "/a//../b",
            "/a/b%00.css",
            "/a/b#c",
        ] {
            assert!(Target::new(path).normal_paths().any(|reading| reading == "/a/b"), "{path}");
        }
    }

    #[test]
    fn a_trailing_slash_survives() {
        assert_eq!(Target::new("/%61//").normal_path(), "/a/");
        assert_eq!(Target::new("/a/b/..").normal_path(), "/a/");
        assert_eq!(Target::new("/..").normal_path(), "/");
    }
}
