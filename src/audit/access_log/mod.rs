//! From a web server's access log: which agents visit, and what doorward would have refused them.

mod line;
mod replay;
mod summary;

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use http::HeaderMap;
use jiff::Timestamp;

pub use summary::Summary;

use self::line::Line;
use self::replay::Replay;
use crate::config::Config;
use crate::identity::{ClientAddresses, Identifier};

/// Reads any number of logs into one [`Summary`].
pub struct LogReader<'a> {
    identifier: &'a Identifier,
    clients: &'a ClientAddresses,
    replay: Option<Replay<'a>>,
    /// Reused for each line's `X-Forwarded-For`.
    forwarded: HeaderMap,
    summary: Summary,
}

impl<'a> LogReader<'a> {
    /// Without a `config`, agents are counted and not judged.
    pub fn new(identifier: &'a Identifier, clients: &'a ClientAddresses, config: Option<&'a Config>) -> Self {
        let summary = Summary::new(config.is_some());
        Self { identifier, clients, replay: config.map(Replay::new), forwarded: HeaderMap::new(), summary }
    }

    /// Reads one log, which may be gzipped.
    pub fn read(&mut self, name: &str, log: impl Read) -> io::Result<()> {
        let mut log = BufReader::new(log);
        if log.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
            return self.read_lines(name, MultiGzDecoder::new(log));
        }
        self.read_lines(name, log)
    }

    pub fn finish(mut self) -> Summary {
        self.summary.rank();
        self.summary
    }

    fn read_lines(&mut self, name: &str, log: impl Read) -> io::Result<()> {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(log);
        let mut log = BufReader::with_capacity(MAX_LINE_BYTES, text);
        let mut buffer = Vec::new();
        for number in 1.. {
            buffer.clear();
            match (&mut log).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut buffer)? {
                0 => break,
                MAX_LINE_BYTES if !buffer.ends_with(b"\n") => drop(log.skip_until(b'\n')?),
                _ => {}
            }
            let text = buffer.trim_ascii();
            if !text.is_empty() && Line::parse(text).and_then(|line| self.count(&line)).is_none() {
                self.summary.count_unreadable(name, number);
            }
        }
        Ok(())
    }

    /// `None` if a field that is needed does not parse.
    fn count(&mut self, line: &Line) -> Option<()> {
        let user_agent = line.user_agent();
        // People are told apart first, so that their address and time are never parsed.
        if self.identifier.identify_name(&user_agent, None, Timestamp::UNIX_EPOCH).agent().cloned().is_none()
        {
            self.summary.count_other(line.bytes_sent);
            return Some(());
        }
        self.forwarded.clear();
        if let Some(value) = line.forwarded_for().and_then(|value| value.try_into().ok()) {
            self.forwarded.insert(self.clients.header(), value);
        }
        let (address, time) = (self.clients.resolve(line.address(), &self.forwarded).address, line.time()?);
        let agent = self.identifier.identify_name(&user_agent, address, time).agent().cloned()?;
        let verdict = self.replay.as_mut().map(|replay| replay.judge(line, &agent, time));
        self.summary.count_agent(line, &agent, time, verdict);
        Some(())
    }
}

/// The rest of a longer line is skipped.
const MAX_LINE_BYTES: usize = 256 << 10;
