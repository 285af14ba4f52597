//! A site's answer to one request.

use http::header::{CONTENT_TYPE, HeaderName, LINK, LOCATION};
use http::{HeaderMap, StatusCode};
use url::Url;

#[derive(Debug)]
pub struct Fetched {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Empty for media and event streams.
    pub body: Vec<u8>,
    /// Whether the body went on past [`Self::max_bytes`].
    pub is_cut: bool,
}

impl Fetched {
    /// Empty if absent.
    pub fn header(&self, name: HeaderName) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn is_html(&self) -> bool {
        crate::page::is_html(self.header(CONTENT_TYPE))
    }

    pub fn is_page(&self) -> bool {
        self.status.is_success() && self.is_html()
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        crate::page::text(&self.body, self.header(CONTENT_TYPE))
    }

    pub fn redirect(&self) -> Option<Url> {
        let location = self.headers.get(LOCATION).filter(|_| self.status.is_redirection())?;
        self.url.join(&String::from_utf8_lossy(location.as_bytes())).ok()
    }

    /// Whether the status says nothing of what is at the URL.
    pub fn is_inconclusive(&self) -> bool {
        self.status.is_server_error() || self.status == StatusCode::TOO_MANY_REQUESTS
    }

    /// The targets of its `Link` headers with this relation.
    pub fn linked(&self, relation: &str) -> impl Iterator<Item = Url> {
        let values = self.headers.get_all(LINK).iter().filter_map(|value| value.to_str().ok());
        let links = values.flat_map(|value| value.split('<')).filter_map(|link| link.split_once('>'));
        let links = links.filter(move |(_, parameters)| has_relation(parameters, relation));
        links.filter_map(|(target, _)| self.url.join(target).ok())
    }

    /// How much of the body is worth reading, if any.
    pub(super) fn max_bytes(&self) -> Option<usize> {
        let unread =
            "image/ audio/ video/ font/ text/event-stream application/pdf application/zip application/x-tar";
        let is_unread = unread.split(' ').any(|start| self.header(CONTENT_TYPE).starts_with(start));
        (!is_unread).then_some(if self.is_html() { crate::page::MAX_PAGE_BYTES } else { MAX_LISTING_BYTES })
    }
}

fn has_relation(parameters: &str, relation: &str) -> bool {
    let pairs = parameters.split([';', ',']).filter_map(|parameter| parameter.split_once('='));
    let relations = pairs.filter(|(name, _)| name.trim().eq_ignore_ascii_case("rel"));
    relations.flat_map(|(_, value)| value.split([' ', '"'])).any(|word| word.eq_ignore_ascii_case(relation))
}

/// What the sitemap protocol allows a file, once inflated.
pub const MAX_LISTING_BYTES: usize = 50 << 20;
