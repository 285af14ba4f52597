//! Replacing the process without failing a request.

use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::join_all;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

use super::{through, until_listening};
use crate::deploy::tool;
use crate::proxy::scripted::{chunk, read_until, send, until_closed};
use crate::support::{
    Doorward, Origin, PATIENCE, Process, Setup, Visitor, client, deny, eventually, free_port, policy,
};

/// Whichever process the pid file names, which is not the test's child and so needs ending.
struct Current(Setup);

impl Current {
    fn of(setup: Setup) -> Self {
        Self(setup.top("pid_file = 'pid'\nthreads = 1"))
    }

    fn pid(&self) -> Option<Pid> {
        Pid::from_raw(std::fs::read_to_string(self.0.path("pid")).ok()?.trim().parse().ok()?)
    }

    fn signal(&self, signal: Signal) {
        kill_process(self.pid().unwrap(), signal).unwrap();
    }

    async fn upgrade(&self, first: &Process) {
        let count = || first.output().matches("a new process has taken over").count();
        let (before, old) = (count(), self.pid());
        self.signal(Signal::USR2);
        eventually("a successor takes over", async || count() > before).await;
        assert_ne!(self.pid(), old);
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        let _ = self.pid().map(|pid| kill_process(pid, Signal::KILL));
    }
}

/// A setup whose origin the test answers for.
async fn by_hand() -> (TcpListener, Setup) {
    let origin = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let setup =
        Setup::for_policy(&policy(&[])).site(&format!("upstream = '{}'", origin.local_addr().unwrap()));
    (origin, setup)
}

/// The client's end and the origin's.
async fn open_event_stream(proxy: &Doorward, origin: &TcpListener) -> (TcpStream, TcpStream) {
    let mut client = send(proxy, "GET /events HTTP/1.1\r\nHost: a\r\n\r\n").await;
    let (mut server, _) = origin.accept().await.unwrap();
    read_until(&mut server, "\r\n\r\n").await;
    let head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";
    server.write_all(format!("{head}{}", chunk("data: one\n\n")).as_bytes()).await.unwrap();
    read_until(&mut client, "one").await;
    (client, server)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_upgrades_under_load_fail_no_request() {
    let origin = Origin::serving(&[]).await;
    let current = Current::of(Setup::new(&origin, &policy(&[])).top("access_log = 'access.log'"));
    let (proxy, done) = (current.0.start().await, AtomicBool::new(false));
    let with =
        |client: reqwest::ClientBuilder| Visitor { client: client.build().unwrap(), base: proxy.url("") };

    let visitors =
        [proxy.agent(), with(client().pool_max_idle_per_host(0)), with(client().http2_prior_knowledge())];
    let load = join_all(visitors.map(async |visitor| {
        let mut sent = 0;
        while !done.load(Relaxed) {
            assert_eq!(visitor.post_form("/order", &[("n", "1")]).await.text().await.unwrap(), "ok");
            sent += 1;
        }
        sent
    }));
    let probe = async {
        let operator = proxy.operator();
        while !done.load(Relaxed) {
            assert_eq!(operator.get("/readyz").await.status(), 200);
        }
    };
    let upgrade = async {
        for _ in 0..100 {
            current.upgrade(&proxy.process).await;
        }
        done.store(true, Relaxed);
    };
    let sent: usize = tokio::join!(load, probe, upgrade).0.iter().sum();

    assert_eq!(origin.seen().len(), sent);
    let logged = || std::fs::read_to_string(current.0.path("access.log")).unwrap().lines().count();
    eventually("every request is logged", async || logged() == sent).await;
}

#[tokio::test]
async fn if_the_new_process_cannot_start_the_old_one_serves_on() {
    let origin = Origin::serving(&[]).await;
    let current = Current::of(Setup::new(&origin, &policy(&[])));
    let mut proxy = current.0.start().await;
    let first = current.pid();

    current.0.write("policy.json", "{");
    current.signal(Signal::USR2);
    proxy.process.prints("the upgrade failed").await;
    assert_eq!((proxy.agent().text("/account").await, current.pid()), ("ok".to_owned(), first));

    current.0.write("policy.json", policy(&[deny("follow_link", "a[href^='/account']")]).to_string());
    current.upgrade(&proxy.process).await;
    assert!(proxy.process.exit().await.success());
    assert_eq!(proxy.agent().get("/account").await.status(), 403);

    current.signal(Signal::TERM);
    eventually("the pid file is removed", async || current.pid().is_none()).await;
}

#[tokio::test]
async fn an_open_stream_goes_on_through_upgrades_and_holds_none_up() {
    let (origin, setup) = by_hand().await;
    let current = Current::of(setup);
    let mut proxy = current.0.start().await;
    let (mut client, mut server) = open_event_stream(&proxy, &origin).await;

    current.upgrade(&proxy.process).await;
    current.upgrade(&proxy.process).await;
    server.write_all(format!("{}0\r\n\r\n", chunk("data: two\n\n")).as_bytes()).await.unwrap();
    read_until(&mut client, "two\n\n\r\n0\r\n\r\n").await;
    assert!(proxy.process.exit().await.success());
}

#[tokio::test]
async fn sigterm_ends_a_silent_stream_rather_than_wait_for_it() {
    let (origin, setup) = by_hand().await;
    let mut proxy = setup.top("[timeouts]\ndrain = '1h'").start().await;
    let (mut client, _server) = open_event_stream(&proxy, &origin).await;

    proxy.process.signal("TERM");
    assert!(!until_closed(&mut client).await.contains("0\r\n\r\n"));
    assert!(proxy.process.exit().await.success());
}

#[tokio::test]
async fn another_process_can_have_both_ports_while_the_old_one_drains() {
    let (origin, setup) = by_hand().await;
    let setup = setup.top("[timeouts]\ndrain = '1h'");
    let mut old = setup.start().await;
    let mut waiting = send(&old, "GET / HTTP/1.1\r\nHost: a\r\n\r\n").await;
    let (mut server, _) = origin.accept().await.unwrap();
    let same_ports =
        setup.env("DOORWARD_LISTEN", &old.address).env("DOORWARD_ADMIN_LISTEN", &old.admin_address);
    let mut rival = Process::spawn(same_ports.clone().env("DOORWARD_LISTEN", "127.0.0.1:0").command());
    assert!(!rival.exit().await.success(), "it took the admin port from a process that serves");

    old.process.signal("TERM");
    let new = same_ports.start().await;
    assert_eq!(new.operator().get("/readyz").await.status(), 200);

    server.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nslow").await.unwrap();
    read_until(&mut waiting, "slow").await;
    assert!(old.process.exit().await.success());
}

#[tokio::test]
async fn systemds_sockets_are_served_and_it_is_told_which_process_to_follow() {
    let Some(mut activate): Option<Command> = tool("systemd-socket-activate") else { return };
    let origin = Origin::serving(&[]).await;
    let current = Current::of(Setup::new(&origin, &policy(&[])));
    let (site, admin, notices) =
        (free_port(), free_port(), UnixDatagram::bind(current.0.path("notify")).unwrap());
    notices.set_read_timeout(Some(PATIENCE)).unwrap();
    activate.args([site, admin].map(|port| format!("--listen=127.0.0.1:{port}")));
    activate.args(["--fdname=doorward.socket:admin", "--setenv=DOORWARD_OFFLINE=true"]);
    activate.arg(format!("--setenv=NOTIFY_SOCKET={}", current.0.path("notify").display()));
    let process = Process::spawn(through(activate, &current.0));
    until_listening(site).await;
    let get = async |port, path| {
        let request = client().build().unwrap().get(format!("http://127.0.0.1:{port}{path}"));
        request.send().await.unwrap().text().await.unwrap()
    };
    let notice = || {
        let mut text = [0; 64];
        let length = notices.recv(&mut text).unwrap();
        String::from_utf8_lossy(&text[..length]).trim().to_owned()
    };

    assert_eq!((get(site, "/").await, notice()), ("ok".to_owned(), "READY=1".to_owned()));
    current.upgrade(&process).await;
    assert_eq!(notice(), format!("MAINPID={}", current.pid().unwrap().as_raw_pid()));
    assert_eq!(get(site, "/").await + &get(admin, "/readyz").await, "okready\n");
    assert_eq!(process.output().matches("listening on").count(), 2, "only systemd's socket, in each process");
}
