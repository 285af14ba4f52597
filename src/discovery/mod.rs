//! The agent discovery formats, one file each with its model and checks, and what a site publishes of them.

mod agent_card;
mod agent_txt;
mod agenticweb;
mod agents_json;
mod api;
mod checks;
mod cors;
mod document;
mod endpoint;
mod format;
mod llms_txt;
pub(crate) mod openapi;
mod published;
mod resources;
mod robots;
#[cfg(test)]
mod tests;
mod url_list;

use std::path::{Path, PathBuf};

pub(crate) use agenticweb::Agenticweb;
pub(crate) use agents_json::{AgentsJson, Flow, FlowStep};
use anyhow::Context;
pub use api::{ApiDocument, ApiFormat, ApiListing, ApiListings, ApiOperation};
pub(crate) use cors::Cors;
pub use document::DiscoveryDocument;
use endpoint::ListedEndpoint;
pub(crate) use endpoint::{PROTECTED_RESOURCE, well_known};
pub use format::DiscoveryFile;
pub(crate) use openapi::OpenApi;
pub(crate) use published::Published;
pub(crate) use resources::Resource;
pub use resources::Resources;
pub use robots::Robots;
pub(crate) use robots::{Audience, RobotsAddition};
pub use url_list::UrlList;

use crate::diagnostic::{Report, Source};

/// What one site publishes, and what follows from it.
#[derive(Debug)]
pub(crate) struct Discovery {
    pub published: Published,
    pub resources: Resources,
    /// Faults in files that are served all the same.
    pub warnings: Vec<Report>,
}

impl Discovery {
    /// Publishes a policy that has been parsed already, and the discovery files in `folder`. `hosts` are the
    /// names the site is known to have, without ports.
    ///
    /// A file that cannot be parsed, or an invalid `agenticweb.md`, which is enforced, is a [`Report`] error.
    pub fn load(policy: &Source, folder: Option<&Path>, hosts: &[&str], cors: Cors) -> anyhow::Result<Self> {
        let mut discovery =
            Self { published: Published::new(cors), resources: Resources::default(), warnings: Vec::new() };
        discovery.published.add(DiscoveryFile::Policy, policy.text.clone());
        let Some(folder) = folder else { return Ok(discovery) };
        folder.read_dir().with_context(|| format!("cannot read the folder {}", folder.display()))?;
        for (format, path) in Self::files_in(folder) {
            let file = Source::read(&path)?;
            let mut found = Vec::new();
            match DiscoveryDocument::check(format, &file.text, &mut found) {
                None => return Err(Report::new(&file, found).into()),
                Some(DiscoveryDocument::Agenticweb(agenticweb)) => {
                    found.extend(agenticweb.unplaced_restriction(hosts));
                    discovery.resources = Resources::new(&agenticweb, hosts);
                }
                Some(_) => {}
            }
            if !found.is_empty() {
                discovery.warnings.push(Report::new(&file, found));
            }
            discovery.published.add(format, file.text);
        }
        Ok(discovery)
    }

    /// The files that [`Discovery::load`] reads from `folder` or its `.well-known`.
    pub fn files_in(folder: &Path) -> impl Iterator<Item = (DiscoveryFile, PathBuf)> {
        // A link that leads nowhere counts as found, so that reading it says what is wrong.
        let find = |format: DiscoveryFile| {
            format.places_in(folder).into_iter().find(|path| path.symlink_metadata().is_ok())
        };
        DiscoveryFile::BESIDE_POLICY.into_iter().filter_map(move |format| Some((format, find(format)?)))
    }

    /// Every path that [`Discovery::load`] may read in `folder`, present or not: what a reload should watch.
    pub fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
        DiscoveryFile::BESIDE_POLICY.into_iter().flat_map(|format| format.places_in(folder))
    }
}
