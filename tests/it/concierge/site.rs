//! `answer = "site"`: what is indexed, what never is, and how well it is found.

use std::path::Path;
use std::process::Command;

use axum::Router;
use axum::extract::Request;
use axum::response::{Html, IntoResponse, Redirect};
use http::StatusCode;
use serde_json::{Value, json};

use super::{Caller, start};
use crate::support::{Doorward, Origin, Setup, allow, allow_with, deny, eventually, limit, policy, skipped};

pub const CONCIERGE: &str =
    "[site.concierge]\nname = 'Harbor Goods'\nanswer = 'site'\nindex = { pause = '0s' }";

pub const PAGES: [(&str, &str); 9] = [
    (
        "/",
        "<title>Harbor Goods</title><nav><a href=/rope>Rope</a><a href=/returns>Returns</a><a href=/ja>日本語</a>\
        <a class=club href=/club>Club</a><a href=/draft>Draft</a><a href=/private/a>A</a><a href=/?add-to-cart=5>Buy</a></nav>\
        <main><h1>Welcome</h1><p>Things for boats.</main><footer>We open at nine on weekdays.</footer>",
    ),
    (
        "/rope",
        "<title>Manila rope</title><main><h1>Manila rope</h1><p>$22<p>Ten metres in three strands. It holds a knot when wet.\
        <p class=members>The voucher is LOWTIDE.<p class=metered>The supplier is KRAKEN.<p hidden>Recalled by MERMAID.</main>",
    ),
    (
        "/returns",
        "<title>Help</title><main><h2 id=shipping>Shipping</h2><p>Parcels leave on Mondays.\
        <h2 id=refunds>Refunds</h2><p>Send it back within 30 days &amp; we refund &lt;b&gt;everything.</main>",
    ),
    ("/ja", "<meta charset=utf-8><title>配送</title><p>北海道への送料は無料です。"),
    ("/club", "<p>The club meets at the LIGHTHOUSE."),
    ("/draft", "<meta name=robots content=noindex><p>We may sell a HARPOON."),
    ("/private/a", "<p>The safe is behind the BAROMETER."),
    ("/unlinked", "<title>Repairs</title><p>We mend sails in winter."),
    ("/gazette/1", "<p>This month: the NARWHAL."),
];

pub fn rules() -> Vec<Value> {
    vec![
        allow("read_content", "*"),
        allow("read_metadata", "*"),
        deny("read_content", ".members"),
        limit("read_content", ".metered", 1),
        deny("follow_link", "a.club"),
        limit("follow_link", "a[href^='/gazette']", 5),
    ]
}

pub async fn shop() -> Origin {
    Origin::start(Router::new().fallback(async |request: Request| {
        match request.uri().path() {
            "/robots.txt" => {
                "User-agent: *\nDisallow: /private/\nSitemap: https://shop.example/map.xml".into_response()
            }
            "/map.xml" => {
                let entries = ["unlinked", "club", "gazette/1", "broken"]
                    .map(|page| format!("<loc>https://shop.example/{page}</loc>"));
                format!("<urlset>{}</urlset>", entries.concat()).into_response()
            }
            "/broken" => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
            path => PAGES
                .iter()
                .find(|(own, _)| *own == path)
                .map(|(_, html)| Html(*html))
                .ok_or(StatusCode::NOT_FOUND)
                .into_response(),
        }
    }))
    .await
}

/// Starts doorward, and waits until it has read the site.
pub async fn indexed(setup: &Setup) -> Doorward {
    let mut doorward = start(setup).await;
    doorward.process.prints("the concierge has read the site").await;
    doorward
}

async fn reply(doorward: &Doorward, question: &str) -> String {
    let reply = Caller::new(doorward, "a").ask(question).await;
    reply.json["reply"].as_str().unwrap_or_else(|| panic!("{reply:?}")).to_owned()
}

const NO_ANSWER: &str = "I found no answer";

#[tokio::test]
async fn it_quotes_the_pages_with_links_and_says_when_it_has_no_answer() {
    let origin = shop().await;
    let doorward = indexed(&Setup::new(&origin, &policy(&rules())).site(CONCIERGE)).await;
    for (question, passage, link) in [
        ("Does the rope hold knots?", "$22 Ten metres in three strands. It holds a knot when wet.", "/rope"),
        (
            "How do refunds work?",
            "Send it back within 30 days & we refund <b>everything.",
            "/returns#refunds",
        ),
        ("When do you open?", "We open at nine on weekdays.", "/"),
        ("Can you mend a sail?", "We mend sails in winter.", "/unlinked"),
        ("北海道の送料は？", "北海道への送料は無料です。", "/ja"),
    ] {
        let reply = reply(&doorward, question).await;
        assert!(reply.contains(passage) && reply.contains(&doorward.url(link)), "{question}: {reply}");
    }
    for question in ["What is the weather in Paris?", "?", "\" OR * NEAR(\0) -title:", &"word ".repeat(1500)]
    {
        assert!(reply(&doorward, question).await.starts_with(NO_ANSWER), "{question}");
    }

    let caller = Caller::new(&doorward, "a");
    assert_eq!(caller.ask("rope").await.json["items"], Value::Null);
    let typed = caller.post(json!({ "message": "rope", "accept": ["items"] })).await;
    assert_eq!(
        typed.json["items"],
        json!([{ "type": "article", "title": "Manila rope", "url": doorward.url("/rope") }])
    );
    assert_eq!(caller.read(typed.id()).await.json, typed.json);
}

#[tokio::test]
async fn nothing_withheld_metered_or_closed_is_ever_quoted_even_in_shadow_mode() {
    for mode in ["enforce", "shadow"] {
        let origin = shop().await;
        let doorward =
            indexed(&Setup::new(&origin, &policy(&rules())).site(&format!("mode = '{mode}'\n{CONCIERGE}")))
                .await;
        for secret in ["LOWTIDE", "KRAKEN", "MERMAID", "LIGHTHOUSE", "HARPOON", "BAROMETER", "NARWHAL"] {
            assert!(reply(&doorward, secret).await.starts_with(NO_ANSWER), "{secret} in {mode} mode");
        }
        assert!(reply(&doorward, "rope").await.contains("three strands"));
        let asked: Vec<_> = origin.seen().into_iter().map(|seen| seen.target).collect();
        assert!(
            !asked.iter().any(|target| target.contains("cart")
                || target.contains("club")
                || target.contains("private")),
            "{asked:?}"
        );
    }
}

#[tokio::test]
async fn a_sites_whole_allowance_of_a_few_pages_a_day_is_a_meter() {
    let origin = shop().await;
    let few = json!({ "rate_limit": { "max_requests": 5, "window_seconds": 86400 } });
    let doorward =
        indexed(&Setup::new(&origin, &policy(&[allow_with("read_content", "*", few)])).site(CONCIERGE)).await;
    assert!(reply(&doorward, "rope").await.starts_with(NO_ANSWER));
    assert!(doorward.operator().text("/questions").await.contains("a limit meters it"));
}

#[tokio::test]
async fn a_new_rule_holds_for_the_next_answer_and_the_index_outlasts_a_restart() {
    let origin = shop().await;
    let setup = Setup::new(&origin, &policy(&[])).top("state_dir = 'state'").site(CONCIERGE);
    drop(indexed(&setup).await);

    // With the origin gone, nothing can be read anew.
    drop(origin);
    let doorward = start(&setup).await;
    eventually("the stored index answers", async || reply(&doorward, "voucher").await.contains("LOWTIDE"))
        .await;
    setup.write("policy.json", policy(&[deny("read_content", ".members")]).to_string());
    let is_loaded =
        async || doorward.person().text("/.well-known/agent-permissions.json").await.contains(".members");
    eventually("the policy is reloaded", is_loaded).await;
    assert!(reply(&doorward, "voucher").await.contains("not finished reading"));
}

#[tokio::test]
async fn it_follows_the_site_and_the_policy_as_they_change() {
    let text = std::sync::Arc::new(parking_lot::Mutex::new(
        "<p>Mugs are red.<p class=new>Lamps are blue.<a href=/old>x</a>",
    ));
    let home = text.clone();
    let origin =
        Origin::start(Router::new().fallback(async move |request: Request| match request.uri().path() {
            _ if request.headers()["host"] != "www.shop.example" => {
                Redirect::permanent("https://www.shop.example/").into_response()
            }
            "/" => Html(*home.lock()).into_response(),
            "/old" => Html("<p>Anchors are heavy.").into_response(),
            _ => StatusCode::NOT_FOUND.into_response(),
        }))
        .await;
    let setup = Setup::new(&origin, &policy(&[deny("read_content", ".new")]))
        .site(&CONCIERGE.replace(" }", ", refresh = '50ms' }"));
    let doorward = indexed(&setup).await;
    assert!(
        reply(&doorward, "anchors").await.contains("heavy")
            && !reply(&doorward, "lamps").await.contains("blue")
    );

    setup.write("policy.json", policy(&[]).to_string());
    eventually("what is allowed now is found", async || reply(&doorward, "lamps").await.contains("blue"))
        .await;
    *text.lock() = "<p>Mugs are green.";
    eventually("the change is found", async || reply(&doorward, "mugs").await.contains("green")).await;
    eventually("the unlinked page is gone", async || {
        reply(&doorward, "anchors").await.starts_with(NO_ANSWER)
    })
    .await;
}

#[tokio::test]
async fn the_owner_sees_the_questions_and_which_got_no_answer() {
    let origin = shop().await;
    let doorward = indexed(&Setup::new(&origin, &policy(&rules())).site(CONCIERGE)).await;
    reply(&doorward, "Any rope?").await;
    reply(&doorward, "Any <b>kayaks</b>?").await;

    let page = doorward.operator().text("/questions").await;
    let (unanswered, latest) = page.split_once("id=\"latest\"").unwrap();
    assert!(unanswered.contains("Any &lt;b&gt;kayaks") && !unanswered.contains("Any rope?"), "{page}");
    assert!(latest.contains("kayaks") && latest.contains("Any rope?"), "{page}");
    for result in ["result=\"answered\"", "result=\"unanswered\""] {
        assert_eq!(
            doorward.metric("doorward_concierge_questions_total", &["channel=\"cap\"", result]).await,
            1.0
        );
    }
    assert_eq!(doorward.metric("doorward_concierge_indexed_pages", &[]).await, 5.0);
}

#[tokio::test]
async fn in_the_rust_book_the_right_page_is_among_the_first_three() {
    let toolchain = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let book = Path::new(str::from_utf8(&toolchain).unwrap().trim()).join("share/doc/rust/html/book");
    if !book.exists() {
        return skipped("the toolchain has no rust-docs");
    }
    let origin = Origin::start(Router::new().fallback(async move |request: Request| {
        let name = Some(&request.uri().path()[1..]).filter(|name| !name.is_empty()).unwrap_or("index.html");
        std::fs::read(book.join(name)).map(Html).map_err(|_| StatusCode::NOT_FOUND)
    }))
    .await;
    let doorward = indexed(&Setup::new(&origin, &policy(&[])).site(CONCIERGE)).await;
    let pages_for = async |question: &str| -> Vec<String> {
        let reply =
            Caller::new(&doorward, "a").post(json!({ "message": question, "accept": ["items"] })).await;
        reply.json["items"].as_array().into_iter().flatten().map(|item| item["url"].to_string()).collect()
    };

    let questions = include_str!("rust_book.tsv").lines().filter_map(|line| line.split_once('\t'));
    let mut missed = Vec::new();
    for (question, page) in questions.clone() {
        let found = pages_for(question).await;
        missed.extend((!found.iter().any(|url| url.contains(page))).then_some((question, found)));
    }
    println!("{} of {} missed: {missed:#?}", missed.len(), questions.clone().count());
    assert!(missed.len() * 100 <= questions.count() * 15);

    for question in
        ["What is the capital of Australia?", "Do you ship to Canada?", "How do I bake sourdough bread?"]
    {
        assert_eq!(pages_for(question).await, [""; 0], "{question}");
    }
}
