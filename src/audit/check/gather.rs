//! From the arguments of `check` to checked files.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::across::{forbidden_requests, forbidden_steps};
use super::checked::{CheckedFile, agents_json_in, gate_for};
use super::output::CheckOutcome;
use crate::audit::site::{AskAs, ClientSettings, FoundFile, SiteClient, block_on, discover, parse_address};
use crate::config::{Config, SiteConfig, Upstream};
use crate::diagnostic::{Diagnostic, MAX_FILE_BYTES, ReadError, Report, Source};
use crate::discovery::{Discovery, DiscoveryDocument, DiscoveryFile};
use crate::gate::Gate;

pub struct Checker {
    /// Overrides detection, for files named one by one.
    pub format: Option<DiscoveryFile>,
    pub network: ClientSettings,
}

impl Checker {
    /// A folder, a site and each site of a config are checked as one set, and so are the files named singly.
    pub fn run(&self, targets: &[PathBuf]) -> anyhow::Result<CheckOutcome> {
        block_on(async { Ok(self.check(targets).await) })
    }

    async fn check(&self, targets: &[PathBuf]) -> CheckOutcome {
        let (mut outcome, mut loose) = (CheckOutcome::default(), Vec::new());
        for target in targets {
            let address = target.to_str().filter(|text| text.contains("://"));
            let checked = match address {
                Some(address) => self.url(address, &mut loose).await,
                None if target.is_dir() => folder(target, &self.network).await,
                None => self.file(target, &mut loose).await,
            };
            match checked {
                Ok(files) => outcome.files.extend(files),
                Err(error) => outcome.failures.push(error),
            }
        }
        outcome.files.extend(relate(loose, None).await);
        outcome
    }

    async fn file(&self, path: &Path, loose: &mut Vec<CheckedFile>) -> anyhow::Result<Vec<CheckedFile>> {
        let known = self.format.or_else(|| DiscoveryFile::from_name(path));
        match Source::read(path) {
            Ok(file) if known.is_none() && is_config(path, &file) => {
                return Ok(config(path, file, &self.network).await);
            }
            Ok(file) => loose.push(CheckedFile::new(known.unwrap_or_else(|| guess(&file)), file)),
            Err(error) if error.cause.kind() == ErrorKind::InvalidData => {
                loose.push(unreadable(known, &error))
            }
            Err(error) if error.cause.kind() == ErrorKind::NotFound && could_be_a_site(path) => {
                bail!("{error}; to check a site, give its URL with `https://`")
            }
            Err(error) => return Err(error.into()),
        }
        Ok(Vec::new())
    }

    /// The address of one file, or of a site whose files are then discovered.
    async fn url(&self, address: &str, loose: &mut Vec<CheckedFile>) -> anyhow::Result<Vec<CheckedFile>> {
        let url = parse_address(address).map_err(anyhow::Error::msg)?;
        let known = self.format.or_else(|| DiscoveryFile::from_name(Path::new(url.path())));
        let mut client = SiteClient::new(url, self.network.clone())?;
        let url = client.start.clone();
        if known.is_some() || url.path() != "/" {
            let fetched =
                client.follow(&url, AskAs::Person).await.with_context(|| format!("cannot reach {url}"))?;
            ensure!(fetched.status.is_success(), "{url} answered {}", fetched.status);
            if known.is_some() || !fetched.is_html() {
                loose.push(match Source::decode(url.as_str(), &fetched.body) {
                    Ok(file) => CheckedFile::new(known.unwrap_or_else(|| guess(&file)), file),
                    Err(error) => unreadable(known, &error),
                });
                return Ok(Vec::new());
            }
        }
        let (home, mut notes) = (client.enter(None).await?, Vec::new());
        let mut files: Vec<_> =
            discover(&client, &home, &mut notes).await.into_iter().map(CheckedFile::from).collect();
        let first = files.first_mut().with_context(|| format!("{url} has no discovery files"))?;
        first.report.diagnostics.extend(notes.into_iter().map(Diagnostic::note));
        Ok(relate(files, Some(&client)).await)
    }
}

impl From<FoundFile> for CheckedFile {
    fn from(found: FoundFile) -> Self {
        match found.file {
            Ok(file) => Self::new(found.format, file),
            Err(why) => Self::unreadable(Some(found.format), found.url.as_str(), &why),
        }
    }
}

/// Its configs, and then whatever else in it or in its `.well-known` is recognisably a discovery file.
async fn folder(folder: &Path, network: &ClientSettings) -> anyhow::Result<Vec<CheckedFile>> {
    let entries =
        folder.read_dir().with_context(|| format!("cannot read the folder {}", folder.display()))?;
    let hidden = folder.join(".well-known").read_dir().into_iter().flatten();
    let mut paths: Vec<_> = entries.chain(hidden).filter_map(|entry| Some(entry.ok()?.path())).collect();
    paths.retain(|path| path.is_file() && has_known_extension(path));
    paths.sort();
    let (mut configured, mut loose) = (Vec::new(), Vec::new());
    for path in paths {
        let named = DiscoveryFile::from_name(&path);
        if named.is_none() && path.metadata().is_ok_and(|file| file.len() > MAX_FILE_BYTES as u64) {
            continue;
        }
        match Source::read(&path) {
            Ok(file) if has_extension(&path, "toml") && file.text.contains("[[site]]") => {
                configured.extend(config(&path, file, network).await)
            }
            Ok(file) => loose.extend(
                named
                    .or_else(|| DiscoveryFile::from_content(&file.text))
                    .map(|format| CheckedFile::new(format, file)),
            ),
            Err(error) => loose.extend(named.map(|format| unreadable(Some(format), &error))),
        }
    }
    let path_of = |file: &CheckedFile| Path::new(&file.report.file.name).canonicalize().ok();
    let covered: Vec<_> = configured.iter().map(path_of).collect();
    loose.retain(|file| !covered.contains(&path_of(file)));
    configured.extend(relate(loose, None).await);
    ensure!(!configured.is_empty(), "{} holds no discovery file or config", folder.display());
    Ok(configured)
}

/// The config, and every file that it names.
async fn config(path: &Path, file: Source, network: &ClientSettings) -> Vec<CheckedFile> {
    let mut own = CheckedFile::reported(None, Report { file, diagnostics: Vec::new() });
    let mut named = Vec::new();
    match Config::load(path).map_err(anyhow::Error::downcast::<Report>) {
        Ok(config) => {
            let about_itself =
                config.warnings.into_iter().filter(|report| report.file.name == own.report.file.name);
            let warnings: Vec<_> = about_itself.flat_map(|report| report.diagnostics).collect();
            own.report.diagnostics = warnings;
            for site in &config.sites {
                named.extend(files_of(site, network).await);
            }
        }
        Err(Ok(report)) if report.file.name == own.report.file.name => own.report = report,
        Err(Ok(report)) => {
            own.report
                .diagnostics
                .push(Diagnostic::error(format!("it names an invalid file, {}", report.file.name)));
            let format =
                DiscoveryFile::from_name(Path::new(&report.file.name)).unwrap_or_else(|| guess(&report.file));
            named.push(CheckedFile::reported(Some(format), report));
        }
        Err(Err(error)) => own.report.diagnostics.push(Diagnostic::error(format!("{error:#}"))),
    }
    named.insert(0, own);
    named
}

async fn files_of(site: &SiteConfig, network: &ClientSettings) -> Vec<CheckedFile> {
    let (mut files, mut published) = (Vec::new(), published_by(site));
    let (agents_json, upstream) = (agents_json_in(&published), upstream_of(site, network));
    for compiled in &site.policies {
        let mut policy = CheckedFile::new(DiscoveryFile::Policy, compiled.source.clone());
        policy.consult(&compiled.gate, agents_json.as_deref(), upstream.as_ref()).await;
        files.push(policy);
    }
    let hosts = hosts_of(site);
    if let Some(own) = site.policies.first() {
        published.iter_mut().for_each(|file| hold_against(file, &own.gate, &hosts));
    }
    for file in &mut published {
        if let Some(DiscoveryDocument::Agenticweb(agenticweb)) = &file.document {
            file.report
                .diagnostics
                .extend(agenticweb.unplaced_restriction(&Vec::from_iter(hosts.iter().map(String::as_str))));
        }
    }
    files.extend(published);
    files
}

/// Where `serve` would read the documents of the listed APIs. A unix socket has no URL to ask.
fn upstream_of(site: &SiteConfig, network: &ClientSettings) -> Option<SiteClient> {
    let upstream =
        site.backend.upstreams().iter().find(|upstream| matches!(upstream, Upstream::Tcp { .. }))?;
    let address = parse_address(&upstream.to_string()).ok()?;
    let name = hosts_of(site).into_iter().find(|host| !host.contains('*'));
    let mut client = SiteClient::new(address.clone(), network.clone()).ok()?;
    let public = name.and_then(|host| parse_address(&host).ok());
    public.iter().for_each(|public| client.ask_as(public, address.clone()));
    Some(client)
}

fn published_by(site: &SiteConfig) -> Vec<CheckedFile> {
    let found = site.discovery_dir.iter().flat_map(|folder| Discovery::files_in(folder));
    let check = |(format, path): (DiscoveryFile, PathBuf)| match Source::read(&path) {
        Ok(file) => CheckedFile::new(format, file),
        Err(error) => unreadable(Some(format), &error),
    };
    found.map(check).collect()
}

fn hosts_of(site: &SiteConfig) -> Vec<String> {
    let public =
        site.public_url.as_ref().and_then(|url| Some(url::Url::parse(url).ok()?.host_str()?.to_owned()));
    site.hosts.iter().cloned().chain(public).collect()
}

/// Lints each policy of a set and, if there is just one, holds the other files against it.
async fn relate(mut files: Vec<CheckedFile>, site: Option<&SiteClient>) -> Vec<CheckedFile> {
    let (hosts, agents_json) =
        (Vec::from_iter(site.and_then(|site| site.start.host_str())), agents_json_in(&files));
    let gates: Vec<_> = files.iter().map(|file| Some(gate_for(file.policy()?, &files, &hosts))).collect();
    for (file, gate) in files.iter_mut().zip(&gates) {
        if let Some(gate) = gate {
            file.consult(gate, agents_json.as_deref(), site).await;
        }
    }
    if let [gate] = gates.iter().flatten().collect::<Vec<_>>()[..] {
        let hosts: Vec<_> = hosts.iter().map(|&host| host.to_owned()).collect();
        files.iter_mut().for_each(|file| hold_against(file, gate, &hosts));
    }
    files
}

fn hold_against(file: &mut CheckedFile, gate: &Gate, hosts: &[String]) {
    let Some(agents) = file.agents_json() else { return };
    let found = [forbidden_requests(gate, agents, hosts), forbidden_steps(gate.policy(), agents)];
    file.report.diagnostics.extend(found.into_iter().flatten());
}

/// For a file that the user named: if nothing in it tells, the format that its extension makes likeliest.
fn guess(file: &Source) -> DiscoveryFile {
    let (name, text) = (Path::new(&file.name), file.text.trim_start());
    DiscoveryFile::from_content(text).unwrap_or(match text.chars().next() {
        _ if has_extension(name, "md") => DiscoveryFile::Agenticweb,
        Some('#') => DiscoveryFile::LlmsTxt,
        _ if has_extension(name, "txt") => DiscoveryFile::AgentTxt,
        _ => DiscoveryFile::Policy,
    })
}

fn is_config(path: &Path, file: &Source) -> bool {
    has_extension(path, "toml") || file.text.lines().any(|line| line.trim() == "[[site]]")
}

/// As in `shop.example` or `localhost:3000`.
fn could_be_a_site(path: &Path) -> bool {
    let name = path.to_string_lossy();
    name.contains(['.', ':']) && !name.contains('/') && !has_known_extension(path)
}

fn has_known_extension(path: &Path) -> bool {
    ["json", "md", "txt", "toml"].iter().any(|kind| has_extension(path, kind))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

fn unreadable(format: Option<DiscoveryFile>, error: &ReadError) -> CheckedFile {
    CheckedFile::unreadable(format, &error.name, &error.cause.to_string())
}
