//! Setting puzzles, giving passes for their answers, and charging pages to passes.

use std::borrow::Cow;
use std::net::IpAddr;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, COOKIE, LOCATION, SET_COOKIE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Response, StatusCode, Uri};
use jiff::Timestamp;
use percent_encoding::{CONTROLS, utf8_percent_encode};

use super::keyring::{Keyring, SigningKey};
use super::page::{self, WAIT_SECONDS};
use super::settings::ChallengeSettings;
use super::token::{ChallengeToken, TokenPurpose, solves};
use super::trigger::OverloadTrigger;
use crate::crypto;
use crate::identity::{is_likely_proxy, subscriber_network};
use crate::store::Store;
use crate::telemetry::ChallengeResult;

/// One site's keys, budgets and trigger. They outlive reloads.
pub struct Challenger {
    keyring: Keyring,
    store: Store,
    pub trigger: OverloadTrigger,
}

/// A site, as one visitor reaches it.
pub struct ChallengedSite<'a> {
    pub name: &'a str,
    pub settings: &'a ChallengeSettings,
    pub base_path: &'a str,
    pub secure: bool,
    pub address: Option<IpAddr>,
    pub now: Timestamp,
}

/// What comes of asking for a page.
pub struct PassCheck {
    pub result: ChallengeResult,
    /// `None` if the visitor gets the page.
    pub instead: Option<Response<Bytes>>,
}

impl Challenger {
    pub fn new(settings: &ChallengeSettings, store: &Store) -> anyhow::Result<Self> {
        let keyring = Keyring::load(settings.state_dir.as_deref(), store.health().is_some())?;
        Ok(Self { keyring, store: store.clone(), trigger: OverloadTrigger::default() })
    }

    /// Charges a page to the visitor's pass. `target` is the page's, from the site's public root.
    pub async fn enter(
        &self,
        site: &ChallengedSite<'_>,
        headers: &HeaderMap,
        target: &str,
        ticket: Option<&str>,
    ) -> PassCheck {
        let keys = self.keyring.keys(&self.store, site.now).await;
        let by_ticket = || site.open(ticket?.as_bytes(), &keys, TokenPurpose::Ticket);
        let Some(pass) = site.pass_in(headers, &keys).or_else(by_ticket) else {
            let puzzle = ChallengeToken::new(crypto::random(), site.now).seal(
                &keys[0],
                site.name,
                TokenPurpose::Puzzle,
            );
            return PassCheck {
                result: ChallengeResult::Issued,
                instead: Some(site.puzzle_page(&puzzle, target)),
            };
        };
        // Behind a proxy that is not trusted, everyone has one address.
        let network = site.address.filter(|address| !is_likely_proxy(*address)).map(subscriber_network);
        let by_address = network.map(|network| (format!("passes {network}"), site.settings.address_budget()));
        for (account, budget) in [(pass.account(), site.settings.budget)].into_iter().chain(by_address) {
            if let Err(wait) = self.store.spend(site.name, &account, budget, site.now).await {
                return PassCheck {
                    result: ChallengeResult::OverBudget,
                    instead: Some(page::budget_spent(wait)),
                };
            }
        }
        PassCheck { result: ChallengeResult::Passed, instead: None }
    }

    /// Serves [`PATH`]: first the answer to a puzzle, then a look at whether the cookie was kept.
    pub async fn answer(
        &self,
        site: &ChallengedSite<'_>,
        head: &Parts,
    ) -> (Option<ChallengeResult>, Response<Bytes>) {
        let keys = self.keyring.keys(&self.store, site.now).await;
        let field = |name: &str| {
            let mut fields = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
            fields.find(|(key, _)| key == name).map_or(Cow::Borrowed(""), |(_, value)| value)
        };
        let (target, sealed, ticket) = (own_target(&field("to")), field("puzzle"), field("ticket"));
        // The cookie was kept, or another tab has earned one.
        if site.pass_in(&head.headers, &keys).is_some() {
            return (None, redirect(&target));
        }
        if site.open(ticket.as_bytes(), &keys, TokenPurpose::Ticket).is_some() {
            let joint = if target.contains('?') { '&' } else { '?' };
            return (Some(ChallengeResult::NoCookie), redirect(&format!("{target}{joint}{PASS}={ticket}")));
        }
        let Some(puzzle) = site.open(sealed.as_bytes(), &keys, TokenPurpose::Puzzle) else {
            return (Some(ChallengeResult::Rejected), redirect(&target));
        };
        let result = match &*field("nonce") {
            nonce if !nonce.is_empty() && solves(&sealed, nonce) => ChallengeResult::Solved,
            _ if puzzle.age(site.now) >= WAIT_SECONDS => ChallengeResult::Waited,
            _ => return (Some(ChallengeResult::Rejected), site.puzzle_page(&sealed, &target)),
        };
        let seal = |purpose| puzzle.renewed(site.now).seal(&keys[0], site.name, purpose);
        let mut response = redirect(&site.url("ticket", &seal(TokenPurpose::Ticket), &target));
        response
            .headers_mut()
            .extend(site.cookie(&seal(TokenPurpose::Pass)).map(|cookie| (SET_COOKIE, cookie)));
        (Some(result), response)
    }
}

impl ChallengedSite<'_> {
    fn pass_in(&self, headers: &HeaderMap, keys: &[SigningKey]) -> Option<ChallengeToken> {
        let lines = headers.get_all(COOKIE).into_iter();
        let cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        let passes = cookies
            .filter_map(|cookie| cookie.trim_ascii().strip_prefix(PASS.as_bytes())?.strip_prefix(b"="));
        passes.take(MAX_COOKIES).find_map(|text| self.open(text, keys, TokenPurpose::Pass))
    }

    fn open(&self, text: &[u8], keys: &[SigningKey], purpose: TokenPurpose) -> Option<ChallengeToken> {
        ChallengeToken::open(text, keys, self.name, purpose, self.now)
    }

    fn puzzle_page(&self, puzzle: &str, target: &str) -> Response<Bytes> {
        page::puzzle(puzzle, &self.url("puzzle", puzzle, target))
    }

    fn url(&self, field: &str, token: &str, target: &str) -> String {
        let target: String = form_urlencoded::byte_serialize(target.as_bytes()).collect();
        format!("{}{PATH}?{field}={token}&to={target}", self.base_path)
    }

    fn cookie(&self, pass: &str) -> Option<HeaderValue> {
        let (seconds, secure) =
            (TokenPurpose::Pass.lifetime_seconds(), if self.secure { "; Secure" } else { "" });
        format!("{PASS}={pass}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}").try_into().ok()
    }
}

/// If a target ends in a ticket: the target as the origin is to see it, and the ticket.
pub fn split_ticket(uri: &Uri) -> Option<(Uri, String)> {
    let last = uri.query()?.rsplit('&').next()?;
    let ticket = last.strip_prefix(PASS)?.strip_prefix('=')?;
    let rest = uri.path_and_query()?.as_str().strip_suffix(last)?.strip_suffix(['?', '&'])?;
    Some((rest.parse().ok()?, ticket.to_owned()))
}

/// A path on this site, whatever was asked for: a browser reads `//host` and `/\host` as another's.
fn own_target(asked: &str) -> String {
    format!("/{}", utf8_percent_encode(asked.trim_start_matches(['/', '\\']), CONTROLS))
}

fn redirect(target: &str) -> Response<Bytes> {
    let mut response = Response::new(Bytes::new());
    *response.status_mut() = StatusCode::SEE_OTHER;
    let headers = response.headers_mut();
    headers.insert(LOCATION, target.try_into().unwrap_or(HeaderValue::from_static("/")));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

pub const PATH: &str = "/.doorward/challenge";
/// The name of the cookie, and of the ticket in a query.
const PASS: &str = "doorward-pass";
/// Further cookies of that name are ignored.
const MAX_COOKIES: usize = 4;
