//! Every shortcut gives exactly what the plain path gives.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Value, json};

use super::*;
use crate::action::Interest;
use crate::diagnostic::Source;
use crate::dom::tests::{Dice, cases};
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
fn a_stream_does_not_depend_on_where_it_was_cut() {
    let mut as_whole = 0;
    for seed in 0..cases() / 3 {
        let mut dice = Dice::new(seed);
        let (rules, html) = (dice.rules(), dice.page());
        let rewriter = rewriter(&rules, dice.one_in(8));
        let (copy, _) = streamed(&rewriter, html.as_bytes(), html.len());
        for size in [1, 2 + dice.below(40)] {
            assert_eq!(
                streamed(&rewriter, html.as_bytes(), size).0,
                copy,
                "seed {seed}, size {size}: {rules}\n{html}"
            );
        }
        // Misnested tags can move what has already been sent.
        as_whole += u64::from(copy == whole(&rewriter, &html).body);
    }
    assert!(as_whole > cases() / 3 * 9 / 10, "only {as_whole} streams equal the whole page's copy");
}
