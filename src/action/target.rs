//! A request's path and query, with the other ways an origin might read the path.

use std::borrow::Cow;

use percent_encoding::{CONTROLS, percent_decode, percent_decode_str, percent_encode};

use super::Field;

/// Only ever a copy for matching: the origin gets the bytes that were sent.
#[derive(Debug, Clone)]
pub struct Target<'a> {
    sent: &'a str,
    /// As it was sent.
    pub path: &'a str,
    /// As it was sent, without the `?`.
    pub query: Option<&'a str>,
    /// The fields of the query.
    pub parameters: Vec<Field>,
    readings: PathReadings,
}

impl<'a> Target<'a> {
    /// Reads `/path?query`. A fragment is dropped, as origins drop it.
    pub fn new(local: &'a str) -> Self {
        let (path, rest) =
            local.split_at(memchr::memchr2(b'?', b'#', local.as_bytes()).unwrap_or(local.len()));
        let query = rest.strip_prefix('?').and_then(|query| query.split('#').next());
        let sent = &local[..path.len() + query.map_or(0, |query| 1 + query.len())];
        let path = if path.is_empty() { "/" } else { path };
        let parameters = query.map(|query| Field::parse_all(query.as_bytes()).collect()).unwrap_or_default();
        Self { sent, path, query, parameters, readings: PathReadings::of(path) }
    }

    /// The path and query.
    pub(crate) fn as_sent(&self) -> &'a str {
        self.sent
    }

    /// The path with escapes decoded, and without dot segments, doubled slashes or path parameters.
    pub fn normal_path(&self) -> &str {
        self.readings.paths.first().map_or(self.path, String::as_str)
    }

    /// Every normalised form of the path, [`Self::normal_path`] first. Servers differ in whether
    /// they resolve dot segments after decoding, before it, or not at all, and one behind another
    /// decodes again.
    pub(crate) fn normal_paths(&self) -> impl Iterator<Item = &str> + Clone {
        std::iter::once(self.normal_path()).chain(self.readings.paths.iter().skip(1).map(String::as_str))
    }

    /// The path as it was sent, then each normalised form that differs from it.
    pub(crate) fn spellings(&self) -> impl Iterator<Item = &str> + Clone {
        let others = self.readings.paths.iter().map(String::as_str).filter(|path| *path != self.path);
        std::iter::once(self.path).chain(others)
    }

    /// Whether servers would climb to different places from it, rather than just spell one differently.
    pub(crate) fn is_ambiguous(&self) -> bool {
        self.readings.ambiguous
    }
}

#[derive(Debug, Clone, Default)]
struct PathReadings {
    /// Empty if the path is already normal.
    paths: Vec<String>,
    ambiguous: bool,
}

impl PathReadings {
    fn of(path: &str) -> Self {
        let (bytes, next) = (path.as_bytes(), path.as_bytes().get(1..).unwrap_or_default());
        // Has no early exit, so that it is vectorised.
        let odd_segment = |found, (&byte, &next)| found | (byte == b'/') & matches!(next, b'.' | b'/');
        let plain = memchr::memchr3(b'%', b'\\', b';', bytes).is_none()
            && !bytes.iter().zip(next).fold(false, odd_segment);
        let mut readings = Self::default();
        if !plain {
            readings.add(path, MAX_DECODINGS);
        }
        readings
    }

    /// Adds what a server makes of `path`, and what the servers behind it make of what it passes on.
    fn add(&mut self, path: &str, decodings: usize) {
        let (unresolved, resolved) = (tidy(path), resolve_dots(path));
        let own = [resolve_dots(&unresolved), tidy(&resolved), unresolved];
        self.ambiguous |= own[0] != own[1] || own[0] != own[2];
        let trimmed = own[0].contains(char::is_whitespace).then(|| trim_segments(&own[0]));
        for reading in own.into_iter().chain(trimmed) {
            if !self.paths.contains(&reading) {
                self.paths.push(reading);
            }
        }
        if decodings > 1 {
            let passed_on = [path].into_iter().chain((resolved != path).then_some(&*resolved));
            passed_on.filter_map(still_escaped).for_each(|path| self.add(&path, decodings - 1));
        }
    }
}

/// The path decoded once, if that leaves an escape in it.
fn still_escaped(path: &str) -> Option<String> {
    let decoded = Cow::from(percent_decode_str(path));
    let has_escape = percent_decode(&decoded).count() < decoded.len();
    // One character's bytes may come out at different layers, so those beyond ASCII wait as escapes.
    has_escape.then(|| percent_encode(&decoded, CONTROLS).to_string())
}

/// Decodes, and drops path parameters, empty segments and anything after a NUL.
fn tidy(path: &str) -> String {
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    let decoded = decoded.split('\0').next().unwrap_or_default();
    let segments = decoded.split(['/', '\\']).map(|segment| segment.split(';').next().unwrap_or_default());
    join(segments.filter(|segment| !segment.is_empty()), decoded.ends_with(['/', '\\']))
}

/// As IIS and some routers read a path.
fn trim_segments(path: &str) -> String {
    join(path.split('/').map(str::trim).filter(|segment| !segment.is_empty()), path.trim_end().ends_with('/'))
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

/// A gateway, a web server and an application may each decode a path.
const MAX_DECODINGS: usize = 3;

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
            "/a/b%20",
            "/a%09/%20b%0A",
            "/a/b%2520",
            "/%2561/%25%36%32",
            "/%252561/b",
            "/a%252fb",
            "/a%255Cb",
            "/x%252f%252e%252e%252fa/b",
            "/x%2Fy/../%2561/b",
            "/a%253Bv=1/b%2500.css",
        ] {
            assert!(Target::new(path).normal_paths().any(|reading| reading == "/a/b"), "{path}");
        }
    }

    #[test]
    fn a_character_may_be_escaped_to_different_depths() {
        assert!(Target::new("/%25C3%A9").normal_paths().any(|reading| reading == "/é"));
    }

    #[test]
    fn only_dot_segments_make_a_path_ambiguous() {
        let ambiguous = |path| Target::new(path).is_ambiguous();
        assert!(["/a/../b", "/a/%252e%252e/b", "/a%252f..%252fb"].into_iter().all(ambiguous));
        assert!(
            !["/a", "/100%25", "/a%2520b", "/img/https%253A%252F%252Fa.example"].into_iter().any(ambiguous)
        );
    }

    #[test]
    fn a_trailing_slash_survives() {
        assert_eq!(Target::new("/%61//").normal_path(), "/a/");
        assert_eq!(Target::new("/a/b/..").normal_path(), "/a/");
        assert_eq!(Target::new("/..").normal_path(), "/");
    }
}
