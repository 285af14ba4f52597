//! What the fuzz targets share: a site that has learned one page, and requests to it.

use std::sync::Arc;

use doorward::action::Learned;
use doorward::diagnostic::Source;
use doorward::discovery::Resources;
use doorward::gate::{Body, Gate, Request, Settings};
use doorward::identity::{Agent, Category, Trust};
use doorward::page::{Coding, Memo, PageFormat, RewriteOptions, Rewriter, Withhold};
use doorward::policy::Policy;
use http::request::Parts;
use jiff::Timestamp;
use serde_json::json;

pub const HOST: &str = "site.example";
pub const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub const RECIPE: RewriteOptions = RewriteOptions {
    url: "https://site.example/",
    content_type: "text/html; charset=utf-8",
    coding: Coding::Identity,
    wanted: Coding::Identity,
    format: PageFormat::Html,
    withhold: Withhold::Denied { spent: &[] },
};

pub struct Site {
    pub gate: Gate,
    learned: Learned,
    pub rewriter: Rewriter,
}

impl Site {
    /// A site that denies each verb on its selector, and has served `page` to an agent.
    pub fn new(denied: &[(&str, &str)], page: &str) -> Self {
        let rule =
            |(verb, selector): &(&str, &str)| json!({ "verb": verb, "selector": selector, "allowed": false });
        let policy = json!({
            "metadata": { "schema_version": "1.0.0", "last_updated": "2027-01-02T00:00:00Z" },
            "strict": false,
            "resource_rules": denied.iter().map(rule).collect::<Vec<_>>(),
        });
        let policy = Arc::new(Policy::parse(&Source::new("policy", policy.to_string())).unwrap());
        let gate = Gate::new(policy.clone(), &Settings::default(), Resources::default());
        let rewriter = Rewriter::new(policy, gate.interest().clone(), "<link rel=agent-permissions href=/p>");
        let learned = Learned::default();
        learned.record(&Memo::default().rewrite(&rewriter, &RECIPE, page.as_bytes()).unwrap().actions, NOW);
        Self { gate, learned, rewriter }
    }

    pub fn allows(&self, head: &Parts, body: Body) -> bool {
        let agent = Agent {
            name: "Fuzz".into(),
            category: Category::Assistant,
            trust: Trust::Claimed,
            address: None,
        };
        self.gate.judge(&Request { head, host: HOST, body }, &agent, &self.learned, NOW).is_ok()
    }
}

/// `None` if no HTTP server would accept it.
pub fn head(method: &str, target: &[u8], headers: &[(&[u8], &[u8])]) -> Option<Parts> {
    let request = http::Request::builder().method(method).uri(target).header("host", HOST);
    let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    Some(request.body(()).ok()?.into_parts().0).filter(|_| target.starts_with(b"/"))
}

/// The first lines of the input, then the rest of it.
pub fn lines<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut lines = input.splitn(N, |&byte| byte == b'\n');
    std::array::from_fn(|_| lines.next().unwrap_or_default())
}
