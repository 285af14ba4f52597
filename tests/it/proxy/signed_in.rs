//! Origins that sign in the connection, as NTLM and Negotiate do.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::scripted::{read_until, send};
use crate::support::{Doorward, Setup, client, policy};

/// Takes two steps on one connection to sign in, and then serves whatever comes on it as Alice.
async fn behind_windows_login(top: &str) -> Doorward {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let upstream = format!("upstream = 'http://{}'", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(sign_in_and_serve(stream));
        }
    });
    Setup::for_policy(&policy(&[])).site(&upstream).top("threads = 1").top(top).start().await
}

async fn sign_in_and_serve(mut stream: TcpStream) {
    let (reader, mut writer) = stream.split();
    let (mut lines, mut steps) = (BufReader::new(reader).lines(), 0);
    while let Ok(Some(line)) = lines.next_line().await {
        if line.to_lowercase().starts_with("authorization:") && line.ends_with(&format!("step{steps}")) {
            steps += 1;
        } else if line.is_empty() {
            let (status, name) = if steps == 2 { (200, "alice.") } else { (401, "guest.") };
            let response = format!("HTTP/1.1 {status} X\r\nContent-Length: 6\r\n\r\n{name}");
            writer.write_all(response.as_bytes()).await.unwrap();
        }
    }
}

async fn served_as(stream: &mut TcpStream, method: &str, headers: &str) -> String {
    stream.write_all(format!("{method} / HTTP/1.1\r\nHost: a\r\n{headers}\r\n").as_bytes()).await.unwrap();
    read_until(stream, "\r\n\r\n").await;
    read_until(stream, ".").await
}

#[tokio::test]
async fn the_connection_serves_whoever_signed_in_and_nobody_else() {
    let proxy = behind_windows_login("").await;
    for scheme in ["NTLM", "Negotiate", "negotiate"] {
        let mut alice = send(&proxy, "").await;
        for (step, name) in ["guest.", "alice."].into_iter().enumerate() {
            let credentials = format!("Authorization: {scheme} step{step}\r\n");
            assert_eq!(served_as(&mut alice, "GET", &credentials).await, name);
            assert_eq!(proxy.person().text("/").await, "guest.");
        }
        for method in ["GET", "POST", "GET"] {
            assert_eq!(served_as(&mut alice, method, "").await, "alice.");
            assert_eq!(proxy.agent().text("/").await, "guest.");
        }
        drop(alice);
        assert_eq!(proxy.person().text("/").await, "guest.");
    }
}

#[tokio::test]
async fn it_does_over_http_2_as_well() {
    let proxy = behind_windows_login("").await;
    let alice = client().http2_prior_knowledge().build().unwrap();
    for (credentials, name) in [("NTLM step0", "guest."), ("NTLM step1", "alice.")] {
        let response = alice.get(proxy.url("/")).header("authorization", credentials).send().await.unwrap();
        assert_eq!(response.text().await.unwrap(), name);
        assert_eq!(proxy.person().text("/").await, "guest.");
    }
}

#[tokio::test]
async fn visitors_who_share_a_balancers_connection_do_not_share_the_login() {
    let proxy = behind_windows_login("trusted_proxies = '127.0.0.1'").await;
    let (alice, bob) = ("X-Forwarded-For: 203.0.113.1\r\n", "X-Forwarded-For: 203.0.113.2\r\n");
    let mut balancer = send(&proxy, "").await;
    for step in 0..2 {
        served_as(&mut balancer, "GET", &format!("{alice}Authorization: NTLM step{step}\r\n")).await;
        assert_eq!(served_as(&mut balancer, "GET", bob).await, "guest.");
    }
    assert_eq!(served_as(&mut balancer, "GET", alice).await, "alice.");
}
