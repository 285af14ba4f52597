//! The concierge, through the binary. Every test in `on_both_databases!` runs on SQLite and on Postgres.

/// Makes a test on each database of every `async fn(Database)` named.
macro_rules! on_both_databases {
    ($($test:ident),+ $(,)?) => {
        crate::store::on_both!(
            sqlite = crate::concierge::Database::Sqlite,
            postgres = crate::concierge::Database::postgres().await;
            $($test),+
        );
    };
}

mod accounts;
mod channels;
mod examples;
mod login;
mod messages;
mod postgres_server;
mod site;
mod storage;
mod webhook;

use std::sync::Arc;

use axum::routing::post;
use axum::{Json, Router};
use http::Method;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use self::postgres_server::Postgres;
use crate::support::{Doorward, Origin, Setup, Visitor, eventually, policy};

enum Database {
    Sqlite,
    Postgres(Postgres),
}

impl Database {
    async fn postgres() -> Self {
        Self::Postgres(Postgres::start().await)
    }

    /// A site whose concierge has these settings besides its name and database.
    fn setup(&self, origin: &Origin, settings: &str) -> Setup {
        self.add_concierge(Setup::new(origin, &policy(&[])), settings)
    }

    fn add_concierge(&self, setup: Setup, settings: &str) -> Setup {
        let database = match self {
            Self::Sqlite => String::new(),
            Self::Postgres(server) => format!("database = '{}'", server.url()),
        };
        setup.site(&format!("[site.concierge]\nname = 'Harbor Goods'\n{database}\n{settings}"))
    }

    async fn connect(&self, setup: &Setup) -> sqlx::AnyPool {
        sqlx::any::install_default_drivers();
        let url = match self {
            Self::Sqlite => format!("sqlite://{}?mode=rwc", setup.path("concierge.db").display()),
            Self::Postgres(server) => server.url(),
        };
        sqlx::AnyPool::connect(&url).await.unwrap()
    }
}

/// Starts doorward, and waits until the concierge has opened its database.
async fn start(setup: &Setup) -> Doorward {
    let doorward = setup.start().await;
    let caller = Caller::new(&doorward, "probe");
    eventually("the database is open", async || caller.read("msg_none").await.status == 404).await;
    doorward
}

/// An agent that speaks the protocol.
#[derive(Clone)]
struct Caller {
    visitor: Visitor,
    headers: Vec<(&'static str, String)>,
}

impl Caller {
    fn new(doorward: &Doorward, id: &str) -> Self {
        let headers = vec![("cap-version", "1.0".into()), ("cap-from", format!("agent:{id}"))];
        Self { visitor: doorward.visitor("node"), headers }
    }

    fn with(&self, name: &'static str, value: &str) -> Self {
        let mut caller = self.without(name);
        caller.headers.push((name, value.into()));
        caller
    }

    fn without(&self, name: &str) -> Self {
        let mut caller = self.clone();
        caller.headers.retain(|(other, _)| *other != name);
        caller
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.visitor.request(method, &format!("/cap/v1{path}"));
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value))
    }

    async fn post(&self, body: Value) -> Reply {
        Reply::to(self.request(Method::POST, "/messages").json(&body)).await
    }

    async fn ask(&self, message: &str) -> Reply {
        self.post(json!({ "message": message })).await
    }

    async fn follow_up(&self, previous: &Reply, message: &str) -> Reply {
        self.post(json!({ "message": message, "previous_message_id": previous.id() })).await
    }

    async fn read(&self, id: &str) -> Reply {
        Reply::to(self.request(Method::GET, &format!("/messages/{id}"))).await
    }

    async fn finished(&self, id: &str) -> Reply {
        eventually("the message is finished", async || self.read(id).await.json["finished_at"].is_string())
            .await;
        self.read(id).await
    }
}

#[derive(Debug)]
struct Reply {
    status: u16,
    headers: http::HeaderMap,
    json: Value,
}

impl Reply {
    async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, json: response.json().await.unwrap() }
    }

    fn id(&self) -> &str {
        self.json["id"].as_str().unwrap_or_else(|| panic!("no message: {self:?}"))
    }

    /// The status, and the code of the request's or the message's error.
    fn error(&self) -> (u16, &str) {
        (self.status, self.json["error"]["code"].as_str().unwrap_or("none"))
    }
}

/// A webhook at `/hook` that replies with the request it got, one request for each [`Webhook::release`].
struct Webhook {
    origin: Origin,
    gate: Arc<Semaphore>,
}

impl Webhook {
    async fn held() -> Self {
        let gate = Arc::new(Semaphore::new(0));
        let permits = gate.clone();
        let hook = async move |Json(request): Json<Value>| {
            permits.acquire().await.unwrap().forget();
            Json(json!({ "reply": request.to_string() }))
        };
        Self { origin: Origin::start(Router::new().route("/hook", post(hook)).fallback("ok")).await, gate }
    }

    async fn open() -> Self {
        let webhook = Self::held().await;
        webhook.release(1000);
        webhook
    }

    fn release(&self, requests: usize) {
        self.gate.add_permits(requests);
    }

    fn setup(&self, database: &Database, settings: &str) -> Setup {
        database.setup(&self.origin, &format!("{}\n{settings}", self.answer()))
    }

    fn answer(&self) -> String {
        format!("answer = {{ webhook = '{}/hook' }}", self.origin.url())
    }

    fn calls(&self) -> usize {
        self.origin.seen().iter().filter(|seen| seen.target == "/hook").count()
    }

    /// What the webhook was sent for a finished message.
    fn got(reply: &Reply) -> Value {
        serde_json::from_str(reply.json["reply"].as_str().unwrap_or_else(|| panic!("{reply:?}"))).unwrap()
    }
}
