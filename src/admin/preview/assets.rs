//! A page's own stylesheets and images, put inside it, since its frame may load nothing.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::{StreamExt, stream};
use lol_html::errors::RewritingError;
use lol_html::html_content::Element;
use lol_html::{RewriteStrSettings, element, rewrite_str};
use url::Url;

use super::content_type;
use crate::pipeline::{OriginClient, on_same_host};

/// `data:` URLs, by the attribute value that each stands in for.
pub(super) struct Assets(HashMap<String, String>);

impl Assets {
    /// Those that are elsewhere, missing or too large are left out.
    pub(super) async fn fetch(origin: &OriginClient, page: &Url, html: &str) -> Result<Self, RewritingError> {
        let mut wanted = Vec::new();
        replace_references(html, |reference| {
            if wanted.len() < MAX_ASSETS && !wanted.iter().any(|(known, _)| known == reference) {
                let url = on_same_host(page, &htmlize::unescape_attribute(reference));
                wanted.extend(url.map(|url| (reference.to_owned(), url)));
            }
            None
        })?;
        let fetches = wanted.into_iter().map(|(reference, url)| async move {
            let asset = origin.get(&url, Default::default(), MAX_ASSET_BYTES).await.ok();
            let asset = asset.filter(|asset| asset.status().is_success())?;
            Some((
                reference,
                format!("data:{};base64,{}", content_type(&asset), BASE64_STANDARD.encode(asset.body())),
            ))
        });
        let fetched: Vec<_> = stream::iter(fetches).buffer_unordered(FETCHES_AT_ONCE).collect().await;
        Ok(Self(fetched.into_iter().flatten().collect()))
    }

    pub(super) fn embed(&self, html: &str) -> Result<String, RewritingError> {
        let mut room = MAX_EMBEDDED_BYTES;
        replace_references(html, |reference| {
            let data = self.0.get(reference)?;
            room = room.checked_sub(data.len())?;
            Some(data.clone())
        })
    }
}

fn replace_references(
    html: &str,
    mut replace: impl FnMut(&str) -> Option<String>,
) -> Result<String, RewritingError> {
    let handler = element!("link, img, source", |element: &mut Element<'_, '_>| {
        let is_stylesheet =
            element.get_attribute("rel").is_some_and(|rel| rel.to_lowercase().contains("stylesheet"));
        let attribute = match element.tag_name().as_str() {
            "img" => "src",
            "link" if is_stylesheet => "href",
            // No content policy stops a browser from acting on `<link rel=preconnect>`.
            _ => {
                element.remove();
                return Ok(());
            }
        };
        ["srcset", "integrity", "crossorigin"].into_iter().for_each(|name| element.remove_attribute(name));
        if let Some(data) = element.get_attribute(attribute).and_then(|reference| replace(&reference)) {
            element.set_attribute(attribute, &data)?;
        }
        Ok(())
    });
    rewrite_str(html, RewriteStrSettings::new().with_strict(false).append_element_content_handler(handler))
}

const MAX_ASSETS: usize = 32;
const MAX_ASSET_BYTES: usize = 1 << 20;
const MAX_EMBEDDED_BYTES: usize = 4 << 20;
const FETCHES_AT_ONCE: usize = 6;
