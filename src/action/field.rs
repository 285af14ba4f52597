//! One named value of a query or a body, read the way applications read it.

use std::borrow::Cow;

use percent_encoding::percent_decode;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    /// As it was sent, with escapes decoded.
    pub name: Vec<u8>,
    /// For a file, its name.
    pub value: Vec<u8>,
    pub kind: FieldKind,
    /// The name that all its spellings share.
    pub key: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldKind {
    Text,
    /// A second reading that only some applications make. It can restrict a request, never permit it.
    Possible,
    /// A file part. The digest of its content is known only if all of it was held.
    File {
        size: usize,
        content: Option<[u8; 32]>,
    },
}

impl Field {
    pub fn new(name: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>, kind: FieldKind) -> Self {
        let name = name.into();
        Self { key: key_of(&name), name, value: value.into(), kind }
    }

    /// The fields of a query string or a urlencoded body.
    pub fn parse_all(encoded: &[u8]) -> impl Iterator<Item = Self> {
        encoded.split(|&byte| byte == b'&').filter(|pair| !pair.is_empty()).flat_map(|pair| {
            // Older frameworks also split at semicolons.
            let pieces = pair.split(|&byte| byte == b';').filter(|piece| piece.len() < pair.len());
            let possible = pieces.filter(|piece| piece.contains(&b'='));
            std::iter::once(Self::parse(pair, FieldKind::Text))
                .chain(possible.map(|piece| Self::parse(piece, FieldKind::Possible)))
        })
    }

    fn parse(pair: &[u8], kind: FieldKind) -> Self {
        let mut halves = pair.splitn(2, |&byte| byte == b'=').map(decode);
        Self::new(halves.next().unwrap_or_default(), halves.next().unwrap_or_default(), kind)
    }

    /// Whether it is a file with content.
    pub fn is_upload(&self) -> bool {
        matches!(self.kind, FieldKind::File { size: 1.., .. })
    }

    /// Whether it is an anti-forgery token, which changes with every page load.
    pub fn is_token(&self) -> bool {
        is_token(&self.key)
    }

    /// Whether its value chooses among the things that one URL does.
    pub fn names_an_action(&self) -> bool {
        ACTION_NAMES.iter().any(|name| name.as_bytes() == self.key)
    }

    /// Whether an application could turn its value into `expected` by stripping escapes and tags from it,
    /// as WordPress does.
    pub fn may_be_stripped_to(&self, expected: &str) -> bool {
        let mut value = self.value.iter();
        self.value.iter().any(|byte| b"%<".contains(byte))
            && expected.bytes().all(|wanted| value.any(|byte| byte.eq_ignore_ascii_case(&wanted)))
    }
}

fn decode(text: &[u8]) -> Vec<u8> {
    let spaced: Cow<'_, [u8]> = match text.contains(&b'+') {
        true => text.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect(),
        false => text.into(),
    };
    Cow::from(percent_decode(&spaced)).into_owned()
}

/// Folds the spellings that some framework takes for one name. PHP drops leading spaces, stops at a
/// NUL and reads `.`, a space and an unclosed `[` as `_`; ASP.NET ignores case; `a[]` and `a[0]` are `a`.
pub fn key_of(name: &[u8]) -> Vec<u8> {
    let mut rest = name.split(|&byte| byte == 0).next().unwrap_or_default().trim_ascii_start();
    let last_close = rest.iter().rposition(|&byte| byte == b']').map(|at| rest.len() - at);
    let mut key = Vec::with_capacity(rest.len());
    while let [byte, tail @ ..] = rest {
        rest = tail;
        match byte {
            b'[' if last_close.is_some_and(|from_end| from_end <= tail.len()) => {
                let digits = tail.iter().take_while(|byte| byte.is_ascii_digit()).count();
                match &tail[digits..] {
                    [b']', after @ ..] => rest = after,
                    _ => key.push(b'['),
                }
            }
            b'[' | b'.' | b' ' => key.push(b'_'),
            _ => key.push(byte.to_ascii_lowercase()),
        }
    }
    key
}

/// Whether a hidden input of this name holds an anti-forgery token, whose value is never kept.
pub fn is_token_name(name: &str) -> bool {
    is_token(&key_of(name.as_bytes()))
}

fn is_token(key: &[u8]) -> bool {
    let contains = |word: &str| key.windows(word.len()).any(|window| window == word.as_bytes());
    TOKEN_NAMES.iter().any(|name| name.as_bytes() == key)
        || key.ends_with(b"nonce") && !key.ends_with(b"annonce") && !key.starts_with(b"payment")
        || key.ends_with(b"[_token]")
        || contains("csrf")
        || contains("xsrf")
}

/// A plain `token` is not here: it is as often a card or an invitation, which a person must approve.
const TOKEN_NAMES: [&str; 10] = [
    "_token",
    "authenticity_token",
    "__requestverificationtoken",
    "form_token",
    "form_build_id",
    "form_key",
    "sesskey",
    "wpedittoken",
    "wplogintoken",
    "wpcreateaccounttoken",
];
const ACTION_NAMES: [&str; 8] = ["_action", "action", "cmd", "do", "intent", "op", "task", "wc-ajax"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_name_share_a_key() {
        for name in ["card_no", "Card.No", "  card no", "card[no", "card_no[]", "card_no[12]", "card_no\0x"] {
            assert_eq!(key_of(name.as_bytes()), b"card_no", "{name:?}");
        }
        assert_eq!(key_of(b"items[0][qty]"), b"items[qty]");
    }

    #[test]
    fn a_semicolon_gives_a_second_reading() {
        let fields: Vec<_> = Field::parse_all(b"a=x+%79;do=buy&&b").collect();
        let expected = [
            Field::new("a", "x y;do=buy", FieldKind::Text),
            Field::new("a", "x y", FieldKind::Possible),
            Field::new("do", "buy", FieldKind::Possible),
            Field::new("b", "", FieldKind::Text),
        ];
        assert_eq!(fields, expected);
    }

    #[test]
    fn only_anti_forgery_names_are_tokens() {
        for name in ["_csrf", "csrfmiddlewaretoken", "_wpnonce", "user[_token]", "__RequestVerificationToken"]
        {
            assert!(is_token_name(name), "{name}");
        }
        for name in ["token", "stripeToken", "payment_method_nonce", "annonce", "amount"] {
            assert!(!is_token_name(name), "{name}");
        }
    }
}
