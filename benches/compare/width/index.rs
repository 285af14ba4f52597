//! Answers from the index of a site of 10,000 pages.

use std::fmt::Write;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::Router;
use axum::extract::Path;
use axum::response::Html;
use axum::routing::get;
use xxhash_rust::xxh3::xxh3_64;

use super::Figure;
use crate::lab::{Lab, Setup, median, policy_of};
use crate::load::Request;

pub fn answers(lab: &Lab) -> Result<Vec<Figure>> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    let origin = listener.local_addr()?;
    let site = Router::new()
        .route("/", get(Html(page(0))))
        .route("/p/{number}", get(async |Path(number)| Html(page(number))));
    runtime.spawn(axum::serve(listener, site).into_future());
    let start = |answer: &str| {
        let site =
            format!("[site.concierge]\nname = 'Bench'\nanswer = '{answer}'\nindex = {{ pause = '0s' }}");
        lab.doorward(origin, &Setup { site, all_cores: true, ..Setup::with(&policy_of([])) })
    };
    let ask = |address, text: &str| {
        let request =
            Request::get("/cap/v1/messages").with("CAP-Version", "1.0").with("CAP-From", "agent:bench");
        lab.client.fetch(
            address,
            &request.post("application/json", serde_json::json!({ "message": text }).to_string()),
        )
    };
    let echo = start("echo")?.server;
    ask(echo.address, "Hello")?;
    let without_index = echo.resident_mb()?;

    let (started, doorward) = (Instant::now(), start("site")?);
    let scrape = Request::get("/metrics").with("Host", "localhost");
    let has_metric = |line: &str| lab.client.fetch(doorward.admin, &scrape).map(|metrics| metrics.has(line));
    while !has_metric("index_complete{site=\"default\"} 1")? {
        ensure!(started.elapsed() < Duration::from_secs(900), "the index was never finished");
        thread::sleep(Duration::from_millis(200));
    }
    let built = started.elapsed().as_secs_f64();
    ensure!(has_metric(&format!("indexed_pages{{site=\"default\"}} {PAGES}"))?, "pages are missing");

    // Each question is a run of two to eight words from some page, as common or rare as they come.
    let (mut times, mut found) = (Vec::new(), 0);
    for number in 0..QUESTIONS {
        let source = 1 + number * (PAGES / QUESTIONS);
        let question: Vec<_> = (100..102 + number % 7).map(|place| word(source, place)).collect();
        let asked = Instant::now();
        let answer = ask(doorward.server.address, &question.join(" "))?;
        times.push(asked.elapsed().as_secs_f64() * 1000.0);
        found += u64::from(answer.has("/p/"));
    }
    ensure!(found * 10 >= QUESTIONS * 9, "only {found} of {QUESTIONS} questions were answered");
    times.sort_by(f64::total_cmp);
    Ok(vec![
        Figure::new("An answer from 10,000 pages, 95th percentile", times[times.len() * 95 / 100], "ms")
            .at_most(20.0),
        Figure::new("An answer from 10,000 pages, median", median(times), "ms").at_most(20.0),
        Figure::new("Peak memory for their index", doorward.server.peak_mb()? - without_index, "MB")
            .at_most(128.0),
        Figure::new("Indexing them without pauses", built, "s"),
    ])
}

/// A thousand words under five headings, with links to ten more pages.
fn page(number: u64) -> String {
    let words =
        |places: std::ops::Range<u64>| places.map(|place| word(number, place)).collect::<Vec<_>>().join(" ");
    let mut html =
        format!("<!doctype html><html><head><title>{}</title></head><body><nav>", words(1000..1004));
    for child in (number * 10 + 1..=number * 10 + 10).filter(|&child| child < PAGES) {
        let _ = write!(html, "<a href=/p/{child}>next</a>");
    }
    html.push_str("</nav><main>");
    for start in (0..1000).step_by(50) {
        if start % 200 == 0 {
            let _ = write!(html, "<h2 id=s{start}>{}</h2>", words(start + 2000..start + 2003));
        }
        let _ = write!(html, "<p>{}.</p>", words(start..start + 50));
    }
    html + "</main></body></html>"
}

/// One of 100,000 made-up words, drawn by Zipf's law as the words of a language are.
fn word(page: u64, place: u64) -> String {
    let uniform = xxh3_64(&(page << 16 | place).to_le_bytes()) as f64 / u64::MAX as f64;
    let rank = 100_000_f64.powf(uniform) as usize;
    let syllable = |digit: usize| [b"bdgkmnprtvz"[digit % 11], b"aiou"[digit / 11 % 4]].map(char::from);
    [rank, rank / 44, rank / 44 / 44].into_iter().flat_map(syllable).collect()
}

const PAGES: u64 = 10_000;
const QUESTIONS: u64 = 500;
