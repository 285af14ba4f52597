//! The MCP server, over Streamable HTTP. It keeps no session, so any replica can answer any request.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::{Body, to_bytes};
use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, Request, Response, StatusCode};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::error::ConciergeError;
use super::message::{Ask, Channel, MessageOutcome, Owner, Question, Reply, Resolution};
use super::service::ConciergeService;
use super::settings::ConciergeSettings;
use super::website::Requester;
use super::{paths, wire};
use crate::approval::is_same_origin;
use crate::discovery::{PROTECTED_RESOURCE, well_known};
use crate::page;

pub async fn handle(
    service: Arc<ConciergeService>,
    request: Request<Bytes>,
    from: Requester,
) -> Result<Response<Bytes>, ConciergeError> {
    // Otherwise a page on any site could read this one through its visitor's browser.
    if request.headers().contains_key(http::header::ORIGIN)
        && !is_same_origin(request.headers(), request.uri(), Some(&from.base_url))
    {
        return Err(ConciergeError::CrossOrigin);
    }
    let challenge = service.settings.has_logins().then(|| challenge(&from.base_url)).flatten();
    let ask_to_log_in = |error| {
        let mut response = wire::error(error);
        if let Some(challenge) = challenge.clone() {
            response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
        }
        response
    };
    let owner = match service.identify(from.caller(Channel::Mcp), wire::bearer_token(request.headers())).await
    {
        Err(ConciergeError::Unauthorized) => return Ok(ask_to_log_in(ConciergeError::Unauthorized)),
        identified => identified?,
    };
    let tools = Arc::new(Tools { service, from, owner, needs_login: AtomicBool::new(false) });
    let config =
        StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
    let config = config.disable_allowed_hosts().with_max_request_body_bytes(wire::MAX_BODY_BYTES);
    let handler = tools.clone();
    let server = StreamableHttpService::new(
        move || Ok(handler.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let (mut head, body) = server.handle(request.map(Body::from)).await.into_parts();
    let body = to_bytes(Body::new(body), usize::MAX).await.map_err(|_| ConciergeError::Unavailable)?;
    if challenge.is_some() && tools.needs_login.load(Ordering::Relaxed) {
        // It is this status that makes a client start a login.
        return Ok(ask_to_log_in(ConciergeError::LoginRequired));
    }
    head.headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(Response::from_parts(head, body))
}

/// RFC 9728.
pub fn resource_metadata(settings: &ConciergeSettings, base_url: &str) -> Response<Bytes> {
    let metadata = json!({
        "resource": ([base_url, paths::MCP].concat()),
        "resource_name": settings.name,
        "authorization_servers": [paths::issuer(settings, base_url)],
        "scopes_supported": settings.scopes(),
        "bearer_methods_supported": ["header"],
    });
    wire::json(StatusCode::OK, &metadata)
}

fn challenge(base_url: &str) -> Option<HeaderValue> {
    let metadata = well_known(&[base_url, paths::MCP].concat(), PROTECTED_RESOURCE);
    format!("Bearer resource_metadata=\"{metadata}\"").try_into().ok()
}

/// The server, for one request.
struct Tools {
    service: Arc<ConciergeService>,
    from: Requester,
    owner: Owner,
    needs_login: AtomicBool,
}

#[derive(Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case")]
enum ToolCall {
    Search { query: String, limit: Option<usize> },
    ReadPage { url: String },
    Ask { question: Option<String>, message_id: Option<String> },
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        let name = &self.service.settings.name;
        let mut instructions = format!(
            "{name} answers for {}. Use these tools rather than crawling the site.",
            self.from.base_url
        );
        if !self.from.policy.guidelines.is_empty() {
            instructions.push_str("\n\nThe site's guidelines for agents:");
            self.from
                .policy
                .guidelines
                .iter()
                .for_each(|guideline| _ = write!(instructions, "\n- {guideline}"));
        }
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("doorward", env!("CARGO_PKG_VERSION")).with_title(name))
            .with_instructions(instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.offered()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !self.offered().iter().any(|tool| tool.name == call.name) {
            return Err(ErrorData::invalid_params("There is no such tool.", None));
        }
        let call = json!({ "name": call.name, "arguments": call.arguments.unwrap_or_default() });
        let result = match serde_json::from_value(call) {
            Ok(ToolCall::Search { query, limit }) => self.search(&query, limit).await,
            Ok(ToolCall::ReadPage { url }) => self.read_page(&url).await,
            Ok(ToolCall::Ask { question, message_id }) => self.ask(question, message_id).await,
            Err(cause) => Err(anyhow::anyhow!("The arguments are not valid: {cause}.")),
        };
        Ok(result
            .unwrap_or_else(|cause| CallToolResult::error(vec![ContentBlock::text(cause.to_string())]))
            .into())
    }
}

impl Tools {
    fn offered(&self) -> Vec<Tool> {
        let text = |description| json!({ "type": "string", "description": description });
        let tool = |name, description, read_only, required: &[&str], properties: Value| {
            let schema =
                [("type", json!("object")), ("properties", properties), ("required", json!(required))];
            let schema: serde_json::Map<_, _> =
                schema.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
            Tool::new(name, description, schema)
                .with_annotations(ToolAnnotations::new().read_only(read_only).open_world(false))
        };
        let limit =
            json!({ "type": "integer", "minimum": 1, "maximum": MAX_RESULTS, "default": DEFAULT_RESULTS });
        let search = tool(
            "search",
            "Searches the site's pages by their words. Returns the best passage of each page found, with its URL.",
            true,
            &["query"],
            json!({ "query": text("A few words, or a question."), "limit": limit }),
        );
        let read_page = tool(
            "read_page",
            "Returns one of the site's pages as Markdown. The site's policy and limits for agents apply.",
            true,
            &["url"],
            json!({ "url": text("The page's URL or path.") }),
        );
        let ask = tool(
            "ask",
            "Asks the site's concierge a question. To follow up, also send the message_id of its last answer. \
            If it is still working, send that message_id alone a few seconds later.",
            self.service.settings.webhook().is_none(),
            &[],
            json!({ "question": text("The question, in plain words."), "message_id": text("From an earlier answer.") }),
        );
        let has_pages = self.service.website().home().is_some();
        [self.service.index.as_ref().map(|_| search), has_pages.then_some(read_page), Some(ask)]
            .into_iter()
            .flatten()
            .collect()
    }

    async fn search(&self, query: &str, limit: Option<usize>) -> anyhow::Result<CallToolResult> {
        let (service, query) = (&self.service, Question::new(query, "{}")?.message);
        let index = service.index.as_ref().ok_or(ConciergeError::Unavailable)?;
        if self.owner.login.is_none() && service.settings.requires_login() {
            self.needs_login.store(true, Ordering::Relaxed);
            return Err(ConciergeError::LoginRequired.into());
        }
        service.throttle.spend(&self.owner.caller, self.from.address)?;
        let quotes = index
            .search(&query, &self.from.base_url, limit.unwrap_or(DEFAULT_RESULTS).clamp(1, MAX_RESULTS))
            .await?;
        service.count(
            Channel::Mcp,
            if quotes.is_empty() { Resolution::Unanswered } else { Resolution::Answered },
        );
        let (text, results) =
            (if quotes.is_empty() { index.no_answer() } else { "" }, json!({ "results": quotes }));
        Ok(success(
            Reply { text: text.into(), quotes, ..Reply::default() }.whole_text().trim(),
            Some(results),
        ))
    }

    async fn read_page(&self, written: &str) -> anyhow::Result<CallToolResult> {
        let (home, agent) =
            (Url::parse(&self.from.base_url)?, self.from.agent.as_ref().ok_or(ConciergeError::Unavailable)?);
        let url = home
            .join(written.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.host() == home.host());
        let url = url.ok_or(ConciergeError::Invalid("Only this site's own pages can be read."))?;
        let response = self.service.website().read_as(agent, url).await?;
        anyhow::ensure!(response.status().is_success(), "The site answers {}.", response.status());
        let content_type = wire::header_text(response.headers(), CONTENT_TYPE.as_str()).unwrap_or_default();
        let is_text = content_type.starts_with("text/")
            || content_type.contains("json")
            || content_type.contains("xml");
        anyhow::ensure!(is_text, "That is not a page, but a file of the type {content_type}.");
        Ok(success(&page::text(response.body(), content_type), None))
    }

    async fn ask(&self, question: Option<String>, earlier: Option<String>) -> anyhow::Result<CallToolResult> {
        let message = match (question, earlier) {
            (None, None) => anyhow::bail!("Send a question."),
            (None, Some(id)) => self.service.read(&self.owner, &id).await?,
            (Some(question), previous_id) => {
                let ask = Ask { previous_id, ..Ask::new(Channel::Mcp, Question::new(&question, "{}")?) };
                self.service.ask(&self.owner, ask, &self.from).await?
            }
        };
        let (status, reply) = match &message.outcome {
            None => ("working", "The concierge is still working on it.".to_owned()),
            Some(MessageOutcome::Done(reply)) => ("done", reply.whole_text()),
            Some(failure @ MessageOutcome::Failed { code, message }) => {
                let needs_login =
                    failure.resolution() == Resolution::LoginRequired && self.owner.login.is_none();
                self.needs_login.store(needs_login, Ordering::Relaxed);
                anyhow::bail!("{message} ({code})");
            }
        };
        let text = format!("{reply}\n\nmessage_id: {}", message.id);
        Ok(success(&text, Some(json!({ "status": status, "reply": reply, "message_id": message.id }))))
    }
}

fn success(text: &str, structured: Option<Value>) -> CallToolResult {
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = structured;
    result
}

const DEFAULT_RESULTS: usize = 5;
const MAX_RESULTS: usize = 10;
