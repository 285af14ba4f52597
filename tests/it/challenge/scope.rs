//! Who meets the challenge, and who never does.

use std::process::Command;

use http::Method;

use super::{get, is_challenged, origin, setup};
use crate::support::{AGENT, Origin, PERSON, Process, Setup, eventually, policy, skipped};

#[tokio::test]
async fn only_a_page_asked_for_under_a_browsers_name_meets_it() {
    let origin = origin().await;
    let proxy = setup(&origin, "").start().await;
    let headless = "Mozilla/5.0 (X11; Linux x86_64) HeadlessChrome/150.0.0.0 Safari/537.36";
    for name in [PERSON, headless, "Mozilla/5.0 (Windows NT 11.0)"] {
        assert!(is_challenged(proxy.visitor(name).request(Method::GET, "/page")).await, "{name}");
    }
    for name in [
        AGENT,
        "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
        "Mozilla/5.0 (compatible; Miniflux/2.2.0; +https://miniflux.app)",
        "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Thunderbird/128.0",
        "Mozilla/5.0 (compatible; Discordbot/2.0; +https://discordapp.com)",
        "Mozilla/5.0 (compatible; archive.org_bot +http://archive.org/details/archive.org_bot)",
        "Mozilla/5.0 (compatible; QuuxBot/1.0)",
        "curl/8.5.0",
    ] {
        assert_eq!(proxy.visitor(name).get("/page").await.status(), 200, "{name}");
    }
    for target in ["/a.css", "/feed/", "/atom.xml", "/robots.txt", "/.well-known/agent-permissions.json"] {
        assert_eq!(proxy.person().get(target).await.status(), 200, "{target}");
    }
    for accept in ["text/css,*/*;q=0.1", "application/rss+xml, */*"] {
        assert!(!is_challenged(get(&proxy, "/page").header("accept", accept)).await, "{accept}");
    }
    assert_eq!(proxy.person().post_form("/page", &[("text", "kept")]).await.status(), 200);
    assert_eq!(origin.last().body.unwrap(), "text=kept");
}

#[tokio::test]
async fn git_reads_a_repository_even_where_tools_are_challenged() {
    let refs = format!("{}\trefs/heads/main\n", "a".repeat(40));
    let origin =
        Origin::serving(&[("/repo/info/refs", &refs), ("/repo/HEAD", "ref: refs/heads/main\n")]).await;
    let proxy = setup(&origin, "[[site.treatment]]\ncategory = 'tool'\naction = 'challenge'").start().await;
    let mut git = Command::new("git");
    git.args(["ls-remote", &proxy.url("/repo")]).env("no_proxy", "*");
    let listed = tokio::task::spawn_blocking(move || git.output()).await.unwrap().unwrap();
    assert!(String::from_utf8_lossy(&listed.stdout).contains(&refs), "{listed:?}");
}

#[tokio::test]
async fn a_feed_reader_gets_a_feed_at_any_url_and_at_a_usual_one_under_a_browsers_name() {
    if Command::new("newsboat").arg("--version").output().is_err() {
        return skipped("newsboat is not installed");
    }
    let feed = "<rss version='2.0'><channel><title>T</title><item><guid>1</guid></item></channel></rss>";
    let origin = Origin::serving(&[("/news", feed), ("/feed", feed)]).await;
    let setup = setup(&origin, "");
    let proxy = setup.start().await;
    for (path, config) in [("news", String::new()), ("feed", format!("user-agent \"{PERSON}\""))] {
        setup.write("config", config);
        setup.write("urls", proxy.url(&format!("/{path}")));
        let mut reader = Command::new("newsboat");
        reader.args(["-u", "urls", "-C", "config", "-c", path, "-x", "reload", "print-unread"]);
        reader.current_dir(setup.path("")).env("HOME", setup.path("")).env("no_proxy", "*");
        let read = tokio::task::spawn_blocking(move || reader.output()).await.unwrap().unwrap();
        assert!(String::from_utf8_lossy(&read.stdout).starts_with("1 unread"), "{read:?}");
    }
}

#[tokio::test]
async fn paths_treatments_and_shadow_mode_narrow_it() {
    let origin = origin().await;
    let narrow = setup(&origin, "paths = '/search/{*rest}'").start().await;
    for (target, expected) in [("/search", true), ("/%53earch/a", true), ("/page", false)] {
        assert_eq!(is_challenged(get(&narrow, target)).await, expected, "{target}");
    }

    let plain = || Setup::new(&origin, &policy(&[]));
    let named = plain().top("[[treatment]]\ncategory = 'tool'\naction = 'challenge'").start().await;
    let tool = named.visitor("curl/8.5.0");
    assert!(is_challenged(tool.request(Method::GET, "/page")).await);
    assert!(
        !is_challenged(tool.request(Method::POST, "/page")).await
            && !is_challenged(get(&named, "/page")).await
    );

    let calm = plain().site("[site.challenge]\nwhen = 'overloaded'").start().await;
    assert!(!is_challenged(get(&calm, "/page")).await);

    let shadow = setup(&origin, "").env("DOORWARD_MODE", "shadow").start().await;
    assert!(!is_challenged(get(&shadow, "/page")).await);
    assert_eq!(shadow.metric("doorward_challenges_total", &[r#"result="shadow""#]).await, 1.0);
}

#[tokio::test]
async fn a_challenge_that_cannot_work_is_refused_with_the_reason() {
    let auth = || Setup::for_policy(&policy(&[])).site("forward_auth = 'nginx'");
    let proxied = || Setup::for_policy(&policy(&[])).site("upstream = 'http://127.0.0.1:1'");
    for (setup, message) in [
        (auth().site("[site.challenge]\nwhen = 'always'"), "forward-auth cannot"),
        (auth().top("[[treatment]]\ncategory = 'tool'\naction = 'challenge'"), "forward-auth cannot"),
        (proxied().site("[site.challenge]"), "challenges nobody"),
        (proxied().top("[[treatment]]\nname = 'GPTBot'\naction = 'challenge'"), "only the categories"),
    ] {
        let mut process = Process::spawn(setup.command());
        assert_eq!(process.exit().await.code(), Some(1), "{message}");
        eventually(message, async || process.output().contains(message)).await;
    }
}
