//! Stands between html5ever's tokenizer and its tree builder, and gives each node its source range.

use std::cell::{Cell, RefCell, RefMut};
use std::ops::Range;

use html5ever::tendril::StrTendril;
use html5ever::tokenizer::{self, TagKind, Token, TokenSink, TokenSinkResult};
use html5ever::tree_builder::{ElementFlags, NodeOrText, TreeBuilder, TreeBuilderOpts, TreeSink};
use html5ever::{QualName, local_name, ns};

use super::sink::{Handle, Sink};
use crate::page::bounds::{Landmark, Markup};
use crate::page::edit::Window;
use crate::page::names::{self, Group};
use crate::page::tree::{Kind, NodeId, Tree};

pub(super) struct Tokens {
    pub builder: TreeBuilder<Handle, Sink>,
    /// XHTML's open elements. Nothing is implied in XML, so it does not go through the tree builder.
    xml: Option<RefCell<Vec<Handle>>>,
    piece: Cell<(usize, usize)>,
    piece_is_bracket: Cell<bool>,
    /// The first `<` that has not turned out to be text.
    bracket: Cell<Option<usize>>,
    /// Where the last tag, comment or doctype ended.
    run_start: Cell<usize>,
    run_has_words: Cell<bool>,
    /// The element whose raw text is being read.
    raw_element: Cell<Option<NodeId>>,
}

impl Tokens {
    pub fn new(xhtml: bool) -> Self {
        let options = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
        Self {
            builder: TreeBuilder::new(Sink::new(), options),
            xml: xhtml.then(RefCell::default),
            piece: Cell::default(),
            piece_is_bracket: Cell::default(),
            bracket: Cell::default(),
            run_start: Cell::default(),
            run_has_words: Cell::default(),
            raw_element: Cell::default(),
        }
    }

    pub fn start_at(&self, offset: usize) {
        self.run_start.set(offset);
        self.piece.set((offset, offset));
    }

    pub fn begin_piece(&self, piece: Range<usize>, window: Window) {
        self.piece.set((piece.start, piece.end));
        self.piece_is_bracket.set(window.get(piece.clone()) == b"<");
        // `</>` makes no token at all.
        if self.bracket.get().is_some_and(|at| at + 3 == piece.start && window.get(at..at + 3) == b"</>") {
            self.bracket.set(None);
        }
        if self.piece_is_bracket.get() && self.bracket.get().is_none() {
            self.bracket.set(Some(piece.start));
        }
    }

    pub fn tree(&self) -> RefMut<'_, Tree> {
        self.builder.sink.tree.borrow_mut()
    }

    pub fn run_start(&self) -> usize {
        self.run_start.get()
    }

    /// Where the tag, comment or doctype opens that is being read.
    pub fn open_markup(&self) -> Option<usize> {
        self.bracket.get()
    }

    pub fn unfinished_text(&self) -> Option<(NodeId, usize)> {
        // Blank text may still turn out to belong to the element after it.
        let text = self.builder.sink.text.get().filter(|_| self.run_has_words.get())?;
        Some((self.tree()[text].parent?, self.bracket.get().unwrap_or(self.piece.get().1)))
    }

    pub fn own_nodes(&self) -> Vec<NodeId> {
        let mut nodes: Vec<_> = self.builder.sink.text.get().into_iter().collect();
        nodes.extend(self.xml.as_ref().and_then(|open| Some(open.borrow().last()?.id)));
        nodes
    }

    fn markup(&self, token: Token, source: Range<usize>) -> TokenSinkResult<Handle> {
        let sink = &self.builder.sink;
        let first_fresh = self.tree().fresh.len();
        sink.begin_token(source.clone());
        let start_tag = match &token {
            Token::TagToken(tag) if tag.kind == TagKind::StartTag => Some(tag.clone()),
            _ => None,
        };
        let is_comment = matches!(token, Token::CommentToken(_));
        let attributes = if let Token::TagToken(tag) = &token { tag.attrs.len() } else { 0 };
        // The tokenizer has compared each with the others.
        self.tree().spend(attributes.pow(2) / 2);
        if matches!(token, Token::DoctypeToken(_)) || start_tag.is_none() && attributes > 0 {
            self.set_aside(Kind::Ignored, source.clone());
        }
        let result = self.build(token);
        let kind = match result {
            TokenSinkResult::RawData(_) => Markup::RawStartTag,
            _ if start_tag.is_some() => Markup::StartTag,
            _ if is_comment => Markup::Comment,
            _ => Markup::Other,
        };
        self.raw_element.set(sink.latest_element.get().filter(|_| kind == Markup::RawStartTag));
        self.tree().landmarks.push(Landmark::new(kind, source.clone()));

        // Only now, since text in a table is placed when the next token arrives.
        if let Some(text) = sink.text.take() {
            let mut tree = self.tree();
            tree[text].source = self.run_start.get()..source.start;
            tree.fresh.insert(first_fresh, text);
        }
        self.run_start.set(source.end);
        self.run_has_words.set(false);
        if let Some(tag) = start_tag {
            self.claim(tag, source);
        }
        result
    }

    /// Gives a start tag's range to the element it made, or keeps it as a stray if it made none.
    fn claim(&self, tag: tokenizer::Tag, source: Range<usize>) {
        let sink = &self.builder.sink;
        let named = |id: &NodeId| {
            self.tree().element(*id).is_some_and(|element| {
                element.tag.name.eq_ignore_ascii_case(&tag.name)
                    || tag.name == local_name!("image") && element.tag.name == local_name!("img")
            })
        };
        if let Some(id) = sink.latest_element.get().filter(named) {
            let node = &mut self.tree()[id];
            node.source = source;
            if let Kind::Element(element) = &mut node.kind {
                element.self_closing = tag.self_closing;
            }
        } else if !tag.attrs.is_empty() {
            self.set_aside(Kind::Stray(Sink::tag(tag.name, true, tag.attrs)), source);
        }
    }

    /// Makes a node, where the parser now is, for markup that the parser itself makes none for.
    fn set_aside(&self, kind: Kind, source: Range<usize>) {
        let sink = &self.builder.sink;
        // A comment lands there, but the tree builder expects none in raw text.
        if let Some(parent) = self.raw_element.get() {
            let comment = sink.create_comment(StrTendril::new());
            self.tree().insert(parent, comment.id, None);
        } else {
            let _ = self.build(Token::CommentToken(StrTendril::new()));
        }
        let mut tree = self.tree();
        if let Some(&id) = tree.fresh.last() {
            (tree[id].kind, tree[id].source) = (kind, source);
        }
    }

    fn build(&self, token: Token) -> TokenSinkResult<Handle> {
        let Some(open) = &self.xml else { return self.builder.process_token(token, 1) };
        let (sink, mut open) = (&self.builder.sink, open.borrow_mut());
        let parent = open.last().cloned().unwrap_or_else(|| sink.get_document());
        match token {
            Token::CharacterTokens(text) => sink.append(&parent, NodeOrText::AppendText(text)),
            Token::CommentToken(text) => {
                sink.append(&parent, NodeOrText::AppendNode(sink.create_comment(text)))
            }
            Token::TagToken(tag) if tag.kind == TagKind::StartTag => {
                let stays_open = !tag.self_closing && names::group(tag.name.as_bytes()) != Group::Void;
                let name = QualName::new(None, ns!(html), tag.name);
                let element = sink.create_element(name, tag.attrs, ElementFlags::default());
                sink.append(&parent, NodeOrText::AppendNode(element.clone()));
                open.extend(stays_open.then_some(element));
            }
            Token::TagToken(tag) => {
                let closed = open.iter().rposition(|element| *sink.elem_name(element).local == tag.name);
                let depth = closed.unwrap_or(open.len());
                open.truncate(depth);
            }
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

impl TokenSink for Tokens {
    type Handle = Handle;

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<Handle> {
        let (start, end) = self.piece.get();
        match &token {
            Token::ParseError(_) => TokenSinkResult::Continue,
            Token::CharacterTokens(_) | Token::NullCharacterToken => {
                // Text that a `<` flushes lies before it; any other text shows that no tag is open.
                self.bracket.set(self.piece_is_bracket.get().then_some(start));
                if matches!(&token, Token::CharacterTokens(text) if !text.trim_ascii().is_empty()) {
                    self.run_has_words.set(true);
                }
                self.builder.sink.begin_token(self.run_start.get()..self.run_start.get());
                self.build(token)
            }
            Token::EOFToken => {
                // What is left of a tag that was cut off counts as text, so that it can be withheld.
                if self.bracket.get().is_some() && !self.piece_is_bracket.get() {
                    self.builder.sink.begin_token(self.run_start.get()..self.run_start.get());
                    let _ = self.build(Token::CharacterTokens(" ".into()));
                }
                self.markup(token, end..end)
            }
            _ => self.markup(token, self.bracket.take().unwrap_or(start)..end),
        }
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.xml.is_some() || self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }
}
