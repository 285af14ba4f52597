//! A door for questions: the message endpoints of the Concierge Agent Protocol, version 1.0.
//!
//! A request is read into a `Call`, and the `ConciergeService` carries it out: it checks the caller's token and
//! limits, has the `Answerer` reply, and keeps the message in the `Archive`. All of that runs on a
//! thread of the concierge's own, so a slow disk, database or webhook holds up no proxy thread.

mod answerer;
mod archive;
mod call;
mod message;
mod oauth;
mod places;
mod problem;
mod response;
mod schema;
mod service;
mod settings;
mod throttle;

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use tokio::runtime::{Builder, Handle};

use self::call::Call;
use self::places::Places;
use self::problem::Problem;
use self::service::ConciergeService;
pub use self::settings::Settings;

/// Where the endpoints are, below the site's address.
pub const BASE_PATH: &str = "/cap/v1";
/// The largest request body. Callers of [`Concierge::handle`] need read only one byte more.
pub const MAX_BODY_BYTES: usize = 256 << 10;

/// Whether a path belongs to the concierge.
pub fn serves(path: &str) -> bool {
    path.strip_prefix(BASE_PATH).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// One site's concierge. Its thread ends once every clone is dropped and every answer is in.
#[derive(Clone)]
pub struct Concierge {
    service: Arc<ConciergeService>,
    runtime: Handle,
    open_requests: Places,
}

impl Concierge {
    /// Returns at once. The database is opened in the background, and messages get 503 while it is down.
    pub fn start(site: &str, settings: &Settings) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let service = {
            let _inside = handle.enter();
            ConciergeService::new(site, settings).map(Arc::new)
        };
        let tended = service.as_ref().map(Arc::downgrade).unwrap_or_default();
        // The runtime goes to its thread even after an error: async callers may not drop one.
        std::thread::Builder::new()
            .name("concierge".into())
            .spawn(move || runtime.block_on(service::tend(tended)))?;
        Ok(Self {
            service: service?,
            runtime: handle,
            open_requests: Places::new(MAX_OPEN_REQUESTS, BYTES_PER_OPEN_REQUEST),
        })
    }

    pub fn settings(&self) -> &Settings {
        &self.service.settings
    }

    /// Answers a request for a path that the concierge [`serves`]. `base_url` is the site's public address.
    pub async fn handle(
        &self,
        request: Request<Bytes>,
        base_url: &str,
        client: Option<IpAddr>,
    ) -> Response<Bytes> {
        let place = self.open_requests.take(request.body().len());
        let (service, base_url) = (self.service.clone(), base_url.to_owned());
        let work = async move {
            let _place = place?;
            Ok(match Call::read(&request)? {
                Call::Preflight => response::preflight(),
                Call::Help => response::help(&service.settings.name, &base_url),
                Call::Ask(caller, ask) => {
                    response::accepted(&service.ask(&caller, ask, client).await?, &caller, &base_url)
                }
                Call::Read(caller, id) => response::message(&service.read(&caller, &id).await?),
            })
        };
        let deadline = self.settings().wait + HUNG_DATABASE_WAIT;
        match self.runtime.spawn(async move { tokio::time::timeout(deadline, work).await }).await {
            Ok(Ok(answer)) => answer.unwrap_or_else(response::problem),
            _ => response::problem(Problem::Unavailable),
        }
    }
}

const MAX_OPEN_REQUESTS: usize = 2048;
const BYTES_PER_OPEN_REQUEST: usize = 8 << 10;
/// What a request may take beyond the configured `wait`.
const HUNG_DATABASE_WAIT: Duration = Duration::from_secs(15);
