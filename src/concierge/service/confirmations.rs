//! Holds an action back until the account's holder approves it, and then has it carried out once.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::timeout;

use super::{ABANDONED_AFTER, ConciergeService, persist};
use crate::concierge::error::ConciergeError;
use crate::concierge::message::{Login, MessageOutcome, Reply, is_id};
use crate::concierge::paths;
use crate::concierge::storage::{Confirmation, ConfirmationStatus, HeldAction};
use crate::concierge::webhook::{ProposedAction, WebhookAnswer, WebhookCall};

impl ConciergeService {
    /// One that has been `working` for longer than the webhook may take was left by a process that died.
    pub async fn confirmation(&self, id: &str) -> Result<Option<Confirmation>, ConciergeError> {
        let (confirmations, now) = (&self.database().await?.confirmations, Timestamp::now());
        let mut found = if is_id(id) { confirmations.find(id, now).await? } else { None };
        if let Some(found) = found.as_mut().filter(|found| found.status == ConfirmationStatus::Working)
            && (now.duration_since(found.touched) - ABANDONED_AFTER).as_secs_f64()
                > self.settings.webhook_timeout.as_secs_f64()
        {
            found.status = ConfirmationStatus::Failed;
            found.result =
                Some("The concierge was interrupted. The action may or may not have happened.".into());
        }
        Ok(found)
    }

    /// Has the webhook carry out an approved action, unless another request has begun to.
    pub async fn carry_out(self: &Arc<Self>, held: Confirmation) -> Result<(), ConciergeError> {
        use ConfirmationStatus::{Done, Failed, Pending, Working};
        let call = WebhookCall::confirming(
            self.settings.webhook().ok_or(ConciergeError::Unavailable)?,
            &held.action,
        );
        let reservation = self.webhook_calls.reserve(call.bytes())?;
        if !self.database.confirmations.advance(&held.id, (Pending, Working), None, Timestamp::now()).await? {
            return Ok(());
        }
        let service = self.clone();
        let acting = tokio::spawn(async move {
            let (status, result) = match call.make(&service.client, &service.settings).await {
                WebhookAnswer::NoReply(message) => (Done, message.unwrap_or("Done.".into())),
                WebhookAnswer::Ended(MessageOutcome::Done(reply)) => (Done, reply.text),
                WebhookAnswer::Ended(MessageOutcome::Failed { message, .. }) => (Failed, message),
                WebhookAnswer::Held(..) => (Failed, "The site asked for another confirmation.".into()),
            };
            let confirmations = &service.database.confirmations;
            persist(|| confirmations.advance(&held.id, (Working, status), Some(&result), Timestamp::now()))
                .await;
            drop(reservation);
        });
        let _ = timeout(self.settings.wait, acting).await;
        Ok(())
    }

    pub(super) async fn hold(
        &self,
        reply: Reply,
        action: ProposedAction,
        login: Option<Login>,
        base_url: &str,
    ) -> MessageOutcome {
        let Login { account, caller, .. } = match login {
            _ if self.settings.login.is_none() => {
                tracing::warn!("the webhook asks for a confirmation, which needs [site.concierge.login]");
                return MessageOutcome::failed(
                    "That needs a confirmation, which this concierge cannot take.",
                );
            }
            None => return MessageOutcome::login_required(),
            Some(Login { may_write: false, .. }) => {
                let message = "This login may only read. Log in again with the scope write.".into();
                return MessageOutcome::Failed { code: "write_required".into(), message };
            }
            Some(login) => login,
        };
        let ProposedAction { summary, authorization_details } = action;
        let action = HeldAction { account, caller, summary, authorization_details };
        let Ok(id) =
            self.database.confirmations.hold(&action, Timestamp::now()).await.map_err(ConciergeError::from)
        else {
            return MessageOutcome::failed("The concierge could not keep that for a confirmation.");
        };
        let lead = if reply.text.is_empty() { &action.summary } else { &reply.text };
        let text = format!(
            "{lead}\n\nIt is done only once the account's holder approves it at {base_url}{}{id}",
            paths::CONFIRMATION
        );
        MessageOutcome::Done(Reply { text, confirmation: Some(id), ..reply })
    }
}
