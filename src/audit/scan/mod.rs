//! `doorward scan`: a live site held against its own discovery files.

mod cache;
mod endpoints;
mod finding;
mod flows;
mod forms;
mod output;
mod repeats;
mod rules;
mod text;
mod twins;

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
pub use finding::{Finding, Kind};
use serde::Serialize;
use url::Url;

use super::check::{Checked, forbidden_requests, gate_for};
use super::counted;
use super::site::{
    ClientSettings, Crawl, CrawlSettings, Fetched, SiteClient, Visit, discover, is_this_machine, moved_to,
};
use crate::config::{Config, SiteConfig};
use crate::diagnostic::{Diagnostic, Report, Severity, Source};
use crate::discovery::{DiscoveryFile, Document};
use crate::gate::Gate;
use crate::policy::Policy;

pub struct ScanSettings {
    pub url: Url,
    /// Judged in place of the policy that the site publishes.
    pub policy: Option<PathBuf>,
    /// Supplies the policy, routes, presets and open paths.
    pub config: Option<PathBuf>,
    pub crawl: CrawlSettings,
    pub network: ClientSettings,
}

/// The result. Displays as text.
#[derive(Debug, Default, Serialize)]
pub struct Scan {
    site: String,
    pages: usize,
    /// Whether every page that was found was also read.
    complete: bool,
    files: Vec<FileSummary>,
    pub findings: Vec<Finding>,
    rules: Vec<rules::RuleReport>,
    /// What was not or could not be checked, and what is worth knowing but no fault.
    notes: Vec<String>,
}

impl Scan {
    /// An error means that the scan could not start.
    pub fn run(settings: &ScanSettings) -> anyhow::Result<Self> {
        let config = settings
            .config
            .as_deref()
            .map(|path| Config::for_judging(Some(path), settings.policy.as_deref(), &[]));
        let site = config.map(|config| configured_site(&config?, &settings.url)).transpose()?;
        let given = match site.as_ref().and_then(|site| site.policies.first()) {
            Some(rulebook) => Some(rulebook.source.clone()),
            None => settings.policy.as_deref().map(Source::read).transpose()?,
        };
        let mut scan = super::block_on(Self::of_site(settings, site.as_deref(), given))?;
        scan.findings.sort_by_key(|finding| (Reverse(finding.severity), finding.kind));
        Ok(scan)
    }

    async fn of_site(
        settings: &ScanSettings,
        site: Option<&SiteConfig>,
        given: Option<Source>,
    ) -> anyhow::Result<Self> {
        let mut client = SiteClient::new(settings.url.clone(), settings.network.clone())?;
        let home = client.enter(None).await?;
        let mut scan = Self { site: client.start.to_string(), ..Self::default() };
        if !client.is_on_site(client.address()) {
            scan.notes.push(format!("the site goes by this name, but was read at {}", client.address()));
        }
        let files = scan.gather(&client, &home, given).await;
        let (policy, policy_file) =
            files.iter().find_map(|file| Some((file.policy()?.clone(), &file.report.file))).unzip();
        let policy = policy.unwrap_or_else(|| Arc::new(Policy::new(false, Vec::new())));
        let plain = gate_for(&policy, &files, client.start.host_str().as_slice());
        let subject = Subject {
            client: &client,
            home: &home,
            gate: site.and_then(|site| site.policies.first()).map_or(&plain, |rulebook| &rulebook.gate),
            policy: &policy,
            policy_file,
            aliases: aliases(&files, site, client.address()),
            files: &files,
        };
        scan.judge(&subject, &settings.crawl).await;
        if scan.pages == 0 {
            let message =
                format!("no page could be read: the first answered {} and not with HTML", home.status);
            scan.findings.push(Finding::new(Kind::NoPages, Diagnostic::error(message), home.url.as_str()));
        }
        Ok(scan)
    }

    /// The site's files, with `given` in place of its policy.
    async fn gather(&mut self, client: &SiteClient, home: &Fetched, given: Option<Source>) -> Vec<Checked> {
        let mut files: Vec<_> =
            given.map(|file| ("option", Checked::new(DiscoveryFile::Policy, file))).into_iter().collect();
        let has_policy = !files.is_empty();
        for found in discover(client, home, &mut self.notes).await {
            if !(has_policy && found.format == DiscoveryFile::Policy) {
                files.push((found.by, found.into()));
            }
        }
        if files.iter().all(|(_, file)| file.format != Some(DiscoveryFile::Policy)) {
            let missing = Diagnostic::error("the site publishes no agent-permissions.json")
                .help(format!("`doorward init {}` proposes one", client.start));
            self.findings.push(Finding::new(
                Kind::MissingPolicy,
                missing,
                client.url(DiscoveryFile::Policy.path()).as_str(),
            ));
        }
        for (found_by, file) in &files {
            let (format, valid) = (file.format.map(DiscoveryFile::file_name), !file.report.has_errors());
            self.files.push(FileSummary { format, url: file.report.file.name.clone(), found_by, valid });
            let kind = if valid { Kind::DoubtfulFile } else { Kind::InvalidFile };
            self.add(kind, &file.report.file, file.report.diagnostics.clone());
        }
        files.into_iter().map(|(_, file)| file).collect()
    }

    async fn judge(&mut self, subject: &Subject<'_>, settings: &CrawlSettings) {
        let policy = subject.policy.clone();
        let read = move |visit: Visit<'_>| rules::Reading::of(&policy, visit.page);
        let mut usage = rules::Usage::new(subject.policy);
        let (mut forms, mut texts) = (forms::Uncovered::default(), text::Texts::default());
        let keep = |reading: rules::Reading| {
            usage.add(reading.usage);
            forms.add(reading.uncovered);
            texts.add(reading.text);
        };
        let crawl = Crawl::run(subject.client, subject.home, settings, read, keep).await;
        self.pages = crawl.pages;
        self.complete = crawl.shortfalls().next().is_none();
        self.notes.extend(crawl.shortfalls());

        if let Some(file) = subject.policy_file {
            let lint = subject.gate.lint();
            for (kind, diagnostic) in usage.faults(subject.policy, &lint, &crawl) {
                self.add(kind, file, vec![diagnostic]);
            }
            self.add(Kind::DoubtfulRule, file, lint);
            self.rules = usage.reports(subject.gate);
            cache::check(subject, texts.pages_that_withhold(), self).await;
        }
        self.findings.extend(forms.findings(subject.gate));
        let (shown, secret) = texts.samples();
        repeats::check(&shown, self);
        twins::check(subject, &texts, &secret, &crawl, self).await;
        endpoints::check(subject, self).await;
        let own_host = subject.client.start.host_str().map(str::to_owned);
        let hosts: Vec<_> = subject.aliases.iter().cloned().chain(own_host).collect();
        for file in subject.files {
            let Some(agents) = file.agents_json() else { continue };
            self.add(
                Kind::ForbiddenStep,
                &file.report.file,
                forbidden_requests(subject.gate, agents, &hosts),
            );
            flows::check(subject, agents, &file.report.file, self).await;
        }
    }

    /// Files diagnostics of a file as findings, or as notes where they are no more.
    fn add(&mut self, kind: Kind, file: &Source, diagnostics: Vec<Diagnostic>) {
        if diagnostics.is_empty() {
            return;
        }
        let report = Report::new(file, diagnostics);
        let located = report.located();
        for found in located.iter().take(MAX_FINDINGS_PER_FILE) {
            match found.severity {
                Severity::Note => self.notes.push(format!("{}: {}", file.name, found.message)),
                _ => self.findings.push(Finding::located(kind, found, &file.name)),
            }
        }
        if let Some(rest @ 1..) = located.len().checked_sub(MAX_FINDINGS_PER_FILE) {
            self.notes.push(format!(
                "{} has {}; `doorward check` lists them",
                file.name,
                counted(rest, "more fault")
            ));
        }
    }
}

#[derive(Debug, Serialize)]
struct FileSummary {
    format: Option<&'static str>,
    url: String,
    found_by: &'static str,
    valid: bool,
}

/// What every check of a scan works from.
struct Subject<'a> {
    client: &'a SiteClient,
    home: &'a Fetched,
    gate: &'a Gate,
    /// Empty and lenient if the site has no valid one.
    policy: &'a Arc<Policy>,
    policy_file: Option<&'a Source>,
    files: &'a [Checked],
    aliases: Vec<String>,
}

impl Subject<'_> {
    /// A URL from one of the files. One on the site's public name is moved to the address being scanned, which
    /// may be a staging copy.
    fn resolve(&self, written: &str) -> Option<Url> {
        let scheme = self.client.start.scheme();
        let written = written
            .strip_prefix("mcp://")
            .map_or_else(|| written.to_owned(), |rest| format!("{scheme}://{rest}"));
        let mut url =
            self.client.url("/").join(&written).ok().filter(|url| url.scheme().starts_with("http"))?;
        url.set_fragment(None);
        let is_alias = url.host_str() != self.client.start.host_str()
            && crate::action::Hosts::new(&self.aliases).contains(url.host_str()?);
        Some(if is_alias { moved_to(&self.client.start, &url) } else { url })
    }
}

/// The names that the site gives itself.
fn aliases(files: &[Checked], site: Option<&SiteConfig>, scanned: &Url) -> Vec<String> {
    // A site with a name of its own need not be its organization's main one.
    let is_nameless = scanned.domain().is_none() || is_this_machine(scanned);
    let in_files = files.iter().filter_map(|file| match file.document.as_ref()? {
        Document::Agenticweb(agenticweb) => agenticweb.website.clone().filter(|_| is_nameless),
        Document::AgentsJson(agents) => agents.url.as_ref()?.parse().ok(),
        _ => None,
    });
    let public = site.and_then(|site| site.public_url.as_ref()?.parse().ok());
    in_files.chain(public).filter_map(|url: Url| url.host_str().map(str::to_owned)).collect()
}

fn configured_site(config: &Config, url: &Url) -> anyhow::Result<Arc<SiteConfig>> {
    let only = config.sites.first().filter(|_| config.sites.len() == 1);
    let site = config.site_for(url.authority()).or(only);
    site.cloned().with_context(|| format!("no site in the config answers for {}", url.authority()))
}

const MAX_FINDINGS_PER_FILE: usize = 200;
