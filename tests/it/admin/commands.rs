//! `doorward healthcheck` and `doorward completions`.

use std::process::Command;
use std::sync::Arc;

use axum::Router;
use tokio::sync::Notify;

use crate::support::{Doorward, Origin, command, eventually, policy, run};

#[tokio::test]
async fn healthcheck_follows_a_proxy_from_ready_through_draining_to_gone() {
    let release = Arc::new(Notify::new());
    let released = release.clone();
    let origin = Origin::start(Router::new().fallback(async move || released.notified().await)).await;
    let mut proxy = Doorward::start(&origin, &policy(&[])).await;
    let address = proxy.admin_address.replace("127.0.0.1", "0.0.0.0");
    let healthy = async || run(["healthcheck", "--admin-listen", &address]).await;
    let ready = async || run(["healthcheck", "--ready", "--admin-listen", &address]).await;
    assert_eq!((healthy().await.code, ready().await.code), (0, 0));

    let in_flight = tokio::spawn(proxy.person().request(http::Method::GET, "/").send());
    eventually("the request reaches the origin", async || !origin.seen().is_empty()).await;
    proxy.process.signal("TERM");
    eventually("readiness fails", async || ready().await.stderr.contains("503")).await;
    assert_eq!(healthy().await.code, 0);

    release.notify_one();
    assert_eq!(in_flight.await.unwrap().unwrap().status(), 200);
    proxy.process.exit().await;
    let gone = healthy().await;
    assert!(gone.code == 1 && gone.stderr.contains(&address), "{gone:?}");
}

#[tokio::test]
async fn bash_completes_a_flag_with_the_printed_script() {
    let script = run(["completions", "bash"]).await.stdout;
    let folder = tempfile::tempdir().unwrap();
    let typing = "COMP_WORDS=(doorward serve --upst); COMP_CWORD=2; _doorward doorward --upst serve";
    std::fs::write(folder.path().join("try"), format!("{script}\n{typing}; echo \"${{COMPREPLY[@]}}\""))
        .unwrap();
    let completed = Command::new("bash").arg(folder.path().join("try")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&completed.stdout), "--upstream\n");

    for shell in ["zsh", "fish"] {
        assert!(run(["completions", shell]).await.stdout.contains("healthcheck"), "{shell}");
    }
    assert_eq!(run(["completions", "nonesuch"]).await.code, 2);
}

#[test]
fn completions_survive_a_closed_pipe() {
    let (_, closed) = std::io::pipe().unwrap();
    let output = command().args(["completions", "bash"]).stdout(closed).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
