//! JSON that is labelled as a page, as PHP does by default. It stays JSON, and its strings may hold markup.

use std::ops::Range;

use encoding_rs::UTF_8;
use serde::de::IgnoredAny;

use super::edit::{Edit, Window};
use super::plan::{Plan, Planner};
use super::rules::PageRules;
use super::{PageError, RewriteOptions};

/// Whether a body that begins so may turn out to be JSON with markup in it.
pub(super) fn may_start(start: &[u8]) -> bool {
    matches!(start.trim_ascii_start().first(), Some(b'{' | b'[' | b'"'))
}

pub(super) fn is_json(body: &[u8]) -> bool {
    may_start(body) && serde_json::from_slice::<IgnoredAny>(body).is_ok()
}

/// Plans for each string as a fragment. Only one from which something is withheld changes.
pub(super) fn plan(rules: &PageRules, options: &RewriteOptions, json: &[u8]) -> Result<Plan, PageError> {
    let mut whole = Plan::default();
    for range in strings(json) {
        let html = serde_json::from_str::<String>(&String::from_utf8_lossy(&json[range.clone()]));
        // Half a surrogate pair is no reason to pass markup on unread.
        let html = html.unwrap_or_else(|_| String::from_utf8_lossy(&json[range.clone()]).replace('\\', ""));
        if !html.contains('<') {
            continue;
        }
        let planner = Planner::new(rules, rules.policy.matcher().for_any_page(), options, UTF_8);
        let (part, _) = planner.plan(html.as_bytes())?;
        if part.withheld {
            let copy = Window::whole(html.as_bytes()).apply(&part.edits, html.len());
            let text = serde_json::Value::from(String::from_utf8_lossy(&copy)).to_string();
            whole.edits.push(Edit { range, text: Some(text.into()) });
        }
        whole.absorb(part);
    }
    Ok(whole)
}

/// The strings of valid JSON, with their quotes.
fn strings(json: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + memchr::memchr(b'"', &json[at..])?;
        at = start + 1;
        loop {
            at += memchr::memchr2(b'"', b'\\', json.get(at..)?)? + 1;
            if json[at - 1] == b'"' {
                return Some(start..at);
            }
            at += 1;
        }
    })
}
