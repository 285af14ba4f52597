//! `Doorward-Element`: what the guard says about the elements behind a request.
//!
//! ```text
//! 1f0c9a2e~form/0/0.3~input/0/0.3/0.5
//! ```
//!
//! After the rules' version comes `none`, or for each element how it was used and, from the root down, the
//! selectors that match it and its ancestors. The proxy runs the cascade over those itself. Last comes
//! `query` for a GET, or `body` for a write, that holds what was typed into the form.

use http::header::COOKIE;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};

use super::Guard;
use crate::policy::{Decisions, Matches, Policy};

pub static ELEMENT_HEADER: HeaderName = HeaderName::from_static("doorward-element");

/// Stands in for the header when the browser itself sends a form.
const COOKIE_START: &[u8] = b"doorward-element=";
const MAX_CLAIM_BYTES: usize = 4096;

/// The guard's word on one request.
#[derive(Debug, Default)]
pub struct ElementClaim {
    /// Empty if the page sent it of its own accord.
    pub elements: Vec<(ElementUse, Decisions)>,
    /// It holds what was typed into the form, and so submits the form even if it only reads.
    pub carries_fields: bool,
}

/// What was done with an element.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ElementUse {
    Form,
    Button,
    Link,
    Input,
    File,
}

impl Guard {
    /// `None` if there is no claim, or it is malformed, or it was made under other rules.
    pub(crate) fn claim(&self, policy: &Policy, head: &Parts) -> Option<ElementClaim> {
        let headers = &head.headers;
        let in_cookie = || cookies(headers).find_map(|cookie| cookie.strip_prefix(COOKIE_START));
        let text = headers.get(&ELEMENT_HEADER).map(HeaderValue::as_bytes).or_else(in_cookie)?;
        let text = str::from_utf8(text).ok().filter(|text| text.len() <= MAX_CLAIM_BYTES)?;
        let mut claim = ElementClaim::default();
        for part in text.strip_prefix(&self.version)?.strip_prefix('~')?.split('~') {
            match part {
                "none" => {}
                "query" => claim.carries_fields = true,
                // After a redirect, the browser repeats the header in a GET that has lost the body.
                "body" => claim.carries_fields = !head.method.is_safe(),
                _ => claim.elements.push(self.element(policy, part)?),
            }
        }
        Some(claim)
    }

    fn element(&self, policy: &Policy, text: &str) -> Option<(ElementUse, Decisions)> {
        let (usage, levels) = text.split_once('/')?;
        let usage = match usage {
            "form" => ElementUse::Form,
            "button" => ElementUse::Button,
            "link" => ElementUse::Link,
            "input" => ElementUse::Input,
            "file" => ElementUse::File,
            _ => return None,
        };
        let decisions = levels.split('/').try_fold(Decisions::above_root(policy), |parent, level| {
            let member = |number: &str| self.members.get(number.parse::<usize>().ok()?).copied();
            let matches: Matches = level.split_terminator('.').map(member).collect::<Option<_>>()?;
            Some(parent.child(policy, &matches))
        });
        Some((usage, decisions?))
    }
}

/// What the origin gets in place of a request's `Cookie`, if that holds a claim.
pub fn cookies_without_claim(headers: &HeaderMap) -> Option<Option<HeaderValue>> {
    cookies(headers).find(|cookie| cookie.starts_with(COOKIE_START))?;
    let others: Vec<_> = site_cookies(headers).collect();
    Some(HeaderValue::try_from(others.join(&b"; "[..])).ok().filter(|cookies| !cookies.is_empty()))
}

/// A request's cookies other than the claim, which differs from one attempt to the next.
pub fn site_cookies(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    cookies(headers).filter(|cookie| !cookie.is_empty() && !cookie.starts_with(COOKIE_START))
}

fn cookies(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    let lines = headers.get_all(COOKIE).into_iter();
    lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';')).map(<[u8]>::trim_ascii)
}
