//! Request lines that a browser would not write.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::guarded;
use super::scripted::{read_until, send};
use crate::support::{AGENT, Doorward, Origin, PERSON, Setup, policy};

const RAW: [&[u8]; 7] =
    [b"/a<b>", b"/a`b", b"/s?q=\"<x>\"", b"/caf\xe9", b"/?q=\xff%FF", "/café<".as_bytes(), b"/a\"b?`"];

/// Answers each request with its first line, escaped. Returns its `host:port`.
async fn mirror() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        loop {
            let (mut stream, mut line) = (BufReader::new(listener.accept().await.unwrap().0), Vec::new());
            stream.read_until(b'\n', &mut line).await.unwrap();
            assert!(read_until(&mut stream, "\r\n\r\n").await.starts_with("Host: "));
            let line = line.trim_ascii().escape_ascii().to_string();
            let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: image/png";
            let response = format!("{head}\r\nContent-Length: {}\r\n\r\n{line}", line.len());
            stream.write_all(response.as_bytes()).await.unwrap();
        }
    });
    address
}

fn get(target: &[u8], version: &str, headers: &str) -> Vec<u8> {
    [b"GET ", target, format!(" {version}\r\nHost: a\r\n{headers}\r\n").as_bytes()].concat()
}

fn echo_of(target: &[u8]) -> String {
    format!("GET {} HTTP/1.1", target.escape_ascii())
}

#[tokio::test]
async fn raw_bytes_reach_the_origin_as_they_came() {
    let proxy = Setup::for_policy(&guarded()).site(&format!("upstream = '{}'", mirror().await)).start().await;
    for target in RAW {
        for (name, version) in [(PERSON, "HTTP/1.0"), (PERSON, "HTTP/1.1"), (AGENT, "HTTP/1.1")] {
            let answer = proxy
                .raw(get(target, version, &format!("User-Agent: {name}\r\nConnection: close\r\n")))
                .await;
            assert!(answer.ends_with(&echo_of(target)), "{answer}");
        }
    }
    for (sent, forwarded) in [("/<#x", "/<"), ("http://a/<", "/%3C"), ("/a <", "/a%20%3C")] {
        let answer = proxy.raw(get(sent.as_bytes(), "HTTP/1.0", "")).await;
        assert!(answer.ends_with(&echo_of(forwarded.as_bytes())), "{answer}");
    }
}

#[tokio::test]
async fn they_do_so_pipelined_in_pieces_and_over_tls_to_the_origin() {
    let secured = Setup::for_policy(&policy(&[])).site(&format!("upstream = '{}'", mirror().await));
    let secured =
        secured.top("tls_listen = '127.0.0.1:0'").site("tls = { cert = 'own.pem', key = 'own.pem' }");
    let certified = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    secured.write("own.pem", certified.cert.pem() + &certified.signing_key.serialize_pem());
    let mut inner = secured.start().await;
    let port = inner.process.prints("listening on https://127.0.0.1:").await;
    let setup = Setup::for_policy(&guarded()).site(&format!("upstream = 'https://localhost:{port}'"));
    let proxy = setup.env("SSL_CERT_FILE", secured.path("own.pem").to_str().unwrap()).start().await;

    let targets = || RAW.into_iter().flat_map(|target| [target, b"/plain"]);
    let requests: Vec<u8> =
        targets().flat_map(|target| [b"\r\n", &get(target, "HTTP/1.1", "")[..]].concat()).collect();
    for piece_length in [requests.len(), 3] {
        let mut stream = send(&proxy, "").await;
        stream.set_nodelay(true).unwrap();
        for piece in requests.chunks(piece_length) {
            stream.write_all(piece).await.unwrap();
        }
        for target in targets() {
            read_until(&mut stream, &echo_of(target)).await;
        }
    }
}

#[tokio::test]
async fn they_get_an_agent_past_nothing() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    for target in
        [&b"/account/<"[..], b"/account?\"", b"/\xff/../account", b"/`/../%61ccount", b"http://a/account>"]
    {
        let answer = proxy.raw(get(target, "HTTP/1.0", &format!("User-Agent: {AGENT}\r\n"))).await;
        assert!(answer.starts_with("HTTP/1.1 403"), "{}: {answer}", target.escape_ascii());
    }
    assert!(origin.seen().is_empty());
}

#[tokio::test]
async fn what_is_not_a_request_is_told_so_at_once() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    for start in [
        "\x16\x03\x01\x02\x01",
        "\r\rGET / HTTP/1.0\r\n\r\n",
        "GET /\r\n",
        "GET /< HTTP/1.1\rX",
        "GET / HTTP/1.1\r\nNo colon\r\n",
    ] {
        let answer = proxy.raw(start).await;
        assert!(
            answer.starts_with("HTTP/1.1 400") && answer.ends_with("is malformed.\n"),
            "{start:?}: {answer}"
        );
        assert!(answer.contains("no-store") && !answer.contains("Pingora"), "{answer}");
    }
    for endless in [format!("GET /{}", "x".repeat(70_000)), "\r\n".repeat(35_000)] {
        assert!(proxy.raw(endless).await.starts_with("HTTP/1.1 431"));
    }
    assert!(origin.seen().is_empty());
}

#[tokio::test]
async fn any_method_passes_even_one_that_starts_like_http_2() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &guarded()).await;
    for (method, target) in [("PRINT", "/"), ("PROPFIND", "/dav"), ("QUERY", "/"), ("OPTIONS", "*")] {
        assert!(proxy.raw(format!("{method} {target} HTTP/1.0\r\n\r\n")).await.starts_with("HTTP/1.1 "));
        assert_eq!((origin.last().method.as_str(), &*origin.last().target), (method, target));
    }
}
