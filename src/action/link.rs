//! What a page's links and media elements say about a GET.

use serde::{Deserialize, Serialize};

use crate::policy::{Decision, Decisions, Policy, Verb};

/// One way in which a page reaches a URL.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reached {
    Link(LinkDecisions),
    /// With the decision for playing it.
    Media(Decision),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkDecisions {
    /// With the click taken into account.
    pub follow: Decision,
    /// Applies only if the link turns out to be a download.
    pub download: Decision,
    pub has_download_attribute: bool,
}

impl LinkDecisions {
    pub fn new(policy: &Policy, decisions: &Decisions, has_download_attribute: bool) -> Self {
        Self {
            follow: decisions[Verb::FollowLink].with_click(policy, &decisions[Verb::ClickElement]),
            download: decisions[Verb::DownloadFile].clone(),
            has_download_attribute,
        }
    }
}

impl Reached {
    pub fn link(&self) -> Option<&LinkDecisions> {
        if let Self::Link(link) = self { Some(link) } else { None }
    }

    pub fn play(&self) -> Option<&Decision> {
        if let Self::Media(play) = self { Some(play) } else { None }
    }

    /// The first rule that restricts it, as a group for fair eviction.
    pub(super) fn group(&self) -> u64 {
        match self {
            Self::Link(link) => group_of([&link.follow, &link.download]),
            Self::Media(play) => group_of([play]),
        }
    }
}

/// Elements that the same rules restrict share a group.
pub(super) fn group_of<'d>(decisions: impl IntoIterator<Item = &'d Decision>) -> u64 {
    let rules = decisions.into_iter().filter(|decision| decision.restricts()).filter_map(|d| d.rule);
    let mut rules: Vec<_> = rules.map(|rule| rule.index() as u64 + 1).collect();
    rules.sort_unstable();
    rules.dedup();
    rules.into_iter().fold(0, |group: u64, rule| group.wrapping_mul(1_000_003).wrapping_add(rule))
}
