//! The pages that the origin serves.

use std::fs;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use flate2::read::GzDecoder;

use crate::process;

#[derive(Clone)]
pub struct Page {
    pub name: String,
    pub html: Bytes,
}

impl Page {
    fn read(path: &Path) -> Result<Self> {
        let mut html = Vec::new();
        let is_gzip = path.extension().is_some_and(|extension| extension == "gz");
        let read = fs::File::open(path).and_then(|mut file| match is_gzip {
            true => GzDecoder::new(file).read_to_end(&mut html),
            false => file.read_to_end(&mut html),
        });
        read.with_context(|| format!("cannot read {}", path.display()))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, html: html.into() })
    }

    /// A page of exactly `size` bytes, made of the markup in the bodies of `pages`.
    pub fn of_size(size: usize, pages: &[Page]) -> Self {
        const END: &str = "</body></html>";
        let mut html = String::from("<!doctype html><html><head><title>Page</title></head><body>");
        let room = size - END.len();
        for page in pages.iter().cycle() {
            let text = String::from_utf8_lossy(&page.html);
            let body = text.split_once("<body").and_then(|(_, rest)| rest.split_once('>'));
            let body = body.map_or(&*text, |(_, rest)| rest.split("</body>").next().unwrap_or(rest));
            let part = &body[..body.floor_char_boundary(room - html.len())];
            if part.len() == body.len() && !body.is_empty() {
                html.push_str(body);
                continue;
            }
            html.push_str(closed_part(part));
            break;
        }
        while html.len() < room {
            html.push(if html.len() % 8 == 0 { ' ' } else { 'x' });
        }
        Self { name: format!("{size} bytes"), html: (html + END).into() }
    }
}

/// The longest start of `html` that does not stop inside a tag, script, style or comment.
fn closed_part(html: &str) -> &str {
    let pairs = [("<script", "</script>"), ("<style", "</style>"), ("<!--", "-->"), ("<", ">")];
    pairs.iter().fold(html, |html, (open, close)| match html.rfind(open) {
        Some(start) if !html[start..].contains(close) => &html[..start],
        _ => html,
    })
}

/// The given files and the `.html` and `.html.gz` files in the given folders.
pub fn from_paths(paths: &[PathBuf]) -> Result<Vec<Page>> {
    let mut pages = Vec::new();
    for path in paths {
        let files = if path.is_dir() { html_files(path)? } else { vec![path.clone()] };
        ensure!(!files.is_empty(), "{} holds no .html file", path.display());
        for file in files {
            pages.push(Page::read(&file)?);
        }
    }
    Ok(pages)
}

/// The corpus's raw pages from many sites, or else pages of evenly spaced sizes from the Rust documentation.
pub fn spread() -> Result<Vec<Page>> {
    let crawl = corpus().join("crawl");
    if crawl.is_dir() {
        return from_paths(&[crawl]);
    }
    eprintln!("There is no corpus, so the pages are the Rust documentation's. Give your own with --pages.");
    let size = |file: &PathBuf| file.metadata().map_or(0, |metadata| metadata.len());
    let middling = |folder: PathBuf| {
        html_files(&folder).unwrap_or_default().into_iter().filter(|file| SIZES.contains(&size(file)))
    };
    let mut files = Vec::new();
    let sysroot = process::run(Command::new("rustc").args(["--print", "sysroot"]))?;
    let books = Path::new(sysroot.trim()).join("share/doc/rust/html");
    for (step, book) in (0..SPREAD).zip(RUST_BOOKS.iter().cycle()) {
        let wanted = SIZES.start + (SIZES.end - SIZES.start) * step / SPREAD;
        let unused = middling(books.join(book)).filter(|file| !files.contains(file));
        let nearest = unused.min_by_key(|file| size(file).abs_diff(wanted));
        files.push(nearest.context("too few pages: run `rustup component add rust-docs`, or give --pages")?);
    }
    from_paths(&files)
}

/// The page for the single-page rows: the nearest to 95 KB.
pub fn typical(pages: &[Page]) -> usize {
    (0..pages.len()).min_by_key(|&index| pages[index].html.len().abs_diff(95_000)).unwrap_or(0)
}

/// An optional folder of third-party data.
pub fn corpus() -> PathBuf {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/corpus");
    std::env::var_os("DOORWARD_CORPUS").map_or_else(beside, PathBuf::from)
}

fn html_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            files.extend(html_files(&entry.path())?);
        } else if [".html", ".html.gz"].iter().any(|end| entry.file_name().to_string_lossy().ends_with(end)) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

const SPREAD: u64 = 16;
const SIZES: Range<u64> = 40_000..300_000;
const RUST_BOOKS: [&str; 4] = ["book", "cargo", "reference", "std"];
