//! The visitor's side of one request, the same over HTTP/1.0, 1.1 and 2.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::header::{CONTENT_LENGTH, EXPECT, TRANSFER_ENCODING};
use http::{HeaderValue, Method, StatusCode, Version};
use pingora::http::{RequestHeader, ResponseHeader};
use pingora::prelude::timeout;
use pingora::protocols::http::{ReusableHttpStream, ServerSession};
use smallvec::SmallVec;
use tokio::sync::oneshot;

use super::failure::Failure;
use super::hop;
use super::request_log::RequestLog;
use super::socket::Control;
use crate::header::has_body;
use crate::store::Permit;

pub struct Downstream {
    pub session: ServerSession,
    /// The request's target as it came, if the head holds it percent-encoded.
    pub verbatim_target: Option<Bytes>,
    /// What has been read of the body and not yet sent on.
    pub held: BytesMut,
    /// Released just before the response ends, or the agent's next request could find them still held.
    pub permits: SmallVec<[Permit; 1]>,
    pub log: RequestLog,
    /// Until the head of its response. A person's request that is only relayed is not timed.
    pub origin_time: Duration,
    expectation: Expectation,
}

impl Downstream {
    /// Boxed, since a session is large and would be copied from each future into the next.
    pub fn new(session: ServerSession, verbatim_target: Option<Bytes>) -> Box<Self> {
        let waits = session
            .get_header(EXPECT)
            .is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"100-continue"));
        Box::new(Self {
            session,
            verbatim_target,
            held: BytesMut::new(),
            permits: SmallVec::new(),
            log: RequestLog::default(),
            origin_time: Duration::ZERO,
            expectation: if waits { Expectation::Waiting } else { Expectation::None },
        })
    }

    pub fn head(&self) -> &RequestHeader {
        self.session.req_header()
    }

    pub fn declared_length(&self) -> Option<usize> {
        hop::content_length(&self.head().headers)
    }

    /// Reads into `held` until the body ends or has passed `cap`.
    pub async fn read_body(&mut self, cap: usize) -> Result<(), Failure> {
        if self.expectation == Expectation::Waiting {
            self.inform(Box::new(http::Response::new(()).into_parts().0.into()), StatusCode::CONTINUE)
                .await?;
        }
        while self.held.len() <= cap && !self.session.is_body_done() {
            let piece = self.session.read_request_body().await.map_err(Failure::of_client)?;
            self.held.extend_from_slice(&piece.unwrap_or_default());
        }
        Ok(())
    }

    pub fn was_told_to_continue(&self) -> bool {
        self.expectation == Expectation::Met
    }

    /// Sends an interim response, to clients that understand one.
    pub async fn inform(&mut self, mut head: Box<ResponseHeader>, status: StatusCode) -> Result<(), Failure> {
        if status == StatusCode::CONTINUE && self.expectation == Expectation::Waiting {
            self.expectation = Expectation::Met;
        }
        if self.head().version != Version::HTTP_11 {
            return Ok(());
        }
        head.set_status(status).map_err(Failure::of_client)?;
        head.set_version(Version::HTTP_11);
        // Pingora would take it for an early answer, and close the connection after the real one.
        self.session.set_close_on_response_before_downstream_finish(false);
        self.session.write_response_header(head).await.map_err(Failure::of_client)
    }

    /// Sends a response of doorward's own.
    pub async fn answer(&mut self, response: http::Response<Bytes>) -> Result<(), Failure> {
        let (mut head, body) = response.into_parts();
        if has_body(head.status) && !(body.is_empty() && head.headers.contains_key(CONTENT_LENGTH)) {
            head.headers.insert(CONTENT_LENGTH, body.len().into());
        }
        self.begin(Box::new(head.into())).await?;
        self.send(body, true).await
    }

    /// Sends a response's head, framed for this client.
    pub async fn begin(&mut self, mut head: Box<ResponseHeader>) -> Result<(), Failure> {
        head.set_version(Version::HTTP_11);
        let (method, version) = (&self.session.req_header().method, self.head().version);
        let length = hop::content_length(&head.headers);
        if method == Method::HEAD || !has_body(head.status) || length == Some(0) {
            // This is the whole response.
            self.permits.clear();
        } else if version == Version::HTTP_11 && length.is_none() {
            hop::set(&mut head, TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        if !has_body(head.status) && version == Version::HTTP_2 {
            // The stream ends in a later frame than the head, and clients then hold it to this length.
            head.remove_header(&CONTENT_LENGTH);
        }
        // A small unread body is worth reading past, to keep the connection.
        let drainable = self.session.is_body_done()
            || self.expectation != Expectation::Waiting
                && self.declared_length().is_some_and(|length| length <= MAX_DRAINED);
        self.session.set_close_on_response_before_downstream_finish(!drainable);
        self.session.write_response_header(head).await.map_err(Failure::of_client)
    }

    pub async fn send(&mut self, mut data: Bytes, last: bool) -> Result<(), Failure> {
        if self.head().method == Method::HEAD {
            data.clear();
        }
        // The write timeout covers one write, and must not cut off a slow and steady reader.
        while data.len() > MAX_WRITE {
            self.write(data.split_to(MAX_WRITE), false).await?;
        }
        if last {
            self.permits.clear();
        }
        self.write(data, last).await
    }

    /// Returns once the socket has the data. HTTP/2 would only queue it, and for each stream.
    async fn write(&mut self, mut data: Bytes, last: bool) -> Result<(), Failure> {
        let mut dequeued = None;
        if self.session.is_http2() && data.len() > if last { MAX_UNAWAITED } else { 0 } {
            let (_until_dropped, dropped) = oneshot::channel();
            (data, dequeued) = (Bytes::from_owner(Queued { data, _until_dropped }), Some(dropped));
        }
        self.session.write_response_body(data, last).await.map_err(|_| Failure::ClientGone)?;
        if let Some((dequeued, patience)) = dequeued.zip(self.session.get_write_timeout()) {
            let _ = timeout(patience, dequeued).await.map_err(|_| Failure::ClientGone)?;
        }
        Ok(())
    }

    /// That of the final response, once its head is sent.
    pub fn status(&self) -> Option<StatusCode> {
        self.session.response_written().map(|head| head.status).filter(|_| self.is_answered())
    }

    pub fn bytes_sent(&self) -> usize {
        self.session.body_bytes_sent()
    }

    /// Whether it is too late to answer with anything else.
    pub fn is_answered(&self) -> bool {
        self.session.was_upgraded()
            || self.session.response_written().is_some_and(|head| !head.status.is_informational())
    }

    /// Tells the client of a failure if it can, and otherwise cuts the response off. Says whether it could.
    pub async fn fail(&mut self, failure: Failure, socket: &Control) -> bool {
        let is_told = self.explain(failure).await.is_ok();
        if !is_told {
            self.abort(socket).await;
        }
        is_told
    }

    /// Ends a request whose response is complete, and returns the connection if it can carry another.
    pub async fn reuse(mut self: Box<Self>) -> Option<ReusableHttpStream> {
        self.session.set_total_drain_timeout(Some(LINGER));
        let closing = self.session.get_keepalive().is_none();
        if closing
            && !self.session.is_body_done()
            && !self.session.was_upgraded()
            && self.expectation != Expectation::Waiting
        {
            // Closing on unread bytes resets the connection, which can destroy the response in transit.
            let _ = self.session.drain_request_body().await;
        }
        self.session.finish().await.ok()?
    }

    /// Gives the failure back if it is too late to tell the client.
    async fn explain(&mut self, failure: Failure) -> Result<(), Failure> {
        self.permits.clear();
        let Some(response) = failure.response().filter(|_| !self.is_answered()) else { return Err(failure) };
        if failure.ends_connection() {
            self.session.set_keepalive(None);
        }
        self.answer(response).await
    }

    /// Ends an incomplete response so that the client can tell.
    async fn abort(&mut self, socket: &Control) {
        match self.head().version {
            // Its responses may have no other end than the connection's.
            Version::HTTP_10 => socket.reset_on_close(),
            _ => self.session.shutdown().await,
        }
    }
}

struct Queued {
    data: Bytes,
    _until_dropped: oneshot::Sender<()>,
}

impl AsRef<[u8]> for Queued {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

/// Of leave to send the body, with `Expect: 100-continue`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expectation {
    None,
    Waiting,
    Met,
}

const MAX_DRAINED: usize = 1 << 20;
/// A last piece this small costs less to leave queued than to wait for.
const MAX_UNAWAITED: usize = 4 << 10;
const MAX_WRITE: usize = 512 << 10;
const LINGER: Duration = Duration::from_secs(5);
