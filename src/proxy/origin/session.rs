//! One request and its response on a connection to an origin.
//!
//! Writing never waits, since an origin may stop reading until it is read: what is queued goes out
//! while the response is awaited. A session that waits holds no buffer.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, Write};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::{BufMut, Bytes, BytesMut};
use http::StatusCode;
use http::header::CONTENT_LENGTH;
use pingora::http::ResponseHeader;
use tokio::io::{AsyncReadExt, ReadBuf};
use tokio::time::Instant;

use super::link::OriginConnection;
use crate::header::has_body;
use crate::http1::{BodyDecoder, HeadSearch, ResponseHead};
use crate::proxy::failure::{Failure, OriginFault};

pub struct OriginSession {
    link: OriginConnection,
    /// How long the origin may be silent.
    pub patience: Duration,
    upload: Outgoing,
    asks_head_only: bool,
    /// The part of a head that has come, or what came behind an interim one.
    partial_head: Vec<u8>,
    search: HeadSearch,
    /// `None` until the final head has come.
    decoder: Option<BodyDecoder>,
    /// What came of the body with the head.
    early_body: BytesMut,
    /// One that was met behind bytes that are to be passed on first.
    fault: Option<Box<Failure>>,
    is_reusable: bool,
}

struct Outgoing {
    queued: Vec<u8>,
    /// How much of that has been written.
    written: usize,
    is_chunked: bool,
    has_begun: bool,
    end: UploadEnd,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum UploadEnd {
    NotYet,
    Queued,
    /// The sending side of a tunnel is to close.
    Closing,
    /// Nothing more is sent, and the connection cannot be used again.
    Stopped,
}

impl OriginSession {
    /// `head` is the request's, as it goes on the wire.
    pub fn new(link: OriginConnection, head: Vec<u8>, is_chunked: bool, patience: Duration) -> Self {
        Self {
            link,
            patience,
            asks_head_only: head.starts_with(b"HEAD "),
            upload: Outgoing {
                queued: head,
                written: 0,
                is_chunked,
                has_begun: false,
                end: UploadEnd::NotYet,
            },
            partial_head: Vec::new(),
            search: HeadSearch::default(),
            decoder: None,
            early_body: BytesMut::new(),
            fault: None,
            is_reusable: true,
        }
    }

    /// Queues more of the request's body.
    pub fn send(&mut self, piece: &[u8], last: bool) {
        let Outgoing { queued, is_chunked, end: end @ UploadEnd::NotYet, .. } = &mut self.upload else {
            return;
        };
        if !*is_chunked {
            queued.extend_from_slice(piece);
        } else if !piece.is_empty() {
            let _ = write!(queued, "{:x}\r\n", piece.len());
            queued.reserve(piece.len() + 2 + LAST_CHUNK.len());
            queued.extend_from_slice(piece);
            queued.extend_from_slice(b"\r\n");
        }
        if last {
            queued.extend_from_slice(if *is_chunked { LAST_CHUNK } else { b"" });
            *end = UploadEnd::Queued;
        }
    }

    /// Whether the origin has taken all that was queued, and may be sent more.
    pub fn wants_more(&self) -> bool {
        self.upload.end == UploadEnd::NotYet && self.upload.queued.is_empty()
    }

    pub fn has_whole_request(&self) -> bool {
        self.upload.end == UploadEnd::Queued
    }

    /// Whether any of the request may have reached the origin.
    pub fn has_sent_anything(&self) -> bool {
        self.upload.has_begun
    }

    pub fn stop_upload(&mut self) {
        if self.upload.end == UploadEnd::NotYet {
            self.upload.end = UploadEnd::Stopped;
        }
    }

    pub fn close_tunnel(&mut self) {
        self.upload.end = UploadEnd::Closing;
    }

    /// The next head, interim or final, with at most `limit` bytes of body. `None` when the session comes to
    /// [want more](Self::wants_more). Nothing is lost if this is dropped.
    pub async fn head(&mut self, limit: usize) -> Result<Option<Box<ResponseHeader>>, Failure> {
        self.drive(|session, cx| session.poll_head(cx, limit)).await
    }

    /// When there is nothing to [gather](Self::gather): waits to append up to `limit` bytes, or to want more.
    pub async fn body(&mut self, into: &mut BytesMut, limit: usize) -> Result<(), Failure> {
        self.drive(|session, cx| session.poll_body(cx, into, limit)).await.map(drop)
    }

    /// Appends what has arrived of the body, until `into` holds `length` bytes.
    pub fn gather(&mut self, into: &mut BytesMut, length: usize) {
        if !self.early_body.is_empty() && into.capacity() == 0 {
            *into = std::mem::take(&mut self.early_body);
        } else if !self.early_body.is_empty() {
            into.extend_from_slice(&std::mem::take(&mut self.early_body));
        }
        while into.len() < length && !self.is_done() && self.fault.is_none() {
            let limit = length - into.len();
            let Poll::Ready(read) = self.poll_body(&mut Context::from_waker(Waker::noop()), into, limit)
            else {
                return;
            };
            self.fault = read.err().map(Box::new);
        }
    }

    /// Whether all of the response has been handed out.
    pub fn is_done(&self) -> bool {
        self.decoder.is_some_and(|decoder| decoder.is_done()) && self.early_body.is_empty()
    }

    /// The connection, if both directions ended cleanly.
    pub fn into_link(self) -> Option<OriginConnection> {
        let is_sent = self.has_whole_request() && self.upload.queued.is_empty();
        let is_received = self.decoder.is_some_and(|decoder| decoder.is_done());
        (self.is_reusable && is_sent && is_received).then_some(self.link)
    }

    /// Sends and receives, until `receive` is ready, the upload wants more or the origin has been silent for too long.
    fn drive<T>(
        &mut self,
        mut receive: impl FnMut(&mut Self, &mut Context<'_>) -> Poll<Result<T, Failure>>,
    ) -> impl Future<Output = Result<Option<T>, Failure>> {
        let mut is_timed = false;
        poll_fn(move |cx| {
            let (wanted_more, written) = (self.wants_more(), self.upload.written);
            // An origin that stops reading may still have an answer, so a failed write only ends the upload.
            if let Poll::Ready(Err(_)) = self.poll_upload(cx) {
                (self.upload.queued, self.upload.written, self.upload.end) =
                    (Vec::new(), 0, UploadEnd::Stopped);
            }
            if let Poll::Ready(received) = receive(self, cx) {
                return Poll::Ready(received.map(Some));
            }
            if self.wants_more() != wanted_more {
                return Poll::Ready(Ok(None));
            }
            if !std::mem::replace(&mut is_timed, true) || self.upload.written != written {
                self.link.timer.as_mut().reset(Instant::now() + self.patience);
            }
            ready!(self.link.timer.as_mut().poll(cx));
            Poll::Ready(Err(Failure::origin(OriginFault::Timeout, "it stayed silent")))
        })
    }

    fn poll_upload(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let (upload, mut stream) = (&mut self.upload, Pin::new(self.link.stream()));
        if !upload.queued.is_empty() {
            while upload.written < upload.queued.len() {
                match ready!(stream.as_mut().poll_write(cx, &upload.queued[upload.written..]))? {
                    0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                    written => (upload.written, upload.has_begun) = (upload.written + written, true),
                }
            }
            ready!(stream.as_mut().poll_flush(cx))?;
            (upload.queued, upload.written) = (Vec::new(), 0);
        }
        if upload.end == UploadEnd::Closing {
            ready!(stream.poll_shutdown(cx))?;
            upload.end = UploadEnd::Stopped;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_head(
        &mut self,
        cx: &mut Context<'_>,
        limit: usize,
    ) -> Poll<Result<Box<ResponseHeader>, Failure>> {
        SCRATCH.with_borrow_mut(|scratch| {
            loop {
                if let Some(length) = self.search.length(&self.partial_head).map_err(broken)? {
                    let received = std::mem::take(&mut self.partial_head);
                    return Poll::Ready(self.take_head(received.split_at(length), limit));
                }
                let received = ready!(self.poll_read(cx, &mut scratch[..limit.min(READ_WITH_HEAD)]))?;
                if received.is_empty() {
                    return Poll::Ready(Err(broken("the connection closed before a response")));
                }
                if self.partial_head.is_empty()
                    && let Some(length) = self.search.length(received).map_err(broken)?
                {
                    return Poll::Ready(self.take_head(received.split_at(length), limit));
                }
                self.partial_head.extend_from_slice(received);
            }
        })
    }

    fn take_head(
        &mut self,
        (head, rest): (&[u8], &[u8]),
        limit: usize,
    ) -> Result<Box<ResponseHeader>, Failure> {
        let parsed = ResponseHead::parse(Bytes::copy_from_slice(head)).map_err(broken)?;
        let mut head = Box::new(
            ResponseHeader::build(parsed.status, Some(parsed.field_count() + ADDED_FIELDS))
                .map_err(broken)?,
        );
        head.set_reason_phrase(parsed.reason()).map_err(broken)?;
        for (name, value) in parsed.fields() {
            // Fails only for a name of over 64 KiB, which means nothing to anyone.
            let _ = head.append_header(name, value);
        }
        let mut decoder = match parsed.status {
            StatusCode::SWITCHING_PROTOCOLS => {
                (self.upload.is_chunked, self.upload.end) = (false, UploadEnd::NotYet);
                BodyDecoder::until_close()
            }
            interim if interim.is_informational() => {
                self.partial_head = rest.to_vec();
                return Ok(head);
            }
            status if self.asks_head_only || !has_body(status) => BodyDecoder::sized(0),
            _ => parsed.framing().map_err(broken)?,
        };
        match decoder.remaining() {
            Some(length) => self.early_body.reserve(limit.min(length.try_into().unwrap_or(limit))),
            None => drop(head.remove_header(&CONTENT_LENGTH)),
        }
        let surplus = decoder.decode(rest, &mut self.early_body).map_err(broken)?;
        self.is_reusable = parsed.keeps_alive() && surplus.is_empty();
        self.decoder = Some(decoder);
        Ok(head)
    }

    fn poll_body(
        &mut self,
        cx: &mut Context<'_>,
        into: &mut BytesMut,
        limit: usize,
    ) -> Poll<Result<(), Failure>> {
        if let Some(fault) = self.fault.take() {
            return Poll::Ready(Err(*fault));
        }
        let Some(mut decoder) = self.decoder.filter(|decoder| !decoder.is_done()) else {
            return Poll::Ready(Ok(()));
        };
        let read = match decoder.remaining() {
            Some(remaining) => {
                let read =
                    ready!(self.poll_read_into(cx, into, limit.min(remaining.try_into().unwrap_or(limit))))?;
                decoder = BodyDecoder::sized(remaining - read as u64);
                read
            }
            None => ready!(SCRATCH.with_borrow_mut(|scratch| {
                let received = ready!(self.poll_read(cx, &mut scratch[..limit.min(SCRATCH_BYTES)]))?;
                into.reserve(received.len());
                self.is_reusable &= decoder.decode(received, into).map_err(broken)?.is_empty();
                Poll::Ready(Ok::<_, Failure>(received.len()))
            }))?,
        };
        if read == 0 {
            self.is_reusable = false;
            decoder.close().map_err(broken)?;
        }
        self.decoder = Some(decoder);
        Poll::Ready(Ok(()))
    }

    /// Spares a copy where there is no framing to take off.
    fn poll_read_into(
        &mut self,
        cx: &mut Context<'_>,
        into: &mut BytesMut,
        limit: usize,
    ) -> Poll<Result<usize, Failure>> {
        let had_buffer = into.capacity() > 0;
        into.reserve(limit);
        let read = pin!(self.link.stream().read_buf(&mut (&mut *into).limit(limit))).poll(cx);
        if read.is_pending() && !had_buffer {
            *into = BytesMut::new();
        }
        read.map_err(broken)
    }

    fn poll_read<'b>(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &'b mut [u8],
    ) -> Poll<Result<&'b [u8], Failure>> {
        let mut unfilled = ReadBuf::new(buffer);
        match ready!(Pin::new(self.link.stream()).poll_read(cx, &mut unfilled)) {
            // Browsers do not insist that TLS is closed in due form.
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Poll::Ready(Err(broken(error))),
            _ => {
                let length = unfilled.filled().len();
                Poll::Ready(Ok(&buffer[..length]))
            }
        }
    }
}

fn broken(cause: impl ToString) -> Failure {
    Failure::origin(OriginFault::Broken, cause)
}

thread_local! {
    static SCRATCH: RefCell<Box<[u8]>> = RefCell::new(vec![0; SCRATCH_BYTES].into());
}

const SCRATCH_BYTES: usize = 128 << 10;
/// Most responses come whole in this. The rest of a larger one is not copied.
const READ_WITH_HEAD: usize = 16 << 10;
/// `Date` and `Connection`, for which a full map would grow even to replace them.
const ADDED_FIELDS: usize = 2;
const LAST_CHUNK: &[u8] = b"0\r\n\r\n";
