//! React's wire format for trees of elements, known as Flight. The rules apply to it as to a page.
//!
//! It also holds what the server's HTML leaves out, such as a closed tab. But only the browser knows what a
//! client component adds, so a rule that depends on parents or siblings withholds nothing here by itself.

mod rows;
mod tree;

use std::ops::Range;

use super::escapes;
use super::spelling::Spelling;
use crate::policy::{Policy, RuleId, Verb};

/// Overwrites the text of the withheld elements of a payload. `withholds` picks the rules that withhold.
pub fn mask(payload: &[u8], policy: &Policy, withholds: &dyn Fn(RuleId) -> bool) -> Option<Vec<u8>> {
    let rules = rules_at_stake(payload, policy, withholds)?;
    blank(payload, tree::withheld_texts(payload, policy, &rules))
}

/// The same for a payload that is written as the inside of a JavaScript string.
pub fn mask_inline(string: &[u8], policy: &Policy, withholds: &dyn Fn(RuleId) -> bool) -> Option<Vec<u8>> {
    let rules = rules_at_stake(string, policy, withholds)?;
    let payload: String = serde_json::from_slice(&[b"\"", string, b"\""].concat()).ok()?;
    let (mut chars, mut plain, mut escaped) = (payload.chars(), 0, 0);
    let mut in_string = |offset: usize| {
        while let Some(char) = (plain < offset).then(|| chars.next()).flatten() {
            plain += char.len_utf8();
            escaped += escapes::json_length(&string[escaped..], char);
        }
        escaped
    };
    let texts = tree::withheld_texts(payload.as_bytes(), policy, &rules);
    blank(string, texts.into_iter().map(|text| in_string(text.start)..in_string(text.end)).collect())
}

/// Where the piece of a payload is, in one of the inline scripts that carry it. They cut it anywhere, even
/// within a word.
pub fn inline_piece(script: &[u8]) -> Option<Range<usize>> {
    INLINE_WRAPPERS.iter().find_map(|(opening, closing)| {
        let piece = script.strip_prefix(opening.as_bytes())?.strip_suffix(closing.as_bytes())?;
        Some(opening.len()..opening.len() + piece.len())
    })
}

/// The rules that could withhold something from this payload. Most are spared their parsing by having none.
fn rules_at_stake(
    payload: &[u8],
    policy: &Policy,
    withholds: &dyn Fn(RuleId) -> bool,
) -> Option<Vec<RuleId>> {
    let lower = std::cell::LazyCell::new(|| payload.to_ascii_lowercase());
    let occurs = |clue: &str| memchr::memmem::find(&lower, clue.as_bytes()).is_some();
    let rules = policy.rules().filter(|(id, rule)| {
        rule.verb.covers(Verb::ReadContent)
            && !policy.is_page_wide(*id)
            && withholds(*id)
            && rule.selector.subject_clues().is_some_and(|mut clues| clues.any(occurs))
    });
    Some(rules.map(|(id, _)| id).collect::<Vec<_>>()).filter(|rules| !rules.is_empty())
}

fn blank(payload: &[u8], texts: Vec<Range<usize>>) -> Option<Vec<u8>> {
    let mut masked = (!texts.is_empty()).then(|| payload.to_vec())?;
    for text in texts {
        let spelling = Spelling::of(&payload[text.clone()]);
        spelling.blank(0..spelling.letters.len(), &mut masked[text]);
    }
    Some(masked)
}

/// That of Next.js, and that of React Router.
const INLINE_WRAPPERS: [(&str, &str); 2] =
    [("self.__next_f.push([1,\"", "\"])"), ("(self.__FLIGHT_DATA||=[]).push(\"", "\")")];
