//! The guard's cascade, tags and withholding equal the proxy's, on random policies and pages.

use std::sync::Arc;

use doorward::action::Interest;
use doorward::guard::Guard;
use doorward::page::{RewriteOptions, Rewriter};
use doorward::policy::Policy;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::support::policy;

#[tokio::test]
async fn a_page_that_scripts_build_ends_up_as_the_proxy_would_have_served_it() {
    let mut runner = TestRunner::deterministic();
    let inputs = (any::<bool>(), prop::collection::vec(rule(), 1..9), markup());
    let mut draw = || inputs.new_tree(&mut runner).unwrap().current();
    let cases: Vec<_> = std::iter::repeat_with(&mut draw).filter_map(case).take(CASES).collect();

    let browser = Browser::person().await;
    browser.visit("about:blank").await;
    let run = format!("return ({})(arguments[0])", include_str!("cascade.js").replace("export ", ""));
    let mut tagged = 0;
    for batch in cases.chunks(25) {
        let results = browser.execute(&run, vec![json!(batch)]).await.unwrap();
        for (case, result) in batch.iter().zip(results.as_array().unwrap()) {
            let [live, served] = [0, 1].map(|side| result[side].as_array().unwrap());
            assert_eq!(live.len(), served.len());
            for (place, (live, served)) in live.iter().zip(served).enumerate() {
                assert_eq!(live, served, "element {place}\n{}\n{}", case["policy"], case["body"]);
            }
            tagged += live.iter().filter(|line| line.as_str().unwrap().contains('"')).count();
        }
    }
    assert!(tagged > CASES * 3, "only {tagged} elements were tagged");
}

fn case((strict, mut rules, body): (bool, Vec<Value>, String)) -> Option<Value> {
    // Each rule's limit is its own, so that the tags show which rules apply.
    for (number, rule) in rules.iter_mut().enumerate() {
        rule.pointer_mut("/modifiers/burst").into_iter().for_each(|burst| *burst = json!(number + 1));
    }
    let mut file = policy(&rules);
    file["strict"] = strict.into();
    let policy = Arc::new(Policy::check(&file.to_string(), &mut Vec::new()).unwrap());
    let guard = Guard::new(&policy, "")?;
    let page = format!("<!doctype html><html><head></head><body>{body}</body></html>");
    let copy = Rewriter::new(policy, Interest::default(), "").rewrite(&RewriteOptions::html(), &page.into());
    let copy = String::from_utf8(copy.unwrap().body.into()).unwrap();
    Some(json!({ "policy": file, "script": guard.script(), "body": body, "copy": copy }))
}

fn rule() -> impl Strategy<Value = Value> {
    (select(&VERBS[..]), select(&SELECTORS[..]), 0..5).prop_map(|(verb, selector, effect)| {
        let mut rule = json!({ "verb": verb, "selector": selector, "allowed": effect > 1 });
        if effect > 2 {
            rule["modifiers"] = json!({ "burst": 1, "human_in_the_loop": effect == 4 });
        }
        rule
    })
}

fn markup() -> impl Strategy<Value = String> {
    let attributes = || select(&["", "", " class=a", " class=b", " class='a b'", " id=x", " lang=en"][..]);
    let leaf = (
        select(&["<a href=/p{}>link</a>", "<button{}>go</button>", "<input{}>", "<span{}>text</span>"][..]),
        attributes(),
    )
        .prop_map(|(element, attributes)| element.replace("{}", attributes));
    let tree = leaf.prop_recursive(5, 24, 3, move |inner| {
        (select(&["div", "section"][..]), attributes(), prop::collection::vec(inner, 1..4)).prop_map(
            |(name, attributes, children)| format!("<{name}{attributes}>own{}</{name}>", children.concat()),
        )
    });
    (tree.clone(), attributes(), tree).prop_map(|(inside, attributes, outside)| {
        format!("<form name=f id=f{attributes}>{inside}</form>{outside}<button form=f class=b>tied</button>")
    })
}

const CASES: usize = 300;
const VERBS: [&str; 7] =
    ["all", "all", "read_content", "click_element", "submit_form", "follow_link", "set_input_value"];
const SELECTORS: [&str; 20] = [
    "*",
    "*",
    "html",
    "body",
    "div",
    "form",
    "button",
    ":link",
    ".a",
    ".b",
    ".a.b",
    "#x",
    "*, #x",
    "span, .a .b",
    ":where(.a)",
    "[lang='EN' i]",
    "[class~=b s]",
    "section > :not(.a)",
    "div:has(> input)",
    "div > :nth-child(2n of .a, span)",
];
