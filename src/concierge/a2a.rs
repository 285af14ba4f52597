//! A2A 1.0 over JSON-RPC, and the card that announces it. A question is a task, and a thread is a context.

use std::sync::Arc;

use a2a::{
    A2AError, Artifact, GetTaskRequest, JsonRpcId, JsonRpcRequest, JsonRpcResponse, Part, PartContent, Role,
    SendMessageRequest, SendMessageResponse, Task, TaskState, TaskStatus, methods,
};
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::ConciergeError;
use super::message::{Ask, Channel, Message, MessageOutcome, Owner, Question, Resolution, is_id};
use super::paths::{self, LoginPath};
use super::service::ConciergeService;
use super::settings::ConciergeSettings;
use super::website::Requester;
use super::wire;
use crate::store::random_token;

pub async fn handle(
    service: &Arc<ConciergeService>,
    request: &Request<Bytes>,
    from: &Requester,
) -> Result<Response<Bytes>, ConciergeError> {
    match *request.method() {
        Method::OPTIONS => return Ok(wire::preflight()),
        Method::POST if request.body().len() > wire::MAX_BODY_BYTES => {
            return Err(ConciergeError::Invalid("The body is too large."));
        }
        Method::POST => {}
        _ => return Err(ConciergeError::Method("POST, OPTIONS")),
    }
    let owner = service.identify(from.caller(Channel::A2a), wire::bearer_token(request.headers())).await?;
    let version = wire::header_text(request.headers(), "a2a-version");
    let (id, outcome) = match serde_json::from_slice::<JsonRpcRequest>(request.body()) {
        Ok(call) => (call.id.clone(), dispatch(service, &owner, call, version, from).await),
        Err(cause) if cause.is_data() => {
            (JsonRpcId::Null, Err(A2AError::invalid_request(cause.to_string()).into()))
        }
        Err(cause) => (JsonRpcId::Null, Err(A2AError::parse_error(cause.to_string()).into())),
    };
    let answer = match outcome {
        Ok(result) => JsonRpcResponse::success(id, result),
        Err(CallError::Protocol(error)) => JsonRpcResponse::error(id, error.to_jsonrpc_error()),
        Err(CallError::Http(error)) => return Err(error),
    };
    Ok(wire::json(StatusCode::OK, &json!(answer)))
}

pub fn card(settings: &ConciergeSettings, base_url: &str) -> String {
    let mut card = json!({
        "name": settings.name,
        "description": format!("Answers questions for {base_url}."),
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [a2a::AgentInterface::new([base_url, paths::A2A].concat(), a2a::TRANSPORT_PROTOCOL_JSONRPC)],
        "capabilities": { "streaming": false, "pushNotifications": false },
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain", "application/json"],
        "skills": [{
            "id": "ask",
            "name": "Answer a question",
            "description": "Answers a question in plain words about this site and what it offers.",
            "tags": ["questions", "search", "support"],
        }],
    });
    if settings.issues_tokens() {
        let flow = json!({
            "deviceAuthorizationUrl": LoginPath::DeviceAuthorization.url(base_url),
            "tokenUrl": LoginPath::Token.url(base_url),
            "scopes": { "read": "Ask about the person's account." },
        });
        card["securitySchemes"] =
            json!({ "login": { "oauth2SecurityScheme": { "flows": { "deviceCode": flow } } } });
    } else if let Some(issuer) = settings.outside_issuer() {
        let scheme = json!({ "scheme": "Bearer", "description": format!("An access token from {issuer}.") });
        card["securitySchemes"] = json!({ "login": { "httpAuthSecurityScheme": scheme } });
    }
    format!("{card:#}\n")
}

enum CallError {
    Protocol(A2AError),
    /// What A2A leaves to HTTP's statuses.
    Http(ConciergeError),
}

impl From<A2AError> for CallError {
    fn from(error: A2AError) -> Self {
        Self::Protocol(error)
    }
}

impl From<ConciergeError> for CallError {
    fn from(error: ConciergeError) -> Self {
        match error {
            ConciergeError::NotFound(text) => A2AError::new(a2a::error_code::TASK_NOT_FOUND, text).into(),
            ConciergeError::Invalid(text) => A2AError::invalid_params(text).into(),
            ConciergeError::Conflict(text) => A2AError::unsupported_operation(text).into(),
            _ => Self::Http(error),
        }
    }
}

async fn dispatch(
    service: &Arc<ConciergeService>,
    owner: &Owner,
    call: JsonRpcRequest,
    version: Option<&str>,
    from: &Requester,
) -> Result<Value, CallError> {
    // Before 1.0, methods had names like `message/send` and no header was sent.
    let version = version.unwrap_or(if call.method.contains('/') { "0.3" } else { a2a::VERSION });
    if !version.starts_with(a2a::VERSION) {
        return Err(A2AError::version_not_supported(version).into());
    }
    let error = match call.method.as_str() {
        methods::SEND_MESSAGE => {
            let message = send(service, owner, parameters(call.params)?, from).await?;
            return Ok(json!(SendMessageResponse::Task(task(message))));
        }
        methods::GET_TASK => {
            return Ok(json!(task(
                service.read(owner, &parameters::<GetTaskRequest>(call.params)?.id).await?
            )));
        }
        methods::CANCEL_TASK => {
            let id = parameters::<GetTaskRequest>(call.params)?.id;
            A2AError::task_not_cancelable(&service.read(owner, &id).await?.id)
        }
        method if method.contains("PushNotification") => A2AError::push_notification_not_supported(),
        // Callers are not told apart by proof, so only its id may lead to a task.
        method if methods::is_valid(method) => {
            A2AError::unsupported_operation("Use SendMessage and GetTask.")
        }
        method => A2AError::method_not_found(method),
    };
    Err(error.into())
}

async fn send(
    service: &Arc<ConciergeService>,
    owner: &Owner,
    request: SendMessageRequest,
    from: &Requester,
) -> Result<Message, CallError> {
    let sent = request.message;
    let text = sent.parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n");
    if text.is_empty() && !sent.parts.is_empty() {
        return Err(A2AError::content_type_not_supported().into());
    }
    let context = sent.parts.iter().find_map(|part| match &part.content {
        PartContent::Data(data) if data.is_object() => Some(data.to_string()),
        _ => None,
    });
    let question = Question::new(&text, context.as_deref().unwrap_or("{}"))?;
    let [task_id, context_id] = [sent.task_id, sent.context_id].map(|id| id.filter(|id| !id.is_empty()));
    // Whoever knows a context's id can go on with its thread.
    if context_id.as_ref().is_some_and(|id| !is_id(id) || id.len() < MIN_CONTEXT_ID_BYTES) {
        return Err(ConciergeError::Invalid(
            "A contextId must be unguessable, such as a UUID. Leave it out to get one.",
        )
        .into());
    }
    let previous = match (task_id, &context_id) {
        (Some(id), _) => Some(service.read(owner, &id).await?),
        (None, Some(id)) => service
            .database()
            .await?
            .messages
            .last_in_context(owner, id)
            .await
            .map_err(ConciergeError::from)?,
        (None, None) => None,
    };
    let (previous_id, inherited) = previous.map(|previous| (previous.id, previous.context_id)).unzip();
    let context_id =
        inherited.flatten().or(context_id).unwrap_or_else(|| format!("ctx_{}", random_token::<18>()));
    let waits = request.configuration.is_none_or(|wishes| wishes.return_immediately != Some(true));
    let ask = Ask {
        previous_id,
        context_id: Some(context_id),
        waits,
        accepts_items: true,
        ..Ask::new(Channel::A2a, question)
    };
    Ok(service.ask(owner, ask, from).await?)
}

fn task(message: Message) -> Task {
    let (state, note, artifacts) = match &message.outcome {
        None => (TaskState::Working, None, None),
        Some(MessageOutcome::Done(reply)) => {
            let items = (!reply.items.is_empty()).then(|| Part::data(json!({ "items": reply.items })));
            let parts = [Part::text(reply.whole_text())].into_iter().chain(items).collect();
            let artifact = Artifact {
                artifact_id: "reply".into(),
                name: None,
                description: None,
                parts,
                metadata: None,
                extensions: None,
            };
            (TaskState::Completed, None, Some(vec![artifact]))
        }
        Some(failure @ MessageOutcome::Failed { message, .. }) => {
            let state = if failure.resolution() == Resolution::LoginRequired {
                TaskState::AuthRequired
            } else {
                TaskState::Failed
            };
            (state, Some(a2a::Message::new(Role::Agent, vec![Part::text(message)])), None)
        }
    };
    let status = TaskStatus { state, message: note, timestamp: message.touched.to_string().parse().ok() };
    Task {
        id: message.id,
        context_id: message.context_id.unwrap_or_default(),
        status,
        artifacts,
        history: None,
        metadata: None,
    }
}

fn parameters<T: DeserializeOwned>(params: Option<Value>) -> Result<T, A2AError> {
    serde_json::from_value(params.unwrap_or_default())
        .map_err(|cause| A2AError::invalid_params(cause.to_string()))
}

const MIN_CONTEXT_ID_BYTES: usize = 20;
