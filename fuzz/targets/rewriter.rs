//! Input: a page. What the policy withholds is in no copy of it, however the page arrives.
#![no_main]

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use bytes::Bytes;
use doorward::page::{Memo, PageFormat, RewriteOptions, StreamEvent};
use doorward_fuzz::{RECIPE, Site};
use scraper::{Html, Selector};

const SECRET: &str = "secretpassage";

/// One selector that a stream can match, and one that needs the tree.
static SITES: LazyLock<[(Site, Selector); 2]> = LazyLock::new(|| {
    [".paywall", "h2 + p, li:last-child"].map(|withheld| {
        let denied = [("read_content", withheld), ("submit_form", "form"), ("follow_link", "nav a")];
        (Site::new(&denied, ""), Selector::parse(withheld).unwrap())
    })
});

static CLASSED_ROOT: LazyLock<Selector> =
    LazyLock::new(|| Selector::parse("html[class], body[class]").unwrap());

/// Lives as long as the fuzzer, so that each page meets whatever earlier ones left in it.
static MEMO: LazyLock<Memo> = LazyLock::new(Memo::default);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (page, secret) = &with_unique_secret(input);
    let page = &page[..];
    let body = Bytes::copy_from_slice(page);
    let text = String::from_utf8_lossy(page);
    let document = Html::parse_document(&text);
    // scraper parses with scripts on, where the content of <noscript> is text.
    let lower = text.to_ascii_lowercase();
    // A fragment's rows and cells get a table, which scraper does not give them.
    let has_table_parts =
        ["<caption", "<col", "<tb", "<td", "<tf", "<th", "<tr"].iter().any(|tag| lower.contains(tag));
    let reads_alike = !lower.contains("noscript") && (lower.starts_with("<!doctype") || !has_table_parts);
    // Behind a UTF-16 mark, only an end tag shows that the page is not UTF-16.
    let may_be_utf16 = matches!(page, [0xfe, 0xff, ..] | [0xff, 0xfe, ..]) && !text.contains("</p");
    let comparable = reads_alike && !may_be_utf16;

    for (site, withheld) in &*SITES {
        let holds_secret = |element: scraper::ElementRef| element.text().any(|text| text.contains(secret));
        let must_withhold = comparable && document.select(withheld).any(holds_secret);
        let check = |what: &str, copy: &[u8]| {
            let copy = String::from_utf8_lossy(copy);
            assert!(!(must_withhold && copy.contains(secret)), "the {what} leaks: {copy}");
        };

        let Ok(whole) = site.rewriter.rewrite(&RECIPE, &body) else { continue };
        check("whole copy", &whole.body);
        let remembered = MEMO.rewrite(&site.rewriter, &RECIPE, page).unwrap();
        assert_eq!(remembered.body, whole.body, "the memo changed the copy");
        assert_eq!(remembered.actions, whole.actions, "the memo changed what is learned");

        let markdown = RewriteOptions { format: PageFormat::Markdown, ..RECIPE };
        if let Ok(copy) = site.rewriter.rewrite(&markdown, &body) {
            check("Markdown", &copy.body);
        }

        // A late `<html>` or `<body>` gives its class to what a stream has already sent.
        if document.select(&CLASSED_ROOT).next().is_some() {
            continue;
        }
        let stream = |chunk_size: usize| {
            let (mut chunks, mut sent) = (page.chunks(chunk_size), Vec::new());
            let next = || {
                chunks
                    .next()
                    .map_or(StreamEvent::End, |chunk| StreamEvent::Bytes(Bytes::copy_from_slice(chunk)))
            };
            let outcome = site.rewriter.stream(&RECIPE, next, |piece| {
                sent.extend_from_slice(&piece.bytes);
                Ok(())
            });
            check("stream", &sent);
            outcome.ok().map(|()| Bytes::from(sent))
        };
        if let (Some(split), Some(unsplit)) = (stream(1 + page.len() % 13), stream(usize::MAX)) {
            assert_eq!(split, unsplit, "the copy depends on where the page was cut");
        }
    }
});

/// Puts a word in the place of the first [`SECRET`] that no other text of the page can join up to spell.
fn with_unique_secret(input: &[u8]) -> (Vec<u8>, String) {
    let secret = format!("secret{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(input));
    let page = match input.windows(SECRET.len()).position(|window| window == SECRET.as_bytes()) {
        Some(at) => [&input[..at], secret.as_bytes(), &input[at + SECRET.len()..]].concat(),
        None => input.to_vec(),
    };
    (page, secret)
}
