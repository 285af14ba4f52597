//! `doorward report`

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressFinish};

use super::output::Column::{Left, Right};
use super::output::{OutputFormat, table};
use crate::action::Preset;
use crate::audit::access_log::{LogReader, Summary};
use crate::config::Config;
use crate::fetch::restore_saved_feeds;
use crate::identity::{AddressHeader, ClientAddresses, Evidence, Identifier, Trust, TrustedProxy};

/// Show which agents visit, and what a policy would have refused, from an access log
#[derive(clap::Args)]
pub struct Args {
    /// Logs in the combined format of nginx and Apache, plain or gzipped; - is standard input
    #[arg(value_name = "ACCESS_LOG", required = true)]
    logs: Vec<PathBuf>,

    /// An agent-permissions.json to judge the agents' requests by
    #[arg(long, env = "DOORWARD_POLICY", value_name = "FILE")]
    policy: Option<PathBuf>,

    /// A config file, for its agents, treatments, routes and policies
    #[arg(long, short, env = "DOORWARD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,

    /// The routes of a known application, such as wordpress
    #[arg(long, env = "DOORWARD_PRESET", value_name = "NAME", value_delimiter = ',')]
    preset: Vec<Preset>,

    /// For lines from this proxy, take the client from the X-Forwarded-For field after the user agent
    #[arg(long, env = "DOORWARD_TRUSTED_PROXY", value_name = "CIDR", value_delimiter = ',')]
    trusted_proxy: Vec<TrustedProxy>,

    /// How the report is written
    #[arg(long, env = "DOORWARD_FORMAT", default_value = "text", ignore_case = true)]
    format: OutputFormat,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let listed = ClientAddresses::new(&self.trusted_proxy, &AddressHeader::default());
        let summary = if self.policy.is_some() || self.config.is_some() {
            let config = Config::for_judging(self.config.as_deref(), self.policy.as_deref(), &self.preset)?;
            restore_saved_feeds(config.identifier.range_feeds(), config.process.fetch.state_dir.as_deref());
            let clients = if self.trusted_proxy.is_empty() { &config.client_addresses } else { &listed };
            read(&self.logs, LogReader::new(&config.identifier, clients, Some(&config)))?
        } else {
            let identifier = Identifier::new(&[], &[], Path::new(""), &Evidence::default())?;
            read(&self.logs, LogReader::new(&identifier, &listed, None))?
        };
        self.format.print(&summary, text)?;
        Ok(ExitCode::SUCCESS)
    }
}

fn read(logs: &[PathBuf], mut reader: LogReader) -> anyhow::Result<Summary> {
    let bytes = logs.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum();
    let progress = if bytes == 0 { ProgressBar::hidden() } else { ProgressBar::new(bytes) };
    let progress = progress.with_finish(ProgressFinish::AndClear);
    for path in logs {
        let name = path.display().to_string();
        let read = open(path).and_then(|log| reader.read(&name, progress.wrap_read(log)));
        read.with_context(|| format!("cannot read {name}"))?;
    }
    match reader.finish() {
        Summary { requests: 0, first_unreadable: Some(place), .. } => bail!(
            "{place}: no line is in the combined log format, which is \
             `ADDRESS - USER [TIME] \"REQUEST\" STATUS BYTES \"REFERER\" \"USER AGENT\"`"
        ),
        summary => Ok(summary),
    }
}

fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

fn text(summary: &Summary) -> String {
    let mut parts = vec![format!(
        "Agents made {} of {} requests ({}) and were sent {} of {}.\n",
        HumanCount(summary.agent_requests),
        HumanCount(summary.requests),
        share(summary.agent_requests, summary.requests),
        HumanBytes(summary.agent_bytes),
        HumanBytes(summary.bytes),
    )];
    if let (Some(from), Some(to)) = (summary.from, summary.to) {
        parts[0] += &format!("The first was at {from} and the last at {to}.\n");
        parts.push(agents(summary));
        parts.push(refusals(summary));
    }
    if summary.unjudged > 0 {
        parts.push(format!(
            "Not judged, being malformed or for another host: {}.\n",
            HumanCount(summary.unjudged)
        ));
    }
    if let Some(first) = &summary.first_unreadable {
        parts.push(format!(
            "Unreadable lines: {}, the first at {first}.\n",
            HumanCount(summary.unreadable_lines)
        ));
    }
    parts.join("\n")
}

fn agents(summary: &Summary) -> String {
    let columns = [Left("AGENT"), Left("CATEGORY")].into_iter();
    let columns = columns.chain(["REQUESTS", "SENT", "ADDRESSES", "VERIFIED", "IMPOSTOR"].map(Right));
    let columns: Vec<_> = columns.chain(summary.refused.map(|_| Right("REFUSED"))).collect();
    let rows = summary.agents.iter().map(|agent| {
        let with = |trust: Trust| agent.trust.get(trust.name()).map_or("-".to_owned(), |&n| count(n));
        [
            agent.name.to_string(),
            agent.category.name().to_owned(),
            count(agent.requests),
            HumanBytes(agent.bytes).to_string(),
            count(agent.addresses),
            with(Trust::Verified),
            with(Trust::Impostor),
            agent.refused.map(count).unwrap_or_default(),
        ]
    });
    table(&columns, rows)
}

fn refusals(summary: &Summary) -> String {
    let Some(refused) = summary.refused else {
        return "Add --policy FILE to see what a policy would have refused.\n".to_owned();
    };
    let verdict = format!(
        "doorward would have refused {} of the agents' requests ({}).\n\
         A log shows no pages, bodies or durations, so rules that need them are left out.\n",
        count(refused),
        share(refused, summary.agent_requests),
    );
    let Some(first) = summary.refusals.first() else { return verdict };
    let several =
        summary.refusals.iter().any(|other| (&other.site, &other.policy) != (&first.site, &first.policy));
    let rows = summary.refusals.iter().map(|refusal| {
        let source = if several { format!(" ({}, {})", refusal.site, refusal.policy) } else { String::new() };
        let example = refusal.example.chars().take(MAX_EXAMPLE_CHARS).collect();
        [count(refusal.requests), refusal.reason.to_owned(), format!("{}{source}", refusal.rule), example]
    });
    format!("{verdict}\n{}", table(&[Right("REFUSED"), Left("REASON"), Left("RULE"), Left("EXAMPLE")], rows))
}

fn count(number: u64) -> String {
    HumanCount(number).to_string()
}

fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

const MAX_EXAMPLE_CHARS: usize = 60;
