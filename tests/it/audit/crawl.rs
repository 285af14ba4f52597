use std::collections::HashMap;

use axum::Router;
use axum::extract::Request;
use axum::response::{Html, Redirect};
use axum::routing::get;
use hickory_resolver::proto::rr::rdata::TXT;
use hickory_resolver::proto::rr::{RData, Record};
use serde_json::{Value, json};

use super::{POLICY_PATH, findings, json_of, router, site};
use crate::discovery::agenticweb;
use crate::identity::name_server::NameServer;
use crate::support::{Origin, command, policy, run};

#[tokio::test]
async fn the_crawl_stays_on_its_site_and_off_actions_assets_and_closed_paths() {
    let elsewhere = Origin::serving(&[]).await;
    let home = format!(
        "<a href=/a#top>a</a> <a href=/moved>b</a> <a href=/logout>c</a> <a href='/?add-to-cart=1'>d</a> \
         <a href=/bye>Sign out</a> <a href=/posts/1 data-method=delete>e</a> <a href=/logo.png>f</a> \
         <a href=/closed/1>g</a> <a href={}/page>h</a> <form action=/search><input name=q></form>",
        elsewhere.url()
    );
    let files = [
        ("/", home.as_str()),
        ("/a", "<a href=/>back</a>"),
        ("/robots.txt", "User-agent: *\nDisallow: /closed"),
    ];
    let origin = Origin::start(router(&files).route("/moved", get(Redirect::to("/signout")))).await;
    let (_, scan) = json_of(&["scan", &origin.url()]).await;
    let asked = |part: &str| origin.seen().iter().filter(|request| request.target.contains(part)).count();
    assert_eq!((&scan["pages"], &scan["complete"]), (&json!(2), &json!(false)));
    for part in ["logout", "signout", "cart", "bye", "posts", "logo", "closed", "search"] {
        assert_eq!(asked(part), 0, "{part}");
    }
    assert!(elsewhere.seen().is_empty());
    run(["scan", &origin.url(), "--ignore-robots"]).await;
    assert_eq!(asked("closed"), 1);
}

#[tokio::test]
async fn an_endless_site_is_read_up_to_the_limit() {
    let deeper = async |request: Request| {
        Html(format!("<a href={0}a/>a</a><a href={0}b/>b</a>", request.uri().path()))
    };
    let origin = Origin::start(Router::new().fallback(deeper)).await;
    let (_, scan) = json_of(&["scan", &origin.url(), "--max-pages", "25", "--delay", "0"]).await;
    assert_eq!((&scan["pages"], &scan["complete"]), (&json!(25), &json!(false)));
    assert!(scan["notes"].to_string().contains("--max-pages"));
}

#[tokio::test]
async fn a_link_that_is_too_long_to_follow_leaves_the_scan_incomplete() {
    let origin = site(&[("/", &format!("<a href=/{}>Long</a>", "a".repeat(3000)))]).await;
    let (_, scan) = json_of(&["scan", &origin.url()]).await;
    assert_eq!(scan["complete"], false);
    assert!(scan["notes"].to_string().contains("1 link not followed"), "{scan:#}");
}

#[tokio::test]
async fn pages_that_only_the_sitemap_lists_are_read() {
    let sitemap = async |request: Request| {
        format!("<url><loc>http://{}/lone</loc></url>", request.headers()["host"].to_str().unwrap())
    };
    let origin =
        Origin::start(router(&[("/", "<p>Hi"), ("/lone", "<p>Alone")]).route("/sitemap.xml", get(sitemap)))
            .await;
    assert_eq!(json_of(&["scan", &origin.url()]).await.1["pages"], 2);
}

#[tokio::test]
async fn a_site_that_cannot_be_read_never_passes() {
    let closed = format!("127.0.0.1:{}", crate::support::free_port());
    let unreachable = run(["scan", &closed]).await;
    assert!(unreachable.code == 2 && unreachable.stderr.contains("cannot reach"), "{unreachable:?}");
    let origin = site(&[(POLICY_PATH, &policy(&[]).to_string())]).await;
    let (code, scan) = json_of(&["scan", &origin.url()]).await;
    assert!(code == 1 && findings(&scan)[0].starts_with("no-pages"), "{scan}");
}

#[tokio::test]
async fn files_are_found_by_link_and_by_dns() {
    let home = "<link rel='agent-permissions' href=/rules.json><link rel=agent href=/missing.txt>";
    let origin =
        site(&[("/", home), ("/rules.json", &policy(&[]).to_string()), ("/ai/about.md", &agenticweb(""))])
            .await;
    let pointer = RData::TXT(TXT::try_from("path=/ai/about.md".to_owned()).unwrap());
    let zone = vec![Record::from_rdata("_agenticweb.shop.test.".parse().unwrap(), 60, pointer)];
    let dns = NameServer::start(zone, HashMap::new()).await;
    let found_by = async |host: &str, offline: &str| {
        let mut command = command();
        command
            .env("DOORWARD_OFFLINE", offline)
            .args(["scan", &format!("http://{host}:{}", origin.address.port())]);
        command.args([
            "--resolve",
            "127.0.0.1",
            "--dns-server",
            &dns.address.to_string(),
            "--format",
            "json",
        ]);
        let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
        let scan: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(findings(&scan)[0].contains("advertised by link, but is not there"), "{scan}");
        scan["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|file| file["found_by"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    for (host, offline) in [("shop.test", "true"), ("localhost", "false"), ("127.0.0.1", "false")] {
        assert_eq!(found_by(host, offline).await, ["link", "link"]);
    }
    assert!(dns.asked().is_empty());
    assert_eq!(found_by("shop.test", "false").await, ["link", "DNS", "link"]);
}

#[tokio::test]
async fn a_password_in_the_url_is_sent_but_never_shown() {
    let origin = site(&[("/", "<a href=/a>a</a>"), ("/a", "<p>A"), ("/llms.txt", "# A")]).await;
    for command in ["scan", "check"] {
        let finished = run([command, &format!("http://me:hunter%32@{}", origin.address)]).await;
        assert!(
            finished.stdout.contains("llms.txt") && !format!("{finished:?}").contains("hunter"),
            "{finished:?}"
        );
    }
    assert!(origin.seen().iter().all(|request| request.headers["authorization"] == "Basic bWU6aHVudGVyMg=="));
}

#[tokio::test]
async fn sitemaps_are_found_through_robots_txt_and_an_index() {
    let listing = async |request: Request| {
        let site = format!("http://{}", request.headers()["host"].to_str().unwrap());
        match request.uri().path() {
            "/robots.txt" => format!("User-agent: *\nDisallow: /café\nSitemap: {site}/index.xml"),
            "/index.xml" => format!("<sitemapindex><loc>{site}/index.xml</loc><loc>{site}/posts.xml</loc>"),
            _ => format!("<urlset><loc>\n<![CDATA[{site}/lone]]></loc><loc>{site}/caf%C3%A9</loc>"),
        }
    };
    let pages = router(&[("/", "<p>Hi"), ("/lone", "<p>Alone"), ("/caf%C3%A9", "<p>Closed")]);
    let paths = ["/robots.txt", "/index.xml", "/posts.xml"];
    let origin =
        Origin::start(paths.into_iter().fold(pages, |app, path| app.route(path, get(listing)))).await;
    assert_eq!(json_of(&["scan", &origin.url()]).await.1["pages"], 2);
    assert_eq!(json_of(&["scan", &origin.url(), "--ignore-robots"]).await.1["pages"], 3);
}

#[tokio::test]
async fn a_redirect_that_leads_nowhere_is_named() {
    let closed = format!("http://127.0.0.1:{}/", crate::support::free_port());
    let origin = Origin::start(Router::new().fallback(get(Redirect::to(&closed)))).await;
    let finished = run(["scan", &origin.url()]).await;
    assert!(
        finished.code == 2 && finished.stderr.contains(&format!("it redirects to {closed}")),
        "{finished:?}"
    );
}

#[tokio::test]
async fn a_host_that_only_a_file_names_is_contacted_only_on_request() {
    let elsewhere = Origin::serving(&[]).await;
    let mut policy = policy(&[]);
    let endpoint = format!("http://localhost:{}/mcp", elsewhere.address.port());
    policy["api"] = json!([{ "type": "mcp", "endpoint": endpoint, "description": "d" }]);
    let origin = site(&[("/", "<p>Hi"), (POLICY_PATH, &policy.to_string())]).await;
    for (other_hosts, offline, is_asked) in [("no", "no", false), ("yes", "yes", false), ("yes", "no", true)]
    {
        let mut scan = command();
        scan.envs([("DOORWARD_OTHER_HOSTS", other_hosts), ("DOORWARD_OFFLINE", offline)])
            .args(["scan", &origin.url()]);
        tokio::task::spawn_blocking(move || scan.output()).await.unwrap().unwrap();
        assert_eq!(!elsewhere.seen().is_empty(), is_asked, "{other_hosts} {offline}");
    }
}

#[tokio::test]
async fn any_usual_way_to_list_or_reach_a_page_is_followed() {
    let gzip = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        std::io::Write::write_all(&mut encoder, text.as_bytes()).unwrap();
        ([("content-type", "application/gzip")], encoder.finish().unwrap())
    };
    let home = "<link rel=next href=/next><link rel=alternate hreflang=de href=/de>\
        <link rel=alternate type=application/atom+xml href=/news.xml><meta http-equiv=refresh content='9; URL=/moved'>";
    let index = "<sitemapindex><loc>https://shop.example/1.xml.gz</loc><loc>https://shop.example/2.txt</loc>";
    let mut files = vec![
        ("/", home),
        ("/sitemap_index.xml", index),
        ("/2.txt", "https://shop.example/plain"),
        ("/news.xml", "<feed><entry><link href='/post'/></entry></feed>"),
        ("/llms.txt", "# Shop\n## Pages\n- [Guide](/guide)"),
    ];
    files.extend(
        ["/next", "/de", "/moved", "/zipped", "/plain", "/post", "/guide"].map(|path| (path, "<p>Hi")),
    );
    let zipped = gzip("<urlset><url><loc>https://shop.example/zipped</loc></url></urlset>");
    let origin = Origin::start(router(&files).route("/1.xml.gz", get(zipped))).await;
    let (_, scan) = json_of(&["scan", &origin.url(), "--offline"]).await;
    assert_eq!((&scan["pages"], &scan["complete"]), (&json!(8), &json!(true)), "{scan}");

    let without_one = site(&files).await;
    let (_, scan) = json_of(&["scan", &without_one.url(), "--offline"]).await;
    assert_eq!((&scan["pages"], &scan["complete"]), (&json!(7), &json!(false)), "{scan}");
}
