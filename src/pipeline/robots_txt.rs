//! The origin's `robots.txt`, with the site's signals and refusals added.

use anyhow::Context;
use bytes::Bytes;
use http::Response;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};

use super::{Arrival, OriginPage};
use crate::discovery::RobotsAddition;
use crate::identity::Handling;
use crate::page::{self, MAX_PAGE_BYTES};

impl Arrival<'_> {
    /// `file` is `None` if the origin has none.
    pub fn robots_txt(&self, file: Option<&OriginPage>, body: &[u8]) -> anyhow::Result<Response<Bytes>> {
        let addition = self.site.config.robots.as_ref().context("this site adds nothing to robots.txt")?;
        let mut text = String::new();
        if let Some(file) = file {
            let bytes = file.coding.inflate(body, MAX_PAGE_BYTES)?;
            text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
            // Sites answer any path with a page, and no page leaves here without the policy applied.
            if file.is_labelled && text.contains('<')
                || page::starts_like_html(&bytes, page::Coding::Identity) == Some(true)
            {
                text = RobotsAddition::directives_in(&text);
            }
        }
        // A refused crawler gets this where others get the origin's redirect or error.
        let audience = if self.treatment.handling == Handling::Refuse { "private" } else { "public" };
        let response = Response::builder()
            .header(CONTENT_TYPE, "text/plain; charset=utf-8")
            .header(CACHE_CONTROL, format!("{audience}, max-age=300"));
        Ok(response.body(addition.amend(&text).into())?)
    }
}
