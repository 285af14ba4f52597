//! What the skim does with a start tag: step over it, note a plain link, or have it read.

use std::ops::Range;

use html5ever::LocalName;

use super::nesting::Content;
use super::{Skimmer, Stage};
use crate::page::bounds::{self, Landmark, Markup};
use crate::page::dom;
use crate::page::names::{self, Group};
use crate::page::plan::reads_attribute;
use crate::page::tree::{Kind, NodeId, Tag};

impl Skimmer<'_, '_> {
    /// Gives the offset after the tag, or after the whole element if it holds raw text.
    pub(super) fn start_tag(&mut self, start: usize) -> Option<usize> {
        let name_end = bounds::name_end(self.lower, start);
        let name = &self.lower[start + 1..name_end];
        let group = names::group(name);
        let mut glance = Glance { values_end: name_end, href: None, plain_link: name == b"a" };
        let end = match bounds::tag_end(self.lower, name_end, |value| glance.note(self.lower, value)) {
            Some(end) => end,
            None => {
                glance = Glance { values_end: name_end, href: None, plain_link: false };
                self.lexer.read(self.page, name_end)?.end
            }
        };
        self.nesting.close_implied(name, group);
        let parent = self.nesting.innermost().map(|parent| (parent.content, parent.foreign));
        let (inherited, in_foreign) =
            parent.unwrap_or((Content { node: self.container, whole: false }, false));
        let is_raw = group == Group::Raw && !in_foreign;
        let kind = if is_raw { Markup::RawStartTag } else { Markup::StartTag };
        self.tree.landmarks.push(Landmark::new(kind, start..end));
        if parent.is_none() && (group == Group::Frame || group == Group::Exotic || self.stage < Stage::Head) {
            return self.frame(name, start..end).map(|()| end);
        }

        let foreign = in_foreign || group == Group::Foreign;
        let at_site = self.is_site(name, start..end);
        let (mut content, mut is_island) = (inherited, foreign || parent.is_some());
        let has_part = self.has_part(name, start..end);
        if has_part
            && !at_site
            && !inherited.whole
            && self.plain_links
            && glance.is_plain_link(self.lower, end)
        {
            if let Some(href) = glance.href.filter(|href| self.lower[href.start] != b'#') {
                self.add(inherited.node, Kind::PlainLink, href);
            }
        } else if at_site || has_part || inherited.whole {
            content.node =
                self.element(inherited.node, start..end, name_end, foreign, inherited.whole || at_site)?;
            let element = self.tree.element(content.node)?;
            let involved = at_site && self.matcher.involves(element);
            let is_value = name == b"textarea" || name == b"option" && !element.tag.has("value");
            let is_player = !foreign && matches!(name, b"audio" | b"video");
            // Withheld, it would withhold an element that lies outside every island.
            if self.withholds && (involved || inherited.whole) && element.tag.late_part_id().is_some() {
                return None;
            }
            content.whole |= involved && (self.withholds || self.ties_with_universal)
                || is_value
                || is_player
                || (is_raw || matches!(name, b"script" | b"template")) && self.withholds;
            is_island |= involved
                || is_player
                || matches!(name, b"form" | b"template")
                || name == b"select" && element.tag.has("form");
        }

        if !is_island {
            self.nesting.pass_start(name, group);
        } else if !self.nesting.admits(name, group) {
            return None;
        } else if foreign {
            let closes_itself = self.lower[end - 2] == b'/'
                && (glance.values_end == end - 2 || self.lexer.read(self.page, name_end)?.self_closing);
            if !closes_itself {
                self.nesting.open(name, group, content);
            }
        } else if group != Group::Void && !is_raw {
            self.nesting.open(name, group, content);
        }
        if !is_raw {
            return Some(end);
        }
        let text_end = bounds::raw_text_end(self.lower, end, name)?;
        if content.whole {
            self.add_text(content.node, end..text_end)?;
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
    fn has_part(&mut self, name: &[u8], source: Range<usize>) -> bool {
        let says = |word: &[u8; 8]| self.lower[source.clone()].array_windows().any(|window| window == word);
        let interest = &self.rewriter.interest;
        match name {
            b"a" | b"area" => {
                let tag = &self.lower[source.clone()];
                // A character reference may stand for what is wanted.
                interest.wants_link(tag) || interest.links && tag.contains(&b'&')
            }
            b"button" => true,
            b"input" => interest.forms || self.nesting.innermost().is_some(),
            b"textarea" => interest.forms,
            b"select" => {
                (self.default_option_seen, self.disabled_group_seen) = (false, false);
                interest.forms
            }
            b"optgroup" => {
                self.disabled_group_seen |= says(b"disabled");
                self.nesting.innermost().is_some()
            }
            // Only the options that a browser would send: those selected, or else the first it can.
            b"option" if self.nesting.innermost().is_none() => false,
            b"option" if self.default_option_seen => says(b"selected"),
            b"option" => {
                self.default_option_seen = !self.disabled_group_seen && !says(b"disabled");
                true
            }
            b"audio" | b"base" | b"form" | b"template" | b"video" => true,
            b"meta" | b"script" | b"title" => self.withholds,
            _ => false,
        }
    }

    /// Adds an element, with those of its attributes that can matter: all, if it is `at_risk` of being withheld.
    fn element(
        &mut self,
        parent: NodeId,
        source: Range<usize>,
        name_end: usize,
        foreign: bool,
        at_risk: bool,
    ) -> Option<NodeId> {
        let ascii =
            |range: Range<usize>| str::from_utf8(&self.lower[range]).ok().filter(|name| !name.contains('\0'));
        let name = ascii(source.start + 1..name_end)?;
        let (mut attributes, mut self_closing) = (Vec::new(), false);
        if name_end + 1 < source.end {
            let lexed = self.lexer.read(self.page, name_end)?;
            self_closing = lexed.self_closing;
            self.tree.spend(lexed.attributes.len().pow(2));
            self.tree.check_budget(source.end).ok()?;
            for raw in &lexed.attributes {
                let key = ascii(raw.name.clone())?;
                let matters = self.withholds && (at_risk || name == "meta")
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
}

/// What is seen of a start tag while stepping over it.
struct Glance {
    /// Where its last value ends.
    values_end: usize,
    href: Option<Range<usize>>,
    /// So far it is an `<a>` of which only the one `href` matters.
    plain_link: bool,
}

impl Glance {
    fn note(&mut self, lower: &[u8], value: bounds::Value) {
        self.values_end = value.text.end + usize::from(value.quoted);
        if self.plain_link {
            match &lower[value.names] {
                b" href" if self.href.is_none() && !value.text.is_empty() => self.href = Some(value.text),
                b" rel" => self.plain_link = !lower[value.text].iter().any(|byte| b"&g".contains(byte)),
                b" class" | b" title" | b" id" => {}
                names => self.plain_link = !names_link_attribute(names),
            }
        }
    }

    fn is_plain_link(&self, lower: &[u8], end: usize) -> bool {
        self.plain_link && !names_link_attribute(&lower[self.values_end..end - 1])
    }
}

fn names_link_attribute(names: &[u8]) -> bool {
    let mut names = names.split(|byte| byte.is_ascii_whitespace() || *byte == b'/');
    names.any(|name| !name.is_empty() && str::from_utf8(name).is_ok_and(|name| reads_attribute("a", name)))
}
