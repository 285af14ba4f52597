//! What `agents.json` invites agents to do, held against what the site lets them do.

use http::Method;
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use url::{Position, Url};

use super::minimal_element::least_markup;
use crate::action::{Hosts, Learned};
use crate::diagnostic::{Diagnostic, quote};
use crate::discovery::{AgentsJson, FlowStep};
use crate::gate::{Body, Gate, Pass, Reason, Refusal, Request};
use crate::identity::{Agent, Category, Trust};
use crate::page::decide_snippet;
use crate::policy::{Policy, Rank, Rule, Selector, Verb};

/// The tools, and the pages that flows open, that `gate` refuses. `hosts` are the site's.
pub fn forbidden_requests(gate: &Gate, agents: &AgentsJson, hosts: &[String]) -> Vec<Diagnostic> {
    let named = agents.url.as_ref().and_then(|url| Url::parse(url).ok());
    let base = named.or_else(|| Url::parse("http://site.invalid").ok());
    let locate = |written: &str| {
        let url = base.as_ref()?.join(&written.replace(['{', '}'], "")).ok()?;
        Hosts::new(hosts).local_part(url.as_str(), base.as_ref()?.host_str()?).is_some().then_some(url)
    };
    let mut found = Vec::new();
    for tool in &agents.tools {
        if let Some(why) =
            locate(&tool.endpoint).and_then(|url| refusal_of(gate, &tool.method, &url, &tool.parameters))
        {
            let message = format!("the tool {} is forbidden by {why}", quote(&tool.name));
            let help = "drop the tool, or allow it in the policy";
            found.push(Diagnostic::warning(message).at(tool.span.clone()).help(help));
        }
    }
    for flow in &agents.flows {
        for (step, span) in &flow.steps {
            let FlowStep::Navigate(target) = step else { continue };
            let why = locate(target).and_then(|url| refusal_of(gate, &Method::GET, &url, &[]));
            found.extend(why.map(|why| forbidden_step(&flow.name, &why).at(span.clone())));
        }
    }
    found
}

/// What denies this request, if anything does.
pub fn refusal_of(gate: &Gate, method: &Method, url: &Url, fields: &[String]) -> Option<String> {
    let refusal = verdict(gate, method, url, fields)?.err()?;
    (refusal.reason == Reason::Denied).then(|| match (refusal.rule, refusal.detail) {
        (None, Some(detail)) => format!("the site ({})", detail.trim_end_matches('.')),
        (rule, _) => culprit(rule.map(|rule| &gate.policy()[rule])),
    })
}

/// On this request from an assistant that has seen no page. `None` if it is no valid request.
pub fn verdict(gate: &Gate, method: &Method, url: &Url, fields: &[String]) -> Option<Result<Pass, Refusal>> {
    let mut url = url.clone();
    if method.is_safe() && !fields.is_empty() {
        url.query_pairs_mut().extend_pairs(fields.iter().map(|name| (name, "1")));
    }
    let json = serde_json::Value::from_iter(fields.iter().map(|name| (name.clone(), "1"))).to_string();
    let body = if method.is_safe() { Body::Absent } else { Body::Whole(json.as_bytes()) };
    let head = http::Request::builder().method(method).uri(&url[Position::BeforePath..Position::AfterQuery]);
    let (head, ()) = head.header(CONTENT_TYPE, "application/json").body(()).ok()?.into_parts();
    let request = Request { head: &head, host: url.host_str()?, body };
    let agent = Agent {
        name: "an agent".into(),
        category: Category::Assistant,
        trust: Trust::Claimed,
        address: None,
    };
    Some(gate.judge(&request, &agent, &Learned::default(), Timestamp::UNIX_EPOCH))
}

/// The steps that the policy denies on whatever page they run, as far as their selectors tell.
pub fn forbidden_steps(policy: &Policy, agents: &AgentsJson) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for flow in &agents.flows {
        for (step, span) in &flow.steps {
            let FlowStep::Act(verb, selector) = step else { continue };
            let why = ["div", "form"]
                .into_iter()
                .find_map(|container| sure_denial(policy, *verb, selector, container));
            found.extend(why.map(|why| forbidden_step(&flow.name, &why).at(span.clone())));
        }
    }
    found
}

pub fn forbidden_step(flow: &str, why: &str) -> Diagnostic {
    Diagnostic::warning(format!("a step of the flow {} is forbidden by {why}", quote(flow)))
        .help("an agent that follows the flow will be refused; drop the flow, or allow the step")
}

pub fn culprit(rule: Option<&Rule>) -> String {
    rule.map_or_else(|| "`strict`".to_owned(), |rule| format!("the rule {}", quote(&rule.to_string())))
}

fn sure_denial(policy: &Policy, verb: Verb, selector: &Selector, container: &str) -> Option<String> {
    let (markup, verb) = least_markup(selector, verb, container)?;
    let decision = decide_snippet(policy, &markup).on_doing(policy, verb);
    // The real page has more than the selector says, which a stronger allow might match.
    let could_lift = |rule: &Rule| {
        let rank = if rule.verb == Verb::All { Rank::AllVerbs } else { Rank::NamedVerb };
        rule.allowed
            && rule.verb.bears_on(verb)
            && rule.selector.specificities().any(|specificity| rank(specificity) > decision.rank)
    };
    let is_sure = !decision.allowed && !policy.rules().any(|(_, rule)| could_lift(rule));
    is_sure.then(|| culprit(decision.rule.map(|rule| &policy[rule])))
}
