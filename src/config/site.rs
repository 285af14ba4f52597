//! One `[[site]]`, checked and compiled.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail, ensure};
use arc_swap::ArcSwapOption;
use http::uri::Authority;

use super::compiled_policy::PolicyContext;
use super::file::SiteTable;
use super::{Advertise, CompiledPolicy, ForwardAuthProxy, HealthCheck, Inputs, Mode, Tls, Upstream};
use crate::approval::Approver;
use crate::challenge::ChallengeSettings;
use crate::diagnostic::{Report, Source};
use crate::discovery::{Audience, Discovery, DiscoveryFile, Robots, RobotsAddition};
use crate::identity::{
    Agent, AgentAliases, Catalogue, Category, Handling, TreatmentSettings, Treatments, Trust,
};
use crate::{concierge, gate};

pub struct SiteConfig {
    pub name: String,
    pub hosts: Vec<String>,
    pub backend: Backend,
    pub health_check: Option<HealthCheck>,
    /// Sent to the origin in place of the visitor's `Host`.
    pub upstream_host: Option<Authority>,
    pub mode: Mode,
    pub advertise: Advertise,
    pub markdown: bool,
    pub people_first: bool,
    /// Without a trailing slash.
    pub public_url: Option<String>,
    /// The path of `public_url`, usually empty.
    pub base_path: String,
    pub approver: Approver,
    pub tls: Option<Tls>,
    pub discovery_dir: Option<PathBuf>,
    pub treatments: Treatments,
    /// The site's own policy, then those of [`Treatments::policy_files`].
    pub policies: Vec<CompiledPolicy>,
    pub robots: Option<RobotsAddition>,
    /// Also set where only a treatment challenges.
    pub challenge: Option<ChallengeSettings>,
    pub enforce_robots: bool,
    pub aliases: AgentAliases,
    /// The `robots.txt` that agents get, once it has been read.
    pub origin_robots: ArcSwapOption<Robots>,
    pub concierge: Option<concierge::ConciergeSettings>,
}

/// What becomes of an allowed request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Backend {
    /// One of these servers gets it. There is at least one.
    Origin(Vec<Upstream>),
    /// Another proxy asked, and forwards it.
    ForwardAuth(ForwardAuthProxy),
}

impl Backend {
    fn of(table: &SiteTable, base: &Path) -> anyhow::Result<Self> {
        Ok(match (&table.upstream[..], table.forward_auth) {
            ([], Some(dialect)) => Self::ForwardAuth(dialect),
            ([], None) => bail!("a site needs an `upstream`, or `forward_auth`"),
            (_, Some(_)) => bail!("a site has an `upstream` or `forward_auth`, not both"),
            (upstreams, None) => {
                let repeated =
                    (1..upstreams.len()).find(|&place| upstreams[..place].contains(&upstreams[place]));
                if let Some(place) = repeated {
                    bail!("the upstream {} is listed twice", upstreams[place]);
                }
                Self::Origin(upstreams.iter().map(|upstream| upstream.relative_to(base)).collect())
            }
        })
    }

    pub fn upstreams(&self) -> &[Upstream] {
        match self {
            Self::Origin(upstreams) => upstreams,
            Self::ForwardAuth(_) => &[],
        }
    }
}

/// What a site needs from the rest of the configuration.
pub struct SiteContext<'a> {
    pub base: &'a Path,
    pub state_dir: Option<&'a Path>,
    pub catalogue: &'a Catalogue,
    pub treatments: &'a [TreatmentSettings],
    pub inputs: &'a mut Inputs,
    pub warnings: Vec<Report>,
}

impl SiteContext<'_> {
    /// Every file that the folder could hold is an input, so that adding one causes a reload.
    fn locate_discovery_dir(&mut self, folder: &Path) -> PathBuf {
        let folder = self.base.join(folder);
        for path in Discovery::paths_in(&folder) {
            self.inputs.note(&path);
        }
        self.inputs.locate(&folder)
    }
}

impl SiteConfig {
    /// The place in `policies` of the one that an agent with this handling is held to and served.
    pub fn policy_number(handling: Handling) -> usize {
        if let Handling::Policy(file) = handling { file + 1 } else { 0 }
    }

    pub fn policy(&self, handling: Handling) -> &CompiledPolicy {
        &self.policies[Self::policy_number(handling)]
    }

    /// The home page, for requests that doorward makes with no visitor's to go by. `None` with forward-auth.
    pub fn home(&self) -> Option<url::Url> {
        let named = self.hosts.iter().find(|host| !host.contains('*')).map(|host| format!("https://{host}"));
        let base = self.public_url.clone().or(named).unwrap_or_else(|| "http://localhost".to_owned());
        format!("{base}/").parse().ok().filter(|_| !matches!(self.backend, Backend::ForwardAuth(_)))
    }

    pub(super) fn load(table: SiteTable, around: &mut SiteContext<'_>) -> anyhow::Result<Self> {
        let backend = Backend::of(&table, around.base)?;
        let hosts: Vec<_> = table.hosts.iter().map(|host| host.as_str().to_owned()).collect();
        let name = table.name.clone().or(hosts.first().cloned()).unwrap_or_else(|| "default".to_owned());
        ensure!(!name.trim().is_empty(), "a site's `name` cannot be empty");
        ensure!(
            !table.enforce_robots || !matches!(backend, Backend::ForwardAuth(_)),
            "`enforce_robots` needs an `upstream` to read robots.txt from"
        );
        let public_url = table.public_url.as_ref().map(|url| &url.0);
        let base_path = public_url.map_or("", |url| url.path().trim_end_matches('/')).to_owned();

        let concierge =
            table.concierge.as_ref().map(|settings| settings.resolve(around.base, around.state_dir));
        let concierge = concierge.transpose().map_err(|fault| anyhow!("[site.concierge]: {fault}"))?;
        if let (Some(setting), Backend::ForwardAuth(_)) =
            (concierge.as_ref().and_then(|own| own.needs_upstream()), &backend)
        {
            bail!(
                "[site.concierge]: {setting} needs an `upstream`, since with `forward_auth` doorward sees no page"
            );
        }
        let treatments = Treatments::new(&table.treatment, around.treatments, around.catalogue, around.base)?;
        let challenge = (table.challenge.or_else(|| treatments.challenge_anyone().then(Default::default)))
            .map(|settings| settings.keeping_key_in(around.state_dir));
        let discovery_dir = table.discovery_dir.as_ref().map(|folder| around.locate_discovery_dir(folder));

        let own_hosts: Vec<_> =
            hosts.iter().map(String::as_str).chain(public_url.and_then(|url| url.host_str())).collect();
        let discovery = |policy: &Source| {
            let mut discovery =
                Discovery::load(policy, discovery_dir.as_deref(), &own_hosts, table.cors.clone())?;
            // Advertised from here, and written when asked for. The site's own card may name other agents.
            for file in concierge.iter().flat_map(|concierge| concierge.generated_files()) {
                if file == DiscoveryFile::AgentTxt || discovery.published.text(file).is_none() {
                    discovery.published.add(file, String::new());
                }
            }
            Ok(discovery)
        };
        let gate = gate::Settings {
            hosts: own_hosts.iter().map(|&host| host.to_owned()).collect(),
            routes: table.route,
            presets: table.presets,
            open: table.open,
            unknown_writes: table.unknown_writes,
            unguarded: table.guard == Some(false),
            shadowed: table.mode == Some(Mode::Shadow),
            base_path: base_path.clone(),
            blind: matches!(backend, Backend::ForwardAuth(_)),
        };
        let has_files = table.policy.is_some()
            || !treatments.policy_files().is_empty()
            || discovery_dir.is_some()
            || concierge.is_some();
        let binding = PolicyContext {
            gate: &gate,
            discovery: &discovery,
            publish: table.publish.unwrap_or(has_files),
            base_path: &base_path,
        };
        ensure!(
            table.policy.is_some() || !treatments.is_empty() || challenge.is_some(),
            "a site needs a `policy`, a treatment or a challenge"
        );
        let mut read = |path: &Path| Source::read(&around.inputs.locate(path));
        let own_policy = table.policy.map(|path| read(&around.base.join(path))).transpose()?;
        let mut sources = vec![own_policy.unwrap_or_else(|| Source::new("no policy", NO_RULES))];
        for path in treatments.policy_files() {
            sources.push(read(path)?);
        }
        let compile = |source| CompiledPolicy::new(source, &binding, &mut around.warnings);
        let mut policies: Vec<_> = sources.into_iter().map(compile).collect::<Result<_, _>>()?;
        tell_apart(&mut policies);

        let locate = |path| around.inputs.locate(&around.base.join(path));
        let tls = table.tls.map(|source| source.load(&hosts, locate)).transpose()?;
        let robots = (policies.first().filter(|_| table.robots_txt))
            .map(|own| RobotsAddition::new(own.gate.resources(), audience(around.catalogue, &treatments)));
        Ok(Self {
            name,
            backend,
            health_check: table.health_check,
            upstream_host: table.upstream_host,
            mode: table.mode.unwrap_or(Mode::Enforce),
            advertise: table.advertise,
            markdown: table.markdown.unwrap_or(true),
            people_first: table.people_first.unwrap_or(true),
            public_url: public_url.map(|url| url.as_str().trim_end_matches('/').to_owned()),
            base_path,
            approver: table.approval,
            hosts,
            tls,
            discovery_dir,
            treatments,
            policies,
            robots,
            challenge,
            enforce_robots: table.enforce_robots,
            aliases: around.catalogue.aliases(),
            origin_robots: ArcSwapOption::empty(),
            concierge,
        })
    }
}

/// Files in different folders may share a name, and Prometheus rejects a scrape that repeats a series.
fn tell_apart(policies: &mut [CompiledPolicy]) {
    let mut seen = HashMap::<String, usize>::new();
    for rules in policies {
        let count = seen.entry(rules.name.clone()).or_default();
        *count += 1;
        if *count > 1 {
            rules.name = format!("{} ({count})", rules.name);
        }
    }
}

/// The catalogue's tokens, by how the site treats the genuine agent.
fn audience(catalogue: &Catalogue, treatments: &Treatments) -> Audience {
    let mut audience = Audience::default();
    let listed = catalogue.entries().iter().enumerate().filter_map(|(number, entry)| {
        Some((entry.name.clone(), entry.category?, Vec::from_iter(catalogue.tokens_of(number))))
    });
    let opt_outs = TRAINING_OPT_OUTS.map(|token| (token.into(), Category::TrainingCrawler, vec![token]));
    for (name, category, own_tokens) in listed.chain(opt_outs) {
        let genuine = Agent { name, category, trust: Trust::Verified, address: None };
        let tokens = match treatments.of(&genuine).handling {
            Handling::Exempt => continue,
            Handling::Refuse if treatments.refuse_everywhere(&genuine) => &mut audience.refused,
            _ if category == Category::TrainingCrawler => &mut audience.training_crawlers,
            _ => &mut audience.others,
        };
        tokens.extend(own_tokens.into_iter().map(str::to_owned));
    }
    audience
}

/// Google and Apple train on what their search crawlers fetch, unless robots.txt closes it to these names.
const TRAINING_OPT_OUTS: [&str; 2] = ["Google-Extended", "Applebot-Extended"];

/// The policy of a site that has only treatments.
const NO_RULES: &str = r#"{
  "metadata": { "schema_version": "1.0.0", "last_updated": "1970-01-01T00:00:00Z" },
  "strict": false,
  "resource_rules": []
}"#;
