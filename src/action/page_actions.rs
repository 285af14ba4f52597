//! What one page says about later requests.

use std::sync::Arc;

use foldhash::HashMap;
use url::{Position, Url};

use super::digest::Digest;
use super::elements::{Extent, PageElements, PageLink};
use super::facts::{FactSubject, Facts, SubjectKind};
use super::form::FormLearner;
use super::link::StoredLink;
use super::resolver::Resolver;
use super::url_key::{UrlKey, UrlRole, path_digest};
use super::{Interest, LinkDecisions, Target};
use crate::policy::{Policy, Verb};

/// Where a page's links and forms lead, with their decisions. It holds digests in place of URLs and
/// field values.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PageActions {
    pub(super) facts: Facts,
    pub(super) digest: Digest,
}

impl PageActions {
    /// Digests the elements of the page at `url`, or of one piece of it.
    pub fn new(elements: &PageElements, url: &Url, policy: &Policy, interest: &Interest) -> Self {
        if interest.is_empty() {
            return Self::default();
        }
        let base = elements.base.as_ref().and_then(|base| url.join(base).ok());
        let resolver = Resolver {
            page: url,
            base: base.as_ref().unwrap_or(url),
            hosts: &interest.hosts,
            legacy_encoding: elements.encoding.filter(|&encoding| encoding != encoding_rs::UTF_8),
        };
        let mut facts = Facts::default();
        let links = || elements.links.iter().filter(|link| !link.user_generated);
        add_links(&mut facts, links(), &resolver, policy, interest);
        for media in elements.media.iter().filter(|_| interest.media) {
            let rules = &interest.rules.media;
            let play = rules.store(&media.decisions[Verb::PlayMedia]);
            let subject = FactSubject::new(SubjectKind::Media(play.clone()), play.restricts(), Some(rules));
            for local in resolver.link(&media.src) {
                UrlKey::new(&Target::new(&local)).add_to(&mut facts, UrlRole::Media, &subject);
            }
        }
        let forms = FormLearner { resolver: &resolver, policy, interest };
        let mut posted_to: Vec<_> =
            elements.forms.iter().flat_map(|form| forms.add(&mut facts, form)).collect();
        posted_to.sort_unstable();

        // In a stream, the form may be in another piece.
        let (here, in_pieces) = (&url[Position::BeforePath..], elements.extent != Extent::Whole);
        if !posted_to.is_empty() || in_pieces && interest.forms {
            let queries =
                links().filter(|link| link.href.contains('?')).flat_map(|link| resolver.link(&link.href));
            let readable = FactSubject::new(SubjectKind::Readable, false, None);
            for local in queries.chain([here.into()]) {
                let Some((path, _)) = local.split_once('?') else { continue };
                if in_pieces || posted_to.binary_search(&path_digest(Target::new(path).normal_path())).is_ok()
                {
                    facts.add(&readable, UrlKey::new(&Target::new(&local)).key(UrlRole::Readable), 0);
                }
            }
        }
        if elements.extent != Extent::Piece {
            let page =
                FactSubject::new(SubjectKind::Page(interest.digest()), false, Some(&interest.rules.all));
            let url = UrlKey::new(&Target::new(here));
            facts.add(&page, url.key(UrlRole::Page), url.spelling);
        }
        Self { digest: facts.digest(), facts }
    }

    /// Roughly the bytes it takes in memory.
    pub(crate) fn weight(&self) -> usize {
        self.facts.weight()
    }
}

fn add_links<'e>(
    facts: &mut Facts,
    links: impl Iterator<Item = &'e PageLink>,
    resolver: &Resolver<'_>,
    policy: &Policy,
    interest: &Interest,
) {
    // A page's links share a few sets of decisions.
    let mut subjects = HashMap::default();
    for link in links.filter(|link| interest.keeps_link(link.download, &link.decisions)) {
        let subject = subjects.entry((Arc::as_ptr(&link.decisions), link.download)).or_insert_with(|| {
            let rules = &interest.rules.links;
            let stored = StoredLink::new(&LinkDecisions::new(policy, &link.decisions, link.download), rules);
            let restricts = (link.download || !interest.is_plain(&link.decisions))
                && stored.decisions().any(|decision| decision.restricts());
            FactSubject::new(SubjectKind::Link(stored), restricts, Some(rules))
        });
        for local in resolver.link(&link.href) {
            UrlKey::new(&Target::new(&local)).add_to(facts, UrlRole::Link, subject);
        }
    }
}
