//! A streamed page on its way in: its bytes, and how much longer the client will wait.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

use bytes::{Buf, Bytes};

use super::Coding;

pub(super) const READ_BYTES: usize = 64 << 10;

/// What comes next from the origin.
pub enum StreamEvent {
    /// More of the body, still compressed.
    Bytes(Bytes),
    /// The client has waited a while: from here on, hold back only prose that would otherwise be removed.
    Late,
    /// The client has waited long enough: from here on, hold back only what could leak.
    Overdue,
    /// The body is complete.
    End,
    /// The origin failed before the end.
    Broken,
}

/// What output is still held back for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Patience {
    Nothing,
    Prose,
    Everything,
}

/// The page, inflated a bounded step at a time.
pub(super) struct Input<'a> {
    reader: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    pub patience: &'a Cell<Patience>,
    pub ended: bool,
}

impl<'a> Input<'a> {
    /// `patience` is lowered as the arrivals ask.
    pub fn new(
        next: impl FnMut() -> StreamEvent + 'a,
        coding: Coding,
        patience: &'a Cell<Patience>,
    ) -> io::Result<Self> {
        let reader = coding.decoder(Arrivals { next, chunk: Bytes::new(), patience, ended: false })?;
        Ok(Self { reader, buffer: vec![0; READ_BYTES], patience, ended: false })
    }

    /// Gives no bytes at the end, or when patience has been lowered.
    pub fn read(&mut self) -> io::Result<&[u8]> {
        match self.reader.read(&mut self.buffer) {
            Ok(length) => {
                self.ended = length == 0;
                Ok(&self.buffer[..length])
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(&[]),
            Err(error) => Err(error),
        }
    }
}

/// Presents a loss of patience as `WouldBlock`, which every decoder passes on and resumes after.
struct Arrivals<'a, F> {
    next: F,
    chunk: Bytes,
    patience: &'a Cell<Patience>,
    ended: bool,
}

impl<F> Arrivals<'_, F> {
    fn hurry(&self, patience: Patience) -> io::Error {
        self.patience.set(self.patience.get().min(patience));
        io::ErrorKind::WouldBlock.into()
    }
}

impl<F: FnMut() -> StreamEvent> BufRead for Arrivals<'_, F> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.chunk.is_empty() && !self.ended {
            match (self.next)() {
                StreamEvent::Bytes(chunk) => self.chunk = chunk,
                StreamEvent::Late => return Err(self.hurry(Patience::Prose)),
                StreamEvent::Overdue => return Err(self.hurry(Patience::Nothing)),
                StreamEvent::End => self.ended = true,
                StreamEvent::Broken => return Err(io::ErrorKind::ConnectionAborted.into()),
            }
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, length: usize) {
        self.chunk.advance(length);
    }
}

impl<F: FnMut() -> StreamEvent> Read for Arrivals<'_, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}
