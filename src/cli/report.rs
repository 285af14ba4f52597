//! `doorward report`

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressFinish};

use super::judging::JudgingArgs;
use super::output::Column::{Left, Right};
use super::output::{OutputFormat, table};
use crate::audit::access_log::{LogReader, Summary};
use crate::audit::printable;
use crate::identity::{AddressHeader, ClientAddresses, Evidence, Identifier, Trust, TrustedProxy};

/// Show which agents visit, what they cost, and what a policy would have refused, from an access log
#[derive(clap::Args)]
#[command(group = JudgingArgs::rules_file(false))]
pub struct ReportArgs {
    /// Logs of nginx, Apache, Caddy, Traefik, AWS, doorward and others, plain or gzipped; - is standard input
    #[arg(value_name = "ACCESS_LOG", required = true)]
    logs: Vec<PathBuf>,

    #[command(flatten)]
    judging: JudgingArgs,

    /// For lines from this proxy, take the client from the logged X-Forwarded-For
    #[arg(long, env = "DOORWARD_TRUSTED_PROXY", value_name = "CIDR", value_delimiter = ',')]
    trusted_proxy: Vec<TrustedProxy>,

    /// How the report is written
    #[arg(long, env = "DOORWARD_FORMAT", default_value = "text", ignore_case = true)]
    format: OutputFormat,
}

impl ReportArgs {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let listed = ClientAddresses::new(&self.trusted_proxy, &AddressHeader::default());
        let robots = self.judging.robots()?;
        let summary = if self.judging.has_rules() {
            let config = self.judging.config()?;
            let clients = if self.trusted_proxy.is_empty() { &config.client_addresses } else { &listed };
            read(&self.logs, LogReader::new(&config.identifier, clients, Some(&config), robots.as_deref()))?
        } else {
            let identifier = Identifier::new(&[], &[], Path::new(""), &Evidence::default())?;
            read(&self.logs, LogReader::new(&identifier, &listed, None, robots.as_deref()))?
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
    reader.finish()
}

fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

fn text(summary: &Summary) -> String {
    let sent = format!(" and were sent {} of {}", HumanBytes(summary.agent_bytes), HumanBytes(summary.bytes));
    let sent = if summary.gaps.has_bytes { sent } else { String::new() };
    let mut parts = vec![format!(
        "Agents made {} of {} requests ({}){sent}.\n",
        HumanCount(summary.agent_requests),
        HumanCount(summary.requests),
        share(summary.agent_requests, summary.requests),
    )];
    if let (Some(from), Some(to)) = (summary.from, summary.to) {
        parts[0] += &format!("The first was at {from} and the last at {to}.\n");
        parts.extend([agents(summary), pages(summary), robots(summary), refusals(summary)]);
    }
    parts.push(undeclared(summary));
    if !summary.logged_refusals.is_empty() {
        let reasons =
            summary.logged_refusals.iter().map(|(reason, &n)| format!("{} {}", count(n), printable(reason)));
        parts.push(format!(
            "The log itself records these refusals: {}.\n",
            Vec::from_iter(reasons).join(", ")
        ));
    }
    parts.extend(summary.gaps.caveats.iter().map(|caveat| format!("Note: {caveat}\n")));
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
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn agents(summary: &Summary) -> String {
    let columns = [Left("AGENT"), Left("CATEGORY")].into_iter();
    let columns =
        columns.chain(["REQUESTS", "SENT", "ORIGIN TIME", "ADDRESSES", "VERIFIED", "IMPOSTOR"].map(Right));
    let columns: Vec<_> = columns.chain(summary.refused.map(|_| Right("REFUSED"))).collect();
    let rows = summary.agents.iter().map(|agent| {
        let with = |trust: Trust| agent.trust.get(trust.name()).map_or("-".to_owned(), |&n| count(n));
        [
            agent.name.to_string(),
            agent.category.name().to_owned(),
            count(agent.cost.requests),
            known(summary.gaps.has_bytes, HumanBytes(agent.cost.bytes)),
            known(summary.gaps.has_origin_time, format!("{:.2} s", agent.cost.origin_seconds)),
            known(agent.addresses > 0, count(agent.addresses)),
            with(Trust::Verified),
            with(Trust::Impostor),
            agent.refused.map(count).unwrap_or_default(),
        ]
    });
    table(&columns, rows)
}

fn pages(summary: &Summary) -> String {
    let rows = summary.pages.iter().take(SHOWN_PAGES).map(|page| {
        [count(page.reads), known(summary.gaps.has_bytes, HumanBytes(page.bytes)), shortened(&page.path)]
    });
    if summary.pages.is_empty() {
        String::new()
    } else {
        table(&[Right("READS"), Right("SENT"), Left("PAGE")], rows)
    }
}

fn robots(summary: &Summary) -> String {
    let rows = summary.agents.iter().filter_map(|agent| {
        let example = shortened(agent.cost.against_robots_example.as_ref()?);
        Some([count(agent.cost.against_robots), agent.name.to_string(), example])
    });
    match summary.against_robots {
        None => "Add --robots FILE to see who ignores robots.txt.\n".to_owned(),
        Some(0) => "No agent asked for what robots.txt closes to it.\n".to_owned(),
        Some(_) => table(&[Right("AGAINST ROBOTS.TXT"), Left("AGENT"), Left("EXAMPLE")], rows),
    }
}

fn undeclared(summary: &Summary) -> String {
    let columns = [Left("UNDECLARED"), Left("SIGNAL"), Right("REQUESTS"), Right("SENT"), Left("EXAMPLE")];
    let is_refused = summary.undeclared.iter().any(|row| row.refused > Some(0));
    let columns: Vec<_> = columns.into_iter().chain(is_refused.then_some(Right("REFUSED"))).collect();
    let rows = summary.undeclared.iter().map(|row| {
        let (sent, refused) =
            (known(row.bytes > 0, HumanBytes(row.bytes)), row.refused.map(count).unwrap_or_default());
        [
            row.category.name().to_owned(),
            row.signal.to_owned(),
            count(row.requests),
            sent,
            shortened(&row.example),
            refused,
        ]
    });
    if summary.undeclared.is_empty() { String::new() } else { table(&columns, rows) }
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
        let example = shortened(&refusal.example);
        [count(refusal.requests), refusal.reason.to_owned(), format!("{}{source}", refusal.rule), example]
    });
    format!("{verdict}\n{}", table(&[Right("REFUSED"), Left("REASON"), Left("RULE"), Left("EXAMPLE")], rows))
}

fn known(is_known: bool, figure: impl ToString) -> String {
    if is_known { figure.to_string() } else { "-".to_owned() }
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_EXAMPLE_CHARS).collect()
}

fn count(number: u64) -> String {
    HumanCount(number).to_string()
}

fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

const MAX_EXAMPLE_CHARS: usize = 60;
const SHOWN_PAGES: usize = 10;
