//! The flags that `explain`, `test` and `report` share: what to judge by, with no network.

use std::path::PathBuf;
use std::sync::Arc;

use crate::action::Preset;
use crate::config::Config;
use crate::diagnostic::Source;
use crate::discovery::{ApiDocument, ApiFormat, Robots};
use crate::fetch::restore_saved_feeds;
use crate::pipeline::published_listings;

#[derive(clap::Args)]
pub struct JudgingArgs {
    /// The agent-permissions.json to apply
    #[arg(long, env = "DOORWARD_POLICY", value_name = "FILE", group = "rules_file")]
    policy: Option<PathBuf>,
    /// A config file, for its policies, routes, agents and treatments
    #[arg(long, short, env = "DOORWARD_CONFIG", value_name = "FILE", group = "rules_file")]
    config: Option<PathBuf>,
    /// The routes of a known application, such as wordpress
    #[arg(long, env = "DOORWARD_PRESET", value_name = "NAME", value_delimiter = ',')]
    preset: Vec<Preset>,
    /// A copy of the site's robots.txt, which serve would fetch
    #[arg(long, env = "DOORWARD_ROBOTS", value_name = "FILE")]
    robots: Option<PathBuf>,
    /// A copy of the OpenAPI document that the policy lists, which serve would fetch
    #[arg(long, env = "DOORWARD_OPENAPI", value_name = "FILE")]
    openapi: Option<PathBuf>,
}

impl JudgingArgs {
    /// For a command's `#[command(group = …)]`: both flags may be given, and one must be if it is `required`.
    pub fn rules_file(required: bool) -> clap::ArgGroup {
        clap::ArgGroup::new("rules_file").multiple(true).required(required)
    }

    pub fn has_rules(&self) -> bool {
        self.policy.is_some() || self.config.is_some()
    }

    /// With what `serve` would have fetched, as far as files and `state_dir` supply it.
    pub fn config(&self) -> anyhow::Result<Config> {
        let config = Config::for_judging(self.config.as_deref(), self.policy.as_deref(), &self.preset)?;
        restore_saved_feeds(config.identifier.range_feeds(), config.process.fetch.state_dir.as_deref());
        let (robots, openapi) = (self.robots()?, self.openapi.as_deref().map(Source::read).transpose()?);
        for site in &config.sites {
            site.origin_robots.store(robots.clone());
            let mut listings = published_listings(site);
            for compiled in &site.policies {
                let is_openapi = |document: &ApiDocument| matches!(document.format, ApiFormat::OpenApi(_));
                for document in compiled.gate.open_apis(&listings).into_iter().filter(is_openapi) {
                    let Some(file) = &openapi else { break };
                    let listing = document
                        .read(&file.text)
                        .map_err(|cause| anyhow::anyhow!("{}: {cause}", file.name))?;
                    listings.insert(document, Arc::new(listing));
                }
                compiled.gate.open_apis(&listings);
            }
        }
        Ok(config)
    }

    pub fn robots(&self) -> anyhow::Result<Option<Arc<Robots>>> {
        Ok(self
            .robots
            .as_deref()
            .map(Source::read)
            .transpose()?
            .map(|file| Arc::new(Robots::parse(&file.text))))
    }
}
