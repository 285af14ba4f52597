//! A file of records that several processes append to and follow.
//!
//! It begins with a snapshot, and is replaced by a new one when it has grown. A record that a crash
//! cut short fails its checksum, and is overwritten.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use crate::state_file;

pub struct JournalFile {
    path: PathBuf,
    /// Locked for each turn at the journal, whose own file comes and goes. It holds the secret.
    lock: File,
    file: File,
    /// This process has read or written everything before it.
    position: u64,
    snapshot_end: u64,
}

impl JournalFile {
    /// Also returns a secret that is the same for every process that opens it.
    pub fn open(folder: &Path) -> io::Result<(Self, [u8; 32])> {
        state_file::create_folder(folder)?;
        let (path, lock) = (folder.join("journal"), state_file::open(&folder.join("journal.key"))?);
        lock.lock()?;
        let mut secret = [0; 32];
        if lock.read_exact_at(&mut secret, 0).is_err() {
            secret = crate::crypto::random();
            lock.write_all_at(&secret, 0)?;
        }
        let (file, snapshot_end) = open_journal(&path)?;
        lock.unlock()?;
        Ok((Self { path, lock, file, position: HEADER_BYTES, snapshot_end }, secret))
    }

    /// Runs `turn` while no other process can write.
    pub fn locked(&mut self, turn: impl FnOnce(&mut Self) -> io::Result<()>) -> io::Result<()> {
        self.lock.lock()?;
        turn(self).and(self.lock.unlock())
    }

    /// Gives `apply` each record that this process has not seen.
    pub fn follow(&mut self, mut apply: impl FnMut(&[u8])) -> io::Result<()> {
        self.read_on(&mut apply)?;
        let own = self.file.metadata()?.ino();
        if !fs::metadata(&self.path).is_ok_and(|named| named.ino() == own) {
            // Another process has replaced it. Its snapshot holds what was just read.
            (self.file, self.snapshot_end) = open_journal(&self.path)?;
            self.position = self.snapshot_end;
            self.read_on(&mut apply)?;
        }
        Ok(())
    }

    /// `framed` is what [`frame`] made. Only after [`Self::follow`].
    pub fn append(&mut self, framed: &[u8]) -> io::Result<()> {
        self.file.write_all_at(framed, self.position)?;
        self.position += framed.len() as u64;
        Ok(())
    }

    pub fn has_grown(&self) -> bool {
        self.position > self.snapshot_end.saturating_mul(2).saturating_add(SLACK_BYTES)
    }

    /// Replaces it with a snapshot. Only after [`Self::follow`].
    pub fn replace(&mut self, snapshot: impl Iterator<Item = Vec<u8>>) -> io::Result<()> {
        let draft = self.path.with_extension("new");
        let mut file = state_file::open(&draft)?;
        file.set_len(0)?;
        let mut writer = BufWriter::new(&file);
        writer.write_all(&header(0))?;
        for framed in snapshot {
            writer.write_all(&framed)?;
        }
        writer.into_inner()?;
        let end = file.stream_position()?;
        file.write_all_at(&header(end), 0)?;
        file.sync_data()?;
        fs::rename(&draft, &self.path)?;
        (self.file, self.position, self.snapshot_end) = (file, end, end);
        Ok(())
    }

    fn read_on(&mut self, apply: &mut impl FnMut(&[u8])) -> io::Result<()> {
        let end = self.file.metadata()?.len();
        if self.position >= end {
            return Ok(());
        }
        let (mut reader, mut record) = (BufReader::new(&self.file), Vec::new());
        reader.seek(SeekFrom::Start(self.position))?;
        while end - self.position >= FRAME_BYTES {
            let (length, checksum) = (read_number(&mut reader)?, read_number(&mut reader)?);
            record.clear();
            reader.by_ref().take(length.min(MAX_RECORD_BYTES)).read_to_end(&mut record)?;
            if record.len() as u64 != length || xxh3_64(&record) != checksum {
                break;
            }
            apply(&record);
            self.position += FRAME_BYTES + length;
        }
        if self.position < end {
            tracing::warn!(file = %self.path.display(), bytes = end - self.position, "dropping a damaged end");
            self.file.set_len(self.position)?;
        }
        Ok(())
    }
}

/// The record that `write` appends, as the file holds it.
pub fn frame(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut framed = vec![0; FRAME_BYTES as usize];
    write(&mut framed);
    let (head, record) = framed.split_at_mut(FRAME_BYTES as usize);
    head.copy_from_slice([record.len() as u64, xxh3_64(record)].map(u64::to_le_bytes).as_flattened());
    framed
}

/// With the end of its snapshot. One that is new, or not of this version, starts empty.
fn open_journal(path: &Path) -> io::Result<(File, u64)> {
    let (mut file, mut magic) = (state_file::open(path)?, [0; MAGIC.len()]);
    let (length, snapshot_end) =
        (file.metadata()?.len(), file.read_exact(&mut magic).and_then(|()| read_number(&mut file)));
    if let (MAGIC, Ok(snapshot_end)) = (&magic, snapshot_end) {
        return Ok((file, snapshot_end.min(length).max(HEADER_BYTES)));
    }
    if length > 0 {
        tracing::warn!(file = %path.display(), "this is not a journal that this version reads; starting a new one");
    }
    file.set_len(0)?;
    file.write_all_at(&header(HEADER_BYTES), 0)?;
    Ok((file, HEADER_BYTES))
}

fn header(snapshot_end: u64) -> Vec<u8> {
    [&MAGIC[..], &snapshot_end.to_le_bytes()].concat()
}

fn read_number(reader: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    reader.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
}

const MAGIC: &[u8; 19] = b"doorward journal 1\n";
const HEADER_BYTES: u64 = MAGIC.len() as u64 + 8;
/// A length and a checksum.
const FRAME_BYTES: u64 = 16;
/// Above what the largest page gives.
const MAX_RECORD_BYTES: u64 = 256 << 20;
const SLACK_BYTES: u64 = 4 << 20;

#[cfg(test)]
mod tests {
    use super::*;

    /// Follows the journal, then appends `record`. Returns what was new.
    fn take_turn(journal: &mut JournalFile, record: &str) -> String {
        let mut read = Vec::new();
        let turn = |journal: &mut JournalFile| {
            journal.follow(|record| read.extend(record))?;
            journal.append(&frame(|framed| framed.extend(record.bytes())))
        };
        journal.locked(turn).unwrap();
        String::from_utf8(read).unwrap()
    }

    #[test]
    fn each_process_reads_each_record_of_the_others_once_even_across_a_snapshot() {
        let folder = tempfile::tempdir().unwrap();
        let open = || JournalFile::open(folder.path()).unwrap();
        let ((mut old, secret), (mut new, same_secret)) = (open(), open());
        assert_eq!(secret, same_secret);
        assert_eq!(
            [take_turn(&mut old, "a"), take_turn(&mut new, "b"), take_turn(&mut old, "c")],
            ["", "a", "b"]
        );

        old.locked(|old| old.replace([frame(|framed| framed.extend(b"ABC"))].into_iter())).unwrap();
        assert_eq!(
            [take_turn(&mut old, "d"), take_turn(&mut new, "e"), take_turn(&mut old, "f")],
            ["", "cd", "e"]
        );
        assert_eq!(take_turn(&mut open().0, ""), "ABCdef");
    }

    #[test]
    fn a_file_that_is_cut_anywhere_keeps_its_whole_records_and_takes_new_ones() {
        let folder = tempfile::tempdir().unwrap();
        let (open, path) = (|| JournalFile::open(folder.path()).unwrap().0, folder.path().join("journal"));
        let mut journal = open();
        assert_eq!([take_turn(&mut journal, "a"), take_turn(&mut journal, "b")], ["", ""]);
        let whole = fs::read(&path).unwrap();
        for length in 0..whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            let kept = if length as u64 > HEADER_BYTES + FRAME_BYTES { "a" } else { "" };
            assert_eq!(take_turn(&mut open(), "c"), kept);
            assert_eq!(take_turn(&mut open(), ""), format!("{kept}c"));
        }
    }
}
