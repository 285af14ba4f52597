//! What each feature costs, through the interface that people use.

mod capacity;
mod commands;
mod index;
mod protocols;
mod rewriting;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::json;

use crate::lab::Lab;
use crate::report;

type Group = (&'static str, fn(&Lab) -> Result<Vec<Figure>>);

const GROUPS: [Group; 16] = [
    ("rules", rewriting::rule_counts),
    ("selectors", rewriting::tree_selectors),
    ("sizes", rewriting::page_sizes),
    ("outliers", rewriting::outliers),
    ("forms", protocols::forms),
    ("signed", protocols::signed),
    ("redis", protocols::redis),
    ("tls", protocols::tls),
    ("http2", protocols::http2),
    ("concierge", protocols::concierge),
    ("index", index::answers),
    ("commands", commands::each),
    ("start", capacity::start),
    ("addresses", capacity::addresses),
    ("connections", capacity::idle_connections),
    ("bystander", capacity::bystander),
];

/// One failing group does not cost the figures of the others.
pub fn run(lab: &Lab) -> Result<()> {
    let (mut figures, mut failed) = (Vec::new(), Vec::new());
    for (id, measure) in lab.options.select(&GROUPS, |(id, _)| id)? {
        eprintln!("{id}");
        match measure(lab).with_context(|| format!("{id} failed")) {
            Ok(measured) => figures.extend(measured),
            Err(error) => {
                eprintln!("{error:#}");
                failed.push(*id);
            }
        }
    }

    let heading = report::cells(["Measurement", "Result", "Target"]);
    let rows: Vec<_> = [heading].into_iter().chain(figures.iter().map(Figure::cells)).collect();
    let markdown = report::table(&rows);
    println!("\n{markdown}");
    lab.save("width.md", &markdown)?;
    lab.save(
        "width.json",
        &format!("{:#}\n", json!({ "conditions": lab.conditions()?, "figures": figures })),
    )?;
    ensure!(failed.is_empty(), "could not measure {}", failed.join(", "));
    Ok(())
}

#[derive(Serialize)]
struct Figure {
    title: String,
    value: f64,
    unit: &'static str,
    at_most: Option<f64>,
}

impl Figure {
    fn new(title: impl Into<String>, value: f64, unit: &'static str) -> Self {
        Self { title: title.into(), value, unit, at_most: None }
    }

    fn cpu(title: impl Into<String>, micros: f64) -> Self {
        Self::new(title, micros, "µs CPU")
    }

    fn at_most(self, limit: f64) -> Self {
        Self { at_most: Some(limit), ..self }
    }

    fn cells(&self) -> Vec<String> {
        let Self { title, value, unit, at_most } = self;
        let decimals = [100.0, 10.0].iter().filter(|&&bound| value.abs() < bound).count();
        let target = at_most.map(|limit| format!("≤ {limit}, {}", report::met(*value <= limit)));
        vec![title.clone(), format!("{value:.decimals$} {unit}"), target.unwrap_or_default()]
    }
}
