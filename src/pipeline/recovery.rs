//! Learning the page that a request came from, when its verdict needs that page and it is not known.

use std::time::{Duration, Instant};

use http::request::Parts;

use quick_cache::sync::Cache;
use url::Url;

use super::fetch::credentials;
use super::origin_client::on_same_host;
use super::{Arrival, Fetch, VerdictMode};
use crate::page::looks_like_action;

/// The pages that were fetched lately, and for whom. One that teaches nothing is not fetched for every request.
pub(super) struct Recoveries(Cache<blake3::Hash, Instant>);

impl Default for Recoveries {
    fn default() -> Self {
        Self(Cache::new(MAX_REMEMBERED))
    }
}

impl Arrival<'_> {
    /// Reads the page at `path` as the agent would, with its cookies. The query is never sent, since it may act.
    pub(super) async fn recover(&self, head: &Parts, path: &str) {
        let Some(agent) = self.visitor.agent() else { return };
        let site = Url::parse(&[self.scheme, "://", self.host()].concat()).ok();
        let url = site.and_then(|site| on_same_host(&site, path));
        let Some(url) = url.filter(|url| !looks_like_action(url)) else { return };
        let headers = credentials(head);

        let mut attempt = blake3::Hasher::new();
        attempt.update(format!("{url} {}", agent.instance()).as_bytes());
        headers.values().for_each(|line| _ = attempt.update(line.as_bytes()));
        let attempts = &self.site.recoveries.0;
        // Requests that come together wait for the one fetch.
        attempts.remove_if(&attempt.finalize(), |made| made.elapsed() > REMEMBERED_FOR);
        if let Err(first) = attempts.get_value_or_guard_async(&attempt.finalize()).await {
            let _ = Fetch { agent, mode: VerdictMode::Enforce, headers: &headers }.get(self.site, &url).await;
            let _ = first.insert(Instant::now());
        }
    }
}

const MAX_REMEMBERED: usize = 1024;
const REMEMBERED_FOR: Duration = Duration::from_secs(60);
