//! `human_in_the_loop`: the refusal, the page, and the one request that an approval lets through.

mod binding;
mod expiry;
mod page;
mod spending;

use http::Method;
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use crate::support::{Doorward, Origin, Setup, Visitor, allow_with};

pub const CONTACT_PAGE: &str = "<form id=contact method=post action=/contact>
    <input type=hidden name=_csrf value=first><input name=email><input type=password name=pin>
    <input type=password name=password><textarea name=message></textarea></form>";

const MESSAGE: [(&str, &str); 2] = [("email", "ann@example.com"), ("message", "Is the blue rope in stock?")];

pub fn needs_approval() -> Value {
    allow_with("submit_form", "#contact", json!({ "human_in_the_loop": true }))
}

async fn contact_origin() -> Origin {
    Origin::serving(&[("/", CONTACT_PAGE)]).await
}

/// A doorward that has seen the contact form.
async fn start(setup: &Setup) -> Doorward {
    let doorward = setup.start().await;
    doorward.agent().text("/").await;
    doorward
}

fn contact(agent: &Visitor, fields: &[(&str, &str)]) -> RequestBuilder {
    agent.request(Method::POST, "/contact").form(fields)
}

async fn status_of(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

async fn approval_url(request: RequestBuilder) -> String {
    let refusal: Value = request.send().await.unwrap().json().await.unwrap();
    assert_eq!((&refusal["status"], &refusal["reason"]), (&json!(428), &json!("approval_required")));
    refusal["approval_url"].as_str().unwrap().to_owned()
}

fn path_of(url: &str) -> String {
    url[url.find("/.doorward/").unwrap()..].to_owned()
}

/// Sends the contact form, and returns the path of its approval page.
pub async fn ask(agent: &Visitor, fields: &[(&str, &str)]) -> String {
    path_of(&approval_url(contact(agent, fields)).await)
}

/// The request that one of the page's buttons sends.
async fn button(person: &Visitor, link: &str, decision: &str) -> RequestBuilder {
    let page = person.text(link).await;
    let token = page.split(r#"name="token" value=""#).nth(1).and_then(|rest| rest.split('"').next());
    person.request(Method::POST, link).form(&[("token", token.unwrap()), ("decision", decision)])
}

pub async fn decide(person: &Visitor, link: &str, decision: &str) -> Response {
    button(person, link, decision).await.header("origin", &person.base).send().await.unwrap()
}

fn posts(origin: &Origin) -> usize {
    origin.seen().iter().filter(|seen| seen.method == Method::POST).count()
}
