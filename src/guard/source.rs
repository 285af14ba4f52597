//! Joins the guard's modules and a policy's rules into one classic script, which runs before the parser goes on.

use serde_json::{Value, json};

use super::ELSEWHERE_PATH;
use crate::policy::{Policy, Rank, Verb};

/// Each after those whose constants it needs as it starts, and with the verbs that it is only needed for.
const MODULES: [(&str, &[Verb]); 11] = [
    (include_str!("script/cascade.js"), &[]),
    (include_str!("script/controls.js"), &[]),
    (include_str!("script/notice.js"), &[]),
    (include_str!("script/claims.js"), &[]),
    (include_str!("script/calls.js"), &[]),
    (include_str!("script/xhr.js"), &[]),
    (include_str!("script/events.js"), &[]),
    (include_str!("script/clipboard.js"), &[Verb::CopyToClipboard]),
    (
        include_str!("script/media.js"),
        &[Verb::PlayMedia, Verb::PauseMedia, Verb::MuteMedia, Verb::UnmuteMedia],
    ),
    (include_str!("script/content.js"), &[]),
    (include_str!("script/main.js"), &[]),
];

/// Older pages declare globals of these names.
const PROLOGUE: &str = "\"use strict\";{\nconst { Map, Node, Request, Set, URL, origin } = window;\n";

/// The rules' version, and the script.
pub(super) fn assemble(policy: &Policy, base_path: &str) -> (String, String) {
    let mut settings = settings(policy);
    // A page that is open survives an edit of a limit.
    let outline: Vec<_> = policy.rules().map(|(_, rule)| (rule.to_string(), rule.restricts())).collect();
    let version =
        blake3::hash(json!([policy.strict(), outline]).to_string().as_bytes()).to_hex()[..8].to_owned();
    settings["version"] = version.as_str().into();
    settings["elsewhere"] = [base_path, ELSEWHERE_PATH].concat().into();

    let is_restricted = |verb: &Verb| {
        policy.strict() || policy.rules().any(|(_, rule)| rule.verb.covers(*verb) && rule.restricts())
    };
    let needed = MODULES.iter().filter(|(_, verbs)| verbs.is_empty() || verbs.iter().any(is_restricted));
    let code: String = needed.map(|(module, _)| statements(module)).collect();
    (version, format!("{PROLOGUE}const settings = {settings};\n{code}}}\n"))
}

/// As `script/settings.d.ts` describes them.
fn settings(policy: &Policy) -> Value {
    let rules = policy.rules().map(|(id, rule)| {
        json!({
            "verb": rule.verb,
            "selector": rule.selector.text(),
            "allowed": rule.allowed,
            "conditional": !rule.modifiers.is_empty(),
            "approval": rule.modifiers.human_in_the_loop,
            "limits": rule.modifiers.limits(),
            "universal": rule.selector.is_universal(),
            "pageWide": policy.is_page_wide(id),
        })
    });
    let members = policy.rules().flat_map(|(id, rule)| rule.selector.members(id)).map(|member| {
        json!({
            "rule": member.found.rule,
            // Chromium does not know the flag for matching case, which is the default for most attributes.
            "selector": member.css.replace("\" s]", "\"]"),
            "rank": match member.found.rank(policy) {
                Rank::Strict => 0,
                Rank::AllVerbs(specificity) => 1 + u64::from(specificity),
                Rank::NamedVerb(specificity) => (1 << 32) + u64::from(specificity),
            },
            "universal": member.found.universal,
            "structural": member.structural,
        })
    });
    json!({
        "strict": policy.strict(),
        "verbs": Verb::EVERY,
        "rules": rules.collect::<Value>(),
        "members": members.collect::<Value>(),
    })
}

/// A module without its imports, comments and indentation. No string in one holds `/**` or spans lines.
fn statements(module: &str) -> String {
    let mut parts = module.split("/**");
    let first = parts.next().unwrap_or_default();
    let code: String = [first]
        .into_iter()
        .chain(parts.filter_map(|part| Some(part.split_once("*/")?.1.trim_start_matches(' '))))
        .collect();
    let lines = code.lines().map(str::trim);
    let kept =
        lines.filter(|line| !(line.is_empty() || line.starts_with("//") || line.starts_with("import ")));
    kept.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
}
