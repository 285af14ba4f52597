//! Reloading and stopping without losing a request.

use std::os::unix::fs::symlink;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::join_all;
use tokio::io::AsyncWriteExt;

use super::scripted::{Scripted, html, read_until, send};
use super::{PAGE, guarded};
use crate::support::{Doorward, Origin, Setup, allow, deny, eventually, limit, policy};

async fn becomes(proxy: &Doorward, path: &str, status: u16) {
    let agent = proxy.agent();
    eventually(&format!("{path} gives {status}"), async || agent.get(path).await.status() == status).await;
}

async fn reloads(proxy: &Doorward, result: &str, count: usize) {
    let label = format!("result=\"{result}\"");
    eventually("the reload is done", async || {
        proxy.metric("doorward_reloads_total", &[&label]).await >= count as f64
    })
    .await;
}

#[tokio::test]
async fn a_config_map_swap_is_noticed() {
    let origin = Origin::serving(&[]).await;
    let setup = Setup::new(&origin, &guarded())
        .file("v1/policy.json", policy(&[]).to_string())
        .file("v2/policy.json", guarded().to_string());
    std::fs::remove_file(setup.path("policy.json")).unwrap();
    symlink("v1", setup.path("..data")).unwrap();
    symlink("..data/policy.json", setup.path("policy.json")).unwrap();
    let proxy = setup.start().await;
    assert_eq!(proxy.agent().get("/account").await.status(), 200);

    symlink("v2", setup.path("..data_tmp")).unwrap();
    std::fs::rename(setup.path("..data_tmp"), setup.path("..data")).unwrap();
    becomes(&proxy, "/account", 403).await;
}

#[tokio::test]
async fn the_config_and_new_discovery_files_are_reloaded_too() {
    let (first, second) =
        (Origin::serving(&[("/", "first")]).await, Origin::serving(&[("/", "second")]).await);
    let setup = Setup::new(&first, &guarded()).site("discovery_dir = 'public'").file("public/.keep", "");
    let proxy = setup.start().await;

    setup.write("public/llms.txt", "# Shop\n");
    eventually("llms.txt is served", async || proxy.person().text("/llms.txt").await == "# Shop\n").await;
    let config = std::fs::read_to_string(setup.path("doorward.toml")).unwrap();
    setup.write("doorward.toml", config.replace(&first.url(), &second.url()));
    eventually("the upstream changes", async || proxy.person().text("/").await == "second").await;
}

#[tokio::test]
async fn a_bad_file_keeps_the_last_good_one_even_across_a_restart() {
    let origin = Origin::serving(&[]).await;
    let setup = Setup::new(&origin, &guarded()).top("state_dir = 'state'");
    let mut proxy = setup.start().await;
    eventually("a copy is kept", async || setup.path("state/last-good").exists()).await;

    setup.write("policy.json", policy(&[deny("click_elment", "a")]).to_string());
    reloads(&proxy, "failed", 1).await;
    proxy.process.prints("click_element").await;
    assert_eq!(proxy.agent().get("/account").await.status(), 403);

    drop(proxy);
    let proxy = setup.start().await;
    assert_eq!(proxy.agent().get("/account").await.status(), 403);
    assert_eq!(proxy.metric("doorward_last_reload_successful", &[]).await, 0.0);

    setup.write("policy.json", policy(&[]).to_string());
    becomes(&proxy, "/account", 200).await;
}

#[tokio::test]
async fn budgets_survive_a_reload_and_stale_allows_do_not() {
    let origin = Origin::serving(&[("/", PAGE)]).await;
    let rules = |last| policy(&[last, limit("read_content", "*", 1), deny("submit_form", "form")]);
    let setup = Setup::new(&origin, &rules(allow("submit_form", "#pay")));
    let proxy = setup.start().await;
    assert_eq!(proxy.agent().get("/").await.status(), 200);
    assert_eq!(proxy.agent().post_form("/pay", &[("card", "1")]).await.status(), 200);

    setup.write("policy.json", rules(allow("submit_form", "#other")).to_string());
    reloads(&proxy, "ok", 1).await;
    assert_eq!(proxy.agent().get("/").await.status(), 429);
    assert!(proxy.agent().post_form("/pay", &[("card", "1")]).await.status().is_client_error());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_reloads_under_load_lose_no_request() {
    let origin = Origin::serving(&[("/", PAGE)]).await;
    let setup = Setup::new(&origin, &guarded());
    let proxy = setup.start().await;
    let done = AtomicBool::new(false);

    let load = [proxy.person(), proxy.agent()].map(async |visitor| {
        while !done.load(Relaxed) {
            assert!(visitor.text("/").await.contains("Open to all"));
        }
    });
    let reload = async {
        for round in 1..=100 {
            setup.write("policy.json", policy(&[deny("read_content", &format!(".v{round}"))]).to_string());
            proxy.process.signal("HUP");
            reloads(&proxy, "ok", round).await;
        }
        done.store(true, Relaxed);
    };
    tokio::join!(join_all(load), reload);
    assert_eq!(proxy.metric("doorward_reloads_total", &["result=\"failed\""]).await, 0.0);
}

#[tokio::test]
async fn sigterm_fails_readiness_finishes_what_is_under_way_and_exits() {
    let (origin, mut proxy) = Scripted::behind(&guarded(), "[timeouts]\ndrain = '1h'").await;
    let get = "GET / HTTP/1.1\r\nHost: a\r\n\r\n";
    let _mute = send(&proxy, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await;
    let mut idle = send(&proxy, "").await;
    let mut waiting = send(&proxy, get).await;
    let (mut slow, _) = origin.accept().await;

    proxy.process.signal("TERM");
    eventually("readiness fails", async || proxy.operator().get("/readyz").await.status() == 503).await;
    assert_eq!(proxy.operator().get("/healthz").await.status(), 200);

    idle.write_all(get.as_bytes()).await.unwrap();
    origin.reply(html("", "late")).await;
    assert!(read_until(&mut idle, "late").await.contains("Connection: close"));
    slow.write_all(&html("", "slow")).await.unwrap();
    read_until(&mut waiting, "slow").await;
    assert!(proxy.process.exit().await.success());
}

#[tokio::test]
async fn a_request_that_never_ends_holds_shutdown_only_for_the_drain_timeout() {
    let (origin, mut proxy) = Scripted::behind(&guarded(), "[timeouts]\ndrain = '200ms'").await;
    let _waiting = send(&proxy, "GET / HTTP/1.1\r\nHost: a\r\n\r\n").await;
    let _silent = origin.accept().await;
    proxy.process.signal("TERM");
    assert!(proxy.process.exit().await.success());
}

#[tokio::test]
async fn a_reload_revokes_the_old_admin_token() {
    let origin = Origin::serving(&[]).await;
    let setup = Setup::new(&origin, &guarded()).top("admin_token = 'old-token'");
    let proxy = setup.start().await;
    let status = async |token| {
        proxy.operator().request(http::Method::GET, "/").bearer_auth(token).send().await.unwrap().status()
    };
    assert_eq!(status("old-token").await, 200);

    let config = std::fs::read_to_string(setup.path("doorward.toml")).unwrap();
    setup.write("doorward.toml", config.replace("old-token", "new-token"));
    eventually("the new token works", async || status("new-token").await == 200).await;
    assert_eq!(status("old-token").await, 401);
}
