//! A site's answer to one request.

use http::header::{CONTENT_TYPE, HeaderName, LOCATION};
use http::{HeaderMap, StatusCode};
use url::Url;

#[derive(Debug)]
pub struct Fetched {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Cut off soon after [`MAX_FILE_BYTES`](crate::diagnostic::MAX_FILE_BYTES), and empty for media and event streams.
    pub body: Vec<u8>,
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

    pub(super) fn is_worth_reading(&self) -> bool {
        let unread = [
            "image/",
            "audio/",
            "video/",
            "font/",
            "text/event-stream",
            "application/pdf",
            "application/zip",
            "application/gzip",
            "application/x-tar",
        ];
        !unread.iter().any(|start| self.header(CONTENT_TYPE).starts_with(start))
    }
}
