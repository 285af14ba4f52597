//! The dashboard's overview.

use fantoccini::Locator;
use http::Method;
use serde_json::json;

use super::shop;
use crate::browser::{Browser, Options};
use crate::support::{Doorward, Origin, Setup, deny, eventually, limit, policy};

async fn open(browser: &Browser, proxy: &Doorward, requests: u32) {
    let counted = async || proxy.metric("doorward_requests_total", &[]).await == f64::from(requests);
    eventually("the requests are counted", counted).await;
    browser.visit(&format!("http://{}/", proxy.admin_address)).await;
}

async fn words(browser: &Browser, selector: &str) -> String {
    browser.text(selector).await.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn it_shows_traffic_rules_refusals_and_approvals() {
    let (origin, setup) = shop().await;
    let (proxy, browser) = tokio::join!(setup.start(), Browser::person());
    open(&browser, &proxy, 0).await;
    assert!(browser.text("#traffic").await.contains("No agent has visited"));

    let (agent, crawler) = (proxy.agent(), proxy.visitor("GPTBot/1.2"));
    proxy.person().text("/").await;
    for visitor in [&agent, &agent, &crawler] {
        visitor.text("/").await;
    }
    let refusal: serde_json::Value = crawler.get("/account/orders").await.json().await.unwrap();
    assert_eq!(agent.post_form("/contact", &[("message", "Hello")]).await.status(), 428);
    open(&browser, &proxy, 5).await;

    for (selector, expected) in [
        ("#mode", "enforcing"),
        ("#agent-requests .stat", "5"),
        ("#refused .stat", "2"),
        ("#people .stat", "1"),
        ("#traffic .legend", "ChatGPT-User GPTBot"),
        ("#verdicts", "Verdicts allowed 3 · 60% approval_required 1 · 20% denied 1 · 20%"),
        ("#agents tbody", "ChatGPT-User assistant 3 1 GPTBot training crawler 2 1"),
        (".rules tbody tr:nth-child(3)", "deny follow_link a[href^='/account'] enforced 0 1 0"),
        (".rules tbody tr:nth-child(5)", "deny scroll_page .feed advisory 0 0 0"),
    ] {
        assert_eq!(words(&browser, selector).await, expected);
    }
    let row = words(&browser, "#refusals tbody tr:nth-child(2)").await;
    assert!(
        row.contains("GET /account/orders denied") && row.ends_with(refusal["request_id"].as_str().unwrap())
    );

    browser.press("#traffic a[href*='split=trust']").await;
    browser.press("#periods a[href*='24h']").await;
    assert_eq!(words(&browser, "#traffic .legend").await, "claimed");
    let mut drawn = 0;
    for bar in browser.find_all(Locator::Css("#traffic rect")).await.unwrap() {
        drawn += bar.attr("height").await.unwrap().unwrap().parse::<u32>().unwrap();
    }
    assert_eq!(drawn, 5);

    browser.press("#approvals a").await;
    assert!(browser.text("main").await.contains("Hello"));
    browser.press("#approve").await;
    assert_eq!(agent.post_form("/contact", &[("message", "Hello")]).await.status(), 200);
    assert_eq!(origin.last().target, "/contact");
}

#[tokio::test]
async fn it_shows_shadow_verdicts_for_one_site_of_many_in_the_dark_on_a_phone() {
    let (origin, setup) = shop().await;
    let blog =
        format!("[[site]]\nname = 'blog & <news>'\nhosts = ['blog.test']\nupstream = '{}'", origin.url());
    let setup =
        setup.site("hosts = ['shop.test']").site(&blog).site("policy = 'policy.json'\nmode = 'shadow'");
    let (proxy, browser) =
        tokio::join!(setup.start(), Browser::start(Options { dark: true, ..Options::default() }));
    let path = format!("/account/{}", "long".repeat(100));
    proxy.agent().request(Method::GET, &path).header("host", "blog.test").send().await.unwrap();
    let write = proxy.agent().request(Method::POST, "/api").header("host", "blog.test");
    write.json(&json!({ "field".repeat(20): 1 })).send().await.unwrap();
    browser.set_window_size(400, 800).await.unwrap();
    open(&browser, &proxy, 2).await;
    assert_eq!(words(&browser, "#agent-requests .stat").await, "0");

    browser.element("select").await.select_by_index(1).await.unwrap();
    browser.press(".top button").await;
    browser.press("#periods a[href*='1h']").await;
    assert_eq!(browser.text("h1").await, "blog & <news>");
    assert_eq!(
        words(&browser, "#shadow tbody").await,
        "ChatGPT-User follow_link denied 3. deny follow_link a[href^='/account'] 1"
    );
    let background = browser.element("body").await.css_value("background-color").await.unwrap();
    assert_eq!(background, "rgba(14, 17, 24, 1)");
    assert!(browser.text("#writes summary").await.contains("fieldfield"));
    let too_wide = "return [...document.querySelectorAll('html, .tall')]
        .filter(box => box.scrollWidth > box.clientWidth).map(box => box.parentNode.id)";
    assert_eq!(browser.execute(too_wide, Vec::new()).await.unwrap(), json!([]));
}

#[tokio::test]
async fn the_route_offered_for_an_unmatched_write_works_when_pasted() {
    let (_origin, setup) = shop().await;
    setup.write("policy.json", policy(&[deny("submit_form", "#name-it")]).to_string());
    let (proxy, browser) = tokio::join!(setup.start(), Browser::person());
    let like = async |proxy: &Doorward, path| {
        let body = json!({ "<img src=x>": "hunter2" });
        proxy.agent().request(Method::POST, path).json(&body).send().await.unwrap().status()
    };
    assert_eq!(like(&proxy, "/api/it's/17/like").await, 428);
    assert_eq!(like(&proxy, "/api/it's/18/like").await, 428);
    open(&browser, &proxy, 2).await;
    let summary = browser.text("#writes summary").await;
    assert!(
        summary.starts_with("POST /api/it's/{id}/like 2×") && summary.ends_with("<img src=x>"),
        "{summary}"
    );
    assert!(!browser.source().await.unwrap().contains("hunter2"));

    let routed = setup.site(&browser.text("#writes pre").await).start().await;
    assert_eq!(like(&routed, "/api/it's/19/like").await, 403);
}

#[tokio::test]
async fn a_mistyped_address_is_explained() {
    let (_origin, setup) = shop().await;
    let proxy = setup.start().await;
    assert_eq!(proxy.operator().get("/?site=gone").await.status(), 404);
    assert!(proxy.operator().text("/?period=year").await.contains("24h"));
}

#[tokio::test]
async fn each_mode_and_each_rule_has_its_own_figures() {
    let origin = Origin::serving(&[]).await;
    let rules = [
        deny("follow_link", "a[href='/a']"),
        deny("follow_link", "a[href='/b']"),
        limit("read_content", "*", 100),
        limit("read_content", "*", 200),
    ];
    let setup = Setup::new(&origin, &policy(&rules));
    let (proxy, browser) =
        tokio::join!(async { setup.clone().site("mode = 'shadow'").start().await }, Browser::person());
    let (agent, dashboard) = (proxy.agent(), format!("http://{}/?period=5m", proxy.admin_address));
    for target in ["/a", "/a", "/a", "/a", "/b", "/b", "/b", "/c"] {
        agent.get(target).await;
    }
    browser.visit(&dashboard).await;
    assert_eq!(browser.text("#refused .stat").await, "7");
    assert!(words(&browser, "#shadow tbody tr:nth-child(1)").await.ends_with("a[href='/a'] 4"));
    assert!(words(&browser, "#shadow tbody tr:nth-child(2)").await.ends_with("a[href='/b'] 3"));
    let allowed_by = async |rule: u8| browser.text(&format!(".rules tbody tr:nth-child({rule}) .num")).await;
    assert_eq!([allowed_by(3).await, allowed_by(4).await], ["0", "1"]);

    setup.config();
    eventually("it enforces", async || proxy.operator().text("/").await.contains("enforcing")).await;
    browser.visit(&dashboard.replace("period=5m", "live=true")).await;
    browser.execute("scrollTo(0, 300)", Vec::new()).await.unwrap();
    assert_eq!(agent.get("/a").await.status(), 403);
    let refused = "return document.querySelector('#refused .stat').textContent";
    eventually("it refreshes", async || browser.execute(refused, Vec::new()).await.unwrap() == "1").await;
    assert_eq!(browser.execute("return scrollY", Vec::new()).await.unwrap(), 300);
}

#[tokio::test]
async fn the_guards_script_is_not_among_the_pages_that_agents_read() {
    let (_origin, setup) = shop().await;
    let (proxy, browser) = tokio::join!(setup.start(), Browser::person());
    for path in ["/.doorward/guard.js", "/"] {
        assert_eq!(proxy.agent().get(path).await.status(), 200);
    }
    let counted = async || proxy.operator().text("/").await.contains("<th>Page</th>");
    eventually("the read is counted", counted).await;
    browser.visit(&format!("http://{}/", proxy.admin_address)).await;
    let pages = words(&browser, "#pages tbody").await;
    assert!(pages.starts_with("/ 1 ") && !pages.contains("doorward"), "{pages}");
}
