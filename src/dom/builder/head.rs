//! From the doctype to the body, and the elements that are read alike in the head and out of it.

use super::Builder;
use super::stack::{InsertionMode, OpenElement, Reach};
use crate::dom::tree::{Tag, narrow, widen};
use crate::dom::{Group, Name, NodeId};

impl Builder<'_> {
    pub(super) fn start_before_body(&mut self, tag: Tag) {
        self.awaits_doctype = false;
        if matches!(tag.name, Name::META | Name::TITLE) {
            self.tree.document_from.get_or_insert(self.token.start);
        }
        match (self.top().mode, tag.name) {
            (InsertionMode::BeforeHtml, Name::HTML)
            | (InsertionMode::AfterHead, Name::BODY | Name::FRAMESET) => {
                _ = self.push(tag);
            }
            (_, Name::HTML) => self.start_in_body(tag),
            (InsertionMode::BeforeHead, Name::HEAD) => {
                self.set_mode(InsertionMode::AfterHead);
                self.head = Some(self.push(tag));
            }
            (InsertionMode::Head | InsertionMode::HeadNoscript | InsertionMode::AfterHead, Name::HEAD)
            | (InsertionMode::HeadNoscript, Name::NOSCRIPT) => {}
            (InsertionMode::Head, Name::NOSCRIPT) => {
                self.push(tag);
                self.set_mode(InsertionMode::HeadNoscript);
            }
            (InsertionMode::HeadNoscript, Name::BASE | Name::SCRIPT | Name::TEMPLATE | Name::TITLE) => {
                self.open.pop();
                self.start_metadata(tag);
            }
            (InsertionMode::Head | InsertionMode::HeadNoscript, name) if is_metadata(name) => {
                self.start_metadata(tag)
            }
            (InsertionMode::AfterHead, name) if is_metadata(name) => {
                let (depth, html) = (self.open.len(), self.top());
                self.open.push(OpenElement { id: self.head.unwrap_or(html.id), ..html });
                self.start_metadata(tag);
                self.open.remove(depth);
            }
            _ => {
                self.imply_next_part();
                self.start(tag);
            }
        }
    }

    pub(super) fn end_before_body(&mut self, name: Name) {
        self.awaits_doctype = false;
        match (self.top().mode, name) {
            (InsertionMode::Head, Name::HEAD) => _ = self.open.pop(),
            (InsertionMode::BeforeHtml | InsertionMode::BeforeHead, Name::HEAD)
            | (
                InsertionMode::BeforeHtml
                | InsertionMode::BeforeHead
                | InsertionMode::Head
                | InsertionMode::AfterHead,
                Name::BODY | Name::HTML,
            )
            | (_, Name::BR) => {
                self.imply_next_part();
                self.end(name);
            }
            _ => {}
        }
    }

    /// Takes one step towards the body.
    pub(super) fn imply_next_part(&mut self) {
        self.awaits_doctype = false;
        match self.top().mode {
            InsertionMode::BeforeHtml => _ = self.imply(Tag::named(Name::HTML)),
            InsertionMode::BeforeHead => {
                self.set_mode(InsertionMode::AfterHead);
                self.head = Some(self.imply(Tag::named(Name::HEAD)));
            }
            InsertionMode::AfterHead => _ = self.imply(Tag::named(Name::BODY)),
            _ => _ = self.open.pop(),
        }
    }

    pub(super) fn start_metadata(&mut self, tag: Tag) {
        match tag.name.group() {
            Group::Void => _ = self.insert(tag),
            Group::Raw => self.raw = Some(self.insert(tag)),
            _ => {
                self.push(tag);
                self.formatting.push(None);
            }
        }
    }

    /// A template's first tag says whether it holds parts of a table.
    pub(super) fn start_in_template(&mut self, tag: Tag) {
        self.set_mode(match tag.name {
            name if is_metadata(name) => return self.start_metadata(tag),
            Name::CAPTION | Name::COLGROUP | Name::TBODY | Name::TFOOT | Name::THEAD => InsertionMode::Table,
            Name::COL => InsertionMode::ColumnGroup,
            Name::TR => InsertionMode::TableBody,
            Name::TD | Name::TH => InsertionMode::Row,
            _ => InsertionMode::Body,
        });
        self.start(tag);
    }

    pub(super) fn end_template(&mut self) {
        self.awaits_doctype = false;
        if self.close(Reach::Everywhere, Name::TEMPLATE) {
            self.forget_formatting();
        }
    }

    /// A late `<html>` or `<body>` adds its attributes, and is the element's start tag if it had none.
    pub(super) fn merge(&mut self, id: NodeId, tag: Tag) {
        let tree = &mut self.tree;
        let (own, first) = (widen(tree[id].tag.attributes), tree.attributes.len());
        let name = |index: usize| &tree.text[widen(tree.attributes[index].name)];
        let is_new = |&index: &usize| own.clone().all(|known| !name(known).eq_ignore_ascii_case(name(index)));
        let added: Vec<_> = widen(tag.attributes).filter(is_new).collect();
        tree.spend(own.len() * widen(tag.attributes).len());
        if !added.is_empty() {
            own.chain(added).for_each(|index| tree.attributes.push(tree.attributes[index].clone()));
            tree[id].tag.attributes = narrow(first..tree.attributes.len());
            tree[id].tag.attribute_names |= tag.attribute_names;
            tree.rearrangements += 1;
        }
        if tree[id].source().is_empty() {
            tree[id].set_source(self.token.clone());
            tree[id].tag.self_closing = tag.self_closing;
            tree.rearrangements += 1;
            self.token.end = self.token.start;
            if !tree.fresh.contains(&id) {
                tree.fresh.push(id);
            }
        }
    }
}

/// What belongs in a head.
pub(super) fn is_metadata(name: Name) -> bool {
    matches!(name, Name::BASE | Name::BASEFONT | Name::BGSOUND | Name::LINK | Name::META)
        || matches!(name, Name::NOFRAMES | Name::SCRIPT | Name::STYLE | Name::TEMPLATE | Name::TITLE)
}

/// `doctype` follows `<!doctype`, in lower case.
pub(super) fn asks_for_quirks(doctype: &str) -> bool {
    let parts: Vec<_> = doctype.split(['"', '\'']).collect();
    let words: Vec<_> = parts[0].split_ascii_whitespace().collect();
    match (&words[..], &parts[1..]) {
        (["html"], []) => false,
        (["html", "system"], [system, _, ..]) => system.ends_with("/ibmxhtml1-transitional.dtd"),
        (["html", "public"], [public, after, system @ ..]) => {
            let is_loose = ["frameset", "transitional"].map(|kind| format!("-//w3c//dtd html 4.01 {kind}//"));
            !after.trim_ascii().is_empty()
                || system.len() == 1
                || system.is_empty() && is_loose.iter().any(|start| public.starts_with(start))
                || *public == "html"
                || OLD_DOCTYPES.split('|').any(|start| public.starts_with(start))
        }
        _ => true,
    }
}

/// How the public identifiers from before HTML 4.01 begin.
const OLD_DOCTYPES: &str = "+//silmaril/|-//advasoft|-//as/|-//ietf/|-//metrius/|-//microsoft/|-//netscape|\
    -//softquad|-//spyglass/|-//sq/|-//sun |-//w3c//dtd html 3|-//w3c//dtd html 4.0 frameset/|\
    -//w3c//dtd html 4.0 transitional/|-//w3c//dtd html experimental|-//w3c//dtd w3 html/|-//w3o/|\
    -//webtechs/|-/w3c/dtd html 4.0 transitional/";
