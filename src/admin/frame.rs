//! What the dashboard's pages share: the choice of a site, and the templates.

use std::sync::{Arc, LazyLock};

use axum::body::Body;
use axum::extract::{FromRequestParts, Query};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::request::Parts;
use serde::{Deserialize, Serialize};

use crate::config::Mode;
use crate::html::Templates;
use crate::pipeline::{Pipeline, Site, Snapshot};

/// The site that `?site=` names, or else the first.
#[derive(Clone)]
pub(super) struct Chosen {
    snapshot: Arc<Snapshot>,
    number: usize,
}

impl Chosen {
    pub(super) fn site(&self) -> &Site {
        &self.snapshot.sites[self.number]
    }

    pub(super) fn frame(&self) -> Frame<'_> {
        let site = &self.site().config;
        Frame {
            site: &site.name,
            sites: self.snapshot.sites.iter().map(|site| site.config.name.as_str()).collect(),
            query: form_urlencoded::Serializer::new(String::new()).append_pair("site", &site.name).finish(),
            shadow: site.mode == Mode::Shadow,
        }
    }
}

impl FromRequestParts<Arc<Pipeline>> for Chosen {
    type Rejection = Response;

    async fn from_request_parts(head: &mut Parts, pipeline: &Arc<Pipeline>) -> Result<Self, Response> {
        #[derive(Deserialize)]
        struct SiteQuery {
            site: Option<String>,
        }
        let Query(wanted) =
            Query::<SiteQuery>::try_from_uri(&head.uri).map_err(IntoResponse::into_response)?;
        let snapshot = pipeline.current();
        let is_wanted = |site: &Site| wanted.site.as_ref().is_none_or(|name| *name == site.config.name);
        match snapshot.sites.iter().position(is_wanted) {
            Some(number) => Ok(Self { snapshot, number }),
            None => Err((StatusCode::NOT_FOUND, "No site has that name.\n").into_response()),
        }
    }
}

/// What `base.html` shows around a page.
#[derive(Serialize)]
pub(super) struct Frame<'a> {
    site: &'a str,
    sites: Vec<&'a str>,
    /// Keeps a link on this site.
    query: String,
    shadow: bool,
}

pub(super) fn respond(template: &str, values: impl Serialize) -> Response {
    respond_with_script(template, values, None)
}

pub(super) fn respond_with_script(template: &str, values: impl Serialize, script: Option<&str>) -> Response {
    let mut page = PAGES.respond(StatusCode::OK, template, values);
    script.into_iter().for_each(|script| crate::html::allow_script(&mut page, script));
    page.map(Body::from)
}

pub(super) const LIVE_SCRIPT: &str = include_str!("pages/live.js");

static PAGES: LazyLock<Templates> = LazyLock::new(|| {
    Templates::new(&[
        ("admin.css", include_str!("pages/admin.css")),
        ("base.html", include_str!("pages/base.html")),
        ("lists.html", include_str!("pages/lists.html")),
        ("overview.html", include_str!("pages/overview.html")),
        ("live.js", LIVE_SCRIPT),
        ("people_first.html", include_str!("pages/people_first.html")),
        ("preview.html", include_str!("pages/preview.html")),
        ("questions.html", include_str!("pages/questions.html")),
        ("traffic.html", include_str!("pages/traffic.html")),
        ("usage.html", include_str!("pages/usage.html")),
        ("undeclared.html", include_str!("pages/undeclared.html")),
    ])
});
