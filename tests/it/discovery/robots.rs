//! Who ignores `robots.txt`, what agents cost, and `enforce_robots`.

use axum::Router;
use axum::extract::Request;
use axum::response::{Html, IntoResponse, Redirect};

use crate::support::{Doorward, Origin, Setup, eventually, policy, run};

async fn origin() -> Origin {
    Origin::start(Router::new().fallback(async |request: Request| match request.uri().path() {
        "/robots.txt" => Redirect::to("/static/robots.txt").into_response(),
        "/static/robots.txt" => ROBOTS.into_response(),
        _ => Html("<p>Twelve bytes").into_response(),
    }))
    .await
}

const ROBOTS: &str = "User-agent: *\nDisallow: /private\nAllow: /private/café\nAllow: /private/a%20b\n\nUser-agent: GPTBot\nUser-agent: GeminiCLI\nDisallow: /";

async fn enforcing(setup: Setup) -> Doorward {
    let doorward = setup.site("enforce_robots = true").start().await;
    eventually("robots.txt is read", async || doorward.agent().get("/private").await.status() == 403).await;
    doorward
}

#[tokio::test]
async fn enforce_robots_refuses_governed_agents_what_is_closed_to_them() {
    let origin = origin().await;
    let exempt = "[[treatment]]\nname = 'OurBot'\naction = 'exempt'\n[[agent]]\nname = 'OurBot'\nranges = ['127.0.0.0/8']";
    let doorward = enforcing(Setup::new(&origin, &policy(&[])).top(exempt)).await;
    for (visitor, path, status) in [
        (doorward.agent(), "/%70rivate/a?b", 403),
        (doorward.agent(), "/private/a?from=/robots.txt", 403),
        (doorward.agent(), "//private", 403),
        (doorward.agent(), "/%2fprivate/a", 403),
        (doorward.agent(), "/a/..%2fprivate", 403),
        (doorward.agent(), "/private/caf%c3%a9/..%2fa", 403),
        (doorward.agent(), "/private/caf%c3%a9", 200),
        (doorward.agent(), "/private/a%20b", 200),
        (doorward.agent(), "/", 200),
        (doorward.visitor("GPTBot/1.2"), "/", 403),
        (doorward.visitor("GeminiCLI/0.9"), "/", 403),
        (doorward.visitor("GPTBot/1.2"), "/.well-known/agent-permissions.json", 200),
        (doorward.visitor("GPTBot/1.2"), "/robots.txt", 303),
        (doorward.visitor("GPTBot/1.2"), "/static/robots.txt", 200),
        (doorward.visitor("OurBot/1.0"), "/private", 200),
        (doorward.person(), "/private", 200),
    ] {
        assert_eq!(visitor.get(path).await.status(), status, "{path}");
    }
    assert!(doorward.agent().text("/private").await.contains("robots.txt"));
}

#[tokio::test]
async fn by_default_the_dashboard_and_the_metrics_only_count() {
    let origin = origin().await;
    let doorward = Doorward::start(&origin, &policy(&[])).await;
    doorward.operator().get("/").await;
    let mut bytes = 0;
    for path in ["/popular?token=secret", "/popular", "/private/%3Cb%3E", "/logo.png"] {
        bytes += doorward.agent().text(path).await.len();
        doorward.person().get("/of-people").await;
    }
    let metric = async |name| doorward.metric(name, &["agent=\"ChatGPT-User\""]).await;
    eventually("all is counted", async || metric("doorward_agent_sent_bytes_total").await == bytes as f64)
        .await;
    assert_eq!(metric("doorward_robots_ignored_total").await, 1.0);
    assert!(metric("doorward_agent_origin_seconds_total").await > 0.0);

    let page = htmlize::unescape(doorward.operator().text("/").await).into_owned();
    let panel =
        page.split("id=\"costs\"").nth(1).unwrap().split("</div>\n</section>\n</div>").next().unwrap();
    assert!(
        panel.contains("ignores robots.txt") && panel.contains("/popular</code></td><td class=\"num\">2<"),
        "{panel}"
    );
    assert!(["secret", "logo.png", "of-people"].iter().all(|absent| !panel.contains(absent)), "{panel}");
}

#[tokio::test]
async fn refusing_training_crawlers_also_opts_out_of_googles_and_apples_training() {
    let origin = origin().await;
    for (category, opts_out) in [("training-crawler", true), ("assistant", false)] {
        let treatment = format!("[[treatment]]\ncategory = '{category}'\naction = 'refuse'");
        let doorward =
            Setup::new(&origin, &policy(&[])).site("robots_txt = true").top(&treatment).start().await;
        let robots =
            doorward::discovery::Robots::parse(&doorward.visitor("GPTBot").text("/robots.txt").await);
        for token in ["Google-Extended", "Applebot-Extended"] {
            assert_eq!(robots.allows(token, "/"), !opts_out, "{category} {token}");
        }
        assert!(robots.allows("Googlebot", "/") && robots.allows("Applebot", "/"));
    }
}

#[tokio::test]
async fn forward_auth_cannot_enforce_it() {
    let setup = Setup::for_policy(&policy(&[])).site("forward_auth = 'nginx'\nenforce_robots = true");
    let checked = run(["check", setup.config().to_str().unwrap()]).await;
    assert!(
        checked.code == 1 && checked.stdout.contains("`enforce_robots` needs an `upstream`"),
        "{checked:?}"
    );
}
