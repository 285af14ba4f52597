//! One request as a line, in either format. No value can end its field or its line.

use std::fmt::Display;
use std::io::Write;
use std::net::IpAddr;
use std::time::Duration;

use http::header::{HOST, REFERER, USER_AGENT};
use http::request::Parts;
use jiff::Timestamp;

use crate::identity::{Signal, Visitor};
use crate::telemetry::RequestId;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum AccessFormat {
    /// One JSON object a line
    #[default]
    Json,
    /// As Apache and nginx write it, then `name=value` pairs
    Combined,
}

pub struct AccessEntry<'a> {
    /// When the request arrived.
    pub time: Timestamp,
    pub client: Option<IpAddr>,
    /// `None` if it could not be read.
    pub request: Option<&'a Parts>,
    pub status: u16,
    /// Of the body that was sent.
    pub bytes: usize,
    pub duration: Duration,
    /// The server that was asked, and how long it took over the response's head.
    pub origin: Option<(&'a str, Duration)>,
    pub site: Option<&'a str>,
    pub visitor: &'a Visitor,
    pub signal: Option<Signal>,
    pub verdict: Option<AccessVerdict>,
}

#[derive(Debug, Clone, Copy)]
pub struct AccessVerdict {
    /// `allowed`, or a refusal's reason.
    pub decision: &'static str,
    pub is_shadow: bool,
    pub request_id: Option<RequestId>,
}

impl AccessEntry<'_> {
    pub(super) fn line(&self, format: AccessFormat) -> Vec<u8> {
        let mut line = AccessLine { format, bytes: Vec::with_capacity(USUAL_BYTES) };
        match format {
            AccessFormat::Json => self.write_json_start(&mut line),
            AccessFormat::Combined => self.write_combined_start(&mut line),
        }
        line.text("host", self.header(HOST));
        line.seconds("duration", self.duration);
        if let Some((upstream, time)) = self.origin {
            line.seconds("origin_time", time);
            line.text("upstream", Some(upstream));
        }
        line.text("site", self.site);
        if let Visitor::Agent(agent) = self.visitor {
            line.text("agent", Some(&*agent.name));
            line.text("category", Some(agent.category.name()));
            line.text("trust", Some(agent.trust.name()));
        }
        line.text("signal", self.signal.map(Signal::name));
        if let Some(verdict) = &self.verdict {
            line.text("verdict", Some(verdict.decision));
            line.text("mode", verdict.is_shadow.then_some("shadow"));
            line.text("request_id", verdict.request_id.as_ref().map(RequestId::as_str));
        }
        line.raw(if format == AccessFormat::Json { "}\n" } else { "\n" });
        line.bytes
    }

    fn write_json_start(&self, line: &mut AccessLine) {
        line.raw(format_args!(r#"{{"time":"{:.3}""#, self.time));
        if let Some(client) = self.client {
            line.raw(format_args!(r#","client":"{client}""#));
        }
        if let Some(request) = self.request {
            line.text("method", Some(request.method.as_str()));
            line.text("target", Some(target(request)));
            line.raw(format_args!(r#","protocol":"{:?}""#, request.version));
        }
        line.raw(format_args!(r#","status":{},"bytes":{}"#, self.status, self.bytes));
        line.text("referer", self.header(REFERER).map(without_secret));
        line.text("user_agent", self.header(USER_AGENT));
    }

    fn write_combined_start(&self, line: &mut AccessLine) {
        match self.client {
            Some(client) => line.raw(client),
            None => line.raw("-"),
        }
        line.raw(self.time.strftime(" - - [%d/%b/%Y:%H:%M:%S +0000] \""));
        match self.request {
            Some(request) => {
                line.escaped(request.method.as_str().as_bytes());
                line.raw(" ");
                line.escaped(target(request));
                line.raw(format_args!(" {:?}", request.version));
            }
            None => line.raw("-"),
        }
        line.raw(format_args!("\" {} {}", self.status, self.bytes));
        for value in [self.header(REFERER).map(without_secret), self.header(USER_AGENT)] {
            line.raw(" \"");
            line.escaped(value.unwrap_or(b"-"));
            line.raw("\"");
        }
    }

    fn header(&self, name: http::HeaderName) -> Option<&[u8]> {
        Some(self.request?.headers.get(name)?.as_bytes())
    }
}

fn target(request: &Parts) -> &[u8] {
    without_secret(request.uri.path_and_query().map_or("/", |target| target.as_str()).as_bytes())
}

/// The links to doorward's own pages, such as an approval's, are themselves the credential.
fn without_secret(url: &[u8]) -> &[u8] {
    let Some(own) = memchr::memmem::find(url, OWN_PAGES).map(|place| place + OWN_PAGES.len()) else {
        return url;
    };
    &url[..memchr::memchr2(b'/', b'?', &url[own..]).map_or(url.len(), |name| own + name)]
}

struct AccessLine {
    format: AccessFormat,
    bytes: Vec<u8>,
}

impl AccessLine {
    fn text(&mut self, name: &str, value: Option<impl AsRef<[u8]>>) {
        let Some(value) = value else { return };
        let value = value.as_ref();
        self.name(name);
        match self.format {
            AccessFormat::Json => {
                let _ = serde_json::to_writer(&mut self.bytes, &String::from_utf8_lossy(value));
            }
            AccessFormat::Combined if value.is_empty() || value.contains(&b' ') => {
                self.bytes.push(b'"');
                self.escaped(value);
                self.bytes.push(b'"');
            }
            AccessFormat::Combined => self.escaped(value),
        }
    }

    fn seconds(&mut self, name: &str, time: Duration) {
        self.name(name);
        self.raw(format_args!("{}.{:03}", time.as_secs(), time.subsec_millis()));
    }

    fn name(&mut self, name: &str) {
        let (before, after) = if self.format == AccessFormat::Json { (",\"", "\":") } else { (" ", "=") };
        [before, name, after].iter().for_each(|part| self.bytes.extend_from_slice(part.as_bytes()));
    }

    /// As nginx escapes.
    fn escaped(&mut self, value: &[u8]) {
        for &byte in value {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => self.bytes.push(byte),
                _ => self.raw(format_args!("\\x{byte:02X}")),
            }
        }
    }

    fn raw(&mut self, text: impl Display) {
        // Writing to a vector cannot fail.
        let _ = write!(self.bytes, "{text}");
    }
}

const USUAL_BYTES: usize = 512;
const OWN_PAGES: &[u8] = b"/.doorward/";
