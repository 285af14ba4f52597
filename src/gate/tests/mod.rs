//! The gate with the real rewriter reading its pages, and no sockets.

mod apis;
mod approval;
mod cascade;
mod forms;
mod lasting;
mod links;
mod lint;
mod presets;
mod property;
mod reads;
mod routes;
mod uploads;

use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use jiff::Timestamp;
use serde::Deserialize;

use super::*;
use crate::action::{Facts, Preset, Route};
use crate::identity::{Category, Trust};
use crate::page::{RewriteOptions, Rewriter};
use crate::policy::{Modifiers, RateLimit, Rule, Selector, Verb};

/// Rules such as `deny follow_link .private`, one to a line. `strict` makes the policy so; `limit`,
/// `confirm` and `nights` allow with a rate limit, with approval, and from 22:00 to 06:00.
fn policy(rules: &str) -> Arc<Policy> {
    let lines = || rules.split(['\n', ';']).map(str::trim).filter(|line| !line.is_empty());
    let rule = |line: &str| {
        let [effect, verb, selector] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let one = 1.try_into().unwrap();
        let modifiers = Modifiers {
            burst: None,
            rate_limit: (effect == "limit").then_some(RateLimit { max_requests: one, window_seconds: one }),
            time_window: (effect == "nights").then(|| "22:00-06:00 UTC".parse().unwrap()),
            human_in_the_loop: effect == "confirm",
        };
        let (verb, selector) = (Verb::from_name(verb).unwrap(), Selector::parse(selector).unwrap());
        Rule { verb, selector, allowed: effect != "deny", modifiers, span: 0..0 }
    };
    let strict = lines().any(|line| line == "strict");
    Arc::new(Policy::new(strict, lines().filter(|line| *line != "strict").map(rule).collect()))
}

struct TestSite {
    gate: Gate,
    rewriter: Rewriter,
    learned: Learned,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TestConfig {
    hosts: Vec<String>,
    route: Vec<Route>,
    presets: Vec<Preset>,
    open: Vec<OpenPrefix>,
    unknown_writes: UnknownWrites,
    blind: bool,
}

impl TestSite {
    fn new(rules: &str) -> Self {
        Self::with(rules, "")
    }

    fn with(rules: &str, config: &str) -> Self {
        Self::of(policy(rules), config, Resources::default())
    }

    fn of(policy: Arc<Policy>, config: &str, resources: Resources) -> Self {
        let TestConfig { hosts, route, presets, open, unknown_writes, blind } =
            toml::from_str(config).unwrap();
        let settings =
            Settings { hosts, routes: route, presets, open, unknown_writes, blind, ..Settings::default() };
        let gate = Gate::new(policy.clone(), &settings, resources);
        Self {
            rewriter: Rewriter::new(policy, gate.interest().clone(), ""),
            gate,
            learned: Learned::default(),
        }
    }

    /// Serves a page to an agent, and returns the agent's copy.
    fn serve(&self, path: &str, html: impl AsRef<[u8]>) -> String {
        let url = format!("http://{HOST}{path}");
        let page = Bytes::copy_from_slice(html.as_ref());
        let copy =
            self.rewriter.rewrite(&RewriteOptions { url: &url, ..RewriteOptions::html() }, &page).unwrap();
        // As it would come from another replica.
        let mut encoded = Vec::new();
        Learned::default().record(&copy.actions, noon()).encode(&mut encoded);
        self.learned.merge(&Facts::decode(&encoded).unwrap());
        String::from_utf8_lossy(&copy.body).into_owned()
    }

    fn showing(self, html: &str) -> Self {
        self.serve("/page", html);
        self
    }

    /// Reads the body only if the gate asks for it, as the proxy does.
    fn judge(&self, sent: &Sending) -> Result<Pass, Refusal> {
        let bodiless = Request { body: Body::Absent, ..sent.request() };
        let request = if self.gate.needs_body(&bodiless) { sent.request() } else { bodiless };
        self.gate.judge(&request, &agent(), &self.learned, noon())
    }

    /// `ok`, `limited`, `approval`, the denied verb, or another reason for refusal.
    fn verdict(&self, sent: Sending) -> &'static str {
        word(&self.judge(&sent))
    }

    fn get(&self, target: &str) -> &'static str {
        self.verdict(Sending::new("GET", target))
    }

    fn follow(&self, target: &str) -> &'static str {
        self.verdict(Sending::new("GET", target).referred())
    }

    fn post(&self, target: &str, body: &str) -> &'static str {
        self.verdict(Sending::form(target, body))
    }
}

fn word(verdict: &Result<Pass, Refusal>) -> &'static str {
    match verdict {
        Ok(pass) if pass.approval.is_some() => "approval",
        Ok(pass) if !pass.charges.is_empty() => "limited",
        Ok(_) => "ok",
        Err(refusal) if refusal.reason == Reason::Denied => refusal.verb.name(),
        Err(refusal) => refusal.reason.name(),
    }
}

#[derive(Debug, Clone)]
struct Sending {
    head: Parts,
    body: Vec<u8>,
}

impl Sending {
    fn new(method: &str, target: &str) -> Self {
        let head = http::Request::builder().method(method).uri(target).body(()).unwrap().into_parts().0;
        Self { head, body: Vec::new() }
    }

    fn form(target: &str, body: &str) -> Self {
        Self::new("POST", target).body("application/x-www-form-urlencoded", body)
    }

    fn json(target: &str, body: &str) -> Self {
        Self::new("POST", target).body("application/json", body)
    }

    /// A name that starts with `@` is a file's.
    fn multipart(target: &str, fields: &[(&str, &str)]) -> Self {
        let part = |(name, value): &(&str, &str)| {
            let (name, file) =
                name.strip_prefix('@').map_or((*name, ""), |name| (name, "; filename=\"f.txt\""));
            format!("--B\r\nContent-Disposition: form-data; name=\"{name}\"{file}\r\n\r\n{value}\r\n")
        };
        let body = format!("{}--B--\r\n", fields.iter().map(part).collect::<String>());
        Self::new("POST", target).body("multipart/form-data; boundary=B", &body)
    }

    fn body(self, content_type: &str, body: &str) -> Self {
        let sent =
            self.header("content-type", content_type).header("content-length", &body.len().to_string());
        Self { body: body.into(), ..sent }
    }

    fn header(mut self, name: &'static str, value: &str) -> Self {
        self.head.headers.append(name, value.parse().unwrap());
        self
    }

    fn referred(self) -> Self {
        self.header("referer", &format!("https://{HOST}/page"))
    }

    fn request(&self) -> Request<'_> {
        let body = match self.body.get(..=MAX_HELD_BODY) {
            Some(start) => Body::Start(start),
            None => Body::Whole(&self.body),
        };
        Request { head: &self.head, host: HOST, body }
    }
}

fn agent() -> Agent {
    Agent { name: "Bot".into(), category: Category::Assistant, trust: Trust::Claimed, address: None }
}

fn noon() -> Timestamp {
    "2027-01-02T12:00:00Z".parse().unwrap()
}

const HOST: &str = "shop.example";
