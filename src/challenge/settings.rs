//! `[site.challenge]`

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::action::Target;
use crate::path_pattern::Pattern;
use crate::policy::RateLimit;
use crate::serde_helpers::one_or_more;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChallengeSettings {
    /// Without it, only those whom a treatment names are challenged.
    pub when: Option<When>,
    /// Everywhere when empty.
    #[serde(deserialize_with = "one_or_more")]
    paths: Vec<Pattern>,
    /// The pages that one pass may load.
    pub(super) budget: RateLimit,
    /// Where the key outlives a restart.
    #[serde(skip)]
    pub(super) state_dir: Option<PathBuf>,
}

impl ChallengeSettings {
    pub fn keeping_key_in(self, state_dir: Option<&Path>) -> Self {
        Self { state_dir: state_dir.map(Path::to_owned), ..self }
    }

    pub fn covers(&self, path: &str) -> bool {
        let matches = |path: &str| {
            let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
            self.paths.iter().any(|pattern| pattern.matches(&segments))
        };
        self.paths.is_empty() || Target::new(path).normal_paths().any(matches)
    }

    /// What all the passes at one address may load, since a new pass costs next to nothing.
    pub(super) fn address_budget(&self) -> RateLimit {
        RateLimit { max_requests: self.budget.max_requests.saturating_mul(PASSES_PER_ADDRESS), ..self.budget }
    }
}

impl Default for ChallengeSettings {
    fn default() -> Self {
        Self { when: None, paths: Vec::new(), budget: DEFAULT_BUDGET, state_dir: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum When {
    Always,
    /// While the origin is short of capacity, and for a while after.
    Overloaded,
}

/// A page every two seconds, which nobody who reads them keeps up.
const DEFAULT_BUDGET: RateLimit =
    RateLimit { max_requests: NonZeroU64::new(60).unwrap(), window_seconds: NonZeroU64::new(120).unwrap() };
const PASSES_PER_ADDRESS: NonZeroU64 = NonZeroU64::new(10).unwrap();
