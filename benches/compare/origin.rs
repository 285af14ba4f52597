//! The site behind the proxies.

use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use axum::Router;
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED,
    VARY,
};
use http::{HeaderMap, HeaderValue, StatusCode};
use serde::Deserialize;
use tokio::runtime::Runtime;

use crate::load::UNIQUE;
use crate::pages::Page;
use crate::variants::Template;

/// Response header: the token that the page carries.
pub const TOKEN_HEADER: &str = "x-token";
/// Response header of [`FORM_PATH`]: the trust that doorward reported.
pub const TRUST_HEADER: &str = "x-trust-seen";
/// Serves a form, and accepts its submission.
pub const FORM_PATH: &str = "/contact";

/// The ways a page is served.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// As a file server does: with validators, 304s and a precompressed twin.
    Static,
    /// The same, at a new URL each time, as a crawler meets pages.
    Crawl,
    /// Unchanging, as an application sends it: no validators and no compression.
    Plain,
    /// With a fresh token.
    Token,
    /// At a new URL, with changes throughout.
    New,
}

impl Kind {
    pub fn target(self, page: usize) -> String {
        match self {
            Self::Static => format!("/static/{page}/page"),
            Self::Crawl => format!("/crawl/{page}/{UNIQUE}"),
            Self::Plain => format!("/plain/{page}/page"),
            Self::Token => format!("/token/{page}/page"),
            Self::New => format!("/new/{page}/{UNIQUE}"),
        }
    }
}

pub struct Origin {
    pub address: SocketAddr,
    pub pages: Vec<Page>,
    _runtime: Runtime,
}

impl Origin {
    pub fn start(pages: Vec<Page>) -> Result<Self> {
        let prepared = pages.iter().map(Prepared::new).collect::<Result<Arc<[_]>>>()?;
        let routes = Router::new()
            .route("/{kind}/{page}/{name}", get(serve_page))
            .route(FORM_PATH, get(serve_form).post(|_body: Bytes| async { StatusCode::NO_CONTENT }))
            .layer(DefaultBodyLimit::disable())
            .with_state(prepared);

        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let address = listener.local_addr()?;
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        runtime.spawn(axum::serve(listener, routes).into_future());
        Ok(Self { address, pages, _runtime: runtime })
    }
}

struct Prepared {
    identity: File,
    gzip: File,
    token: Template,
    new: Template,
}

impl Prepared {
    fn new(page: &Page) -> Result<Self> {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        gzip.write_all(&page.html)?;
        Ok(Self {
            identity: File::new(page.html.clone())?,
            gzip: File::new(gzip.finish()?.into())?,
            token: Template::with_token(&page.html)?,
            new: Template::unrecognisable(&page.html)?,
        })
    }

    fn serve_static(&self, request: &HeaderMap) -> Response {
        let accepted = request.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
        let gzip = accepted.is_some_and(|codings| codings.contains("gzip"));
        let file = if gzip { &self.gzip } else { &self.identity };
        let unchanged = match request.get(IF_NONE_MATCH) {
            Some(tags) => memchr::memmem::find(tags.as_bytes(), file.etag.as_bytes()).is_some(),
            None => request.get(IF_MODIFIED_SINCE) == Some(&MODIFIED),
        };
        let validators =
            [(ETAG, file.etag.clone()), (LAST_MODIFIED, MODIFIED), (VARY, ACCEPT_ENCODING.into())];
        if unchanged {
            return (StatusCode::NOT_MODIFIED, validators).into_response();
        }
        let coding = gzip.then_some([(CONTENT_ENCODING, "gzip")]);
        (validators, coding, html(file.body.clone())).into_response()
    }
}

struct File {
    body: Bytes,
    etag: HeaderValue,
}

impl File {
    fn new(body: Bytes) -> Result<Self> {
        Ok(Self { etag: format!("\"{:.16}\"", blake3::hash(&body).to_hex()).try_into()?, body })
    }
}

async fn serve_page(
    State(pages): State<Arc<[Prepared]>>,
    Path((kind, page, _name)): Path<(Kind, usize, String)>,
    request: Request,
) -> Response {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    let Some(page) = pages.get(page) else { return StatusCode::NOT_FOUND.into_response() };
    let template = match kind {
        Kind::Static | Kind::Crawl => return page.serve_static(request.headers()),
        Kind::Plain => return html(page.identity.body.clone()).into_response(),
        Kind::Token => &page.token,
        Kind::New => &page.new,
    };
    let (body, token) = template.render(SERIAL.fetch_add(1, Ordering::Relaxed));
    ([(TOKEN_HEADER, token)], html(body.into())).into_response()
}

async fn serve_form(request: Request) -> impl IntoResponse {
    let trust = request.headers().get("doorward-trust").map(|trust| [(TRUST_HEADER, trust.clone())]);
    (trust, html(Bytes::from_static(FORM.as_bytes())))
}

fn html(body: Bytes) -> impl IntoResponse {
    ([(CONTENT_TYPE, const { HeaderValue::from_static("text/html; charset=utf-8") })], body)
}

const MODIFIED: HeaderValue = HeaderValue::from_static("Fri, 01 Jan 2021 00:00:00 GMT");

const FORM: &str = r#"<!doctype html><html><head><title>Contact</title></head><body>
<form id="contact-form" method="post" action="/contact"><input name="email"><textarea name="message"></textarea>
<input name="phone" class="private"><input type="file" name="attachment"><button>Send</button></form>
</body></html>"#;
