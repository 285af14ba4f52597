//! Keeps what is learned, and what agents have spent, in the state folder.
//!
//! A thread appends changes within milliseconds, so no request waits for the disk and a killed process
//! loses next to nothing. It also reads what other processes append, which keeps an old and a new one
//! in step while both serve.

mod file;

use std::io;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use bytes::{Buf, BufMut};
use jiff::Timestamp;
use parking_lot::Mutex;

use self::file::{JournalFile, frame};
use super::learned_sites::{LearnedSites, SiteKey};
use crate::action::Facts;
use crate::limit::{Ledger, Posting};

pub struct Journal {
    pub ledger: Arc<Ledger>,
    learned: Arc<LearnedSites>,
    file: Mutex<JournalFile>,
    waiting: Mutex<UnwrittenRecords>,
    writer: Thread,
}

#[derive(Default)]
struct UnwrittenRecords {
    records: Vec<u8>,
    /// Something did not reach the file, which only a snapshot makes up for.
    lost: bool,
}

impl Journal {
    /// Reads all that is in it before it returns.
    pub fn open(folder: &Path, learned: Arc<LearnedSites>) -> io::Result<Arc<Self>> {
        let (file, secret) = JournalFile::open(folder)?;
        let (started, start) = std::sync::mpsc::channel();
        let writer =
            thread::Builder::new().name("journal".into()).spawn(move || start.recv().map(write_on))?;
        let journal = Arc::new(Self {
            ledger: Arc::new(Ledger::journaled(secret)),
            learned,
            file: Mutex::new(file),
            waiting: Mutex::default(),
            writer: writer.thread().clone(),
        });
        journal.synchronise()?;
        let _ = started.send(Arc::downgrade(&journal));
        Ok(journal)
    }

    pub fn add(&self, site: SiteKey, news: &Facts) {
        let record = facts_record(site, news);
        let mut waiting = self.waiting.lock();
        match waiting.records.len() < MAX_WAITING_BYTES {
            true => waiting.records.extend(record),
            false => waiting.lost = true,
        }
        self.wake();
    }

    /// Says that the ledger has postings.
    pub fn wake(&self) {
        self.writer.unpark();
    }

    /// Takes in what other processes have written, and writes what this one has to say.
    pub fn synchronise(&self) -> io::Result<()> {
        let mut file = self.file.lock();
        let UnwrittenRecords { mut records, lost } = std::mem::take(&mut *self.waiting.lock());
        records.extend(postings_record(self.ledger.take_postings()));
        let now = Timestamp::now();
        let outcome = file.locked(|file| {
            file.follow(|record| _ = self.apply(record, now))?;
            file.append(&records)?;
            if lost || file.has_grown() {
                let sites = self.learned.all().into_iter().flat_map(|(site, learned)| {
                    learned.export(Timestamp::UNIX_EPOCH).map(move |facts| facts_record(site, &facts))
                });
                file.replace(self.ledger.export(now).map(postings_record).chain(sites))?;
            }
            Ok(())
        });
        self.waiting.lock().lost |= outcome.is_err();
        outcome
    }

    fn apply(&self, mut record: &[u8], now: Timestamp) -> Option<()> {
        match record.try_get_u8().ok()? {
            FACTS => {
                let site = SiteKey(record.try_get_u64_le().ok()?);
                self.learned.of(site).merge(&Facts::decode(record)?);
            }
            POSTINGS => {
                while let Ok(account) = record.try_get_u64_le() {
                    let (until, requests) = (record.try_get_i64_le().ok()?, record.try_get_i32_le().ok()?);
                    self.ledger.import(Posting { account, until, requests }, now);
                }
            }
            _ => {}
        }
        Some(())
    }
}

fn write_on(journal: Weak<Journal>) {
    let mut failing = false;
    while let Some(outcome) = journal.upgrade().map(|journal| journal.synchronise()) {
        if let Some(error) = outcome.as_ref().err().filter(|_| !failing) {
            tracing::warn!(%error, "cannot write the journal; a restart would lose what is learned and spent from now on");
        }
        failing = outcome.is_err();
        thread::sleep(if failing { RETRY_AFTER } else { BATCH_FOR });
        thread::park_timeout(FOLLOW_EVERY);
    }
}

fn facts_record(site: SiteKey, facts: &Facts) -> Vec<u8> {
    frame(|record| {
        record.put_u8(FACTS);
        record.put_u64_le(site.0);
        facts.encode(record);
    })
}

fn postings_record(postings: Vec<Posting>) -> Vec<u8> {
    if postings.is_empty() {
        return Vec::new();
    }
    frame(|record| {
        record.put_u8(POSTINGS);
        for Posting { account, until, requests } in postings {
            record.put_u64_le(account);
            record.put_i64_le(until);
            record.put_i32_le(requests);
        }
    })
}

const FACTS: u8 = 1;
const POSTINGS: u8 = 2;
const MAX_WAITING_BYTES: usize = 8 << 20;
const BATCH_FOR: Duration = Duration::from_millis(5);
const FOLLOW_EVERY: Duration = Duration::from_millis(100);
const RETRY_AFTER: Duration = Duration::from_secs(10);
