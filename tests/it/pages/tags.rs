//! The `data-agent-*` attributes and the links in the head.

use doorward::page::{RewriteOptions, Withhold};
use serde_json::json;

use super::*;
use crate::support::{allow, allow_with, deny, limit};

#[test]
fn a_matched_element_carries_its_final_decision() {
    let rules =
        [allow("follow_link", "a"), deny("follow_link", ".private"), allow("follow_link", ".private a.ok")];
    assert_eq!(
        body_copy(
            &rules,
            "<a href=/></a><div class=private><a href=/1></a><a class=ok href=/2></a><p></p></div>"
        ),
        "<a href=/ data-agent-allow=\"follow_link\"></a><div class=private data-agent-deny=\"follow_link\">\
         <a href=/1 data-agent-deny=\"follow_link\"></a><a class=ok href=/2 data-agent-allow=\"follow_link\"></a>\
         <p></p></div>"
    );
}

#[test]
fn a_tag_never_contradicts_the_verdict() {
    let confirm = allow_with("submit_form", "#pay", json!({ "human_in_the_loop": true }));
    let rules = [confirm, allow("submit_form", "button")];
    for (body, tagged) in [
        ("<form id=pay><button></button></form>", "<button data-agent-confirm=\"submit_form\">"),
        (
            "<button form=pay></button><form id=pay></form>",
            "<button form=pay data-agent-confirm=\"submit_form\">",
        ),
    ] {
        assert!(body_copy(&rules, body).contains(tagged), "{body}");
    }
    assert_eq!(
        body_copy(&[allow("follow_link", "a"), deny("click_element", "#x")], "<a id=x href=/a></a>"),
        "<a id=x href=/a data-agent-deny=\"follow_link click_element\"></a>"
    );
    assert_eq!(
        body_copy(&[allow("read_content", "*"), deny("all", ".paywall")], "<p class=paywall>Readable</p>"),
        "<p class=paywall data-agent-allow=\"read_content\" data-agent-deny=\"all\">Readable</p>"
    );
}

#[test]
fn limits_are_spelt_out() {
    let hours = allow_with("click_element", "b", json!({ "burst": 5, "time_window": "08:00-20:00 UTC" }));
    assert_eq!(
        body_copy(&[hours, limit("follow_link", "b", 3)], "<b></b>"),
        "<b data-agent-allow=\"follow_link click_element\" data-agent-limits=\"follow_link rate_limit=3/3600s; \
         click_element burst=5 time_window=08:00-20:00 UTC\"></b>"
    );
}

#[test]
fn universal_rules_and_strict_are_tagged_once_on_the_root() {
    let mut strict = policy(&[allow("read_content", "*")]);
    strict["strict"] = true.into();
    let copy =
        text(rewrite(&rewriter_for(&strict.to_string(), ""), &RewriteOptions::html(), page("<p>a")).unwrap());
    assert_eq!(
        copy,
        page("<p>a").replace("<html>", "<html data-agent-allow=\"read_content\" data-agent-deny=\"all\">")
    );
}

#[test]
fn tags_fit_into_any_start_tag() {
    for (tag, tagged) in [
        ("<br/>", "<br@/>"),
        ("<BR\n  a = 'b' />", "<BR\n  a = 'b'@ />"),
        ("<br a=b/>", "<br a=b/@>"),
        ("<br a=>", "<br@ a=>"),
        ("&amp<br a='<br>'>", "&amp<br a='<br>'@>"),
        ("<<br></><br>", "<<br@></><br@>"),
    ] {
        for selector in ["br", "body > br"] {
            assert_eq!(
                body_copy(&[deny("scroll_page", selector)], tag),
                tagged.replace('@', " data-agent-deny=\"scroll_page\"")
            );
        }
    }
}

#[test]
fn the_origins_own_tags_are_dropped() {
    let body = "<p DATA-AGENT-ALLOW=all id=a data-agent-allow='x' data-agent-note=n><td data-agent-limits>\
        <i a=b data-agent-deny=\"x\"c=d></i><template><b data-agent-confirm=all></b></template>";
    assert_eq!(
        body_copy(&[], body),
        "<p id=a data-agent-note=n><td><i a=b c=d></i><template><b></b></template>"
    );
}

#[test]
fn the_links_reach_the_head_of_any_document_and_of_nothing_else() {
    let rewriter = rewriter_for(&policy(&[deny("execute_script", "*")]).to_string(), "<link>");
    for (page, expected) in [
        ("<html><head lang=en><title>t</title>", "<html@><head lang=en><link><title>t</title>"),
        ("<!doctype html><title>t</title>", "<!doctype html><html@><link><title>t</title>"),
        ("<!-- <head> --><html><body>", "<!-- <head> --><html@><link><body>"),
        ("\u{feff}<title>t</title>", "\u{feff}<html@><link><title>t</title>"),
        ("<b>Warning</b><!doctype html><html><p>", "<b>Warning</b><!doctype html><link><html@><p>"),
        ("<div>A fragment</div>", "<div>A fragment</div>"),
        ("<tr><td>A row", "<tr><td>A row"),
        ("{\"ok\":true}", "{\"ok\":true}"),
        ("1", "1"),
        ("<!doctype html>", "<!doctype html><html@><link>"),
        ("", ""),
    ] {
        let copy = text(rewrite(&rewriter, &RewriteOptions::html(), page).unwrap());
        assert_eq!(copy, expected.replace('@', " data-agent-deny=\"execute_script\""));
    }
}

#[test]
fn advertising_tags_and_withholds_nothing() {
    let options = RewriteOptions { withhold: Withhold::Nothing, ..RewriteOptions::html() };
    let copy = rewrite(&rewriter(&[deny("read_content", "p")]), &options, page("<p title=t>Text")).unwrap();
    assert_eq!(text(copy), page("<p title=t data-agent-deny=\"read_content\">Text"));
}

#[test]
fn webmcp_offers_no_more_than_the_policy() {
    let form = "<form toolname=buy tooldescription='Buy it' toolautosubmit id=f><button>Go</button></form>";
    let opening = |rule| body_copy(&[rule], form).split(" id=f").next().unwrap().to_owned();
    let confirm = |selector| allow_with("submit_form", selector, json!({ "human_in_the_loop": true }));
    assert_eq!(opening(deny("submit_form", "#f")), "<form");
    assert_eq!(opening(deny("click_element", "button")), "<form");
    assert_eq!(opening(confirm("#f")), "<form toolname=buy tooldescription='Buy it'");
    assert_eq!(opening(confirm("#f button")), "<form toolname=buy tooldescription='Buy it'");
    assert_eq!(
        opening(allow("submit_form", "#f")),
        "<form toolname=buy tooldescription='Buy it' toolautosubmit"
    );
}
