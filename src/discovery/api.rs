//! The interfaces that a site lists for programs: what each document names, down to methods and paths.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use http::Method;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::endpoint::{AUTHORIZATION_SERVER, PROTECTED_RESOURCE, well_known};
use super::openapi::OpenApi;
use super::{AgentsJson, DiscoveryFile, agent_txt};
use crate::diagnostic::SpannedNode;
use crate::policy::Api;

/// What an entry of the policy's `api` or a document names.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ApiListing {
    /// The requests that an agent is invited to send.
    pub operations: Vec<ApiOperation>,
    /// Documents that name more.
    pub documents: Vec<ApiDocument>,
}

/// The documents that have been read, with what each names.
pub type ApiListings = BTreeMap<ApiDocument, Arc<ApiListing>>;

/// Requests of one method and shape.
#[derive(Debug, Clone, PartialEq)]
pub struct ApiOperation {
    /// `None` for any.
    pub(crate) method: Option<Method>,
    /// `None` if it is on the host of the document that names it.
    pub(crate) host: Option<String>,
    /// Decoded, with `{placeholders}`.
    pub(crate) path: String,
    /// The only query that it takes, which may be empty. `None` for any.
    pub(crate) query: Option<String>,
}

/// Where a document is, and how to read it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ApiDocument {
    /// Its format.
    pub format: ApiFormat,
    /// `None` if it was named by its path.
    pub host: Option<String>,
    /// Its path and query.
    pub target: String,
}

/// The formats that name endpoints.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ApiFormat {
    /// With the ids of the operations that count, if not all do.
    OpenApi(Option<BTreeSet<String>>),
    /// An A2A card.
    AgentCard,
    /// CAP's `agent.txt`.
    AgentTxt,
    /// `agents.json`.
    AgentsJson,
    /// An OAuth server's metadata (RFC 8414).
    AuthorizationServer,
    /// What an MCP server says of its OAuth servers (RFC 9728).
    ProtectedResource,
}

impl ApiListing {
    /// The endpoint itself, and the documents that tell the rest.
    pub(crate) fn of_api(api: &Api) -> Self {
        let mut reader = ListingBuilder::at(None, "/");
        let endpoint = api.endpoint.trim();
        let Some(url) = reader.resolve(endpoint) else { return reader.listing };
        let exact = reader.locate(None, &url);
        reader
            .listing
            .operations
            .push(ApiOperation { query: Some(url.query().unwrap_or("").into()), ..exact });
        match api.kind.as_str() {
            "openapi" => reader.document(ApiFormat::OpenApi(None), endpoint),
            "a2a" if url.path().ends_with(".json") => reader.document(ApiFormat::AgentCard, endpoint),
            "a2a" => {
                let card = url.join(DiscoveryFile::AgentCard.path());
                card.iter().for_each(|card| reader.document(ApiFormat::AgentCard, card.as_str()));
            }
            _ => {
                // Clients try the endpoint's own metadata, then the host's.
                for resource in [url.as_str(), &url[..url::Position::BeforePath]] {
                    reader.document(ApiFormat::ProtectedResource, &well_known(resource, PROTECTED_RESOURCE));
                }
            }
        }
        reader.listing
    }

    /// The metadata of an OAuth server.
    pub(crate) fn of_issuer(issuer: &str) -> Self {
        let mut reader = ListingBuilder::at(None, "/");
        reader.issuer(issuer);
        reader.listing
    }
}

impl ApiDocument {
    /// The discovery files that name endpoints, at their usual paths.
    pub fn of_file(file: DiscoveryFile) -> Option<Self> {
        let format = match file {
            DiscoveryFile::AgentTxt => ApiFormat::AgentTxt,
            DiscoveryFile::AgentsJson => ApiFormat::AgentsJson,
            DiscoveryFile::AgentCard => ApiFormat::AgentCard,
            _ => return None,
        };
        Some(Self { format, host: None, target: file.path().to_owned() })
    }

    /// What the document names, or why `text` is not one.
    pub fn read(&self, text: &str) -> Result<ApiListing, String> {
        let text = text.trim_start_matches('\u{feff}');
        let json = || serde_json::from_str(text).map_err(|cause| format!("it is not valid JSON: {cause}"));
        let mut reader = ListingBuilder::at(self.host.as_deref(), &self.target);
        match &self.format {
            ApiFormat::OpenApi(only) => reader.openapi(&OpenApi::parse(text)?, only.as_ref()),
            ApiFormat::AgentCard => reader.agent_card(&json()?),
            ApiFormat::AgentTxt => reader.agent_txt(text),
            ApiFormat::AgentsJson => {
                let root = SpannedNode::from_json(text, &mut Vec::new()).ok_or("it is not valid JSON")?;
                reader.agents_json(&AgentsJson::check(&root, &mut Vec::new()));
            }
            ApiFormat::AuthorizationServer => reader.authorization_server(&json()?),
            ApiFormat::ProtectedResource => {
                let metadata: Value = json()?;
                items(&metadata["authorization_servers"])
                    .filter_map(Value::as_str)
                    .for_each(|url| reader.issuer(url));
            }
        }
        match reader.listing.operations.len() {
            ..=MAX_OPERATIONS => Ok(reader.listing),
            _ => Err(format!("it names more than {MAX_OPERATIONS} operations")),
        }
    }

    /// Whether a site may well have no such document, since nothing promised it.
    pub fn is_optional(&self) -> bool {
        !matches!(self.format, ApiFormat::OpenApi(_) | ApiFormat::AgentCard)
    }
}

impl fmt::Display for ApiOperation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method.as_ref().map_or("*", Method::as_str), self.path)?;
        self.query.iter().filter(|query| !query.is_empty()).try_for_each(|query| write!(f, "?{query}"))
    }
}

/// Collects what one document names, relative to its own URL.
struct ListingBuilder {
    base: Option<Url>,
    listing: ApiListing,
}

impl ListingBuilder {
    fn at(host: Option<&str>, target: &str) -> Self {
        let base = format!("http://{}{target}", host.unwrap_or(UNNAMED_HOST)).parse().ok();
        Self { base, listing: ApiListing::default() }
    }

    fn openapi(&mut self, document: &OpenApi, only: Option<&BTreeSet<String>>) {
        let counts = |id: Option<&str>| only.is_none_or(|ids| id.is_some_and(|id| ids.contains(id)));
        for operation in document.operations().filter(|operation| counts(operation.id())) {
            operation.urls.iter().for_each(|url| self.operation(Some(operation.method.clone()), url));
        }
    }

    /// Cards before A2A 1.0 have their interfaces at the top and in `additionalInterfaces`.
    fn agent_card(&mut self, card: &Value) {
        let listed = items(&card["supportedInterfaces"]).chain(items(&card["additionalInterfaces"]));
        for interface in listed.chain([card]) {
            let Some(url) = interface["url"].as_str() else { continue };
            let keys = ["protocolBinding", "transport", "preferredTransport"];
            match keys.iter().find_map(|key| interface[key].as_str()).unwrap_or("JSONRPC") {
                "JSONRPC" => self.operation(Some(Method::POST), url),
                "HTTP+JSON" => {
                    let tenant = interface["tenant"].as_str().map(|tenant| format!("/{tenant}"));
                    let version = if interface.get("protocolBinding").is_some() { "" } else { "/v1" };
                    let base = [url.trim_end_matches('/'), &tenant.unwrap_or_default(), version].concat();
                    A2A_PATHS.iter().for_each(|path| self.operation(None, &[&base, *path].concat()));
                }
                _ => {}
            }
        }
    }

    fn agent_txt(&mut self, text: &str) {
        let Some(base) = agent_txt::value(text, "CAP") else { return };
        for (method, path) in CAP_OPERATIONS {
            self.operation(Some(method), &[base.trim_end_matches('/'), path].concat());
        }
        agent_txt::value(text, "OAuth").into_iter().for_each(|issuer| self.issuer(issuer));
    }

    fn agents_json(&mut self, file: &AgentsJson) {
        file.tools.iter().for_each(|tool| self.operation(Some(tool.method.clone()), &tool.endpoint));
        let mut sources = BTreeMap::<_, BTreeSet<_>>::new();
        for operation in &file.operations {
            sources.entry(&operation.source).or_default().insert(operation.id.clone());
        }
        sources.into_iter().for_each(|(source, ids)| self.document(ApiFormat::OpenApi(Some(ids)), source));
    }

    fn issuer(&mut self, issuer: &str) {
        self.document(ApiFormat::AuthorizationServer, &well_known(issuer, AUTHORIZATION_SERVER));
        let openid = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        self.document(ApiFormat::AuthorizationServer, &openid);
    }

    /// The page on which a person signs in and consents is not among them.
    fn authorization_server(&mut self, metadata: &Value) {
        for (method, key) in OAUTH_OPERATIONS {
            metadata[key].as_str().into_iter().for_each(|url| self.operation(Some(method.clone()), url));
        }
    }

    fn operation(&mut self, method: Option<Method>, written: &str) {
        if self.listing.operations.len() <= MAX_OPERATIONS
            && let Some(url) = self.resolve(written)
        {
            self.listing.operations.push(self.locate(method, &url));
        }
    }

    /// Agents must be able to read a document that they are sent to.
    fn document(&mut self, format: ApiFormat, written: &str) {
        let Some(url) = self.resolve(written) else { return };
        let read = self.locate(Some(Method::GET), &url);
        let host = url.host_str().filter(|host| *host != UNNAMED_HOST).map(str::to_owned);
        let target = url[url::Position::BeforePath..url::Position::AfterQuery].to_owned();
        self.listing.documents.push(ApiDocument { format, host, target });
        self.listing.operations.push(ApiOperation { query: Some(url.query().unwrap_or("").into()), ..read });
    }

    fn resolve(&self, written: &str) -> Option<Url> {
        let url = self.base.as_ref()?.join(written).ok().filter(|_| written.len() <= MAX_URL_BYTES)?;
        matches!(url.scheme(), "http" | "https" | "ws" | "wss").then_some(url)
    }

    fn locate(&self, method: Option<Method>, url: &Url) -> ApiOperation {
        let own_host = self.base.as_ref().and_then(Url::host_str);
        ApiOperation {
            method,
            host: url.host_str().filter(|&host| Some(host) != own_host).map(str::to_owned),
            path: percent_decode_str(url.path()).decode_utf8_lossy().into_owned(),
            // `/?rest_route=/orders` is not the whole of `/`.
            query: url.query().filter(|query| !query.contains('{')).map(str::to_owned),
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

const UNNAMED_HOST: &str = "site.invalid";
const MAX_OPERATIONS: usize = 50_000;
const MAX_URL_BYTES: usize = 2048;

const A2A_PATHS: [&str; 8] = [
    "/message:send",
    "/message:stream",
    "/tasks",
    "/tasks/{id}",
    "/tasks/{id}/pushNotificationConfigs",
    "/tasks/{id}/pushNotificationConfigs/{config}",
    "/extendedAgentCard",
    "/card",
];

const CAP_OPERATIONS: [(Method, &str); 5] = [
    (Method::GET, ""),
    (Method::GET, "/messages"),
    (Method::POST, "/messages"),
    (Method::GET, "/messages/{id}"),
    (Method::GET, "/confirmations/{id}"),
];

const OAUTH_OPERATIONS: [(Method, &str); 6] = [
    (Method::POST, "device_authorization_endpoint"),
    (Method::POST, "pushed_authorization_request_endpoint"),
    (Method::POST, "registration_endpoint"),
    (Method::POST, "token_endpoint"),
    (Method::POST, "revocation_endpoint"),
    (Method::GET, "jwks_uri"),
];
