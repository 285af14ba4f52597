//! The guard: the script that applies a policy to the live page, and what it tells the proxy.
//!
//! The script's source is in `script/`, as modules that are joined here. A page's tag for it is constant, and
//! so is its digest, by which a Content-Security-Policy can admit it and nothing else.

mod claim;
mod csp;
mod source;

use std::io::Write;
use std::sync::OnceLock;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use http::header::{
    ACCEPT_ENCODING, ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, REFERER,
    VARY,
};
use http::{HeaderMap, HeaderName, HeaderValue, Response};

pub(crate) use claim::{ELEMENT_HEADER, ElementClaim, ElementUse, cookies_without_claim, site_cookies};

use crate::header::members;
use crate::policy::{Match, Policy, Rule, RuleId, Verb};

/// Where the script is served.
pub(crate) const SCRIPT_PATH: &str = "/.doorward/guard.js";
/// Where the guard sends a copy of a write to another host, to be judged and go no further.
const ELSEWHERE_PATH: &str = "/.doorward/elsewhere";

/// The guard of one policy.
#[derive(Debug)]
pub struct Guard {
    /// Names the rules, so that a claim made under others is not misread.
    version: String,
    /// The members of all the rules' selector lists, which claims refer to by position.
    members: Vec<Match>,
    script: Bytes,
    brotli: OnceLock<Bytes>,
    /// With a query that names this very script.
    url: String,
    integrity: String,
    elsewhere: String,
}

impl Guard {
    /// `None` if no rule could matter in a live page. `base_path` is where the site begins.
    pub fn new(policy: &Policy, base_path: &str) -> Option<Self> {
        if !policy.strict() && !policy.rules().any(|(id, rule)| matters(policy, id, rule)) {
            return None;
        }
        let elsewhere = [base_path, ELSEWHERE_PATH].concat();
        let (version, script) = source::assemble(policy, &elsewhere);
        let digest = ring::digest::digest(&ring::digest::SHA256, script.as_bytes());
        Some(Self {
            version,
            members: policy
                .rules()
                .flat_map(|(id, rule)| rule.selector.members(id))
                .map(|m| m.found)
                .collect(),
            script: script.into(),
            brotli: OnceLock::new(),
            elsewhere,
            url: format!("{base_path}{SCRIPT_PATH}?{}", BASE64_URL_SAFE_NO_PAD.encode(&digest.as_ref()[..9])),
            integrity: format!("sha256-{}", BASE64_STANDARD.encode(digest)),
        })
    }

    /// The JavaScript, rules included.
    pub fn script(&self) -> &str {
        str::from_utf8(&self.script).unwrap_or_default()
    }

    /// What loads it. Without `crossorigin`, a sandboxed page could not check its integrity.
    pub fn tag(&self) -> String {
        let (url, integrity) = (htmlize::escape_attribute(&self.url), &self.integrity);
        format!(r#"<script src="{url}" integrity="{integrity}" crossorigin=""></script>"#)
    }

    /// Lets a page with these response headers run it. `host` is the one in the page's URL.
    pub fn admit_to_page(&self, headers: &mut HeaderMap, host: &str) {
        let path = self.url.split('?').next().unwrap_or_default();
        csp::admit(headers, &csp::Script { integrity: &self.integrity, host, path });
    }

    /// Whether a request is the copy of a write to another host. A proxy in front may have taken the base path off.
    pub(crate) fn is_elsewhere(&self, path: &str) -> bool {
        path == self.elsewhere || path == ELSEWHERE_PATH
    }

    /// Whether this is the script that a request's query names.
    pub(crate) fn is_named_by(&self, query: Option<&str>) -> bool {
        self.url.split_once('?').map(|(_, own)| own) == query
    }

    /// The answer to a GET. Only a URL that names the script may be cached.
    pub(crate) fn respond(&self, query: Option<&str>, request: &HeaderMap) -> Response<Bytes> {
        let takes_brotli = members(request, ACCEPT_ENCODING).any(|coding| coding == "br");
        let body =
            if takes_brotli { self.brotli.get_or_init(|| compress(&self.script)) } else { &self.script };
        let caching =
            if self.is_named_by(query) { "max-age=31536000, immutable, no-transform" } else { "no-store" };
        let mut response = Response::new(body.clone());
        let headers = [
            (CONTENT_TYPE, "text/javascript; charset=utf-8"),
            (CACHE_CONTROL, caching),
            (VARY, "Accept-Encoding"),
            (ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        ];
        let headers = headers.into_iter().chain(takes_brotli.then_some((CONTENT_ENCODING, "br")));
        response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

/// Repeats a refusal in a header, which the guard can read and leave the body to the application.
pub(crate) fn announce_refusal(
    request: &HeaderMap,
    response: &mut HeaderMap,
    detail: &str,
    retry_after: Option<u64>,
    approval_url: Option<&str>,
) {
    // Without either, no page sent it.
    if !request.contains_key(REFERER) && !request.contains_key(&ELEMENT_HEADER) {
        return;
    }
    let detail = match (approval_url, retry_after) {
        (Some(_), _) => "It needs approval by a person, and will then be sent by itself.".to_owned(),
        (None, Some(seconds)) => format!("{detail} Try again in {seconds} seconds."),
        (None, None) => detail.to_owned(),
    };
    let mut fields = form_urlencoded::Serializer::new(String::new());
    fields.append_pair("detail", &detail).extend_pairs(approval_url.map(|url| ("approval_url", url)));
    response.extend(
        HeaderValue::try_from(fields.finish())
            .map(|value| (HeaderName::from_static("doorward-refusal"), value)),
    );
}

/// A limit on reading every page is the proxy's alone, and nobody can stop scrolling or an agent's own scripts.
fn matters(policy: &Policy, id: RuleId, rule: &Rule) -> bool {
    match rule.verb {
        Verb::ScrollPage | Verb::ExecuteScript => false,
        Verb::ReadContent | Verb::ReadMetadata => {
            !rule.allowed || rule.modifiers.human_in_the_loop && !policy.is_page_wide(id)
        }
        _ => rule.restricts(),
    }
}

fn compress(script: &[u8]) -> Bytes {
    let mut encoder = brotli::CompressorWriter::new(Vec::new(), 4096, 11, 16);
    // Writing to memory cannot fail.
    let _ = encoder.write_all(script);
    encoder.into_inner().into()
}
