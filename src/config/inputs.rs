//! The files that a configuration is made from, and noticing when they change.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

/// Each file that a load asked for, found or not, and how it looked just before.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Inputs {
    stamps: BTreeMap<PathBuf, Option<FileStamp>>,
    /// A folder that stands for `/`, when a saved copy is being read.
    root: Option<PathBuf>,
}

impl Inputs {
    pub(super) fn under(root: &Path) -> Self {
        Self { stamps: BTreeMap::new(), root: Some(root.to_owned()) }
    }

    /// Notes `path` as an input, and says where to read it.
    pub(super) fn locate(&mut self, path: &Path) -> PathBuf {
        self.note(path);
        self.relocate(path)
    }

    pub(super) fn note(&mut self, path: &Path) {
        self.stamps.entry(path.to_owned()).or_insert_with(|| FileStamp::of(path));
    }

    pub(super) fn relocate(&self, path: &Path) -> PathBuf {
        let Some(root) = &self.root else { return path.to_owned() };
        let mut below = PathBuf::new();
        for part in std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).components() {
            match part {
                Component::Normal(name) => below.push(name),
                Component::ParentDir => drop(below.pop()),
                _ => {}
            }
        }
        root.join(below)
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.stamps.keys().map(PathBuf::as_path)
    }

    /// The same files as they look now.
    pub fn restamped(&self) -> Self {
        let stamps = self.paths().map(|path| (path.to_owned(), FileStamp::of(path))).collect();
        Self { stamps, root: self.root.clone() }
    }
}

/// Of the file that a path leads to, so swapping a symbolic link on the way changes it.
#[derive(Debug, Clone, PartialEq, Eq)]
struct FileStamp {
    inode: u64,
    length: u64,
    changed: (i64, i64),
}

impl FileStamp {
    fn of(path: &Path) -> Option<Self> {
        let file = std::fs::metadata(path).ok()?;
        Some(Self { inode: file.ino(), length: file.len(), changed: (file.ctime(), file.ctime_nsec()) })
    }
}
