//! `/metrics`: what telemetry has counted, and the state of the rest at this moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::response::IntoResponse;
use http::{StatusCode, header};
use jiff::Timestamp;

use crate::acme;
use crate::identity::{Evidence, Feed};
use crate::pipeline::{Pipeline, Site};
use crate::telemetry::Exposition;

pub(super) async fn show(State(pipeline): State<Arc<Pipeline>>) -> impl IntoResponse {
    match super::off_thread(move || encode(&pipeline, Timestamp::now())).await {
        Ok(text) => Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    }
}

fn encode(pipeline: &Pipeline, now: Timestamp) -> anyhow::Result<String> {
    let mut metrics = pipeline.telemetry.exposition();
    let mut learned = metrics.gauge("doorward_learned_actions", "Actions learned from the pages served.");
    for site in &pipeline.current().sites {
        for active in site.policies() {
            let labels = [("site", site.config.name.as_str()), ("policy", &active.compiled.name)];
            learned.add(&labels, active.state.learned().len() as f64);
        }
    }
    pipeline.current().sites.iter().for_each(|site| expose_queue(site, &mut metrics));
    let memory = pipeline.store.learned_memory();
    metrics
        .gauge("doorward_learned_bytes", "Memory that what is learned takes, on all sites.")
        .add(&[], memory.used_bytes() as f64);
    metrics
        .counter("doorward_learned_restrictions_forgotten_total", "Restrictions that went for lack of room.")
        .add(&[], memory.forgotten_restrictions() as f64);
    pipeline.current().sites.iter().for_each(|site| super::questions::expose(site, &mut metrics));
    for (label, feed) in feeds_in_use(&pipeline.evidence) {
        let up = feed.fetched_at().is_some() && feed.last_error().is_none();
        metrics
            .gauge("doorward_feed_up", "Whether the latest fetch of a feed or key directory worked.")
            .add(&[("feed", &label)], f64::from(up));
        if let Some(fetched_at) = feed.fetched_at() {
            metrics
                .gauge("doorward_feed_age_seconds", "Age of the copy in use of a feed or key directory.")
                .add(&[("feed", &label)], now.duration_since(fetched_at).as_secs() as f64);
        }
    }
    if let Some(redis) = pipeline.store.health() {
        metrics
            .gauge("doorward_redis_up", "0 while limits fall back to this process.")
            .add(&[], f64::from(redis.up));
        metrics
            .counter("doorward_redis_fallbacks_total", "Times that Redis stopped answering.")
            .add(&[], redis.outages as f64);
    }
    expose_edge(pipeline, &mut metrics);
    Ok(metrics.encode()?)
}

fn expose_edge(pipeline: &Pipeline, metrics: &mut Exposition) {
    let snapshot = pipeline.current();
    for site in &snapshot.sites {
        let (config, name) = (&site.config, site.config.name.as_str());
        for server in site.balancer.servers() {
            metrics
                .gauge(
                    "doorward_upstream_up",
                    "0 while a server takes no connections or fails its health check.",
                )
                .add(&[("site", name), ("upstream", &server.name)], f64::from(server.is_up()));
        }
        let hosts = config.hosts.iter().map(String::as_str).chain(config.hosts.is_empty().then_some("*"));
        for host in hosts.filter(|_| config.tls.is_some()) {
            let expiry =
                pipeline.certificate(config, host).and_then(|certificate| acme::expiry(&certificate));
            metrics
                .gauge(
                    "doorward_certificate_expiry_timestamp_seconds",
                    "When a host's certificate ends; 0 if it has none.",
                )
                .add(&[("site", name), ("host", host)], expiry.unwrap_or(0) as f64);
        }
    }
    let (succeeded, failed) = pipeline.certificates.orders();
    metrics
        .counter("doorward_acme_orders_total", "Attempts to get a certificate from the authority.")
        .add(&[("result", "ok")], succeeded as f64)
        .add(&[("result", "failed")], failed as f64);
    metrics
        .counter("doorward_access_log_lines_dropped_total", "Lines lost to a blocked or failing output.")
        .add(&[], pipeline.access_log.as_ref().map_or(0, |log| log.dropped()) as f64);
}

fn expose_queue(site: &Site, metrics: &mut Exposition) {
    let Some(queue) = site.people_first() else { return };
    let labels = [("site", site.config.name.as_str())];
    for (name, help, value) in [
        ("doorward_queue_limit", "How many agents' requests may be at the origin at once.", queue.limit),
        ("doorward_queue_in_flight", "Agents' requests at the origin.", queue.in_flight),
        ("doorward_queue_length", "Agents' requests that wait for the origin.", queue.queued),
        (
            "doorward_queue_congested",
            "1 while agents are held back, having slowed the origin.",
            queue.congested.into(),
        ),
    ] {
        metrics.gauge(name, help).add(&labels, value as f64);
    }
    for (name, help, value) in [
        ("doorward_queue_waits_total", "Agents' requests that had to wait.", queue.waits as f64),
        ("doorward_queue_wait_seconds_total", "The time that they waited.", queue.seconds_waited),
        ("doorward_queue_refused_total", "Those that got 503 for waiting too long.", queue.refused as f64),
    ] {
        metrics.counter(name, help).add(&labels, value);
    }
}

/// Those that have been fetched or tried, by label. The rest are not down: nothing has needed them.
pub(super) fn feeds_in_use(evidence: &Evidence) -> BTreeMap<String, Arc<Feed>> {
    let tried = evidence
        .feeds()
        .into_iter()
        .filter(|feed| feed.fetched_at().is_some() || feed.last_error().is_some());
    tried.map(|feed| (feed.label(), feed)).collect()
}
