//! Telling a client that has left from one that has only closed its sending side, as `nc -N` does.
//!
//! Both look the same until something is written: the first answers with a reset. So if the response
//! is slow to come, its first byte is sent ahead, which is the same for every response.

use std::io;
use std::os::fd::BorrowedFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::unix::AsyncFd;
use tokio::time::Sleep;

/// A plain HTTP/1 client from which nothing more will come.
#[derive(Debug)]
pub struct HalfClose {
    /// A second descriptor, since the socket's own stays readable for ever and so cannot be waited on.
    socket: AsyncFd<socket2::Socket>,
    test: Test,
}

#[derive(Debug)]
enum Test {
    /// Nothing has been written since the close. The response has until this sleep ends.
    Due(Pin<Box<Sleep>>, Owed),
    SentAhead,
    Written,
}

impl HalfClose {
    pub fn new(socket: BorrowedFd<'_>, owed: Owed) -> io::Result<Self> {
        #[allow(deprecated, reason = "its successor is unsafe, for types that do not own their descriptor")]
        let socket = AsyncFd::new(socket.try_clone_to_owned()?.into())?;
        Ok(Self { socket, test: Test::Due(Box::pin(tokio::time::sleep(owed.grace())), owed) })
    }

    /// Ready once the client counts as gone.
    pub fn poll_gone(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if let Test::Due(grace, owed) = &mut self.test {
            ready!(grace.as_mut().poll(cx));
            if *owed == Owed::Body {
                return Poll::Ready(Ok(()));
            }
            self.socket.get_ref().send(b"H")?;
            self.test = Test::SentAhead;
        }
        loop {
            let mut event = ready!(self.socket.poll_write_ready(cx))?;
            if event.ready().is_write_closed() {
                return Poll::Ready(Ok(()));
            }
            event.clear_ready();
        }
    }

    /// Notes a write, and says whether its first byte has been sent already.
    pub fn note_write(&mut self) -> bool {
        matches!(std::mem::replace(&mut self.test, Test::Written), Test::SentAhead)
    }
}

/// What a client is waiting for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owed {
    /// The start of a response, to an agent.
    AgentsHead,
    PersonsHead,
    /// The rest of one, of which no byte can be foreseen. Silence from both sides then means that the client left.
    Body,
}

impl Owed {
    pub const EVERY: [Self; 3] = [Self::AgentsHead, Self::PersonsHead, Self::Body];

    fn grace(self) -> Duration {
        match self {
            // Its next request may need the permits that this one holds.
            Self::AgentsHead => Duration::ZERO,
            // A simple health check takes its first read for the whole status line.
            Self::PersonsHead => Duration::from_secs(1),
            Self::Body => Duration::from_millis(200),
        }
    }
}
