//! The questions and their outcomes.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use jiff::Timestamp;
use sqlx::{AnyPool, Error};

use super::columns::{from_json, time, to_json};
use crate::concierge::message::{Ask, Message, MessageOutcome, Owner, Question, Resolution, ThreadTurn};

pub struct Messages {
    pool: AnyPool,
    site: String,
    /// Measured at each sweep, and counted up in between.
    stored_bytes: AtomicI64,
}

/// A message as the site's owner sees it.
pub struct AskedQuestion {
    pub text: String,
    pub caller: String,
    /// `None` while it is being answered.
    pub resolution: Option<Resolution>,
    pub time: Timestamp,
}

type MessageRow = (String, i64, Option<String>, Option<String>, i64, i64);

impl Messages {
    pub(super) fn new(pool: AnyPool, site: &str) -> Self {
        Self { pool, site: site.into(), stored_bytes: AtomicI64::new(0) }
    }

    pub fn is_full(&self) -> bool {
        self.stored_bytes.load(Relaxed) >= MAX_STORED_BYTES
    }

    /// Keeps a new message. `false` if its owner has used the idempotency key before.
    pub async fn insert(&self, message: &Message, owner: &Owner, ask: &Ask) -> Result<bool, Error> {
        let question = to_json(&ask.question)?;
        let outcome = message.outcome.as_ref().map(to_json).transpose()?;
        let size = (ROW_BYTES + question.len() + outcome.as_ref().map_or(0, String::len)) as i64;
        let insert = sqlx::query(
            "INSERT INTO concierge_messages (id, site, caller, account, idempotency_key, previous_id, turn,
                question, outcome, size, created_at, touched_at, context_id, unanswered)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $11, $12, $13) ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(&message.id).bind(&self.site).bind(&owner.caller).bind(account_of(owner)?);
        let insert =
            insert.bind(ask.idempotency_key.clone()).bind(ask.previous_id.clone()).bind(message.turn);
        let insert = insert.bind(question).bind(outcome).bind(size).bind(message.created.as_millisecond());
        let insert = insert.bind(ask.context_id.clone());
        self.stored_bytes.fetch_add(size, Relaxed);
        Ok(insert.bind(unanswered(message.outcome.as_ref())).execute(&self.pool).await?.rows_affected() == 1)
    }

    /// A message of this caller that was asked publicly or for this account.
    pub async fn find(&self, owner: &Owner, id: &str) -> Result<Option<Message>, Error> {
        let select = "SELECT id, turn, context_id, outcome, created_at, touched_at FROM concierge_messages
            WHERE site = $1 AND caller = $2 AND account IN ($3, '') AND id = $4";
        self.select(select, owner, id).await
    }

    pub async fn find_by_key(&self, owner: &Owner, idempotency_key: &str) -> Result<Option<Message>, Error> {
        let select = "SELECT id, turn, context_id, outcome, created_at, touched_at FROM concierge_messages
            WHERE site = $1 AND caller = $2 AND account = $3 AND idempotency_key = $4";
        self.select(select, owner, idempotency_key).await
    }

    /// The last of those in a context that [`Self::find`] would give.
    pub async fn last_in_context(&self, owner: &Owner, context_id: &str) -> Result<Option<Message>, Error> {
        let select = "SELECT id, turn, context_id, outcome, created_at, touched_at FROM concierge_messages
            WHERE site = $1 AND caller = $2 AND account IN ($3, '') AND context_id = $4
            ORDER BY turn DESC, created_at DESC LIMIT 1";
        self.select(select, owner, context_id).await
    }

    /// The thread that ends with this message, oldest first.
    pub async fn thread(&self, last_id: &str) -> Result<Vec<ThreadTurn>, Error> {
        let select = sqlx::query_as(
            "WITH RECURSIVE thread AS (
                SELECT previous_id, turn, question, outcome FROM concierge_messages WHERE id = $1
                UNION ALL
                SELECT earlier.previous_id, earlier.turn, earlier.question, earlier.outcome
                FROM concierge_messages AS earlier JOIN thread ON earlier.id = thread.previous_id
            )
            SELECT question, outcome FROM thread ORDER BY turn",
        );
        let rows: Vec<(String, Option<String>)> = select.bind(last_id).fetch_all(&self.pool).await?;
        let turn = |(question, outcome): (String, Option<String>)| {
            Ok(ThreadTurn {
                question: from_json(&question)?,
                outcome: outcome.as_deref().map(from_json).transpose()?,
            })
        };
        rows.into_iter().map(turn).collect()
    }

    /// Newest first.
    pub async fn latest(&self, only_unanswered: bool) -> Result<Vec<AskedQuestion>, Error> {
        let select = sqlx::query_as(match only_unanswered {
            true => {
                "SELECT question, caller, outcome, touched_at FROM concierge_messages
                WHERE site = $1 AND unanswered = 1 ORDER BY touched_at DESC LIMIT 100"
            }
            false => {
                "SELECT question, caller, outcome, touched_at FROM concierge_messages
                WHERE site = $1 ORDER BY touched_at DESC LIMIT 100"
            }
        });
        let rows: Vec<(String, String, Option<String>, i64)> =
            select.bind(&self.site).fetch_all(&self.pool).await?;
        let asked = |(question, caller, outcome, touched): (String, _, Option<String>, _)| {
            let resolution =
                outcome.as_deref().map(from_json).transpose()?.as_ref().map(MessageOutcome::resolution);
            let text = from_json::<Question>(&question)?.message;
            Ok(AskedQuestion { text, caller, resolution, time: time(touched)? })
        };
        rows.into_iter().map(asked).collect()
    }

    /// Notes that a message is still being answered, or how it ended. A finished one never changes.
    pub async fn update(
        &self,
        id: &str,
        outcome: Option<&MessageOutcome>,
        now: Timestamp,
    ) -> Result<(), Error> {
        let json = outcome.map(to_json).transpose()?;
        let growth = json.as_ref().map_or(0, String::len) as i64;
        let update = sqlx::query(
            "UPDATE concierge_messages SET outcome = $1, size = size + $2, touched_at = $3, unanswered = $4
            WHERE id = $5 AND outcome IS NULL",
        );
        self.stored_bytes.fetch_add(growth, Relaxed);
        let update = update.bind(json).bind(growth).bind(now.as_millisecond()).bind(unanswered(outcome));
        update.bind(id).execute(&self.pool).await.map(drop)
    }

    /// Deletes what was last touched before `cutoff`, a little at a time so that messages get through.
    pub(super) async fn sweep(&self, cutoff: Timestamp) -> Result<(), Error> {
        loop {
            let delete = sqlx::query(
                "DELETE FROM concierge_messages WHERE id IN
                (SELECT id FROM concierge_messages WHERE site = $1 AND touched_at < $2 LIMIT 1000)",
            );
            let deleted = delete.bind(&self.site).bind(cutoff.as_millisecond()).execute(&self.pool).await?;
            if deleted.rows_affected() == 0 {
                break;
            }
        }
        let sum = "SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM concierge_messages WHERE site = $1";
        let stored = sqlx::query_scalar(sum).bind(&self.site).fetch_one(&self.pool).await?;
        self.stored_bytes.store(stored, Relaxed);
        Ok(())
    }

    async fn select(&self, sql: &'static str, owner: &Owner, value: &str) -> Result<Option<Message>, Error> {
        let select = sqlx::query_as(sql).bind(&self.site).bind(&owner.caller).bind(account_of(owner)?);
        let row: Option<MessageRow> = select.bind(value).fetch_optional(&self.pool).await?;
        let Some((id, turn, context_id, outcome, created, touched)) = row else { return Ok(None) };
        let outcome = outcome.as_deref().map(from_json).transpose()?;
        Ok(Some(Message { id, turn, context_id, outcome, created: time(created)?, touched: time(touched)? }))
    }
}

/// Empty for a public message.
fn account_of(owner: &Owner) -> Result<String, Error> {
    owner.login.as_ref().map_or(Ok(String::new()), |login| to_json(&login.account))
}

fn unanswered(outcome: Option<&MessageOutcome>) -> i64 {
    matches!(outcome.map(MessageOutcome::resolution), Some(Resolution::Unanswered | Resolution::Failed))
        .into()
}

const MAX_STORED_BYTES: i64 = 2 << 30;
/// About what a row and its index entries take besides the text.
const ROW_BYTES: usize = 512;
