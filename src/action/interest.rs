//! What a policy makes worth learning.

use std::fmt;

use super::Hosts;
use crate::policy::{Policy, Rule, Verb};

/// Which of a page's elements can change the verdict on a later request.
#[derive(Clone, Default)]
pub struct Interest {
    pub(crate) links: bool,
    /// Whether links are wanted only to tell their queries from those that send a POST form.
    pub(crate) only_queries: bool,
    pub(crate) forms: bool,
    pub(crate) media: bool,
    pub(super) hosts: Hosts,
}

impl Interest {
    /// What must be learned to enforce `policy`.
    pub fn of(policy: &Policy) -> Self {
        let any = |test: &dyn Fn(&Rule) -> bool| policy.rules().any(|(_, rule)| test(rule));
        let restricted =
            |governs: fn(&Rule) -> bool| policy.strict() || any(&|rule| governs(rule) && rule.restricts());
        // Only the page says which links are downloads.
        let on_downloads =
            |rule: &Rule| rule.verb == Verb::DownloadFile || rule.verb == Verb::All && !rule.allowed;
        let links_differ =
            any(&|rule| rule.governs_links() && (rule.needs_page_for_links() || on_downloads(rule)));
        let every_link = policy.strict() || restricted(Rule::governs_links) && links_differ;
        let forms = restricted(Rule::governs_forms);
        Self {
            links: every_link || forms,
            only_queries: !every_link,
            forms,
            media: restricted(Rule::governs_media),
            hosts: Hosts::default(),
        }
    }

    /// Also learns absolute URLs on these hosts, besides those on each page's own.
    pub(crate) fn on_hosts(self, hosts: &[String]) -> Self {
        Self { hosts: Hosts::new(hosts), ..self }
    }

    /// Whether a link is worth learning. `text` is its `href`, or any markup that holds it.
    pub(crate) fn wants_link(&self, text: &[u8]) -> bool {
        self.links && (!self.only_queries || text.contains(&b'?'))
    }

    pub(crate) fn is_empty(&self) -> bool {
        !(self.links || self.forms || self.media)
    }
}

/// This text goes into the name under which Redis holds lessons, so a change would leave them all behind.
impl fmt::Debug for Interest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interest")
            .field("links", &(self.links && !self.only_queries))
            .field("forms", &self.forms)
            .field("media", &self.media)
            .field("hosts", &self.hosts)
            .finish()
    }
}
