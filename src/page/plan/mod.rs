//! Runs the cascade over a tree, and says which bytes change and which elements are learned.

mod learning;
mod passages;
mod tagging;
mod verdicts;
mod withholding;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use encoding_rs::Encoding;
use html5ever::local_name;

use super::bounds::{self, Landmark};
use super::edit::{Edit, Window};
use super::lexer::{self, Lexer};
use super::tree::{ElementRef, Kind, NodeId, Tag, Tree};
use super::{Format, PageError, Recipe, Rewriter, Withhold};
use crate::action::elements::PageElements;
use crate::policy::{Element, PageMatcher, RuleId, Verb};
use learning::{HiddenInput, Learner};
use passages::Passages;
pub use passages::letters;
use verdicts::{Reading, Verdict, Verdicts};
use withholding::TextFate;

/// What is to be done with a whole page.
#[derive(Debug, Default)]
pub(super) struct Plan {
    /// In source order.
    pub edits: Vec<Edit>,
    pub elements: PageElements,
    pub narrow_reads: Vec<RuleId>,
    pub withheld: bool,
    /// The page's markup, in order.
    pub landmarks: Vec<Landmark>,
    /// Where the texts and comments begin that were read or removed, in order.
    pub consulted: Vec<usize>,
    pub hidden_inputs: Vec<HiddenInput>,
    distinct_cases: usize,
}

impl Plan {
    /// Roughly the bytes it takes in memory.
    pub fn weight(&self) -> usize {
        let lists =
            self.landmarks.capacity() * size_of::<Landmark>() + self.edits.capacity() * size_of::<Edit>();
        lists + size_of_val(&*self.consulted) + self.elements.weight() + self.distinct_cases * BYTES_PER_CASE
    }
}

/// An element's decisions and tags, which every element like it shares.
const BYTES_PER_CASE: usize = 1024;

pub(super) struct Planner<'r> {
    rewriter: &'r Rewriter,
    encoding: &'static Encoding,
    xhtml: bool,
    markdown: bool,
    pub verdicts: Verdicts<'r>,
    pub learner: Learner<'r>,
    /// Whether any text can be withheld, and so be repeated in a script.
    watch_scripts: bool,
    passages: Passages,
    /// Inline scripts that are kept unless they repeat a passage.
    pub undecided_scripts: Vec<Range<usize>>,
    pub edits: Vec<Edit>,
    pub narrow_reads: Vec<RuleId>,
    pub consulted: Vec<usize>,
    lexer: Option<Lexer>,
    linked: bool,
    withheld: bool,
}

impl<'r> Planner<'r> {
    pub fn new(
        rewriter: &'r Rewriter,
        matcher: PageMatcher<'r>,
        recipe: &Recipe<'r>,
        encoding: &'static Encoding,
    ) -> Self {
        Self {
            rewriter,
            encoding,
            xhtml: recipe.is_xhtml(),
            markdown: recipe.format == Format::Markdown,
            watch_scripts: rewriter.can_withhold(matcher.rules(), recipe.withhold, &[Verb::ReadContent]),
            verdicts: Verdicts::new(rewriter, matcher, recipe.withhold),
            learner: Learner::new(&rewriter.interest, encoding),
            passages: Passages::default(),
            undecided_scripts: Vec::new(),
            edits: Vec::new(),
            narrow_reads: Vec::new(),
            consulted: Vec::new(),
            lexer: None,
            linked: false,
            withheld: false,
        }
    }

    /// Plans for a whole page.
    pub fn plan(mut self, mut tree: Tree, page: &[u8]) -> Result<Plan, PageError> {
        self.visit_fresh(&mut tree, Window::whole(page))?;
        let landmarks = std::mem::take(&mut tree.landmarks);
        drop(tree);
        self.decide_scripts(Window::whole(page), true);
        self.sort_edits();
        self.consulted.sort_unstable();
        Ok(Plan {
            elements: self.learner.take(|_| false),
            edits: self.edits,
            narrow_reads: self.narrow_reads,
            withheld: self.withheld,
            landmarks,
            distinct_cases: self.verdicts.len(),
            consulted: self.consulted,
            hidden_inputs: self.learner.hidden_inputs,
        })
    }

    pub fn visit_fresh(&mut self, tree: &mut Tree, page: Window) -> Result<(), PageError> {
        let mut fresh = std::mem::take(&mut tree.fresh);
        self.verdicts.refresh(tree, &fresh);
        // A control may come before the form that `form=` ties it to.
        for form in fresh.iter().filter_map(|&id| tree.element(id)).filter(|e| e.tag.is(&local_name!("form")))
        {
            let verdict = self.verdicts.of(tree, form.id);
            if !self.verdicts[verdict].inert {
                self.learner.add_form(form, &self.verdicts[verdict].decisions);
            }
        }
        for &id in &fresh {
            let node = &tree[id];
            match (&node.kind, node.parent) {
                (Kind::Element(tag), _) => self.element(ElementRef { tree, id, tag }, page),
                (Kind::PlainLink, Some(parent)) => {
                    let verdict = self.verdicts.of(tree, parent);
                    if !self.verdicts[verdict].inert && !tree.is(parent, &local_name!("template")) {
                        let href = lexer::decode_value(page.get(node.source.clone()), self.encoding);
                        self.learner.add_link(href, None, &self.verdicts[verdict].decisions);
                    }
                }
                (Kind::Text, Some(parent)) => self.text(tree, parent, node.source.clone(), page),
                (Kind::Comment | Kind::Stray(_), Some(parent)) => self.aside(tree, parent, id, page),
                _ => {}
            }
            tree.check_budget(page.end())?;
        }
        fresh.clear();
        tree.fresh = fresh;
        Ok(())
    }

    /// Whether text in `parent` is sent on without being read.
    pub fn passes_text(&mut self, tree: &Tree, parent: NodeId) -> bool {
        self.fate(tree, parent) == TextFate::Kept && !self.learner.reads_text(tree, parent)
    }

    /// Empties the undecided scripts that repeat a withheld passage. Unless the page is `complete`, so
    /// that every passage is known, it also empties those that hold any prose.
    pub fn decide_scripts(&mut self, page: Window, complete: bool) {
        for script in std::mem::take(&mut self.undecided_scripts) {
            self.consulted.extend((!self.passages.is_empty()).then_some(script.start));
            let text = || self.decode(page, script.clone());
            let repeats = !self.passages.is_empty() && self.passages.found_in(&text());
            if repeats || !complete && passages::holds_prose(&text()) {
                self.edits.push(Edit::remove(script));
            }
        }
    }

    pub fn sort_edits(&mut self) {
        self.edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    }

    fn element(&mut self, element: ElementRef, page: Window) {
        let (tag, source) = (element.tag, element.tree[element.id].source.clone());
        let id = self.verdicts.of(element.tree, element.id);
        let verdict = &self.verdicts[id];
        let (content, metadata, inert) = (verdict.content, verdict.metadata, verdict.inert);
        let describes_page = withholding::is_metadata(tag);
        self.withheld |= content != Reading::Served || describes_page && metadata != Reading::Served;
        for &rule in verdict.charges(describes_page) {
            if let Err(place) = self.narrow_reads.binary_search(&rule) {
                self.narrow_reads.insert(place, rule);
            }
        }

        let tags = if inert { None } else { self.tags(element, id) };
        if source.is_empty() {
            // An implied element is written out. A reopened one has the tags of its original.
            let implied = matches!(&*tag.name, "html" | "head" | "body" | "tbody" | "tr" | "colgroup" | "p");
            if let Some(tags) = tags.filter(|_| implied) {
                self.edits.push(Edit::insert(source.start, format!("<{}{tags}>", tag.name)));
            }
        } else {
            let tools = self.verdicts.revoked_tools(element, &self.learner);
            let unlinked = self.markdown && !self.verdicts.may_follow(id, tag);
            self.remove_attributes(tag, &source, page, |name, value| {
                tools.contains(&name)
                    || unlinked && name == "href"
                    || withholding::drops_attribute(tag, name, value, content, metadata)
            });
            if let Some(tags) = tags {
                self.edits
                    .push(Edit::insert(source.start + attribute_slot(page.get(source.clone()), tag), tags));
            }
            if !inert {
                self.learner.add(element, &self.verdicts[id].decisions);
            }
        }
        if tag.is(&local_name!("head")) && !std::mem::replace(&mut self.linked, true) {
            let links = &self.rewriter.head_links;
            let links = if self.xhtml { links.replace("\">", "\"/>").into() } else { Arc::clone(links) };
            if !tag.self_closing || !self.xhtml {
                self.edits.push(Edit::insert(source.end, links));
            }
        }
    }

    fn tags(&mut self, element: ElementRef, id: verdicts::VerdictId) -> Option<Arc<str>> {
        let tied_form = element.tag.is_control().then(|| self.learner.form_by_id(element.attribute("form")?));
        self.verdicts.tags(id, element.tag, tied_form.flatten())
    }

    fn text(&mut self, tree: &Tree, parent: NodeId, source: Range<usize>, page: Window) {
        let (is_value, fate) = (self.learner.reads_text(tree, parent), self.fate(tree, parent));
        if is_value || matches!(fate, TextFate::Removed | TextFate::Withheld) {
            self.consulted.push(source.start);
        }
        if is_value {
            let text = lexer::normalise(self.decode(page, source.clone()));
            self.learner.add_text(&htmlize::unescape(text));
        }
        match fate {
            TextFate::Kept => {}
            TextFate::KeptUnlessRepeating => self.undecided_scripts.push(source),
            TextFate::Removed => self.edits.push(Edit::remove(source)),
            TextFate::Withheld => {
                self.passages.add(&self.decode(page, source.clone()));
                self.edits.push(Edit::remove(source));
            }
        }
    }

    /// A comment, or a tag that makes no element.
    fn aside(&mut self, tree: &Tree, parent: NodeId, id: NodeId, page: Window) {
        let verdict = self.verdicts.of(tree, parent);
        let Verdict { content, metadata, .. } = self.verdicts[verdict];
        let node = &tree[id];
        if let Kind::Stray(tag) = &node.kind {
            self.remove_attributes(tag, &node.source, page, |name, value| {
                withholding::drops_attribute(tag, name, value, content, metadata)
            });
        } else if content != Reading::Served && parent != NodeId::DOCUMENT {
            self.consulted.push(node.source.start);
            self.edits.push(Edit::remove(node.source.clone()));
        }
    }

    fn fate(&mut self, tree: &Tree, parent: NodeId) -> TextFate {
        let Some(element) = tree.element(parent) else { return TextFate::Kept };
        let verdict = self.verdicts.of(tree, parent);
        match withholding::text_fate(element.tag, &self.verdicts[verdict]) {
            TextFate::KeptUnlessRepeating if !self.watch_scripts => TextFate::Kept,
            fate => fate,
        }
    }

    /// Removes the attributes that `drops` picks by name and value, and any that pose as our tags.
    fn remove_attributes(
        &mut self,
        tag: &Tag,
        source: &Range<usize>,
        page: Window,
        drops: impl Fn(&str, &str) -> bool,
    ) {
        let drops = |name: &str, value: &str| tagging::NAMES.contains(&name) || drops(name, value);
        if !tag.attributes.iter().any(|(name, value)| drops(name, value)) {
            return;
        }
        let bytes = page.get(source.clone());
        let name_end = bounds::name_end(bytes, 0);
        let at = |offset: usize| source.start + offset;
        let Some(lexed) = self.lexer.get_or_insert_with(Lexer::new).read(bytes, name_end) else {
            return self.edits.push(Edit::remove(at(name_end)..source.end - 1));
        };
        for attribute in &lexed.attributes {
            let name = String::from_utf8_lossy(&bytes[attribute.name.clone()]).to_ascii_lowercase();
            if drops(&name, &attribute.decode(bytes, self.encoding)) {
                let extent = attribute.extent(bytes);
                // The space before it goes too, unless its neighbours would then run together.
                let spaced = |byte: &u8| byte.is_ascii_whitespace() || *byte == b'>';
                let before = &bytes[..extent.start];
                let after_value = before.trim_ascii_end().ends_with(b"\"");
                let tidy = after_value || bytes.get(extent.end).is_some_and(spaced);
                let start = if tidy { before.trim_ascii_end().len() } else { extent.start };
                self.edits.push(Edit::remove(at(start)..at(extent.end)));
            }
        }
    }

    fn decode<'p>(&self, page: Window<'p>, range: Range<usize>) -> Cow<'p, str> {
        self.encoding.decode_without_bom_handling(page.get(range)).0
    }
}

/// Whether an attribute has a say in a plan other than through selectors and withholding.
pub(super) fn reads_attribute(element: &str, attribute: &str) -> bool {
    match element {
        "a" | "area" | "base" => matches!(attribute, "href" | "xlink:href" | "rel" | "download"),
        "form" => matches!(attribute, "id" | "action" | "method") || attribute.starts_with("tool"),
        "button" | "input" | "optgroup" | "option" | "select" | "textarea" => matches!(
            attribute,
            "checked"
                | "disabled"
                | "form"
                | "formaction"
                | "formmethod"
                | "max"
                | "min"
                | "multiple"
                | "name"
                | "selected"
                | "size"
                | "step"
                | "type"
                | "value"
        ),
        "audio" | "source" | "video" => attribute == "src",
        "script" => attribute == "type",
        "meta" => attribute == "name",
        "annotation-xml" => attribute == "encoding",
        _ => false,
    }
}

/// Where in a start tag attributes can be added: after the last, unless that one awaits its value.
fn attribute_slot(source: &[u8], tag: &Tag) -> usize {
    let closing = if tag.self_closing { "/>" } else { ">" };
    let open = source[..source.len().saturating_sub(closing.len())].trim_ascii_end();
    if open.ends_with(b"=") { bounds::name_end(source, 0) } else { open.len() }
}

impl Withhold<'_> {
    /// Whether what this rule allows is withheld for now.
    fn suspends(self, rule: RuleId, rewriter: &Rewriter) -> bool {
        let Self::Denied { spent } = self else { return false };
        rewriter.is_narrow(rule)
            && (rewriter.policy[rule].modifiers.human_in_the_loop || spent.contains(&rule))
    }

    /// Whether anything can be withheld through this rule, if it is about reading.
    pub(super) fn applies_to(self, rule: RuleId, rewriter: &Rewriter) -> bool {
        matches!(self, Self::Denied { .. })
            && (!rewriter.policy[rule].allowed || self.suspends(rule, rewriter))
    }
}
