//! Requests that doorward makes itself, to a site's own upstream and nowhere else.

use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header};
use url::{Position, Url};

use super::{X_FORWARDED_HOST, X_FORWARDED_PROTO};
use crate::config::{SiteConfig, Upstream};
use crate::fetch::{http_client, plain_http_client, read_body};

pub struct OriginClient {
    client: reqwest::Client,
    /// The scheme and authority that every request is sent to.
    address: String,
    /// Sent in place of the public host, as the proxy would.
    host: Option<Authority>,
}

impl OriginClient {
    pub fn new(site: &SiteConfig, upstream: &Upstream) -> anyhow::Result<Self> {
        let (client, address) = match upstream {
            Upstream::Tcp { tls: true, .. } => (http_client(), upstream.to_string()),
            Upstream::Tcp { .. } => (plain_http_client(), upstream.to_string()),
            Upstream::Unix(socket) => {
                (plain_http_client().unix_socket(socket.as_path()), "http://localhost".to_owned())
            }
        };
        // No connection is used twice, since a request may have signed it in.
        let client = client.pool_max_idle_per_host(0).no_proxy().no_gzip().timeout(TIMEOUT);
        let client = client.redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Self { client, address, host: site.upstream_host.clone() })
    }

    /// A request for a public URL, whose host only ever becomes a header. It follows no redirect.
    pub fn request(
        &self,
        method: Method,
        url: &Url,
        mut headers: HeaderMap,
    ) -> anyhow::Result<reqwest::RequestBuilder> {
        let public_host = &url[Position::BeforeHost..Position::AfterPort];
        headers.insert(header::HOST, self.host.as_ref().map_or(public_host, Authority::as_str).try_into()?);
        headers.insert(&X_FORWARDED_HOST, public_host.try_into()?);
        headers.insert(&X_FORWARDED_PROTO, url.scheme().try_into()?);
        headers.entry(header::ACCEPT).or_insert(HeaderValue::from_static("text/html, */*;q=0.8"));
        headers.entry(header::ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
        Ok(self.client.request(method, [&self.address, local_part(url)].concat()).headers(headers))
    }

    pub async fn get(
        &self,
        url: &Url,
        headers: HeaderMap,
        max_bytes: usize,
    ) -> anyhow::Result<Response<Bytes>> {
        self.get_if(url, headers, max_bytes, |_| true).await
    }

    /// The same, without the body unless the answer's headers show that it `is_wanted`.
    pub(super) async fn get_if(
        &self,
        url: &Url,
        headers: HeaderMap,
        max_bytes: usize,
        is_wanted: impl FnOnce(&HeaderMap) -> bool,
    ) -> anyhow::Result<Response<Bytes>> {
        let request = self.request(Method::GET, url, headers)?;
        let sent = request.send().await.map_err(reqwest::Error::without_url);
        let mut answer = sent.context("The origin did not answer")?;

        let mut response = Response::new(());
        (*response.status_mut(), *response.headers_mut()) =
            (answer.status(), std::mem::take(answer.headers_mut()));
        // An origin that knows only its own name redirects to that.
        let location =
            response.headers().get(header::LOCATION).and_then(|to| Url::parse(to.to_str().ok()?).ok());
        let is_internal = |to: &Url| {
            to.host() != url.host() && self.host.as_ref().is_some_and(|own| to.host_str() == Some(own.host()))
        };
        if let Some(to) = location.filter(is_internal) {
            let public = [&url[..Position::BeforePath], local_part(&to)].concat();
            response.headers_mut().insert(header::LOCATION, public.try_into()?);
        }
        if !is_wanted(response.headers()) {
            return Ok(response.map(|()| Bytes::new()));
        }
        let body = read_body(answer, max_bytes).await.context("The origin's answer cannot be read")?;
        Ok(response.map(|()| body.into()))
    }
}

/// One of the site's own files, from the first server that answers and through redirects on its host.
/// It is an error if the origin is in trouble, so that the last copy stays.
pub(super) async fn fetch_file(
    site: &SiteConfig,
    url: &Url,
    accept: &'static str,
) -> anyhow::Result<Response<Bytes>> {
    let follow = async |origin: OriginClient| {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let headers = HeaderMap::from_iter([(header::ACCEPT, HeaderValue::from_static(accept))]);
            let response = origin.get(&url, headers, MAX_FILE_BYTES).await?;
            match redirect_target(&url, &response) {
                Ok(Some(target)) => url = target,
                _ => return Ok(response),
            }
        }
        anyhow::bail!("the origin redirects more than {MAX_REDIRECTS} times")
    };
    let mut outcome = Err(anyhow::anyhow!("the site has no upstream"));
    for upstream in site.backend.upstreams() {
        outcome = follow(OriginClient::new(site, upstream)?).await;
        if outcome.is_ok() {
            break;
        }
    }
    let response = outcome?;
    let status = response.status();
    anyhow::ensure!(
        !status.is_server_error() && status != StatusCode::TOO_MANY_REQUESTS,
        "the origin answers {status}"
    );
    Ok(response)
}

/// Where a response redirects to from `url`: `None` if it does not, and an error if that leaves the host.
pub fn redirect_target<B>(url: &Url, response: &Response<B>) -> anyhow::Result<Option<Url>> {
    let location = response.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
    let follow = |location| {
        on_same_host(url, location)
            .with_context(|| format!("The origin redirects to {location}, which is not on this site."))
    };
    location.filter(|_| response.status().is_redirection()).map(follow).transpose()
}

/// Where `reference` leads from `page`, unless it leaves the host.
pub fn on_same_host(page: &Url, reference: &str) -> Option<Url> {
    let url = page.join(reference).ok()?;
    (matches!(url.scheme(), "http" | "https") && url.host() == page.host()).then_some(url)
}

pub(super) fn local_part(url: &Url) -> &str {
    &url[Position::BeforePath..Position::AfterQuery]
}

pub const MAX_REDIRECTS: usize = 5;
const TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const MAX_FILE_BYTES: usize = 16 << 20;
