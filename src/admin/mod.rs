//! The admin listener: metrics, probes and the dashboard.

mod access;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::request::Parts;
use http::{StatusCode, header};
use tokio::net::TcpListener;

use access::Access;

/// What the admin listener reports on.
pub struct Admin {
    pub pipeline: Arc<crate::pipeline::Pipeline>,
    pub token: Option<String>,
}

impl Admin {
    /// Answers on `listener` for as long as the future is polled.
    pub async fn serve(self, listener: TcpListener) -> std::io::Result<()> {
        let access = Access::new(self.token.as_deref(), listener.local_addr()?.ip().is_loopback());
        let router = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics));
        axum::serve(listener, router.with_state(Arc::new((self, access)))).await
    }
}

async fn readiness(State(shared): State<Arc<(Admin, Access)>>) -> (StatusCode, &'static str) {
    match shared.0.pipeline.is_draining() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        false => (StatusCode::OK, "ready\n"),
    }
}

async fn metrics(State(shared): State<Arc<(Admin, Access)>>, request: Parts) -> Response {
    if let Err(denial) = shared.1.check_metrics(&request) {
        return (denial.status(), denial.to_string()).into_response();
    }
    match shared.0.pipeline.telemetry.exposition().encode() {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

/// Answers on `listener` for as long as the future is polled.
pub async fn serve(pipeline: Arc<crate::pipeline::Pipeline>, listener: TcpListener) -> std::io::Result<()> {
    let token = pipeline.current().config.process.admin_token.clone();
    Admin { pipeline, token }.serve(listener).await
}
