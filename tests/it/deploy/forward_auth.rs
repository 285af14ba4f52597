//! The snippets in `deploy/forward-auth`, behind the real proxies.

use http::Method;
use serde_json::{Value, json};

use super::front::Front;
use super::{read, substitute};
use crate::support::{Doorward, Origin, Setup, allow_with, deny, limit, policy};

#[tokio::test]
async fn nginx_enforces_the_policy() {
    let site = Site::start("nginx").await;
    let Some(front) = Front::nginx(&site.snippet("nginx.conf")).await else { return };
    site.is_governed_through(&front).await;
}

#[tokio::test]
async fn caddy_enforces_the_policy() {
    let site = Site::start("caddy").await;
    let Some(front) = Front::caddy(&site.snippet("Caddyfile")).await else { return };
    site.is_governed_through(&front).await;
}

#[tokio::test]
async fn traefik_enforces_the_policy() {
    let site = Site::start("traefik").await;
    let Some(front) = Front::traefik(&site.snippet("traefik.yaml")).await else { return };
    site.is_governed_through(&front).await;
}

#[tokio::test]
async fn an_internal_redirect_in_nginx_is_charged_once_and_its_own_403_stays_its_own() {
    let site = Site::start("nginx").await;
    let locations = "location /app/ { try_files /absent /index; } location /closed { deny all; }";
    let snippet = substitute(&site.snippet("nginx.conf"), &[("# Your site.", locations)]);
    let Some(front) = Front::nginx(&snippet).await else { return };

    for expected in [200, 200, 429] {
        assert_eq!(front.agent().post_form("/app/search", &[]).await.status(), expected);
    }
    assert_eq!(site.origin.last().headers["doorward-agent"], "ChatGPT-User");

    let closed = front.person().get("/closed").await;
    assert_eq!(closed.status(), 403);
    assert_eq!(closed.headers()["content-type"], "text/html");
}

#[test]
fn the_envoy_file_is_yaml() {
    let config: Value = serde_saphyr::from_str(&read("deploy/forward-auth/envoy.yaml")).unwrap();
    assert_eq!(config["static_resources"]["clusters"][0]["name"], "doorward");
}

struct Site {
    origin: Origin,
    doorward: Doorward,
}

impl Site {
    async fn start(dialect: &str) -> Self {
        let rules = [
            deny("follow_link", "a[href^='/account']"),
            deny("submit_form", "form[action='/comments']"),
            limit("submit_form", "form[action='/app/search']", 2),
            allow_with("submit_form", "form[action='/pay']", json!({ "human_in_the_loop": true })),
        ];
        let setup = Setup::for_policy(&policy(&rules)).top("trusted_proxies = ['127.0.0.1/32']");
        let doorward = setup.site(&format!("forward_auth = '{dialect}'")).start().await;
        Self { origin: Origin::serving(&[("/", "<p>Welcome")]).await, doorward }
    }

    fn snippet(&self, name: &str) -> String {
        let origin = self.origin.address.to_string();
        let addresses = [("127.0.0.1:8080", &*self.doorward.address), ("127.0.0.1:3000", &origin)];
        substitute(&read(&format!("deploy/forward-auth/{name}")), &addresses)
    }

    async fn is_governed_through(&self, front: &Front) {
        self.people_pass(front).await;
        self.the_origin_learns_who_asks(front).await;
        self.denied_requests_stop(front).await;
        limits_keep_their_status(front).await;
        self.the_approval_page_opens(front).await;

        let published = front.agent().text("/.well-known/agent-permissions.json").await;
        assert!(published.contains("resource_rules"), "{published}");
    }

    async fn people_pass(&self, front: &Front) {
        assert_eq!(front.person().text("/account/orders?tab=a%2Fb").await, "ok");
        assert_eq!(self.origin.last().target, "/account/orders?tab=a%2Fb");

        let posing = front.person().request(Method::POST, "/comments").body("text=hello");
        let posing = posing.header("Doorward-Agent", "GPTBot").header("Doorward-Trust", "verified");
        assert_eq!(posing.send().await.unwrap().status(), 200);
        let seen = self.origin.last();
        assert_eq!(seen.body.unwrap(), "text=hello");
        for (name, claim) in [("doorward-agent", "GPTBot"), ("doorward-trust", "verified")] {
            let is_claim_or_placeholder =
                |value: &http::HeaderValue| value == claim || value.as_bytes().starts_with(b"{");
            assert!(!seen.headers.get_all(name).iter().any(is_claim_or_placeholder), "{:?}", seen.headers);
        }
    }

    async fn the_origin_learns_who_asks(&self, front: &Front) {
        let answer =
            front.agent().request(Method::GET, "/").header("Doorward-Trust", "verified").send().await;
        assert_eq!(answer.unwrap().text().await.unwrap(), "<p>Welcome");
        let headers = self.origin.last().headers;
        assert_eq!(headers["doorward-agent"], "ChatGPT-User");
        assert_eq!(headers.get_all("doorward-trust").iter().collect::<Vec<_>>(), ["claimed"]);
    }

    async fn denied_requests_stop(&self, front: &Front) {
        let (agent, reached) = (front.agent(), self.origin.seen().len());
        let denied =
            [(Method::GET, "/account/a.html"), (Method::GET, "/%61ccount"), (Method::POST, "/comments")];
        for (method, target) in denied {
            // Each dialect's way of naming the request is the proxy's to fill in, not the visitor's.
            let mut request = agent.request(method, target);
            for (name, value) in [("URI", "/"), ("Method", "OPTIONS")] {
                request = request.header(format!("X-Original-{name}"), value);
                request = request.header(format!("X-Forwarded-{name}"), value);
            }
            assert_eq!(problem(request.send().await.unwrap(), 403).await["reason"], "denied", "{target}");
        }
        assert_eq!(self.origin.seen().len(), reached);
    }

    async fn the_approval_page_opens(&self, front: &Front) {
        let refusal = problem(front.agent().post_form("/pay", &[]).await, 428).await;
        let url = refusal["approval_url"].as_str().unwrap();
        let person = front.person();
        let page =
            person.get(url.strip_prefix(&person.base).expect("the link leads to the front proxy")).await;
        assert_eq!(page.status(), 200);
        assert!(page.text().await.unwrap().contains(r#"id="approve""#));
        assert!(self.origin.seen().iter().all(|request| request.target != "/pay"));
    }
}

async fn limits_keep_their_status(front: &Front) {
    let agent = front.agent();
    let search = async || agent.post_form("/app/search", &[("q", "tea")]).await;
    assert_eq!(search().await.status(), 200);
    assert_eq!(search().await.status(), 200);
    let refused = search().await;
    assert!(refused.headers().contains_key("retry-after") && refused.headers().contains_key("ratelimit"));
    assert_eq!(problem(refused, 429).await["reason"], "rate_limited");
}

async fn problem(response: reqwest::Response, status: u16) -> Value {
    assert_eq!(response.status(), status, "{}", response.url());
    assert_eq!(response.headers()["content-type"], "application/problem+json");
    assert_eq!(response.headers()["cache-control"], "no-store");
    response.json().await.unwrap()
}
