//! Runs the cascade over a tree, and says which bytes change and which elements are learned.

mod controls;
mod learning;
mod nodes;
mod repeats;
mod tagging;
mod values;
mod verdicts;
mod withholding;

use encoding_rs::Encoding;

use super::edit::{Edit, Window};
use super::lexer::Lexer;
use super::rules::PageRules;
use super::{PageError, PageFormat, RewriteOptions, Withhold};
use crate::action::elements::PageElements;
use crate::data::Passages;
use crate::dom::{self, Kind, Name, NodeId, Parser, Syntax, Tree};
use crate::policy::{PageMatcher, RuleId, Verb};
use learning::Learner;
use repeats::Repeats;
use verdicts::Verdicts;
use withholding::TextFate;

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
    /// The text that was withheld.
    pub passages: Passages,
}

impl Plan {
    /// Adds all but the edits of the plan for a part of the page.
    pub fn absorb(&mut self, part: Self) {
        self.elements.links.extend(part.elements.links);
        self.elements.forms.extend(part.elements.forms);
        self.elements.media.extend(part.elements.media);
        self.withheld |= part.withheld;
        nodes::note(&mut self.narrow_reads, part.narrow_reads);
        nodes::note(&mut self.withheld_by, part.withheld_by);
    }
}

pub(super) struct Planner<'r> {
    rules: &'r PageRules,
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
    /// Whether [`Self::follow`] may leave nodes fresh.
    pub waits_for_buttons: bool,
    tool_form: Option<NodeId>,
    lexer: Option<Lexer>,
    head: Head,
    withheld: bool,
    withheld_by: Vec<RuleId>,
}

/// How far the links that go in a document's head have got.
#[derive(Clone, Copy, PartialEq)]
enum Head {
    Awaited,
    /// Its content begins here, but the page may be a fragment.
    At(usize),
    Done,
}

impl<'r> Planner<'r> {
    pub fn new(
        rules: &'r PageRules,
        matcher: PageMatcher<'r>,
        options: &RewriteOptions<'r>,
        encoding: &'static Encoding,
    ) -> Self {
        Self {
            rules,
            encoding,
            xhtml: options.is_xhtml(),
            markdown: options.format == PageFormat::Markdown,
            loads_guard: options.format == PageFormat::Html
                && matches!(options.withhold, Withhold::Denied { .. }),
            watch_repeats: rules.can_withhold(options.withhold, &[Verb::ReadContent]),
            verdicts: Verdicts::new(rules, matcher, options.withhold),
            learner: Learner::new(&rules.interest, encoding),
            passages: Passages::default(),
            repeats: Repeats::new(options.withhold),
            edits: Vec::new(),
            narrow_reads: Vec::new(),
            waits_for_buttons: false,
            tool_form: None,
            lexer: None,
            head: Head::Awaited,
            withheld: false,
            withheld_by: Vec::new(),
        }
    }

    /// Plans for a whole page, and gives its tree. If that is too large, and the selectors allow it, nodes are
    /// planned for and dropped as the parser finishes with them.
    pub fn plan(mut self, page: &[u8]) -> Result<(Plan, Option<Tree<'_>>), PageError> {
        let (syntax, window) = (Syntax { encoding: self.encoding, xml: self.xhtml }, Window::whole(page));
        let tree = dom::parse(page, syntax).ok();
        if let Some(tree) = &tree {
            self.visit(tree, window)?;
            self.passages.end_paragraph();
            if !self.passages.is_empty() {
                self.watch_markup(tree, &tree.fresh, window);
            }
        } else if self.verdicts.matcher.is_structural() {
            return Err(PageError::TooComplex);
        } else {
            let mut parser = Parser::new(syntax);
            for end in (PRUNE_EVERY_BYTES..page.len()).step_by(PRUNE_EVERY_BYTES).chain([page.len()]) {
                self.follow(&mut parser, Window::whole(&page[..end]), end == page.len())?;
                self.prune(&mut parser);
            }
        }
        self.finish(window);
        self.sort_edits();
        let Self { edits, narrow_reads, withheld, withheld_by, passages, mut learner, .. } = self;
        Ok((Plan { edits, elements: learner.take(), narrow_reads, withheld, withheld_by, passages }, tree))
    }

    /// Plans for each node as soon as the parser has made it. `last` says that the page ends with the window.
    pub fn follow(&mut self, parser: &mut Parser, page: Window, last: bool) -> Result<(), PageError> {
        loop {
            let has_more = parser.step(page.start, page.bytes, last)?;
            if self.waits_for_buttons && (has_more || !last) && self.is_in_tool_form(parser) {
                match has_more {
                    true => continue,
                    false => return Ok(()),
                }
            }
            let tree = parser.tree();
            self.visit(tree, page)?;
            if self.watch_repeats {
                self.watch_markup(tree, &tree.fresh, page);
            }
            tree.fresh.clear();
            if !has_more {
                return Ok(());
            }
        }
    }

    /// Which WebMCP tools a form keeps depends on its buttons, so it stays fresh until it has them all.
    fn is_in_tool_form(&mut self, parser: &mut Parser) -> bool {
        let tree = parser.tree();
        let latest = tree.fresh.last().and_then(|&id| tree.element(id));
        let opened = latest.filter(|form| form.is(Name::FORM) && form.has("toolname")).map(|form| form.id);
        self.tool_form = self.tool_form.or(opened).filter(|form| parser.open_nodes().contains(form));
        self.tool_form.is_some()
    }

    /// Lets go of what the parser has finished with, unless a selector may look back at it.
    pub fn prune(&mut self, parser: &mut Parser) {
        let open = parser.open_nodes();
        let tree = parser.tree();
        let open = tree.lineage_of(&open);
        self.learner.close(|id| !open[id.index()]);
        if !self.verdicts.matcher.is_structural() {
            tree.retain(&open);
        }
    }

    /// Settles all that was left open, now that the page has ended.
    pub fn finish(&mut self, page: Window) {
        self.learner.finish();
        self.mask_repeats(page);
    }

    /// Plans for the tree's fresh nodes.
    fn visit(&mut self, tree: &Tree, page: Window) -> Result<(), PageError> {
        self.verdicts.refresh(tree, &tree.fresh);
        // A control may come before the form that `form=` ties it to.
        for form in
            tree.fresh.iter().filter(|&&id| tree.is(id, Name::FORM)).filter_map(|&id| tree.element(id))
        {
            let verdict = self.verdicts.of(tree, form.id);
            if !self.verdicts[verdict].inert {
                self.learner.add_form(form, &self.verdicts[verdict].decisions);
            }
        }
        for &id in &tree.fresh {
            let (node, parent) = (&tree[id], tree[id].parent.unwrap_or(NodeId::DOCUMENT));
            if let Some(element) = tree.element(id) {
                self.element(element, page);
                tree.check_budget(page.end())?;
                if self.learner.is_full() {
                    return Err(PageError::TooComplex);
                }
            } else if node.kind == Kind::Text {
                self.text(tree, parent, node.source(), page);
            } else {
                self.aside(tree, parent, id, page);
            }
        }
        self.link_head(tree, page.end());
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
