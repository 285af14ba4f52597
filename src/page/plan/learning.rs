//! Collects a page's links, forms and media.

use std::sync::Arc;

use encoding_rs::Encoding;
use foldhash::HashMap;

use super::controls::{control, is_tied, postback};
use crate::action::Interest;
use crate::action::elements::{Extent, FormControl, MediaSource, PageElements, PageForm, PageLink};
use crate::dom::{ElementRef, Name, NodeId, RawAttribute, Tree, scan};
use crate::policy::Decisions;

/// The most forms and controls in a page. All are kept, in case `form=` ties them together.
const MAX_REMEMBERED: usize = 100_000;
/// Links after this many in one page, or in one piece of a stream, are not learned.
const MAX_LINKS: usize = 200_000;

pub(in crate::page) struct Learner<'r> {
    interest: &'r Interest,
    found: PageElements,
    forms: Vec<FormState>,
    by_node: HashMap<NodeId, usize>,
    by_id: HashMap<String, usize>,
    /// Controls whose `form=` names a form that a stream has not reached.
    waiting: HashMap<String, Vec<FormControl>>,
    remembered: usize,
    /// The `<select>` or `<textarea>` whose content is being read.
    reading: Option<OpenControl>,
    /// Whether a link with these decisions is kept. Neighbouring links nearly always share theirs.
    last_link: Option<(Arc<Decisions>, bool)>,
    /// What the next elements that are taken will be, if the page has ended by then.
    extent_at_end: Extent,
}

struct FormState {
    form: PageForm,
    /// `None` once the form is closed, since the id may be given to another node.
    node: Option<NodeId>,
    start: usize,
    changed: bool,
}

struct OpenControl {
    node: NodeId,
    /// Among the forms, and among its controls.
    control: (usize, usize),
    /// `None` for a textarea.
    select: Option<Select>,
    /// The element whose text is the last served value.
    text_of: Option<NodeId>,
}

struct Select {
    multiple: bool,
    /// A drop-down list with no selected option sends its first.
    awaits_default: bool,
}

impl<'r> Learner<'r> {
    pub fn new(interest: &'r Interest, encoding: &'static Encoding) -> Self {
        Self {
            interest,
            found: PageElements { encoding: Some(encoding), ..PageElements::default() },
            forms: Vec::new(),
            by_node: HashMap::default(),
            by_id: HashMap::default(),
            waiting: HashMap::default(),
            remembered: 0,
            reading: None,
            last_link: None,
            extent_at_end: Extent::Whole,
        }
    }

    pub fn add_form(&mut self, element: ElementRef, decisions: &Arc<Decisions>) {
        let owned = |name| element.attr(name).map(str::to_owned);
        let id = owned("id").filter(|id| !id.is_empty());
        let controls = id.as_ref().and_then(|id| self.waiting.remove(id)).unwrap_or_default();
        if let Some(id) = &id {
            self.by_id.entry(id.clone()).or_insert(self.forms.len());
        }
        self.by_node.insert(element.id, self.forms.len());
        let decisions = Arc::clone(decisions);
        let form = PageForm { id, action: owned("action"), method: owned("method"), controls, decisions };
        let start = element.source().start;
        self.forms.push(FormState { form, node: Some(element.id), start, changed: true });
        self.remembered += 1;
    }

    /// The decisions of a control's form, if the control does not inherit them by being inside it.
    pub fn tied_form(&self, control: ElementRef) -> Option<&Decisions> {
        let owner = (control.is_control() && is_tied(control)).then(|| self.owner(control))??;
        Some(&self.forms[owner].form.decisions)
    }

    #[inline]
    pub fn add(&mut self, element: ElementRef, decisions: &Arc<Decisions>) {
        if element.local_name() == Name::A || element.is(Name::AREA) {
            self.add_link(element, decisions);
        } else if element.is(Name::BASE) && self.found.base.is_none() {
            self.found.base = element.attr("href").map(str::to_owned);
        } else if element.is_control() && self.interest.postbacks() {
            self.add_control(element, decisions);
        } else if element.is(Name::OPTION) {
            self.add_option(element);
        } else if self.interest.media && plays_media(element) {
            let source = element
                .attr("src")
                .map(|src| MediaSource { src: src.to_owned(), decisions: Arc::clone(decisions) });
            self.found.media.extend(source);
        }
    }

    fn add_link(&mut self, element: ElementRef, decisions: &Arc<Decisions>) {
        let interest = self.interest;
        let is_kept = match &self.last_link {
            Some((last, is_kept)) if Arc::ptr_eq(last, decisions) => *is_kept,
            _ => self.last_link.insert((decisions.clone(), interest.keeps_link(false, decisions))).1,
        };
        // A query may look like a form's fields, and a script may submit a form.
        let concerns_forms = |href: RawAttribute| {
            href.raw_value().starts_with(b"javascript:")
                || href.any_in_value(|block, _| scan::is(block, b'?'))
        };
        let is_wanted = is_kept
            || interest.links && element.has("download")
            || interest.forms && element.raw_attribute("href").is_some_and(concerns_forms);
        // A jump within the page requests nothing.
        let Some(href) =
            is_wanted.then(|| element.link_target()).flatten().filter(|href| !href.starts_with('#'))
        else {
            return;
        };
        if let Some(control) =
            href.strip_prefix("javascript:").and_then(|script| postback(script, element, decisions))
        {
            self.add_to_form(element, control);
        } else if self.found.links.len() < MAX_LINKS {
            let mut relations = element.attr("rel").unwrap_or_default().split_ascii_whitespace();
            self.found.links.push(PageLink {
                href: href.to_owned(),
                download: element.has("download"),
                user_generated: relations.any(|relation| relation.eq_ignore_ascii_case("ugc")),
                decisions: Arc::clone(decisions),
            });
        } else {
            self.extent_at_end = Extent::Piece;
        }
    }

    /// Whether text in `parent` is part of a control's value.
    #[inline]
    pub fn reads_text(&self, tree: &Tree, parent: NodeId) -> bool {
        let Some(holder) = self.reading.as_ref().and_then(|reading| reading.text_of) else { return false };
        parent == holder
            || tree.element(parent).is_some_and(|e| e.ancestors().any(|outer| outer.id == holder))
    }

    pub fn add_text(&mut self, text: &str) {
        let Some(OpenControl { control: (form, control), .. }) = self.reading else { return };
        if let Some(value) = self.forms[form].form.controls[control].served.last_mut() {
            value.push_str(text);
        }
    }

    /// Notes that the parser has finished with some nodes.
    pub fn close(&mut self, is_closed: impl Fn(NodeId) -> bool) {
        match &self.reading {
            Some(reading) if is_closed(reading.node) => self.end_reading(),
            Some(OpenControl { text_of: Some(holder), .. }) if is_closed(*holder) => self.end_value(),
            _ => {}
        }
        for state in &mut self.forms {
            state.node.take_if(|node| is_closed(*node));
        }
    }

    /// Notes that the page has ended.
    pub fn finish(&mut self) {
        self.close(|_| true);
        self.found.extent = self.extent_at_end;
    }

    /// Where the first form that is still open begins.
    pub fn open_form_start(&self) -> Option<usize> {
        self.forms.iter().find(|state| state.node.is_some()).map(|state| state.start)
    }

    /// What was found since the last call. A form is given once it is closed, and again if it gains a control.
    pub fn take(&mut self) -> PageElements {
        let mut forms = Vec::new();
        let being_read = self.reading.as_ref().map(|reading| reading.control.0);
        for (index, state) in self.forms.iter_mut().enumerate().filter(|(_, state)| state.node.is_none()) {
            if being_read != Some(index) && std::mem::take(&mut state.changed) && self.interest.postbacks() {
                forms.push(state.form.clone());
            }
        }
        let found = &mut self.found;
        let (links, media) = (std::mem::take(&mut found.links), std::mem::take(&mut found.media));
        let extent = std::mem::take(&mut found.extent);
        if self.extent_at_end == Extent::Whole {
            self.extent_at_end = Extent::LastPiece;
        }
        PageElements { base: found.base.clone(), encoding: found.encoding, links, forms, media, extent }
    }

    /// Whether the page has more forms and controls than may be kept.
    pub fn is_full(&self) -> bool {
        self.remembered > MAX_REMEMBERED
    }

    fn add_control(&mut self, element: ElementRef, decisions: &Arc<Decisions>) {
        self.end_reading();
        let Some(position) =
            control(element, decisions).and_then(|control| self.add_to_form(element, control))
        else {
            return;
        };
        if element.is(Name::TEXTAREA) {
            self.reading = Some(OpenControl {
                node: element.id,
                control: position,
                select: None,
                text_of: Some(element.id),
            });
        } else if element.is(Name::SELECT) {
            let multiple = element.has("multiple");
            let is_list =
                element.attr("size").and_then(|size| size.trim().parse::<u32>().ok()).is_some_and(|n| n > 1);
            let select = Some(Select { multiple, awaits_default: !multiple && !is_list });
            self.reading = Some(OpenControl { node: element.id, control: position, select, text_of: None });
        }
    }

    /// Returns its position among the forms, and among its form's controls.
    fn add_to_form(&mut self, element: ElementRef, control: FormControl) -> Option<(usize, usize)> {
        self.remembered += 1;
        let Some(owner) = self.owner(element) else {
            self.waiting.entry(element.attr("form")?.to_owned()).or_default().push(control);
            return None;
        };
        let state = &mut self.forms[owner];
        state.form.controls.push(control);
        state.changed = true;
        Some((owner, state.form.controls.len() - 1))
    }

    fn owner(&self, control: ElementRef) -> Option<usize> {
        match control.attr("form") {
            Some(id) => self.by_id.get(id).copied(),
            None => self.by_node.get(&control.open_form()?).copied(),
        }
    }

    fn add_option(&mut self, option: ElementRef) {
        self.end_value();
        let Some(OpenControl { node, control, select: Some(select), text_of }) = &mut self.reading else {
            return;
        };
        let disabled = option.has("disabled")
            || option.parent().is_some_and(|group| group.id != *node && group.has("disabled"));
        let chosen = option.has("selected") || select.awaits_default && !disabled;
        if !chosen || !option.ancestors().any(|outer| outer.id == *node) {
            return;
        }
        select.awaits_default = false;
        let served = &mut self.forms[control.0].form.controls[control.1].served;
        if !select.multiple {
            served.clear();
        }
        served.push(option.attr("value").unwrap_or_default().to_owned());
        *text_of = (!option.has("value")).then_some(option.id);
    }

    fn end_reading(&mut self) {
        self.end_value();
        self.reading = None;
    }

    /// Turns the text that was read into the value that a browser would send.
    fn end_value(&mut self) {
        let Some(reading) = self.reading.as_mut().filter(|reading| reading.text_of.is_some()) else { return };
        reading.text_of = None;
        let (form, control) = reading.control;
        if let Some(value) = self.forms[form].form.controls[control].served.last_mut() {
            *value = match reading.select {
                Some(_) => value.split_ascii_whitespace().collect::<Vec<_>>().join(" "),
                None => value.strip_prefix('\n').unwrap_or(value).replace('\n', "\r\n"),
            };
        }
    }
}

fn plays_media(element: ElementRef) -> bool {
    let is_player = |element: ElementRef| element.is(Name::VIDEO) || element.is(Name::AUDIO);
    is_player(element) || element.is(Name::SOURCE) && element.parent().is_some_and(is_player)
}
