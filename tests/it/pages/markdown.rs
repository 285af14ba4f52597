//! Pages as Markdown.

use doorward::data::letters;
use doorward::page::{Document, DocumentElement, PageFormat};
use serde_json::json;

use super::*;
use crate::support::{allow, deny};

fn markdown(policy: &Value, page: &str) -> String {
    let options = RewriteOptions { format: PageFormat::Markdown, ..RewriteOptions::html() };
    text(rewrite(&rewriter_for(&policy.to_string(), ""), &options, page).unwrap())
}

#[test]
fn structure_survives_and_the_policy_holds() {
    let mut policy =
        policy(&[deny("read_content", ".x"), deny("follow_link", "nav"), allow("follow_link", "a.ok")]);
    policy["api"] = json!([{ "type": "openapi", "endpoint": "/api.json", "description": "Orders" }]);
    policy["action_guidelines"] = json!([{ "directive": "MUST", "description": "Be kind" }]);
    let page = format!(
        "<title>A \"title\":\n two &amp; three</title><style>a{{}}</style><h2>Head</h2><p class=x>{SECRET}</p>\
         <nav><a href=/no>Closed</a> <a class=ok href=/yes>Open</a></nav><ul><li>One<li><b>Two</b></ul>\
         <table><tr><th>K<th>V<tr><td>a<td>1</table><pre><code class=language-rust>let a = 1;</code></pre>\
         <img src='data:image/png;base64,AAAA'><script>boot()</script>"
    );
    assert_eq!(
        markdown(&policy, &page),
        "---\ntitle: \"A \\\"title\\\": two & three\"\npermissions: \"/.well-known/agent-permissions.json\"\n\
         api: \"/api.json (openapi)\"\nguidelines:\n  - \"MUST: Be kind\"\n\
         ---\n\n## Head\n\nClosed [Open](/yes)\n\n- One\n- **Two**\n\n| K | V |\n| - | - |\n| a | 1 |\n\n\
         ```rust\nlet a = 1;\n```\n"
    );
}

#[test]
fn whatever_a_reader_sees_keeps_its_meaning() {
    for (html, expected) in [
        (
            "10<sup>6</sup> for $19<sup>99</sup>, H<sub>2</sub>O",
            "10<sup>6</sup> for $19<sup>99</sup>, H<sub>2</sub>O",
        ),
        ("<del>$30</del> <span style='text-decoration: line-through'>$25</span> $20", "~~$30~~ ~~$25~~ $20"),
        (
            "<p hidden>Sold out<p style='color:red; DISPLAY: none!important'>Gone<dialog>No</dialog><p>In stock",
            "In stock",
        ),
        (
            "<p hidden=until-found>Answer<details><summary>More</summary>Terms</details>",
            "Answer\n\nMore\n\nTerms",
        ),
        ("<h2>a<br>b</h2>c<br>d", "## a b\n\nc  \nd"),
        ("x<a href=/a><div>One</div><p>two</p></a>y", "x\n\n[One two](/a)\n\ny"),
        ("<a href=/a><h3>Title</h3></a>", "### [Title](/a)"),
        ("<a href='/a?x=1&amp;y=2'>q</a> <a href='/a b(1)'>r</a>", "[q](/a?x=1&y=2) [r](</a b(1)>)"),
        ("Go!<a href=/cart aria-label=Cart><svg><title>t</title></svg></a>", "Go\\![Cart](/cart)"),
        ("<b> bold <b>still</b> </b>plain<i></i><b><p>a<p>b</b>", "**bold still** plain\n\n**a**\n\n**b**"),
        (
            "<p>1. 2*3*4 a_b _c_ &lt;b> &amp;lt; [x]<p>- 5<p>-5<p># 1",
            "1\\. 2\\*3\\*4 a_b \\_c\\_ \\<b> \\&lt; \\[x\\]\n\n\\- 5\n\n-5\n\n\\# 1",
        ),
        (
            "<ol start=9><li>a<ul><li>b<li hidden>x<li>c</ul><li><p>d<p>e<li value=20>f</ol>",
            "9. a\n   - b\n   - c\n\n10. d\n\n    e\n20. f",
        ),
        ("<ol reversed><li>a<li>b</ol><ol type=A><li>c</ol>", "2. a\n1. b\n\n- A. c"),
        ("<blockquote>a<p>b<pre>c\n\n d</pre></blockquote>", "> a\n>\n> b\n>\n> ```\n> c\n> \n>  d\n> ```"),
        (
            "<pre>\n```<br>a &lt; b<div>c</div></pre><code>a`b *</code>",
            "````\n```\na < b\nc\n````\n\n`` a`b * ``",
        ),
        (
            "<img src=data:,x alt='A chart'> <img src=p.gif data-src=/real.jpg alt=[a]>",
            "A chart ![\\[a\\]](/real.jpg)",
        ),
        (
            "<input type=checkbox checked>Gift<input type=hidden value=t><input value=2><button>Add</button>",
            "[x] Gift 2 Add",
        ),
        ("<select><option>S<option selected>M</select>", "S / **M**"),
        ("<ruby>漢<rp>(<rt>kan<rp>)</ruby> <q>so</q>", "漢(kan) “so”"),
        (
            "<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math> <math alttext='a_1'>b</math>",
            "1/(x^2) $a_1$",
        ),
        (
            "<table><caption>Fees</caption><tfoot><tr><td colspan=3>Note</tfoot><thead><tr><th>A<th colspan=2>B</thead>\
             <tr><td rowspan=2>a|b<td>1<td><p>2<p>3<tr><td hidden>x<td>4<td>5</table>",
            "Fees\n\n| A | B | B |\n| - | - | - |\n| a\\|b | 1 | 2<br>3 |\n| a\\|b | 4 | 5 |\n| Note |",
        ),
        ("<table><tr><td>Tea<td>3</table>", "|  |  |\n| - | - |\n| Tea | 3 |"),
        ("<table><tr><td>Menu<td><h1>Title</h1>Text</table>", "Menu\n\n# Title\n\nText"),
    ] {
        let copy = markdown(&policy(&[]), &page(html));
        assert_eq!(copy.split_once("---\n\n").unwrap().1, format!("{expected}\n"), "{html}");
    }
}

#[test]
fn what_attributes_would_show_is_withheld_too() {
    let html = "<div class=x><img src=/paid.png alt=Paid><input value=Paid><math alttext=Paid></math>\
        <a href=/more title=Paid></a><select><option>Paid</select><pre>Paid</pre></div>Free";
    let copy = markdown(&policy(&[deny("read_content", ".x")]), &page(html));
    assert!(copy.ends_with("---\n\nFree\n"), "{copy}");
}

#[test]
fn a_charset_is_read_whether_or_not_it_is_declared() {
    use encoding_rs::{SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
    let options = RewriteOptions { format: PageFormat::Markdown, ..RewriteOptions::html() };
    for (encoding, words) in [
        (WINDOWS_1252, "Un café crème coûte 3 € à emporter."),
        (WINDOWS_1251, "Чашка кофе с молоком стоит триста рублей."),
        (SHIFT_JIS, "コーヒーは一杯三百円でございます。"),
    ] {
        for meta in [String::new(), format!("<meta charset={}>", encoding.name())] {
            let page = encoding.encode(&format!("{meta}<p>{words}</p>")).0.into_owned();
            assert!(text(rewrite(&rewriter(&[]), &options, page).unwrap()).contains(words), "{meta}{words}");
        }
    }
}

#[test]
fn spans_cannot_make_a_small_table_huge() {
    let options = RewriteOptions { format: PageFormat::Markdown, ..RewriteOptions::html() };
    let table = format!("<table><tr>{}{}", "<td rowspan=0 colspan=64>a".repeat(500), "<tr>".repeat(5000));
    assert!(matches!(rewrite(&rewriter(&[]), &options, table), Err(PageError::NoMarkdown)));
}

#[test]
fn denied_metadata_is_not_in_the_front_matter() {
    let page = "<title>Title</title><meta name=description content=About>Text";
    assert!(markdown(&policy(&[]), page).contains("title: \"Title\"\ndescription: \"About\"\n"));
    let copy = markdown(&policy(&[deny("read_metadata", "*")]), page);
    assert!(!copy.contains("Title") && !copy.contains("About") && copy.contains("Text"), "{copy}");
}

#[test]
fn a_shadow_root_is_shown_and_a_template_is_not() {
    let page = "<x-a><template shadowrootmode=open><h2>Shadow</h2><p class=x>Gone</p></template>Light</x-a>\
        <template><x-b><template shadowrootmode=open>Unused</template>Unused</x-b></template>";
    let copy = markdown(&policy(&[deny("read_content", ".x")]), page);
    assert!(copy.ends_with("---\n\n## Shadow\n\nLight\n"), "{copy}");
}

#[test]
fn the_deepest_page_that_is_converted_fits_a_small_stack() {
    for nest in ["<blockquote>", "<ul><li>", "<table><tr><td>", "<b><a href=/a><object>"] {
        let convert = move |depth| {
            let options = RewriteOptions { format: PageFormat::Markdown, ..RewriteOptions::html() };
            rewrite(&rewriter(&[]), &options, format!("{}end", nest.repeat(depth)))
        };
        let deepest = std::thread::Builder::new()
            .stack_size(2 << 20)
            .spawn(move || (1..).step_by(3).map(convert).find_map(Result::err));
        assert!(matches!(deepest.unwrap().join().unwrap(), Some(PageError::NoMarkdown)));
    }
}

#[test]
fn real_pages_keep_their_visible_text() {
    for (name, page) in real_pages() {
        let copy = markdown(&policy(&[]), &page);
        assert!(copy.len() < page.len(), "{name}");
        let (copy, document) = (letters(&copy), Document::parse(&page));
        let unseen =
            ["head", "iframe", "math", "svg", "video", "noscript", "script", "style", "template", "title"];
        for element in document.elements() {
            let is_unseen = |e: DocumentElement| {
                let style = e.attr("style").unwrap_or_default().replace(' ', "");
                unseen.contains(&e.name()) || e.attr("hidden").is_some() || style.contains("display:none")
            };
            let hidden = [element].into_iter().chain(element.ancestors()).any(is_unseen);
            for text in element.own_text().filter(|text| !hidden && !text.contains(['\\', '%'])) {
                assert!(copy.contains(&letters(&text)), "{name} lost {text:?}");
            }
        }
    }
}
