//! The concierge's tables, in SQL that SQLite and Postgres both take.

use sqlx::AnyPool;

/// Append only: a migration's version is its place in this list, from 1.
const MIGRATIONS: [&str; 2] = [MESSAGES, LOGINS];

const MESSAGES: &str = "
    CREATE TABLE concierge_messages (
        id TEXT PRIMARY KEY,
        site TEXT NOT NULL,
        caller TEXT NOT NULL,
        account TEXT NOT NULL,
        idempotency_key TEXT,
        previous_id TEXT,
        turn BIGINT NOT NULL,
        question TEXT NOT NULL,
        outcome TEXT,
        size BIGINT NOT NULL,
        created_at BIGINT NOT NULL,
        touched_at BIGINT NOT NULL
    );
    CREATE UNIQUE INDEX concierge_messages_once
        ON concierge_messages (site, caller, account, idempotency_key) WHERE idempotency_key IS NOT NULL;
    CREATE INDEX concierge_messages_age ON concierge_messages (site, touched_at, size);
";

/// Of codes and tokens, only hashes are stored.
const LOGINS: &str = "
    ALTER TABLE concierge_messages ADD COLUMN context_id TEXT;
    ALTER TABLE concierge_messages ADD COLUMN unanswered BIGINT NOT NULL DEFAULT 0;
    CREATE INDEX concierge_messages_context ON concierge_messages (site, context_id) WHERE context_id IS NOT NULL;
    CREATE INDEX concierge_messages_unanswered ON concierge_messages (site, touched_at) WHERE unanswered = 1;
    CREATE TABLE concierge_logins (
        id TEXT PRIMARY KEY,
        site TEXT NOT NULL,
        state TEXT NOT NULL,
        request TEXT NOT NULL,
        account TEXT NOT NULL,
        may_write BIGINT NOT NULL,
        user_code_hash TEXT UNIQUE,
        polled_at BIGINT NOT NULL,
        created_at BIGINT NOT NULL,
        expires_at BIGINT NOT NULL
    );
    CREATE INDEX concierge_logins_account ON concierge_logins (site, account);
    CREATE TABLE concierge_tokens (
        hash TEXT PRIMARY KEY,
        login_id TEXT NOT NULL REFERENCES concierge_logins (id) ON DELETE CASCADE,
        kind TEXT NOT NULL,
        spent BIGINT NOT NULL,
        expires_at BIGINT NOT NULL
    );
    CREATE INDEX concierge_tokens_login ON concierge_tokens (login_id);
    CREATE TABLE concierge_confirmations (
        id TEXT PRIMARY KEY,
        site TEXT NOT NULL,
        action TEXT NOT NULL,
        status TEXT NOT NULL,
        result TEXT NOT NULL,
        touched_at BIGINT NOT NULL,
        expires_at BIGINT NOT NULL
    );
";

/// Brings the database up to date. Replicas may call it at once: whoever inserts a version runs it.
pub async fn migrate(pool: &AnyPool) -> Result<(), sqlx::Error> {
    let versions = "CREATE TABLE IF NOT EXISTS concierge_migrations (version BIGINT PRIMARY KEY)";
    sqlx::raw_sql(versions).execute(pool).await?;
    let newest = "SELECT CAST(COALESCE(MAX(version), 0) AS BIGINT) FROM concierge_migrations";
    let newest: i64 = sqlx::query_scalar(newest).fetch_one(pool).await?;
    if newest > MIGRATIONS.len() as i64 {
        return Err(sqlx::Error::Configuration("a newer doorward has changed the database".into()));
    }
    for (version, migration) in (1_i64..).zip(MIGRATIONS).filter(|(version, _)| *version > newest) {
        let mut transaction = pool.begin().await?;
        let claim = sqlx::query("INSERT INTO concierge_migrations VALUES ($1) ON CONFLICT DO NOTHING");
        if claim.bind(version).execute(&mut *transaction).await?.rows_affected() == 1 {
            sqlx::raw_sql(migration).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
    }
    Ok(())
}
