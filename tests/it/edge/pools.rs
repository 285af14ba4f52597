//! Several servers behind one site.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use futures_util::future::join_all;
use http::{Method, StatusCode};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket};

use crate::proxy::scripted::read_until;
use crate::support::{Doorward, Origin, Setup, eventually, free_port, policy};

async fn in_front_of(servers: &[SocketAddr], keys: &str) -> Doorward {
    let upstreams: Vec<_> = servers.iter().map(|address| format!("http://{address}")).collect();
    Setup::for_policy(&policy(&[])).site(&format!("upstream = {upstreams:?}\n{keys}")).start().await
}

async fn until_up(proxy: &Doorward, count: u8) {
    let up = async || proxy.metric("doorward_upstream_up", &[]).await == f64::from(count);
    eventually(&format!("{count} servers are up"), up).await;
}

#[tokio::test]
async fn requests_take_turns_and_pass_over_a_server_that_takes_no_connection() {
    let (a, b, closed) =
        (Origin::serving(&[]).await, Origin::serving(&[]).await, TcpSocket::new_v4().unwrap());
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let proxy = in_front_of(&[closed.local_addr().unwrap(), a.address, b.address], "").await;

    for visitor in [proxy.person(), proxy.agent()] {
        for _ in 0..10 {
            assert_eq!(visitor.post_form("/order", &[("n", "1")]).await.status(), 200);
        }
    }
    let seen = [a.seen(), b.seen()];
    assert!(seen.iter().all(|share| share.len() >= 5));
    assert_eq!(seen.concat().iter().filter(|seen| seen.body.as_ref().unwrap() == "n=1").count(), 20);
    until_up(&proxy, 2).await;

    let back = closed.listen(8).unwrap();
    tokio::spawn(async { axum::serve(back, axum::Router::new().fallback("back")).await });
    eventually("it gets requests again", async || proxy.person().text("/").await == "back").await;
}

#[tokio::test]
async fn a_read_that_got_no_answer_goes_to_another_server_and_a_write_never_does() {
    let (sound, crashing) = (Origin::serving(&[]).await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let proxy = in_front_of(&[crashing.local_addr().unwrap(), sound.address], "").await;
    let crashes = Arc::new(AtomicUsize::new(0));
    let counter = crashes.clone();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = crashing.accept().await {
            read_until(&mut stream, "\r\n\r\n").await;
            counter.fetch_add(1, Relaxed);
            stream.shutdown().await.unwrap();
        }
    });

    for method in [Method::GET, Method::POST, Method::PUT, Method::DELETE] {
        let (served_before, mut failed) = (sound.seen().len(), 0);
        for _ in 0..4 {
            failed += usize::from(
                proxy.person().request(method.clone(), "/").send().await.unwrap().status() == 502,
            );
        }
        let crashed = crashes.swap(0, Relaxed);
        assert!(crashed > 0);
        assert_eq!(failed, if method == Method::GET { 0 } else { crashed }, "{method}");
        assert_eq!(sound.seen().len() - served_before, 4 - failed, "{method}");
    }
}

#[tokio::test]
async fn a_server_gets_no_requests_while_it_fails_its_health_check() {
    let status = Arc::new(Mutex::new(StatusCode::SERVICE_UNAVAILABLE));
    let shown = status.clone();
    let app = axum::Router::new().route("/healthz", axum::routing::get(async move || *shown.lock()));
    let (sick, well) = (Origin::start(app.fallback("recovered")).await, Origin::serving(&[]).await);
    let proxy = in_front_of(&[sick.address, well.address], "health_check = '/healthz?full=1'").await;

    until_up(&proxy, 1).await;
    for _ in 0..6 {
        assert_eq!(proxy.person().text("/").await, "ok");
    }
    assert_eq!(sick.last().target, "/healthz?full=1");

    *status.lock() = StatusCode::OK;
    eventually("it gets requests again", async || proxy.person().text("/").await == "recovered").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn under_load_the_death_and_return_of_a_server_fail_only_the_writes_that_it_was_sent() {
    let origin = Origin::serving(&[]).await;
    // Each server is a process that can be killed: a doorward that logs nothing and changes nothing.
    let setups = [(); 3].map(|()| {
        Setup::new(&origin, &policy(&[]))
            .top("threads = 1")
            .env("DOORWARD_LISTEN", &format!("127.0.0.1:{}", free_port()))
    });
    let mut servers = join_all(setups.iter().map(Setup::start)).await;
    let addresses: Vec<_> = servers.iter().map(|server| server.address.parse().unwrap()).collect();
    let (proxy, done) = (in_front_of(&addresses, "").await, AtomicBool::new(false));

    let load = join_all([Method::GET, Method::GET, Method::POST, Method::POST].map(async |method| {
        let (person, mut failed) = (proxy.person(), 0);
        while !done.load(Relaxed) {
            failed += usize::from(person.request(method.clone(), "/").send().await.unwrap().status() != 200);
        }
        failed
    }));
    let upset = async {
        eventually("the load has begun", async || origin.seen().len() > 50).await;
        servers[0].process.kill();
        until_up(&proxy, 2).await;
        servers[0] = setups[0].start().await;
        eventually("it serves again", async || {
            servers[0].metric("doorward_people_requests_total", &[]).await > 10.0
        })
        .await;
        done.store(true, Relaxed);
    };
    let (failed, ()) = tokio::join!(load, upset);
    // A process does not close all its sockets at one instant, so a writer may lose one to each that it had.
    assert!(matches!(failed[..], [0, 0, 0..=4, 0..=4]), "{failed:?}");
}
