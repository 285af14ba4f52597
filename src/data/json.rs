//! Overwrites chosen parts of JSON in place, so that every other byte stays the origin's.

use std::ops::Range;
use std::sync::LazyLock;

use jsonc_parser::ast::Value;
use memchr::memmem::Finder;

/// Overwrites JSON-LD's `articleBody` if a `cssSelector` beside it names what `is_withheld`. The block is not
/// parsed, since many have raw line breaks or stray commas, and their readers forgive that.
pub fn mask_article_body(json: &[u8], is_withheld: impl Fn(&str) -> bool) -> Option<Vec<u8>> {
    static MENTION: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"\"cssSelector\""));
    MENTION.find(json)?;
    let values_of = |wanted: &'static [u8]| {
        let strings = scalars(json).filter(|scalar| scalar.is_string);
        strings.filter(move |scalar| scalar.key == wanted).map(|scalar| scalar.source)
    };
    values_of(b"cssSelector").find(|selector| {
        serde_json::from_slice::<String>(&json[selector.start - 1..json.len().min(selector.end + 1)])
            .is_ok_and(|selector| is_withheld(&selector))
    })?;
    let mut masked = json.to_vec();
    values_of(b"articleBody").for_each(|body| masked[body].fill(b' '));
    Some(masked)
}

/// A tree whose values know where they are.
pub(super) fn parse(json: &[u8]) -> Option<Value<'_>> {
    jsonc_parser::parse_to_ast(str::from_utf8(json).ok()?, &Default::default(), &Default::default())
        .ok()?
        .value
}

/// A string without its quotes, or a number.
pub(super) struct Scalar<'j> {
    pub source: Range<usize>,
    is_string: bool,
    /// The last key before it.
    key: &'j [u8],
}

pub(super) fn scalars(json: &[u8]) -> impl Iterator<Item = Scalar<'_>> {
    let (mut at, mut key) = (0, &[][..]);
    std::iter::from_fn(move || {
        loop {
            let start = at + json.get(at..)?.iter().position(|byte| b"\"-0123456789".contains(byte))?;
            if json[start] != b'"' {
                at =
                    start + json[start..].iter().take_while(|byte| b"+-.0123456789eE".contains(byte)).count();
                return Some(Scalar { source: start..at, is_string: false, key });
            }
            let mut end = start + 1;
            while let Some(&byte) = json.get(end).filter(|&&byte| byte != b'"') {
                end = json.len().min(end + 1 + usize::from(byte == b'\\'));
            }
            at = end + 1;
            if !json.get(at..).is_some_and(|rest| rest.trim_ascii_start().starts_with(b":")) {
                return Some(Scalar { source: start + 1..end, is_string: true, key });
            }
            key = &json[start + 1..end];
        }
    })
}
