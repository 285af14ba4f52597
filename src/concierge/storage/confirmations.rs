//! Actions that wait for the account holder's approval.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::{AnyPool, Error};

use super::columns::{from_json, time, to_json};
use crate::store::random_token;

pub struct Confirmations {
    pool: AnyPool,
    site: String,
}

pub struct Confirmation {
    pub id: String,
    pub action: HeldAction,
    pub status: ConfirmationStatus,
    /// What the webhook said of it.
    pub result: Option<String>,
    pub touched: Timestamp,
    pub expires: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct HeldAction {
    pub account: String,
    pub caller: String,
    pub summary: String,
    pub authorization_details: Vec<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ConfirmationStatus {
    Pending,
    Working,
    Done,
    Failed,
    Denied,
    Expired,
}

impl ConfirmationStatus {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Working)
    }
}

impl Confirmations {
    pub(super) fn new(pool: AnyPool, site: &str) -> Self {
        Self { pool, site: site.into() }
    }

    /// Returns its id.
    pub async fn hold(&self, action: &HeldAction, now: Timestamp) -> Result<String, Error> {
        let id = format!("conf_{}", random_token::<18>());
        let insert =
            sqlx::query("INSERT INTO concierge_confirmations VALUES ($1, $2, $3, $4, 'null', $5, $6)");
        let insert = insert
            .bind(&id)
            .bind(&self.site)
            .bind(to_json(action)?)
            .bind(to_json(&ConfirmationStatus::Pending)?);
        insert.bind(now.as_millisecond()).bind((now + LIFETIME).as_millisecond()).execute(&self.pool).await?;
        Ok(id)
    }

    pub async fn find(&self, id: &str, now: Timestamp) -> Result<Option<Confirmation>, Error> {
        let select = sqlx::query_as(
            "SELECT action, status, result, touched_at, expires_at FROM concierge_confirmations WHERE site = $1 AND id = $2",
        );
        let row: Option<(String, String, String, i64, i64)> =
            select.bind(&self.site).bind(id).fetch_optional(&self.pool).await?;
        let Some((action, status, result, touched, expires)) = row else { return Ok(None) };
        let (touched, expires) = (time(touched)?, time(expires)?);
        let status = match from_json(&status)? {
            ConfirmationStatus::Pending if now >= expires => ConfirmationStatus::Expired,
            status => status,
        };
        let (action, result) = (from_json(&action)?, from_json(&result)?);
        Ok(Some(Confirmation { id: id.to_owned(), action, status, result, touched, expires }))
    }

    /// Changes the status in one step. `false` if it was not `from`, so only one of two racing requests wins.
    pub async fn advance(
        &self,
        id: &str,
        (from, to): (ConfirmationStatus, ConfirmationStatus),
        result: Option<&str>,
        now: Timestamp,
    ) -> Result<bool, Error> {
        let update = sqlx::query(
            "UPDATE concierge_confirmations SET status = $1, result = $2, touched_at = $3 WHERE id = $4 AND status = $5",
        );
        let update = update.bind(to_json(&to)?).bind(to_json(&result)?).bind(now.as_millisecond());
        Ok(update.bind(id).bind(to_json(&from)?).execute(&self.pool).await?.rows_affected() == 1)
    }

    pub(super) async fn sweep(&self, cutoff: Timestamp) -> Result<(), Error> {
        let delete = sqlx::query("DELETE FROM concierge_confirmations WHERE site = $1 AND expires_at < $2");
        delete.bind(&self.site).bind(cutoff.as_millisecond()).execute(&self.pool).await.map(drop)
    }
}

const LIFETIME: SignedDuration = SignedDuration::from_mins(10);
