//! `agent.txt` of the Concierge Agent Protocol 1.0.

use std::collections::HashSet;

use super::ListedEndpoint;
use super::checks::lines;
use super::endpoint::{AUTHORIZATION_SERVER, well_known};
use crate::diagnostic::{Diagnostic, closest, quote};

pub fn check(text: &str, found: &mut Vec<Diagnostic>) -> Vec<ListedEndpoint> {
    let (first, first_span) = lines(text).next().unwrap_or(("", 0..0));
    if first.trim_end() != PROTOCOL_LINE {
        let error = Diagnostic::error(format!("the first line must be `{PROTOCOL_LINE}`")).at(first_span);
        if !text.contains("CAP") {
            found.push(error.help("this looks like some other format with the same name"));
            return Vec::new();
        }
        found.push(error);
    }
    if text.len() > HOSTED_CHECK_BYTES {
        found.push(Diagnostic::warning("the file is over 16 KB, which the protocol's hosted check refuses"));
    }
    let (mut seen, mut endpoints) = (HashSet::new(), Vec::new());
    for (line, span) in lines(text) {
        let Some((key, value)) = line.split_once(':') else { continue };
        let fault = match closest(key.trim(), KEYS) {
            None => None,
            Some(known) if known != key => Some(
                Diagnostic::warning(format!("unknown key {}", quote(key)))
                    .help(format!("did you mean `{known}`?")),
            ),
            Some(known) if !seen.insert(known) => {
                Some(Diagnostic::warning(format!("`{known}` is given twice")))
            }
            Some("CAP" | "Chat" | "OAuth" | "Spec") if !is_web_url(value.trim()) => {
                let message = format!("`{key}` must be an http or https URL");
                Some(if key == "CAP" { Diagnostic::error(message) } else { Diagnostic::warning(message) })
            }
            Some("CAP") => {
                let url = format!("{}/messages", value.trim().trim_end_matches('/'));
                endpoints.push(ListedEndpoint { role: "CAP endpoint", url, span: Some(span.clone()) });
                None
            }
            Some("Chat") => {
                endpoints.push(ListedEndpoint {
                    role: "chat page",
                    url: value.trim().to_owned(),
                    span: Some(span.clone()),
                });
                None
            }
            Some("OAuth") => {
                let url = well_known(value.trim(), AUTHORIZATION_SERVER);
                endpoints.push(ListedEndpoint { role: "OAuth metadata", url, span: Some(span.clone()) });
                None
            }
            Some(_) => None,
        };
        found.extend(fault.map(|fault| fault.at(span)));
    }
    if !seen.contains("CAP") {
        let help = "add the base URL of the endpoints, like `CAP: https://shop.example/cap/v1`";
        found.push(Diagnostic::error("there is no `CAP` line").help(help));
    }
    endpoints
}

/// The value on the line that starts with `key`.
pub fn value<'t>(text: &'t str, key: &str) -> Option<&'t str> {
    text.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim()))
}

fn is_web_url(text: &str) -> bool {
    (text.starts_with("https://") || text.starts_with("http://")) && url::Url::parse(text).is_ok()
}

const PROTOCOL_LINE: &str = "Protocol: CAP/1.0";
const KEYS: [&str; 7] = ["Protocol", "Name", "Ask", "Chat", "CAP", "OAuth", "Spec"];
const HOSTED_CHECK_BYTES: usize = 16 * 1024;
