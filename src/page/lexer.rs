//! Reads a start tag with lol_html, where there is no tree yet or its attributes are to be cut out.

use std::borrow::Cow;
use std::cell::{Ref, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::LazyLock;

use encoding_rs::Encoding;
use lol_html::html_content::Element;
use lol_html::{ElementContentHandlers, HtmlRewriter, Selector, Settings};

use crate::dom::decode_value;

pub(super) struct Lexer {
    /// `None` once it has failed, or stopped inside a tag.
    rewriter: Option<HtmlRewriter<'static, Discard>>,
    latest: Rc<RefCell<LexedTag>>,
    input: Vec<u8>,
}

type Discard = fn(&[u8]);

#[derive(Default)]
pub(super) struct LexedTag {
    pub end: usize,
    pub self_closing: bool,
    pub attributes: Vec<AttributeSource>,
    /// Where its name ends in the page.
    name_end: usize,
    complete: bool,
}

#[derive(Clone)]
pub(super) struct AttributeSource {
    pub name: Range<usize>,
    /// Without its quotes.
    pub value: Option<Range<usize>>,
}

impl Lexer {
    pub fn new() -> Self {
        let latest = Rc::new(RefCell::new(LexedTag::default()));
        let shared = Rc::clone(&latest);
        let handlers = ElementContentHandlers::default().element(move |element: &mut Element| {
            shared.borrow_mut().record(element);
            Ok(())
        });
        let rewriter = EVERY_ELEMENT.as_ref().map(|selector| {
            let settings =
                Settings::new().append_element_content_handler((Cow::Borrowed(selector), handlers));
            HtmlRewriter::new(settings, (|_| {}) as Discard)
        });
        Self { rewriter, latest, input: Vec::new() }
    }

    /// The start tag whose name ends at `name_end`. `None` if the page ends first.
    pub fn read(&mut self, page: &[u8], name_end: usize) -> Option<Ref<'_, LexedTag>> {
        let mut rewriter = self.rewriter.take();
        let mut latest = self.latest.borrow_mut();
        (latest.name_end, latest.complete) = (name_end, false);
        drop(latest);

        // Under a void element's name, no tag changes how the next is read.
        self.input.clear();
        self.input.extend_from_slice(NEUTRAL_NAME);
        let mut fed = name_end;
        while !self.latest.borrow().complete {
            let end = fed + memchr::memchr(b'>', page.get(fed..)?)? + 1;
            self.input.extend_from_slice(&page[fed..end]);
            rewriter.as_mut()?.write(&self.input).ok()?;
            self.input.clear();
            fed = end;
        }
        self.rewriter = rewriter;
        Some(self.latest.borrow())
    }
}

impl LexedTag {
    fn record(&mut self, element: &Element) {
        let source = element.source_location().bytes();
        let in_page = |offset: usize| offset - source.start - NEUTRAL_NAME.len() + self.name_end;
        let range = |range: Range<usize>| in_page(range.start)..in_page(range.end);
        self.attributes.clear();
        self.attributes.extend(element.attributes().iter().filter_map(|attribute| {
            let value = attribute.value_source_location().map(|value| value.bytes());
            // The empty value of `<a b=>` may be located anywhere.
            let value = value.filter(|value| value.start > source.start + NEUTRAL_NAME.len()).map(range);
            Some(AttributeSource { name: range(attribute.name_source_location()?.bytes()), value })
        }));
        (self.end, self.self_closing, self.complete) = (in_page(source.end), element.is_self_closing(), true);
    }
}

impl AttributeSource {
    /// In lower case.
    pub fn name<'p>(&self, page: &'p [u8]) -> Cow<'p, str> {
        let name = String::from_utf8_lossy(&page[self.name.clone()]);
        if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
            name.to_ascii_lowercase().into()
        } else {
            name
        }
    }

    pub fn decode<'p>(&self, page: &'p [u8], encoding: &'static Encoding) -> Cow<'p, str> {
        decode_value(self.value.clone().map_or(&[][..], |value| &page[value]), encoding)
    }

    /// What goes if it is removed: name, value and quotes, and the space before it unless its neighbours
    /// would then run together.
    pub fn extent(&self, page: &[u8]) -> Range<usize> {
        let end = match &self.value {
            Some(value) => value.end + usize::from(matches!(page[value.start - 1], b'"' | b'\'')),
            None => self.name.end,
        };
        let before = page[..self.name.start].trim_ascii_end();
        let spaced = page.get(end).is_some_and(|byte| byte.is_ascii_whitespace() || *byte == b'>');
        (if spaced || before.ends_with(b"\"") { before.len() } else { self.name.start })..end
    }
}

const NEUTRAL_NAME: &[u8] = b"<br";
static EVERY_ELEMENT: LazyLock<Option<Selector>> = LazyLock::new(|| "*".parse().ok());
