//! From an `href` or an `action` to the request that it leads to.

use std::borrow::Cow;

use encoding_rs::Encoding;
use url::{EncodingOverride, Position, Url};

use super::Hosts;

/// Turns attribute values into the path and query that a browser would request from this site.
pub(super) struct Resolver<'p> {
    pub page: &'p Url,
    pub base: &'p Url,
    pub hosts: &'p Hosts,
    /// The page's charset, unless it is UTF-8.
    pub legacy_encoding: Option<&'static Encoding>,
}

impl<'p> Resolver<'p> {
    /// A browser sends a query in the page's charset, and most other clients in UTF-8. This gives each.
    pub fn link<'h>(&self, href: &'h str) -> impl Iterator<Item = Cow<'h, str>> + use<'h> {
        let local = self.link_in_utf8(href);
        let encoding = self.legacy_encoding.filter(|_| local.is_some() && !href.is_ascii());
        let legacy = encoding.and_then(|encoding| self.parse(href, Some(&|text| encoding.encode(text).0)));
        local.into_iter().chain(legacy.map(Cow::Owned))
    }

    /// `None` also for a jump within the page, which requests nothing.
    fn link_in_utf8<'h>(&self, href: &'h str) -> Option<Cow<'h, str>> {
        let href = href.trim_ascii();
        if href.is_empty() || href.starts_with('#') {
            return None;
        }
        let local = self.local(href)?;
        let here = || &self.page[Position::BeforePath..Position::AfterQuery];
        memchr::memchr(b'#', local.as_bytes()).is_none_or(|at| &local[..at] != here()).then_some(local)
    }

    pub fn action<'h>(&self, action: &'h str) -> impl Iterator<Item = Cow<'h, str>> + use<'h> {
        let action = action.trim_ascii();
        // A script will send this form somewhere, where it must be known by its fields.
        let is_script =
            action.split_once(':').is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("javascript"));
        // Unlike a link's, a form's fragment does not keep it from being sent.
        let action = if is_script { "" } else { action.split('#').next().unwrap_or_default() };
        let here = action.is_empty().then(|| Cow::Owned(self.page[Position::BeforePath..].to_owned()));
        here.into_iter().chain(self.link(action))
    }

    fn local<'h>(&self, reference: &'h str) -> Option<Cow<'h, str>> {
        let host = self.page.host_str().unwrap_or_default();
        // Most references need no URL parser, which would be most of the cost of learning a page.
        let plain =
            reference.bytes().fold(true, |plain, byte| plain & byte.is_ascii_graphic() & (byte != b'\\'));
        if plain && let Some(local) = self.relative(reference) {
            return Some(Cow::Owned(local));
        }
        if plain && !has_dot_segment(reference) {
            if reference.starts_with("https://") || reference.starts_with("http://") {
                return self.hosts.local_part(reference, host).map(Cow::Borrowed);
            }
            if reference.starts_with('/')
                && !reference.starts_with("//")
                && std::ptr::eq(self.base, self.page)
            {
                return Some(Cow::Borrowed(reference));
            }
        }
        self.parse(reference, None).map(Cow::Owned)
    }

    fn parse(&self, reference: &str, encoding: EncodingOverride<'_>) -> Option<String> {
        let url =
            Url::options().base_url(Some(self.base)).encoding_override(encoding).parse(reference).ok()?;
        self.hosts.local_part(url.as_str(), self.page.host_str().unwrap_or_default()).map(str::to_owned)
    }

    /// Resolves `a/b` or `../../a/b` against the page's own URL. `None` for any other kind of reference.
    fn relative(&self, mut reference: &str) -> Option<String> {
        if reference.starts_with('/') || reference.starts_with("http") || !std::ptr::eq(self.base, self.page)
        {
            return None;
        }
        reference = reference.strip_prefix("./").unwrap_or(reference);
        let parent = |path: &'p str| &path[..memchr::memrchr(b'/', path.as_bytes()).unwrap_or(0)];
        let mut folder = parent(self.page.path());
        while let Some(rest) = reference.strip_prefix("../") {
            (reference, folder) = (rest, parent(folder));
        }
        let bytes = reference.as_bytes();
        let unusual = memchr::memchr2(b':', b'%', bytes).is_some() || has_dot_segment(reference);
        (bytes.first()?.is_ascii_alphanumeric() && !unusual).then(|| [folder, "/", reference].concat())
    }
}

/// Has no early exit, so that it is vectorised.
fn has_dot_segment(reference: &str) -> bool {
    let next = reference.as_bytes().get(1..).unwrap_or_default();
    reference.bytes().zip(next).fold(false, |found, (byte, &next)| found | (byte == b'/') & (next == b'.'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::action::Target;
    use crate::action::url_key::UrlKey;

    #[test]
    fn the_shortcuts_resolve_as_the_url_parser_does() {
        let pieces =
            ["", "a", "/", "../", "./", "..", "%2e%2e/", "?q=/x", "#f", "//h.example/", "b:", "é", "\\"];
        let hosts = Hosts::default();
        for page in ["http://h.example/", "http://h.example/one/two/page?x=1"] {
            let page = Url::parse(page).unwrap();
            let resolver = Resolver { page: &page, base: &page, hosts: &hosts, legacy_encoding: None };
            for reference in pieces
                .iter()
                .flat_map(|a| pieces.iter().flat_map(move |b| pieces.map(|c| [*a, b, c].concat())))
            {
                let parsed = page.join(&reference).ok();
                let expected = parsed.as_ref().and_then(|url| hosts.local_part(url.as_str(), "h.example"));
                let key = |local: &str| UrlKey::new(&Target::new(local));
                assert_eq!(resolver.local(&reference).as_deref().map(key), expected.map(key), "{reference}");
            }
        }
    }
}
