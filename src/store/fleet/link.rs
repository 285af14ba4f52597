//! The connection to Redis, and the breaker in front of it.
//!
//! Calls run on a thread of their own. A busy proxy thread therefore cannot make Redis look slow,
//! and a call is finished even if the request that made it is abandoned.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Weak, mpsc};
use std::time::Duration;
use std::{io, thread};

use arc_swap::ArcSwapOption;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, FromRedisValue, RedisResult, Script, ScriptInvocation};
use tokio::runtime::{Builder, Handle};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::RedisUrl;
use crate::store::Unavailable;

/// A script with its keys and arguments.
pub type ScriptCall = ScriptInvocation<'static>;

pub struct RedisLink {
    url: RedisUrl,
    runtime: Handle,
    /// Empty while the breaker is open.
    connection: ArcSwapOption<Connection>,
    replies: AtomicU64,
    outages: AtomicU64,
}

impl RedisLink {
    /// Blocks for the first attempt to connect, briefly, so that a replica's first requests are
    /// shared like the rest. If that fails it keeps trying in the background.
    pub fn start(url: &RedisUrl) -> io::Result<Arc<Self>> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let link = Arc::new(Self {
            url: url.clone(),
            runtime: runtime.handle().clone(),
            connection: ArcSwapOption::empty(),
            replies: AtomicU64::new(0),
            outages: AtomicU64::new(0),
        });
        let (tried, first_attempt) = mpsc::channel();
        let weak = Arc::downgrade(&link);
        thread::Builder::new()
            .name("redis".into())
            .spawn(move || runtime.block_on(supervise(weak, tried)))?;
        let _ = first_attempt.recv_timeout(START_WAIT.max(url.patience));
        Ok(link)
    }

    pub fn is_up(&self) -> bool {
        self.connection.load().is_some()
    }

    /// How many times the breaker has opened.
    pub fn outages(&self) -> u64 {
        self.outages.load(Relaxed)
    }

    pub async fn call<T>(self: &Arc<Self>, call: ScriptCall) -> Result<T, Unavailable>
    where
        T: FromRedisValue + Send + 'static,
    {
        if !self.is_up() {
            return Err(Unavailable);
        }
        let link = self.clone();
        self.spawn(async move { link.exchange(call).await }).await.unwrap_or(Err(Unavailable))
    }

    /// Runs `work` on the link's thread. Calls reach Redis in the order they were spawned.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        self.runtime.spawn(work)
    }

    /// A call from work that is already on the link's thread. Any failure opens the breaker.
    pub async fn exchange<T: FromRedisValue>(&self, call: ScriptCall) -> Result<T, Unavailable> {
        let connection = self.connection.load_full().ok_or(Unavailable)?;
        let cause = tokio::select! {
            biased;
            reply = connection.run(&call) => match reply {
                Ok(reply) => {
                    self.replies.fetch_add(1, Relaxed);
                    return Ok(reply);
                }
                Err(cause) => cause.to_string(),
            },
            () = self.stalled() => "it does not answer in time".into(),
        };
        let closed = self.connection.compare_and_swap(&connection, None);
        if closed.as_ref().is_some_and(|closed| Arc::ptr_eq(closed, &connection)) {
            self.report_outage(&cause);
        }
        Err(Unavailable)
    }

    /// Ends when Redis has answered nobody for the configured time, or this caller for much longer.
    ///
    /// Waiting behind other calls is not silence. Nor is a pause of this process, which is why
    /// ticks are counted instead of reading the clock.
    async fn stalled(&self) {
        let (mut heard, mut silent_ticks) = (self.replies.load(Relaxed), 0);
        for _ in 0..MAX_QUEUED_TICKS {
            sleep(self.url.patience / TICKS).await;
            let replies = self.replies.load(Relaxed);
            silent_ticks = if replies == heard { silent_ticks + 1 } else { 0 };
            heard = replies;
            if silent_ticks == TICKS {
                return;
            }
        }
    }

    async fn connect(&self, previous: Option<&Arc<Connection>>) -> Result<Arc<Connection>, String> {
        let patience = CONNECT_TIMEOUT.max(self.url.patience);
        // A cluster's connection mends itself, and knows other nodes if the one in the URL is gone.
        let connection = if let Some(cluster) =
            previous.filter(|old| matches!(***old, Connection::Cluster(_)))
            && let Ok(Ok(())) = timeout(patience, cluster.run(&probe())).await
        {
            cluster.clone()
        } else {
            let opened =
                timeout(patience, Connection::open(&self.url)).await.map_err(|_| "connecting timed out")?;
            Arc::new(opened.map_err(|cause| cause.to_string())?)
        };
        self.connection.store(Some(connection.clone()));
        tracing::info!(redis = %self.url, "sharing state through Redis");
        Ok(connection)
    }

    fn report_outage(&self, cause: &str) {
        self.outages.fetch_add(1, Relaxed);
        tracing::warn!(redis = %self.url, cause, "Redis is unavailable; using local state until it is back");
    }
}

/// Connects, notices an outage even without traffic, and reconnects, for as long as the link lives.
async fn supervise(link: Weak<RedisLink>, tried: mpsc::Sender<()>) {
    let (mut first_attempt, mut previous) = (Some(tried), None);
    while let Some(link) = link.upgrade() {
        if link.is_up() {
            let _ = link.exchange::<()>(probe()).await;
        } else {
            match link.connect(previous.as_ref()).await {
                Ok(connection) => previous = Some(connection),
                Err(cause) if first_attempt.is_some() => link.report_outage(&cause),
                Err(_) => {}
            }
        }
        drop((link, first_attempt.take()));
        sleep(PROBE_INTERVAL).await;
    }
}

/// A write, so that a read-only or full server does not pass for a working one.
fn probe() -> ScriptCall {
    static PROBE: LazyLock<Script> = LazyLock::new(|| Script::new("redis.call('SET', KEYS[1], 1, 'EX', 5)"));
    PROBE.key("doorward:probe")
}

enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    async fn open(url: &RedisUrl) -> RedisResult<Self> {
        let tcp = TcpSettings::default().set_nodelay(true);
        let server = url.server.clone().set_tcp_settings(tcp.clone());
        let untimed = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let client = redis::Client::open(server.clone())?;
        let mut single = client.get_multiplexed_async_connection_with_config(&untimed).await?;
        let connection = if redis::cmd("CLUSTER").arg("SLOTS").exec_async(&mut single).await.is_ok() {
            let cluster = ClusterClient::builder([server]).tcp_settings(tcp).build()?;
            Self::Cluster(cluster.get_async_connection().await?)
        } else {
            Self::Single(single)
        };
        connection.run::<()>(&probe()).await?;
        Ok(connection)
    }

    async fn run<T: FromRedisValue>(&self, call: &ScriptCall) -> RedisResult<T> {
        match self {
            Self::Single(connection) => call.invoke_async(&mut connection.clone()).await,
            Self::Cluster(connection) => call.invoke_async(&mut connection.clone()).await,
        }
    }
}

const TICKS: u32 = 5;
const MAX_QUEUED_TICKS: u32 = 10 * TICKS;
const PROBE_INTERVAL: Duration = Duration::from_millis(500);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const START_WAIT: Duration = Duration::from_secs(1);
