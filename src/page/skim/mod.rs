//! The fast path: a tree of only the elements that can matter.
//!
//! lol_html reads the tags that could match a rule or make up a form. The rest are stepped over, and of an
//! ordinary link only the `href` is noted.
//! The plan that comes of this tree is the one that the full tree gives. Wherever that is in doubt the
//! skim gives up, and the page goes to [`dom`](super::dom).

mod nesting;
mod start_tag;

use std::ops::Range;

use encoding_rs::Encoding;
use memchr::{memchr, memmem};

use super::bounds::{self, Landmark, Markup};
use super::lexer::Lexer;
use super::names;
use super::rewriter::Page;
use super::tree::{Kind, NodeId, Tree};
use super::{PageFormat, Rewriter};
use crate::policy::{PageMatcher, Sites};
use nesting::{Content, Nesting};

/// `lower` is the page with its ASCII in lower case. `withholds` says whether any rule in question might
/// withhold something, or count the reading of metadata.
pub(super) fn skim(
    rewriter: &Rewriter,
    matcher: &mut PageMatcher,
    page: &Page,
    lower: &[u8],
    withholds: bool,
    format: PageFormat,
) -> Option<Tree> {
    if memmem::find(lower, b"data-agent-").is_some() {
        return None;
    }
    let mut tree = Tree::new();
    tree.reserve((lower.len() / 256).min(4096));
    tree.landmarks.reserve(lower.len() / 32);
    let skimmer = Skimmer {
        rewriter,
        ties_with_universal: matcher.ties_with_universal(),
        plain_links: format == PageFormat::Html,
        default_option_seen: false,
        disabled_group_seen: false,
        sites: matcher.sites()?,
        matcher,
        page: &page.bytes,
        lower,
        encoding: page.encoding(),
        withholds,
        tree,
        lexer: Lexer::new(),
        nesting: Nesting::default(),
        next_site: 0,
        stage: Stage::Start,
        container: NodeId::DOCUMENT,
    };
    skimmer.run()
}

struct Skimmer<'p, 'r> {
    rewriter: &'p Rewriter,
    matcher: &'p mut PageMatcher<'r>,
    sites: Sites<'r>,
    page: &'p [u8],
    lower: &'p [u8],
    encoding: &'static Encoding,
    withholds: bool,
    /// Even an element that only `*` matches may differ from its parent.
    ties_with_universal: bool,
    /// A link that no rule matches is never edited.
    plain_links: bool,
    /// In the latest `<select>`.
    default_option_seen: bool,
    disabled_group_seen: bool,
    tree: Tree,
    lexer: Lexer,
    nesting: Nesting<'p>,
    /// The first of the sites' places that has not been passed.
    next_site: usize,
    stage: Stage,
    /// Where nodes outside islands go: the latest of `html`, `head` and `body`.
    container: NodeId,
}

/// The last of `<html>`, `<head>` and `<body>` that was seen. A page must have all three.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Start,
    Html,
    Head,
    Body,
}

impl<'p> Skimmer<'p, '_> {
    fn run(mut self) -> Option<Tree> {
        let page = self.lower;
        let mut text_start = if page.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let mut at = text_start;
        while let Some(start) = bounds::find(b'<', page, at) {
            at = start + 1;
            let second = *page.get(at)?;
            if !second.is_ascii_lowercase() && !matches!(second, b'/' | b'!' | b'?') {
                continue;
            }
            if start > text_start && (self.stage < Stage::Head || self.nesting.innermost().is_some()) {
                self.text(text_start..start)?;
            }
            at = match second {
                b'/' => self.end_tag(start)?,
                b'!' | b'?' => self.declaration(start)?,
                _ => self.start_tag(start)?,
            };
            text_start = at;
        }
        self.tree.check_budget(page.len()).ok()?;
        (self.stage == Stage::Body && self.nesting.innermost().is_none()).then_some(self.tree)
    }

    fn text(&mut self, source: Range<usize>) -> Option<()> {
        let text = &self.lower[source.clone()];
        if (self.stage < Stage::Head || !self.nesting.admits_words()) && !text.trim_ascii().is_empty() {
            return None;
        }
        match self.nesting.innermost() {
            Some(parent) if parent.content.whole => self.add_text(parent.content.node, source),
            _ => Some(()),
        }
    }

    fn add_text(&mut self, parent: NodeId, source: Range<usize>) -> Option<()> {
        let drops_newline = self.tree[parent].source.end == source.start
            && matches!(&*self.tree.element(parent)?.tag.name, "listing" | "pre" | "textarea");
        match &self.lower[source.clone()] {
            b"" => {}
            b"\n" | b"\r" | b"\r\n" if drops_newline => {}
            [b'&', b'#' | b'n', ..] if drops_newline => return None,
            [0, ..] => return None,
            _ => drop(self.add(parent, Kind::Text, source)),
        }
        Some(())
    }

    /// A comment, a doctype, or something else that opens with `<!` or `<?`.
    fn declaration(&mut self, start: usize) -> Option<usize> {
        let rest = &self.lower[start..];
        let (kind, end) = match rest {
            [_, b'!', b'-', b'-', ..] => (Markup::Comment, bounds::comment_end(self.lower, start)?),
            _ if self.nesting.innermost().is_some() => return None,
            _ => (Markup::Other, start + memchr(b'>', rest)? + 1),
        };
        if let Some(Content { node, whole: true }) = self.nesting.innermost().map(|parent| parent.content) {
            self.add(node, Kind::Comment, start..end);
        }
        self.tree.landmarks.push(Landmark::new(kind, start..end));
        Some(end)
    }

    fn end_tag(&mut self, start: usize) -> Option<usize> {
        let (name, end) = self.bare_end_tag(start)?;
        if self.nesting.innermost().is_some() {
            if !self.nesting.close(name)? && (self.ties_with_universal || self.sites.names(name)) {
                return None;
            }
        } else {
            // Unmatched, these two make an element.
            let makes_element = name == b"br" || name == b"p" && self.sites.names(name);
            if makes_element || self.stage < Stage::Head {
                return None;
            }
            self.nesting.pass_end(name, names::group(name));
        }
        Some(end)
    }

    fn add(&mut self, parent: NodeId, kind: Kind, source: Range<usize>) -> NodeId {
        let id = self.tree.create(kind, source);
        self.tree.insert(parent, id, None);
        self.tree.fresh.push(id);
        id
    }

    /// The name and the end of an end tag that has nothing but its name.
    fn bare_end_tag(&mut self, start: usize) -> Option<(&'p [u8], usize)> {
        let name_end = bounds::name_end(self.lower, start);
        let name = &self.lower[start + 2..name_end];
        let after = self.lower[name_end..].trim_ascii_start().strip_prefix(b">")?;
        let end = self.lower.len() - after.len();
        self.tree.landmarks.push(Landmark::new(Markup::Other, start..end));
        name.first()?.is_ascii_lowercase().then_some((name, end))
    }
}
