//! Every shortcut gives exactly what the full parser gives.

mod markup;

use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Value, json};

use super::edit::Window;
use super::plan::{Plan, Planner};
use super::rewriter::{Effort, Page};
use super::*;
use crate::action::Interest;
use crate::diagnostic::Source;
use crate::policy::Policy;
use markup::Dice;

/// The number of seeded cases in each test. `DOORWARD_TEST_CASES` asks for a longer run.
fn cases() -> u64 {
    std::env::var("DOORWARD_TEST_CASES").map_or(1500, |cases| cases.parse().unwrap())
}

fn rewriter(rules: &Value, strict: bool) -> Rewriter {
    let metadata = json!({ "schema_version": "1.0.0", "last_updated": "2027-01-02T00:00:00Z" });
    let file = json!({ "metadata": metadata, "strict": strict, "resource_rules": rules });
    let policy = Arc::new(Policy::parse(&Source::new("policy", file.to_string())).unwrap());
    Rewriter::new(Arc::clone(&policy), Interest::of(&policy), "<link rel=x>")
}

/// With the full tree and every selector.
fn plain_plan(rewriter: &Rewriter, page: &str) -> Plan {
    let planner = Planner::new(
        rewriter,
        rewriter.policy.matcher().for_any_page(),
        &RewriteOptions::html(),
        encoding_rs::UTF_8,
    );
    planner.plan(dom::parse(page.as_bytes(), encoding_rs::UTF_8, false).unwrap(), page.as_bytes()).unwrap()
}

fn copy_of(page: &str, plan: &Plan) -> String {
    String::from_utf8(Window::whole(page.as_bytes()).apply(&plan.edits, page.len())).unwrap()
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
fn a_skim_plans_what_the_full_tree_does() {
    let mut skimmed = 0;
    for seed in 0..cases() {
        let mut dice = Dice::new(seed);
        let (rules, html) = (dice.rules(), dice.page());
        let rewriter = rewriter(&rules, dice.one_in(8));
        let page = Page::new(html.as_bytes(), &RewriteOptions::html()).unwrap();
        let (quick, plain) = (
            rewriter.plan(&RewriteOptions::html(), &page, Effort::ANY).unwrap(),
            plain_plan(&rewriter, &html),
        );

        let case = format!("seed {seed}: {rules}\n{html}");
        assert_eq!(copy_of(&html, &quick), copy_of(&html, &plain), "{case}");
        assert!(quick.elements == plain.elements, "{case}");
        assert_eq!(
            (quick.narrow_reads, quick.withheld_by),
            (plain.narrow_reads, plain.withheld_by),
            "{case}"
        );
        assert_eq!(quick.withheld, plain.withheld, "{case}");
        // Only the full parser marks the end of the page.
        skimmed += u64::from(quick.landmarks.last().is_some_and(|last| !last.source().is_empty()));
    }
    assert!(skimmed > cases() / 5, "only {skimmed} pages were skimmed");
}

#[test]
fn a_reused_plan_gives_what_a_fresh_one_does() {
    let (memo, options, mut reused) = (Memo::default(), RewriteOptions::html(), 0);
    for seed in 0..cases() {
        let mut dice = Dice::new(seed);
        let (rules, old) = (dice.rules(), dice.page());
        let rewriter = rewriter(&rules, dice.one_in(8));
        let new = dice.vary(&old);
        let Ok(page) = Page::new(new.as_bytes(), &options) else { continue };
        memo.rewrite(&rewriter, &options, old.as_bytes()).unwrap();
        let copy = memo.rewrite(&rewriter, &options, new.as_bytes()).unwrap();

        let (case, plain) = (format!("seed {seed}: {rules}\n{old}\n{new}"), plain_plan(&rewriter, &new));
        assert_eq!(str::from_utf8(&copy.body).unwrap(), copy_of(&new, &plain), "{case}");
        assert!(copy.actions == rewriter.actions(&plain.elements, &options).unwrap(), "{case}");
        assert_eq!(copy.narrow_reads, plain.narrow_reads, "{case}");
        let old_plan = plain_plan(&rewriter, &old);
        reused +=
            u64::from(reuse::reuse(old.as_bytes(), &old_plan, &page, rewriter.policy.matcher()).is_some());
    }
    assert!(reused > cases() / 8, "only {reused} plans were reused");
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
        as_whole += u64::from(copy == copy_of(&html, &plain_plan(&rewriter, &html)));
    }
    assert!(as_whole > cases() / 3 * 9 / 10, "only {as_whole} streams equal the whole page's copy");
}
