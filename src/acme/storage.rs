//! Where the account, certificates and challenges are kept: in Redis, in the state folder, or in both.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Context;
use redis::Script;
use url::{Position, Url};

use crate::state_file;
use crate::store::RedisLink;

pub struct Storage {
    /// A name for the authority, so that a staging certificate is never taken for a real one.
    authority: String,
    folder: Option<PathBuf>,
    redis: Option<Arc<RedisLink>>,
}

impl Storage {
    pub fn new(directory: &Url, state_dir: Option<&Path>, redis: Option<Arc<RedisLink>>) -> Self {
        let authority = directory[Position::BeforeHost..Position::AfterPath].replace(['/', ':'], "-");
        Self { folder: state_dir.map(|folder| folder.join("acme").join(&authority)), authority, redis }
    }

    /// What each place has under `name`, Redis first. A place that cannot be read just now is left out.
    pub(super) async fn copies(&self, name: &str) -> Vec<Option<String>> {
        static GET: LazyLock<Script> = LazyLock::new(|| Script::new("return redis.call('GET', KEYS[1])"));
        let mut copies = Vec::new();
        if let Some(redis) = &self.redis {
            copies.extend(redis.call::<Option<String>>(GET.key(self.key(name))).await);
        }
        if let Some(folder) = &self.folder {
            copies.push(tokio::fs::read_to_string(folder.join(name)).await.ok());
        }
        copies
    }

    /// Writes to every place that can be written, and fails if one cannot.
    pub(super) async fn put(&self, name: &str, text: &str) -> anyhow::Result<()> {
        static SET: LazyLock<Script> = LazyLock::new(|| Script::new("redis.call('SET', KEYS[1], ARGV[1])"));
        let mut shared = Ok(());
        if let Some(redis) = &self.redis {
            let mut call = SET.key(self.key(name));
            call.arg(text);
            shared = redis.call::<()>(call).await.ok().context("Redis is unavailable");
        }
        if let Some(folder) = &self.folder {
            let (path, text) = (folder.join(name), text.to_owned());
            let shown = format!("cannot write {}", path.display());
            tokio::task::spawn_blocking(move || state_file::replace(&path, &text)).await?.context(shown)?;
        }
        shared
    }

    /// Leave to order for `host`, unless another replica has it.
    pub(super) async fn lease(&self, host: &str) -> anyhow::Result<Option<Lease>> {
        static TAKE: LazyLock<Script> = LazyLock::new(|| {
            Script::new("return redis.call('SET', KEYS[1], 1, 'NX', 'EX', ARGV[1]) and 1 or 0")
        });
        let name = format!("{host}.lock");
        if let Some(redis) = &self.redis {
            let key = self.key(&name);
            let mut call = TAKE.key(&key);
            call.arg(LEASE.as_secs());
            let taken: bool = redis.call(call).await.ok().context("Redis is unavailable")?;
            return Ok(taken.then(|| Lease::Redis(redis.clone(), key)));
        }
        let folder = self.folder.clone().context("there is no state_dir")?;
        let shown = format!("cannot lock a file in {}", folder.display());
        tokio::task::spawn_blocking(move || lock(&folder, &name)).await?.context(shown)
    }

    fn key(&self, name: &str) -> String {
        format!("doorward:acme:{}:{name}", self.authority)
    }
}

/// Given back when dropped.
pub enum Lease {
    File(#[expect(dead_code, reason = "closing it unlocks it")] File),
    Redis(Arc<RedisLink>, String),
}

impl Drop for Lease {
    fn drop(&mut self) {
        static DELETE: LazyLock<Script> = LazyLock::new(|| Script::new("redis.call('DEL', KEYS[1])"));
        if let Self::Redis(redis, key) = self {
            let (link, call) = (redis.clone(), DELETE.key(&*key));
            redis.spawn(async move { link.exchange::<()>(call).await.is_ok() });
        }
    }
}

fn lock(folder: &Path, name: &str) -> io::Result<Option<Lease>> {
    state_file::create_folder(folder)?;
    let file = fs::OpenOptions::new().append(true).create(true).open(folder.join(name))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(Lease::File(file))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// After this, a lease in Redis passes from a replica that died. An order is given up before then.
pub(super) const LEASE: Duration = Duration::from_mins(5);
