//! Each stage of a request on its own, without sockets: identify, decide, limit, rewrite and record.
#![allow(clippy::unwrap_used)]

use std::hint::black_box;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use doorward::action::Learned;
use doorward::diagnostic::Source;
use doorward::discovery::Resources;
use doorward::gate::{Body, Gate, Reason, Refusal, Request, Settings};
use doorward::identity::{Agent, Category, Evidence, Identifier, Trust};
use doorward::limit::{Budget, Ledger};
use doorward::page::{Coding, Memo, PageFormat, RewriteOptions, Rewriter, Withhold};
use doorward::policy::{Policy, Verb};
use doorward::telemetry::{RecordedRequest, Telemetry, VerdictRecorder};
use http::request::Parts;
use jiff::Timestamp;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

criterion_main!(stages);
criterion_group!(stages, identify, decide, limit, rewrite, record);

fn identify(criterion: &mut Criterion) {
    let identifier = Identifier::new(&[], &[], Path::new("."), &Evidence::default()).unwrap();
    let address = agent(0).address;
    let mut group = criterion.benchmark_group("identify");
    for (name, user_agent) in [("person", BROWSER), ("agent", AGENT)] {
        let request = head("GET", "/", &[("user-agent", user_agent), ("accept", "text/html,*/*;q=0.8")]);
        let identify = || identifier.identify(black_box(&request), HOST, "https", true, address, NOW);
        assert_eq!(identify().agent().is_some(), name == "agent");
        group.bench_function(name, |b| b.iter(identify));
    }
}

fn decide(criterion: &mut Criterion) {
    let (gate, rewriter) = site();
    let (learned, agent) = (Learned::default(), agent(0));
    learned.record(&Memo::default().rewrite(&rewriter, &OPTIONS, page(300).as_bytes()).unwrap().actions, NOW);

    let form = [("content-type", "application/x-www-form-urlencoded")];
    let mut group = criterion.benchmark_group("decide");
    for (name, head, body, allowed) in [
        ("read", head("GET", "/teas/7", &[]), Body::Absent, true),
        ("escaped path", head("GET", "/teas/../%74eas/7?b=2&a=1", &[]), Body::Absent, true),
        ("denied link", head("GET", "/account/orders", &[]), Body::Absent, false),
        (
            "learned form",
            head("POST", "/contact", &form),
            Body::Whole(b"email=a%40b.example&message=Hello"),
            true,
        ),
    ] {
        let request = Request { head: &head, host: HOST, body };
        let judge = || gate.judge(black_box(&request), &agent, &learned, NOW);
        assert_eq!(judge().is_ok(), allowed, "{name}");
        group.bench_function(name, |b| b.iter(judge));
    }
}

fn limit(criterion: &mut Criterion) {
    let budgets: Vec<_> = policy().rules().filter_map(|(id, rule)| Budget::of("site", id, rule)).collect();
    let mut group = criterion.benchmark_group("limit");
    for addresses in [1, 100_000] {
        let agents: Vec<_> = (0..addresses).map(agent).collect();
        let (ledger, mut agents, mut now) = (Ledger::default(), agents.iter().cycle(), NOW);
        group.bench_function(format!("addresses: {addresses}"), |b| {
            b.iter(|| {
                now += Duration::from_micros(50);
                let (receipt, _) = ledger.admit(agents.next().unwrap(), &budgets, now).unwrap();
                ledger.release(receipt);
            });
        });
    }
}

fn rewrite(criterion: &mut Criterion) {
    let (_, rewriter) = site();
    let page = page(300).into_bytes();
    let mut group = criterion.benchmark_group("rewrite");
    group.throughput(Throughput::Bytes(page.len() as u64));
    for (name, options) in [
        ("new", OPTIONS),
        ("new, gzip", RewriteOptions { wanted: Coding::Gzip, ..OPTIONS }),
        ("new, Markdown", RewriteOptions { format: PageFormat::Markdown, ..OPTIONS }),
    ] {
        let rewrite = |memo: &mut Memo| memo.rewrite(&rewriter, &options, &page).unwrap();
        group.bench_function(name, |b| b.iter_batched_ref(Memo::default, rewrite, BatchSize::PerIteration));
    }

    let memo = Memo::default();
    for _ in 0..3 {
        memo.rewrite(&rewriter, &OPTIONS, &page).unwrap();
    }
    group.bench_function("seen before", |b| b.iter(|| memo.recall(&rewriter, &OPTIONS, &page).unwrap()));
}

/// The counting alone: no log is started.
fn record(criterion: &mut Criterion) {
    let (site, policy, agent) = (Telemetry::default().site("site").unwrap(), policy(), agent(0));
    let (rule, _) = policy.rules().next().unwrap();
    let recorder = VerdictRecorder::new(site.clone(), "policy.json", policy.clone(), false);
    let visit =
        RecordedRequest { agent: &agent, method: &http::Method::GET, host: HOST, path: "/teas/7", now: NOW };
    let refusal = Refusal::new(Reason::RateLimited, Verb::ReadContent, Some(rule));

    let mut group = criterion.benchmark_group("record");
    group.bench_function("person", |b| b.iter(|| site.person()));
    group
        .bench_function("allowed", |b| b.iter(|| recorder.allowed(&visit, Some(Verb::ReadContent), &[rule])));
    group.bench_function("refused", |b| b.iter(|| recorder.refused(&visit, &refusal)));
}

fn policy() -> Arc<Policy> {
    Arc::new(Policy::parse(&Source::new("policy.json", include_str!("compare/policy.json"))).unwrap())
}

fn site() -> (Gate, Rewriter) {
    let gate = Gate::new(policy(), &Settings::default(), Resources::default());
    let rewriter = Rewriter::new(policy(), gate.interest().clone(), "<link rel=agent-permissions href=/p>");
    (gate, rewriter)
}

/// A shop's listing, at about 300 bytes a product.
fn page(products: usize) -> String {
    let product = |number| {
        format!(
            "<li class=\"card product\"><a href=\"/teas/{number}\"><img src=\"/images/{number}.webp\" alt=\"\">\
             <h2 class=\"title\">Tea {number}</h2></a><p class=\"summary\">Picked in spring, rolled by hand and \
             dried over charcoal, with notes of <em>stone fruit</em> and honey.</p><button class=\"buy\">Buy</button></li>"
        )
    };
    format!(
        "<!doctype html><html><head><title>Teas</title></head><body><nav><a href=\"/account\">Account</a></nav>\
         <ul>{}</ul><div class=\"paywall\"><p>Wholesale prices are for members.</p></div>\
         <form id=\"contact-form\" method=\"post\" action=\"/contact\"><input name=\"email\">\
         <textarea name=\"message\"></textarea><button>Send</button></form></body></html>",
        (0..products).map(product).collect::<String>()
    )
}

fn head(method: &str, target: &str, headers: &[(&str, &str)]) -> Parts {
    let request = http::Request::builder().method(method).uri(target).header("host", HOST);
    let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    request.body(()).unwrap().into_parts().0
}

fn agent(number: u32) -> Agent {
    let address = Some(Ipv4Addr::from_bits(0x0a00_0001 + number).into());
    Agent { name: "GPTBot".into(), category: Category::TrainingCrawler, trust: Trust::Claimed, address }
}

const HOST: &str = "site.example";
const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
const AGENT: &str = "Mozilla/5.0 (compatible; GPTBot/1.2; +https://openai.com/gptbot)";
const BROWSER: &str =
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36";
const OPTIONS: RewriteOptions = RewriteOptions {
    url: "https://site.example/teas",
    content_type: "text/html; charset=utf-8",
    coding: Coding::Identity,
    wanted: Coding::Identity,
    format: PageFormat::Html,
    withhold: Withhold::Denied { spent: &[] },
};
