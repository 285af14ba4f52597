//! Timeouts measure silence, on every HTTP version.

use std::time::Duration;

use bytes::Bytes;
use tokio::io::AsyncWriteExt;

use super::guarded;
use super::scripted::{Scripted, chunk, http2, read_until, send, until_closed};
use crate::support::{Origin, Setup, eventually};

#[tokio::test]
async fn slow_and_steady_outlasts_them_in_both_directions() {
    let (origin, proxy) = Scripted::behind(&guarded(), "[timeouts]\nclient = '2s'\norigin = '2s'").await;
    let trickle = async |stream: &mut tokio::net::TcpStream| {
        for _ in 0..25 {
            stream.write_all(chunk("x").as_bytes()).await.unwrap();
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        stream.write_all(b"0\r\n\r\n").await.unwrap();
    };
    let mut uploader = send(&proxy, "PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n").await;
    let (mut receiver, _) = origin.accept().await;
    let mut downloader = send(&proxy, "GET / HTTP/1.1\r\nHost: a\r\n\r\n").await;
    let (mut sender, _) = origin.accept().await;
    sender.write_all(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n").await.unwrap();

    tokio::join!(trickle(&mut uploader), trickle(&mut sender));
    assert_eq!(read_until(&mut receiver, "\r\n0\r\n\r\n").await.matches('x').count(), 25);
    assert_eq!(read_until(&mut downloader, "\r\n0\r\n\r\n").await.matches('x').count(), 25);
}

#[tokio::test]
async fn an_upload_that_stalls_gets_408() {
    let (origin, proxy) = Scripted::behind(&guarded(), "[timeouts]\nclient = '1s'").await;
    let mut http1 = send(&proxy, "PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nx").await;
    let request = http::Request::put(proxy.url("/")).body(()).unwrap();
    let (response, mut upload) = http2(&proxy).await.send_request(request, false).unwrap();
    upload.send_data(Bytes::from("x"), false).unwrap();

    assert_eq!(response.await.unwrap().status(), 408);
    assert!(until_closed(&mut http1).await.starts_with("HTTP/1.1 408"));
    for _ in 0..2 {
        until_closed(&mut origin.accept().await.0).await;
    }
}

#[tokio::test]
async fn a_connection_that_falls_idle_is_closed() {
    let origin = Origin::serving(&[]).await;
    let proxy = Setup::new(&origin, &guarded()).top("[timeouts]\nclient = '1s'").start().await;
    let answer = proxy.raw("GET / HTTP/1.1\r\nHost: a\r\n\r\n").await;
    assert!(answer.contains("keep-alive") && answer.ends_with("ok"), "{answer}");
}

#[tokio::test]
async fn a_client_that_stops_reading_is_dropped() {
    let (origin, proxy) = Scripted::behind(&guarded(), "[timeouts]\nclient = '1s'").await;
    let _deaf = send(&proxy, "GET / HTTP/1.1\r\nHost: a\r\n\r\n").await;
    let (mut server, _) = origin.accept().await;
    server.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
    let flood = vec![0; 1 << 20];
    eventually("the origin is hung up on", async || {
        server.try_write(&flood).is_err_and(|error| error.kind() != std::io::ErrorKind::WouldBlock)
    })
    .await;
}
