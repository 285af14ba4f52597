//! From a request that needs approval to the record of it.

use http::header;
use http::request::Parts;
use jiff::Timestamp;

use super::record::deadline;
use super::{Approval, ApprovalId, ApprovalState, KeptField, Lookup};
use crate::gate::Submission;
use crate::guard;
use crate::header::without_port;
use crate::identity::{Agent, Trust};
use crate::policy::Rule;
use crate::store::random_token;

pub struct ApprovalRequest<'a> {
    pub site: &'a str,
    pub agent: &'a Agent,
    pub request: &'a Parts,
    pub rule: Option<&'a Rule>,
    pub submission: &'a Submission,
}

impl ApprovalRequest<'_> {
    pub(super) fn lookup(&self) -> Lookup {
        // A site may have many hosts, and the fingerprint covers only the path and query.
        let host = self.request.uri.host().or_else(|| self.request.headers.get(header::HOST)?.to_str().ok());
        let host = without_port(host.unwrap_or_default()).to_ascii_lowercase();
        let is_steady =
            |cookie: &&[u8]| !CHANGING_COOKIES.split(' ').any(|start| cookie.starts_with(start.as_bytes()));
        let mut sender: Vec<_> = guard::site_cookies(&self.request.headers).filter(is_steady).collect();
        sender.sort_unstable();
        sender.extend(self.request.headers.get_all(header::AUTHORIZATION).iter().map(|line| line.as_bytes()));
        // Credentials follow an assistant from one address to the next. An impostor is not the agent that it names.
        let instance = self.agent.instance().to_string();
        let by_address = sender.is_empty() || self.agent.trust == Trust::Impostor;
        sender.push(if by_address { instance.as_bytes() } else { self.agent.name.as_bytes() });

        // All of a Next.js page's actions have its URL.
        let action = self.request.headers.get("next-action").map_or(&[][..], |action| action.as_bytes());
        let mut hasher = blake3::Hasher::new_keyed(&self.submission.fingerprint);
        for part in [self.site.as_bytes(), host.as_bytes()].iter().chain(&sender) {
            hasher.update(part).update(b"\0");
        }
        // No NUL follows it, so it cannot pass for a part of the sender.
        hasher.update(action);
        Lookup { digest: hasher.finalize().to_string() }
    }

    pub(super) fn to_approval(&self, lookup: Lookup, declined_before: bool, now: Timestamp) -> Approval {
        let all = &self.submission.fields;
        let shown = &all[..all.len().min(MAX_FIELDS)];
        // If the values do not all fit, each gets an equal share, so that padding hides no other field.
        let fits = shown.iter().map(|field| field.value.len()).sum::<usize>() <= MAX_VALUE_BYTES;
        let share = if fits { MAX_VALUE_BYTES } else { MAX_VALUE_BYTES / shown.len() };
        let fields: Vec<_> = (shown.iter())
            .map(|field| {
                let (name, name_cut) = legible(&field.name, MAX_NAME_BYTES);
                let (value, value_cut) = (!field.secret).then(|| legible(&field.value, share)).unzip();
                KeptField { name, value, shortened: name_cut || value_cut == Some(true) }
            })
            .collect();
        let (url, url_cut) = legible(&self.submission.url, MAX_URL_BYTES);
        Approval {
            id: ApprovalId::random(),
            site: self.site.to_owned(),
            agent: self.agent.name.to_string(),
            trust: self.agent.trust,
            address: self.agent.address,
            rule: self.rule.map(Rule::to_string),
            method: legible(&self.submission.method, MAX_NAME_BYTES).0,
            url,
            incomplete: url_cut || shown.len() < all.len() || fields.iter().any(|field| field.shortened),
            fields,
            declined_before,
            asked: now,
            expires: deadline(now),
            form_token: random_token::<18>(),
            state: ApprovalState::Pending,
            instance: self.agent.instance().to_string(),
            lookup,
        }
    }
}

/// At most `bytes` of the text, and whether that cut it. Characters that would hide or reorder
/// their neighbours on the page are replaced.
fn legible(text: &str, bytes: usize) -> (String, bool) {
    let is_deceptive = |character: char| match character {
        '\t' | '\n' | '\r' => false,
        '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' => true,
        _ => character.is_control(),
    };
    let kept = &text[..text.floor_char_boundary(bytes)];
    (kept.replace(is_deceptive, "\u{FFFD}"), kept.len() < text.len())
}

/// How the names begin of the cookies that analytics and load balancers rewrite while a request waits. None
/// signs anyone in.
const CHANGING_COOKIES: &str = "_ga_ _gat __utm __hssc __cf_bm _clsk _dd_s _hjSession_ _pk_ses _shopify_s= _uetsid \
    AMP_ AWSALB= AWSALBCORS= AWSALBTG AWSALBAPP OptanonConsent ph_phc_ sbjs_";
const MAX_FIELDS: usize = 500;
const MAX_NAME_BYTES: usize = 200;
/// Of all values together.
const MAX_VALUE_BYTES: usize = 64 << 10;
const MAX_URL_BYTES: usize = 4096;
