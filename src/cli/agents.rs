//! `doorward agents`

use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;

use super::output::Column::Left;
use super::output::{OutputFormat, table};
use crate::config::Config;
use crate::identity::{Catalogue, Category};

/// List the agents that doorward knows, and how each is verified
#[derive(clap::Args)]
pub struct AgentsArgs {
    /// A config file whose agents and signers to include
    #[arg(long, short, env = "DOORWARD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,

    /// JSON also has each agent's tokens, ranges and signers
    #[arg(long, env = "DOORWARD_FORMAT", default_value = "text", ignore_case = true)]
    format: OutputFormat,
}

impl AgentsArgs {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let print = |catalogue| self.format.print(&listings(catalogue), |listings| text(listings));
        match &self.config {
            Some(path) => print(Config::load(path)?.identifier.catalogue())?,
            None => print(&Catalogue::new(&[], &[])?)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Serialize)]
struct Listing<'a> {
    name: &'a str,
    operator: Option<&'a str>,
    category: &'static str,
    tokens: Vec<&'a str>,
    signers: Vec<&'a str>,
    ranges: Vec<String>,
    complete: bool,
    reverse_dns: &'a [String],
}

fn listings(catalogue: &Catalogue) -> Vec<Listing<'_>> {
    let mut entries: Vec<_> = catalogue.entries().iter().enumerate().collect();
    entries.sort_by_cached_key(|(_, entry)| (entry.category.is_none(), entry.name.to_ascii_lowercase()));
    let listings = entries.into_iter().map(|(index, entry)| Listing {
        name: &entry.name,
        operator: entry.operator.as_deref(),
        category: entry.category.map_or("not-ai", Category::name),
        tokens: catalogue.tokens_of(index).collect(),
        signers: catalogue.signers_of(index).collect(),
        ranges: entry.ranges.iter().map(ToString::to_string).collect(),
        complete: entry.complete,
        reverse_dns: &entry.reverse_dns,
    });
    listings.collect()
}

fn text(listings: &[Listing]) -> String {
    let rows = listings.iter().map(|listing| {
        let proofs = [
            (listing.signers.is_empty(), "signature"),
            (listing.ranges.is_empty(), if listing.complete { "ranges" } else { "ranges (incomplete)" }),
            (listing.reverse_dns.is_empty(), "reverse DNS"),
        ];
        let proofs: Vec<_> = proofs.into_iter().filter(|(absent, _)| !absent).map(|(_, name)| name).collect();
        let proofs = if proofs.is_empty() { "-".to_owned() } else { proofs.join(", ") };
        [listing.name, listing.operator.unwrap_or("-"), listing.category, &proofs].map(str::to_owned)
    });
    table(&[Left("NAME"), Left("OPERATOR"), Left("CATEGORY"), Left("VERIFIED BY")], rows)
}
