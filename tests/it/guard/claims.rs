//! The proxy's side: what it makes of `Doorward-Element`, and of a write without it.

use http::Method;
use serde_json::{Value, json};

use crate::support::{Doorward, Origin, Setup, allow_with, deny, limit, policy, run};

struct Site {
    origin: Origin,
    setup: Setup,
    doorward: Doorward,
    version: String,
}

impl Site {
    /// The selectors' numbers in a claim are 0 for `#checkout`, 1 for `.like` and 2 for the URL.
    async fn start(settings: &str) -> Self {
        let cart = "<html><head></head><form id=checkout method=post action=/pay><input name=card></form>
            <form method=post><input name=coupon></form>";
        let origin = Origin::serving(&[("/cart", cart)]).await;
        let mut policy = policy(&[
            deny("submit_form", "#checkout"),
            limit("click_element", ".like", 1),
            deny("submit_form", "form[action^='/admin']"),
        ]);
        policy["api"] = json!([{ "type": "mcp", "endpoint": "/mcp", "description": "Tools" }]);
        let setup = Setup::new(&origin, &policy).site(settings);
        let doorward = setup.start().await;
        let version = version_at(&doorward).await;
        Self { origin, setup, doorward, version }
    }

    async fn post(&self, path: &str, claim: &str, body: &str) -> reqwest::Response {
        let kind =
            if body.starts_with('{') { "application/json" } else { "application/x-www-form-urlencoded" };
        let mut request = self.doorward.agent().request(Method::POST, path).header("content-type", kind);
        if !claim.is_empty() {
            request = request.header("doorward-element", claim.replace("V", &self.version));
        }
        request
            .header("referer", self.doorward.url("/cart?step=2"))
            .body(body.to_owned())
            .send()
            .await
            .unwrap()
    }

    async fn status(&self, path: &str, claim: &str) -> u16 {
        self.post(path, claim, "{}").await.status().as_u16()
    }
}

async fn version_at(doorward: &Doorward) -> String {
    let script = doorward.agent().text("/.doorward/guard.js").await;
    script.split_once("\"version\":\"").map_or("", |(_, rest)| &rest[..8]).to_owned()
}

#[tokio::test]
async fn a_write_that_nothing_speaks_for_is_told_how_to_proceed() {
    let site = Site::start("open = ['/hooks']").await;
    let problem: Value =
        serde_json::from_str(&site.post("/api", "", "{}").await.text().await.unwrap()).unwrap();
    assert_eq!((&problem["status"], &problem["reason"]), (&json!(428), &json!("page_required")));
    assert_eq!(problem["api"][0]["endpoint"], "/mcp");
    assert!(problem["detail"].as_str().unwrap().contains("/cart?step=2"), "{problem}");
    for claim in ["00000000~none", "V", "V~", "V~form", "V~form/9", "V~form/x", "V~drag/0", "Vx~none"] {
        assert_eq!(site.status("/api", claim).await, 428, "{claim}");
    }
    assert!(site.origin.seen().iter().all(|seen| seen.method.is_safe()));
    assert_eq!([site.status("/mcp", "").await, site.status("/hooks/a", "").await], [200, 200]);

    assert_eq!(Site::start("unknown_writes = 'judge'").await.status("/api", "").await, 200);
    assert_eq!(Site::start("unknown_writes = 'refuse'").await.status("/api", "V~none").await, 403);
    assert_eq!(
        Site::start("guard = false").await.status("/api", &format!("{}~none", site.version)).await,
        428
    );
}

#[tokio::test]
async fn shadow_mode_does_not_count_as_refused_what_the_guard_would_vouch_for() {
    let site = Site::start("mode = 'shadow'").await;
    let refused = async || site.doorward.metric("doorward_requests_total", &["page_required"]).await;
    let by_script = site.doorward.agent().request(Method::POST, "/api").header("sec-fetch-mode", "cors");
    by_script.body("{}").send().await.unwrap();
    assert_eq!(refused().await, 0.0);
    assert_eq!((site.status("/api", "").await, refused().await), (200, 1.0));
}

#[tokio::test]
async fn an_approval_does_not_depend_on_the_claims_cookie() {
    let origin = Origin::serving(&[]).await;
    let rule = allow_with("submit_form", "form", json!({ "human_in_the_loop": true }));
    let doorward = Doorward::start(&origin, &policy(&[rule])).await;
    let link = async |cookies: &str| {
        let request = doorward.agent().request(Method::POST, "/contact").header("cookie", cookies);
        let problem: Value = request.form(&[("a", "1")]).send().await.unwrap().json().await.unwrap();
        problem["approval_url"].as_str().unwrap().to_owned()
    };
    assert_eq!(link("session=1; doorward-element=a").await, link("doorward-element=b; session=1").await);
    assert_ne!(link("session=1").await, link("session=2").await);
}

#[tokio::test]
async fn a_claim_is_judged_and_charged_as_its_element() {
    let site = Site::start("").await;
    for (claim, status) in [
        ("V~none", 200),
        ("V~form/", 200),
        ("V~form//0", 403),
        ("V~button//0/", 403),
        ("V~input//0", 403),
        ("V~button/~form//0", 403),
        ("V~button//1", 200),
        ("V~button//1", 429),
    ] {
        assert_eq!(site.status("/api", claim).await, status, "{claim}");
    }
    let config = site.setup.config().display().to_string();
    let header = format!("Doorward-Element: {}~form//0", site.version);
    let explained = run(["explain", "-c", &config, "-H", &header, "POST", "/api"]).await.stdout;
    assert!(explained.contains("named by the guard") && explained.contains("403 denied"), "{explained}");
}

#[tokio::test]
async fn an_element_that_a_rule_singles_out_is_restricted_at_a_listed_api_too() {
    let site = Site::start("").await;
    let query = r#"{ "query": "{ likes }" }"#;
    for (claim, body, status) in [
        ("V~form/", "{}", 200),
        ("V~form//0", "{}", 403),
        ("V~button//1", query, 200),
        ("V~button//1", "{}", 200),
        ("V~button//1", "{}", 429),
        ("", "{}", 200),
    ] {
        assert_eq!(site.post("/mcp", claim, body).await.status(), status, "{claim} {body}");
    }
}

#[tokio::test]
async fn the_approval_of_a_links_write_covers_its_body() {
    let origin = Origin::serving(&[]).await;
    let rule = allow_with("follow_link", "a.remove", json!({ "human_in_the_loop": true }));
    let doorward = Doorward::start(&origin, &policy(&[rule])).await;
    let claim = format!("{}~link//0", version_at(&doorward).await);
    let link = async |item: u32| {
        let request = doorward.agent().request(Method::POST, "/remove").header("doorward-element", &claim);
        let problem: Value =
            request.json(&json!({ "item": item })).send().await.unwrap().json().await.unwrap();
        problem["approval_url"].as_str().unwrap().to_owned()
    };
    assert_eq!(link(1).await, link(1).await);
    assert_ne!(link(1).await, link(2).await);
}

#[tokio::test]
async fn routes_learned_forms_and_rules_on_urls_only_tighten_a_claim() {
    let routes = "[[site.route]]\npath = '/order'\nelement = '<form id=checkout>'\n\
                  [[site.route]]\npath = '/harmless'\nelement = '<form>'";
    let site = Site::start(routes).await;
    site.doorward.agent().get("/cart").await;
    assert_eq!(site.status("/order", "V~form/").await, 403);
    assert_eq!(site.status("/admin/users", "V~form/").await, 403);
    assert_eq!(site.post("/pay", "V~form/", "card=1").await.status(), 403);

    assert_eq!(site.status("/harmless", "").await, 200);
    assert_eq!(site.status("/harmless", "V~form//0").await, 403);
    assert_eq!(site.post("/cart", "", "coupon=1").await.status(), 200);
    assert_eq!(site.post("/cart", "V~form//0", "coupon=1").await.status(), 403);
}
