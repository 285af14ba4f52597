//! Admitting the guard to a page's Content-Security-Policy, and nothing else.
//!
//! A policy in a `<meta>` needs no change: it holds only for what comes after it, and the guard comes first.

use http::header::{CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY_REPORT_ONLY, Entry};
use http::{HeaderMap, HeaderValue};

/// The two ways in which a policy can name the guard.
pub(super) struct Script<'a> {
    pub integrity: &'a str,
    pub host: &'a str,
    pub path: &'a str,
}

pub(super) fn admit(headers: &mut HeaderMap, script: &Script<'_>) {
    for name in [CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY_REPORT_ONLY] {
        let Entry::Occupied(mut lines) = headers.entry(name) else { continue };
        for line in lines.iter_mut() {
            let text = String::from_utf8_lossy(line.as_bytes());
            let policies: Vec<_> = text.split(',').map(|policy| amend(policy, script)).collect();
            if let Ok(amended) = HeaderValue::try_from(policies.join(",")) {
                *line = amended;
            }
        }
    }
}

fn amend(policy: &str, script: &Script<'_>) -> String {
    let mut directives: Vec<_> = policy.split(';').map(str::to_owned).collect();
    let is_named = |directive: &str, name: &str| {
        directive.split_ascii_whitespace().next().is_some_and(|own| own.eq_ignore_ascii_case(name))
    };
    let governing = ["script-src-elem", "script-src", "default-src"]
        .into_iter()
        .find_map(|name| Some((name, directives.iter().position(|directive| is_named(directive, name))?)));
    let Some((name, position)) = governing else { return policy.to_owned() };
    let sources = directives[position].split_ascii_whitespace().skip(1);
    let mut sources: Vec<_> = sources.filter(|source| !source.eq_ignore_ascii_case("'none'")).collect();
    let Some(added) = source_for(script, &sources) else { return policy.to_owned() };
    sources.push(&added);
    let sources = sources.join(" ");
    match name {
        // It also speaks for styles, images and the rest.
        "default-src" => directives.insert(position + 1, format!(" script-src {sources}")),
        _ => directives[position] = format!(" {name} {sources}"),
    }
    directives.join(";").trim_start().to_owned()
}

/// `None` if these sources admit it already.
fn source_for(script: &Script<'_>, sources: &[&str]) -> Option<String> {
    let has = |starts: &[&str]| {
        let begins = |source: &str, start: &str| source.to_ascii_lowercase().starts_with(start);
        sources.iter().any(|source| starts.iter().any(|start| begins(source, start)))
    };
    if (has(&["'self'"]) || sources.contains(&"*")) && !has(&["'strict-dynamic'"]) {
        None
    } else if has(&["'unsafe-inline'"])
        && !has(&["'nonce-", "'sha256-", "'sha384-", "'sha512-", "'strict-dynamic'"])
    {
        // A hash would switch `'unsafe-inline'` off, and the page's own scripts with it.
        Some([script.host, script.path].concat())
    } else {
        Some(format!("'{}'", script.integrity))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_directive_for_scripts_gains_a_source_and_only_if_it_must() {
        let script = Script { integrity: "sha256-x", host: "shop.example", path: "/g.js" };
        for (policy, amended) in [
            ("img-src 'none'", "img-src 'none'"),
            ("default-src 'self'", "default-src 'self'"),
            ("default-src 'none'; img-src *", "default-src 'none'; script-src 'sha256-x'; img-src *"),
            ("script-src 'self' 'Strict-Dynamic'", "script-src 'self' 'Strict-Dynamic' 'sha256-x'"),
            ("script-src 'none'; SCRIPT-SRC-ELEM a", "script-src 'none'; script-src-elem a 'sha256-x'"),
            ("script-src *.cdn 'unsafe-inline'", "script-src *.cdn 'unsafe-inline' shop.example/g.js"),
            ("script-src 'nonce-a' 'unsafe-inline'", "script-src 'nonce-a' 'unsafe-inline' 'sha256-x'"),
            ("script-src; script-src b", "script-src 'sha256-x'; script-src b"),
        ] {
            assert_eq!(amend(policy, &script), amended);
        }
    }
}
