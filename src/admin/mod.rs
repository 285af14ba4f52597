//! The admin listener: metrics, probes and the dashboard.

mod access;
mod dashboard;
mod frame;
mod listener;
mod metrics;
mod preview;
mod questions;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use bytes::Bytes;
use http::StatusCode;
use http::request::Parts;
use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::approval;
use crate::pipeline::Pipeline;
use access::{Access, Denial};

/// Answers on `listener`, and keeps the dashboard's history, until `close` is set.
pub async fn serve(
    pipeline: Arc<Pipeline>,
    listener: TcpListener,
    close: watch::Sender<bool>,
) -> std::io::Result<()> {
    let on_loopback = listener.local_addr()?.ip().to_canonical().is_loopback();
    let door = Door { pipeline: pipeline.clone(), on_loopback };
    if door.access().dashboard_is_off() {
        tracing::info!(
            "the dashboard is off: the admin listener is not on loopback, and admin_token is not set"
        );
    }
    // A layer covers what stands above it.
    let router = Router::new()
        .route("/", get(dashboard::show))
        .route("/preview", get(preview::offer).post(preview::show))
        .route("/questions", get(questions::show))
        .route("/approvals/{id}", get(review).post(review))
        .fallback((StatusCode::NOT_FOUND, "There is no such page.\n"))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(from_fn_with_state(door.clone(), guard_dashboard))
        .route("/metrics", get(metrics::show).layer(from_fn_with_state(door, guard_metrics)))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness).layer(Extension(close.clone())))
        .with_state(pipeline.clone());

    tokio::select! {
        () = listener::serve(listener, router, close.subscribe()) => {}
        () = keep_history(&pipeline) => {}
    }
    Ok(())
}

#[derive(Clone)]
struct Door {
    pipeline: Arc<Pipeline>,
    on_loopback: bool,
}

impl Door {
    /// By the token as it is now, so that a reload revokes the old one.
    fn access(&self) -> Access {
        Access::new(self.pipeline.current().config.admin_token.as_deref(), self.on_loopback)
    }
}

async fn guard_dashboard(State(door): State<Door>, request: Request, next: Next) -> Result<Response, Denial> {
    door.access().check_dashboard(&request)?;
    Ok(next.run(request).await)
}

async fn guard_metrics(State(door): State<Door>, request: Request, next: Next) -> Result<Response, Denial> {
    door.access().check_metrics(request.headers())?;
    Ok(next.run(request).await)
}

async fn readiness(
    State(pipeline): State<Arc<Pipeline>>,
    Extension(close): Extension<watch::Sender<bool>>,
    head: Parts,
) -> (StatusCode, &'static str) {
    if pipeline.is_draining() {
        if head.headers.contains_key(SUCCESSOR_HEADER) {
            close.send_replace(true);
        }
        (StatusCode::SERVICE_UNAVAILABLE, "draining\n")
    } else {
        (StatusCode::OK, "ready\n")
    }
}

async fn review(State(pipeline): State<Arc<Pipeline>>, head: Parts, body: Bytes) -> impl IntoResponse {
    let request = Request::from_parts(head, body);
    approval::review(request, pipeline.store.approvals(), Timestamp::now()).await.map(Body::from)
}

async fn keep_history(pipeline: &Pipeline) {
    loop {
        tokio::time::sleep(SAMPLE_EVERY).await;
        pipeline.telemetry.sample(Timestamp::now());
    }
}

/// For work that grows with the policy or the page: this runtime also accepts the proxy's connections.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// With this, `/readyz` makes a process that is draining give up the port.
pub const SUCCESSOR_HEADER: &str = "Doorward-Successor";
const MAX_BODY_BYTES: usize = 16 << 10;
const SAMPLE_EVERY: Duration = Duration::from_secs(1);
