//! The tree is the one that html5ever builds, however the page is cut.

mod markup;
mod reference;

use encoding_rs::UTF_8;

use super::*;
pub use markup::Dice;
use reference::Outline;

const HTML: Syntax = Syntax { encoding: UTF_8, xml: false };

/// The number of seeded cases in each test. `DOORWARD_TEST_CASES` asks for a longer run.
pub fn cases() -> u64 {
    std::env::var("DOORWARD_TEST_CASES").map_or(1500, |cases| cases.parse().unwrap())
}

fn outline(tree: &Tree, html: &str) -> String {
    fn describe(tree: &Tree, parent: NodeId, html: &str, depth: usize, outline: &mut Outline) {
        for id in tree.children(parent) {
            let source = tree[id].source();
            if let Some(element) = tree.element(id) {
                outline.element(
                    depth,
                    element.name(),
                    element.is_html(),
                    element.form().is_some(),
                    element.attributes(),
                );
                describe(tree, id, html, depth + 1, outline);
            } else if let (Kind::Text, Some(parent)) = (tree[id].kind, tree.element(parent)) {
                outline.words(depth, &parent.decode(html[source.clone()].as_bytes(), source.start));
            }
        }
    }
    let mut outline = Outline::new(tree.quirks);
    describe(tree, NodeId::DOCUMENT, html, 1, &mut outline);
    outline.text
}

fn assert_as_html5ever(html: &str, case: &str) {
    let (ours, theirs) = (outline(&parse(html.as_bytes(), HTML).unwrap(), html), reference::outline(html));
    let difference =
        ours.lines().chain([""]).zip(theirs.lines().chain([""])).find(|(ours, theirs)| ours != theirs);
    assert_eq!(difference, None, "{case}");
}

/// Tags in any order at all. It leaves out the departures that the module lists, and the places where
/// html5ever itself departs from the standard: `<search>`, `<thead>` in a template, and HTML inside SVG.
fn tag_soup(dice: &mut Dice) -> String {
    const NAMES: &str = "a|a|b|b|i|font|nobr|p|p|div|div|span|li|ul|dd|dt|h1|h2|pre|form|form|button|select|option|\
        optgroup|input|textarea|table|table|tbody|tr|td|td|th|caption|colgroup|col|template|object|ruby|rt|rb|rtc|svg|\
        math|g|br|hr|img|image|html|head|body|noscript|script|style|meta|link|base|iframe|xmp|dialog|address|X-y|DIV";
    const ATTRIBUTES: &str =
        "||||| a| a=1| A='2' a=3| type=hidden| color=red| form=f|/| b = \"&amp;&lt>\"c|/x=/| =a=b\"| a=&not=";
    const OTHER: &str =
        "x|y z| |\n|\r\n|&#32;|&amp;|< |<!--c-->|<!-->|<!--<script>|-->|--!>|<![CDATA[d]]>|<?e>|</>|</ f>|é";
    let mut html = dice.pick("<!doctype html>|<html>| <head>|<body>|<!DOCTYPE html PUBLIC \"-//W3C//DTD HTML 4.01 Transitional//EN\">").to_owned();
    for _ in 0..dice.below(40) {
        html += &match dice.below(7) {
            0..3 => format!("<{}{}>", dice.pick(NAMES), dice.pick(ATTRIBUTES)),
            3..5 => format!("</{}>", dice.pick(NAMES)),
            _ => dice.pick(OTHER).to_owned(),
        };
    }
    // No tag is left cut off, and no template holds columns, where html5ever drops the text.
    html += "\">";
    if html.contains("<template") { html.replace("<col", "<x") } else { html }
}

#[test]
fn tag_soup_is_read_as_html5ever_reads_it() {
    for seed in 0..cases() * 4 {
        let html = tag_soup(&mut Dice::new(seed));
        assert_as_html5ever(&html, &format!("seed {seed}: {html:?}"));
    }
}

#[test]
fn real_pages_are_read_as_html5ever_reads_them() {
    let corpus =
        std::env::var_os("DOORWARD_CORPUS").map(|corpus| std::path::Path::new(&corpus).join("pages"));
    for file in corpus.into_iter().flat_map(std::fs::read_dir).flatten() {
        let path = file.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "html") {
            assert_as_html5ever(
                &String::from_utf8_lossy(&std::fs::read(&path).unwrap()),
                &path.to_string_lossy(),
            );
        }
    }
}

#[test]
fn html_inside_svg_and_mathml_is_read_as_html5ever_reads_it() {
    for html in [
        "<p><svg><foreignObject><p>a<div>b</div></foreignObject><title><b>c</title><desc><![CDATA[<d>]]></svg>e",
        "<math><mi><b>a</b><mglyph/></mi><annotation-xml encoding=TEXT/HTML><div>b</div></annotation-xml></math>",
        "<math><annotation-xml><svg><g/></svg><div>a",
        "<table><svg><title><td>a",
        "<html><frameset><frame src=a><frameset><frame></frameset><noframes><p>b</noframes></frameset>",
        "<plaintext></plaintext><b>",
    ] {
        assert_as_html5ever(html, html);
    }
}

#[test]
fn the_tree_does_not_depend_on_where_the_page_was_cut() {
    for seed in 0..cases() {
        let mut dice = Dice::new(seed);
        let html = if seed % 2 == 0 { tag_soup(&mut dice) } else { dice.page() };
        let (mut parser, page, size) = (Parser::new(HTML), html.as_bytes(), 1 + dice.below(9));
        for end in (4..page.len()).step_by(size).chain([page.len()]) {
            let offset = parser.unfinished_text().map_or(parser.unfinished_from(), |(_, known)| known);
            while parser.step(offset, &page[offset..end], end == page.len()).unwrap() {}
        }
        let whole = parse(page, HTML).unwrap();
        let sources =
            |tree: &Tree| tree.fresh.iter().map(|&id| (tree[id].kind, tree[id].source())).collect::<Vec<_>>();
        assert_eq!(sources(parser.tree()), sources(&whole), "seed {seed}: {html:?}");
        assert_eq!(outline(parser.tree(), &html), outline(&whole, &html), "seed {seed}: {html:?}");
    }
}
