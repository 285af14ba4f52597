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
        struct Wanted {
            site: Option<String>,
        }
        let Query(wanted) = Query::<Wanted>::try_from_uri(&head.uri).map_err(IntoResponse::into_response)?;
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
    PAGES.respond(StatusCode::OK, template, values).map(Body::from)
}

static PAGES: LazyLock<Templates> = LazyLock::new(|| {
    Templates::new(&[
        ("admin.css", include_str!("pages/admin.css")),
        ("base.html", include_str!("pages/base.html")),
        ("lists.html", include_str!("pages/lists.html")),
        ("overview.html", include_str!("pages/overview.html")),
        ("preview.html", include_str!("pages/preview.html")),
        ("questions.html", include_str!("pages/questions.html")),
        ("traffic.html", include_str!("pages/traffic.html")),
        ("undeclared.html", include_str!("pages/undeclared.html")),
    ])
});
