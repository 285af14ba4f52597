//! Fetching from a site's own upstream, and from nowhere else.

use std::time::Duration;

use anyhow::{Context, bail};
use bytes::Bytes;
use http::uri::Authority;
use http::{StatusCode, header};
use url::{Position, Url};

use crate::config::Upstream;
use crate::fetch::{http_client, read_body};

pub(super) struct Origin {
    client: reqwest::Client,
    /// The scheme and authority that every request is sent to.
    address: String,
    /// Sent in place of the public host, as the proxy would.
    host: Option<Authority>,
}

impl Origin {
    pub(super) fn new(upstream: &Upstream, host: Option<Authority>) -> reqwest::Result<Self> {
        let client = http_client().no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
        let client = match upstream {
            Upstream::Tcp { tls: true, .. } => client,
            // A bare image may have no root certificates to load.
            _ => client.tls_certs_only([]),
        };
        let (client, address) = match upstream {
            Upstream::Unix(socket) => (client.unix_socket(socket.as_path()), "http://localhost".to_owned()),
            Upstream::Tcp { .. } => (client, upstream.to_string()),
        };
        Ok(Self { client: client.build()?, address, host })
    }

    /// Asks the upstream for a public URL, following redirects while they stay on its host.
    pub(super) async fn get(&self, mut url: Url, max_bytes: usize) -> anyhow::Result<Fetched> {
        for _ in 0..=MAX_REDIRECTS {
            let public_host = &url[Position::BeforeHost..Position::AfterPort];
            let request = self
                .client
                .get(format!("{}{}", self.address, &url[Position::BeforePath..Position::AfterQuery]))
                .header(header::HOST, self.host.as_ref().map_or(public_host, Authority::as_str))
                .header("x-forwarded-host", public_host)
                .header(header::ACCEPT, "text/html, */*;q=0.8")
                .header("x-forwarded-proto", url.scheme());
            let response = request.send().await.context("The origin did not answer")?;
            let text_of = |name| response.headers().get(name).and_then(|value| value.to_str().ok());

            if let Some(location) = text_of(header::LOCATION).filter(|_| response.status().is_redirection()) {
                url = on_same_host(&url, location).with_context(|| {
                    format!("The origin redirects to {location}, which is not on this site.")
                })?;
                continue;
            }
            let content_type = text_of(header::CONTENT_TYPE).unwrap_or_default().to_owned();
            let status = response.status();
            let body = read_body(response, max_bytes).await.context("The origin's answer cannot be read")?;
            return Ok(Fetched { url, status, content_type, body: body.into() });
        }
        bail!("The origin redirects more than {MAX_REDIRECTS} times.")
    }
}

pub(super) struct Fetched {
    pub url: Url,
    pub status: StatusCode,
    pub content_type: String,
    pub body: Bytes,
}

/// Where `reference` leads from `page`, unless it leaves the host.
pub(super) fn on_same_host(page: &Url, reference: &str) -> Option<Url> {
    let url = page.join(reference).ok()?;
    (matches!(url.scheme(), "http" | "https") && url.host() == page.host()).then_some(url)
}

const MAX_REDIRECTS: usize = 5;
const TIMEOUT: Duration = Duration::from_secs(10);
