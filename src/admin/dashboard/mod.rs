//! The overview of one site.

mod chart;
mod rows;
mod traffic;
mod undeclared;
mod usage;

use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::frame::{self, Chosen, Frame};
use super::metrics::feeds_in_use;
use crate::config::{Backend, Mode};
use crate::pipeline::{CapacityReport, Pipeline};
use crate::store::{Approval, Approvals};
use crate::telemetry::Period;
use chart::{Chart, Split};
use rows::{ApprovalRow, FeedRow, PolicyTable, RefusalRow, WriteRow};
use traffic::Traffic;
use undeclared::UndeclaredPanel;
use usage::UsagePanel;

pub(super) async fn show(
    State(pipeline): State<Arc<Pipeline>>,
    chosen: Chosen,
    view: Result<Query<View>, QueryRejection>,
) -> Response {
    // The tabs show what a mistyped choice has become.
    let view = view.map(|Query(view)| view).unwrap_or_default();
    let now = Timestamp::now();
    let approvals = pipeline.store.approvals().pending(&chosen.site().config.name, now).await;
    usage::read_robots_if_unknown(chosen.site()).await;
    let render = move || {
        let overview = Overview::new(&pipeline, &chosen, view, approvals, now);
        Ok(frame::respond_with_script("overview.html", overview, view.live.then_some(frame::LIVE_SCRIPT)))
    };
    super::off_thread(render).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR).into_response()
}

/// The choices that the page's tabs put in its URL.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct View {
    period: Period,
    split: Split,
    live: bool,
}

#[derive(Serialize)]
struct Overview<'a> {
    frame: Frame<'a>,
    #[serde(flatten)]
    view: View,
    upstream: Option<String>,
    reload_fault: Option<String>,
    redis_down: bool,
    traffic: Traffic,
    chart: Chart,
    usage: UsagePanel,
    capacity: Option<CapacityReport>,
    undeclared: UndeclaredPanel,
    approvals: Vec<ApprovalRow>,
    max_approvals: usize,
    policies: Vec<PolicyTable>,
    refusals: Vec<RefusalRow>,
    writes: Vec<WriteRow>,
    feeds: Vec<FeedRow>,
}

impl<'a> Overview<'a> {
    fn new(
        pipeline: &Pipeline,
        chosen: &'a Chosen,
        view: View,
        approvals: Vec<Approval>,
        now: Timestamp,
    ) -> Self {
        let site = chosen.site();
        let history = site.telemetry.history(view.period, now);
        let (refusals, writes) = (site.telemetry.recent_refusals(), site.telemetry.unmatched_writes());
        Self {
            frame: chosen.frame(),
            view,
            upstream: match &site.config.backend {
                Backend::Origin(upstreams) => {
                    Some(upstreams.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
                }
                Backend::ForwardAuth(_) => None,
            },
            reload_fault: pipeline.telemetry.reload_fault(),
            redis_down: pipeline.store.health().is_some_and(|redis| !redis.up),
            undeclared: UndeclaredPanel::new(site, now),
            traffic: Traffic::of(&history, site),
            capacity: site.people_first(),
            usage: UsagePanel::new(site),
            chart: Chart::of(&history, view.split, site.config.mode == Mode::Shadow),
            approvals: approvals.into_iter().map(|approval| ApprovalRow::new(approval, now)).collect(),
            max_approvals: Approvals::MAX_LISTED,
            policies: site.policies().map(PolicyTable::new).collect(),
            refusals: refusals.into_iter().map(|row| RefusalRow::new(row, now)).collect(),
            writes: writes.into_iter().map(|row| WriteRow::new(row, now)).collect(),
            feeds: feeds_in_use(&pipeline.evidence).values().map(|feed| FeedRow::new(feed, now)).collect(),
        }
    }
}
