//! Every shortcut gives exactly what the plain path gives.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Value, json};

use super::*;
use crate::action::Interest;
use crate::diagnostic::Source;
use crate::dom::tests::{Dice, cases};
use crate::dom::{Parser, Syntax};
use crate::policy::Policy;

fn rewriter(rules: &Value, strict: bool) -> Rewriter {
    let metadata = json!({ "schema_version": "1.0.0", "last_updated": "2027-01-02T00:00:00Z" });
    let file = json!({ "metadata": metadata, "strict": strict, "resource_rules": rules });
    let policy = Arc::new(Policy::parse(&Source::new("policy", file.to_string())).unwrap());
    Rewriter::new(Arc::clone(&policy), Interest::of(&policy), "<link rel=x>")
}

fn whole(rewriter: &Rewriter, page: &str) -> AgentCopy {
    rewriter.rewrite(&RewriteOptions::html(), &Bytes::copy_from_slice(page.as_bytes())).unwrap()
}

fn streamed(rewriter: &Rewriter, page: &[u8], size: usize) -> (String, Vec<Piece>) {
    let (mut chunks, mut pieces) = (page.chunks(size), Vec::new());
    let next =
        || chunks.next().map_or(StreamEvent::End, |chunk| StreamEvent::Bytes(Bytes::copy_from_slice(chunk)));
    let options = RewriteOptions { content_type: "text/html; charset=utf-8", ..RewriteOptions::html() };
    let send = |piece| {
        pieces.push(piece);
        Ok(())
    };
    rewriter.stream(&options, next, send).unwrap();
    (String::from_utf8(pieces.iter().flat_map(|piece| piece.bytes.to_vec()).collect()).unwrap(), pieces)
}

#[test]
fn ordinary_elements_get_what_matching_each_would_give() {
    for seed in 0..cases() {
        let mut dice = Dice::new(seed);
        let (rules, html, strict) = (dice.rules(), dice.page(), dice.one_in(8));
        // Both match nothing, but only the first lets the sieve tell.
        let [quick, plain] = [".absent", ":not(:not(.absent))"].map(|selector| {
            let last = json!({ "verb": "mute_media", "selector": selector, "allowed": true });
            let rewriter =
                rewriter(&rules.as_array().unwrap().iter().cloned().chain([last]).collect(), strict);
            let page = rewriter::Page::new(html.as_bytes(), &RewriteOptions::html()).unwrap();
            let plan = rewriter.plan(&RewriteOptions::html(), &page).unwrap().0;
            (plan.edits, plan.elements, plan.narrow_reads, plan.withheld, plan.withheld_by)
        });
        assert!(quick == plain, "seed {seed}: {rules}\n{html}");
    }
}

#[test]
fn a_stream_is_the_whole_pages_copy_wherever_it_was_cut() {
    for seed in 0..cases() / 3 {
        let mut dice = Dice::new(seed);
        let (rules, html) = (dice.rules(), dice.page());
        let rewriter = rewriter(&rules, dice.one_in(8));
        let (copy, _) = streamed(&rewriter, html.as_bytes(), html.len());
        for size in [1, 2 + dice.below(40)] {
            let cut = streamed(&rewriter, html.as_bytes(), size).0;
            assert_eq!(cut, copy, "seed {seed}, size {size}: {rules}\n{html}");
        }
        // What has been sent cannot follow a tag that moves it. Without those tags, nothing may differ.
        if copy != whole(&rewriter, &html).body {
            let html = without_rearranging_tags(html);
            let copy = streamed(&rewriter, html.as_bytes(), 64).0;
            assert_eq!(copy, whole(&rewriter, &html).body, "seed {seed}: {rules}\n{html}");
        }
    }
}

/// Takes out each token that gives earlier nodes other ancestors, siblings or attributes.
fn without_rearranging_tags(mut page: String) -> String {
    let mut parser = Parser::new(Syntax { encoding: encoding_rs::UTF_8, xml: false });
    loop {
        let start = parser.unfinished_from();
        let has_more = parser.step(0, page.as_bytes(), true).unwrap();
        if parser.tree().rearrangements > 0 {
            page.replace_range(start..parser.unfinished_from(), "");
            return without_rearranging_tags(page);
        } else if !has_more {
            return page;
        }
    }
}
