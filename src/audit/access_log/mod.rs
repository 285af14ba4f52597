//! From a web server's access log: which agents visit, what they cost, and what doorward would have refused them.

mod caveats;
mod combined;
mod entry;
mod formats;
mod replay;
mod summary;

use std::io::{self, BufRead, BufReader, Read};
use std::net::IpAddr;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use http::HeaderMap;
use jiff::Timestamp;
use serde::de::{DeserializeOwned, IntoDeserializer, value};

pub use summary::Summary;

use self::caveats::FieldCounts;
use self::entry::{LogEntry, LogField};
use self::formats::LineParser;
use self::replay::Replay;
use crate::config::Config;
use crate::discovery::Robots;
use crate::identity::{
    Agent, AgentAliases, Category, ClientAddresses, Identifier, Signal, Undeclared, Visitor,
};
use crate::telemetry::Served;

/// Reads any number of logs into one [`Summary`].
pub struct LogReader<'a> {
    identifier: &'a Identifier,
    clients: &'a ClientAddresses,
    replay: Option<Replay<'a>>,
    robots: Option<&'a Robots>,
    aliases: AgentAliases,
    /// Reused for each line's `X-Forwarded-For`.
    forwarded: HeaderMap,
    summary: Summary,
    gaps: FieldCounts,
}

impl<'a> LogReader<'a> {
    /// Without a `config`, agents are counted and not judged.
    pub fn new(
        identifier: &'a Identifier,
        clients: &'a ClientAddresses,
        config: Option<&'a Config>,
        robots: Option<&'a Robots>,
    ) -> Self {
        let (summary, replay) = (Summary::new(config.is_some(), robots.is_some()), config.map(Replay::new));
        Self {
            identifier,
            clients,
            replay,
            robots,
            aliases: identifier.catalogue().aliases(),
            forwarded: HeaderMap::new(),
            summary,
            gaps: FieldCounts::default(),
        }
    }

    /// Reads one log, which may be gzipped.
    pub fn read(&mut self, name: &str, log: impl Read) -> io::Result<()> {
        let mut log = BufReader::new(log);
        if log.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
            return self.read_lines(name, MultiGzDecoder::new(log));
        }
        self.read_lines(name, log)
    }

    /// An error if the logs cannot tell which agents visit.
    pub fn finish(self) -> anyhow::Result<Summary> {
        let caveats = self.gaps.caveats(&self.summary)?;
        Ok(self.summary.finish(caveats))
    }

    fn read_lines(&mut self, name: &str, log: impl Read) -> io::Result<()> {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(log);
        let mut log = BufReader::with_capacity(MAX_LINE_BYTES, text);
        let (mut buffer, mut parser) = (Vec::new(), LineParser::default());
        for number in 1.. {
            buffer.clear();
            match (&mut log).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut buffer)? {
                0 => break,
                MAX_LINE_BYTES if !buffer.ends_with(b"\n") => drop(log.skip_until(b'\n')?),
                _ => {}
            }
            let line = buffer.trim_ascii();
            let is_request = !line.is_empty() && !parser.take_directive(line);
            if is_request && parser.parse(line).and_then(|entry| self.count(&entry)).is_none() {
                self.summary.count_unreadable(name, number);
            }
        }
        Ok(())
    }

    /// `None` if a field that is needed does not parse.
    fn count(&mut self, entry: &LogEntry<'_>) -> Option<()> {
        self.gaps.note_request(entry);
        let bytes = entry.parse(LogField::Bytes).unwrap_or(0);
        self.forwarded.clear();
        if let Some(value) = entry.bytes(LogField::ForwardedFor).and_then(|value| value.try_into().ok()) {
            self.forwarded.insert(self.clients.header(), value);
        }
        let client = self.clients.resolve(entry.address(), &self.forwarded);
        let time = entry.time();
        let visitor = self.identify(entry, client.address, time.unwrap_or(Timestamp::UNIX_EPOCH));
        let is_person = matches!(visitor, Visitor::Person | Visitor::Service { .. });
        let time = time
            .or(is_person.then_some(Timestamp::UNIX_EPOCH))
            .or_else(|| self.gaps.note_unreadable_time())?;
        self.summary.count_request(entry, bytes);
        let mut judge = || self.replay.as_mut().map(|replay| replay.judge(entry, &visitor, time));
        match &visitor {
            Visitor::Agent(agent) => {
                let (verdict, (method, target)) = (judge(), entry.request().unwrap_or_default());
                let target = String::from_utf8_lossy(&target);
                let served = Served {
                    is_get: method == b"GET",
                    path: target.split(['?', ';']).next().unwrap_or_default(),
                    status: entry.parse(LogField::Status).unwrap_or(200),
                    bytes,
                    origin_time: entry.origin_time().unwrap_or_default(),
                    against_robots: self
                        .robots
                        .is_some_and(|robots| robots.closes(self.aliases.names_of(&agent.name), &target)),
                };
                self.gaps.note_agent(entry, client);
                self.summary.count_agent(entry, agent, &served, time, verdict);
            }
            Visitor::Undeclared(undeclared) => {
                self.summary.count_undeclared(entry, undeclared.signal, bytes, judge())
            }
            Visitor::Person | Visitor::Service { .. } => {}
        }
        Some(())
    }

    /// doorward's own log says who it was, from more than a `User-Agent`.
    fn identify(&self, entry: &LogEntry<'_>, address: Option<IpAddr>, time: Timestamp) -> Visitor {
        let signal = entry
            .text(LogField::Signal)
            .and_then(|name| Signal::EVERY.into_iter().find(|s| s.name() == name));
        let agent = || {
            let category =
                named(entry, LogField::Category).filter(|category: &Category| !category.is_undeclared())?;
            let (name, trust) = (entry.text(LogField::Agent)?.into(), named(entry, LogField::Trust)?);
            Some(Visitor::Agent(Agent { name, category, trust, address }))
        };
        let logged = signal.map(|signal| Visitor::Undeclared(Undeclared { signal, address })).or_else(agent);
        let user_agent = entry.bytes(LogField::UserAgent).unwrap_or_default();
        logged.unwrap_or_else(|| self.identifier.identify_name(user_agent, address, time))
    }
}

/// The JSON that `doorward report` prints for one log, with no policy.
pub fn report_on(log: &[u8], identifier: &Identifier) -> anyhow::Result<serde_json::Value> {
    let clients = ClientAddresses::new(&[], &Default::default());
    let mut reader = LogReader::new(identifier, &clients, None, None);
    reader.read("log", log)?;
    Ok(serde_json::to_value(reader.finish()?)?)
}

fn named<T: DeserializeOwned>(entry: &LogEntry<'_>, field: LogField) -> Option<T> {
    T::deserialize(IntoDeserializer::<value::Error>::into_deserializer(entry.text(field)?)).ok()
}

/// The rest of a longer line is skipped.
const MAX_LINE_BYTES: usize = 256 << 10;
