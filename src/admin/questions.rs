//! What the concierge has been asked, for the site's owner.

use std::collections::BTreeMap;

use axum::response::Response;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::frame::{self, Chosen};
use crate::concierge::{AskedQuestion, Resolution};
use crate::pipeline::Site;
use crate::telemetry::Exposition;

pub(super) async fn show(chosen: Chosen) -> Response {
    let Some(concierge) = &chosen.site().concierge else {
        return frame::respond("questions.html", json!({ "frame": chosen.frame() }));
    };
    let (questions, now) = (concierge.questions().await, Timestamp::now());
    let age = |time: Timestamp| indicatif::HumanDuration(now.duration_since(time).unsigned_abs()).to_string();
    let row = |asked: &AskedQuestion| {
        let result = asked.resolution.map_or("working", Resolution::name);
        json!({ "text": asked.text, "caller": asked.caller, "result": result, "age": age(asked.time) })
    };
    let lists = questions.map(|lists| lists.map(|list| list.iter().map(row).collect::<Vec<Value>>()));
    let mut totals = BTreeMap::<_, u64>::new();
    for (_, resolution, count) in concierge.counts() {
        *totals.entry(resolution.name()).or_default() += count;
    }
    let index = concierge.index_status();
    let index = index
        .map(|index| json!({ "pages": index.pages, "age": index.completed.map(age), "fault": index.fault }));
    let name = &concierge.settings().name;
    frame::respond(
        "questions.html",
        json!({ "frame": chosen.frame(), "name": name, "lists": lists, "totals": totals, "index": index }),
    )
}

pub(super) fn expose(site: &Site, metrics: &mut Exposition) {
    let Some(concierge) = &site.concierge else { return };
    let site = ("site", site.config.name.as_str());
    for (channel, resolution, count) in concierge.counts() {
        metrics
            .counter(
                "doorward_concierge_questions_total",
                "Questions put to the concierge, by how they ended.",
            )
            .add(&[site, ("channel", channel.name()), ("result", resolution.name())], count as f64);
    }
    if let Some(index) = concierge.index_status() {
        metrics
            .gauge("doorward_concierge_indexed_pages", "Pages that the concierge can quote.")
            .add(&[site], index.pages as f64);
        metrics
            .gauge(
                "doorward_concierge_index_complete",
                "1 once the whole site has been read under the rules in force.",
            )
            .add(&[site], f64::from(index.completed.is_some() && index.fault.is_none()));
    }
}
