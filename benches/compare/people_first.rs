//! A person among 300 addresses that never pause, at an origin of 4 workers and 100 ms a page.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use reqwest::{Client, Response, StatusCode};
use ring::digest::{SHA256, digest};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use crate::lab::{Lab, Setup, policy_of};
use crate::report;

struct Scenario {
    id: &'static str,
    title: &'static str,
    site: &'static str,
    workers: usize,
    crowd: u32,
    user_agent: &'static str,
    shares_a_pass: bool,
}

const CRAWLERS: Scenario = Scenario {
    id: "crawlers",
    title: "300 crawler addresses",
    site: "",
    workers: 4,
    crowd: 300,
    user_agent: "GPTBot/1.2",
    shares_a_pass: false,
};
const SCRAPERS: Scenario = Scenario {
    id: "scrapers",
    title: "300 addresses under Chrome's name, `when = \"overloaded\"`",
    site: "[site.challenge]\nwhen = 'overloaded'",
    user_agent: CHROME,
    ..CRAWLERS
};
const SCENARIOS: [Scenario; 6] = [
    Scenario { id: "idle", title: "Nobody else", crowd: 0, ..CRAWLERS },
    CRAWLERS,
    Scenario {
        id: "off",
        title: "The same, `people_first = false`",
        site: "people_first = false",
        ..CRAWLERS
    },
    SCRAPERS,
    Scenario {
        id: "shared-pass",
        title: "The same, sharing one solved pass",
        shares_a_pass: true,
        ..SCRAPERS
    },
    Scenario { id: "healthy", title: "300 crawler addresses, 1,000 workers", workers: 1000, ..CRAWLERS },
];

pub fn run(lab: &Lab) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let heading =
        ["Beside the person", "Person's p95, ms", "Crowd's pages a second", "Crowd's pages", "503s"];
    let mut rows = vec![heading.map(str::to_owned).to_vec()];
    for scenario in lab.options.select(&SCENARIOS, |scenario| scenario.id)? {
        let origin = runtime.block_on(origin(scenario.workers))?;
        let setup = Setup { site: scenario.site.to_owned(), ..Setup::with(&policy_of([])) };
        let server = lab.doorward(origin, &setup)?.server;
        let (p95, crowd) =
            runtime.block_on(scenario.run(server.address)).map_err(|error| server.explain(&error))?;
        let refused = crowd.iter().filter(|(_, status)| *status == StatusCode::SERVICE_UNAVAILABLE).count();
        ensure!(
            scenario.workers == CRAWLERS.workers || refused == 0,
            "a healthy origin caused {refused} 503s"
        );
        let pages = crowd.iter().filter(|(_, status)| status.is_success());
        let measured = pages.clone().filter(|(at, _)| *at >= ONSET).count() as f64 / MEASURED.as_secs_f64();
        let figures = [p95.as_secs_f64() * 1000.0, measured, pages.count() as f64, refused as f64];
        rows.push(
            [scenario.title.to_owned()].into_iter().chain(figures.map(|n| format!("{n:.0}"))).collect(),
        );
    }
    let markdown = report::table(&rows);
    println!("\n{markdown}");
    lab.save("people-first.md", &markdown)
}

impl Scenario {
    /// The person's p95, and when each of the crowd's answers came.
    async fn run(&self, proxy: SocketAddr) -> Result<(Duration, Vec<(Duration, StatusCode)>)> {
        let (url, start) = (format!("http://{proxy}"), Instant::now());
        let pass = parking_lot::Mutex::new(None);
        let member = async |number| {
            let (client, mut answers) = (client(number + 2, self.user_agent)?, Vec::new());
            for page in 0.. {
                let cookie = pass.lock().clone();
                let target = format!("{url}/{number}/{page}");
                let response = get(&client, &target, &cookie);
                let Ok(response) = tokio::time::timeout_at(start + ONSET + MEASURED, response).await else {
                    break;
                };
                let response = response?;
                answers.push((start.elapsed(), response.status()));
                if self.shares_a_pass && number == 0 && cookie.is_none() {
                    *pass.lock() = solve(&client, &url, &response).await?;
                }
                if !response.status().is_success() {
                    sleep(AFTER_A_REFUSAL).await;
                }
                response.bytes().await?;
            }
            anyhow::Ok(answers)
        };
        let (p95, answers) =
            tokio::try_join!(people(&url, start), try_join_all((0..self.crowd).map(member)))?;
        Ok((p95, answers.concat()))
    }
}

/// The p95 of people who take turns, each slowly enough for one pass. Solving a challenge counts as waiting.
async fn people(url: &str, start: Instant) -> Result<Duration> {
    let (client, mut passes, mut waits) = (client(1, CHROME)?, [None, None, None], Vec::new());
    while start.elapsed() < ONSET + MEASURED {
        passes.rotate_left(1);
        let (asked, pass) = (Instant::now(), &mut passes[0]);
        let mut response = get(&client, url, pass).await?;
        if let Some(earned) = solve(&client, url, &response).await? {
            *pass = Some(earned);
            response = get(&client, url, pass).await?;
        }
        response.error_for_status()?.bytes().await?;
        waits.extend((start.elapsed() >= ONSET).then(|| asked.elapsed()));
        sleep(PERSONS_PAUSE).await;
    }
    waits.sort();
    waits.get(waits.len() * 95 / 100).copied().context("the person got no page")
}

/// The cookie that solving it earns, if `response` is a challenge.
async fn solve(client: &Client, url: &str, response: &Response) -> Result<Option<String>> {
    let Some(challenge) = response.headers().get("doorward-challenge") else { return Ok(None) };
    let (puzzle, bits) = challenge.to_str()?.split_once("; bits=").context("a malformed challenge")?;
    let bits = bits.parse()?;
    let solves = |nonce: &u32| {
        let hash = digest(&SHA256, format!("{puzzle}{nonce}").as_bytes());
        hash.as_ref().first_chunk().is_some_and(|start| u32::from_be_bytes(*start).leading_zeros() >= bits)
    };
    let nonce = (0..u32::MAX).find(solves).context("the puzzle has no answer")?;
    let answer =
        get(client, &format!("{url}/.doorward/challenge?puzzle={puzzle}&nonce={nonce}"), &None).await?;
    let cookie = answer.headers().get("set-cookie").context("the answer earned no pass")?.to_str()?;
    Ok(cookie.split(';').next().map(str::to_owned))
}

async fn get(client: &Client, url: &str, cookie: &Option<String>) -> reqwest::Result<Response> {
    let request = client.get(url).header("accept", "text/html");
    cookie.iter().fold(request, |request, cookie| request.header("cookie", cookie)).send().await
}

/// At its own loopback address.
fn client(number: u32, user_agent: &str) -> reqwest::Result<Client> {
    let address = Ipv4Addr::from_bits(Ipv4Addr::new(127, 1, 0, 0).to_bits() + number);
    let client = doorward::fetch::plain_http_client().no_proxy().local_address(Some(address.into()));
    client.redirect(reqwest::redirect::Policy::none()).user_agent(user_agent).build()
}

async fn origin(workers: usize) -> Result<SocketAddr> {
    let workers = Arc::new(Semaphore::new(workers));
    let page = async move || {
        let _worker = workers.acquire().await;
        sleep(Duration::from_millis(100)).await;
        axum::response::Html("<!doctype html><p>A page")
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(page)).into_future());
    Ok(address)
}

const CHROME: &str =
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36";
/// A crowd that counts as people is at the origin before anything can show it, and takes this long to drain.
const ONSET: Duration = Duration::from_secs(10);
const MEASURED: Duration = Duration::from_secs(20);
const PERSONS_PAUSE: Duration = Duration::from_millis(233);
const AFTER_A_REFUSAL: Duration = Duration::from_millis(200);
