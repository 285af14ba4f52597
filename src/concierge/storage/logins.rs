//! What people have let agents do, and the codes and tokens that stand for it. Only their hashes are kept.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AnyPool, Error};

use super::columns::{from_json, time, to_json};
use crate::store::random_token;

pub struct Logins {
    pool: AnyPool,
    site: String,
    /// Device logins that nobody has decided, which anyone can start.
    /// Measured at each sweep, and counted up in between.
    undecided: AtomicI64,
}

/// One agent's access to one account, from its request to its end.
pub struct StoredLogin {
    pub id: String,
    pub state: LoginState,
    pub request: LoginRequest,
    /// `None` until the person agrees.
    pub consent: Option<Consent>,
    pub polled: Timestamp,
    pub created: Timestamp,
    pub expires: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LoginState {
    Pending,
    Denied,
    /// The agent has not fetched its tokens yet.
    Approved,
    Active,
}

#[derive(Serialize, Deserialize)]
pub struct LoginRequest {
    pub client: OAuthClient,
    pub wants_write: bool,
    /// Both are `None` in the device flow.
    pub redirect_uri: Option<String>,
    pub code_challenge: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct OAuthClient {
    pub id: String,
    pub name: String,
    /// The host that vouches for the name, by serving the client's metadata.
    pub host: Option<String>,
    /// The `CAP-From` that its tokens are bound to.
    pub caller: String,
}

pub struct Consent {
    pub account: String,
    pub may_write: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TokenKind {
    Code,
    Device,
    Access,
    Refresh,
}

pub struct StoredToken {
    pub kind: TokenKind,
    pub spent: bool,
    pub expires: Timestamp,
    pub login: StoredLogin,
}

type LoginRow = (String, String, String, String, i64, i64, i64, i64);

macro_rules! select_logins {
    ($condition:literal) => {
        concat!(
            "SELECT id, state, request, account, may_write, polled_at, created_at, expires_at
            FROM concierge_logins WHERE site = $1 AND ",
            $condition
        )
    };
}

impl Logins {
    pub(super) fn new(pool: AnyPool, site: &str) -> Self {
        Self { pool, site: site.into(), undecided: AtomicI64::new(0) }
    }

    /// Counts another device login, unless too many are undecided.
    pub fn admit_device(&self) -> bool {
        self.undecided.fetch_add(1, Relaxed) < MAX_UNDECIDED
    }

    /// Starts a pending login. Returns its id, and the code that the agent will trade for tokens.
    pub async fn begin(
        &self,
        request: &LoginRequest,
        user_code: Option<&str>,
        now: Timestamp,
        expires: Timestamp,
    ) -> Result<(String, String), Error> {
        let (id, mut transaction) = (random_token::<18>(), self.pool.begin().await?);
        let insert =
            sqlx::query("INSERT INTO concierge_logins VALUES ($1, $2, $3, $4, '', 0, $5, 0, $6, $7)");
        let insert =
            insert.bind(&id).bind(&self.site).bind(to_json(&LoginState::Pending)?).bind(to_json(request)?);
        let insert =
            insert.bind(user_code.map(hash)).bind(now.as_millisecond()).bind(expires.as_millisecond());
        insert.execute(&mut *transaction).await?;
        let kind = if user_code.is_some() { TokenKind::Device } else { TokenKind::Code };
        let code = issue(&mut transaction, &id, kind, expires).await?;
        transaction.commit().await?;
        Ok((id, code))
    }

    /// The login that waits for a person to enter this code.
    pub async fn with_user_code(
        &self,
        user_code: &str,
        now: Timestamp,
    ) -> Result<Option<StoredLogin>, Error> {
        let found = self.select(select_logins!("user_code_hash = $2"), &hash(user_code)).await?.pop();
        Ok(found.filter(|login| now < login.expires))
    }

    /// Approves a pending login or, without consent, denies it. `false` if it was decided already.
    pub async fn decide(&self, id: &str, consent: Option<&Consent>) -> Result<bool, Error> {
        let update = sqlx::query(
            "UPDATE concierge_logins SET state = $1, account = $2, may_write = $3, user_code_hash = NULL
            WHERE id = $4 AND state = $5",
        );
        let update = match consent {
            Some(consent) => update.bind(to_json(&LoginState::Approved)?).bind(to_json(&consent.account)?),
            None => update.bind(to_json(&LoginState::Denied)?).bind(""),
        };
        let update = update.bind(i64::from(consent.is_some_and(|consent| consent.may_write))).bind(id);
        Ok(update.bind(to_json(&LoginState::Pending)?).execute(&self.pool).await?.rows_affected() == 1)
    }

    pub async fn note_poll(&self, id: &str, now: Timestamp) -> Result<(), Error> {
        let update = sqlx::query("UPDATE concierge_logins SET polled_at = $1 WHERE id = $2");
        update.bind(now.as_millisecond()).bind(id).execute(&self.pool).await.map(drop)
    }

    /// A code or token of this site, spent or not, until its login ends.
    pub async fn token(&self, token: &str) -> Result<Option<StoredToken>, Error> {
        let select =
            sqlx::query_as("SELECT login_id, kind, spent, expires_at FROM concierge_tokens WHERE hash = $1");
        let row: Option<(String, String, i64, i64)> =
            select.bind(hash(token)).fetch_optional(&self.pool).await?;
        let Some((id, kind, spent, expires)) = row else { return Ok(None) };
        let Some(login) = self.select(select_logins!("id = $2"), &id).await?.pop() else { return Ok(None) };
        Ok(Some(StoredToken { kind: from_json(&kind)?, spent: spent == 1, expires: time(expires)?, login }))
    }

    /// Spends a code or refresh token on an access and a refresh token. `None` if it was spent before.
    pub async fn exchange(
        &self,
        token: &str,
        id: &str,
        access_expires: Timestamp,
        login_expires: Timestamp,
    ) -> Result<Option<[String; 2]>, Error> {
        let mut transaction = self.pool.begin().await?;
        let spend = sqlx::query(
            "UPDATE concierge_tokens SET spent = 1, expires_at = $1 WHERE hash = $2 AND spent = 0",
        );
        let spend = spend.bind(login_expires.as_millisecond()).bind(hash(token));
        if spend.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(None);
        }
        let update = sqlx::query("UPDATE concierge_logins SET state = $1, expires_at = $2 WHERE id = $3");
        let update = update.bind(to_json(&LoginState::Active)?).bind(login_expires.as_millisecond()).bind(id);
        update.execute(&mut *transaction).await?;
        let access = issue(&mut transaction, id, TokenKind::Access, access_expires).await?;
        let refresh = issue(&mut transaction, id, TokenKind::Refresh, login_expires).await?;
        transaction.commit().await?;
        Ok(Some([access, refresh]))
    }

    /// The newest first.
    pub async fn of_account(&self, account: &str, now: Timestamp) -> Result<Vec<StoredLogin>, Error> {
        let select = select_logins!("account = $2 ORDER BY created_at DESC LIMIT 200");
        Ok(self
            .select(select, &to_json(account)?)
            .await?
            .into_iter()
            .filter(|login| now < login.expires)
            .collect())
    }

    /// Its codes and tokens go with it.
    pub async fn end(&self, id: &str) -> Result<(), Error> {
        sqlx::query("DELETE FROM concierge_logins WHERE id = $1").bind(id).execute(&self.pool).await.map(drop)
    }

    pub(super) async fn sweep(&self, now: Timestamp) -> Result<(), Error> {
        for delete in [
            "DELETE FROM concierge_logins WHERE expires_at < $1",
            "DELETE FROM concierge_tokens WHERE expires_at < $1",
        ] {
            sqlx::query(delete).bind((now - EXPIRY_IS_TOLD_FOR).as_millisecond()).execute(&self.pool).await?;
        }
        let count = "SELECT count(*) FROM concierge_logins WHERE site = $1 AND user_code_hash IS NOT NULL";
        let undecided = sqlx::query_scalar(count).bind(&self.site).fetch_one(&self.pool).await?;
        self.undecided.store(undecided, Relaxed);
        Ok(())
    }

    async fn select(&self, sql: &'static str, value: &str) -> Result<Vec<StoredLogin>, Error> {
        let rows: Vec<LoginRow> =
            sqlx::query_as(sql).bind(&self.site).bind(value).fetch_all(&self.pool).await?;
        let login = |(id, state, request, account, may_write, polled, created, expires): LoginRow| {
            let account = (!account.is_empty()).then(|| from_json(&account)).transpose()?;
            Ok(StoredLogin {
                id,
                state: from_json(&state)?,
                request: from_json(&request)?,
                consent: account.map(|account| Consent { account, may_write: may_write == 1 }),
                polled: time(polled)?,
                created: time(created)?,
                expires: time(expires)?,
            })
        };
        rows.into_iter().map(login).collect()
    }
}

async fn issue(
    database: &mut AnyConnection,
    id: &str,
    kind: TokenKind,
    expires: Timestamp,
) -> Result<String, Error> {
    let token = random_token::<32>();
    let insert = sqlx::query("INSERT INTO concierge_tokens VALUES ($1, $2, $3, 0, $4)");
    insert
        .bind(hash(&token))
        .bind(id)
        .bind(to_json(&kind)?)
        .bind(expires.as_millisecond())
        .execute(database)
        .await?;
    Ok(token)
}

fn hash(token: &str) -> String {
    blake3::hash(token.as_bytes()).to_string()
}

/// An agent that polls late hears that its code expired, rather than that it is unknown.
const EXPIRY_IS_TOLD_FOR: SignedDuration = SignedDuration::from_mins(10);
const MAX_UNDECIDED: i64 = 100_000;
