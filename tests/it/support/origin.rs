//! A web server that remembers what reached it.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::{Html, IntoResponse};
use bytes::Bytes;
use http::{HeaderMap, Method};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub struct Origin {
    pub address: SocketAddr,
    seen: Arc<Mutex<Vec<Seen>>>,
    server: JoinHandle<()>,
}

impl Origin {
    /// Answers a GET of each path with its HTML, and anything else with a plain `ok`.
    pub async fn serving(pages: &[(&str, &str)]) -> Self {
        let pages: HashMap<_, _> =
            pages.iter().map(|&(path, html)| (path.to_owned(), html.to_owned())).collect();
        Self::start(Router::new().fallback(async move |request: Request| {
            match pages.get(request.uri().path()).filter(|_| request.method().is_safe()) {
                Some(html) => Html(html.clone()).into_response(),
                None => "ok".into_response(),
            }
        }))
        .await
    }

    /// Serves `app`, which gets each request once its whole body has arrived.
    pub async fn start(app: Router) -> Self {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let app = app.layer(from_fn(move |request, next| remember(log.clone(), request, next)));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let server = tokio::spawn(async move { axum::serve(listener, app).await.unwrap() });
        Self { address, seen, server }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Every request whose header has arrived, oldest first.
    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }

    pub fn last(&self) -> Seen {
        self.seen.lock().last().cloned().expect("nothing reached the origin")
    }
}

impl Drop for Origin {
    fn drop(&mut self) {
        self.server.abort();
    }
}

#[derive(Debug, Clone)]
pub struct Seen {
    pub method: Method,
    /// The path and query.
    pub target: String,
    pub headers: HeaderMap,
    /// `None` until it is complete, and for ever if it was cut off.
    pub body: Option<Bytes>,
}

async fn remember(log: Arc<Mutex<Vec<Seen>>>, request: Request, next: Next) -> axum::response::Response {
    let (head, body) = request.into_parts();
    let place = {
        let mut log = log.lock();
        let (method, headers) = (head.method.clone(), head.headers.clone());
        log.push(Seen { method, target: head.uri.to_string(), headers, body: None });
        log.len() - 1
    };
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else {
        return http::StatusCode::BAD_REQUEST.into_response();
    };
    log.lock()[place].body = Some(body.clone());
    next.run(Request::from_parts(head, Body::from(body))).await
}
