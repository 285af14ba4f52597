//! A path in the config: literal segments, `{name}` for one segment, and `{*name}` for any number.

use percent_encoding::percent_decode_str;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    text: String,
    segments: Vec<Segment>,
    /// How many characters it fixes; the more, the more specific.
    pub weight: usize,
}

#[derive(Debug, Clone)]
enum Segment {
    Literal(String),
    /// `{id}`, `{id}.json` or `item-{id}`.
    One {
        prefix: String,
        suffix: String,
    },
    Any,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if !text.starts_with('/') {
            return Err(format!("a path starts with `/`, unlike `{text}`"));
        }
        if text.contains(['?', '#']) {
            return Err(format!("`{text}` is more than a path; name query parameters under `fields`"));
        }
        let segments: Option<Vec<_>> = segments(text).map(Segment::parse).collect();
        let segments = segments.ok_or_else(|| {
            format!("in `{text}`, write `{{name}}` for one segment and `{{*rest}}` for any number of them")
        })?;
        let weight = |segment: &Segment| match segment {
            Segment::Literal(literal) => literal.len() + 2,
            Segment::One { prefix, suffix } => prefix.len() + suffix.len() + 1,
            Segment::Any => 0,
        };
        let closed = !segments.iter().any(|segment| matches!(segment, Segment::Any));
        let weight = segments.iter().map(weight).sum::<usize>() + usize::from(closed);
        Ok(Self { text: text.to_owned(), segments, weight })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Ignores case and empty segments, as many origins do.
    pub fn matches(&self, path: &[&str]) -> bool {
        let (mut own, mut theirs) = (0, 0);
        // Where the last `{*any}` stands, and how far it has reached.
        let mut retry = None;
        loop {
            match (self.segments.get(own), path.get(theirs)) {
                (None, None) => return true,
                (Some(Segment::Any), _) => (own, retry) = (own + 1, Some((own + 1, theirs))),
                (Some(segment), Some(sent)) if segment.matches(sent) => (own, theirs) = (own + 1, theirs + 1),
                _ => match retry {
                    Some((after, reached)) if reached < path.len() => {
                        (own, theirs, retry) = (after, reached + 1, Some((after, reached + 1)));
                    }
                    _ => return false,
                },
            }
        }
    }
}

/// Without the empty ones.
pub fn segments(path: &str) -> impl Iterator<Item = &str> + Clone {
    path.split('/').filter(|segment| !segment.is_empty())
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(text.trim())
    }
}

impl Segment {
    fn parse(text: &str) -> Option<Self> {
        let literal = |text: &str| {
            (!text.contains(['{', '}', '*']))
                .then(|| percent_decode_str(text).decode_utf8_lossy().into_owned())
        };
        let Some((prefix, rest)) = text.split_once('{') else {
            // `:id` is another router's placeholder, and would silently match nothing.
            return literal(text).filter(|_| !text.starts_with(':')).map(Self::Literal);
        };
        let (name, suffix) = rest.split_once('}')?;
        match name.starts_with('*') {
            true => (prefix.is_empty() && suffix.is_empty()).then_some(Self::Any),
            false => Some(Self::One { prefix: literal(prefix)?, suffix: literal(suffix)? }),
        }
    }

    fn matches(&self, sent: &str) -> bool {
        let sent = sent.as_bytes();
        match self {
            Self::Literal(literal) => sent.eq_ignore_ascii_case(literal.as_bytes()),
            Self::One { prefix, suffix } => {
                sent.len() > prefix.len() + suffix.len()
                    && sent[..prefix.len()].eq_ignore_ascii_case(prefix.as_bytes())
                    && sent[sent.len() - suffix.len()..].eq_ignore_ascii_case(suffix.as_bytes())
            }
            Self::Any => true,
        }
    }
}

/// A number, a hash or a UUID, which a pattern would have `{id}` for.
pub fn names_a_record(text: &str) -> bool {
    let is_number = !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    is_number || text.len() >= MIN_HASH_BYTES && text.bytes().all(|b| b.is_ascii_hexdigit() || b == b'-')
}

const MIN_HASH_BYTES: usize = 16;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_stand_for_segments() {
        for (pattern, path, expected) in [
            ("/cart/{id}", "/Cart/7/", true),
            ("/cart/{id}", "/cart", false),
            ("/cart/{id}", "/cart/7/x", false),
            ("/cart/{id}.json", "/cart/7.json", true),
            ("/cart/{id}.json", "/cart/.json", false),
            ("/{*base}/feed/{*kind}", "/feed", true),
            ("/{*base}/a/b", "/a/a/a/b", true),
            ("/{*base}/a/b", "/a/b/c", false),
            ("/", "/", true),
            ("/", "/a", false),
        ] {
            let segments: Vec<_> = segments(path).collect();
            assert_eq!(Pattern::parse(pattern).unwrap().matches(&segments), expected, "{pattern} {path}");
        }
    }

    #[test]
    fn other_routers_syntax_is_an_error() {
        for pattern in ["cart", "/cart/*", "/cart/:id", "/cart?x=1", "/{a}{b}", "/x{*rest}", "/{id"] {
            assert!(Pattern::parse(pattern).is_err(), "{pattern}");
        }
    }
}
