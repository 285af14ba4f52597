//! What each agent costs, the pages that agents read most, and who ignores `robots.txt`.

use std::time::Duration;

use indicatif::HumanBytes;
use serde::Serialize;

use crate::config::Backend;
use crate::pipeline::{Site, refresh_robots};
use crate::telemetry::Cost;

#[derive(Serialize)]
pub struct UsagePanel {
    /// False with forward-auth, which sees no response.
    sees_responses: bool,
    robots_known: bool,
    robots_enforced: bool,
    agents: Vec<CostRow>,
    /// Path, reads and size.
    pages: Vec<(String, u64, String)>,
}

#[derive(Serialize)]
struct CostRow {
    name: String,
    #[serde(flatten)]
    cost: Cost,
    sent: String,
    origin_time: String,
}

impl UsagePanel {
    pub fn new(site: &Site) -> Self {
        let usage = &site.telemetry.usage;
        let agents = usage.costs().into_iter().map(|(name, cost)| CostRow {
            name: name.to_string(),
            sent: HumanBytes(cost.bytes).to_string(),
            origin_time: format!("{:.2} s", cost.origin_seconds),
            cost,
        });
        let pages = usage.top_pages(SHOWN_PAGES).into_iter();
        Self {
            sees_responses: !matches!(site.config.backend, Backend::ForwardAuth(_)),
            robots_known: site.config.origin_robots.load().is_some(),
            robots_enforced: site.config.enforce_robots,
            agents: agents.collect(),
            pages: pages.map(|page| (page.path, page.reads, HumanBytes(page.bytes).to_string())).collect(),
        }
    }
}

/// So that whoever watches the dashboard sees the next request held against it. A slow origin is not waited for.
pub async fn read_robots_if_unknown(site: &Site) {
    if site.config.origin_robots.load().is_none() {
        let _ = tokio::time::timeout(Duration::from_secs(1), refresh_robots(&site.config)).await;
    }
}

const SHOWN_PAGES: usize = 25;
