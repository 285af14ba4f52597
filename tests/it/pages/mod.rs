//! The agent's copy of a page.

mod chromium;
mod command;
mod corpus;
mod encodings;
mod learning;
mod markdown;
mod repeats;
mod served;
mod streams;
mod tags;
mod withholding;

use std::sync::Arc;

use bytes::Bytes;
use doorward::action::Interest;
use doorward::diagnostic::Source;
use doorward::page::{PageError, RewriteOptions, Rewriter, StreamEvent};
use doorward::policy::Policy;
use serde_json::Value;

use crate::support::{corpus, policy};

const SECRET: &str = "The vault's combination is kept under the café counter, behind the sugar.";

fn rewriter(rules: &[Value]) -> Rewriter {
    rewriter_for(&policy(rules).to_string(), "")
}

fn rewriter_for(policy: &str, links: &str) -> Rewriter {
    let policy = Arc::new(Policy::parse(&Source::new("policy", policy)).unwrap());
    Rewriter::new(Arc::clone(&policy), Interest::of(&policy), links)
}

fn rewrite(
    rewriter: &Rewriter,
    options: &RewriteOptions,
    page: impl AsRef<[u8]>,
) -> Result<Bytes, PageError> {
    Ok(rewriter.rewrite(options, &Bytes::copy_from_slice(page.as_ref()))?.body)
}

fn copy(rules: &[Value], page: &str) -> String {
    text(rewrite(&rewriter(rules), &RewriteOptions::html(), page).unwrap())
}

/// What becomes of this content of a page's body.
fn body_copy(rules: &[Value], body: &str) -> String {
    let copy = copy(rules, &page(body));
    copy.split_once("<body>").unwrap().1.strip_suffix("</body></html>").unwrap().to_owned()
}

fn page(body: &str) -> String {
    format!("<!doctype html><html><head></head><body>{body}</body></html>")
}

fn text(bytes: impl Into<Vec<u8>>) -> String {
    String::from_utf8(bytes.into()).unwrap()
}

/// The copy of a page that arrives `size` bytes at a time.
fn stream(
    rewriter: &Rewriter,
    options: &RewriteOptions,
    page: &[u8],
    size: usize,
) -> Result<Vec<u8>, PageError> {
    let (mut chunks, mut copy) = (page.chunks(size), Vec::new());
    let next =
        || chunks.next().map_or(StreamEvent::End, |chunk| StreamEvent::Bytes(Bytes::copy_from_slice(chunk)));
    rewriter.stream(options, next, |piece| std::io::Write::write_all(&mut copy, &piece.bytes))?;
    Ok(copy)
}

/// The real pages, with their names; none without the corpus.
fn real_pages() -> Vec<(String, String)> {
    let files = corpus("pages").into_iter().flat_map(|folder| folder.read_dir().unwrap());
    let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "html"));
    paths.sort();
    let read =
        |path: &std::path::PathBuf| (path.display().to_string(), std::fs::read_to_string(path).unwrap());
    paths.iter().map(read).collect()
}
