//! The agent's copy as Markdown: what a reader sees of the page, less what its plan removes.

mod elements;
mod table;
mod writer;

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use super::PageError;
use super::edit::Edit;
use crate::dom::{ElementRef, Kind, Name, NodeId, Tree};
use crate::policy::{Policy, WELL_KNOWN_PATH};
use writer::{MAX_MARKDOWN_BYTES, MarkdownWriter};

/// Converting recurses once for each level.
const MAX_DEPTH: usize = 256;

/// `edits` are in order.
pub(super) fn convert(
    tree: &Tree,
    page: &[u8],
    edits: &[Edit],
    policy: &Policy,
) -> Result<String, PageError> {
    let removed = edits.iter().map(|edit| edit.range.clone()).filter(|range| !range.is_empty()).collect();
    let mut converter = Converter { tree, page, removed, out: MarkdownWriter::default(), depth: 0 };
    converter.children(NodeId::DOCUMENT).ok_or(PageError::NoMarkdown)?;
    let (mut markdown, body) = (converter.front_matter(policy), converter.out.finish());
    markdown.extend([&*body, if body.is_empty() { "" } else { "\n" }]);
    Ok(markdown)
}

/// About four ASCII characters make a token, and about one of any other.
pub(super) fn estimate_tokens(markdown: &str) -> usize {
    let ascii = markdown.bytes().filter(u8::is_ascii).count();
    ascii.div_ceil(4) + markdown.chars().count() - ascii
}

/// Its methods give `None` for a page that is past a limit.
struct Converter<'t> {
    tree: &'t Tree<'t>,
    page: &'t [u8],
    /// What the plan removes or masks, in order.
    removed: Vec<Range<usize>>,
    out: MarkdownWriter,
    depth: usize,
}

impl<'t> Converter<'t> {
    fn children(&mut self, parent: NodeId) -> Option<()> {
        self.tree.children(parent).try_for_each(|id| self.node(id))
    }

    fn node(&mut self, id: NodeId) -> Option<()> {
        match self.tree.element(id) {
            Some(element) if self.is_hidden(element) => {}
            Some(element) => self.deeper(|converter| converter.element(element))?,
            None => self.text(id).into_iter().for_each(|text| self.out.text(&text)),
        }
        (self.out.len() <= MAX_MARKDOWN_BYTES).then_some(())
    }

    fn deeper(&mut self, convert: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.depth += 1;
        (self.depth <= MAX_DEPTH).then(|| convert(self))??;
        self.depth -= 1;
        Some(())
    }

    /// The Markdown of an element's content by itself.
    fn apart(&mut self, element: ElementRef<'t>, writer: MarkdownWriter) -> Option<String> {
        let outer = std::mem::replace(&mut self.out, writer);
        self.children(element.id)?;
        Some(std::mem::replace(&mut self.out, outer).finish())
    }

    /// `None` for another kind of node, and for text that is withheld.
    fn text(&self, id: NodeId) -> Option<Cow<'t, str>> {
        let (node, source) = (&self.tree[id], self.tree[id].source());
        let parent =
            self.tree.element(node.parent?).filter(|_| node.kind == Kind::Text && self.is_kept(&source))?;
        Some(parent.decode(&self.page[source.clone()], source.start))
    }

    fn own_text(&self, element: ElementRef<'t>) -> String {
        self.tree.children(element.id).filter_map(|id| self.text(id)).collect()
    }

    /// `None` also for an attribute that is withheld.
    fn attr(&self, element: ElementRef<'t>, name: &str) -> Option<&'t str> {
        let attribute = element.raw_attribute(name)?;
        self.is_kept(&attribute.source()).then(|| attribute.value())
    }

    fn is_kept(&self, source: &Range<usize>) -> bool {
        let before = self.removed.partition_point(|removed| removed.start < source.end);
        self.removed[..before].last().is_none_or(|removed| removed.end <= source.start)
    }

    /// The elements directly inside one that a reader sees.
    fn shown_children(&self, parent: ElementRef<'t>) -> Vec<ElementRef<'t>> {
        let children = self.tree.children(parent.id).filter_map(|id| self.tree.element(id));
        children.filter(|&child| !self.is_hidden(child)).collect()
    }

    fn front_matter(&self, policy: &Policy) -> String {
        let elements = || self.tree.fresh.iter().filter_map(|&id| self.tree.element(id));
        let named = |name| {
            elements().filter(move |element| {
                element.is(name) && !element.ancestors().take(MAX_DEPTH).any(ElementRef::hides_content)
            })
        };
        let describes = |meta: &ElementRef| {
            meta.attr("name").is_some_and(|name| name.eq_ignore_ascii_case("description"))
        };
        let interfaces: Vec<_> =
            policy.api.iter().map(|api| format!("{} ({})", api.endpoint, api.kind)).collect();
        let mut markdown = String::from("---\n");
        for (name, value) in [
            ("title", named(Name::TITLE).next().map(|title| self.own_text(title)).as_deref()),
            ("description", named(Name::META).find(describes).and_then(|meta| self.attr(meta, "content"))),
            ("base", named(Name::BASE).find_map(|base| self.attr(base, "href"))),
            ("permissions", Some(WELL_KNOWN_PATH)),
            ("api", Some(&interfaces.join(", "))),
        ] {
            let value = value.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
            if !value.is_empty() {
                // A JSON string is a YAML string.
                let _ = writeln!(markdown, "{name}: {}", serde_json::Value::String(value));
            }
        }
        if !policy.guidelines.is_empty() {
            markdown += "guidelines:\n";
        }
        for guideline in &policy.guidelines {
            let _ = writeln!(markdown, "  - {}", serde_json::Value::String(guideline.to_string()));
        }
        markdown + "---\n\n"
    }
}
