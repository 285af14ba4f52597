//! A socket that sends a header and the body behind it in one system call.
//!
//! Pingora's own buffering costs 64 KiB for each idle connection, and still sends a header apart
//! from any body that does not fit a packet. Sending is the dearest step of a request.

use std::fmt::Debug;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pingora::protocols::l4::stream::Stream;
use pingora::protocols::l4::virt::{VirtualSockOpt, VirtualSocket, VirtualSocketStream};
use smallvec::SmallVec;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Holds a small write until the next write, flush or read, so nothing is held while anyone waits.
#[derive(Debug)]
pub struct Socket<S> {
    inner: S,
    held: Vec<u8>,
}

impl<S: Transport> Socket<S> {
    pub fn wrap(inner: S) -> Stream {
        VirtualSocketStream::new(Box::new(Self { inner, held: Vec::new() })).into()
    }

    /// Writes what is held, then as much of `more` as goes with it, and says how much that was.
    fn poll_send(&mut self, cx: &mut Context<'_>, more: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        while !self.held.is_empty() {
            let mut slices = SmallVec::<[IoSlice<'_>; 4]>::from_slice(&[IoSlice::new(&self.held)]);
            slices.extend_from_slice(more);
            let inner = Pin::new(&mut self.inner);
            let sent = ready!(match more {
                [] => inner.poll_write(cx, &self.held),
                _ => inner.poll_write_vectored(cx, &slices),
            })?;
            drop(slices);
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
}

impl<S: Transport> AsyncRead for Socket<S> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        // A failure here comes back with the next write or flush, and must not hide the peer's last words.
        let _ = this.poll_send(cx, &[]);
        Pin::new(&mut this.inner).poll_read(cx, buf)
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
        if this.held.len() + length > MAX_HELD {
            return this.poll_send(cx, slices);
        }
        slices.iter().for_each(|slice| this.held.extend_from_slice(slice));
        Poll::Ready(Ok(length))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().poll_send(cx, &[]).map_ok(drop)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.as_mut().poll_flush(cx))?;
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}

impl<S: Transport> VirtualSocket for Socket<S> {
    /// Options are set before a socket is wrapped.
    fn set_socket_option(&self, _: VirtualSockOpt) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// A TCP or unix stream.
pub trait Transport: AsyncRead + AsyncWrite + Unpin + Send + Sync + Debug + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + Sync + Debug + 'static> Transport for S {}

const MAX_HELD: usize = 4096;

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn bytes_keep_their_order_through_partial_writes() {
        let (near, mut far) = tokio::io::duplex(7);
        let pieces =
            [3, 5000, 4096, 1, 0, 9000, 12].map(|length| (0..length).map(|n| n as u8).collect::<Vec<_>>());
        let expected = pieces.concat();
        tokio::spawn(async move {
            let mut socket = Socket::wrap(near);
            for piece in pieces {
                socket.write_all(&piece).await.unwrap();
            }
            socket.shutdown().await.unwrap();
        });
        let mut received = Vec::new();
        far.read_to_end(&mut received).await.unwrap();
        assert_eq!(received, expected);
    }
}
