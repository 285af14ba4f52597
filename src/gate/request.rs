//! A request, and what its headers say about how it came to be sent.

use http::header::{ACCESS_CONTROL_REQUEST_METHOD, CONTENT_LENGTH, ORIGIN, REFERER, TRANSFER_ENCODING};
use http::request::Parts;
use http::{Method, Version};
use smallvec::SmallVec;

use crate::action::{Body, BodyFormat, Field, Hosts, Target};
use crate::header::path_and_query;

/// What the gate sees of a request.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    /// Its method, target and headers, as they were sent.
    pub head: &'a Parts,
    /// With or without a port.
    pub host: &'a str,
    /// As much of it as the verdict needs.
    pub body: Body<'a>,
}

impl<'a> Request<'a> {
    pub(super) fn target(&self) -> Target<'a> {
        Target::new(path_and_query(&self.head.uri))
    }

    /// From HTTP/2 on, a body need not be announced.
    pub(super) fn may_have_body(&self) -> bool {
        (self.announces_body() || self.head.version >= Version::HTTP_2) && !self.is_git_fetch()
    }

    /// git asks for objects with a POST, which changes nothing.
    fn is_git_fetch(&self) -> bool {
        self.head.method == Method::POST
            && self.head.uri.path().ends_with("/git-upload-pack")
            && self.head.uri.query().is_none()
            && self.header("content-type") == Some("application/x-git-upload-pack-request")
    }

    pub(super) fn is_urlencoded(&self) -> bool {
        BodyFormat::of(&self.head.headers) == BodyFormat::Urlencoded
    }

    fn announces_body(&self) -> bool {
        let headers = &self.head.headers;
        headers.contains_key(TRANSFER_ENCODING)
            || headers.get(CONTENT_LENGTH).is_some_and(|length| length != "0")
    }

    /// The method as it was sent, then each that an origin might use in its place.
    pub(super) fn methods<'f>(&self, fields: impl Iterator<Item = &'f Field>) -> SmallVec<[Method; 1]> {
        let sent = if self.is_git_fetch() { &Method::GET } else { &self.head.method };
        let mut methods = SmallVec::from_buf([sent.clone()]);
        let mut add = |name: &[u8]| {
            let name = name.trim_ascii();
            let known = METHODS.iter().find(|known| known.as_str().as_bytes().eq_ignore_ascii_case(name));
            methods.extend(known.filter(|known| !methods.contains(known)).cloned());
        };
        add(sent.as_str().as_bytes());
        for (name, value) in &self.head.headers {
            if matches!(name.as_str(), "x-http-method-override" | "x-http-method" | "x-method-override") {
                value.as_bytes().split(|&byte| byte == b',').for_each(&mut add);
            }
        }
        fields.filter(|field| field.key == b"_method").for_each(|field| add(&field.value));
        methods
    }

    pub(super) fn is_preflight(&self) -> bool {
        self.head.method == Method::OPTIONS
            && self.head.headers.contains_key(ORIGIN)
            && self.head.headers.contains_key(ACCESS_CONTROL_REQUEST_METHOD)
            && !self.announces_body()
            && matches!(self.body, Body::Absent | Body::Whole([]))
    }

    /// The path and query of the page that led here, if it is on this site.
    pub(super) fn referring_page(&self, hosts: &Hosts) -> Option<&'a str> {
        let referers = self.head.headers.get_all(REFERER).into_iter();
        referers
            .filter_map(|url| str::from_utf8(url.as_bytes()).ok())
            .find_map(|url| hosts.local_part(url, self.host))
    }

    pub(super) fn is_from_script(&self) -> bool {
        match self.header("sec-fetch-mode") {
            Some(mode) => !mode.eq_ignore_ascii_case("navigate"),
            None => self.header("x-requested-with").is_some(),
        }
    }

    pub(super) fn is_prefetch(&self) -> bool {
        self.head.headers.iter().any(|(name, value)| match name.as_str() {
            "sec-purpose" | "purpose" | "x-purpose" | "x-moz" => value
                .as_bytes()
                .first_chunk::<8>()
                .is_some_and(|start| start.eq_ignore_ascii_case(b"prefetch")),
            name => name == "next-router-prefetch",
        })
    }

    /// `video` or `audio`, if a browser says that such an element wants it.
    pub(super) fn media_element(&self) -> Option<&'a str> {
        self.header("sec-fetch-dest").filter(|tag| matches!(*tag, "video" | "audio"))
    }

    fn header(&self, name: &'static str) -> Option<&'a str> {
        self.head.headers.get(name)?.to_str().ok()
    }
}

pub(super) fn is_read(method: &Method) -> bool {
    method == Method::GET || method == Method::HEAD
}

static METHODS: [Method; 6] =
    [Method::GET, Method::POST, Method::HEAD, Method::PUT, Method::PATCH, Method::DELETE];
