//! What a site's config adds to its policy.

use serde::Deserialize;

use super::OpenPrefix;
use crate::action::{Preset, Route};

/// One site's hosts, routes and open paths. The default has none.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Empty if the site answers for every host.
    pub(crate) hosts: Vec<String>,
    pub(crate) routes: Vec<Route>,
    pub(crate) presets: Vec<Preset>,
    pub(crate) open: Vec<OpenPrefix>,
    pub(crate) unknown_writes: UnknownWrites,
    /// No page or body passes through, as with forward-auth, so no form can be learned.
    pub(crate) blind: bool,
    /// Agents' pages are not to load the guard.
    pub(crate) unguarded: bool,
    /// Verdicts are only counted.
    pub(crate) shadowed: bool,
    /// The path at which the site begins.
    pub(crate) base_path: String,
}

/// What becomes of a write that matches no route and no known form.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UnknownWrites {
    /// While a rule that needs the page restricts writing, it passes only if the guard vouches for it.
    #[default]
    Guarded,
    /// It is judged as a bare `<form>`.
    #[serde(alias = "allow")]
    Judge,
    Refuse,
}
