//! Hands a page's text and markup to the tree builder, whether the page is whole or still arriving.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use encoding_rs::Encoding;
use memchr::{memchr, memmem};

use super::builder::Builder;
use super::tokenizer::{self, ScriptEscape, TagEnd, TextEnd};
use super::tree::{Attribute, Tag, name_bit, narrow, widen};
use super::{Kind, Name, NodeId, TooComplex, Tree, decode_text};

/// The most attributes in one tag.
const MAX_ATTRIBUTES: usize = 4096;
/// Unfinished markup is read again from its start. Past this length, only once it has grown by a quarter.
const LONG_MARKUP_BYTES: usize = 64 << 10;

/// How a page is written. Its encoding is compatible with ASCII.
#[derive(Clone, Copy)]
pub struct Syntax {
    pub encoding: &'static Encoding,
    /// XHTML, in which nothing is implied.
    pub xml: bool,
}

/// The tree of a whole page.
pub fn parse(page: &[u8], syntax: Syntax) -> Result<Tree<'_>, TooComplex> {
    let mut parser = Parser::over(page.into(), syntax);
    while parser.read::<true>(0, page, true)? {}
    Ok(parser.into_tree())
}

pub struct Parser<'p> {
    builder: Builder<'p>,
    /// How much of the page has been read.
    position: usize,
    /// Where the last markup ended.
    text_start: usize,
    /// The node of the text since then, once its place is certain.
    text: Option<NodeId>,
    escape: ScriptEscape,
    /// How long the page must be before unfinished markup is tried again.
    retry_at: usize,
}

impl<'p> Parser<'p> {
    /// For a page that is given in parts.
    pub fn new(syntax: Syntax) -> Self {
        Self::over(Vec::new().into(), syntax)
    }

    fn over(text: Cow<'p, [u8]>, syntax: Syntax) -> Self {
        let builder = Builder::new(Tree::new(text, syntax.encoding), syntax.xml);
        Self { builder, position: 0, text_start: 0, text: None, escape: ScriptEscape::None, retry_at: 0 }
    }

    /// Reads one run of text or one piece of markup. `bytes` are the page from `offset` on, which is no later
    /// than what is unfinished, and are its `last` if it ends with them. False once they are used up.
    pub fn step(&mut self, offset: usize, bytes: &[u8], last: bool) -> Result<bool, TooComplex> {
        self.read::<false>(offset, bytes, last)
    }

    pub fn into_tree(self) -> Tree<'p> {
        self.builder.tree
    }

    pub fn tree(&mut self) -> &mut Tree<'p> {
        &mut self.builder.tree
    }

    /// Where the nodes that are not yet complete begin.
    pub fn unfinished_from(&self) -> usize {
        self.text_start
    }

    /// The element that the unfinished text is in, and how far that text is known to reach.
    pub fn unfinished_text(&self) -> Option<(NodeId, usize)> {
        Some((self.builder.tree[self.text?].parent?, self.position))
    }

    /// The nodes that the parser may yet add to.
    pub fn open_nodes(&self) -> Vec<NodeId> {
        self.builder.open_nodes().chain(self.text).collect()
    }

    #[inline(always)]
    fn read<const WHOLE: bool>(
        &mut self,
        offset: usize,
        bytes: &[u8],
        last: bool,
    ) -> Result<bool, TooComplex> {
        let length = offset + bytes.len();
        u32::try_from(length).map_err(|_| TooComplex)?;
        if self.position == 0 && bytes.starts_with("\u{feff}".as_bytes()) {
            (self.position, self.text_start) = (3, 3);
        }
        let from = self.position - offset;
        let text_end = match self.builder.raw_element() {
            None => tokenizer::text_end(bytes, from),
            Some(element) if element.is(Name::PLAINTEXT) => TextEnd::Unknown(bytes.len()),
            Some(element) => {
                tokenizer::raw_text_end(bytes, from, element.name().as_bytes(), &mut self.escape)
            }
        };
        // For a whole page, text and the markup after it make one step.
        if let TextEnd::Markup(at) = text_end
            && offset + at > self.text_start
        {
            self.position = offset + self.end_text(offset, bytes, at);
            self.text_start = self.position;
            if !WHOLE {
                return Ok(true);
            }
        }
        let end = match text_end {
            TextEnd::Markup(_) if length < self.retry_at && !last => return Ok(false),
            TextEnd::Markup(at) => match self.markup(offset, bytes, at)? {
                Some(end) => end,
                None if last => self.cut_off(offset, bytes, at),
                None => {
                    let held = bytes.len() - at;
                    self.retry_at = if held > LONG_MARKUP_BYTES { length + held / 4 } else { 0 };
                    return Ok(false);
                }
            },
            TextEnd::Unknown(at) if !last => return Ok(self.continue_text(offset, bytes, from..at)),
            TextEnd::Unknown(_) if length > self.text_start => self.end_text(offset, bytes, bytes.len()),
            TextEnd::Unknown(_) => {
                self.builder.end_page(length);
                return Ok(false);
            }
        };
        (self.position, self.text_start) = (offset + end, offset + end);
        self.builder.tree.check_budget(self.position).map(|()| true)
    }

    /// Notes more of a text that goes on. True if that made nodes.
    fn continue_text(&mut self, offset: usize, bytes: &[u8], read: Range<usize>) -> bool {
        self.position = offset + read.end;
        if self.text.is_some() || bytes[read].trim_ascii_start().is_empty() {
            return false;
        }
        // Blank text goes elsewhere than words do, and a reference may be either.
        if !bytes[self.text_start - offset..].trim_ascii_start().starts_with(b"&") {
            self.text = self.builder.text(self.text_start..self.text_start, || false);
        }
        self.text.is_some()
    }

    #[inline(always)]
    fn end_text(&mut self, offset: usize, bytes: &[u8], end: usize) -> usize {
        let source = self.text_start..offset + end;
        if let Some(id) = self.text.take() {
            self.builder.tree[id].set_source(source);
            self.builder.tree.fresh.push(id);
            return end;
        }
        let (text, encoding) = (&bytes[source.start - offset..end], self.builder.tree.encoding);
        let is_blank = || match text.trim_ascii_start() {
            [b'&', ..] => decode_text(text, encoding).trim_ascii().is_empty(),
            rest => rest.is_empty(),
        };
        if !(self.builder.newline_dropped_at == source.start && matches!(text, b"\n" | b"\r" | b"\r\n"))
            && let Some(id) = self.builder.text(source, is_blank)
        {
            self.builder.tree.fresh.push(id);
        }
        end
    }

    /// Reads the markup that opens at `start`, and gives its end.
    #[inline(always)]
    fn markup(&mut self, offset: usize, bytes: &[u8], start: usize) -> Result<Option<usize>, TooComplex> {
        match bytes[start + 1..] {
            [b'/', letter, ..] if letter.is_ascii_alphabetic() => Ok(self.end_tag(offset, bytes, start)),
            [b'/' | b'!' | b'?', ..] => Ok(self.declaration(offset, bytes, start)),
            _ => self.start_tag(offset, bytes, start),
        }
    }

    #[inline(always)]
    fn start_tag(&mut self, offset: usize, bytes: &[u8], start: usize) -> Result<Option<usize>, TooComplex> {
        let Some(name_end) = tokenizer::name_end(bytes, start) else { return Ok(None) };
        let tree = &mut self.builder.tree;
        let (attributes, first) = (&mut tree.attributes, place_of_tag(&tree.text, start));
        let (known, mut attribute_names) = (attributes.len(), 0);
        let moved = |range: Range<usize>| narrow(range.start - start + first..range.end - start + first);
        let found = tokenizer::attributes(
            bytes,
            name_end,
            #[inline(always)]
            |name, value| {
                attribute_names |= name_bit(&bytes[name.clone()]);
                if attributes.len() - known <= MAX_ATTRIBUTES {
                    attributes.push(Attribute {
                        name: moved(name),
                        value: moved(value),
                        decoded: OnceCell::new(),
                    });
                }
            },
        );
        let Some(TagEnd { end, self_closing }) = found else {
            attributes.truncate(known);
            return Ok(None);
        };
        let attributes = narrow(known..attributes.len());
        if widen(attributes).len() > MAX_ATTRIBUTES {
            return Err(TooComplex);
        } else if let Cow::Owned(text) = &mut tree.text {
            text.extend_from_slice(&bytes[start..end]);
        }
        let name = tree.names.intern(&bytes[start + 1..], name_end - start - 1);
        self.builder.start_tag(
            Tag { self_closing, attributes, attribute_names, ..Tag::named(name) },
            offset + start..offset + end,
        );
        Ok(Some(end))
    }

    #[inline(always)]
    fn end_tag(&mut self, offset: usize, bytes: &[u8], start: usize) -> Option<usize> {
        let name_end = tokenizer::name_end(bytes, start)?;
        let mut end = name_end + 1;
        if bytes[name_end] != b'>' {
            let mut says_more = false;
            end = tokenizer::attributes(bytes, name_end, |_, _| says_more = true)?.end;
            if says_more {
                self.builder.aside(Kind::Ignored, offset + start..offset + end);
            }
        }
        let name = self.builder.tree.names.intern(&bytes[start + 2..], name_end - start - 2);
        self.builder.end_tag(name, offset + start);
        self.escape = ScriptEscape::None;
        Some(end)
    }

    /// A comment, a doctype, a CDATA section, or what a browser takes for a comment.
    fn declaration(&mut self, offset: usize, bytes: &[u8], start: usize) -> Option<usize> {
        let markup = &bytes[start..];
        let is_section = markup.starts_with(b"<![CDATA[") && self.builder.reads_sections();
        let end = match markup {
            [_, b'!', b'-', b'-', ..] => tokenizer::comment_end(bytes, start)?,
            _ if is_section => start + memmem::find(markup, b"]]>")? + 3,
            _ => start + memchr(b'>', markup)? + 1,
        };
        let source = offset + start..offset + end;
        match bytes[start..end].split_at_checked("<!doctype".len()) {
            Some((opening, doctype)) if opening.eq_ignore_ascii_case(b"<!doctype") => {
                self.builder.doctype(&doctype[..doctype.len() - 1], source);
            }
            _ if is_section => return Some(self.end_text(offset, bytes, end)),
            _ if markup.starts_with(b"</>") => {}
            _ => self.builder.aside(Kind::Comment, source),
        }
        Some(end)
    }

    /// What is left of a tag counts as text, so that it can be withheld.
    #[cold]
    fn cut_off(&mut self, offset: usize, bytes: &[u8], start: usize) -> usize {
        if matches!(bytes[start + 1], b'!' | b'?') {
            self.builder.aside(Kind::Comment, offset + start..offset + bytes.len());
            return bytes.len();
        }
        self.end_text(offset, bytes, bytes.len())
    }
}

/// Where in a tree's text the tag will be that opens at `start`.
#[expect(clippy::ptr_arg, reason = "the answer depends on the variant")]
fn place_of_tag(text: &Cow<[u8]>, start: usize) -> usize {
    if let Cow::Owned(copies) = text { copies.len() } else { start }
}
