//! Finding whole product tokens in a `User-Agent`, ignoring case.
//!
//! Every request passes through here and most hold no token. So only the places where a product can
//! begin are looked at, and each is first tested against a 4 KiB bit sieve of the tokens' opening bytes.

use foldhash::HashMap;
use serde::Deserialize;

/// Tokens, each standing for a `T`.
pub struct TokenMatcher<T> {
    sieve: Box<[u64; SIEVE_WORDS]>,
    by_opening: HashMap<u32, Vec<(ProductToken, T)>>,
    /// Keeps the bytes that an opening has: four, or as many as the shortest token.
    mask: u32,
}

impl<T: Copy> TokenMatcher<T> {
    /// Of two equal tokens the later is kept.
    pub fn new(tokens: Vec<(ProductToken, T)>) -> Self {
        let width = tokens.iter().map(|(token, _)| token.stem().len()).fold(4, usize::min);
        let mask = u32::MAX >> (32 - 8 * width);
        let mut this = Self { sieve: Box::new([0; SIEVE_WORDS]), by_opening: HashMap::default(), mask };
        for (token, value) in tokens {
            let opening = opening_of(token.stem()) & mask;
            let (word, bit) = place_in_sieve(opening);
            this.sieve[word] |= bit;
            let bucket = this.by_opening.entry(opening).or_default();
            bucket.retain(|(earlier, _)| !earlier.0.eq_ignore_ascii_case(&token.0));
            bucket.push((token, value));
        }
        this
    }

    /// Calls `found` with the value and length of each token in `text`.
    pub fn find(&self, text: &[u8], mut found: impl FnMut(T, usize)) {
        let mut attached = false;
        for (start, &byte) in text.iter().enumerate() {
            if !std::mem::replace(&mut attached, CONTINUES_NAME[usize::from(byte)]) {
                let opening = opening_of(&text[start..]) & self.mask;
                let (word, bit) = place_in_sieve(opening);
                if self.sieve[word] & bit != 0 {
                    self.confirm(text, start, opening, &mut found);
                }
            }
        }
    }

    #[inline(never)]
    fn confirm(&self, text: &[u8], start: usize, opening: u32, found: &mut impl FnMut(T, usize)) {
        let (before, rest) = text.split_at(start);
        for (token, value) in self.by_opening.get(&opening).into_iter().flatten() {
            if token.opens(rest) && starts_a_product(before) {
                found(*value, token.stem().len());
            }
        }
    }
}

/// A product's name. It may hold spaces and punctuation, and a final `*` stands for any ending.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct ProductToken(String);

impl ProductToken {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn stem(&self) -> &[u8] {
        self.0.strip_suffix('*').unwrap_or(&self.0).as_bytes()
    }

    fn opens(&self, text: &[u8]) -> bool {
        let stem = self.stem();
        let Some((head, after)) = text.split_at_checked(stem.len()) else { return false };
        // Tokens that are tried together open alike, so their ends tell them apart soonest.
        head.iter().zip(stem).rev().all(|(sent, own)| sent.eq_ignore_ascii_case(own))
            && (!self.0.bytes().last().is_some_and(is_word) || ends_a_product(after))
    }
}

impl TryFrom<String> for ProductToken {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let token = Self(text.trim().to_owned());
        if token.stem().len() < 2 || token.stem().iter().any(|byte| b"*|^$\\".contains(byte)) {
            return Err(format!(
                "{text:?} is not a product token: give a name of two or more characters, such as \
                 \"ExampleBot\" or \"ExampleBot-*\", not a regular expression"
            ));
        }
        Ok(token)
    }
}

/// Not part of a URL, host name or mail address.
fn starts_a_product(before: &[u8]) -> bool {
    let attached = before.iter().rev().take(LOOK_BEHIND).take_while(|byte| !b" \t;,()[]".contains(byte));
    let attached = &before[before.len() - attached.count()..];
    let is_host = attached.windows(2).any(|pair| pair[0] == b'.' && pair[1].is_ascii_alphabetic());
    !is_host && !attached.contains(&b'@') && !attached.windows(3).any(|three| three == b"://")
}

/// Not the head of a longer name, a host name, a mail address or a possessive (`Kimi's iPad`).
fn ends_a_product(after: &[u8]) -> bool {
    match after {
        [b'.' | b'@' | b'\'', next, ..] => !next.is_ascii_alphabetic(),
        [next, ..] => !is_word(*next),
        [] => true,
    }
}

const fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'
}

/// Setting the case bit also merges some punctuation, which [`ProductToken::opens`] tells apart again.
fn opening_of(text: &[u8]) -> u32 {
    let padded = || std::array::from_fn(|at| text.get(at).copied().unwrap_or_default());
    u32::from_le_bytes(text.first_chunk().copied().unwrap_or_else(padded)) | 0x2020_2020
}

fn place_in_sieve(opening: u32) -> (usize, u64) {
    let hash = opening.wrapping_mul(0x9E37_79B1) >> 17;
    (hash as usize / 64, 1 << (hash % 64))
}

/// By byte: whether what follows it is the tail of a longer name.
const CONTINUES_NAME: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 0x80 {
        table[byte as usize] = is_word(byte) || byte == b'.';
        byte += 1;
    }
    table
};
const SIEVE_WORDS: usize = 512;
/// How far back the start of a URL is sought. It keeps the search linear.
const LOOK_BEHIND: usize = 256;

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(token: &str, text: impl AsRef<[u8]>) -> bool {
        let mut held = false;
        TokenMatcher::new(vec![(token.to_owned().try_into().unwrap(), ())])
            .find(text.as_ref(), |(), _| held = true);
        held
    }

    #[test]
    fn a_token_is_found_wherever_a_product_can_stand() {
        for text in [
            "GPTBot",
            "gptbot/1.0",
            "Mozilla/5.0 (compatible;GPTBOT)",
            "Safari/537.36; GPTBot;gptbot@example.com",
            "Agent/GPTBot",
            "(+https://example.com/) GPTBot 1.0",
            "\"GPTBot\"",
            "This is GPTBot.",
        ] {
            assert!(holds("GPTBot", text), "{text}");
        }
        assert!(holds("GPTBot", b"\xff\xfe GPTBot/1 \x80"));
    }

    #[test]
    fn part_of_a_name_or_an_address_is_not_a_token() {
        for text in [
            "",
            "GPT",
            "NotGPTBot/1.0",
            "GPTBotanist",
            "anti-GPTBot",
            "GPTBot-checker/2",
            "Monitor (+https://example.com/gptbot)",
            "Monitor (+example.com/docs?about=gptbot)",
            "Monitor (http://10.0.0.1/gptbot)",
            "Monitor (gptbot@example.com)",
            "Monitor (me@gptbot)",
            "Monitor (gptbot.example.com)",
            "com.example.gptbot/1.0",
            "App/1 (GPTBot's iPad)",
        ] {
            assert!(!holds("GPTBot", text), "{text}");
        }
    }

    #[test]
    fn tokens_may_be_short_spaced_open_ended_or_need_a_version() {
        assert!(holds("Go", "go") && holds("git", "git/2.39") && !holds("git", "GitHub"));
        assert!(holds("Kangaroo Bot", "(compatible; Kangaroo Bot/1.0)"));
        assert!(holds("kendra-*", "kendra-customer-7") && !holds("kendra-*", "kendra"));
        assert!(holds("Devin/", "Devin/1.0") && !holds("Devin/", "App/1 (Devin iPhone)"));
    }

    #[test]
    fn patterns_and_empty_tokens_are_errors() {
        for text in ["", " ", "*", "a", "Bot.*x", "^Bot", "A|B"] {
            assert!(ProductToken::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
