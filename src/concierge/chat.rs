//! The page on which people ask the concierge. It is one form, and needs no script.

use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use serde_json::{Value, json};

use super::error::ConciergeError;
use super::message::{Ask, Channel, Login, MessageOutcome, Owner, Question, Resolution, ThreadTurn};
use super::service::{ConciergeService, MAX_EARLIER_TURNS};
use super::session::{sign_in_url, signed_in};
use super::website::Requester;
use super::wire::field;
use super::{pages, paths};

pub async fn handle(
    service: &Arc<ConciergeService>,
    request: &Request<Bytes>,
    from: &Requester,
) -> Result<Response<Bytes>, ConciergeError> {
    let is_question = pages::is_submission(request, &from.base_url)?;
    // Public questions can be answered while the site does not say who is signed in.
    let person = signed_in(service, request, from).await.unwrap_or_default();
    let caller = Channel::Chat.name().to_owned();
    let login = person.as_ref().map(|person| Login {
        account: person.account.clone(),
        caller: caller.clone(),
        may_write: true,
    });
    let (owner, base_path) = (Owner { caller, login }, paths::base_path(&from.base_url));
    let own_path = [base_path, paths::CHAT].concat();

    if is_question {
        let question = Question::new(&field(request.body(), "message").unwrap_or_default(), "{}");
        let question =
            question.map_err(|_| ConciergeError::Invalid("Write a question of up to 8,000 characters."))?;
        let previous_id = field(request.body(), "previous");
        let ask = Ask { previous_id, accepts_items: true, ..Ask::new(Channel::Chat, question) };
        return Ok(pages::redirect(&format!(
            "{own_path}?message={}#latest",
            service.ask(&owner, ask, from).await?.id
        )));
    }
    let (last, turns) = match field(request.uri().query().unwrap_or_default(), "message") {
        Some(id) => match service.read(&owner, &id).await {
            Ok(last) => (Some(last), service.database().await?.messages.thread(&id).await?),
            Err(ConciergeError::NotFound(_)) => {
                let text = "It has expired, or belongs to an account that you are not signed in to.";
                return Ok(pages::notice(
                    StatusCode::NOT_FOUND,
                    "This conversation is gone",
                    text,
                    Some(("Start over", &own_path)),
                ));
            }
            Err(error) => return Err(error),
        },
        None => (None, Vec::new()),
    };
    let here = request.uri().path_and_query().map_or(paths::CHAT, |target| target.as_str());
    let login = service.settings.login.as_ref().filter(|_| person.is_none());
    let values = json!({
        "name": service.settings.name,
        "home": format!("{base_path}/"),
        "action": own_path,
        "searches": service.index.is_some(),
        "person": person,
        "sign_in": login.map(|login| sign_in_url(login, &from.base_url, here)),
        "working": last.as_ref().is_some_and(|last| last.outcome.is_none()),
        "previous": last.filter(|last| last.turn < MAX_EARLIER_TURNS).map(|last| last.id),
        "turns": turns.iter().map(shown).collect::<Vec<_>>(),
    });
    Ok(pages::show(StatusCode::OK, "chat.html", values))
}

fn shown(turn: &ThreadTurn) -> Value {
    let question = &turn.question.message;
    match &turn.outcome {
        None => json!({ "question": question }),
        Some(MessageOutcome::Done(reply)) => {
            json!({ "question": question, "reply": reply, "pieces": with_links(&reply.text) })
        }
        Some(failure @ MessageOutcome::Failed { message, .. }) => {
            json!({ "question": question, "error": message, "needs_login": failure.resolution() == Resolution::LoginRequired })
        }
    }
}

/// The text in pieces, each with whether it is a web address: in CAP, links go in the text.
fn with_links(text: &str) -> Vec<(&str, bool)> {
    let mut pieces = Vec::new();
    for word in text.split_inclusive(|letter: char| letter.is_whitespace() || letter == '(') {
        let is_link = word.starts_with("https://") || word.starts_with("http://");
        let link = word.trim_end().trim_end_matches(['.', ',', ';', ':', '!', '?', '(', ')']);
        let (link, rest) = word.split_at(if is_link { link.len() } else { 0 });
        pieces.extend([(link, true), (rest, false)].into_iter().filter(|(piece, _)| !piece.is_empty()));
    }
    pieces
}
