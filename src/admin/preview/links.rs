//! The links inside a previewed page, each of which leads to the preview of its own page.

use std::sync::LazyLock;

use lol_html::errors::RewritingError;
use lol_html::html_content::Element;
use lol_html::{RewriteStrSettings, element, rewrite_str};
use serde::Deserialize;
use url::{Position, Url};

use crate::pipeline::on_same_host;
use crate::store::random_token;

#[derive(Deserialize)]
pub struct Followed {
    path: Option<String>,
    key: Option<String>,
}

impl Followed {
    /// `None` unless a preview held the link, so that another site's cannot make doorward fetch anything.
    pub(super) fn path(self) -> Option<String> {
        self.path.filter(|_| {
            self.key.is_some_and(|key| blake3::hash(key.as_bytes()) == blake3::hash(KEY.as_bytes()))
        })
    }
}

/// A link that leaves the site, or may act, leads nowhere.
pub(super) fn redirect(html: &str, page: &Url, site: &str) -> Result<String, RewritingError> {
    let handler = element!("a[href], area[href]", |link: &mut Element<'_, '_>| {
        let written = link.get_attribute("href").unwrap_or_default();
        let (href, target) = match on_same_host(page, &htmlize::unescape_attribute(&written)) {
            _ if written.starts_with('#') => (format!("about:srcdoc{written}"), "_self"),
            Some(url) if !crate::page::looks_like_action(&url) => {
                let pairs = [
                    ("site", site),
                    ("path", &url[Position::BeforePath..Position::AfterQuery]),
                    ("key", &KEY),
                ];
                let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
                (format!("preview?{}", htmlize::escape_attribute(query)), "_top")
            }
            _ => ("about:srcdoc#not-previewed".to_owned(), "_self"),
        };
        link.set_attribute("href", &href)?;
        link.set_attribute("target", target)?;
        link.remove_attribute("download");
        Ok(())
    });
    rewrite_str(html, RewriteStrSettings::new().with_strict(false).append_element_content_handler(handler))
}

static KEY: LazyLock<String> = LazyLock::new(random_token::<18>);
