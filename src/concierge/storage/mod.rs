//! One site's messages, logins and confirmations, in SQLite or Postgres.

mod columns;
mod confirmations;
mod logins;
mod messages;
mod schema;

use std::time::Duration;

use jiff::Timestamp;
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{AnyPool, ConnectOptions, Error};

use self::confirmations::Confirmations;
pub use self::confirmations::{Confirmation, ConfirmationStatus, HeldAction};
use self::logins::Logins;
pub use self::logins::{Consent, LoginRequest, LoginState, OAuthClient, StoredLogin, TokenKind};
pub use self::messages::AskedQuestion;
use self::messages::Messages;
use crate::state_file;

pub struct Database {
    pool: AnyPool,
    pub messages: Messages,
    pub logins: Logins,
    pub confirmations: Confirmations,
}

impl Database {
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
        let pool = pool.connect_lazy_with(url.parse::<AnyConnectOptions>()?.disable_statement_logging());
        Ok(Self {
            messages: Messages::new(pool.clone(), site),
            logins: Logins::new(pool.clone(), site),
            confirmations: Confirmations::new(pool.clone(), site),
            pool,
        })
    }

    pub async fn migrate(&self) -> Result<(), Error> {
        // SQLite would let everyone read it. An existing file is left shut: closing it would drop SQLite's locks.
        let url = self.pool.connect_options().database_url.clone();
        let file = url.to_file_path().ok().filter(|file| url.scheme() == "sqlite" && !file.exists());
        file.map(|file| state_file::open(&file)).transpose()?;
        schema::migrate(&self.pool).await
    }

    /// Deletes the messages and confirmations that are older than `keep`, and the logins that have expired.
    pub async fn sweep(&self, keep: Duration, now: Timestamp) -> Result<(), Error> {
        let cutoff = now.checked_sub(keep).unwrap_or(Timestamp::MIN);
        self.messages.sweep(cutoff).await?;
        self.confirmations.sweep(cutoff).await?;
        self.logins.sweep(now).await
    }
}

pub const CONNECTION_WAIT: Duration = Duration::from_secs(5);
const POSTGRES_CONNECTIONS: u32 = 8;
