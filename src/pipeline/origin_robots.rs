//! Keeps a copy of each site's `robots.txt`, to count who ignores it and, with `enforce_robots`, to refuse them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::task::AbortHandle;
use tokio::time::sleep;

use super::origin_client::fetch_file;
use crate::config::SiteConfig;
use crate::discovery::Robots;
use crate::telemetry::SiteTelemetry;

/// The fetching ends when this is dropped.
pub struct RobotsWatch(AbortHandle);

impl RobotsWatch {
    /// The copy from before a reload holds until it has been fetched again. `None` for a site without an upstream.
    pub fn start(
        site: &Arc<SiteConfig>,
        old: Option<&SiteConfig>,
        telemetry: &Arc<SiteTelemetry>,
    ) -> Option<Self> {
        site.home()?;
        site.origin_robots.store(old.and_then(|old| old.origin_robots.load_full()));
        Some(Self(tokio::spawn(keep_fresh(site.clone(), telemetry.clone())).abort_handle()))
    }
}

impl Drop for RobotsWatch {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn keep_fresh(site: Arc<SiteConfig>, telemetry: Arc<SiteTelemetry>) {
    // Only for counting, the origin is not troubled until an agent has come.
    let mut is_wanted = site.enforce_robots;
    while !is_wanted {
        sleep(IDLE_CHECK).await;
        is_wanted = !telemetry.usage.costs().is_empty();
    }
    let mut retry = FIRST_RETRY;
    loop {
        let fault = refresh_robots(&site).await.err();
        if let Some(fault) = fault.as_ref().filter(|_| site.enforce_robots && retry == FIRST_RETRY) {
            tracing::warn!(
                site = site.name,
                fault = format!("{fault:#}"),
                "cannot read robots.txt; the last copy holds, if any"
            );
        }
        sleep(if fault.is_some() { retry } else { REFRESH }).await;
        retry = if fault.is_some() { REFRESH.min(retry * 2) } else { FIRST_RETRY };
    }
}

/// Keeps it as agents get it, with what doorward adds. As RFC 9309 says, a file that is missing closes nothing.
pub async fn refresh_robots(site: &SiteConfig) -> anyhow::Result<()> {
    let url = site.home().context("the site has no upstream")?.join("/robots.txt")?;
    let response = fetch_file(site, &url, "text/plain, */*;q=0.5").await?;

    let body: &[u8] = if response.status().is_success() { response.body() } else { &[] };
    let mut text = encoding_rs::UTF_8.decode(body).0.into_owned();
    text.truncate(text.floor_char_boundary(READ_BYTES));
    let text = site.robots.as_ref().map(|addition| addition.amend(&text)).unwrap_or(text);
    site.origin_robots.store(Some(Arc::new(Robots::parse(&text))));
    Ok(())
}

const IDLE_CHECK: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_secs(300);
/// RFC 9309 has crawlers read at least 500 KiB, so no agent is held to more.
const READ_BYTES: usize = 500 << 10;
