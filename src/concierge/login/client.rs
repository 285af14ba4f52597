//! Who asks for a login, and for what. A client is `agent:{id}`, or the URL of its own metadata.

use std::time::Duration;

use anyhow::{Context, ensure};
use serde::Deserialize;
use url::{Host, Url};

use super::error::OAuthError::{self, Rejected};
use crate::concierge::message::is_caller_id;
use crate::concierge::service::ConciergeService;
use crate::concierge::storage::OAuthClient;
use crate::concierge::wire::field;
use crate::fetch::{http_client, read_body};
use crate::identity::is_private;

/// The client, and where it may have people sent back to.
pub struct KnownClient {
    pub client: OAuthClient,
    redirect_uris: Vec<String>,
}

impl KnownClient {
    pub async fn of(service: &ConciergeService, parameters: &[u8]) -> Result<Self, OAuthError> {
        let id =
            field(parameters, "client_id").filter(|id| id.len() <= MAX_URL_BYTES).ok_or(UNKNOWN_CLIENT)?;
        if let Some(name) = id.strip_prefix("agent:").filter(|_| is_caller_id(&id)) {
            let client = OAuthClient { name: name.to_owned(), host: None, caller: id.clone(), id };
            return Ok(Self { client, redirect_uris: Vec::new() });
        }
        let url: Url = id.parse().map_err(|_| UNKNOWN_CLIENT)?;
        let is_listed =
            service.settings.login.as_ref().is_some_and(|login| login.private_clients.contains(&url));
        let document = tokio::time::timeout(FETCH_TIMEOUT, fetch(&url, is_listed)).await;
        let known =
            document.context("it took too long").flatten().and_then(|document| document.vouch_for(id, &url));
        known.map_err(|cause| {
            tracing::info!(
                client = url.as_str(),
                cause = format!("{cause:#}"),
                "a client's metadata is of no use"
            );
            Rejected(
                "invalid_client",
                "The client's metadata cannot be fetched from a public https address, or is not valid.",
            )
        })
    }

    /// Exactly a listed one, but on any port of loopback (RFC 8252). A client that lists none runs on the
    /// person's own machine or nowhere.
    pub fn redirect(&self, written: &str) -> Option<Url> {
        let url = Url::parse(written)
            .ok()
            .filter(|url| written.len() <= MAX_URL_BYTES && url.fragment().is_none())?;
        let is_loopback =
            url.scheme() == "http" && matches!(url.host_str(), Some("127.0.0.1" | "[::1]" | "localhost"));
        let on_any_port = |listed: &String| {
            Url::parse(listed).is_ok_and(|mut listed| listed.set_port(url.port()).is_ok() && listed == url)
        };
        let is_allowed = match is_loopback {
            true => self.client.host.is_none() || self.redirect_uris.iter().any(on_any_port),
            // An app's own scheme is a domain name in reverse.
            false => {
                (url.scheme() == "https" || url.scheme().contains('.'))
                    && self.redirect_uris.iter().any(|listed| listed == written)
            }
        };
        is_allowed.then_some(url)
    }
}

/// Whether changes are asked for, and could be made: only a webhook can change anything.
pub fn wants_write(
    service: &ConciergeService,
    parameters: &[u8],
    base_url: &str,
) -> Result<bool, OAuthError> {
    // A server that names this one as its own must not be handed tokens for this site (RFC 8707).
    let is_here = |resource: &str| {
        resource.strip_prefix(base_url).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    if form_urlencoded::parse(parameters).any(|(name, resource)| name == "resource" && !is_here(&resource)) {
        return Err(Rejected("invalid_target", "Tokens from here are for this site's concierge only."));
    }
    let scope = field(parameters, "scope").unwrap_or_default();
    if !scope.split_whitespace().all(|word| matches!(word, "read" | "write" | "offline_access")) {
        return Err(Rejected("invalid_scope", "The scopes are read and write."));
    }
    Ok(service.settings.webhook().is_some() && scope.split_whitespace().any(|word| word == "write"))
}

#[derive(Deserialize)]
struct ClientDocument {
    client_id: String,
    client_name: Option<String>,
    #[serde(default)]
    redirect_uris: Vec<String>,
    cap_from: Option<String>,
}

impl ClientDocument {
    fn vouch_for(self, id: String, url: &Url) -> anyhow::Result<KnownClient> {
        ensure!(self.client_id == id, "its client_id is not its own URL");
        ensure!(self.cap_from.as_deref().is_none_or(is_caller_id), "its cap_from is not agent:{{id}}");
        let host = url.host_str().unwrap_or_default();
        let name = self.client_name.filter(|name| !name.trim().is_empty()).unwrap_or(host.to_owned());
        let name = name.chars().filter(|letter| !letter.is_control()).take(MAX_NAME_CHARS).collect();
        let caller = self.cap_from.unwrap_or_else(|| format!("agent:{host}"));
        Ok(KnownClient {
            client: OAuthClient { id, name, host: Some(host.to_owned()), caller },
            redirect_uris: self.redirect_uris,
        })
    }
}

/// Anyone can name a URL, so it must not lead into the operator's network. The connection goes to the very
/// addresses that were checked.
async fn fetch(url: &Url, is_listed: bool) -> anyhow::Result<ClientDocument> {
    let mut client = http_client().redirect(reqwest::redirect::Policy::none());
    if !is_listed {
        let is_plain = url.scheme() == "https"
            && url.port().is_none()
            && url.username().is_empty()
            && url.password().is_none();
        let Some(Host::Domain(name)) = url.host().filter(|_| is_plain) else {
            anyhow::bail!("it is not an https URL with a name and the usual port");
        };
        let addresses: Vec<_> = tokio::net::lookup_host((name, 443)).await?.collect();
        let mut each = addresses.iter().map(|address| address.ip().to_canonical());
        ensure!(
            each.all(|address| !is_private(address) && !address.is_unspecified()),
            "its address is not public"
        );
        client = client.resolve_to_addrs(name, &addresses);
    }
    let response = client.build()?.get(url.clone()).header("accept", "application/json").send().await?;
    ensure!(response.status() == http::StatusCode::OK, "it answered {}", response.status());
    serde_json::from_slice(&read_body(response, MAX_DOCUMENT_BYTES).await?)
        .ok()
        .context("it is not a client's metadata")
}

const UNKNOWN_CLIENT: OAuthError = Rejected(
    "invalid_client",
    "client_id must be agent:{your-id}, or the https URL of your client's metadata.",
);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 32 << 10;
const MAX_URL_BYTES: usize = 2048;
const MAX_NAME_CHARS: usize = 80;
