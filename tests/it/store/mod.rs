//! Limits and learned actions, in memory and in Redis. Every test in `on_both_stores!` runs on both.

/// Makes two modules of tests, which call each `async fn` named with one of two backends.
macro_rules! on_both {
    ($one:ident = $first:expr, $other:ident = $second:expr; $($test:ident),+) => {
        mod $one {
            $(#[tokio::test]
            async fn $test() {
                super::$test($first).await;
            })+
        }
        mod $other {
            $(#[tokio::test]
            async fn $test() {
                super::$test($second).await;
            })+
        }
    };
}

/// Makes a test on each store of every `async fn(Backend)` named.
macro_rules! on_both_stores {
    ($($test:ident),+ $(,)?) => {
        crate::store::on_both!(
            memory = crate::store::Backend::Memory,
            redis = crate::store::Backend::Redis(crate::store::Redis::start().await);
            $($test),+
        );
    };
}

mod fleet;
mod lasting;
mod limits;
mod outages;
mod redis_server;
mod release_0_1;

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use futures_util::future::join_all;
use http::Method;
use serde_json::Value;
use tokio::sync::watch;
pub(crate) use {on_both, on_both_stores};

pub use self::redis_server::Redis;
use crate::support::{Doorward, Origin, Setup, Visitor, eventually};

pub enum Backend {
    Memory,
    Redis(Redis),
}

impl Backend {
    pub fn setup(&self, origin: &Origin, policy: &Value) -> Setup {
        let setup = Setup::new(origin, policy).top("trusted_proxies = ['127.0.0.1']");
        match self {
            Self::Memory => setup,
            Self::Redis(redis) => setup.top(&format!("redis = '{}'", redis.patient_url())),
        }
    }
}

/// An origin whose `/slow` answers only once it is let go.
struct SlowOrigin {
    origin: Origin,
    go: watch::Sender<bool>,
}

impl SlowOrigin {
    async fn start() -> Self {
        let (go, gone) = watch::channel(false);
        let slow = async move || {
            let _ = gone.clone().wait_for(|&gone| gone).await;
            Html("<p>At last")
        };
        let app = Router::new().route("/slow", get(slow)).fallback(Html("<p>Hello"));
        Self { origin: Origin::start(app).await, go }
    }

    /// Starts an agent's request for `/slow`, and waits until the origin has it.
    async fn occupy(&self, doorward: &Doorward) -> tokio::task::JoinHandle<()> {
        let waiting = || self.origin.seen().iter().filter(|seen| seen.target == "/slow").count();
        let (before, request) = (waiting(), doorward.agent().request(Method::GET, "/slow"));
        let task = tokio::spawn(async { drop(request.send().await) });
        eventually("the origin has the slow request", async || {
            assert!(!task.is_finished(), "the slow request was refused");
            waiting() > before
        })
        .await;
        task
    }
}

async fn status(visitor: &Visitor, target: &str) -> u16 {
    let response = visitor.get(target).await;
    let status = response.status().as_u16();
    response.bytes().await.unwrap();
    status
}

/// Sends `total` requests at once, spread over `visitors`, and counts the 200s. The rest must be 429s.
async fn admitted(visitors: &[Visitor], total: usize) -> usize {
    let statuses = join_all(visitors.iter().cycle().take(total).map(|visitor| status(visitor, "/"))).await;
    assert!(statuses.iter().all(|status| [200, 429].contains(status)), "{statuses:?}");
    statuses.iter().filter(|&&status| status == 200).count()
}

async fn redis_is(up: bool, doorward: &Doorward) {
    let gauge = async || doorward.metric("doorward_redis_up", &[]).await;
    eventually("the metric tells Redis's state", async || (gauge().await == 1.0) == up).await;
}
