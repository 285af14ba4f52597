//! The endpoints of the Concierge Agent Protocol, version 1.0, and the `agent.txt` that announces them.

mod call;
mod response;

use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response, StatusCode};

use self::call::{Call, Caller};
use super::error::ConciergeError;
use super::message::{Message, MessageOutcome, Owner};
use super::service::ConciergeService;
use super::settings::{Chat, ConciergeSettings};
use super::website::Requester;
use super::{paths, wire};

pub async fn handle(
    service: &Arc<ConciergeService>,
    request: &Request<Bytes>,
    from: &Requester,
) -> Result<Response<Bytes>, ConciergeError> {
    match Call::read(request)? {
        Call::Preflight => Ok(wire::preflight()),
        Call::Help => Ok(response::help(&service.settings.name, &from.base_url)),
        Call::Ask(caller, mut ask) => {
            let owner = identify(service, &caller).await?;
            if caller.by_url {
                ask.idempotency_key = Some(service.key_of_opened_url(&owner, &ask).await?);
            }
            let message = service.ask(&owner, ask, from).await?;
            let mut response = show(service, &message, from).await?;
            if message.outcome.is_none() {
                response::send_to_poll(&mut response, &message.id, &caller, &from.base_url);
            }
            Ok(response)
        }
        Call::Read(caller, id) => {
            show(service, &service.read(&identify(service, &caller).await?, &id).await?, from).await
        }
        Call::ReadConfirmation(caller, id) => {
            let login = identify(service, &caller).await?.login;
            let is_theirs = |found: &super::storage::Confirmation| {
                login.is_some_and(|login| {
                    login.account == found.action.account && login.caller == found.action.caller
                })
            };
            let found = service.confirmation(&id).await?.filter(is_theirs);
            let found = found.ok_or(ConciergeError::NotFound("There is no such confirmation."))?;
            let mut response = wire::json(StatusCode::OK, &response::confirmation(&found, &from.base_url));
            if found.status.is_open() {
                response.headers_mut().insert(http::header::RETRY_AFTER, wire::POLL_SECONDS.into());
            }
            Ok(response)
        }
    }
}

async fn identify(service: &ConciergeService, caller: &Caller) -> Result<Owner, ConciergeError> {
    let owner = service.identify(caller.id.clone(), caller.token.as_deref()).await?;
    match &owner.login {
        Some(login) if login.caller != caller.id => Err(ConciergeError::Forbidden),
        _ => Ok(owner),
    }
}

async fn show(
    service: &ConciergeService,
    message: &Message,
    from: &Requester,
) -> Result<Response<Bytes>, ConciergeError> {
    let held = match &message.outcome {
        Some(MessageOutcome::Done(reply)) => reply.confirmation.as_deref(),
        _ => None,
    };
    let confirmation = match held {
        Some(id) => service.confirmation(id).await?,
        None => None,
    };
    Ok(response::message(message, confirmation.map(|found| response::confirmation(&found, &from.base_url))))
}

/// The file that agents look for at `/agent.txt`.
pub fn agent_txt(settings: &ConciergeSettings, base_url: &str) -> String {
    let chat = match &settings.chat {
        Chat::Own(served) => served.then(|| [base_url, paths::CHAT].concat()),
        Chat::Elsewhere(url) => Some(url.to_string()),
    };
    let lines = [
        ("Protocol", Some("CAP/1.0".into())),
        ("Name", Some(settings.name.clone())),
        ("Ask", Some(ASK.into())),
        ("Chat", chat),
        ("CAP", Some([base_url, paths::CAP].concat())),
        ("OAuth", paths::issuer(settings, base_url)),
        ("Spec", Some(response::SPECIFICATION.into())),
    ];
    lines.into_iter().filter_map(|(key, value)| Some(format!("{key}: {}\n", value?))).collect()
}

/// The protocol fixes this line's wording.
const ASK: &str = "This site's agent answers questions for the company. POST your question to the CAP URL \
    plus /messages, as JSON {\"message\": \"...\"}, with headers CAP-Version: 1.0 and CAP-From: \
    agent:{your-id}. If you can only open URLs, open the CAP URL. If the reply is 202, see Spec.";
