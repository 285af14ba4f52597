//! How the cost of a page grows with the policy and the page.

use anyhow::{Result, ensure};
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};

use super::Figure;
use crate::lab::{Lab, Setup, policy_of};
use crate::load::{Load, Request};
use crate::origin::{Kind, Origin};
use crate::pages::Page;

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
        let policy =
            policy_of([json!({ "verb": "copy_to_clipboard", "selector": selector, "allowed": false })]);
        let cost = cost_of_new_pages(lab, &origin, &policy)?;
        figures.push(Figure::cpu(format!("Page never seen, selector `{selector}`"), cost));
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

pub fn markdown(lab: &Lab) -> Result<Vec<Figure>> {
    let origin = Origin::start(lab.pages.clone())?;
    let server = lab.doorward(origin.address, &Setup::with(&lab.policy))?.server;
    let mut figures = Vec::new();
    for (title, kind) in
        [("Markdown, page seen before", Kind::Static), ("Markdown, page never seen", Kind::New)]
    {
        let load = every_page(&origin, kind).with("Accept", "text/markdown");
        for request in &load.requests {
            let headers = lab.client.fetch(server.address, request)?.headers;
            let is_markdown =
                headers.get(CONTENT_TYPE).is_some_and(|t| t.as_bytes().starts_with(b"text/markdown"));
            ensure!(is_markdown, "{} was not converted", request.target);
        }
        figures.push(Figure::cpu(title, lab.measure(&server, &load, server.address)?.cpu_us));
    }
    Ok(figures)
}

fn cost_of_new_pages(lab: &Lab, origin: &Origin, policy: &Value) -> Result<f64> {
    let server = lab.doorward(origin.address, &Setup::with(policy))?.server;
    let load = every_page(origin, Kind::New);
    for (request, page) in load.requests.iter().zip(&origin.pages) {
        lab.client.fetch(server.address, request)?.is_agent_copy(page)?;
    }
    Ok(lab.measure(&server, &load, server.address)?.cpu_us)
}

/// Few connections, since work on requests that the end of a run cuts off is counted too.
fn every_page(origin: &Origin, kind: Kind) -> Load {
    Load::of((0..origin.pages.len()).map(|page| Request::agent(kind.target(page)))).over(2)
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
