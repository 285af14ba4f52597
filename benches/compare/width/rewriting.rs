//! How the cost of a page grows with the policy and the page.

use std::path::Path;

use anyhow::{Context, Result};
use doorward::diagnostic::Source;
use serde_json::{Value, json};

use super::Figure;
use crate::lab::{Lab, Setup, median, policy_of, without_limits};
use crate::load::{Load, Request};
use crate::origin::{Kind, Origin};
use crate::pages::Page;
use crate::process::Server;
use crate::verify::Client;

pub fn rule_counts(lab: &Lab) -> Result<Vec<Figure>> {
    let origin = Origin::start(lab.pages.clone())?;
    let mut figures = Vec::new();
    for count in [1, 10, 100, 1000] {
        let cost = cost_of_new_pages(lab, &origin, &policy_of((0..count).map(rule)))?;
        figures.push(Figure::cpu(format!("Page never seen, rules: {count}"), cost));
    }
    figures
        .push(Figure::new("1,000 rules against 10", figures[3].value / figures[1].value, "×").at_most(3.0));
    Ok(figures)
}

pub fn tree_selectors(lab: &Lab) -> Result<Vec<Figure>> {
    let origin = Origin::start(lab.pages.clone())?;
    let mut figures = Vec::new();
    for selector in ["div p a", "h2 + p", "li:last-child", "div:has(> form)"] {
        let policy = policy_of([json!({ "verb": "click_element", "selector": selector, "allowed": false })]);
        let cost = cost_of_new_pages(lab, &origin, &policy)?;
        figures.push(Figure::cpu(format!("Page never seen, selector `{selector}`"), cost));
    }
    let policy = policy_of([json!({ "verb": "read_content", "selector": ".cut ~ *", "allowed": false })]);
    for count in [5_000, 50_000] {
        let html =
            format!("<!doctype html><hr class=cut>{}", "<p>A paragraph for subscribers.</p>".repeat(count));
        let origin = Origin::start(vec![Page { name: "siblings".into(), html: html.into() }])?;
        let cost = cost_of_new_pages(lab, &origin, &policy)?;
        figures.push(Figure::cpu(format!("{count} paragraphs withheld by `.cut ~ *`"), cost));
    }
    Ok(figures)
}

pub fn page_sizes(lab: &Lab) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for (name, kilobytes) in [("1 KB", 1), ("10 KB", 10), ("100 KB", 100), ("1 MB", 1000), ("10 MB", 10_000)]
    {
        let origin = Origin::start(vec![Page::of_size(kilobytes * 1000, &lab.pages)])?;
        let cost = cost_of_new_pages(lab, &origin, &lab.policy)?;
        figures.push(Figure::cpu(format!("Page never seen, {name}"), cost));
    }
    Ok(figures)
}

/// Under each shipped policy, the page under 1 MB that costs most beside what it costs nginx.
pub fn outliers(lab: &Lab) -> Result<Vec<Figure>> {
    let origin =
        Origin::start(lab.pages.iter().filter(|page| page.html.len() < 1_000_000).cloned().collect())?;
    let client = Client::keeping(1)?;
    let cost_of_each = |server: &Server| -> Result<Vec<f64>> {
        let cost = |request: &Request| {
            let before = server.cpu_so_far()?;
            client.fetch(server.address, request)?;
            Ok(server.cpu_so_far()?.saturating_sub(before).as_secs_f64())
        };
        let requests = every_page(&origin).requests;
        let rounds = (0..3 * lab.options.rounds).map(|_| requests.iter().map(cost).collect());
        let rounds: Vec<Vec<f64>> = rounds.collect::<Result<_>>()?;
        Ok((0..requests.len()).map(|page| median(rounds.iter().map(|round| round[page]))).collect())
    };
    let nginx = cost_of_each(&lab.nginx(origin.address)?)?;
    let mut policies = vec![("the benchmark's".to_owned(), lab.policy.clone())];
    for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("policies").read_dir()? {
        let file = file?;
        policies
            .push((file.file_name().to_string_lossy().into(), without_limits(&Source::read(&file.path())?)?));
    }
    policies.sort_by(|one, other| one.0.cmp(&other.0));
    let worst = |(name, policy): &(String, Value)| {
        let costs = cost_of_each(&lab.doorward(origin.address, &Setup::with(policy))?.server)?;
        let ratios = costs.iter().zip(&nginx).map(|(own, nginx)| own / nginx).zip(&origin.pages);
        let (ratio, page) =
            ratios.max_by(|one, other| one.0.total_cmp(&other.0)).context("no page is under 1 MB")?;
        Ok(Figure::new(format!("Dearest page under {name} policy, {}", page.name), ratio, "× nginx")
            .at_most(2.0))
    };
    policies.iter().map(worst).collect()
}

fn cost_of_new_pages(lab: &Lab, origin: &Origin, policy: &Value) -> Result<f64> {
    let server = lab.doorward(origin.address, &Setup::with(policy))?.server;
    let load = every_page(origin);
    for (request, page) in load.requests.iter().zip(&origin.pages) {
        lab.client.fetch(server.address, request)?.is_agent_copy(page)?;
    }
    Ok(lab.measure(&server, &load, server.address)?.cpu_us)
}

/// Few connections, since work on requests that the end of a run cuts off is counted too.
fn every_page(origin: &Origin) -> Load {
    Load::of((0..origin.pages.len()).map(|page| Request::agent(Kind::Crawl.target(page)))).over(2)
}

/// The first rule matches on most pages. The rest take the shapes that policies use, and seldom match.
fn rule(number: usize) -> Value {
    let (verb, selector) = match number % 5 {
        _ if number == 0 => ("submit_form", "form".into()),
        0 => ("submit_form", format!("form#order-{number}")),
        1 => ("read_content", format!(".members-{number}")),
        2 => ("follow_link", format!("a[href^='/private-{number}/']")),
        3 => ("click_element", format!(".panel-{number} > button")),
        _ => ("set_input_value", format!("input[name='field-{number}']")),
    };
    json!({ "verb": verb, "selector": selector, "allowed": false })
}
