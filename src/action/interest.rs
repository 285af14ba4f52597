//! What a policy makes worth learning.

use super::Hosts;
use crate::policy::{Policy, Verb};

/// Which of a page's elements can change the verdict on a later request.
#[derive(Debug, Clone, Default)]
pub struct Interest {
    pub links: bool,
    pub forms: bool,
    pub media: bool,
    pub(super) hosts: Hosts,
}

impl Interest {
    pub fn of(policy: &Policy) -> Self {
        let any = |verbs: &[Verb]| policy.rules().any(|(_, rule)| verbs.iter().any(|&v| rule.verb.covers(v)));
        Self {
            links: any(&[Verb::FollowLink, Verb::ClickElement, Verb::DownloadFile]),
            forms: policy.strict()
                || any(&[Verb::SubmitForm, Verb::ClickElement, Verb::SetInputValue, Verb::UploadFile]),
            media: policy.strict() || any(&[Verb::PlayMedia]),
            hosts: Hosts::default(),
        }
    }

    /// Also learns absolute URLs on these hosts, besides those on each page's own.
    pub fn on_hosts(self, hosts: &[String]) -> Self {
        Self { hosts: Hosts::new(hosts), ..self }
    }

    pub fn is_empty(&self) -> bool {
        !(self.links || self.forms || self.media)
    }
}
