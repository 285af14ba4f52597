//! Images and the like at URLs that do not show it, such as `/_next/image?url=%2Fa.jpg`.

use http::header::ACCEPT;
use http::request::Parts;

use super::{Pass, Request};
use crate::file_kind::FileKind;

/// By what a browser says that it wants.
pub fn is_for_asset(head: &Parts) -> bool {
    let accept = head.headers.get(ACCEPT).map_or(&[][..], |accept| accept.as_bytes());
    let destination = head.headers.get("sec-fetch-dest").map(|destination| destination.as_bytes());
    accept.starts_with(b"image/")
        || accept.starts_with(b"text/css")
        || matches!(destination, Some(b"image" | b"style" | b"script" | b"font"))
}

impl Pass {
    /// A plain read that seems to be of an asset is charged only if the response is something else. Its
    /// verdict has been given all the same, so seeming so opens nothing.
    pub(super) fn defer_charges_if_for_asset(mut self, request: &Request<'_>) -> Self {
        let names_asset =
            |value: &[u8]| str::from_utf8(value).ok().and_then(FileKind::of) == Some(FileKind::Asset);
        let by_query = || {
            request.head.uri.query().is_some()
                && request
                    .target()
                    .parameters
                    .iter()
                    .any(|field| names_asset(&field.value) || names_asset(&field.name))
        };
        if self.checks.refundable && !self.charges.is_empty() && (is_for_asset(request.head) || by_query()) {
            let charges = std::mem::take(&mut self.charges);
            let due = Self { verb: self.verb, rules: self.rules.clone(), charges, ..Self::default() };
            self.checks.unless_asset = Some(Box::new(Ok(due)));
        }
        self
    }
}
