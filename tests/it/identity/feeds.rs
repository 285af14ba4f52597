//! Range feeds and key directories, fetched from a local server that misbehaves on request.

use std::net::UdpSocket;
use std::sync::Arc;

use axum::response::{IntoResponse, Redirect, Response};
use doorward::identity::{Evidence, Trust};
use http::{Method, StatusCode};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use super::signer::Signer;
use super::{behind_proxy, identifier, mirror, online, verdict, visit};
use crate::support::{Doorward, Origin, Setup, eventually};

pub const FEED: &str = r#"{"prefixes": [{"ipv4Prefix": "192.0.2.0/24"}]}"#;
pub const INSIDE: &str = "192.0.2.1";
pub const OUTSIDE: &str = "203.0.113.1";

#[derive(Clone)]
pub enum Answer {
    Text(String),
    Status(StatusCode),
    /// To `/moved`, which serves the text.
    Redirect(String),
    Stall,
}

pub struct Publisher {
    pub server: Origin,
    pub answer: Arc<Mutex<Answer>>,
    /// Stands in for the machine's resolver, and answers nothing.
    dns: UdpSocket,
}

impl Publisher {
    pub async fn start(answer: Answer) -> Self {
        let answer = Arc::new(Mutex::new(answer));
        let current = answer.clone();
        let app = axum::Router::new().fallback(async move |uri: http::Uri| -> Response {
            let answer = current.lock().clone();
            match answer {
                Answer::Redirect(_) if uri.path() != "/moved" => Redirect::to("/moved").into_response(),
                Answer::Text(text) | Answer::Redirect(text) => text.into_response(),
                Answer::Status(status) => status.into_response(),
                Answer::Stall => std::future::pending().await,
            }
        });
        Self { server: Origin::start(app).await, answer, dns: UdpSocket::bind("127.0.0.1:0").unwrap() }
    }

    pub fn setup(&self, origin: &Origin) -> Setup {
        let url = self.server.url();
        online(behind_proxy(origin))
            .top(&format!("state_dir = 'state'\ndns_servers = ['{}']", self.dns.local_addr().unwrap()))
            .top(&format!("[[agent]]\nname = 'FeedBot'\nranges = ['{url}/ranges.json?token=secret']"))
            .top(&format!("[[signer]]\nname = 'Shopper'\nurl = '{url}'"))
    }
}

async fn trust(proxy: &Doorward, address: &str) -> String {
    verdict(visit(proxy, "FeedBot/1.0", address)).await.replace("FeedBot ", "")
}

async fn signed(proxy: &Doorward, signer: &Signer) -> String {
    verdict(proxy.person().request(Method::GET, "/").headers(signer.draft(&proxy.address).sign())).await
}

#[tokio::test]
async fn a_feed_is_fetched_once_its_agent_appears_and_accuses_nobody_until_then() {
    let (origin, publisher) = (mirror().await, Publisher::start(Answer::Status(StatusCode::NOT_FOUND)).await);
    let mut proxy = publisher.setup(&origin).start().await;
    assert_eq!(proxy.person().text("/").await, "person");
    assert!(publisher.server.seen().is_empty());

    assert_eq!(trust(&proxy, OUTSIDE).await, "claimed");
    proxy.process.prints("404 Not Found").await;
    assert_eq!(trust(&proxy, OUTSIDE).await, "claimed");

    *publisher.answer.lock() = Answer::Redirect(FEED.into());
    eventually("a retry succeeds", async || trust(&proxy, INSIDE).await == "verified").await;
    let fetches = publisher.server.seen().len();
    for _ in 0..5 {
        assert_eq!(trust(&proxy, OUTSIDE).await, "impostor");
    }
    assert_eq!(publisher.server.seen().len(), fetches);

    let metrics = proxy.operator().text("/metrics").await;
    assert!(
        metrics
            .contains(&format!("doorward_feed_age_seconds{{feed=\"{}/ranges.json", publisher.server.url()))
    );
    assert!(!metrics.contains("secret") && !proxy.process.output().contains("secret"));
}

#[tokio::test]
async fn the_last_good_copy_outlasts_restarts_and_every_bad_answer() {
    let (origin, publisher) = (mirror().await, Publisher::start(Answer::Text(FEED.into())).await);
    let setup = publisher.setup(&origin);
    let mut first = setup.start().await;
    trust(&first, INSIDE).await;
    first.process.prints("fetched ranges").await;
    drop(first);

    let holds = async |proxy: &Doorward| {
        assert_eq!([trust(proxy, INSIDE).await, trust(proxy, OUTSIDE).await], ["verified", "impostor"]);
    };
    for (answer, complaint) in [
        (Answer::Text(String::new()), "it lists no addresses"),
        (Answer::Text(r#"{"prefixes": []}"#.into()), "it lists no addresses"),
        (Answer::Text(FEED[..30].into()), "not valid JSON"),
        (Answer::Text("0.0.0.0/0".into()), "too wide"),
        (Answer::Text("203.0.113.0/24\n".repeat(400_000)), "larger than"),
        (Answer::Status(StatusCode::SERVICE_UNAVAILABLE), "503"),
    ] {
        *publisher.answer.lock() = answer;
        let mut proxy = setup.start().await;
        holds(&proxy).await;
        proxy.process.prints("keeping the last good copy").await;
        assert!(proxy.process.output().contains(complaint), "{complaint}");
        holds(&proxy).await;
    }

    *publisher.answer.lock() = Answer::Stall;
    let (proxy, before) = (setup.start().await, publisher.server.seen().len());
    holds(&proxy).await;
    eventually("the fetch is under way", async || publisher.server.seen().len() > before).await;
    holds(&proxy).await;

    drop(publisher);
    let mut proxy = setup.start().await;
    holds(&proxy).await;
    proxy.process.prints("keeping the last good copy").await;
    holds(&proxy).await;
}

#[tokio::test]
async fn a_reload_keeps_what_was_fetched() {
    let (origin, publisher) = (mirror().await, Publisher::start(Answer::Text(FEED.into())).await);
    let setup = publisher.setup(&origin);
    let proxy = setup.start().await;
    eventually("the feed is fetched", async || trust(&proxy, INSIDE).await == "verified").await;

    let added = format!("[[agent]]\nname = 'NewBot'\nranges = ['{}/new.json']", publisher.server.url());
    setup.top(&added).config();
    let new_bot = async || verdict(visit(&proxy, "NewBot", INSIDE)).await == "NewBot verified";
    eventually("the added feed is fetched", new_bot).await;
    assert_eq!(trust(&proxy, INSIDE).await, "verified");
    assert_eq!(publisher.server.seen().len(), 2);
}

#[tokio::test]
async fn offline_fetches_nothing() {
    let (origin, publisher) = (mirror().await, Publisher::start(Answer::Text(FEED.into())).await);
    let setup = publisher.setup(&origin);
    let offline = setup.clone().env("DOORWARD_OFFLINE", "true").start().await;
    assert_eq!(trust(&offline, INSIDE).await, "claimed");

    // By the time a twin has started and fetched, the offline one would have too.
    let twin = setup.start().await;
    eventually("the twin fetches", async || trust(&twin, INSIDE).await == "verified").await;
    assert_eq!(trust(&offline, INSIDE).await, "claimed");
    assert_eq!(publisher.server.seen().len(), 1);
}

#[tokio::test]
async fn only_a_listed_directory_is_fetched_and_never_through_a_redirect() {
    let (origin, publisher) = (mirror().await, Publisher::start(Answer::Stall).await);
    let signer = Signer::new(&publisher.server.url());
    *publisher.answer.lock() = Answer::Redirect(signer.directory());
    let mut proxy = publisher.setup(&origin).start().await;

    let unlisted = Signer::new(&format!("{}/chosen-by-visitor", publisher.server.url()));
    assert_eq!(signed(&proxy, &unlisted).await, "unlisted-signer claimed");
    assert_eq!(signed(&proxy, &signer).await, "Shopper claimed");
    proxy.process.prints("303 See Other").await;

    *publisher.answer.lock() = Answer::Text(signer.directory());
    eventually("the keys arrive", async || signed(&proxy, &signer).await == "Shopper verified").await;
    let well_known = "/.well-known/http-message-signatures-directory";
    assert!(publisher.server.seen().iter().all(|request| request.target == well_known));
}

#[test]
fn a_week_old_copy_still_verifies_but_accuses_nobody() {
    let evidence = Evidence::default();
    let identifier = identifier("", ".".as_ref(), &evidence);
    let fetched = Timestamp::UNIX_EPOCH;
    let feed = evidence.feeds().into_iter().find(|feed| feed.label().ends_with("/gptbot.json")).unwrap();
    feed.accept(FEED, fetched).unwrap();
    let trust = |address: &str, days: i64| {
        let now = fetched + SignedDuration::from_hours(24 * days);
        identifier.identify_name(b"GPTBot", address.parse().ok(), now).agent().unwrap().trust
    };
    assert_eq!([trust(INSIDE, 6), trust(OUTSIDE, 6)], [Trust::Verified, Trust::Impostor]);
    assert_eq!([trust(INSIDE, 7), trust(OUTSIDE, 7)], [Trust::Verified, Trust::Claimed]);
}

#[test]
fn a_new_directory_revokes_a_key_even_for_a_remembered_signature() {
    let evidence = Evidence::default();
    let identifier = identifier("", ".".as_ref(), &evidence);
    let feed = evidence.feeds().into_iter().find(|feed| feed.label().contains("chatgpt.com")).unwrap();
    let signer = Signer::new("https://chatgpt.com");
    let mut request = http::Request::new(()).into_parts().0;
    request.headers = signer.draft("shop.example").sign();
    let now = Timestamp::now();
    let after = |directory: &str| {
        let accepted = feed.accept(directory, now).is_ok();
        (
            accepted,
            identifier.identify(&request, "shop.example", "https", true, None, now).agent().unwrap().trust,
        )
    };
    assert_eq!(after(&signer.directory()), (true, Trust::Verified));
    assert_eq!(after("<h1>Bad Gateway</h1>"), (false, Trust::Verified));
    assert_eq!(after(&signer.directory().replace(r#""crv""#, r#""exp":1,"crv""#)), (true, Trust::Claimed));
    assert_eq!(after(r#"{"keys": []}"#), (true, Trust::Claimed));
}
