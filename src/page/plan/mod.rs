//! Runs the cascade over a tree, and says which bytes change and which elements are learned.

mod learning;
mod nodes;
mod repeats;
mod tagging;
mod values;
mod verdicts;
mod withholding;

use encoding_rs::Encoding;
use html5ever::local_name;

use super::bounds::Landmark;
use super::dom::{self, Parser};
use super::edit::{Edit, Window};
use super::lexer::{self, Lexer};
use super::tree::{ElementRef, Kind, NodeId, Tree};
use super::{PageError, PageFormat, RewriteOptions, Rewriter, Withhold};
use crate::action::elements::PageElements;
use crate::data::Passages;
use crate::policy::{PageMatcher, RuleId, Verb};
use learning::{HiddenInput, Learner};
use repeats::Repeats;
use verdicts::Verdicts;
use withholding::TextFate;

/// A page with more is parsed in steps where it can be.
const MAX_TAGS_AT_ONCE: usize = 60_000;
const PRUNE_EVERY_BYTES: usize = 64 << 10;

/// What is to be done with a whole page.
#[derive(Debug, Default)]
pub(super) struct Plan {
    /// In source order.
    pub edits: Vec<Edit>,
    pub elements: PageElements,
    pub narrow_reads: Vec<RuleId>,
    /// Whether any element is withheld, by a rule or otherwise.
    pub withheld: bool,
    pub withheld_by: Vec<RuleId>,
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
        let found = self.elements.weight();
        lists + size_of_val(&*self.consulted) + found + self.distinct_cases * BYTES_PER_CASE
    }
}

/// An element's decisions and tags, which every element like it shares.
const BYTES_PER_CASE: usize = 1024;

pub(super) struct Planner<'r> {
    rewriter: &'r Rewriter,
    encoding: &'static Encoding,
    xhtml: bool,
    markdown: bool,
    loads_guard: bool,
    verdicts: Verdicts<'r>,
    pub learner: Learner<'r>,
    /// Whether any text can be withheld, and so be repeated elsewhere.
    watch_repeats: bool,
    passages: Passages,
    pub repeats: Repeats<'r>,
    pub edits: Vec<Edit>,
    pub narrow_reads: Vec<RuleId>,
    consulted: Vec<usize>,
    lexer: Option<Lexer>,
    linked: bool,
    pruned: bool,
    withheld: bool,
    withheld_by: Vec<RuleId>,
}

impl<'r> Planner<'r> {
    pub fn new(
        rewriter: &'r Rewriter,
        matcher: PageMatcher<'r>,
        options: &RewriteOptions<'r>,
        encoding: &'static Encoding,
    ) -> Self {
        Self {
            rewriter,
            encoding,
            xhtml: options.is_xhtml(),
            markdown: options.format == PageFormat::Markdown,
            loads_guard: options.format == PageFormat::Html
                && matches!(options.withhold, Withhold::Denied { .. }),
            watch_repeats: rewriter.can_withhold(matcher.rules(), options.withhold, &[Verb::ReadContent]),
            verdicts: Verdicts::new(rewriter, matcher, options.withhold),
            learner: Learner::new(&rewriter.interest, encoding),
            passages: Passages::default(),
            repeats: Repeats::new(options.withhold),
            edits: Vec::new(),
            narrow_reads: Vec::new(),
            consulted: Vec::new(),
            lexer: None,
            linked: false,
            pruned: false,
            withheld: false,
            withheld_by: Vec::new(),
        }
    }

    /// Plans for a whole page with the full parser. If its tree would be very large, and the selectors allow
    /// it, nodes are planned for and dropped as the parser finishes with them.
    pub fn parse_and_plan(mut self, page: &[u8]) -> Result<Plan, PageError> {
        if self.verdicts.matcher.is_structural()
            || memchr::memchr_iter(b'<', page).count() <= MAX_TAGS_AT_ONCE
        {
            let tree = dom::parse(page, self.encoding, self.xhtml)?;
            return self.plan(tree, page);
        }
        let mut parser = Parser::new(self.encoding, self.xhtml);
        for end in
            (0..page.len()).step_by(PRUNE_EVERY_BYTES).map(|start| page.len().min(start + PRUNE_EVERY_BYTES))
        {
            self.follow(&mut parser, Window::whole(&page[..end]))?;
            self.prune(&parser, Window::whole(page));
        }
        self.plan(parser.finish(), page)
    }

    /// Plans for each node as soon as the parser has made it.
    pub fn follow(&mut self, parser: &mut Parser, page: Window) -> Result<(), PageError> {
        while parser.step(page)? {
            self.visit_fresh(&mut parser.tree(), page)?;
        }
        Ok(())
    }

    /// Lets go of what the parser has finished with, unless a selector may look back at it.
    pub fn prune(&mut self, parser: &Parser, page: Window) {
        let open = parser.open_nodes();
        let mut tree = parser.tree();
        let open = tree.lineage_of(&open);
        self.learner.close(|id| !open[id.index()]);
        if !self.verdicts.matcher.is_structural() {
            tree.retain(&open);
        }
        if self.watch_repeats {
            self.watch_markup(&tree.landmarks, page);
        }
        // Plans made in steps are not reused.
        tree.landmarks.clear();
        self.consulted.clear();
        self.learner.hidden_inputs.clear();
        self.pruned = true;
    }

    /// Plans for the rest of a whole page.
    pub fn plan(mut self, mut tree: Tree, page: &[u8]) -> Result<Plan, PageError> {
        self.finish(&mut tree, Window::whole(page))?;
        let landmarks = if self.pruned { Vec::new() } else { std::mem::take(&mut tree.landmarks) };
        drop(tree);
        self.sort_edits();
        self.consulted.sort_unstable();
        Ok(Plan {
            elements: self.learner.take(),
            edits: self.edits,
            narrow_reads: self.narrow_reads,
            withheld: self.withheld,
            withheld_by: self.withheld_by,
            landmarks,
            distinct_cases: self.verdicts.len(),
            consulted: self.consulted,
            hidden_inputs: self.learner.hidden_inputs,
        })
    }

    /// Settles all that was left open, now that the page has ended.
    pub fn finish(&mut self, tree: &mut Tree, page: Window) -> Result<(), PageError> {
        self.visit_fresh(tree, page)?;
        self.learner.close(|_| true);
        self.passages.end_paragraph();
        if !self.passages.is_empty() {
            self.watch_markup(&tree.landmarks, page);
        }
        self.mask_repeats(page);
        Ok(())
    }

    fn visit_fresh(&mut self, tree: &mut Tree, page: Window) -> Result<(), PageError> {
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
                (Kind::Comment | Kind::Ignored | Kind::Stray(_), Some(parent)) => {
                    self.aside(tree, parent, id, page)
                }
                _ => {}
            }
            tree.check_budget(page.end())?;
            if self.learner.is_full() {
                return Err(PageError::TooComplex);
            }
        }
        fresh.clear();
        tree.fresh = fresh;
        Ok(())
    }

    /// Whether text in `parent` is sent on without being read.
    pub fn passes_text(&mut self, tree: &Tree, parent: NodeId) -> bool {
        self.fate(tree, parent) == TextFate::Kept && !self.learner.reads_text(tree, parent)
    }

    pub fn sort_edits(&mut self) {
        self.edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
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
        "template" => attribute == "shadowrootmode",
        "annotation-xml" => attribute == "encoding",
        _ => false,
    }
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
