//! A client's socket, under Pingora's sessions.
//!
//! It sends a header and the body behind it in one system call, the dearest step of a request, and
//! keeps no buffer while idle. It also gives doorward the control that a session does not.

use std::fmt::Debug;
use std::io::{self, IoSlice};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use pingora::protocols::l4::stream::Stream;
use pingora::protocols::l4::virt::{VirtualSockOpt, VirtualSocket, VirtualSocketStream};
use smallvec::SmallVec;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::file_limit::OpenSocket;
use super::half_close::{HalfClose, Owed};

/// Holds a small write until the next write, flush or read, so nothing is held while anyone waits.
#[derive(Debug)]
pub struct Socket<S: Transport> {
    inner: S,
    held: Vec<u8>,
    control: Arc<Control>,
    half_close: Option<Box<HalfClose>>,
    is_shut_down: bool,
    _counted: OpenSocket,
}

impl<S: Transport> Socket<S> {
    pub fn wrap(inner: S, counted: OpenSocket) -> (Stream, Arc<Control>) {
        let control = Arc::new(Control {
            readable: usize::MAX.into(),
            owed: NOTHING_OWED.into(),
            linger: false.into(),
            reset: false.into(),
        });
        let socket = Self {
            inner,
            held: Vec::new(),
            control: control.clone(),
            half_close: None,
            is_shut_down: false,
            _counted: counted,
        };
        (VirtualSocketStream::new(Box::new(socket)).into(), control)
    }

    /// Writes what is held, then as much of `more` as goes with it, and says how much that was.
    fn poll_send(&mut self, cx: &mut Context<'_>, more: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        while !self.held.is_empty() {
            let inner = Pin::new(&mut self.inner);
            let sent = ready!(if more.is_empty() {
                inner.poll_write(cx, &self.held)
            } else {
                let slices: SmallVec<[_; 4]> =
                    [IoSlice::new(&self.held)].into_iter().chain(more.iter().copied()).collect();
                inner.poll_write_vectored(cx, &slices)
            })?;
            if sent == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            let of_held = self.held.drain(..sent.min(self.held.len())).len();
            if sent > of_held {
                return Poll::Ready(Ok(sent - of_held));
            }
        }
        match more {
            [] => Poll::Ready(Ok(0)),
            _ => Pin::new(&mut self.inner).poll_write_vectored(cx, more),
        }
    }

    /// Keeps the end of the input from the session while the peer may still be waiting for a response.
    fn poll_end_of_input(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(&owed) = Owed::EVERY.get(self.control.owed.load(Relaxed)) else {
            return Poll::Ready(Ok(()));
        };
        if !self.held.is_empty() {
            // Nothing may overtake what is held, and sending it will show whether anyone is there.
            ready!(self.poll_send(cx, &[]))?;
        }
        let half_close = match &mut self.half_close {
            Some(half_close) => half_close,
            none => none.insert(Box::new(HalfClose::new(self.inner.as_fd(), owed)?)),
        };
        half_close.poll_gone(cx)
    }
}

impl<S: Transport> AsyncRead for Socket<S> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if !this.held.is_empty() {
            // A failure here comes back with the next write or flush, and must not hide the peer's last words.
            let _ = this.poll_send(cx, &[]);
        }
        let (readable, before) = (this.control.readable.load(Relaxed), buf.filled().len());
        if readable == 0 {
            return Poll::Ready(Err(io::ErrorKind::QuotaExceeded.into()));
        }
        ready!(Pin::new(&mut this.inner).poll_read(cx, buf))?;
        let read = buf.filled().len() - before;
        this.control.readable.store(readable.saturating_sub(read), Relaxed);
        if read == 0 { this.poll_end_of_input(cx) } else { Poll::Ready(Ok(())) }
    }
}

impl<S: Transport> AsyncWrite for Socket<S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        let length: usize = slices.iter().map(|slice| slice.len()).sum();
        if length > 0 && this.half_close.as_mut().is_some_and(|half_close| half_close.note_write()) {
            return Poll::Ready(Ok(1));
        }
        if this.held.len() + length > MAX_HELD {
            return this.poll_send(cx, slices);
        }
        slices.iter().for_each(|slice| this.held.extend_from_slice(slice));
        Poll::Ready(Ok(length))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_send(cx, &[]).map_ok(drop)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.is_shut_down {
            ready!(self.poll_send(cx, &[]))?;
            ready!(Pin::new(&mut self.inner).poll_shutdown(cx))?;
            self.is_shut_down = true;
        }
        while self.control.linger.load(Relaxed) {
            let mut unwanted = [0; 1024];
            let mut unwanted = ReadBuf::new(&mut unwanted);
            ready!(Pin::new(&mut self.inner).poll_read(cx, &mut unwanted))?;
            if unwanted.filled().is_empty() {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: Transport> VirtualSocket for Socket<S> {
    /// Options are set before a socket is wrapped.
    fn set_socket_option(&self, _: VirtualSockOpt) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl<S: Transport> Drop for Socket<S> {
    fn drop(&mut self) {
        if self.control.reset.load(Relaxed) {
            let _ = SockRef::from(&self.inner).set_linger(Some(Duration::ZERO));
        }
    }
}

/// A handle on a socket that a session owns.
#[derive(Debug)]
pub struct Control {
    readable: AtomicUsize,
    /// A place in [`Owed::EVERY`], or none.
    owed: AtomicUsize,
    linger: AtomicBool,
    reset: AtomicBool,
}

impl Control {
    /// Reads fail once about this much more has come.
    pub fn allow_reading(&self, bytes: usize) {
        self.readable.store(bytes, Relaxed);
    }

    pub fn has_read_too_much(&self) -> bool {
        self.readable.load(Relaxed) == 0
    }

    /// Until the guard is dropped, a read ends only if the peer has left, not if it has half-closed.
    pub fn owe(&self, owed: Owed) -> Debt<'_> {
        self.owed.store(owed as usize, Relaxed);
        Debt(self)
    }

    /// Makes a shutdown wait until the peer has closed its side too, and so has had everything.
    pub fn linger_on_close(&self) {
        self.linger.store(true, Relaxed);
    }

    /// Makes the close an error for the peer, rather than an end.
    pub fn reset_on_close(&self) {
        self.reset.store(true, Relaxed);
    }
}

pub struct Debt<'a>(&'a Control);

impl Drop for Debt<'_> {
    fn drop(&mut self) {
        self.0.owed.store(NOTHING_OWED, Relaxed);
    }
}

/// A TCP or unix stream.
pub trait Transport: AsyncRead + AsyncWrite + AsFd + Unpin + Send + Sync + Debug + 'static {}

impl<S: AsyncRead + AsyncWrite + AsFd + Unpin + Send + Sync + Debug + 'static> Transport for S {}

const MAX_HELD: usize = 4096;
const NOTHING_OWED: usize = usize::MAX;

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn bytes_keep_their_order_through_partial_writes() {
        let (near, mut far) = tokio::net::UnixStream::pair().unwrap();
        let lengths = [3, 5000, 4096, 1, 0, 900_000, 12, 700_001, 5];
        let pieces = lengths.map(|length| (0..length).map(|n| (n % 251) as u8).collect::<Vec<_>>());
        let expected = pieces.concat();
        tokio::spawn(async move {
            let (mut socket, _) = Socket::wrap(near, OpenSocket::count());
            for piece in pieces {
                socket.write_all(&piece).await.unwrap();
            }
            socket.shutdown().await.unwrap();
        });
        let mut received = Vec::new();
        far.read_to_end(&mut received).await.unwrap();
        assert!(received == expected);
    }
}
