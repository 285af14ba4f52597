//! What a CAP request asks of the concierge.

use bytes::Bytes;
use http::{HeaderMap, Method, Request};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::concierge::error::ConciergeError;
use crate::concierge::message::{Ask, Channel, Question, is_caller_id, is_id};
use crate::concierge::paths;
use crate::concierge::wire::{MAX_BODY_BYTES, bearer_token, header_text};

pub enum Call {
    Preflight,
    Help,
    Ask(Caller, Ask),
    Read(Caller, String),
    ReadConfirmation(Caller, String),
}

impl Call {
    pub fn read(request: &Request<Bytes>) -> Result<Self, ConciergeError> {
        let (method, headers) = (request.method(), request.headers());
        if method == Method::OPTIONS {
            return Ok(Self::Preflight);
        }
        let is_read = method == Method::GET || method == Method::HEAD;
        let path = request.uri().path().strip_prefix(paths::CAP).unwrap_or_default();
        let parameter = |name: &str| {
            let query = request.uri().query().unwrap_or_default().as_bytes();
            form_urlencoded::parse(query).find(|(key, _)| key == name).map(|(_, value)| value)
        };
        let reader = || match parameter("from") {
            Some(from) if !headers.contains_key(CAP_FROM) => Caller::from_url(&from),
            _ => Caller::from_headers(headers),
        };

        match *path.trim_matches('/').split('/').collect::<Vec<_>>() {
            ["messages"] if method == Method::POST => {
                Ok(Self::Ask(Caller::from_headers(headers)?, ask_in_body(headers, request.body())?))
            }
            ["messages"] if method == Method::GET && parameter("message").or(parameter("from")).is_some() => {
                let from = parameter("from").or(header_text(headers, CAP_FROM).map(Into::into));
                let caller = Caller::from_url(&from.unwrap_or_default())?;
                let question = Question::new(&parameter("message").unwrap_or_default(), "{}")?;
                let accepts_items =
                    parameter("accept").is_some_and(|kinds| kinds.split(',').any(|kind| kind == ITEMS));
                Ok(Self::Ask(caller, Ask { accepts_items, ..Ask::new(Channel::Cap, question) }))
            }
            [""] | ["messages"] if is_read => Ok(Self::Help),
            ["messages", id] if is_read => Ok(Self::Read(reader()?, id.to_owned())),
            ["confirmations", id] if is_read => Ok(Self::ReadConfirmation(reader()?, id.to_owned())),
            ["messages"] => Err(ConciergeError::Method("GET, HEAD, POST, OPTIONS")),
            [""] | ["messages" | "confirmations", _] => Err(ConciergeError::Method("GET, HEAD, OPTIONS")),
            _ => Err(ConciergeError::NotFound("There is nothing at this address.")),
        }
    }
}

/// Who the request says it is from.
pub struct Caller {
    /// `agent:{id}`: a label, not proof.
    pub id: String,
    pub token: Option<String>,
    /// Whether the caller can only open URLs, and so needs its id in any URL it is sent to.
    pub by_url: bool,
}

impl Caller {
    fn from_headers(headers: &HeaderMap) -> Result<Self, ConciergeError> {
        if header_text(headers, "cap-version") != Some("1.0") {
            return Err(ConciergeError::Version);
        }
        let id = header_text(headers, CAP_FROM).filter(|id| is_caller_id(id));
        let id = id.ok_or(ConciergeError::Invalid("Send the header CAP-From: agent:{your-id}."))?;
        Ok(Self { id: id.to_owned(), token: bearer_token(headers).map(str::to_owned), by_url: false })
    }

    /// URLs end up in logs and histories, so they only ever make public calls.
    fn from_url(from: &str) -> Result<Self, ConciergeError> {
        let caller = is_caller_id(from).then(|| Self { id: from.to_owned(), token: None, by_url: true });
        caller.ok_or(ConciergeError::Invalid("Add from=agent:{your-id} to the address."))
    }
}

fn ask_in_body(headers: &HeaderMap, body: &[u8]) -> Result<Ask, ConciergeError> {
    if body.len() > MAX_BODY_BYTES {
        return Err(ConciergeError::Invalid("The body is too large."));
    }
    let fields: MessageFields<'_> = Some(body)
        .filter(|body| body.trim_ascii_start().starts_with(b"{"))
        .and_then(|body| serde_json::from_slice(body).ok())
        .ok_or(ConciergeError::Invalid(
            "The body must be a JSON object, with message and any previous_message_id as text, and any accept as a list.",
        ))?;
    let question =
        Question::new(&fields.message.unwrap_or_default(), fields.context.map_or("{}", RawValue::get))?;
    let key = header_text(headers, "idempotency-key");
    if key.is_some_and(|key| !is_id(key)) {
        return Err(ConciergeError::Invalid("Idempotency-Key takes up to 128 letters, digits and _ . : -"));
    }
    Ok(Ask {
        previous_id: fields.previous_message_id,
        idempotency_key: key.map(str::to_owned),
        accepts_items: fields.accept.into_iter().flatten().any(|kind| kind == ITEMS),
        ..Ask::new(Channel::Cap, question)
    })
}

#[derive(Deserialize)]
struct MessageFields<'a> {
    message: Option<String>,
    #[serde(borrow)]
    context: Option<&'a RawValue>,
    previous_message_id: Option<String>,
    accept: Option<Vec<String>>,
}

const CAP_FROM: &str = "cap-from";
const ITEMS: &str = "items";
