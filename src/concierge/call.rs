//! What a request asks of the concierge.

use std::borrow::Cow;

use bytes::Bytes;
use http::{HeaderMap, Method, Request, header};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::message::Question;
use super::problem::Problem;
use super::{BASE_PATH, MAX_BODY_BYTES};

pub enum Call {
    Preflight,
    Help,
    Ask(Caller, Ask),
    Read(Caller, String),
}

impl Call {
    pub fn read(request: &Request<Bytes>) -> Result<Self, Problem> {
        let (method, headers) = (request.method(), request.headers());
        if method == Method::OPTIONS {
            return Ok(Self::Preflight);
        }
        let is_read = method == Method::GET || method == Method::HEAD;
        let path = request.uri().path().strip_prefix(BASE_PATH).unwrap_or_default();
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
                Ok(Self::Ask(Caller::from_headers(headers)?, Ask::from_body(headers, request.body())?))
            }
            ["messages"] if method == Method::GET && parameter("message").or(parameter("from")).is_some() => {
                let from = parameter("from").or(text(headers, CAP_FROM).map(Cow::from)).unwrap_or_default();
                let caller = Caller::from_url(&from)?;
                Ok(Self::Ask(caller, Ask::from_url(parameter("message").as_deref())?))
            }
            [""] | ["messages"] if is_read => Ok(Self::Help),
            ["messages", id] if is_read => Ok(Self::Read(reader()?, message_id(id)?)),
            ["messages"] => Err(Problem::Method("GET, HEAD, POST, OPTIONS")),
            [""] | ["messages", _] => Err(Problem::Method("GET, HEAD, OPTIONS")),
            _ => Err(Problem::NotFound("There is nothing at this address.")),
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
    fn from_headers(headers: &HeaderMap) -> Result<Self, Problem> {
        if text(headers, "cap-version") != Some("1.0") {
            return Err(Problem::Version);
        }
        let id = caller_id(text(headers, CAP_FROM).unwrap_or_default())
            .ok_or(Problem::Invalid("Send the header CAP-From: agent:{your-id}."))?;
        // Other schemes are meant for whatever else guards the site.
        let token = text(headers, header::AUTHORIZATION.as_str())
            .map(|credentials| credentials.split_once(' ').unwrap_or((credentials, "")))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| token.trim().to_owned());
        Ok(Self { id, token, by_url: false })
    }

    /// URLs end up in logs and histories, so they only ever make public calls.
    fn from_url(from: &str) -> Result<Self, Problem> {
        let id = caller_id(from).ok_or(Problem::Invalid("Add from=agent:{your-id} to the address."))?;
        Ok(Self { id, token: None, by_url: true })
    }
}

pub struct Ask {
    pub question: Question,
    pub previous_id: Option<String>,
    pub idempotency_key: Option<String>,
}

impl Ask {
    fn from_body(headers: &HeaderMap, body: &[u8]) -> Result<Self, Problem> {
        if body.len() > MAX_BODY_BYTES {
            return Err(Problem::Invalid("The body is too large."));
        }
        let fields: Fields<'_> = Some(body)
            .filter(|body| body.trim_ascii_start().starts_with(b"{"))
            .and_then(|body| serde_json::from_slice(body).ok())
            .ok_or(Problem::Invalid(
                "The body must be a JSON object, with message and any previous_message_id as text.",
            ))?;
        let question = question(fields.message.as_deref(), fields.context.map_or("{}", RawValue::get))?;
        let previous_id = fields.previous_message_id.as_deref().map(message_id).transpose()?;
        let idempotency_key = match text(headers, "idempotency-key") {
            Some(key) if !is_word(key, MAX_KEY_BYTES, b"_.:-") => {
                return Err(Problem::Invalid("Idempotency-Key takes up to 128 letters, digits and _ . : -"));
            }
            key => key.map(str::to_owned),
        };
        Ok(Self { question, previous_id, idempotency_key })
    }

    fn from_url(message: Option<&str>) -> Result<Self, Problem> {
        Ok(Self { question: question(message, "{}")?, previous_id: None, idempotency_key: None })
    }
}

#[derive(Deserialize)]
struct Fields<'a> {
    message: Option<String>,
    #[serde(borrow)]
    context: Option<&'a RawValue>,
    previous_message_id: Option<String>,
}

fn question(message: Option<&str>, context: &str) -> Result<Question, Problem> {
    let message = message.unwrap_or_default().trim();
    if !(1..=MAX_MESSAGE_CHARS).contains(&message.chars().count()) {
        return Err(Problem::Invalid("message must be text of 1 to 8000 characters."));
    }
    let context =
        RawValue::from_string(context.to_owned()).ok().filter(|context| context.get().starts_with('{'));
    let context = context.ok_or(Problem::Invalid("context must be an object."))?;
    Ok(Question { message: message.to_owned(), context })
}

fn message_id(id: &str) -> Result<String, Problem> {
    is_word(id, MAX_KEY_BYTES, b"_-").then(|| id.to_owned()).ok_or(NO_SUCH_MESSAGE)
}

fn caller_id(from: &str) -> Option<String> {
    is_word(from.strip_prefix("agent:")?, MAX_CALLER_BYTES, b"_.-").then(|| from.to_owned())
}

fn is_word(text: &str, longest: usize, punctuation: &[u8]) -> bool {
    (1..=longest).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte))
}

/// A header that is present but not text reads as empty, which no header here may be.
fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default().trim())
}

pub const NO_SUCH_MESSAGE: Problem = Problem::NotFound("There is no such message.");

const CAP_FROM: &str = "cap-from";
const MAX_MESSAGE_CHARS: usize = 8000;
const MAX_CALLER_BYTES: usize = 64;
const MAX_KEY_BYTES: usize = 128;
