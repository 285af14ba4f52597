//! What every check of a scan works from.

use std::sync::Arc;

use url::Url;

use crate::action::Hosts;
use crate::audit::check::CheckedFile;
use crate::audit::site::{Fetched, SiteClient, is_this_machine, moved_to};
use crate::config::SiteConfig;
use crate::diagnostic::Source;
use crate::discovery::DiscoveryDocument;
use crate::gate::Gate;
use crate::policy::Policy;

pub struct ScanSubject<'a> {
    pub client: &'a SiteClient,
    pub home: &'a Fetched,
    pub gate: &'a Gate,
    /// Empty and lenient if the site has no valid one.
    pub policy: &'a Arc<Policy>,
    pub policy_file: Option<&'a Source>,
    pub files: &'a [CheckedFile],
    pub aliases: Vec<String>,
}

impl ScanSubject<'_> {
    /// A URL from one of the files. One on the site's public name is moved to the address being scanned, which
    /// may be a staging copy.
    pub fn resolve(&self, written: &str) -> Option<Url> {
        let scheme = self.client.start.scheme();
        let written = written
            .strip_prefix("mcp://")
            .map_or_else(|| written.to_owned(), |rest| format!("{scheme}://{rest}"));
        let mut url =
            self.client.url("/").join(&written).ok().filter(|url| url.scheme().starts_with("http"))?;
        url.set_fragment(None);
        let is_alias = url.host_str() != self.client.start.host_str()
            && Hosts::new(&self.aliases).contains(url.host_str()?);
        Some(if is_alias { moved_to(&self.client.start, &url) } else { url })
    }
}

/// The names that the site gives itself.
pub fn aliases(files: &[CheckedFile], site: Option<&SiteConfig>, scanned: &Url) -> Vec<String> {
    // A site with a name of its own need not be its organization's main one.
    let is_nameless = scanned.domain().is_none() || is_this_machine(scanned);
    let in_files = files.iter().filter_map(|file| match file.document.as_ref()? {
        DiscoveryDocument::Agenticweb(agenticweb) => agenticweb.website.clone().filter(|_| is_nameless),
        DiscoveryDocument::AgentsJson(agents) => agents.url.as_ref()?.parse().ok(),
        _ => None,
    });
    let public = site.and_then(|site| site.public_url.as_ref()?.parse().ok());
    in_files.chain(public).filter_map(|url: Url| url.host_str().map(str::to_owned)).collect()
}
