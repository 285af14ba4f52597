//! The look and the safety rules shared by every page that doorward itself shows.
//!
//! Pages load nothing from elsewhere, run no script but their own, and every value in them is escaped.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::{self, HeaderName, HeaderValue};
use http::{Response, StatusCode};
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use serde::Serialize;

/// Compiled Jinja templates, which may extend `layout.html`.
///
/// The layout has the blocks `title`, `style` (more CSS), `head`, `width` (`narrow` or `wide`),
/// `nav` and `main`. Its classes are listed in `style.css`. `message.html` is a whole page, of a
/// `title`, a `text` and an optional `link`.
pub struct Templates(Result<Environment<'static>, String>);

impl Templates {
    /// Compiles `(name, source)` pairs. A faulty template is reported when a page is rendered.
    pub fn new(sources: &[(&'static str, &'static str)]) -> Self {
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| AutoEscape::Html);
        environment.add_filter("thousands", thousands);
        let added = SHARED
            .iter()
            .chain(sources)
            .try_for_each(|(name, source)| environment.add_template(name, source));
        Self(added.map(|()| environment).map_err(|error| error.to_string()))
    }

    pub fn render(&self, name: &str, values: impl Serialize) -> Result<String, RenderError> {
        let environment = self.0.as_ref().map_err(|message| RenderError(message.clone()))?;
        let page = environment.get_template(name).and_then(|template| template.render(Serde(values)));
        page.map_err(|error| RenderError(error.to_string()))
    }

    /// The rendered page with [`page_headers`], or a 500 if the template is faulty.
    pub fn respond(&self, status: StatusCode, name: &str, values: impl Serialize) -> Response<Bytes> {
        let (status, page) = match self.render(name, values) {
            Ok(page) => (status, page),
            Err(error) => {
                tracing::error!("{error}");
                (StatusCode::INTERNAL_SERVER_ERROR, "doorward could not show this page.".to_owned())
            }
        };
        let mut response = Response::new(Bytes::from(page));
        *response.status_mut() = status;
        response.headers_mut().extend(page_headers());
        response
    }
}

/// Lets a page run the `script` that its template includes, ask its own origin, and send a form that may
/// redirect anywhere.
pub fn allow_script(page: &mut Response<Bytes>, script: &str) {
    let digest =
        BASE64_STANDARD.encode(ring::digest::digest(&ring::digest::SHA256, script.trim_end().as_bytes()));
    let policy = CONTENT_SECURITY_POLICY
        .replace("form-action 'self'", &format!("connect-src 'self'; script-src 'sha256-{digest}'"));
    if let Ok(policy) = policy.try_into() {
        page.headers_mut().insert(header::CONTENT_SECURITY_POLICY, policy);
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot render a page: {0}")]
pub struct RenderError(String);

/// Headers that keep a page out of caches, frames and other sites' hands, and let it run no script.
pub fn page_headers() -> [(HeaderName, HeaderValue); 7] {
    [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        // Under `no-referrer`, browsers would send `Origin: null` with the page's own forms.
        (header::REFERRER_POLICY, "same-origin"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ]
    .map(|(name, value)| (name, HeaderValue::from_static(value)))
}

/// The template filter that writes 1234567 as `1,234,567`.
fn thousands(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

const SHARED: [(&str, &str); 3] = [
    ("layout.html", include_str!("layout.html")),
    ("message.html", include_str!("message.html")),
    ("style.css", include_str!("style.css")),
];

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; \
    form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_escaped_whatever_the_template_is_called() {
        let source =
            r#"{% extends "layout.html" %}{% block main %}{{ text }} {{ count|thousands }}{% endblock %}"#;
        let values = json!({ "text": "<script>\"", "count": 1234567 });
        let page = Templates::new(&[("page", source)]).render("page", values).unwrap();
        assert!(page.contains("&lt;script&gt;&quot; 1,234,567"));
        assert!(!page.contains("<script"));
    }

    #[test]
    fn a_faulty_template_is_a_500() {
        let response = Templates::new(&[("page", "{% if %}")]).respond(StatusCode::OK, "page", ());
        assert_eq!(response.status(), StatusCode::INTERNAL_SERVER_ERROR);
    }
}
