//! Joins the guard's modules and a policy's rules into one classic script, which runs before the parser goes on.

use serde_json::{Value, json};

use crate::policy::{Policy, Rank, Verb};

/// Each after those whose constants it needs as it starts, and with the verbs that it is only needed for.
const MODULES: [(&str, &[Verb]); 13] = [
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
    (include_str!("script/survey.js"), &[]),
    (include_str!("script/withholding.js"), &[]),
    (include_str!("script/tagging.js"), &[]),
    (include_str!("script/main.js"), &[]),
];

/// Older pages declare globals of these names.
const PROLOGUE: &str = "\"use strict\";{\nconst { Map, Node, Request, Set, URL, origin } = window;\n";

/// The rules' version, and the script.
pub(super) fn assemble(policy: &Policy, elsewhere: &str) -> (String, String) {
    let mut settings = settings(policy);
    // A page that is open survives an edit of a limit.
    let outline: Vec<_> = policy.rules().map(|(_, rule)| (rule.to_string(), rule.restricts())).collect();
    let version =
        blake3::hash(json!([policy.strict(), outline]).to_string().as_bytes()).to_hex()[..8].to_owned();
    settings["version"] = version.as_str().into();
    settings["elsewhere"] = elsewhere.into();

    let is_restricted = |verb: &Verb| {
        policy.strict() || policy.rules().any(|(_, rule)| rule.verb.covers(*verb) && rule.restricts())
    };
    let needed = MODULES.iter().filter(|(_, verbs)| verbs.is_empty() || verbs.iter().any(is_restricted));
    let code: String = needed.map(|(module, _)| statements(module) + "\n").collect();
    (version, format!("{PROLOGUE}const settings = {settings};\n{code}}}\n"))
}

/// As `script/settings.d.ts` describes them.
fn settings(policy: &Policy) -> Value {
    let rules = policy.rules().map(|(id, rule)| {
        json!({
            "verb": rule.verb,
            "selector": rule.selector.text(),
            "allowed": rule.allowed,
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

/// A module without its imports, comments and spare spaces. This is no parser: the modules end their statements
/// with semicolons, and have no template within a template, nor a quote or space in a regular expression.
fn statements(module: &str) -> String {
    let lines = module.lines().filter(|line| !line.starts_with("import "));
    let text: String = lines.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect();
    let is_word = |character: char| character.is_alphanumeric() || matches!(character, '_' | '#');
    let (mut code, mut rest) = (String::new(), text.as_str());
    while let Some(first) = rest.chars().next() {
        let until = |end: &str| rest[1..].find(end).map_or(rest.len(), |at| 1 + at + end.len());
        let (length, kept) = match first {
            '"' | '\'' | '`' => (until(&rest[..1]), true),
            '/' if rest.starts_with("//") => (until("\n"), false),
            '/' if rest.starts_with("/**") => (until("*/"), false),
            ' ' | '\n' | '\r' => (1, code.ends_with(is_word) && rest[1..].starts_with(is_word)),
            _ => (first.len_utf8(), true),
        };
        let (token, after) = rest.split_at(length);
        code.extend(kept.then_some(token));
        rest = after;
    }
    code
}
