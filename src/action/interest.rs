//! What a policy makes worth learning.

use super::Hosts;
use crate::policy::{Policy, Rule, Verb};

/// Which of a page's elements can change the verdict on a later request.
#[derive(Debug, Clone, Default)]
pub struct Interest {
    pub(crate) links: bool,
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
        Self {
            links: policy.strict() || restricted(Rule::governs_links) && links_differ,
            forms: restricted(Rule::governs_forms),
            media: restricted(Rule::governs_media),
            hosts: Hosts::default(),
        }
    }

    /// Also learns absolute URLs on these hosts, besides those on each page's own.
    pub(crate) fn on_hosts(self, hosts: &[String]) -> Self {
        Self { hosts: Hosts::new(hosts), ..self }
    }

    pub(crate) fn is_empty(&self) -> bool {
        !(self.links || self.forms || self.media)
    }
}
