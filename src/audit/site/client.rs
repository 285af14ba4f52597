//! Requests to the site under audit: spaced out, bounded, and never more than GET or OPTIONS.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use http::header::{ACCEPT, HOST, RETRY_AFTER, USER_AGENT};
use http::{Method, StatusCode};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tokio::time::{Instant, sleep_until};
use url::{Position, Url};

use super::address::{is_internal, is_this_machine, moved_to};
use super::fetched::Fetched;
use crate::action::Hosts;
use crate::fetch::{DnsServer, http_client};
use crate::page::looks_like_action;

#[derive(Debug, Clone, Default)]
pub struct ClientSettings {
    /// Between the starts of two requests. By default none on this machine, and [`POLITE_DELAY`] elsewhere.
    pub delay: Option<Duration>,
    /// Connect here, whatever the site's name resolves to.
    pub resolve: Option<IpAddr>,
    /// Ask no DNS server for records, and no host but the site's for anything.
    pub offline: bool,
    /// Also contact hosts outside the site's domain that its files name.
    pub other_hosts: bool,
    pub dns_servers: Vec<DnsServer>,
}

pub struct SiteClient {
    http: reqwest::Client,
    /// Where the audit starts, once redirects are followed.
    pub start: Url,
    /// Where requests for the site are sent, if that is not where `start` leads.
    origin: Option<Url>,
    pub settings: ClientSettings,
    login: Option<(String, Option<String>)>,
    delay: Duration,
    next_turn: Mutex<Instant>,
}

impl SiteClient {
    /// A user and password in `start` go to that site alone, and appear in no report.
    pub fn new(mut start: Url, settings: ClientSettings) -> anyhow::Result<Self> {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = start
            .authority()
            .contains('@')
            .then(|| (decoded(start.username()), start.password().map(decoded)));
        // These fail only for URLs without a host.
        let _ = (start.set_username(""), start.set_password(None));
        let mut builder = http_client().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
        if let (Some(address), Some(name)) = (settings.resolve, start.domain()) {
            builder = builder.resolve(name, SocketAddr::new(address, 0)).no_proxy();
        }
        let is_local =
            is_this_machine(&start) || settings.resolve.is_some_and(|address| address.is_loopback());
        if is_local {
            builder = builder.no_proxy();
        }
        let delay = settings.delay.unwrap_or(if is_local { Duration::ZERO } else { POLITE_DELAY });
        Ok(Self {
            http: builder.build()?,
            start,
            origin: None,
            settings,
            login,
            delay,
            next_turn: Mutex::new(Instant::now()),
        })
    }

    /// Fetches the first page. A redirect to `https` or `www.` moves the audit there.
    ///
    /// An application at an internal address often insists on its public name, by a redirect or in its links.
    /// It is then asked under that name, or under `public_url`, as it will be from behind a proxy.
    pub async fn enter(&mut self, public_url: Option<&Url>) -> anyhow::Result<Fetched> {
        let asked = self.start.clone();
        let unreachable = || format!("cannot reach {asked}");
        let direct = self.send(Method::GET, &asked, AskAs::Person).await.with_context(unreachable)?;
        let canonical = direct.redirect().filter(|to| !self.is_on_site(to) && to.path() == asked.path());
        if let Some(name) = public_url.or(canonical.as_ref()).filter(|_| is_internal(&asked))
            && let Some(first) = self.enter_as(name).await
        {
            return Ok(first);
        }
        if direct.redirect().is_none() {
            return Ok(direct);
        }
        let first = self.follow(&asked, AskAs::Person).await.with_context(unreachable)?;
        ensure!(
            self.is_on_host(&first.url),
            "{asked} redirects to another site; name that one instead: {}",
            first.url
        );
        self.start = first.url.clone();
        Ok(first)
    }

    /// Changes nothing unless the site answers to `name` with a page.
    async fn enter_as(&mut self, name: &Url) -> Option<Fetched> {
        let asked = self.start.clone();
        self.ask_as(name, asked.clone());
        let first = self.follow(&self.start, AskAs::Person).await.ok();
        let first = first.filter(|first| first.is_page() && self.is_on_host(&first.url));
        match &first {
            Some(first) => self.start = first.url.clone(),
            None => (self.start, self.origin) = (asked, None),
        }
        first
    }

    /// From now on `server` is asked for the site that goes by `name`.
    pub fn ask_as(&mut self, name: &Url, server: Url) {
        (self.start, self.origin) = (moved_to(name, &server), Some(server));
    }

    /// A URL of the server that is being asked, whatever name the site goes by.
    pub fn address(&self) -> &Url {
        self.origin.as_ref().unwrap_or(&self.start)
    }

    /// Whether `url` is part of the one site that is crawled.
    pub fn is_on_site(&self, url: &Url) -> bool {
        url.origin() == self.start.origin()
    }

    /// Sites link to themselves with and without `https` and `www.`. Such a URL gets the crawl's spelling.
    pub fn respelt(&self, url: Url) -> Url {
        let is_own = url.port() == self.start.port() && !self.is_on_site(&url) && self.is_on_host(&url);
        if is_own { moved_to(&self.start, &url) } else { url }
    }

    /// A file may name any URL, such as one inside the auditor's network, so not all are asked.
    pub fn may_contact(&self, url: &Url) -> bool {
        let domain = self.address().domain().map(|name| format!(".{}", name.trim_start_matches("www.")));
        let is_below = url.domain().zip(domain).is_some_and(|(name, domain)| name.ends_with(&domain));
        self.is_on_host(url) || !self.settings.offline && (is_below || self.settings.other_hosts)
    }

    fn is_on_host(&self, url: &Url) -> bool {
        Hosts::default().local_part(url.as_str(), self.start.host_str().unwrap_or_default()).is_some()
    }

    /// The site's URL with this path and query.
    pub fn url(&self, target: &str) -> Url {
        let mut url = self.start.clone();
        let (path, query) =
            target.split_once('?').map_or((target, None), |(path, query)| (path, Some(query)));
        url.set_path(path);
        url.set_query(query);
        url
    }

    /// A GET and its redirects.
    pub async fn follow(&self, url: &Url, visitor: AskAs) -> anyhow::Result<Fetched> {
        let mut url = url.clone();
        for redirects in 0..=MAX_REDIRECTS {
            let fetched = match self.send(Method::GET, &url, visitor).await {
                Err(cause) if redirects > 0 => bail!("it redirects to {url}: {cause}"),
                outcome => outcome?,
            };
            let Some(next) = fetched.redirect() else { return Ok(fetched) };
            ensure!(self.may_contact(&next), NotFollowed("another site", next));
            ensure!(!looks_like_action(&next), NotFollowed("what looks like an action", next));
            url = next;
        }
        bail!("it redirects more than {MAX_REDIRECTS} times")
    }

    /// One request, repeated once if the site asks for a short pause.
    pub async fn send(&self, method: Method, url: &Url, visitor: AskAs) -> anyhow::Result<Fetched> {
        let fetched = self.send_once(method.clone(), url, visitor).await?;
        let is_busy =
            matches!(fetched.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
        match fetched.header(RETRY_AFTER).parse().map(Duration::from_secs) {
            Ok(pause) if is_busy && pause <= MAX_PAUSE => {
                *self.next_turn.lock() = Instant::now() + pause;
                self.send_once(method, url, visitor).await
            }
            _ => Ok(fetched),
        }
    }

    async fn send_once(&self, method: Method, url: &Url, visitor: AskAs) -> anyhow::Result<Fetched> {
        let turn = {
            let mut next = self.next_turn.lock();
            let turn = Instant::now().max(*next);
            *next = turn + self.delay;
            turn
        };
        sleep_until(turn).await;
        let mut response = self.request(method, url, visitor).send().await.map_err(innermost)?;
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        let mut fetched = Fetched { url: url.clone(), status, headers, body: Vec::new(), is_cut: false };
        while let Some(max_bytes) = fetched.max_bytes().filter(|_| !fetched.is_cut)
            && let Some(chunk) = response.chunk().await.map_err(innermost)?
        {
            fetched.body.extend_from_slice(&chunk);
            fetched.is_cut = fetched.body.len() > max_bytes;
        }
        Ok(fetched)
    }

    fn request(&self, method: Method, url: &Url, visitor: AskAs) -> reqwest::RequestBuilder {
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let mut request = match self.origin.as_ref().filter(|_| self.is_on_host(url)) {
            Some(origin) => self
                .http
                .request(method, moved_to(origin, url))
                .header(HOST, host)
                .header("x-forwarded-host", host)
                .header("x-forwarded-proto", url.scheme()),
            None => self.http.request(method, url.clone()),
        };
        if let Some((user, password)) = self.login.as_ref().filter(|_| self.is_on_site(url)) {
            request = request.basic_auth(user, password.as_ref());
        }
        if visitor == AskAs::Agent {
            request = request.header(USER_AGENT, AGENT);
        }
        request.header(ACCEPT, "text/html, */*;q=0.8")
    }
}

/// Who a request says it is from. doorward's own name is not an agent's, so it gets what people get.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AskAs {
    Person,
    Agent,
}

/// A redirect that an audit does not follow, which is no failure of the site.
#[derive(Debug, thiserror::Error)]
#[error("it redirects to {0}: {1}")]
pub struct NotFollowed(&'static str, Url);

/// For a command that runs once, and so brings its own runtime.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

/// The outer layers of a client's error only say that a request failed.
fn innermost(error: reqwest::Error) -> anyhow::Error {
    anyhow::anyhow!("{}", anyhow::Error::from(error.without_url()).root_cause())
}

/// Caches and doorward both know an agent by a catalogued token, so the few requests made as one carry one.
const AGENT: &str = concat!("doorward/", env!("CARGO_PKG_VERSION"), " (site audit; treat as ChatGPT-User)");
const POLITE_DELAY: Duration = Duration::from_millis(200);
const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_PAUSE: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;
