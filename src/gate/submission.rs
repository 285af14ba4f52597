//! A request as a person is asked to approve it.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use http::Method;
use serde::{Deserialize, Serialize};

use super::secret_names::sounds_secret;
use super::{Body, Reason, Refusal, Request};
use crate::action::{BodyFormat, Field, FieldKind, Routes};
use crate::policy::{RuleId, Verb};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Submission {
    /// `None` when `agenticweb.md` asks for the approval.
    pub rule: Option<RuleId>,
    pub verb: Verb,
    /// With any override, as in `POST (as DELETE)`.
    pub method: String,
    /// The path and query, with secrets masked.
    pub url: String,
    /// Those of the query, then those of the body.
    pub fields: Vec<ShownField>,
    /// Equal for a repeat that differs only in anti-forgery tokens, volatile fields and the order of fields.
    pub fingerprint: [u8; 32],
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShownField {
    pub name: String,
    /// For a secret, a mask.
    pub value: String,
    pub secret: bool,
}

/// A request with its body read.
pub(super) struct ParsedRequest<'s> {
    pub request: &'s Request<'s>,
    pub methods: &'s [Method],
    pub body: &'s [Field],
    /// The fields that the page has as password inputs.
    pub passwords: &'s [&'s Field],
}

impl ParsedRequest<'_> {
    pub fn submission(
        &self,
        routes: &Routes,
        rule: Option<RuleId>,
        verb: Verb,
    ) -> Result<Box<Submission>, Refusal> {
        let raw = match self.request.body {
            Body::Absent => &[][..],
            Body::Whole(raw) => raw,
            Body::Start(_) => return Err(too_large_to_approve(verb, rule)),
        };
        let target = self.request.target();
        let charset = charset_of(target.parameters.iter().chain(self.body));
        let shown = |fields: &[Field]| -> Vec<_> {
            fields
                .iter()
                .filter(|field| field.kind != FieldKind::Possible)
                .map(|field| self.show(field, charset))
                .collect()
        };
        let mut fields = shown(&target.parameters);
        let url = match fields.iter().any(|field| field.secret) {
            true => {
                let pairs =
                    fields.iter().map(|field| (&field.name, if field.secret { "***" } else { &field.value }));
                format!(
                    "{}?{}",
                    target.path,
                    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
                )
            }
            false => target.as_sent().to_owned(),
        };
        fields.extend(shown(self.body));
        if self.body.iter().all(|field| field.kind == FieldKind::Possible) && !raw.is_empty() {
            let value = str::from_utf8(raw).map_or_else(|_| format!("{} bytes", raw.len()), str::to_owned);
            fields.push(ShownField { name: "(body)".into(), value, secret: false });
        }

        let overrides: Vec<_> = self.methods.iter().skip(1).map(|method| format!(" (as {method})")).collect();
        let method = format!("{}{}", self.request.head.method, overrides.concat());
        let mut fingerprint = Fingerprint { hasher: blake3::Hasher::new(), routes };
        [&method, target.path].iter().for_each(|part| fingerprint.add(part.as_bytes()));
        fingerprint.add_fields(&target.parameters);
        fingerprint.add_fields(self.body);
        if !BodyFormat::of(&self.request.head.headers).is_form() || raw.trim_ascii_start().starts_with(b"{") {
            fingerprint.add_document(raw);
        }
        Ok(Box::new(Submission {
            rule,
            verb,
            method,
            url,
            fields,
            fingerprint: fingerprint.hasher.finalize().into(),
        }))
    }

    fn show(&self, field: &Field, charset: &'static Encoding) -> ShownField {
        let name = charset.decode_without_bom_handling(&field.name).0.into_owned();
        let text = charset.decode_without_bom_handling(&field.value).0;
        let secret = field.is_token()
            || sounds_secret(&name)
            || self.passwords.iter().any(|known| known.key == field.key);
        match field.kind {
            FieldKind::File { size, .. } => {
                ShownField { name, value: format!("{text} ({size} bytes)"), secret: false }
            }
            _ if secret => ShownField { name, value: "••••••••".into(), secret },
            _ => ShownField { name, value: text.into_owned(), secret },
        }
    }
}

pub(super) fn too_large_to_approve(verb: Verb, rule: Option<RuleId>) -> Refusal {
    let detail = "A request that needs approval may hold 1 MiB of fields, and 32 MiB with its files.";
    Refusal::new(Reason::BodyTooLarge, verb, rule).detail(detail)
}

/// How much of an upload is held when a person may have to approve it.
pub const MAX_APPROVED_BODY: usize = 32 << 20;

struct Fingerprint<'r> {
    hasher: blake3::Hasher,
    routes: &'r Routes,
}

impl Fingerprint<'_> {
    fn add(&mut self, part: &[u8]) {
        self.hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }

    fn may_differ(&self, field: &Field) -> bool {
        !field.is_upload() && (field.is_token() || self.routes.is_volatile(field))
    }

    /// The sort is stable and by key, because the order of one field's values decides which the origin takes.
    fn add_fields(&mut self, fields: &[Field]) {
        let mut fixed: Vec<_> = fields.iter().filter(|field| !self.may_differ(field)).collect();
        fixed.sort_by_key(|field| &field.key);
        self.add(&(fixed.len() as u64).to_le_bytes());
        for field in fixed {
            self.add(&field.name);
            self.add(&field.value);
            match &field.kind {
                FieldKind::File { content: Some(content), .. } => self.add(content),
                _ => self.add(&[]),
            }
        }
    }

    /// Fields do not show all of a body that is not a form: JSON has types and structure too.
    fn add_document(&mut self, raw: &[u8]) {
        let Ok(mut document) = serde_json::from_slice::<serde_json::Value>(raw) else { return self.add(raw) };
        if let Some(members) = document.as_object_mut() {
            members.retain(|name, _| !self.may_differ(&Field::new(name.as_str(), "", FieldKind::Text)));
        }
        document.sort_all_objects();
        self.add(document.to_string().as_bytes());
    }
}

/// A form is sent in the charset of its page, and does not say which that is.
fn charset_of<'f>(fields: impl Iterator<Item = &'f Field>) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    for part in fields.flat_map(|field| [&*field.name, b" ", &*field.value, b" "]) {
        detector.feed(part, false);
    }
    detector.guess(None, Utf8Detection::Allow)
}
