//! A site as its concierge reads it: through the same admission and rewriting as an agent's own requests.

use async_trait::async_trait;
use bytes::Bytes;
use http::header::{ACCEPT, USER_AGENT};
use http::{HeaderMap, HeaderValue, Response};
use jiff::Timestamp;
use url::Url;

use super::origin_client::{MAX_FILE_BYTES, local_part};
use super::problem::RefusalProblem;
use super::{ActivePolicy, Admission, Arrival, Fetch, FetchError, Site, VerdictMode, admit};
use crate::action::Hosts;
use crate::concierge::{Website, WebsiteError};
use crate::config::Mode;
use crate::gate::{Body, Reason, Request};
use crate::identity::{Agent, Visitor};
use crate::policy::{Policy, RuleId};
use crate::telemetry::RequestId;

pub struct ConciergeWebsite {
    site: Site,
    anonymous: Agent,
    home: Option<Url>,
    revision: String,
}

impl ConciergeWebsite {
    pub fn new(site: Site) -> Self {
        let (anonymous, home) = (Agent::anonymous(None), site.config.home());
        let config = &site.config;
        let mut grounds = format!("{home:?} {:?} {:?}", config.upstream_host, config.treatments);
        for gate in config.policies.iter().map(|policy| &policy.gate) {
            let rules: Vec<_> =
                gate.policy().rules().map(|(_, rule)| (rule.to_string(), rule.modifiers)).collect();
            let own = (
                gate.policy().strict(),
                rules,
                gate.resources(),
                gate.route_verdicts(),
                gate.open_prefixes(),
            );
            grounds += &format!("{own:?}");
        }
        Self { revision: blake3::hash(grounds.as_bytes()).to_hex()[..16].to_owned(), anonymous, home, site }
    }

    fn anonymous_policy(&self, url: &Url) -> ActivePolicy<'_> {
        self.site.treat(&Visitor::Agent(self.anonymous.clone()), url.path()).1
    }

    /// Why the page as a whole may not be kept, though the agent may read it.
    fn objection(&self, url: &Url) -> anyhow::Result<Option<&'static str>> {
        let (head, ()) = http::Request::get(local_part(url)).body(())?.into_parts();
        let (request, policy) =
            (Request { head: &head, host: url.authority(), body: Body::Absent }, self.anonymous_policy(url));
        let visitor = Visitor::Agent(self.anonymous.clone());
        let admission =
            admit(&self.site.config, &visitor, &request, policy.state.learned(), Timestamp::now());
        let is_meter = |&rule: &RuleId| meters(&policy.compiled.policy, rule);
        let is_metered = matches!(admission, Admission::Charge(pass) if pass.rules.iter().chain(&pass.charges).any(is_meter));
        let is_uncacheable =
            policy.compiled.gate.resource(&request).is_some_and(|resource| resource.no_store);
        Ok(is_metered
            .then_some("a limit meters it")
            .or(is_uncacheable.then_some("agenticweb.md says `cache: false`")))
    }
}

/// A limit on every page paces an agent, unless it is so low as to ration what the site has to say.
fn meters(policy: &Policy, rule: RuleId) -> bool {
    let modifiers = &policy[rule].modifiers;
    let rations = modifiers.rate_limit.is_some_and(|limit| {
        !policy.is_page_wide(rule)
            || limit.window_seconds.get() / limit.max_requests.get() > SLOWEST_PACE_SECONDS
    });
    rations || modifiers.time_window.is_some()
}

#[async_trait]
impl Website for ConciergeWebsite {
    fn revision(&self) -> &str {
        &self.revision
    }

    fn policy(&self, url: &Url) -> &Policy {
        &self.anonymous_policy(url).compiled.policy
    }

    fn home(&self) -> Option<&Url> {
        self.home.as_ref()
    }

    fn answers_for(&self, host: &str) -> bool {
        self.site.config.hosts.is_empty() || Hosts::new(&self.site.config.hosts).contains(host)
    }

    async fn public_copy(&self, url: &Url) -> Result<Response<Bytes>, WebsiteError> {
        if let Some(objection) = self.objection(url)? {
            return Err(WebsiteError::Refused(objection.into()));
        }
        let fetch =
            Fetch { agent: &self.anonymous, mode: VerdictMode::Unmetered, headers: &accepting("text/html") };
        fetch.get(&self.site, url).await.map_err(|error| match error {
            FetchError::Refused(refusal) if refusal.reason == Reason::Overloaded => {
                WebsiteError::Failed(anyhow::anyhow!("The origin is overloaded."))
            }
            FetchError::Refused(refusal) => {
                WebsiteError::Refused(format!("an agent is refused it, as `{}`", refusal.reason.name()))
            }
            FetchError::Failed(cause) => cause.into(),
        })
    }

    async fn read_as(&self, agent: &Agent, url: Url) -> Result<Response<Bytes>, WebsiteError> {
        // Shadow mode is there to leave existing traffic as it is, and this is none.
        let mode =
            if self.site.config.mode == Mode::Shadow { VerdictMode::Preview } else { VerdictMode::Enforce };
        match (Fetch { agent, mode, headers: &accepting("text/markdown") })
            .follow(&self.site, url.clone())
            .await
        {
            Ok((_, response)) => Ok(response),
            Err(FetchError::Failed(cause)) => Err(cause.into()),
            Err(FetchError::Refused(refusal)) => {
                let (arrival, id) = (Arrival::on_behalf(&self.site, agent, &url, mode), RequestId::random());
                Err(WebsiteError::Refused(
                    serde_json::json!(RefusalProblem::new(&arrival, &refusal, &id)).to_string(),
                ))
            }
        }
    }

    async fn ask_origin(&self, url: &Url, mut headers: HeaderMap) -> anyhow::Result<Response<Bytes>> {
        headers.entry(USER_AGENT).or_insert(NAME);
        self.site.origin()?.get(url, headers, MAX_FILE_BYTES).await
    }
}

fn accepting(media_type: &'static str) -> HeaderMap {
    HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(media_type)), (USER_AGENT, NAME)])
}

const NAME: HeaderValue = HeaderValue::from_static(concat!("doorward-concierge/", env!("CARGO_PKG_VERSION")));
/// One page a minute.
const SLOWEST_PACE_SECONDS: u64 = 60;
