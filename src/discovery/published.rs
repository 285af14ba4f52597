//! The files a site publishes, and the answers to requests for them.

use bytes::Bytes;
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_EXPOSE_HEADERS,
    ACCESS_CONTROL_MAX_AGE, ALLOW, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, ETAG, IF_NONE_MATCH,
    X_CONTENT_TYPE_OPTIONS,
};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode};

use super::{Cors, DiscoveryFile};
use crate::header::members;

#[derive(Debug, Clone)]
pub struct Published {
    files: Vec<PublishedFile>,
    cors: Cors,
}

impl Published {
    pub fn new(cors: Cors) -> Self {
        Self { files: Vec::new(), cors }
    }

    /// Publishes `text`, in place of any file of that format.
    pub fn add(&mut self, format: DiscoveryFile, text: String) {
        let etag = format!("\"{}\"", &blake3::hash(text.as_bytes()).to_hex()[..32]);
        self.files.retain(|file| file.format != format);
        self.files.push(PublishedFile { format, path: format.path(), body: text.into(), etag });
        self.files.sort_by_key(|file| file.format);
    }

    pub fn formats(&self) -> impl Iterator<Item = DiscoveryFile> {
        self.files.iter().map(|file| file.format)
    }

    /// The text of the file of that format, if one is published.
    pub fn text(&self, format: DiscoveryFile) -> Option<&str> {
        str::from_utf8(&self.files.iter().find(|file| file.format == format)?.body).ok()
    }

    /// The answer, if the request is for a published file. A miss costs a comparison of lengths per file.
    pub fn respond(&self, request: &Parts) -> Option<Response<Bytes>> {
        let path = request.uri.path();
        self.files.iter().find(|file| file.path == path).map(|file| self.answer(file, request))
    }

    /// The value of the `Link` header that advertises the files. `base` is the percent-encoded path under
    /// which the site is public, without a trailing slash: usually empty.
    pub fn link_header(&self, base: &str) -> HeaderValue {
        let links: Vec<_> =
            self.links().map(|(path, relation)| format!("<{base}{path}>; rel=\"{relation}\"")).collect();
        ascii(links.join(", "))
    }

    /// The `<link>` elements that advertise the files.
    pub fn link_markup(&self, base: &str) -> String {
        let base = htmlize::escape_attribute(base);
        self.links()
            .map(|(path, relation)| format!("<link rel=\"{relation}\" href=\"{base}{path}\">"))
            .collect()
    }

    /// Formats with no relation of their own get the nearest registered one.
    fn links(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.files.iter().map(|file| {
            let registered =
                if file.format == DiscoveryFile::LlmsTxt { "describedby" } else { "service-desc" };
            (file.path, file.format.relation().unwrap_or(registered))
        })
    }

    fn answer(&self, file: &PublishedFile, request: &Parts) -> Response<Bytes> {
        let (mut head, ()) = Response::new(()).into_parts();
        let headers = &mut head.headers;
        let readable = self.cors.admit(&request.headers, headers);
        let mut body = Bytes::new();
        match request.method {
            Method::GET | Method::HEAD => {
                headers.insert(ETAG, ascii(file.etag.clone()));
                set(headers, CACHE_CONTROL, CACHING);
                if readable {
                    set(headers, ACCESS_CONTROL_EXPOSE_HEADERS, "ETag");
                }
                if file.is_held_by(&request.headers) {
                    head.status = StatusCode::NOT_MODIFIED;
                } else {
                    set(headers, CONTENT_TYPE, file.format.content_type());
                    set(headers, X_CONTENT_TYPE_OPTIONS, "nosniff");
                    headers.insert(CONTENT_LENGTH, file.body.len().into());
                    if request.method == Method::GET {
                        body = file.body.clone();
                    }
                }
            }
            Method::OPTIONS => {
                head.status = StatusCode::NO_CONTENT;
                set(headers, ALLOW, METHODS);
                if readable {
                    set(headers, ACCESS_CONTROL_ALLOW_METHODS, METHODS);
                    set(headers, ACCESS_CONTROL_ALLOW_HEADERS, "*");
                    set(headers, ACCESS_CONTROL_MAX_AGE, "86400");
                }
            }
            _ => {
                head.status = StatusCode::METHOD_NOT_ALLOWED;
                set(headers, ALLOW, METHODS);
                set(headers, CONTENT_LENGTH, "0");
            }
        }
        Response::from_parts(head, body)
    }
}

#[derive(Debug, Clone)]
struct PublishedFile {
    format: DiscoveryFile,
    path: &'static str,
    body: Bytes,
    etag: String,
}

impl PublishedFile {
    /// The weak comparison of RFC 9110, since a cache that compresses weakens the tag.
    fn is_held_by(&self, request: &HeaderMap) -> bool {
        members(request, IF_NONE_MATCH).any(|tag| tag == "*" || tag.trim_start_matches("W/") == self.etag)
    }
}

fn set(headers: &mut HeaderMap, name: HeaderName, value: &'static str) {
    headers.insert(name, HeaderValue::from_static(value));
}

/// A header value from text that this module composed, and so cannot be refused.
pub(super) fn ascii(text: String) -> HeaderValue {
    HeaderValue::try_from(text).unwrap_or(HeaderValue::from_static(""))
}

/// Short, so that a tightened policy soon reaches the agents that read it.
const CACHING: &str = "public, max-age=300";
const METHODS: &str = "GET, HEAD, OPTIONS";
