//! What a page's links and media elements say about a GET.

use serde::{Deserialize, Serialize};

use super::provenance::{RulesInForce, StoredDecision};
use crate::policy::{Decision, Decisions, Policy, Verb};

#[derive(Debug, Clone, PartialEq, Eq)]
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
            follow: decisions.on_doing(policy, Verb::FollowLink),
            download: decisions[Verb::DownloadFile].clone(),
            has_download_attribute,
        }
    }
}

/// [`LinkDecisions`] as they are kept.
#[derive(Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(super) struct StoredLink {
    follow: StoredDecision,
    download: StoredDecision,
    has_download_attribute: bool,
}

impl StoredLink {
    pub fn new(link: &LinkDecisions, rules: &RulesInForce) -> Self {
        Self {
            follow: rules.store(&link.follow),
            download: rules.store(&link.download),
            has_download_attribute: link.has_download_attribute,
        }
    }

    /// Where a deciding rule is gone, the link counts as `plain`.
    pub fn load(&self, rules: &RulesInForce, plain: &LinkDecisions) -> LinkDecisions {
        LinkDecisions {
            follow: rules.load(&self.follow).unwrap_or_else(|| plain.follow.clone()),
            download: rules.load(&self.download).unwrap_or_else(|| plain.download.clone()),
            has_download_attribute: self.has_download_attribute,
        }
    }

    pub fn decisions(&self) -> impl Iterator<Item = &StoredDecision> {
        [&self.follow, &self.download].into_iter()
    }
}
