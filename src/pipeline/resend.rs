//! The form on the "Approval needed" page that sends the same request again.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use http::Method;
use http::request::Parts;
use serde::Serialize;

use crate::action::{BodyFormat, Field, FieldKind};
use crate::gate::Body;

#[derive(Serialize)]
pub(super) struct Resend {
    multipart: bool,
    charset: &'static str,
    fields: Vec<(String, String)>,
}

impl Resend {
    /// `None` if no form could send it, as with a file. The browser's reload then has to.
    pub(super) fn of(head: &Parts, body: &[u8]) -> Option<Self> {
        let format = BodyFormat::of(&head.headers);
        let mut fields = match format {
            _ if head.method != Method::POST || body.is_empty() => return None,
            BodyFormat::Urlencoded => Field::parse_all(body).collect(),
            BodyFormat::Multipart => Body::Whole(body).fields(&head.headers).ok()?,
            _ => return None,
        };
        fields.retain(|field| field.kind != FieldKind::Possible);
        if fields.iter().any(|field| field.kind != FieldKind::Text) {
            return None;
        }
        // windows-1252 has a character for every byte, so a form in any charset comes back as it was.
        let is_utf8 =
            fields.iter().all(|field| str::from_utf8(&field.name).and(str::from_utf8(&field.value)).is_ok());
        let charset: &'static Encoding = if is_utf8 { UTF_8 } else { WINDOWS_1252 };
        let text = |bytes: &[u8]| charset.decode_without_bom_handling(bytes).0.into_owned();
        Some(Self {
            multipart: format == BodyFormat::Multipart,
            charset: charset.name(),
            fields: fields.iter().map(|field| (text(&field.name), text(&field.value))).collect(),
        })
    }
}
