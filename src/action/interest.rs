//! What a policy makes worth learning.

use std::sync::Arc;

use super::Hosts;
use super::digest::Digest;
use super::provenance::RulesInForce;
use crate::policy::{Decisions, Policy, Rule, Verb};

/// Which of a page's elements can change the verdict on a later request.
#[derive(Debug, Clone, Default)]
pub struct Interest {
    /// Links that a rule singles out.
    pub(crate) links: bool,
    /// The other links too, since one of them opens a URL that a rule closes elsewhere on the site.
    pub(super) plain_links: bool,
    pub(crate) forms: bool,
    pub(crate) media: bool,
    pub(super) hosts: Hosts,
    pub(super) rules: Arc<RulesByKind>,
}

#[derive(Debug, Default)]
pub(super) struct RulesByKind {
    pub links: RulesInForce,
    pub forms: RulesInForce,
    pub media: RulesInForce,
    /// For pages, and for forms that links submit.
    pub all: RulesInForce,
    /// On a link that no rule singles out.
    plain_link: Option<Decisions>,
}

impl Interest {
    /// What must be learned to enforce `policy`.
    pub fn of(policy: &Policy) -> Self {
        let any = |test: &dyn Fn(&Rule) -> bool| policy.rules().any(|(_, rule)| test(rule));
        let restricted =
            |governs: fn(&Rule) -> bool| policy.strict() || any(&|rule| governs(rule) && rule.restricts());
        // Only the page says which links are downloads, and in what charset a query is sent.
        let needs_page = |rule: &Rule| {
            rule.needs_page_for_links()
                || rule.verb == Verb::DownloadFile
                || rule.verb == Verb::All && !rule.allowed
                || rule.selector.attribute_tests("href").any(|test| !test.value.is_ascii())
        };
        let depends_on_place = |rule: &Rule| match rule.verb {
            Verb::DownloadFile => rule.selector.needs_page("a", &["href", "download"]),
            _ => rule.needs_page_for_links(),
        };
        // A script can write for a link, so the forms that are beyond doubt must be known.
        let doubts_writes = |rule: &Rule| {
            rule.verb.covers(Verb::ClickElement) && rule.restricts() && rule.needs_page_for_links()
        };
        let bare_link = policy.matcher().matches_bare("a", &[("href", UNMENTIONED_URL)]);
        let descend = |outer: Decisions, matches| outer.child(policy, matches);
        let rules = RulesByKind {
            links: RulesInForce::new(policy, Rule::governs_links),
            forms: RulesInForce::new(policy, Rule::governs_forms),
            media: RulesInForce::new(policy, Rule::governs_media),
            all: RulesInForce::new(policy, |rule| {
                rule.governs_links() || rule.governs_forms() || rule.governs_media()
            }),
            plain_link: Some(bare_link.iter().map(|m| &**m).fold(Decisions::above_root(policy), descend)),
        };
        Self {
            links: policy.strict()
                || restricted(Rule::governs_links) && any(&|rule| rule.governs_links() && needs_page(rule)),
            plain_links: any(&|rule| rule.governs_links() && rule.restricts() && depends_on_place(rule)),
            forms: restricted(Rule::governs_forms) || any(&doubts_writes),
            media: restricted(Rule::governs_media),
            hosts: Hosts::default(),
            rules: Arc::new(rules),
        }
    }

    /// Also learns absolute URLs on these hosts, besides those on each page's own.
    pub(crate) fn on_hosts(self, hosts: &[String]) -> Self {
        Self { hosts: Hosts::new(hosts), ..self }
    }

    /// Whether links that submit a form, as in ASP.NET Web Forms, must be told apart. Then their forms
    /// are learned, even under a policy that says nothing of forms.
    pub(crate) fn postbacks(&self) -> bool {
        self.forms || self.plain_links
    }

    pub(crate) fn is_empty(&self) -> bool {
        !(self.links || self.forms || self.media)
    }

    /// Whether a link is kept for its own sake. Most are not, and are never even resolved.
    pub(crate) fn keeps_link(&self, download: bool, decisions: &Decisions) -> bool {
        self.links && (self.plain_links || download || !self.is_plain(decisions))
    }

    pub(super) fn is_plain(&self, link: &Decisions) -> bool {
        let verbs = [Verb::FollowLink, Verb::ClickElement, Verb::DownloadFile];
        self.rules
            .plain_link
            .as_ref()
            .is_some_and(|plain| verbs.iter().all(|&verb| link[verb] == plain[verb]))
    }

    /// Differs if other elements would be taken from a page.
    pub(super) fn digest(&self) -> Digest {
        self.hosts.digest().and([self.links, self.plain_links, self.forms, self.media].map(u8::from))
    }
}

/// A URL that no selector names.
pub const UNMENTIONED_URL: &str = "/\u{10ffff}";
