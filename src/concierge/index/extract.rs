//! An agent's copy of a page as passages to quote, and the links that lead on from it.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::page::{Document, DocumentElement, DocumentNode, is_marked_as_action};
use crate::policy::{Policy, Verb};

#[derive(Debug, Default)]
pub struct PageText {
    pub title: String,
    pub sections: Vec<Section>,
}

#[derive(Debug, Default)]
pub struct Section {
    pub heading: String,
    pub place: SectionPlace,
    pub passages: Vec<String>,
}

/// What is stored of a section besides its words.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct SectionPlace {
    /// The id that a link can point to.
    pub anchor: Option<String>,
    pub passages: usize,
}

impl PageText {
    /// Of a page with a `<main>` only that is taken, unless `whole`: the rest is the same on every page.
    pub fn of(document: &Document, whole: bool) -> Self {
        let only_main = !whole && document.elements().any(is_main);
        let mut reader = TextReader::default();
        let mut open =
            vec![InheritedState { skipped: false, in_main: !only_main, in_link: false, is_block: true }];
        for (node, depth) in document.nodes() {
            if open.drain(depth.min(open.len())..).any(|closed| closed.is_block) {
                reader.end_block();
            }
            let Some(&around) = open.last() else { break };
            match node {
                DocumentNode::Text(text) if around.is_read() => reader.add(&text, around.in_link),
                DocumentNode::Text(_) => {}
                DocumentNode::Element(element) => {
                    let own = around.child(element);
                    if own.is_block {
                        reader.end_block();
                    }
                    reader.enter(element, own.is_read());
                    open.push(own);
                }
            }
        }
        reader.end_block();
        let title = document.elements().find(|element| element.name() == "title");
        let title = tidy(&title.map(|title| title.text().collect::<String>()).unwrap_or_default());
        let mut sections = reader.sections;
        sections.iter_mut().for_each(|section| section.place.passages = section.passages.len());
        Self { title: title[..title.floor_char_boundary(MAX_HEADING_BYTES)].to_owned(), sections }
    }

    pub fn is_empty(&self) -> bool {
        self.sections.iter().all(|section| section.passages.is_empty())
    }
}

/// What an element's descendants inherit.
#[derive(Clone, Copy)]
struct InheritedState {
    skipped: bool,
    in_main: bool,
    in_link: bool,
    is_block: bool,
}

impl InheritedState {
    fn child(self, element: DocumentElement<'_>) -> Self {
        let is_hidden = element.attr("hidden").is_some_and(|how| how != "until-found")
            || element.attr("aria-hidden") == Some("true")
            || element.attr("data-nosnippet").is_some()
            || element.attr("style").is_some_and(|style| style.replace(' ', "").contains("display:none"));
        let is_unread = is_one_of(element, UNREAD) || element.attr("role") == Some("navigation");
        Self {
            skipped: self.skipped || is_hidden || is_unread,
            in_main: self.in_main || is_main(element),
            in_link: self.in_link || element.name() == "a" && element.attr("href").is_some(),
            is_block: is_one_of(element, BLOCKS) || is_one_of(element, HEADINGS),
        }
    }

    fn is_read(self) -> bool {
        self.in_main && !self.skipped
    }
}

#[derive(Default)]
struct TextReader {
    sections: Vec<Section>,
    block: String,
    /// Whether the block says anything outside links. One that does not is a menu or a teaser.
    has_prose: bool,
    /// Set while the block is a heading.
    heading: Option<SectionPlace>,
    bytes: usize,
}

impl TextReader {
    fn enter(&mut self, element: DocumentElement<'_>, is_read: bool) {
        if is_read && is_one_of(element, HEADINGS) {
            self.heading = Some(SectionPlace::default());
        }
        if is_read && element.name() == "footer" {
            self.sections.push(Section::default());
        }
        if let Some(place) = self.heading.as_mut().filter(|place| place.anchor.is_none()) {
            place.anchor = element.attr("id").filter(|id| id.len() <= MAX_HEADING_BYTES).map(str::to_owned);
        }
        if is_one_of(element, "br td th label") {
            self.block.push(' ');
        }
    }

    fn add(&mut self, text: &str, in_link: bool) {
        self.has_prose |= !in_link && text.contains(char::is_alphanumeric);
        self.block.push_str(text);
    }

    fn end_block(&mut self) {
        let (text, has_prose) = (tidy(&std::mem::take(&mut self.block)), std::mem::take(&mut self.has_prose));
        let heading = self.heading.take();
        self.bytes += text.len();
        if text.is_empty() || self.bytes - text.len() > MAX_TEXT_BYTES {
            return;
        }
        if let Some(place) = heading.filter(|_| text.len() <= MAX_HEADING_BYTES) {
            self.sections.push(Section { heading: text, place, passages: Vec::new() });
        } else if has_prose {
            if self.sections.is_empty() {
                self.sections.push(Section::default());
            }
            let text = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
            self.sections.last_mut().into_iter().for_each(|section| section.append(text));
        }
    }
}

impl Section {
    /// Joins short blocks, such as a price and its description, and cuts long ones after a sentence.
    fn append(&mut self, mut text: &str) {
        while !text.is_empty() {
            let head = &text[..text.floor_char_boundary(MAX_PASSAGE_BYTES)];
            let after = |mark: &str| head.rfind(mark).map(|at| at + mark.len());
            let cut = [". ", "。", " "].into_iter().find_map(after).filter(|_| head.len() < text.len());
            let (piece, rest) = text.split_at(cut.unwrap_or(head.len()));
            match self.passages.last_mut().filter(|last| last.len() < MIN_PASSAGE_BYTES) {
                Some(last) => last.extend([" ", piece.trim_end()]),
                None => self.passages.push(piece.trim_end().to_owned()),
            }
            text = rest;
        }
    }
}

/// Each link's target, and whether an agent may follow it freely. A rule on every link has no say, since
/// an agent may still ask for the URL.
pub fn links(document: &Document, page: &Url, policy: &Policy) -> Vec<(Url, bool)> {
    let base =
        document.elements().find(|element| element.name() == "base").and_then(|base| base.attr("href"));
    let base = base.and_then(|base| page.join(base).ok()).unwrap_or(page.clone());
    let mut links = Vec::new();
    document.cascade(policy, |element, _, decisions| {
        let target = match element.name() {
            "a" | "area" => element.attr("href"),
            "iframe" | "frame" => element.attr("src"),
            _ => None,
        };
        let Some(url) = target.and_then(|target| base.join(target).ok()) else { return };
        let follow = decisions[Verb::FollowLink].with_click(policy, &decisions[Verb::ClickElement]);
        let mut restricting =
            follow.rule.filter(|_| !follow.allowed).into_iter().chain(follow.modifiers.iter().copied());
        let is_free = restricting.all(|rule| policy.is_page_wide(rule))
            && !element.attr("rel").is_some_and(|rel| rel.contains("nofollow"))
            && !is_marked_as_action(element);
        links.push((url, is_free));
    });
    links
}

/// What the page's `<meta name="robots">` says, in lower case.
pub fn robots_directives(document: &Document) -> String {
    let is_for_robots = |meta: &DocumentElement<'_>| {
        meta.attr("name").is_some_and(|name| name.eq_ignore_ascii_case("robots"))
    };
    let metas = document.elements().filter(|element| element.name() == "meta").filter(is_for_robots);
    metas.filter_map(|meta| meta.attr("content")).collect::<Vec<_>>().join(",").to_ascii_lowercase()
}

fn is_main(element: DocumentElement<'_>) -> bool {
    element.name() == "main" || element.attr("role") == Some("main")
}

fn is_one_of(element: DocumentElement<'_>, names: &str) -> bool {
    names.split(' ').any(|name| name == element.name())
}

/// One line, without the control characters that the index uses as marks.
fn tidy(text: &str) -> String {
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

const UNREAD: &str = "head nav script style svg select button textarea iframe noembed noframes title dialog";
const HEADINGS: &str = "h1 h2 h3 h4 h5 h6";
const BLOCKS: &str = "p div li tr dt dd pre blockquote section article aside main header footer address figure \
    figcaption caption summary details form fieldset table ul ol dl hr";

const MIN_PASSAGE_BYTES: usize = 200;
const MAX_PASSAGE_BYTES: usize = 800;
const MAX_HEADING_BYTES: usize = 400;
const MAX_TEXT_BYTES: usize = 256 << 10;
