//! What every measurement shares: the pages, the cores, and the ways to start each proxy.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use doorward::diagnostic::Source;
use doorward::identity::Catalogue;
use serde::Serialize;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::Options;
use crate::load::{CHALLENGED_PATH, Load};
use crate::pages::{self, Page};
use crate::process::{self, Cores, Server, free_address, pinned};
use crate::verify::Client;

pub struct Lab {
    pub options: Options,
    pub pages: Vec<Page>,
    pub policy: Value,
    pub cores: Cores,
    pub client: Client,
    scratch: TempDir,
}

/// How doorward is configured. Whatever is not named here keeps its default.
pub struct Setup {
    pub policy: Value,
    /// TOML: top-level keys.
    pub top: String,
    /// TOML: the site's keys, then any further tables.
    pub site: String,
    /// Leaves doorward every core and its default number of threads.
    pub all_cores: bool,
    /// Names the origin twice, beside a server that is down.
    pub pool: bool,
}

impl Setup {
    pub fn with(policy: &Value) -> Self {
        Self {
            policy: policy.clone(),
            top: String::new(),
            site: String::new(),
            all_cores: false,
            pool: false,
        }
    }

    /// With all that keeps state in play: the queue, a pool, the challenge, the concierge and its login.
    pub fn for_strain(policy: &Value) -> Self {
        let top = "trusted_proxies = ['127.0.0.1/32']\naccess_log = '/dev/null'".into();
        let site = format!(
            "challenge = {{ when = 'always', paths = ['{CHALLENGED_PATH}'] }}\n\
             [site.concierge]\nname = 'Lab'\nanswer = 'echo'\n\
             login = {{ whoami = '/me', account = '$.id', sign_in = '/login' }}"
        );
        Self { top, site, all_cores: true, pool: true, ..Self::with(policy) }
    }
}

pub struct Doorward {
    pub server: Server,
    pub admin: SocketAddr,
    pub policy_file: PathBuf,
}

/// One timed run.
#[derive(Clone, Copy, Serialize)]
pub struct Sample {
    pub cpu_us: f64,
    pub requests_per_second: f64,
    pub p50_us: f64,
    pub p99_us: f64,
    pub peak_mb: f64,
}

impl Sample {
    /// Runs for longer than asked when answers are slow, since requests cut off by the end cost CPU time too.
    pub fn take(server: &Server, load: &Load, address: SocketAddr, seconds: u32) -> Result<Self> {
        let run = server.cpu_during(|| load.run(address, seconds));
        let (outcome, cpu) = run.map_err(|error| server.explain(&error))?;
        if outcome.requests < ANSWERS_PER_CONNECTION * load.connections && seconds < LONGEST_RUN_SECONDS {
            return Self::take(server, load, address, seconds * 3);
        }
        ensure!(outcome.requests > 0, "no request was answered in {seconds} s");
        let requests = f64::from(outcome.requests);
        Ok(Self {
            cpu_us: cpu.as_secs_f64() * 1e6 / requests,
            requests_per_second: requests * 1e6 / outcome.elapsed_us,
            p50_us: outcome.p50_us,
            p99_us: outcome.p99_us,
            peak_mb: server.peak_mb()?,
        })
    }

    /// The median of each figure, but the highest peak.
    pub fn summary(samples: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| median(samples.iter().map(figure));
        Self {
            cpu_us: of(|sample| sample.cpu_us),
            requests_per_second: of(|sample| sample.requests_per_second),
            p50_us: of(|sample| sample.p50_us),
            p99_us: of(|sample| sample.p99_us),
            peak_mb: samples.iter().map(|sample| sample.peak_mb).fold(0.0, f64::max),
        }
    }
}

impl Lab {
    pub fn new(options: Options) -> Result<Self> {
        let pages =
            if options.pages.is_empty() { pages::spread()? } else { pages::from_paths(&options.pages)? };
        let policy = match &options.policy {
            Some(path) => without_limits(&Source::read(path)?)?,
            None => serde_json::from_str(include_str!("policy.json"))?,
        };
        let cores = Cores::divide()?;
        Ok(Self { options, pages, policy, cores, client: Client::new()?, scratch: TempDir::new()? })
    }

    pub fn doorward(&self, origin: SocketAddr, setup: &Setup) -> Result<Doorward> {
        let folder = self.folder()?;
        let (listen, admin) = (free_address()?, free_address()?);
        let (policy_file, config_file) = (folder.join("policy.json"), folder.join("doorward.toml"));
        let Setup { policy, top, site, all_cores, pool } = setup;
        let upstream = match pool {
            true => format!(
                "['http://{origin}', 'http://localhost:{}', 'http://{}']",
                origin.port(),
                free_address()?
            ),
            false => format!("'http://{origin}'"),
        };
        let (threads, cores) =
            if *all_cores { ("", &self.cores.all) } else { ("threads = 1", &self.cores.proxy) };
        fs::write(&policy_file, policy.to_string())?;
        let config = format!(
            "listen = '{listen}'\nadmin_listen = '{admin}'\n{threads}\n{top}\n\
             [[site]]\nupstream = {upstream}\npolicy = 'policy.json'\n{site}\n"
        );
        fs::write(&config_file, config)?;

        let mut command = self.doorward_command(cores);
        command.args(["serve", "--config"]).arg(config_file);
        Ok(Doorward { server: Server::start(command, listen, folder.join("log"))?, admin, policy_file })
    }

    /// The binary under test, kept off the network and deaf to the caller's settings.
    pub fn doorward_command(&self, cores: &str) -> Command {
        let mut command = pinned(cores, &self.options.doorward);
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("DOORWARD_"))
        {
            command.env_remove(name);
        }
        command.env("DOORWARD_OFFLINE", "true");
        command
    }

    pub fn bare_pingora(&self, origin: SocketAddr) -> Result<Server> {
        let listen = free_address()?;
        let mut command = pinned(&self.cores.proxy, std::env::current_exe()?);
        command.args(["bare", &listen.to_string(), &origin.to_string()]);
        Server::start(command, listen, self.folder()?.join("log"))
    }

    pub fn nginx(&self, origin: SocketAddr) -> Result<Server> {
        let (folder, listen) = (self.folder()?, free_address()?);
        let config = include_str!("nginx.conf")
            .replace("@LISTEN@", &listen.to_string())
            .replace("@ORIGIN@", &origin.to_string())
            .replace("@AGENT_PATTERNS@", &nginx_patterns(&agent_names()?));
        fs::write(folder.join("nginx.conf"), config)?;
        let mut command = pinned(&self.cores.proxy, "nginx");
        command.args(["-c", "nginx.conf", "-p"]).arg(&folder);
        Server::start(command, listen, folder.join("log"))
    }

    /// Warms `server` up, then times it.
    pub fn measure(&self, server: &Server, load: &Load, address: SocketAddr) -> Result<Sample> {
        Sample::take(server, load, address, 1)?;
        let samples =
            (0..self.options.rounds).map(|_| Sample::take(server, load, address, self.options.seconds));
        Ok(Sample::summary(&samples.collect::<Result<Vec<_>>>()?))
    }

    /// A new folder that lasts as long as the lab.
    pub fn folder(&self) -> Result<PathBuf> {
        Ok(TempDir::new_in(&self.scratch)?.keep())
    }

    pub fn save(&self, name: &str, content: &str) -> Result<()> {
        let default = || Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench");
        let folder = self.options.out.clone().unwrap_or_else(default);
        let file = folder.join(name);
        let written = fs::create_dir_all(&folder).and_then(|()| fs::write(&file, content));
        written.with_context(|| format!("cannot write {}", file.display()))?;
        eprintln!("wrote {}", file.display());
        Ok(())
    }

    /// What a reader needs to compare two sets of results.
    pub fn conditions(&self) -> Result<Value> {
        let pages = self.pages.iter().map(|page| json!({ "name": page.name, "bytes": page.html.len() }));
        Ok(json!({
            "cpu": process::field(Path::new("/proc/cpuinfo"), "model name").ok(),
            "kernel": fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
            "doorward": process::run(self.doorward_command(&self.cores.load).arg("--version"))?.trim(),
            "nginx": process::run(Command::new("nginx").arg("-v"))?.trim(),
            "seconds": self.options.seconds,
            "rounds": self.options.rounds,
            "pages": pages.collect::<Vec<_>>(),
        }))
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

pub fn policy_of(rules: impl IntoIterator<Item = Value>) -> Value {
    json!({
        "metadata": { "schema_version": "1.0.0", "last_updated": "2027-01-02T00:00:00Z" },
        "strict": false,
        "resource_rules": rules.into_iter().collect::<Vec<_>>(),
    })
}

/// Keeps the work of counting, but lets no limit turn a timed page into a refusal.
pub fn without_limits(policy: &Source) -> Result<Value> {
    let mut json: Value = serde_json::from_str(&policy.text).with_context(|| policy.name.clone())?;
    let rules = json.get_mut("resource_rules").and_then(Value::as_array_mut).into_iter().flatten();
    for (name, value) in rules.filter_map(|rule| rule.get_mut("modifiers")?.as_object_mut()).flatten() {
        match name.as_str() {
            "burst" => *value = json!(1000),
            "rate_limit" => *value = json!({ "max_requests": 1_000_000, "window_seconds": 1 }),
            "time_window" => *value = json!("00:00-24:00 UTC"),
            _ => {}
        }
    }
    Ok(json)
}

/// The ai.robots.txt list that nginx operators use, or failing that doorward's own.
fn agent_names() -> Result<Vec<String>> {
    match Source::read(&pages::corpus().join("user-agents/robots.json")) {
        Ok(list) => {
            Ok(serde_json::from_str::<Map<_, _>>(&list.text)?.into_iter().map(|(name, _)| name).collect())
        }
        Err(_) => {
            let catalogue = Catalogue::new(&[], &[])?;
            let agents = catalogue.entries().iter().enumerate().filter(|(_, entry)| entry.category.is_some());
            let tokens = agents.flat_map(|(index, _)| catalogue.tokens_of(index));
            Ok(tokens.map(|token| token.trim_end_matches(['*', '/', '-']).to_owned()).collect())
        }
    }
}

/// As few `map` entries as fit, since nginx reads at most 4 KB as one parameter.
fn nginx_patterns(names: &[String]) -> String {
    let mut alternatives: Vec<String> = Vec::new();
    for name in names {
        let escape = |c: char| (c.is_ascii_punctuation()).then_some('\\').into_iter().chain([c]);
        let escaped: String = name.chars().flat_map(escape).collect();
        match alternatives.last_mut() {
            Some(open) if open.len() + escaped.len() < 4000 => open.extend(["|", &escaped]),
            _ => alternatives.push(escaped),
        }
    }
    alternatives.iter().map(|names| format!("'~\\b({names})\\b' 1;\n")).collect()
}

const ANSWERS_PER_CONNECTION: u32 = 20;
const LONGEST_RUN_SECONDS: u32 = 9;
