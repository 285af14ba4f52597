//! The fast path: a tree of only the elements that can matter.
//!
//! lol_html reads the tags that could match a rule or lead to a request, and the rest are stepped over.
//! The plan that comes of this tree is the one that the full tree gives. Wherever that is in doubt the
//! skim gives up, and the page goes to [`dom`].

mod nesting;

use std::ops::Range;

use encoding_rs::Encoding;
use html5ever::LocalName;
use memchr::{memchr, memmem};

use super::bounds::{self, Landmark, Markup};
use super::lexer::Lexer;
use super::names::{self, Group};
use super::plan::reads_attribute;
use super::rewriter::Page;
use super::tree::{Kind, NodeId, Tag, Tree};
use super::{Rewriter, dom};
use crate::policy::{PageMatcher, Sites};
use nesting::Nesting;

/// `lower` is the page with its ASCII in lower case. `withholds` says whether any rule in question might.
pub(super) fn skim(
    rewriter: &Rewriter,
    matcher: &mut PageMatcher,
    page: &Page,
    lower: &[u8],
    withholds: bool,
) -> Option<Tree> {
    if memmem::find(lower, b"data-agent-").is_some() {
        return None;
    }
    let mut tree = Tree::new();
    tree.landmarks.reserve(lower.len() / 48);
    let skimmer = Skimmer {
        rewriter,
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
        while let Some(start) = next_bracket(page, at) {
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
        match self.nesting.innermost().and_then(|parent| parent.node) {
            Some(parent) => self.add_text(parent, source),
            None => Some(()),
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
        if let Some(parent) = self.nesting.innermost().and_then(|parent| parent.node) {
            self.add(parent, Kind::Comment, start..end);
        }
        self.tree.landmarks.push(Landmark::new(kind, start..end));
        Some(end)
    }

    fn end_tag(&mut self, start: usize) -> Option<usize> {
        let (name, end) = self.bare_end_tag(start)?;
        if self.nesting.innermost().is_some() {
            self.nesting.close(name)?;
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

    fn start_tag(&mut self, start: usize) -> Option<usize> {
        let name_end = bounds::name_end(self.lower, start);
        let name = &self.lower[start + 1..name_end];
        let group = names::group(name);
        let mut last_quote = None;
        let end = match bounds::tag_end(self.lower, name_end, |_, value| last_quote = Some(value.end)) {
            Some(end) => end,
            None => self.lexer.read(self.page, name_end)?.end,
        };
        let parent = self.nesting.innermost();
        let (in_island, in_foreign) = (parent.is_some(), parent.is_some_and(|parent| parent.foreign));
        let recorded_parent = parent.and_then(|parent| parent.node);
        let is_raw = group == Group::Raw && !in_foreign;
        self.tree
            .landmarks
            .push(Landmark::new(if is_raw { Markup::RawStartTag } else { Markup::StartTag }, start..end));
        if !in_island && (group == Group::Frame || group == Group::Exotic || self.stage < Stage::Head) {
            return self.frame(name, start..end).map(|()| end);
        }

        let foreign = in_foreign || group == Group::Foreign;
        let at_site = self.is_site(name, start..end);
        let has_part = self.has_part(name);
        let mut node = None;
        let mut needs_content = recorded_parent.is_some();
        if at_site || has_part || needs_content {
            let parent = recorded_parent.unwrap_or(self.container);
            let id =
                self.element(parent, start..end, name_end, foreign, at_site || has_part || self.withholds)?;
            let element = self.tree.element(id)?;
            needs_content = needs_content
                || !foreign && matches!(name, b"audio" | b"form" | b"template" | b"video")
                || name == b"select" && element.tag.has("form")
                || at_site && self.matcher.involves(element);
            node = Some(id);
        }

        if !in_island && !needs_content && !foreign {
            self.nesting.pass_start(name, group);
        } else if !self.nesting.admits(name, group) {
            return None;
        } else if foreign {
            // The slash may also be the end of an unquoted value.
            let closes_itself = self.lower[end - 2] == b'/'
                && (last_quote == Some(end - 3) || self.lexer.read(self.page, name_end)?.self_closing);
            if !closes_itself {
                self.nesting.open(name, group, node.filter(|_| needs_content));
            }
        } else if group != Group::Void && !is_raw {
            self.nesting.open(name, group, node);
        }
        if !is_raw {
            return Some(end);
        }
        let text_end = bounds::raw_text_end(self.lower, end, name)?;
        if let Some(node) = node {
            self.add_text(node, end..text_end)?;
        }
        self.bare_end_tag(text_end).map(|(_, end)| end)
    }

    /// `<html>`, `<head>` or `<body>`, in its turn.
    fn frame(&mut self, name: &[u8], source: Range<usize>) -> Option<()> {
        let head = self.container;
        let (stage, parent) = match (self.stage, name) {
            (Stage::Start, b"html") => {
                let prologue = &self.lower[..source.start];
                self.tree.quirks = prologue.trim_ascii() != b"<!doctype html>"
                    && dom::parse(&self.page[..source.start], self.encoding, false).ok()?.quirks;
                self.matcher.set_quirks(self.tree.quirks);
                (Stage::Html, NodeId::DOCUMENT)
            }
            (Stage::Html, b"head") => (Stage::Head, self.container),
            (Stage::Head, b"body") => (Stage::Body, self.tree[head].parent?),
            _ => return None,
        };
        let name_end = source.start + 1 + name.len();
        self.container = self.element(parent, source, name_end, false, true)?;
        self.stage = stage;
        if self.matcher.involves(self.tree.element(self.container)?) {
            // What stands before `<body>` may well be inside the body.
            let unclear =
                stage == Stage::Head || stage == Stage::Body && self.tree.first_child(head).is_some();
            return (!unclear && !self.withholds).then_some(());
        }
        Some(())
    }

    /// Whether a rule could match this start tag.
    fn is_site(&mut self, name: &[u8], source: Range<usize>) -> bool {
        let places = &self.sites.places;
        while places.get(self.next_site).is_some_and(|&place| place < source.start) {
            self.next_site += 1;
        }
        places.get(self.next_site).is_some_and(|&place| place < source.end) || self.sites.names(name)
    }

    /// Whether the plan needs an element of this name even if no rule matches it.
    fn has_part(&self, name: &[u8]) -> bool {
        let interest = &self.rewriter.interest;
        match name {
            b"a" | b"area" => interest.links,
            b"button" | b"input" | b"select" | b"textarea" => interest.forms,
            b"option" | b"optgroup" | b"source" => self.nesting.innermost().is_some(),
            b"audio" | b"base" | b"form" | b"template" | b"video" => true,
            b"meta" | b"script" | b"title" => self.withholds,
            _ => false,
        }
    }

    /// Adds an element, with those of its attributes that can matter if `read`, and else with none.
    fn element(
        &mut self,
        parent: NodeId,
        source: Range<usize>,
        name_end: usize,
        foreign: bool,
        read: bool,
    ) -> Option<NodeId> {
        let ascii =
            |range: Range<usize>| str::from_utf8(&self.lower[range]).ok().filter(|name| !name.contains('\0'));
        let name = ascii(source.start + 1..name_end)?;
        let (mut attributes, mut self_closing) = (Vec::new(), false);
        if read && name_end + 1 < source.end {
            let lexed = self.lexer.read(self.page, name_end)?;
            self_closing = lexed.self_closing;
            self.tree.spend(lexed.attributes.len().pow(2));
            self.tree.check_budget(source.end).ok()?;
            for raw in &lexed.attributes {
                let key = ascii(raw.name.clone())?;
                let matters = self.withholds
                    || reads_attribute(name, key)
                    || self.rewriter.policy.matcher().mentions(key);
                if matters && !attributes.iter().any(|(known, _): &(LocalName, _)| &**known == key) {
                    attributes.push((key.into(), (*raw.decode(self.page, self.encoding)).into()));
                }
            }
        }
        let tag = Tag {
            name: name.into(),
            attributes: attributes.into(),
            html: !foreign,
            self_closing,
            form: None,
        };
        let id = self.add(parent, Kind::Element(tag), source);
        self.tree.check_budget(self.lower.len()).ok().map(|()| id)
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

/// Most tags follow one another closely, and a vectorised search takes a while to get going.
fn next_bracket(page: &[u8], from: usize) -> Option<usize> {
    let rest = page.get(from..)?;
    Some(from + if rest.first() == Some(&b'<') { 0 } else { memchr(b'<', rest)? })
}
