//! The tree that a browser builds with scripts off, by html5ever.
//!
//! html5ever does not say where its tokens are, so the page is fed in pieces that end at each `<` and
//! `>`. Those bytes are never part of another character in an ASCII-compatible encoding.

mod sink;
mod tokens;

use std::cell::{RefCell, RefMut};

use encoding_rs::{Decoder, Encoding};
use html5ever::TokenizerResult;
use html5ever::tendril::StrTendril;
use html5ever::tokenizer::{BufferQueue, Tokenizer, TokenizerOpts};
use html5ever::tree_builder::Tracer;

use super::attribute_count::AttributeCount;
use super::edit::Window;
use super::tree::{NodeId, Tree};
use super::{PageError, charset};
use sink::Handle;
use tokens::Tokens;

pub(super) fn parse(page: &[u8], encoding: &'static Encoding, xhtml: bool) -> Result<Tree, PageError> {
    let mut parser = Parser::new(encoding, xhtml);
    // Growing the tree would briefly hold it twice.
    parser.tree().reserve(2 * memchr::memchr_iter(b'<', page).count());
    while parser.step(Window::whole(page))? {}
    Ok(parser.finish())
}

pub(super) struct Parser {
    tokenizer: Tokenizer<Tokens>,
    queue: BufferQueue,
    decoder: Decoder,
    text: String,
    /// How much of the page has been read.
    position: usize,
    /// The latest tag, by where it opens.
    tag: (usize, AttributeCount),
}

impl Parser {
    pub fn new(encoding: &'static Encoding, xhtml: bool) -> Self {
        let options = TokenizerOpts { discard_bom: false, ..TokenizerOpts::default() };
        Self {
            tokenizer: Tokenizer::new(Tokens::new(xhtml), options),
            queue: BufferQueue::default(),
            decoder: encoding.new_decoder_without_bom_handling(),
            text: String::new(),
            position: 0,
            tag: Default::default(),
        }
    }

    /// Reads at most one tag or comment. False once the window is used up.
    pub fn step(&mut self, window: Window) -> Result<bool, PageError> {
        if self.position == 0 && window.bytes.starts_with("\u{feff}".as_bytes()) {
            self.position = 3;
            self.tokenizer.sink.start_at(3);
        }
        let rest = window.get(self.position..self.position + MAX_PIECE_BYTES);
        let length = match memchr::memchr2(b'<', b'>', rest) {
            None if rest.is_empty() => return Ok(false),
            None => rest.len(),
            Some(at) if at > 0 && rest[at] == b'<' => at,
            Some(at) => at + 1,
        };
        let piece = self.position..self.position + length;
        self.position = piece.end;

        self.tokenizer.sink.begin_piece(piece, window);
        if self.has_crowded_tag(window) {
            return Err(PageError::TooComplex);
        }
        self.feed(&rest[..length], false);
        self.tree().check_budget(self.position)?;
        Ok(true)
    }

    fn has_crowded_tag(&mut self, window: Window) -> bool {
        let Some(start) = self.tokenizer.sink.open_markup() else { return false };
        let markup = window.get(start..self.position);
        let Some(tag) = markup.strip_prefix(b"</").or(markup.get(1..)) else { return false };
        if self.tag.0 != start {
            self.tag = (start, AttributeCount::default());
        }
        tag.first().is_some_and(u8::is_ascii_alphabetic) && self.tag.1.is_excessive(tag)
    }

    fn feed(&mut self, bytes: &[u8], last: bool) {
        self.text.clear();
        charset::decode_into(&mut self.decoder, bytes, &mut self.text, last);
        self.queue.push_back(StrTendril::from_slice(&self.text));
        while !matches!(self.tokenizer.feed(&self.queue), TokenizerResult::Done) {}
    }

    pub fn finish(mut self) -> Tree {
        // Half a character is text too.
        self.feed(&[], true);
        self.tokenizer.end();
        std::mem::replace(&mut self.tree(), Tree::new())
    }

    pub fn tree(&self) -> RefMut<'_, Tree> {
        self.tokenizer.sink.tree()
    }

    /// Where the nodes that are not yet complete begin.
    pub fn unfinished_from(&self) -> usize {
        self.tokenizer.sink.run_start()
    }

    /// The element that the unfinished text is in, and how far that text is known to reach.
    pub fn unfinished_text(&self) -> Option<(NodeId, usize)> {
        self.tokenizer.sink.unfinished_text()
    }

    /// The nodes that the parser may yet add to.
    pub fn open_nodes(&self) -> Vec<NodeId> {
        struct Open(RefCell<Vec<NodeId>>);
        impl Tracer for Open {
            type Handle = Handle;
            fn trace_handle(&self, handle: &Handle) {
                self.0.borrow_mut().push(handle.id);
            }
        }
        let open = Open(RefCell::new(self.tokenizer.sink.own_nodes()));
        self.tokenizer.sink.builder.trace_handles(&open);
        open.0.into_inner()
    }
}

const MAX_PIECE_BYTES: usize = 16 << 10;
