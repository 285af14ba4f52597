//! What one page teaches about later requests.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::digest::Digest;
use super::elements::{Link, PageElements};
use super::form::LearnedForm;
use super::url_key::{UrlKey, path_digest};
use super::{Hosts, Interest, LinkDecisions, Reached, Target};
use crate::policy::{Decisions, Policy, Verb};

/// Where a page's links and forms lead, with their decisions. It holds digests in place of URLs and
/// field values, is the same on every replica, and means something only under the policy it was made with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PageActions {
    pub(super) digest: Digest,
    /// The page itself, from which its scripts may then send writes.
    pub(super) page: Option<Digest>,
    pub(super) links: Vec<(Arc<Reached>, Vec<UrlKey>)>,
    pub(super) forms: Vec<LearnedForm>,
}

impl PageActions {
    /// Digests the elements of the page at `url`, or of one piece of it.
    pub fn new(elements: &PageElements, url: &Url, policy: &Policy, interest: &Interest) -> Self {
        let base = elements.base.as_ref().and_then(|base| url.join(base).ok());
        let resolver = Resolver { page: url, base: base.as_ref().unwrap_or(url), hosts: &interest.hosts };

        let mut links = Links::default();
        let is_wanted = |link: &&Link| !link.user_generated && interest.wants_link(link.href.as_bytes());
        for link in elements.links.iter().filter(is_wanted) {
            if let Some(local) = resolver.link(&link.href) {
                links.add(&local, &link.decisions, Some(link.download), policy);
            }
        }
        for media in elements.media.iter().filter(|_| interest.media) {
            if let Some(local) = resolver.link(&media.src) {
                links.add(&local, &media.decisions, None, policy);
            }
        }
        let here = Target::new(&url[Position::BeforePath..]);
        let forms = (elements.forms.iter().filter(|_| interest.forms)).flat_map(|form| {
            LearnedForm::all(form, &here, policy, elements.encoding, |action| resolver.action(action))
        });
        let page = interest.forms.then(|| path_digest(here.normal_path()));
        Self::of(page, links.groups, forms.collect())
    }

    fn of(page: Option<Digest>, links: Vec<(Arc<Reached>, Vec<UrlKey>)>, forms: Vec<LearnedForm>) -> Self {
        let mut content = Vec::new();
        content.extend(page.iter().flat_map(|page| page.bytes()));
        for (reached, places) in &links {
            content.extend(Digest::of_value(reached).bytes());
            places.iter().for_each(|place| place.identify(&mut content));
        }
        forms.iter().for_each(|form| form.identify(&mut content));
        Self { digest: Digest::of(&content), page, links, forms }
    }

    /// Identifies its content.
    pub fn digest(&self) -> [u8; 16] {
        self.digest.bytes()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.page.is_none() && self.links.is_empty() && self.forms.is_empty()
    }

    /// Roughly the bytes it takes in memory.
    pub(crate) fn weight(&self) -> usize {
        let links = self.links.iter().map(|(_, places)| size_of::<Reached>() + size_of_val(&**places));
        size_of::<Self>() + links.chain(self.forms.iter().map(LearnedForm::weight)).sum::<usize>()
    }

    /// The same lesson with each restricted form on its own, for a store that keeps those longest.
    pub(crate) fn pieces(&self) -> Vec<Self> {
        let (restricted, others): (Vec<_>, _) =
            self.forms.iter().cloned().partition(|form| form.restricted_id().is_some());
        let rest = Self::of(self.page, self.links.clone(), others);
        let forms = restricted.into_iter().map(|form| Self::of(None, Vec::new(), vec![form]));
        forms.chain((!rest.is_empty()).then_some(rest)).collect()
    }

    /// If this piece is a restricted form: an identifier that the form has on every page.
    pub(crate) fn restricted_form(&self) -> Option<[u8; 16]> {
        match (&self.page, &*self.links, &*self.forms) {
            (None, [], [form]) => form.restricted_id().map(Digest::bytes),
            _ => None,
        }
    }
}

/// A page's links, grouped by their decisions.
#[derive(Default)]
struct Links<'e> {
    groups: Vec<(Arc<Reached>, Vec<UrlKey>)>,
    /// Neighbouring links nearly always share their decisions, and so their group.
    last: Option<(&'e Arc<Decisions>, Option<bool>, usize)>,
}

impl<'e> Links<'e> {
    /// `download` is `None` for a media source.
    fn add(&mut self, local: &str, decisions: &'e Arc<Decisions>, download: Option<bool>, policy: &Policy) {
        let same = self.last.filter(|last| Arc::ptr_eq(last.0, decisions) && last.1 == download);
        let group = same.map(|last| last.2).unwrap_or_else(|| {
            let reached = match download {
                Some(download) => Reached::Link(LinkDecisions::new(policy, decisions, download)),
                None => Reached::Media(decisions[Verb::PlayMedia].clone()),
            };
            self.groups.iter().position(|(known, _)| **known == reached).unwrap_or_else(|| {
                self.groups.push((Arc::new(reached), Vec::new()));
                self.groups.len() - 1
            })
        });
        self.last = Some((decisions, download, group));
        self.groups[group].1.push(UrlKey::new(&Target::new(local)));
    }
}

/// Turns attribute values into the path and query that a browser would request from this site.
struct Resolver<'p> {
    page: &'p Url,
    base: &'p Url,
    hosts: &'p Hosts,
}

impl<'p> Resolver<'p> {
    /// `None` also for a jump within the page, which requests nothing.
    fn link<'h>(&self, href: &'h str) -> Option<Cow<'h, str>> {
        let href = href.trim_ascii();
        if href.is_empty() || href.starts_with('#') {
            return None;
        }
        let local = self.local(href)?;
        let here = || &self.page[Position::BeforePath..Position::AfterQuery];
        memchr::memchr(b'#', local.as_bytes()).is_none_or(|at| &local[..at] != here()).then_some(local)
    }

    fn action(&self, action: &str) -> Option<String> {
        let action = action.trim_ascii();
        // A script will send this form somewhere, where it must be known by its fields.
        let is_script =
            action.split_once(':').is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("javascript"));
        match action.is_empty() || is_script {
            true => Some(self.page[Position::BeforePath..].to_owned()),
            false => self.local(action).map(Cow::into_owned),
        }
    }

    fn local<'h>(&self, reference: &'h str) -> Option<Cow<'h, str>> {
        let host = self.page.host_str().unwrap_or_default();
        // Most references need no URL parser, which would be most of the cost of a lesson.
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
        let url = self.base.join(reference).ok()?;
        self.hosts.local_part(url.as_str(), host).map(|local| Cow::Owned(local.to_owned()))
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

    #[test]
    fn the_shortcuts_resolve_as_the_url_parser_does() {
        let pieces =
            ["", "a", "/", "../", "./", "..", "%2e%2e/", "?q=/x", "#f", "//h.example/", "b:", "é", "\\"];
        let hosts = Hosts::default();
        for page in ["http://h.example/", "http://h.example/one/two/page?x=1"] {
            let page = Url::parse(page).unwrap();
            let resolver = Resolver { page: &page, base: &page, hosts: &hosts };
            for reference in pieces
                .iter()
                .flat_map(|a| pieces.iter().flat_map(move |b| pieces.map(|c| [*a, b, c].concat())))
            {
                let parsed = page.join(&reference).ok();
                let expected = parsed.as_ref().and_then(|url| hosts.local_part(url.as_str(), "h.example"));
                let place = |local: &str| UrlKey::new(&Target::new(local));
                assert_eq!(
                    resolver.local(&reference).as_deref().map(place),
                    expected.map(place),
                    "{reference}"
                );
            }
        }
    }
}
