//! One page of a site, as a person and as an agent sees it.

mod assets;
mod links;

use anyhow::{Context, bail, ensure};
use axum::Form;
use axum::extract::Query;
use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header};
use serde::{Deserialize, Serialize};
use url::Url;

use super::frame::{self, Chosen, Frame};
use crate::config::{Backend, SiteConfig};
use crate::identity::{Agent, Category, Trust, Visitor};
use crate::page;
use crate::pipeline::{Fetch, FetchError, MAX_REDIRECTS, OriginClient, Site, VerdictMode, redirect_target};
use assets::Assets;

/// The empty form, or the page that a link inside a preview leads to.
pub(super) async fn offer(chosen: Chosen, Query(link): Query<links::Followed>) -> Response {
    match link.path() {
        Some(path) => show(chosen, Form(PreviewQuery { path })).await,
        None => respond(Preview { frame: chosen.frame(), path: "/", views: None, fault: None }),
    }
}

/// A POST, so that a link on another site cannot make doorward fetch anything.
pub(super) async fn show(chosen: Chosen, Form(wanted): Form<PreviewQuery>) -> Response {
    let (views, fault) = match Views::fetch(chosen.site(), wanted.path.trim()).await {
        Ok(views) => (Some(views), None),
        Err(fault) => (None, Some(format!("{fault:#}"))),
    };
    respond(Preview { frame: chosen.frame(), path: &wanted.path, views, fault })
}

#[derive(Deserialize)]
pub(super) struct PreviewQuery {
    path: String,
}

#[derive(Serialize)]
struct Preview<'a> {
    frame: Frame<'a>,
    path: &'a str,
    views: Option<Views>,
    fault: Option<String>,
}

fn respond(preview: Preview<'_>) -> Response {
    let mut response = frame::respond("preview.html", preview);
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(FRAMES_POLICY));
    response
}

#[derive(Default, Serialize)]
struct Views {
    status: String,
    person: String,
    /// Why an agent gets nothing, if it does not.
    refusal: Option<String>,
    agent: String,
    markdown: Option<String>,
}

impl Views {
    async fn fetch(site: &Site, typed: &str) -> anyhow::Result<Self> {
        let (origin, asked) = (site.origin()?, public_url(&site.config, typed)?);
        let (url, page) = as_person(origin, asked.clone()).await?;
        let (status, kind) = (page.status(), content_type(&page));
        let mut views = Self { status: status.to_string(), ..Self::default() };
        let copy = match as_agent(site, &asked, "text/html").await {
            Ok(copy) => Some(copy),
            Err(FetchError::Failed(fault)) => return Err(fault),
            Err(FetchError::Refused(refusal)) => {
                let handling = site.config.treatment(&Visitor::Agent(assistant()), asked.path()).handling;
                let rule =
                    refusal.rule.map(|rule| format!(" ({})", site.config.policy(handling).policy[rule]));
                views.refusal = Some(format!("{}{}", refusal.reason.name(), rule.unwrap_or_default()));
                None
            }
        };
        if !page::is_html(kind) {
            ensure!(copy.is_none(), "The origin answers {status} with `{kind}`, which is not HTML.");
            return Ok(views);
        }
        if copy.is_some() && site.config.markdown {
            let markdown = as_agent(site, &asked, "text/markdown").await.ok();
            views.markdown = markdown.filter(|copy| !page::is_html(content_type(copy))).as_ref().map(text);
        }
        let assets = Assets::fetch(origin, &url, &text(&page)).await?;
        let site = site.config.name.clone();
        super::off_thread(move || {
            let shown = |page| assets.embed(&links::redirect(&text(page), &url, &site)?);
            views.person = shown(&page)?;
            if let Some(copy) = &copy {
                views.agent = format!("{}<style>{}</style>", shown(copy)?, include_str!("marks.css"));
            }
            Ok(views)
        })
        .await
    }
}

/// Where visitors would find what was typed. Its host only ever becomes a `Host` header.
fn public_url(site: &SiteConfig, typed: &str) -> anyhow::Result<Url> {
    let upstream = match &site.backend {
        Backend::Origin(upstreams) => upstreams[0].authority(),
        Backend::ForwardAuth(_) => "localhost".to_owned(),
    };
    let host = site.hosts.iter().find(|host| !host.starts_with('*')).unwrap_or(&upstream);
    let base = site.public_url.clone().unwrap_or_else(|| format!("http://{host}"));
    let url = Url::parse(&base)?.join(typed).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.context("Give a path such as /pricing, or a page's whole URL.")
}

/// What the origin sends, and where from, following redirects while they stay on the host.
async fn as_person(origin: &OriginClient, mut url: Url) -> anyhow::Result<(Url, http::Response<Bytes>)> {
    for _ in 0..=MAX_REDIRECTS {
        let response = origin.get(&url, HeaderMap::new(), MAX_PAGE_BYTES).await?;
        match redirect_target(&url, &response)? {
            Some(target) => url = target,
            None => return Ok((url, response)),
        }
    }
    bail!("The origin redirects more than {MAX_REDIRECTS} times.")
}

/// What an agent gets that types the URL. Nothing is charged.
async fn as_agent(site: &Site, url: &Url, accept: &'static str) -> Result<http::Response<Bytes>, FetchError> {
    let headers = HeaderMap::from_iter([(header::ACCEPT, HeaderValue::from_static(accept))]);
    let fetch = Fetch { agent: &assistant(), mode: VerdictMode::Preview, headers: &headers };
    Ok(fetch.follow(site, url.clone()).await?.1)
}

fn assistant() -> Agent {
    Agent { name: "preview".into(), category: Category::Assistant, trust: Trust::Claimed, address: None }
}

fn content_type(response: &http::Response<Bytes>) -> &str {
    response.headers().get(header::CONTENT_TYPE).and_then(|label| label.to_str().ok()).unwrap_or_default()
}

fn text(response: &http::Response<Bytes>) -> String {
    page::text(response.body(), content_type(response)).into()
}

const MAX_PAGE_BYTES: usize = 4 << 20;

/// A `srcdoc` frame inherits it, so the page inside can load only what was embedded in it.
const FRAMES_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline' data:; img-src data:; font-src data:; \
    form-action 'self'; frame-ancestors 'none'; base-uri 'none'";
