//! The index itself: an SQLite file with an FTS5 table. It is a cache, and can be deleted.

use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Error, SqlitePool};

use super::extract::PageText;
use super::query::{COMMON, MARKS, MarkedPage, Query, spaced};

pub struct IndexStore {
    pool: SqlitePool,
    pages: AtomicU64,
}

/// A page's text as the table holds it.
pub struct IndexEntry {
    title: String,
    headings: String,
    body: String,
    sections: String,
    pub digest: String,
}

impl IndexEntry {
    pub fn new(page: &PageText) -> Self {
        let lines = |lines: Vec<&str>| spaced(&lines.join("\n"));
        let headings = lines(page.sections.iter().map(|section| &*section.heading).collect());
        let body =
            lines(page.sections.iter().flat_map(|section| &section.passages).map(String::as_str).collect());
        let sections =
            serde_json::json!(page.sections.iter().map(|section| &section.place).collect::<Vec<_>>());
        let (title, sections) = (spaced(&page.title), sections.to_string());
        let digest = blake3::hash([&*title, &headings, &body, &sections].join("\0").as_bytes()).to_string();
        Self { title, headings, body, sections, digest }
    }
}

impl IndexStore {
    pub fn new(site: &str, folder: Option<&Path>) -> Self {
        let name = format!("index-1-{}.db", &blake3::hash(site.as_bytes()).to_hex()[..16]);
        // Without a name, SQLite makes a temporary file that goes when its one connection does.
        let options =
            SqliteConnectOptions::new().filename(folder.map(|folder| folder.join(name)).unwrap_or_default());
        let options = options.create_if_missing(true).journal_mode(SqliteJournalMode::Wal);
        let options = options.synchronous(SqliteSynchronous::Normal).pragma("cache_size", CACHE_KIB);
        let pool = SqlitePoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None);
        let pool = pool.test_before_acquire(false).after_connect(|connection, _| {
            Box::pin(async move { sqlx::raw_sql(TABLES).execute(connection).await.map(drop) })
        });
        Self { pool: pool.connect_lazy_with(options.disable_statement_logging()), pages: AtomicU64::new(0) }
    }

    pub fn pages(&self) -> u64 {
        self.pages.load(Relaxed)
    }

    /// Empties the index if it was made under other rules.
    pub async fn adopt(&self, revision: &str) -> Result<(), Error> {
        let mut transaction = self.pool.begin().await?;
        let stale = sqlx::query("SELECT 1 FROM pages WHERE revision != $1 LIMIT 1").bind(revision);
        if stale.fetch_optional(&mut *transaction).await?.is_some() {
            sqlx::raw_sql("DROP TABLE pages; DROP TABLE texts").execute(&mut *transaction).await?;
            sqlx::raw_sql(TABLES).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        self.recount().await
    }

    /// Adds or replaces a page.
    pub async fn put(&self, target: &str, entry: &IndexEntry, revision: &str) -> Result<(), Error> {
        let same = sqlx::query("SELECT 1 FROM pages WHERE target = $1 AND digest = $2 AND revision = $3");
        if same.bind(target).bind(&entry.digest).bind(revision).fetch_optional(&self.pool).await?.is_some() {
            return Ok(());
        }
        self.remove(target).await?;
        let mut transaction = self.pool.begin().await?;
        let page =
            sqlx::query("INSERT INTO pages (target, revision, digest, sections) VALUES ($1, $2, $3, $4)");
        let page = page.bind(target).bind(revision).bind(&entry.digest).bind(&entry.sections);
        let id = page.execute(&mut *transaction).await?.last_insert_rowid();
        let text = sqlx::query("INSERT INTO texts (rowid, title, headings, body) VALUES ($1, $2, $3, $4)");
        text.bind(id)
            .bind(&entry.title)
            .bind(&entry.headings)
            .bind(&entry.body)
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        self.pages.fetch_add(1, Relaxed);
        Ok(())
    }

    pub async fn remove(&self, target: &str) -> Result<(), Error> {
        let removed =
            sqlx::query("DELETE FROM pages WHERE target = $1").bind(target).execute(&self.pool).await?;
        let _ = self.pages.fetch_update(Relaxed, Relaxed, |pages| pages.checked_sub(removed.rows_affected()));
        Ok(())
    }

    pub async fn targets(&self) -> Result<Vec<String>, Error> {
        sqlx::query_scalar("SELECT target FROM pages").fetch_all(&self.pool).await
    }

    /// Removes the pages that a whole reading of the site did not come by.
    pub async fn retain(&self, is_kept: impl Fn(&str) -> bool) -> Result<(), Error> {
        for target in self.targets().await?.iter().filter(|target| !is_kept(target)) {
            self.remove(target).await?;
        }
        self.recount().await
    }

    /// Finds how rare each term is.
    pub async fn weigh(&self, query: &mut Query) -> Result<(), Error> {
        let all = self.pages() as f64;
        for term in &mut query.terms {
            let count = sqlx::query_scalar(
                "SELECT count(*) FROM (SELECT 1 FROM texts WHERE texts MATCH $1 LIMIT $2)",
            );
            term.pages = count.bind(term.phrase()).bind(COMMON).fetch_one(&self.pool).await?;
            // A word that the site never uses weighs as much as its rarest.
            term.weight = (1.0 + all.max(1.0) / term.pages.max(1) as f64).ln();
        }
        Ok(())
    }

    /// The best pages that were read under this revision.
    pub async fn search(
        &self,
        query: &Query,
        revision: &str,
        limit: usize,
    ) -> Result<Vec<MarkedPage>, Error> {
        let (any_term, mut pages) = (query.any_term(), Vec::new());
        if any_term.is_empty() {
            return Ok(pages);
        }
        // Ids are used again, so the two steps must see one state.
        let mut transaction = self.pool.begin().await?;
        let best = sqlx::query_as(
            "SELECT id, score FROM
            (SELECT rowid AS id, -bm25(texts, 8, 4, 1) AS score FROM texts WHERE texts MATCH $1 LIMIT $2)
            ORDER BY score DESC LIMIT $3",
        );
        // If only common words are asked for, the pages nearest to the home page are the ones ranked.
        let best = best.bind(query.candidates()).bind(COMMON).bind(limit as i64);
        let best: Vec<(i64, f64)> = best.fetch_all(&mut *transaction).await?;
        for (id, score) in best {
            let marked = sqlx::query_as(
                "SELECT target, sections, highlight(texts, 0, $1, $2), highlight(texts, 1, $1, $2), highlight(texts, 2, $1, $2)
                FROM texts CROSS JOIN pages ON pages.id = texts.rowid
                WHERE texts MATCH $3 AND texts.rowid = $4 AND revision = $5",
            );
            let marked = marked.bind(MARKS[0].to_string()).bind(MARKS[1].to_string()).bind(&any_term);
            let row: Option<(_, String, _, _, _)> =
                marked.bind(id).bind(revision).fetch_optional(&mut *transaction).await?;
            if let Some((target, sections, title, headings, body)) = row {
                let sections = serde_json::from_str(&sections).map_err(Error::decode)?;
                pages.push(MarkedPage { target, title, headings, body, sections, score });
            }
        }
        Ok(pages)
    }

    async fn recount(&self) -> Result<(), Error> {
        let pages: i64 = sqlx::query_scalar("SELECT count(*) FROM pages").fetch_one(&self.pool).await?;
        self.pages.store(pages.unsigned_abs(), Relaxed);
        Ok(())
    }
}

/// A change to these, or to how text is taken from pages, needs a new number in the file's name.
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS pages (
        id INTEGER PRIMARY KEY, target TEXT UNIQUE NOT NULL, revision TEXT NOT NULL, digest TEXT NOT NULL, sections TEXT NOT NULL
    );
    CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5(title, headings, body, tokenize = 'porter unicode61 remove_diacritics 2');
    CREATE TRIGGER IF NOT EXISTS removal AFTER DELETE ON pages BEGIN DELETE FROM texts WHERE rowid = old.id; END;
";

/// SQLite takes a negative size for KiB.
const CACHE_KIB: &str = "-32768";
