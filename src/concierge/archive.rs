//! One site's messages, in SQLite or Postgres.
//!
//! Callers' text is stored as JSON, which has no NUL for Postgres to refuse. Times are in milliseconds.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{AnyPool, ConnectOptions, Error};

use super::call::Ask;
use super::message::{Message, Outcome, Owner, Turn};
use super::schema;

pub struct Archive {
    pool: AnyPool,
    site: String,
    /// Measured at each sweep, and counted up in between.
    stored_bytes: AtomicI64,
}

impl Archive {
    /// Connects when first used.
    pub fn new(site: &str, url: &str) -> Result<Self, Error> {
        sqlx::any::install_default_drivers();
        let pool = AnyPoolOptions::new().acquire_timeout(CONNECTION_WAIT);
        let pool = if url.starts_with("sqlite:") {
            // SQLite has one writer. With these settings a commit survives the process, without waiting for the disk.
            pool.max_connections(1).test_before_acquire(false).after_connect(|connection, _| {
                let settings = sqlx::raw_sql("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
                Box::pin(async move { settings.execute(connection).await.map(drop) })
            })
        } else {
            pool.max_connections(POSTGRES_CONNECTIONS)
        };
        let options = url.parse::<AnyConnectOptions>()?.disable_statement_logging();
        Ok(Self { pool: pool.connect_lazy_with(options), site: site.into(), stored_bytes: AtomicI64::new(0) })
    }

    pub async fn migrate(&self) -> Result<(), Error> {
        schema::migrate(&self.pool).await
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
                question, outcome, size, created_at, touched_at)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $11) ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(&message.id).bind(&self.site).bind(&owner.caller).bind(account_of(owner)?);
        let insert =
            insert.bind(ask.idempotency_key.clone()).bind(ask.previous_id.clone()).bind(message.turn);
        let insert = insert.bind(question).bind(outcome).bind(size).bind(message.created.as_millisecond());
        self.stored_bytes.fetch_add(size, Relaxed);
        Ok(insert.execute(&self.pool).await?.rows_affected() == 1)
    }

    /// A message of this caller that was asked publicly or for this account.
    pub async fn find(&self, owner: &Owner, id: &str) -> Result<Option<Message>, Error> {
        let select = "SELECT id, turn, outcome, created_at, touched_at FROM concierge_messages
            WHERE site = $1 AND caller = $2 AND account IN ($3, '') AND id = $4";
        self.select(select, owner, id).await
    }

    pub async fn find_by_key(&self, owner: &Owner, idempotency_key: &str) -> Result<Option<Message>, Error> {
        let select = "SELECT id, turn, outcome, created_at, touched_at FROM concierge_messages
            WHERE site = $1 AND caller = $2 AND account = $3 AND idempotency_key = $4";
        self.select(select, owner, idempotency_key).await
    }

    /// The thread that ends with this message, oldest first.
    pub async fn thread(&self, last_id: &str) -> Result<Vec<Turn>, Error> {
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
            let reply = match outcome.as_deref().map(from_json).transpose()? {
                Some(Outcome::Done(reply)) => Some(reply),
                _ => None,
            };
            Ok(Turn { question: from_json(&question)?, reply })
        };
        rows.into_iter().map(turn).collect()
    }

    /// Notes that a message is still being answered, or how it ended. A finished one never changes.
    pub async fn update(&self, id: &str, outcome: Option<&Outcome>, now: Timestamp) -> Result<(), Error> {
        let outcome = outcome.map(to_json).transpose()?;
        let growth = outcome.as_ref().map_or(0, String::len) as i64;
        let update = sqlx::query(
            "UPDATE concierge_messages SET outcome = $1, size = size + $2, touched_at = $3
            WHERE id = $4 AND outcome IS NULL",
        );
        self.stored_bytes.fetch_add(growth, Relaxed);
        update
            .bind(outcome)
            .bind(growth)
            .bind(now.as_millisecond())
            .bind(id)
            .execute(&self.pool)
            .await
            .map(drop)
    }

    /// Deletes what was last touched before `cutoff`, a little at a time so that messages get through.
    pub async fn sweep(&self, cutoff: Timestamp) -> Result<(), Error> {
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
        let row: Option<(String, i64, Option<String>, i64, i64)> =
            select.bind(value).fetch_optional(&self.pool).await?;
        let Some((id, turn, outcome, created, touched)) = row else { return Ok(None) };
        let time = |millisecond| Timestamp::from_millisecond(millisecond).map_err(Error::decode);
        let outcome = outcome.as_deref().map(from_json).transpose()?;
        Ok(Some(Message { id, turn, outcome, created: time(created)?, touched: time(touched)? }))
    }
}

/// Empty for a public message.
fn account_of(owner: &Owner) -> Result<String, Error> {
    owner.login.as_ref().map_or(Ok(String::new()), |login| to_json(&login.account))
}

fn to_json(value: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(value).map_err(|cause| Error::Encode(cause.into()))
}

fn from_json<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(Error::decode)
}

pub const CONNECTION_WAIT: Duration = Duration::from_secs(5);
const POSTGRES_CONNECTIONS: u32 = 8;
const MAX_STORED_BYTES: i64 = 2 << 30;
/// About what a row and its index entries take besides the text.
const ROW_BYTES: usize = 512;
