//! The conversation with the authority.

use std::time::Duration;

use anyhow::Context;
use instant_acme::{
    Account, AuthorizationStatus, ChallengeType, Identifier, NewAccount, NewOrder, Order, OrderStatus,
    RetryPolicy,
};

use super::AcmeSettings;
use super::storage::Storage;

/// The stored account, or a new one.
pub async fn account(settings: &AcmeSettings, storage: &Storage) -> anyhow::Result<Account> {
    crate::crypto::provider();
    let stored = storage.copies(ACCOUNT).await;
    if let Some(credentials) = stored.iter().flatten().find_map(|text| serde_json::from_str(text).ok()) {
        return Ok(Account::builder()?.from_credentials(credentials).await?);
    }
    let contact = settings.email.as_ref().map(|email| format!("mailto:{}", email.trim()));
    let contact = contact.as_deref();
    let new = NewAccount {
        contact: contact.as_slice(),
        terms_of_service_agreed: true,
        only_return_existing: false,
    };
    let (account, credentials) =
        Account::builder()?.create(&new, settings.directory.to_string(), None).await?;
    storage.put(ACCOUNT, &serde_json::to_string(&credentials)?).await?;
    Ok(account)
}

/// Whether the authority no longer knows the account, so that another must be made.
pub fn is_account_gone(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(instant_acme::Error::Api(problem))
        if problem.r#type.as_deref() == Some("urn:ietf:params:acme:error:accountDoesNotExist"))
}

/// Gets a key and its chain in PEM, by whichever challenge reaches this site. `publish` is given each answer,
/// and returns once every replica would give it.
pub async fn certificate<Published: Future<Output = anyhow::Result<()>>>(
    account: &Account,
    host: &str,
    publish: impl Fn(String) -> Published,
) -> anyhow::Result<String> {
    let mut faults = Vec::new();
    for (kind, name) in [(ChallengeType::TlsAlpn01, "tls-alpn-01"), (ChallengeType::Http01, "http-01")] {
        let mut order = account.new_order(&NewOrder::new(&[Identifier::Dns(host.to_owned())])).await?;
        match prove(&mut order, kind, &publish).await? {
            Ok(()) => return Ok(order.finalize().await? + &order.poll_certificate(&POLLING).await?),
            Err(fault) => faults.push(format!("{name}: {fault}")),
        }
    }
    Err(NotProven(faults.join("; ")).into())
}

/// The inner error is the authority's verdict.
async fn prove<Published: Future<Output = anyhow::Result<()>>>(
    order: &mut Order,
    kind: ChallengeType,
    publish: &impl Fn(String) -> Published,
) -> anyhow::Result<Result<(), String>> {
    let mut authorizations = order.authorizations();
    let mut authorization = authorizations.next().await.context("the order has no authorization")??;
    if authorization.status == AuthorizationStatus::Pending {
        let Some(mut challenge) = authorization.challenge(kind) else {
            return Ok(Err("not offered".to_owned()));
        };
        publish(challenge.key_authorization().as_str().to_owned()).await?;
        challenge.set_ready().await?;
    }
    match order.poll_ready(&POLLING).await {
        Ok(OrderStatus::Ready) => return Ok(Ok(())),
        Err(error) if order.state().status != OrderStatus::Invalid => return Err(error.into()),
        _ => {}
    }
    let mut authorizations = order.authorizations();
    let mut authorization = authorizations.next().await.context("the order has no authorization")??;
    let problem =
        authorization.refresh().await?.challenges.iter().find_map(|challenge| challenge.error.as_ref());
    Ok(Err(problem.and_then(|problem| problem.detail.clone()).unwrap_or_else(|| "it failed".to_owned())))
}

#[derive(Debug, thiserror::Error)]
#[error("the authority did not find this server at the host's port 443 or 80 ({0})")]
pub struct NotProven(String);

pub const ACCOUNT: &str = "account.json";
const POLLING: RetryPolicy = RetryPolicy::new().backoff(1.5).timeout(Duration::from_mins(1));
