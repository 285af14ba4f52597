//! A configuration joined to the state that it works on.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::CapacityReport;
use super::api_documents::ApiDocuments;
use super::origin_robots::RobotsWatch;
use super::people_first::OriginCapacity;
use super::recovery::Recoveries;
use super::reload::brief;
use super::website::ConciergeWebsite;
use super::{Balancer, OriginClient};
use crate::challenge::Challenger;
use crate::concierge::Concierge;
use crate::config::{self, Backend, CompiledPolicy, Config, Mode};
use crate::identity::{Treatment, Visitor};
use crate::store::{PolicyState, Store};
use crate::telemetry::{SiteTelemetry, Telemetry, VerdictRecorder};

pub struct Snapshot {
    pub config: Config,
    /// In the order of `config.sites`.
    pub sites: Vec<Site>,
}

impl Snapshot {
    pub(super) fn new(
        config: Config,
        previous: Option<&Self>,
        store: &Store,
        telemetry: &Telemetry,
    ) -> anyhow::Result<Self> {
        let running = previous.map_or(&[][..], |previous| &previous.sites);
        let site = |site: &Arc<config::SiteConfig>| {
            Site::new(site.clone(), running.iter().find(|old| old.config.name == site.name), store, telemetry)
        };
        let sites: Vec<Site> = config.sites.iter().map(site).collect::<Result<_, _>>()?;
        // Only now is it sure that this configuration comes into force.
        for site in &sites {
            site.concierge.iter().for_each(|concierge| concierge.follow(site.website()));
        }
        for warning in config.warnings.iter().flat_map(brief) {
            tracing::warn!("{warning}");
        }
        config.sites.iter().for_each(|site| name_what_cannot_hold(site));
        Ok(Self { config, sites })
    }

    pub fn site_for(&self, authority: &str) -> Option<&Site> {
        self.sites.get(self.config.site_number(authority)?)
    }
}

#[derive(Clone)]
pub struct Site {
    pub config: Arc<config::SiteConfig>,
    pub telemetry: Arc<SiteTelemetry>,
    pub(super) challenger: Option<Arc<Challenger>>,
    pub(super) pageless_urls: Arc<super::data::PagelessUrls>,
    pub concierge: Option<Concierge>,
    pub(super) api_documents: Arc<ApiDocuments>,
    states: Arc<[(Arc<PolicyState>, VerdictRecorder)]>,
    pub(super) capacity: Arc<OriginCapacity>,
    pub(super) recoveries: Arc<Recoveries>,
    _robots: Option<Arc<RobotsWatch>>,
    pub balancer: Arc<Balancer>,
    /// In the order of the balancer's servers.
    origins: Arc<[OnceLock<Result<OriginClient, String>>]>,
}

impl Site {
    fn new(
        config: Arc<config::SiteConfig>,
        old: Option<&Self>,
        store: &Store,
        telemetry: &Telemetry,
    ) -> anyhow::Result<Self> {
        let telemetry = telemetry.site(&config.name)?;
        let state = |rules: &CompiledPolicy| {
            let recorder = VerdictRecorder::new(
                telemetry.clone(),
                &rules.name,
                rules.policy.clone(),
                config.mode == Mode::Shadow,
            );
            // What is learned under the site's own policy outlasts a new name for its file, too.
            let policy = if std::ptr::eq(rules, &config.policies[0]) { "" } else { &rules.name };
            (store.policy_state(&config.name, policy, &rules.gate), recorder)
        };
        let balancer =
            Balancer::new(config.backend.upstreams(), old.map_or(&[], |old| old.balancer.servers()));
        if config.health_check.is_none() {
            balancer.servers().iter().for_each(|server| server.forget_checks());
        }
        let challenger = config.challenge.as_ref().map(|settings| {
            let running = old.and_then(|old| old.challenger.clone());
            running.map_or_else(|| Challenger::new(settings, store).map(Arc::new), Ok)
        });
        let mut site = Self {
            challenger: challenger.transpose()?,
            _robots: RobotsWatch::start(&config, old.map(|old| &*old.config), &telemetry).map(Arc::new),
            states: config.policies.iter().map(state).collect(),
            concierge: None,
            api_documents: Arc::new(ApiDocuments::start(config.clone(), old.map(|old| &*old.api_documents))),
            origins: balancer.servers().iter().map(|_| OnceLock::new()).collect(),
            capacity: old
                .map_or_else(|| OriginCapacity::new(Instant::now()).into(), |old| old.capacity.clone()),
            recoveries: Arc::default(),
            balancer: Arc::new(balancer),
            pageless_urls: Default::default(),
            telemetry,
            config,
        };
        let concierge = site.config.concierge.as_ref().map(|settings| {
            let unchanged =
                old.and_then(|old| old.concierge.clone()).filter(|running| running.settings() == settings);
            unchanged.map_or_else(|| Concierge::start(&site.config.name, settings, site.website()), Ok)
        });
        site.concierge = concierge.transpose()?;
        Ok(site)
    }

    /// Without the concierge, which would then keep itself alive.
    fn website(&self) -> Arc<ConciergeWebsite> {
        Arc::new(ConciergeWebsite::new(Self { concierge: None, ..self.clone() }))
    }

    /// For the requests that doorward makes itself.
    pub fn origin(&self) -> anyhow::Result<&OriginClient> {
        let servers = self.balancer.servers().iter().zip(self.origins.iter());
        let Some((server, client)) = servers.min_by_key(|(server, _)| !server.is_up()) else {
            anyhow::bail!("This site uses forward-auth, so doorward never sees its pages.");
        };
        let client = client
            .get_or_init(|| OriginClient::new(&self.config, &server.upstream).map_err(|e| format!("{e:#}")));
        client.as_ref().map_err(|fault| anyhow::anyhow!("{fault}"))
    }

    /// `None` unless agents are made to wait for the origin.
    pub fn people_first(&self) -> Option<CapacityReport> {
        let config = &self.config;
        let is_on =
            config.people_first && config.mode == Mode::Enforce && !config.backend.upstreams().is_empty();
        is_on.then(|| self.capacity.report(Instant::now()))
    }

    /// The site's own policy first.
    pub fn policies(&self) -> impl Iterator<Item = ActivePolicy<'_>> {
        (0..self.states.len()).map(|number| self.policy(number))
    }

    /// How a visitor is treated, and under which policy.
    pub(super) fn treat(&self, visitor: &Visitor, path: &str) -> (Treatment<'_>, ActivePolicy<'_>) {
        let treatment = self.config.treatment(visitor, path);
        (treatment, self.policy(config::SiteConfig::policy_number(treatment.handling)))
    }

    fn policy(&self, number: usize) -> ActivePolicy<'_> {
        let (state, recorder) = &self.states[number];
        ActivePolicy { compiled: &self.config.policies[number], state, recorder }
    }
}

/// A policy, with what has been learned, charged and counted under it.
#[derive(Clone, Copy)]
pub struct ActivePolicy<'a> {
    pub compiled: &'a CompiledPolicy,
    pub state: &'a PolicyState,
    pub recorder: &'a VerdictRecorder,
}

fn name_what_cannot_hold(site: &config::SiteConfig) {
    if let Backend::ForwardAuth(_) = site.backend {
        for rules in &site.policies {
            for rule in rules.gate.beyond_forward_auth() {
                tracing::warn!(
                    site = site.name,
                    "forward-auth sees no page or body, so it cannot enforce: {}",
                    rules.policy[rule]
                );
            }
        }
    }
}
