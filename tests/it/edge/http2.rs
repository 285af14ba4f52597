//! HTTP/2 clients on slow or long links.

use std::future::poll_fn;

use bytes::Bytes;
use http::Request;
use tokio::io::{AsyncReadExt, DuplexStream, copy};
use tokio::net::TcpSocket;

use crate::proxy::scripted::send;
use crate::support::{Doorward, Origin, PATIENCE, Setup, policy};

const LENGTH: usize = 5 << 20;

#[tokio::test]
async fn a_large_upload_is_given_its_whole_window_at_once() {
    let origin = Origin::serving(&[]).await;
    let proxy = Doorward::start(&origin, &policy(&[])).await;
    let mut options = h2::client::Builder::new();
    let handshake = options.max_send_buffer_size(LENGTH).handshake(send(&proxy, "").await);
    let (mut client, connection) = handshake.await.unwrap();
    tokio::spawn(connection);
    let request = Request::post(proxy.url("/")).header("content-length", LENGTH).body(()).unwrap();
    let (response, mut upload) = client.send_request(request, false).unwrap();

    upload.reserve_capacity(LENGTH);
    while upload.capacity() < LENGTH {
        tokio::time::timeout(PATIENCE, poll_fn(|cx| upload.poll_capacity(cx))).await.unwrap();
    }
    upload.send_data(Bytes::from(vec![b'x'; LENGTH]), true).unwrap();
    assert_eq!(response.await.unwrap().status(), 200);
    assert_eq!(origin.last().body.unwrap().len(), LENGTH);
}

#[tokio::test]
async fn sigterm_lets_a_slow_download_finish() {
    let origin = Origin::start(axum::Router::new().fallback(async || vec![b'x'; LENGTH])).await;
    // One is held back by its window, and the other by its socket, which leaves the most in the kernel.
    for window in [64 << 10, 6 << 20] {
        let mut proxy = Setup::new(&origin, &policy(&[])).top("[timeouts]\ndrain = '1h'").start().await;
        let mut options = h2::client::Builder::new();
        options.initial_window_size(window).initial_connection_window_size(window);
        let (mut client, connection) = options.handshake::<_, Bytes>(slow_link(&proxy).await).await.unwrap();
        tokio::spawn(connection);
        let (response, _) =
            client.send_request(Request::get(proxy.url("/")).body(()).unwrap(), true).unwrap();
        let (mut body, mut received) = (response.await.unwrap().into_body(), 0);

        proxy.process.signal("TERM");
        while let Some(piece) = body.data().await {
            let length = piece.unwrap_or_else(|error| panic!("{error} at {received}")).len();
            received += length;
            let _ = body.flow_control().release_capacity(length);
        }
        assert_eq!(received, LENGTH);
        assert!(proxy.process.exit().await.success());
    }
}

/// A connection that brings at most 3 MB a second.
async fn slow_link(proxy: &Doorward) -> DuplexStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(64 << 10).unwrap();
    let (mut from_proxy, mut to_proxy) =
        socket.connect(proxy.address.parse().unwrap()).await.unwrap().into_split();
    let (near, far) = tokio::io::duplex(16 << 10);
    let (mut from_client, mut to_client) = tokio::io::split(far);
    let up = tokio::spawn(async move { copy(&mut from_client, &mut to_proxy).await });
    tokio::spawn(async move {
        while copy(&mut (&mut from_proxy).take(32 << 10), &mut to_client).await.is_ok_and(|copied| copied > 0)
        {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        up.abort();
    });
    near
}
