//! Telling a line's format, and reading those whose fields have names or fixed places.

use std::borrow::Cow;

use percent_encoding::percent_decode;
use serde_json::Value;

use super::combined;
use super::entry::{LogEntry, LogField, parse_address};

/// Reads the lines of one log, each of which may stand behind a collector's prefix.
#[derive(Default)]
pub struct LineParser {
    /// In lower case, from the latest `#Fields:` line of the W3C format.
    columns: Vec<String>,
}

impl LineParser {
    /// Whether it is a comment or a W3C directive, which is no request.
    pub fn take_directive(&mut self, line: &[u8]) -> bool {
        if let Some(names) = line.strip_prefix(b"#Fields:") {
            let names = String::from_utf8_lossy(names).to_ascii_lowercase();
            self.columns = names.split_ascii_whitespace().map(str::to_owned).collect();
        }
        line.starts_with(b"#")
    }

    pub fn parse<'a>(&self, line: &'a [u8]) -> Option<LogEntry<'a>> {
        let entry = json(line).or_else(|| combined::parse(line)).or_else(|| load_balancer(line));
        entry.or_else(|| self.w3c(line))
    }

    /// CloudFront's columns are assumed where the header is missing, as it is after `grep`.
    fn w3c<'a>(&self, line: &'a [u8]) -> Option<LogEntry<'a>> {
        let separator = if line.contains(&b'\t') { b'\t' } else { b' ' };
        let assumed = CLOUDFRONT_COLUMNS.split(' ').filter(|_| self.columns.is_empty() && separator == b'\t');
        let mut entry = LogEntry::default();
        for (name, value) in
            self.columns.iter().map(String::as_str).chain(assumed).zip(line.split(|&b| b == separator))
        {
            entry.set_named(name, || match name {
                // IIS writes a space as `+`, and CloudFront escapes what is escaped already.
                "cs(user-agent)" if separator == b' ' => {
                    value.iter().map(|&b| if b == b'+' { b' ' } else { b }).collect()
                }
                "cs(user-agent)" => percent_decode(value).into(),
                _ => once_escaped(value),
            });
        }
        entry.parse::<u16>(LogField::Status).map(|_| entry)
    }
}

/// One object, or a line of any other format that a collector has wrapped in one.
fn json(line: &[u8]) -> Option<LogEntry<'static>> {
    let start = memchr::memchr(b'{', line).filter(|_| line.ends_with(b"}"))?;
    let object: Value = serde_json::from_slice(&line[start..]).ok()?;
    let mut entry = LogEntry::default();
    flatten(&object, &mut String::new(), &mut entry);
    if object["request"].is_object() {
        // Caddy's is in seconds. Elsewhere the name has other units.
        entry.set(LogField::Seconds, object["duration"].to_string().into_bytes());
    }
    if entry.bytes(LogField::UserAgent).is_none() && entry.bytes(LogField::Verdict).is_none() {
        // Logstash's name for the user agent, and in doorward's own log the agent's.
        entry.set(LogField::UserAgent, object["agent"].as_str().unwrap_or_default().as_bytes().to_vec());
    }
    if entry.request().is_some() {
        return Some(entry);
    }
    match ["log", "message", "MESSAGE", "textPayload"].into_iter().find_map(|key| object[key].as_str()) {
        Some(inner) => LineParser::default().parse(inner.trim().as_bytes()).map(LogEntry::into_owned),
        // The answer to a client that sent something other than a request.
        None => (entry.parse(LogField::Status) == Some(400_u16)).then_some(entry),
    }
}

fn flatten(value: &Value, path: &mut String, entry: &mut LogEntry<'static>) {
    match value {
        Value::Object(members) => {
            let length = path.len();
            for (key, member) in members {
                path.extend(
                    (length > 0)
                        .then_some('.')
                        .into_iter()
                        .chain(key.chars().map(|c| c.to_ascii_lowercase())),
                );
                flatten(member, path, entry);
                path.truncate(length);
            }
        }
        // Caddy lists a header's values.
        Value::Array(values) => values.iter().take(1).for_each(|first| flatten(first, path, entry)),
        Value::String(text) if path == "cs(user-agent)" => {
            entry.set_named(path, || percent_decode(text.as_bytes()).collect())
        }
        Value::String(text) => entry.set_named(path, || text.as_bytes().to_vec().into()),
        // Exports write a size or status as `200.0`, which this prints as `200`.
        Value::Number(number) if number.is_f64() => {
            entry.set_named(path, || number.as_f64().unwrap_or_default().to_string().into_bytes().into())
        }
        Value::Number(number) => entry.set_named(path, || number.to_string().into_bytes().into()),
        Value::Bool(_) | Value::Null => {}
    }
}

/// Amazon's application and classic balancers:
///
/// ```text
/// [type] time name client:port target:port seconds seconds seconds status status received sent "request" "user agent" ...
/// ```
fn load_balancer(line: &[u8]) -> Option<LogEntry<'_>> {
    let (head, rest) = line.split_at(memchr::memchr(b'"', line)?);
    let words: Vec<_> = head.split(|&byte| byte == b' ').filter(|word| !word.is_empty()).collect();
    let &[time, _, client, _, _, origin_time, _, status, _, _, sent] = words.last_chunk()?;
    parse_address(str::from_utf8(client).ok()?)?;
    let (request, rest) = combined::quoted(rest)?;
    let mut entry = LogEntry::default();
    entry.set(LogField::Request, request);
    entry.set(LogField::UserAgent, combined::quoted(rest)?.0);
    // The port is always there, so the address ends at the last colon even where it could pass for a group.
    entry.set(LogField::Client, &client[..memchr::memrchr(b':', client)?]);
    for (field, value) in [
        (LogField::Time, time),
        (LogField::OriginSeconds, origin_time),
        (LogField::Status, status),
        (LogField::Bytes, sent),
    ] {
        entry.set(field, value);
    }
    Some(entry)
}

fn once_escaped(value: &[u8]) -> Cow<'_, [u8]> {
    match str::from_utf8(value) {
        Ok(text) if text.contains("%25") => text.replace("%25", "%").into_bytes().into(),
        _ => value.into(),
    }
}

const CLOUDFRONT_COLUMNS: &str = "date time x-edge-location sc-bytes c-ip cs-method cs(host) cs-uri-stem sc-status \
    cs(referer) cs(user-agent) cs-uri-query cs(cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol \
    cs-bytes time-taken x-forwarded-for";
