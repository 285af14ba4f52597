//! What the policy withholds never reaches the agent.

use doorward::page::{Memo, RewriteOptions, Withhold};
use serde_json::json;

use super::*;
use crate::support::{allow, allow_with, deny, limit};

fn paywalled(body: &str) -> String {
    body_copy(&[deny("read_content", ".paywall")], body).replace(" data-agent-deny=\"read_content\"", "")
}

#[test]
fn an_element_keeps_its_tags_and_loses_its_content() {
    for (inner, left) in [
        ("Text <b id=b>bold</b><!-- note -->", "<b id=b></b>"),
        ("<img src=a.png alt=A srcset='b.png 2x' width=1>", "<img width=1>"),
        ("<p title=T aria-label=L data-body=B onclick=f('x') x-text=X></p>", "<p></p>"),
        ("<iframe srcdoc='<p>S'>Fallback</iframe>", "<iframe></iframe>"),
        (
            "<template><p>T</p></template><noscript><p>N</p></noscript>",
            "<template><p></p></template><noscript><p></p></noscript>",
        ),
        ("<input name=n value=V placeholder=P><textarea>T</textarea>", "<input name=n><textarea></textarea>"),
        ("<script>show('S')</script><meta itemprop=a content=C>", "<script></script><meta itemprop=a>"),
        ("<svg><title>T</title><text><![CDATA[C]]></text></svg>", "<svg><title></title><text></text></svg>"),
        ("<a href=/next>N</a><a href=mailto:a@b.example></a>", "<a href=/next></a><a></a>"),
        ("<td title=T><?pi P?>", "<td>"),
        ("<b>B</b said the vault's keeper><!DOCTYPE D></i x='>'>", "<b></b></i>"),
        ("<textarea>T</textarea T><script></script S>", "<textarea></textarea><script></script>"),
        ("<table>T<!doctype D><tr>T</tr T></table>", "<table><tr></tr></table>"),
    ] {
        let around = |inner| format!("Before<div class=paywall>{inner}</div>After");
        assert_eq!(paywalled(&around(inner)), around(left));
    }
}

#[test]
fn it_ends_where_a_browser_ends_it() {
    for (body, left) in [
        ("<ul><li class=paywall>X<li>Kept</ul>", "<ul><li class=paywall><li>Kept</ul>"),
        ("<p class=paywall>X<div>Kept</div>", "<p class=paywall><div>Kept</div>"),
        (
            "<div class=paywall><table><td></div>X</table>X</div>Kept",
            "<div class=paywall><table><td></div></table></div>Kept",
        ),
        (
            "<span class=paywall><div></span>X</div>X</span>Kept",
            "<span class=paywall><div></span></div></span>Kept",
        ),
        ("<p><b class=paywall>X<p>X</b>Kept", "<p><b class=paywall><p></b>Kept"),
        ("<table class=paywall>Kept<td>X</table>", "<table class=paywall>Kept<td></table>"),
        ("<p class=paywall>X</p X>Kept</i kept>", "<p class=paywall></p>Kept</i kept>"),
        ("<div class=paywall />X", "<div class=paywall />"),
        ("<div class='pay&#119;all'>X</div>", "<div class='pay&#119;all'></div>"),
        ("<noscript><p class=paywall>X</p></noscript>", "<noscript><p class=paywall></p></noscript>"),
        ("<template><p class=paywall>X</p></template>", "<template><p class=paywall></p></template>"),
    ] {
        assert_eq!(paywalled(body), left);
    }
    assert!(!copy(&[deny("read_content", "p")], "<p><img alt=\"cut off in the middle").contains("middle"));
}

#[test]
fn the_cascade_decides_what_is_read() {
    let words = |rules: &[Value], body| {
        let copy = copy(rules, &page(body));
        ["ONE", "TWO", "THREE"].into_iter().filter(|word| copy.contains(word)).collect::<Vec<_>>().join(" ")
    };
    let (open, close) =
        (|selector| allow("read_content", selector), |selector| deny("read_content", selector));
    assert_eq!(words(&[close("*"), open("article")], "ONE<article><p>TWO</article>THREE"), "TWO");
    assert_eq!(words(&[open("#main"), close(".x")], "<div id=main>ONE<p class=x>TWO</div>"), "ONE");
    assert_eq!(
        words(&[close(".x"), open(".x .teaser")], "<div class=x>ONE<p class=teaser>TWO</p>THREE</div>"),
        "TWO"
    );
    assert_eq!(
        words(&[close("#vault"), close("div"), open("p")], "<section id=vault><div><p>ONE</section>TWO"),
        "TWO"
    );
}

const HEAD: &str = "<meta charset=utf-8><meta name=viewport content=wide><title>Title</title>\
    <meta property=og:title content=Social><link rel=stylesheet href=a.css><script src=a.js></script>\
    <script type='application/LD+json'>{\"name\":1}</script><script>boot()</script><style>a{}</style>";

#[test]
fn denied_metadata_goes_and_the_page_still_works() {
    let copy = copy(&[deny("read_metadata", "*")], &format!("<html><head>{HEAD}</head><body>Text"));
    let left = HEAD.replace("Title", "").replace(" content=Social", "").replace("{\"name\":1}", "");
    assert_eq!(copy, format!("<html data-agent-deny=\"read_metadata\"><head>{left}</head><body>Text"));
}

#[test]
fn a_page_wide_deny_leaves_scripts_metadata_and_form_tokens() {
    let page =
        format!("<html><head>{HEAD}</head><body>Text<input type=hidden value=token><input value=Typed>");
    let copy = copy(&[deny("read_content", "*"), allow("read_content", "article")], &page);
    assert!(
        copy.ends_with(&format!("<head>{HEAD}</head><body><input type=hidden value=token><input>")),
        "{copy}"
    );
}

#[test]
fn a_narrow_read_rule_counts_where_it_decides_and_withholds_once_spent() {
    let confirm = allow_with("read_content", ".members", json!({ "human_in_the_loop": true }));
    let rewriter = rewriter(&[limit("read_content", "*", 9), limit("read_content", ".metered", 1), confirm]);
    let copy = |body, spent| {
        let options = RewriteOptions { withhold: Withhold::Denied { spent }, ..RewriteOptions::html() };
        rewriter.rewrite(&options, &page(body).into()).unwrap()
    };
    assert!(copy("<p>metered</p>", &[]).narrow_reads.is_empty());

    let body = "<p>Free</p><p class=metered>Counted</p><p class=members>Approved</p>";
    let first = copy(body, &[]);
    assert_eq!(first.narrow_reads.iter().map(|rule| rule.index()).collect::<Vec<_>>(), [1]);
    let shown = |body: &Bytes| ["Free", "Counted", "Approved"].map(|word| text(body.clone()).contains(word));
    assert_eq!(shown(&first.body), [true, true, false]);
    let second = copy(body, &first.narrow_reads);
    assert_eq!((shown(&second.body), second.narrow_reads.len()), ([true, false, false], 0));
}

#[test]
fn a_narrow_rule_on_metadata_counts_where_there_is_some() {
    let rewriter = rewriter(&[limit("read_metadata", ".product", 1)]);
    let counted =
        |body| rewriter.rewrite(&RewriteOptions::html(), &page(body).into()).unwrap().narrow_reads.len();
    assert_eq!(counted("<div class=product><meta itemprop=price content=9></div>"), 1);
    assert_eq!(counted("<div class=product>Text</div>"), 0);
}

#[test]
fn a_page_too_tangled_to_parse_is_refused_only_if_something_is_at_stake() {
    let distinct_bolds: String = (0..3000).map(|n| format!("<b id={n}>")).collect();
    let page = page(&format!("<p>{distinct_bolds}{}", "<p>x".repeat(3000)));
    let under = |verb| rewrite(&rewriter(&[deny(verb, "p + p")]), &RewriteOptions::html(), &page);
    assert!(matches!(under("read_content"), Err(PageError::TooComplex)));
    assert_eq!(under("click_element").unwrap(), page);
}

#[test]
fn a_page_with_very_many_tags_is_withheld_from_all_the_same() {
    let row = "<li><b class=paywall>Gone<li>Gone</b><p>Kept";
    let copy = rewriter(&[deny("read_content", ".paywall")])
        .rewrite(&RewriteOptions::html(), &row.repeat(15_000).into())
        .unwrap();
    assert_eq!(copy.withheld_by.len(), 1);
    let row = "<li><b class=paywall data-agent-deny=\"read_content\"><li></b><p>Kept";
    assert!(copy.body == row.repeat(15_000));
}

#[test]
fn a_part_of_a_table_sent_by_itself_is_withheld_from() {
    let rules = [deny("read_content", ".paid")];
    for (before, after) in [
        ("<tr class=paid><td>", "</td></tr><tr><td>Free</td></tr>"),
        ("<td class=paid>", "<td>Free"),
        ("\n<!-- rows --><tbody class=paid><tr><th>", "</tbody>Free"),
        ("<div>Free</div><tr><td>Free<td class=paid>", ""),
        ("<caption class=paid>", "</caption>Free"),
    ] {
        let fragment = format!("{before}{SECRET}{after}");
        let expected = format!("{before}{after}").replace("=paid", "=paid data-agent-deny=\"read_content\"");
        assert_eq!(copy(&rules, &fragment), expected);
        assert_eq!(
            text(stream(&rewriter(&rules), &RewriteOptions::html(), fragment.as_bytes(), 3).unwrap()),
            expected
        );
    }
}

#[test]
fn json_labelled_as_a_page_stays_json_and_is_withheld_from() {
    let rules = [deny("read_content", ".paid"), deny("submit_form", "form")];
    let around =
        |paid: &str| serde_json::json!({ "form": "<form></form>", "rows": [paid, "Free"] }).to_string();
    let json = around(&format!("<p class=\"paid\">{SECRET}")).replace("<p", "\\u003cp");
    let expected = around("<p class=\"paid\" data-agent-deny=\"read_content\">");
    assert_eq!(copy(&rules, &json), expected);
    let options = RewriteOptions { content_type: "text/html; charset=utf-8", ..RewriteOptions::html() };
    assert_eq!(text(stream(&rewriter(&rules), &options, json.as_bytes(), 5).unwrap()), expected);
}

#[test]
fn a_sibling_selector_holds_among_very_many_siblings() {
    let body = format!("<p>Free<hr class=cut>{}", "<p>Paid</p>".repeat(30_000));
    for selector in [".cut ~ *", "body > :is(.cut ~ p)", "p ~ .cut ~ p"] {
        let copy = body_copy(&[deny("read_content", selector)], &body);
        assert!(copy.contains("Free") && !copy.contains("Paid"), "{selector}");
    }
}

#[test]
fn a_tag_may_have_4096_attributes_of_any_length() {
    let rewriter = rewriter(&[deny("read_content", ".paywall")]);
    let attributes = |count| (0..count).map(|n| format!(" a{n} = 'b c>'")).collect::<String>();
    let path = format!("<svg><path d='{}'/></svg><!-- {0} -->", "1 ".repeat(50_000));
    for (markup, fits) in [
        (format!("<p class=paywall{}>", attributes(4095)), true),
        (format!("<p class=paywall{}>", attributes(4096)), false),
        (format!("<p class=paywall></p{}>", attributes(4097)), true),
        (format!("<p class=paywall {}", "/a".repeat(500_000)), false),
        (format!("<p class=paywall>{path}"), true),
    ] {
        let page = page(&markup);
        let whole = rewrite(&rewriter, &RewriteOptions::html(), &page).map(Vec::from);
        for outcome in [whole, stream(&rewriter, &RewriteOptions::html(), page.as_bytes(), 5000)] {
            assert_eq!(outcome.is_ok(), fits, "{}: {:?}", &markup[..40], outcome.err());
        }
    }
}

#[test]
fn a_page_cut_off_inside_a_character_is_no_pattern_for_a_longer_one() {
    let (memo, rewriter) = (Memo::default(), rewriter(&[deny("read_content", ".paywall")]));
    let whole = "<p class=paywall>État secret".as_bytes();
    for page in [&whole[..18], whole] {
        let copy = memo.rewrite(&rewriter, &RewriteOptions::html(), page).unwrap();
        assert!(copy.body.ends_with(b"\"read_content\">"), "{:?}", copy.body);
    }
}
