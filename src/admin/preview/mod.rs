//! One page of a site, as a person and as an agent sees it.

mod assets;
mod origin;

use anyhow::{Context, bail, ensure};
use axum::Form;
use axum::response::Response;
use bytes::Bytes;
use http::{HeaderValue, header};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::frame::{self, Chosen, Frame};
use crate::config::{self, Backend};
use crate::gate::{self, Body, Pass, Refusal};
use crate::identity::{Agent, Category, Trust};
use crate::page::{self, PageFormat, RewriteOptions, Withhold};
use crate::pipeline::ActivePolicy;
use assets::Assets;
use origin::{Fetched, Origin};

pub(super) async fn offer(chosen: Chosen) -> Response {
    respond(Preview { frame: chosen.frame(), path: "/", views: None, fault: None })
}

/// A POST, so that a link on another site cannot make doorward fetch anything.
pub(super) async fn show(chosen: Chosen, Form(wanted): Form<Wanted>) -> Response {
    let (views, fault) = match Views::fetch(chosen.clone(), wanted.path.trim()).await {
        Ok(views) => (Some(views), None),
        Err(fault) => (None, Some(format!("{fault:#}"))),
    };
    respond(Preview { frame: chosen.frame(), path: &wanted.path, views, fault })
}

#[derive(Deserialize)]
pub(super) struct Wanted {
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
    async fn fetch(chosen: Chosen, typed: &str) -> anyhow::Result<Self> {
        let site = &chosen.site().config;
        let Backend::Origin(upstream) = &site.backend else {
            bail!("This site uses forward-auth, so doorward never sees its pages.");
        };
        let origin = Origin::new(upstream, site.upstream_host.clone())?;
        let page = origin.get(public_url(site, &upstream.authority(), typed)?, MAX_PAGE_BYTES).await?;
        let (status, kind) = (page.status, &page.content_type);
        ensure!(page::is_html(kind), "The origin answers {status} with `{kind}`, which is not HTML.");
        let assets = Assets::fetch(&origin, &page.url, &page::text(&page.body, kind)).await?;

        super::off_thread(move || {
            let book = chosen.site().policies().next().context("The site has no policy.")?;
            Self::of(&page, &assets, book, chosen.site().config.markdown)
        })
        .await
    }

    fn of(page: &Fetched, assets: &Assets, book: ActivePolicy<'_>, markdown: bool) -> anyhow::Result<Self> {
        let shown = |html: &[u8]| assets.embed(&page::text(html, &page.content_type));
        let mut views =
            Self { status: page.status.to_string(), person: shown(&page.body)?, ..Self::default() };
        match verdict(book, &page.url)? {
            Err(refusal) => {
                let rule = refusal.rule.map(|rule| format!(" ({})", book.rules.policy[rule]));
                views.refusal = Some(format!("{}{}", refusal.reason.name(), rule.unwrap_or_default()));
            }
            Ok(pass) if pass.open => views.agent = views.person.clone(),
            Ok(_) => {
                let html = shown(&agents_copy(page, book, PageFormat::Html)?)?;
                views.agent = format!("{html}<style>{}</style>", include_str!("marks.css"));
                let markdown = markdown.then(|| agents_copy(page, book, PageFormat::Markdown).ok()).flatten();
                views.markdown = markdown.map(|text| String::from_utf8_lossy(&text).into_owned());
            }
        }
        Ok(views)
    }
}

/// Where visitors would find what was typed. Its host only ever becomes a `Host` header.
fn public_url(site: &config::SiteConfig, upstream: &str, typed: &str) -> anyhow::Result<Url> {
    let host = site.hosts.iter().find(|host| !host.starts_with('*')).map_or(upstream, String::as_str);
    let base = site.public_url.clone().unwrap_or_else(|| format!("http://{host}"));
    let url = Url::parse(&base)?.join(typed).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.context("Give a path such as /pricing, or a page's whole URL.")
}

/// What the gate says to an agent that types the URL. Nothing is charged.
fn verdict(book: ActivePolicy<'_>, url: &Url) -> anyhow::Result<Result<Pass, Refusal>> {
    let (head, ()) =
        http::Request::get(&url[Position::BeforePath..Position::AfterQuery]).body(())?.into_parts();
    let request = gate::Request { head: &head, host: url.authority(), body: Body::Absent };
    let agent =
        Agent { name: "preview".into(), category: Category::Assistant, trust: Trust::Claimed, address: None };
    Ok(book.rules.gate.judge(&request, &agent, book.scope.learned(), Timestamp::now()))
}

fn agents_copy(page: &Fetched, book: ActivePolicy<'_>, format: PageFormat) -> anyhow::Result<Bytes> {
    let rewrite = |spent| {
        let options = RewriteOptions {
            url: page.url.as_str(),
            content_type: &page.content_type,
            format,
            withhold: Withhold::Denied { spent },
            ..RewriteOptions::html()
        };
        book.rules.rewriter.rewrite(&options, &page.body)
    };
    let closed = book.rules.gate.narrow_reads(&rewrite(&[])?.narrow_reads, Timestamp::now()).withhold;
    Ok(rewrite(&closed)?.body)
}

const MAX_PAGE_BYTES: usize = 4 << 20;

/// A `srcdoc` frame inherits it, so the page inside can load only what was embedded in it.
const FRAMES_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline' data:; img-src data:; font-src data:; \
    form-action 'self'; frame-ancestors 'none'; base-uri 'none'";
