//! The page on which an account's holder approves an action that the webhook holds back.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use jiff::Timestamp;
use serde_json::json;

use super::error::ConciergeError;
use super::service::ConciergeService;
use super::session::require_person;
use super::storage::ConfirmationStatus::{Denied, Pending};
use super::website::Requester;
use super::{pages, paths, wire};

pub async fn handle(
    service: &Arc<ConciergeService>,
    request: &Request<Bytes>,
    from: &Requester,
) -> Result<Response<Bytes>, ConciergeError> {
    let person = match require_person(service, request, from).await? {
        Ok(person) => person,
        Err(response) => return Ok(response),
    };
    let id = request.uri().path().strip_prefix(paths::CONFIRMATION).unwrap_or_default();
    let held = service.confirmation(id).await?.filter(|held| held.action.account == person.account);
    let held =
        held.ok_or(ConciergeError::NotFound("The account that you are signed in to has no such request."))?;
    if request.method() != Method::POST {
        let values = json!({
            "name": service.settings.name,
            "person": person,
            "status": held.status,
            "summary": held.action.summary,
            "caller": held.action.caller,
            "result": held.result,
        });
        return Ok(pages::show(StatusCode::OK, "confirm.html", values));
    }
    match wire::field(request.body(), "decision").as_deref() {
        _ if held.status != Pending => {}
        Some("approve") => service.carry_out(held).await?,
        Some("deny") => {
            _ = service
                .database()
                .await?
                .confirmations
                .advance(id, (Pending, Denied), None, Timestamp::now())
                .await?
        }
        _ => return Err(ConciergeError::Invalid("Choose Approve or Deny.")),
    }
    Ok(pages::redirect(&[paths::base_path(&from.base_url), paths::CONFIRMATION, id].concat()))
}
