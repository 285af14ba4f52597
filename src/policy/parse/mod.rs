//! From a file's text to a policy, with every fault located.

mod shape;
#[cfg(test)]
mod tests;

use super::{Api, Guideline, Modifiers, Policy, RateLimit, Rule, Selector, Verb};
use crate::diagnostic::{Diagnostic, Report, Source, SpannedNode, Value, closest, quote};

impl Policy {
    /// The policy in `file`, or everything that is wrong with it.
    pub fn parse(file: &Source) -> Result<Self, Report> {
        let mut found = Vec::new();
        Self::check(&file.text, &mut found).ok_or_else(|| Report::new(file, found))
    }

    /// As [`Policy::parse`], but also tells what is doubtful about a valid file.
    pub fn check(text: &str, found: &mut Vec<Diagnostic>) -> Option<Self> {
        let earlier = found.len();
        let root = SpannedNode::from_json(text, found)?;
        if is_another_format(&root) {
            found.push(another_format(&root));
            return None;
        }
        found.extend(earlier_draft(&root));
        shape::FILE.check(&root, found);
        let rules: Vec<_> = root.list("resource_rules").iter().filter_map(|node| rule(node, found)).collect();
        if found[earlier..].iter().any(Diagnostic::is_error) {
            return None;
        }
        let mut policy = Self::new(root.flag("strict")?, rules);
        policy.guidelines = root.list("action_guidelines").iter().filter_map(guideline).collect();
        policy.api = root.list("api").iter().filter_map(api).collect();
        Some(policy)
    }
}

/// `None` only where an error has been reported, here or by the shape.
fn rule(node: &SpannedNode, found: &mut Vec<Diagnostic>) -> Option<Rule> {
    let (text, span) = node.text("selector")?;
    let selector = Selector::parse(text)
        .map_err(|error| {
            let message = format!("the selector {} cannot be used: {}", quote(text), error.message);
            found.push(Diagnostic { help: error.help, ..Diagnostic::error(message).at(span) });
        })
        .ok()?;
    Some(Rule {
        verb: Verb::from_name(node.get("verb")?.as_str()?)?,
        selector,
        allowed: node.flag("allowed")?,
        modifiers: node.get("modifiers").map(modifiers).unwrap_or_default(),
        span: node.span.clone(),
    })
}

fn modifiers(node: &SpannedNode) -> Modifiers {
    let rate_limit = |limit: &SpannedNode| {
        Some(RateLimit {
            max_requests: limit.get("max_requests")?.as_count()?,
            window_seconds: limit.get("window_seconds")?.as_count()?,
        })
    };
    Modifiers {
        burst: node.get("burst").and_then(SpannedNode::as_count),
        rate_limit: node.get("rate_limit").and_then(rate_limit),
        time_window: node.text("time_window").and_then(|(window, _)| window.parse().ok()),
        human_in_the_loop: node.flag("human_in_the_loop").unwrap_or(false),
    }
}

fn guideline(node: &SpannedNode) -> Option<Guideline> {
    Some(Guideline {
        directive: owned(node, "directive")?,
        description: owned(node, "description")?,
        exceptions: owned(node, "exceptions"),
    })
}

fn api(node: &SpannedNode) -> Option<Api> {
    Some(Api {
        kind: owned(node, "type")?,
        endpoint: owned(node, "endpoint")?,
        description: owned(node, "description")?,
        docs: owned(node, "docs"),
    })
}

fn owned(node: &SpannedNode, key: &str) -> Option<String> {
    node.get(key)?.as_str().map(str::to_owned)
}

/// Most files published under this name follow some other scheme; listing their keys as errors helps nobody.
fn is_another_format(root: &SpannedNode) -> bool {
    let is_ours = |key: &str| closest(key, ["metadata", "strict", "resource_rules"]).is_some();
    !root.members().is_empty() && !root.members().iter().any(|member| is_ours(&member.key))
}

fn another_format(root: &SpannedNode) -> Diagnostic {
    let keys: Vec<_> = root.members().iter().take(4).map(|member| quote(&member.key)).collect();
    let message = "this is some other format with the same name, not the LAS-WG agent-permissions.json";
    Diagnostic::error(message).at(root.span.start..root.span.start + 1).help(format!(
        "it has {} where `metadata`, `strict` and `resource_rules` are expected; `doorward init` writes one",
        keys.join(", ")
    ))
}

fn earlier_draft(root: &SpannedNode) -> Option<Diagnostic> {
    let selectors = root.list("resource_rules").iter().filter_map(|rule| rule.get("selector"));
    let sign = selectors
        .filter(|node| matches!(node.value, Value::Object(_)))
        .chain(root.get("custom_verbs"))
        .next()?;
    let help = "now `strict` is required, a selector is a CSS string (`*` for everything, no XPath), \
                and `custom_verbs` is gone";
    Some(
        Diagnostic::error("this file follows an earlier draft of the format")
            .at(sign.span.clone())
            .help(help),
    )
}
