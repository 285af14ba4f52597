//! No kind of request that a real browser makes is taken for automation.

use std::os::unix::process::CommandExt;
use std::process::Command;

use axum::extract::Request;
use axum::response::{Html, IntoResponse, Redirect};
use ring::digest::{SHA256, digest};

use crate::support::{Origin, Process, Setup, eventually, policy, skipped};

#[tokio::test]
async fn chromium() {
    let version =
        String::from_utf8(Command::new("chromium").arg("--version").output().unwrap().stdout).unwrap();
    let major = version.split([' ', '.']).nth(1).unwrap();
    // Its own name, as it is with a window.
    let name = format!(
        "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{major}.0.0.0 Safari/537.36"
    );
    every_kind_of_request(|setup, url| {
        let mut command = Command::new("chromium");
        command.args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--no-first-run",
        ]);
        command.args(["--no-proxy-server", "--ignore-certificate-errors", "--remote-debugging-port=0"]);
        command.args(["--disable-background-networking", "--disable-component-update"]);
        command.arg("--host-resolver-rules=MAP shop.test 127.0.0.1, MAP * ~NOTFOUND");
        command.arg(format!("--user-data-dir={}", setup.path("profile").display()));
        command.args([&format!("--user-agent={name}"), url]);
        command
    })
    .await;
}

#[tokio::test]
async fn firefox() {
    if Command::new("firefox-esr").arg("--version").output().is_err() {
        return skipped("firefox-esr is not installed");
    }
    // What Firefox fetches for itself goes to this proxy, which never answers.
    let sink = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    every_kind_of_request(|setup, url| {
        let port = sink.local_addr().unwrap().port().to_string();
        setup.write("profile/user.js", FIREFOX_ON_LOOPBACK.replace("PORT", &port));
        let mut command = Command::new("firefox-esr");
        command.args(["--headless", "--no-remote", "--profile"]).arg(setup.path("profile")).arg(url);
        command.env("HOME", setup.path("profile"));
        command
    })
    .await;
}

/// The page runs over HTTP, where a host other than loopback gets no `Sec-*` headers, and then over HTTPS.
async fn every_kind_of_request(browser: impl Fn(&Setup, &str) -> Command) {
    let origin = Origin::start(axum::Router::new().fallback(site)).await;
    let issued = rcgen::generate_simple_self_signed(["shop.test".to_owned()]).unwrap();
    let setup = Setup::new(&origin, &policy(&[]))
        .top("tls_listen = '127.0.0.1:0'")
        .site("tls = { cert = 'cert.pem', key = 'key.pem' }")
        .file("cert.pem", issued.cert.pem())
        .file("key.pem", issued.signing_key.serialize_pem());
    let mut proxy = setup.start().await;
    let secure = proxy.process.prints("listening on https://").await.replace("127.0.0.1", "shop.test");
    let fingerprint: Vec<_> =
        digest(&SHA256, issued.cert.der()).as_ref().iter().map(|b| format!("{b:02X}")).collect();
    let exception = format!("{secure}:\tOID.2.16.840.1.101.3.4.2.1\t{}\t\n", fingerprint.join(":"));
    setup.write("profile/cert_override.txt", exception);

    let start = proxy.url(&format!("/?then=https://{secure}/")).replace("127.0.0.1", "shop.test");
    let mut command = browser(&setup, &start);
    command.process_group(0);
    let mut browser = Process::spawn(command);
    let reached = |scheme: &str, path: &str| {
        origin.seen().iter().any(|seen| seen.target == path && seen.headers["x-forwarded-proto"] == scheme)
    };
    for scheme in ["http", "https"] {
        for kind in KINDS.split(' ') {
            eventually(&format!("/{kind} is asked for over {scheme}"), async || {
                reached(scheme, &format!("/{kind}"))
            })
            .await;
        }
    }
    assert!(reached("https", "/from-service-worker"));
    browser.signal("TERM");
    browser.exit().await;
    let counted = proxy.metric("doorward_undeclared_requests_total", &[]).await;
    assert_eq!(counted, 0.0, "{:#?}", origin.seen());
}

async fn site(request: Request) -> axum::response::Response {
    let script = |text: &'static str| ([("content-type", "text/javascript")], text).into_response();
    match request.uri().path() {
        "/" => ([("content-security-policy", "object-src 'none'; report-uri /report")], Html(PAGE))
            .into_response(),
        "/requests.js" => script(include_str!("requests.js")),
        "/worker" => script("fetch('/from-worker').then(() => postMessage(1))"),
        "/service-worker" => script("oninstall = (event) => event.waitUntil(fetch('/from-service-worker'))"),
        "/redirect" => Redirect::to("/redirected").into_response(),
        _ => "ok".into_response(),
    }
}

const PAGE: &str = r#"<!doctype html><link rel=stylesheet href=/style><link rel=prefetch href=/prefetch>
<link rel=preload as=font crossorigin href=/font><link rel=manifest href=/manifest><img src=/image>
<video src=/video></video><iframe name=frame src=/frame></iframe><object data=/forbidden></object>
<form method=post action=/form target=frame></form><script type=module src=/requests.js></script>"#;

const KINDS: &str =
    "style font image video frame report fetch put redirected beacon events socket from-worker form";

const FIREFOX_ON_LOOPBACK: &str = r#"
user_pref("network.dns.localDomains", "shop.test");
user_pref("network.dns.forceResolve", "127.0.0.1");
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 1);
user_pref("network.proxy.socks", "127.0.0.1");
user_pref("network.proxy.socks_port", PORT);
user_pref("network.proxy.no_proxies_on", "shop.test");
user_pref("network.proxy.failover_direct", false);
user_pref("network.proxy.allow_bypass", false);
user_pref("dom.security.https_first", false);
"#;
