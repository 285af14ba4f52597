//! An origin that sends exactly the bytes a test tells it to, when it tells it to.

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::{Doorward, PATIENCE, Setup};

pub struct Scripted(TcpListener);

impl Scripted {
    pub async fn behind(policy: &Value, top: &str) -> (Self, Doorward) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let upstream = format!("upstream = 'http://{}'", listener.local_addr().unwrap());
        // One worker, so that the next request finds the connection that the last one left.
        let setup = Setup::for_policy(policy).site(&upstream).top("threads = 1").top(top);
        (Self(listener), setup.start().await)
    }

    /// The next connection, and the head of its first request in lower case.
    pub async fn accept(&self) -> (TcpStream, String) {
        let (mut stream, _) = tokio::time::timeout(PATIENCE, self.0.accept()).await.unwrap().unwrap();
        let head = read_until(&mut stream, "\r\n\r\n").await;
        (stream, head.to_lowercase())
    }

    /// Answers the next connection's request, and closes it.
    pub async fn reply(&self, response: impl AsRef<[u8]>) -> String {
        let (mut stream, head) = self.accept().await;
        // doorward may hang up on a response that it will not pass on.
        let _ = stream.write_all(response.as_ref()).await;
        head
    }
}

/// A complete HTML response with these extra header lines.
pub fn html(headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let length = body.as_ref().len();
    let head = format!(
        "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/html\r\n{headers}Content-Length: {length}\r\n\r\n"
    );
    [head.as_bytes(), body.as_ref()].concat()
}

pub fn chunk(text: &str) -> String {
    format!("{:x}\r\n{text}\r\n", text.len())
}

/// Opens a connection to doorward and sends `request` on it.
pub async fn send(proxy: &Doorward, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&proxy.address).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    stream
}

/// Opens a cleartext HTTP/2 connection to doorward.
pub async fn http2(proxy: &Doorward) -> h2::client::SendRequest<bytes::Bytes> {
    let (http2, connection) = h2::client::handshake(send(proxy, "").await).await.unwrap();
    tokio::spawn(connection);
    http2
}

/// Reads no further than the end of `text`.
pub async fn read_until(stream: &mut (impl AsyncRead + Unpin), text: &str) -> String {
    let mut seen = Vec::new();
    while !seen.ends_with(text.as_bytes()) {
        match tokio::time::timeout(PATIENCE, stream.read_u8()).await {
            Ok(Ok(byte)) => seen.push(byte),
            end => panic!("{end:?} before {text:?}, after {:?}", String::from_utf8_lossy(&seen)),
        }
    }
    String::from_utf8_lossy(&seen).into_owned()
}

/// Waits until the other end closes, and returns what it sent before that.
pub async fn until_closed(stream: &mut TcpStream) -> String {
    let mut rest = Vec::new();
    let _ = tokio::time::timeout(PATIENCE, stream.read_to_end(&mut rest)).await.expect("still open");
    String::from_utf8_lossy(&rest).into_owned()
}
