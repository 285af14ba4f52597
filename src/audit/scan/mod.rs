//! `doorward scan`: a live site held against its own discovery files.

mod cache;
mod endpoints;
mod finding;
mod flows;
mod forms;
mod operations;
mod output;
mod repeats;
mod report;
mod rules;
mod subject;
mod text;
mod twins;

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use url::Url;

use super::check::{CheckedFile, OpenedApi, agents_json_in, forbidden_requests, gate_for};
use super::site::{
    ClientSettings, Crawl, CrawlSettings, Fetched, ParsedPage, SiteClient, block_on, discover,
};
use super::words::counted;
use crate::config::{Config, SiteConfig};
use crate::diagnostic::{Diagnostic, Severity, Source};
use crate::discovery::DiscoveryFile;
use crate::policy::Policy;
use finding::{Finding, FindingKind};
use report::FileSummary;
pub use report::Scan;
use subject::{ScanSubject, aliases};

pub struct ScanSettings {
    pub url: Url,
    /// Judged in place of the policy that the site publishes.
    pub policy: Option<PathBuf>,
    /// Supplies the policy, routes, presets and open paths.
    pub config: Option<PathBuf>,
    pub crawl: CrawlSettings,
    pub network: ClientSettings,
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
            Some(compiled) => Some(compiled.source.clone()),
            None => settings.policy.as_deref().map(Source::read).transpose()?,
        };
        let mut scan = block_on(Self::of_site(settings, site.as_deref(), given))?;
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
        let mut scan = Self {
            site: client.start.to_string(),
            complete: true,
            routes_known: site.is_some(),
            ..Self::default()
        };
        if !client.is_on_site(client.address()) {
            scan.notes.push(format!("the site goes by this name, but was read at {}", client.address()));
        }
        let files = scan.gather(&client, &home, given).await;
        let (policy, policy_file) =
            files.iter().find_map(|file| Some((file.policy()?.clone(), &file.report.file))).unzip();
        let policy = policy.unwrap_or_else(|| Arc::new(Policy::new(false, Vec::new())));
        let plain = gate_for(&policy, &files, client.start.host_str().as_slice());
        let subject = ScanSubject {
            client: &client,
            home: &home,
            gate: site.and_then(|site| site.policies.first()).map_or(&plain, |compiled| &compiled.gate),
            policy: &policy,
            policy_file,
            aliases: aliases(&files, site, client.address()),
            files: &files,
        };
        scan.judge(&subject, &settings.crawl).await;
        if scan.pages == 0 {
            let message =
                format!("no page could be read: the first answered {} and not with HTML", home.status);
            scan.findings.push(Finding::new(
                FindingKind::NoPages,
                Diagnostic::error(message),
                home.url.as_str(),
            ));
        }
        Ok(scan)
    }

    /// The site's files, with `given` in place of its policy.
    async fn gather(
        &mut self,
        client: &SiteClient,
        home: &Fetched,
        given: Option<Source>,
    ) -> Vec<CheckedFile> {
        let mut files: Vec<_> =
            given.map(|file| ("option", CheckedFile::new(DiscoveryFile::Policy, file))).into_iter().collect();
        let has_policy = !files.is_empty();
        let mut unread = Vec::new();
        let discovered = discover(client, home, &mut unread).await;
        unread.into_iter().for_each(|note| self.skipped(note));
        for found in discovered {
            if !(has_policy && found.format == DiscoveryFile::Policy) {
                files.push((found.by, found.into()));
            }
        }
        if files.iter().all(|(_, file)| file.format != Some(DiscoveryFile::Policy)) {
            let missing = Diagnostic::error("the site publishes no agent-permissions.json")
                .help(format!("`doorward init {}` proposes one", client.start));
            self.findings.push(Finding::new(
                FindingKind::MissingPolicy,
                missing,
                client.url(DiscoveryFile::Policy.path()).as_str(),
            ));
        }
        for (found_by, file) in &files {
            let (format, valid) = (file.format.map(DiscoveryFile::file_name), !file.report.has_errors());
            self.files.push(FileSummary { format, url: file.report.file.name.clone(), found_by, valid });
            let kind = if valid { FindingKind::DoubtfulFile } else { FindingKind::InvalidFile };
            self.add(kind, &file.report.file, file.report.diagnostics.clone());
        }
        files.into_iter().map(|(_, file)| file).collect()
    }

    async fn judge(&mut self, subject: &ScanSubject<'_>, settings: &CrawlSettings) {
        let policy = subject.policy.clone();
        let read = move |_: &Fetched, page: &ParsedPage| rules::PageReading::of(&policy, page);
        let mut usage = rules::PolicyUsage::new(subject.policy);
        let (mut forms, mut texts) = (forms::UncoveredForms::default(), text::SiteSamples::default());
        let keep = |reading: rules::PageReading| {
            usage.add(reading.usage);
            forms.add(reading.uncovered);
            texts.add(reading.text);
        };
        let crawl = Crawl::run(subject.client, subject.home, settings, read, keep).await;
        self.pages = crawl.pages;
        crawl.limits_reached.iter().for_each(|limit| self.skipped(limit.clone()));
        crawl.failures().into_iter().for_each(|failures| self.failed(failures));
        if crawl.shells > 0 {
            self.skipped(format!(
                "scripts build {} of those read, and a scan runs none; `doorward record` sees what they add",
                counted(crawl.shells, "page")
            ));
        }

        if let Some(file) = subject.policy_file {
            let agents_json = agents_json_in(subject.files);
            for api in OpenedApi::all_of(subject.gate, agents_json.as_deref(), Some(subject.client)).await {
                // Whether a read returns withheld text is tried below, not guessed at.
                let evident =
                    api.diagnostics(subject.gate).into_iter().filter(|found| found.severity > Severity::Note);
                self.add(FindingKind::BypassedRule, file, evident.collect());
            }
            let lint = subject.gate.lint();
            for (kind, diagnostic) in usage.faults(subject.policy, &lint, &crawl) {
                self.add(kind, file, vec![diagnostic]);
            }
            self.add(FindingKind::DoubtfulRule, file, lint);
            self.rules = usage.reports(subject.gate, &crawl);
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
                FindingKind::ForbiddenStep,
                &file.report.file,
                forbidden_requests(subject.gate, agents, &hosts),
            );
            operations::check(subject, agents, &file.report.file, self).await;
            flows::check(subject, agents, &file.report.file, self).await;
        }
    }
}

fn configured_site(config: &Config, url: &Url) -> anyhow::Result<Arc<SiteConfig>> {
    let only = config.sites.first().filter(|_| config.sites.len() == 1);
    let site = config.site_for(url.authority()).or(only);
    site.cloned().with_context(|| format!("no site in the config answers for {}", url.authority()))
}
