//! The agent's copy as Markdown. It is made from the HTML copy, so what is withheld there stays so.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;

use encoding_rs::UTF_8;
use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{BulletListMarker, HrStyle, NestingDepthLimit, Options};
use htmd::{Element, HtmlToMarkdown};

use super::edit::{Edit, Window};
use super::{PageError, RewriteOptions};
use crate::dom::{self, ElementRef, Syntax, Tree};
use crate::policy::{Policy, WELL_KNOWN_PATH};

/// The converter keeps the whole document, with its text, in memory.
const MAX_HTML_BYTES: usize = 4 << 20;
/// The converter recurses once for each level.
const MAX_DEPTH: usize = 160;
const MAX_COLUMN_SPAN: usize = 32;

pub(super) fn convert(html: &str, options: &RewriteOptions, policy: &Policy) -> Result<String, PageError> {
    if html.len() > MAX_HTML_BYTES {
        return Err(PageError::NoMarkdown);
    }
    if options.is_xhtml() && ["<script", "<title"].iter().any(|tag| closes_itself(html, tag)) {
        return Err(PageError::NoMarkdown);
    }
    // The converter's parser has no limit on time or nodes, and a few kilobytes can ask for millions.
    let parsed = dom::parse(html.as_bytes(), Syntax { encoding: UTF_8, xml: false })
        .map_err(|_| PageError::NoMarkdown)?;
    let tree = CONVERTER.html_to_tree(&open_shadow_roots(html, parsed))?;
    let root = tree.root();
    let body = CONVERTER.convert(&tree).map_err(|_| PageError::NoMarkdown)?;

    let mut markdown = String::from("---\n");
    let mut field = |name: &str, value: &str| {
        let value = value.split_whitespace().collect::<Vec<_>>().join(" ");
        if !value.is_empty() {
            // A JSON string is a YAML string.
            let _ = writeln!(markdown, "{name}: {}", serde_json::Value::String(value));
        }
    };
    let head = root.find(|node| node.tag_name() == Some("head"));
    let in_head = |wanted: &dyn Fn(&Node) -> bool| head.as_ref()?.find(wanted);
    if let Some(text) =
        in_head(&|node| node.tag_name() == Some("title")).and_then(|title| title.first_child())
    {
        field("title", &text.text().map(|text| text.to_string()).unwrap_or_default());
    }
    let describes =
        |node: &Node| node.attr("name").is_some_and(|name| name.eq_ignore_ascii_case("description"));
    for (name, node, attribute) in [
        ("description", in_head(&describes), "content"),
        ("base", in_head(&|node| node.tag_name() == Some("base")), "href"),
    ] {
        field(name, &node.and_then(|node| Some(node.attr(attribute)?.to_string())).unwrap_or_default());
    }
    field("permissions", WELL_KNOWN_PATH);
    if !policy.guidelines.is_empty() {
        field("guidelines", &format!("see action_guidelines in {WELL_KNOWN_PATH}"));
    }
    let interfaces: Vec<_> =
        policy.api.iter().map(|api| format!("{} ({})", api.endpoint, api.kind)).collect();
    field("api", &interfaces.join(", "));
    markdown.push_str("---\n\n");
    push_without_blank_runs(&mut markdown, &body);
    Ok(markdown)
}

/// The converter skips templates. Without its start tag, a shadow root's content is its host's.
fn open_shadow_roots<'h>(html: &'h str, tree: Tree) -> Cow<'h, str> {
    let is_shown = |root: &ElementRef| {
        root.is_shadow_root() && !root.ancestors().take(MAX_DEPTH).any(|outer| outer.hides_content())
    };
    let roots = tree.fresh.iter().filter_map(|&id| tree.element(id)).filter(is_shown);
    let edits: Vec<_> = roots.map(|root| Edit::remove(tree[root.id].source())).collect();
    if edits.is_empty() {
        return html.into();
    }
    String::from_utf8_lossy(&Window::whole(html.as_bytes()).apply(&edits, html.len())).into_owned().into()
}

/// Empty layout elements leave runs of blank lines, which matter only in code.
fn push_without_blank_runs(markdown: &mut String, body: &str) {
    let mut in_code = false;
    for line in body.trim_end().lines() {
        in_code ^= line.trim_start().starts_with("```");
        if in_code || !line.trim().is_empty() {
            let _ = writeln!(markdown, "{line}");
        } else if !markdown.ends_with("\n\n") {
            markdown.push('\n');
        }
    }
}

/// About four ASCII characters make a token, and about one of any other.
pub(super) fn estimate_tokens(markdown: &str) -> usize {
    markdown.chars().map(|letter| if letter.is_ascii() { 1 } else { 4 }).sum::<usize>().div_ceil(4)
}

/// The converter reads HTML, in which `<script/>` would swallow the rest of the page.
fn closes_itself(html: &str, tag: &str) -> bool {
    html.split(tag).skip(1).any(|rest| rest.split_once('>').is_some_and(|(tag, _)| tag.ends_with('/')))
}

static CONVERTER: LazyLock<HtmlToMarkdown> = LazyLock::new(|| {
    let options = Options {
        hr_style: HrStyle::Dashes,
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Error(MAX_DEPTH),
        ..Options::default()
    };
    HtmlToMarkdown::builder()
        .options(options)
        .scripting_enabled(false)
        .skip_tags(vec!["head", "iframe", "noembed", "noframes", "script", "style", "template", "title"])
        .add_handler(vec!["a"], link)
        .add_handler(vec!["img"], image)
        .add_handler(vec!["table"], table)
        .build()
});

/// A link that shows nothing or leads nowhere is just its text. A denied one has lost its target.
fn link(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let leads_somewhere = element.node.attr("href").is_some_and(|href| !is_inline_url(&href));
    let shows =
        |node: &Node| node.tag_name() == Some("img") || node.text().is_some_and(|t| !t.trim().is_empty());
    if leads_somewhere && element.node.find(shows).is_some() {
        handlers.fallback(element)
    } else {
        Some(handlers.walk_children(element.node, element.context))
    }
}

/// An embedded picture would cost thousands of tokens and tell nothing.
fn image(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    element.node.attr("src").filter(|source| !is_inline_url(source))?;
    handlers.fallback(element)
}

/// The converter drops the cells of a table that is anything but one header row over a full grid.
fn table(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let named = |node: &Node, names: &[&str]| node.tag_name().is_some_and(|name| names.contains(&name));
    let content = |node: &Node| handlers.walk_children_content(node, Context::BLOCK).trim().to_owned();
    let cells = |row: &Node| -> Vec<String> {
        let mut cells = Vec::new();
        for cell in row.children().iter().filter(|cell| named(cell, &["td", "th"])) {
            let span = cell.attr("colspan").and_then(|span| span.trim().parse().ok()).unwrap_or(1usize);
            cells.push(content(&cell));
            cells.resize(cells.len() + span.clamp(1, MAX_COLUMN_SPAN) - 1, String::new());
        }
        cells
    };
    let (mut blocks, mut rows) = (Vec::new(), Vec::new());
    for part in element.node.children().iter() {
        if named(&part, &["caption"]) {
            blocks.push(content(&part));
        } else {
            rows.extend(part.children().iter().filter(|row| named(row, &["tr"])).map(|row| cells(&row)));
        }
    }
    rows.retain(|row| row.iter().any(|cell| !cell.is_empty()));

    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let lays_out_page = |cell: &String| ["\n| ", "\n#", "```"].iter().any(|block| cell.contains(block));
    if width < 2 || rows.iter().flatten().any(lays_out_page) {
        blocks.extend(rows.into_iter().flatten().filter(|cell| !cell.is_empty()));
    } else {
        rows[0].resize(width, String::new());
        rows.insert(1, vec!["-".to_owned(); width]);
        let flat = |cell: &String| cell.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|");
        let line =
            |row: &Vec<String>| format!("| {} |", row.iter().map(flat).collect::<Vec<_>>().join(" | "));
        blocks.push(rows.iter().map(line).collect::<Vec<_>>().join("\n"));
    }
    Some(format!("\n\n{}\n\n", blocks.join("\n\n")).into())
}

fn is_inline_url(url: &str) -> bool {
    let scheme = url.trim_start().split(':').next().unwrap_or_default();
    scheme.eq_ignore_ascii_case("data") || scheme.eq_ignore_ascii_case("javascript")
}
