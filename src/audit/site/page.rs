//! A fetched page as a tree, and the cascade run over it.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use ego_tree::iter::Edge;
use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::QuirksMode;
use scraper::{ElementRef, Html, HtmlTreeSink};
use url::Url;

use super::Fetched;
use crate::policy::{Decision, Decisions, Match, Policy, Selector, Verb};

pub struct Page {
    pub url: Url,
    base: Url,
    document: Html,
}

impl Page {
    pub fn parse(fetched: &Fetched) -> Self {
        Self::new(&fetched.text(), fetched.url.clone())
    }

    /// Parses with scripts off, as selectors are matched.
    pub fn new(html: &str, url: Url) -> Self {
        let mut options = html5ever::ParseOpts::default();
        options.tree_builder.scripting_enabled = false;
        let mut parser = html5ever::parse_document(HtmlTreeSink::new(Html::new_document()), options);
        let (mut rest, started) = (html, Instant::now());
        while !rest.is_empty() && started.elapsed() < MAX_PARSE_TIME {
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(16 << 10));
            parser.process(piece.into());
        }
        let document = parser.finish();
        let mut page = Self { base: url.clone(), url, document };
        let base = page.named(&["base"]).find_map(|base| page.resolve(base.attr("href")?));
        page.base = base.unwrap_or(page.base);
        page
    }

    /// In document order, without the contents of a `<template>`, which are not part of the page.
    pub fn elements(&self) -> impl Iterator<Item = ElementRef<'_>> {
        let mut templates = 0_usize;
        self.document.root_element().traverse().filter_map(move |edge| {
            match edge {
                Edge::Open(node) if node.value().is_fragment() => templates += 1,
                Edge::Close(node) if node.value().is_fragment() => templates -= 1,
                Edge::Open(node) if templates == 0 => return ElementRef::wrap(node),
                _ => {}
            }
            None
        })
    }

    /// The elements with one of these names, in document order.
    pub fn named<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = ElementRef<'a>> {
        self.elements().filter(|element| names.contains(&element.value().name()))
    }

    /// Without its fragment.
    pub fn resolve(&self, reference: &str) -> Option<Url> {
        let mut url = self.base.join(reference).ok()?;
        url.set_fragment(None);
        Some(url)
    }

    /// The targets of `<link>` elements with this relation.
    pub fn linked<'a>(&'a self, relation: &'a str) -> impl Iterator<Item = (Url, ElementRef<'a>)> {
        let has_relation = move |link: &ElementRef<'_>| {
            link.attr("rel")
                .unwrap_or_default()
                .split_ascii_whitespace()
                .any(|rel| rel.eq_ignore_ascii_case(relation))
        };
        self.named(&["link"])
            .filter(has_relation)
            .filter_map(|link| Some((self.resolve(link.attr("href")?)?, link)))
    }

    /// Each form with its controls: those inside it, and those tied to it by `form=`.
    pub fn forms(&self) -> Vec<(ElementRef<'_>, Vec<ElementRef<'_>>)> {
        let mut forms: Vec<_> = self.named(&["form"]).map(|form| (form, Vec::new())).collect();
        let places = || forms.iter().map(|(form, _)| *form).zip(0..forms.len());
        let by_node: HashMap<_, _> = places().map(|(form, place)| (form.id(), place)).collect();
        let by_id: HashMap<_, _> =
            places().rev().filter_map(|(form, place)| Some((form.attr("id")?, place))).collect();
        for control in self.named(&["input", "select", "textarea", "button"]) {
            let owner = match control.attr("form") {
                Some(id) => by_id.get(id),
                None => control.ancestors().find_map(|ancestor| by_node.get(&ancestor.id())),
            };
            if let Some(&place) = owner {
                forms[place].1.push(control);
            }
        }
        forms
    }

    /// Calls `each` with every element, the rules that match it and its decisions.
    pub fn cascade<'a>(
        &'a self,
        policy: &Policy,
        mut each: impl FnMut(ElementRef<'a>, &[Match], &Rc<Decisions>),
    ) {
        let mut matcher = policy.matcher().for_any_page();
        matcher.set_quirks(self.document.quirks_mode == QuirksMode::Quirks);
        // `None` inside a `<template>`.
        let mut open = vec![Some(Rc::new(Decisions::above_root(policy)))];
        for edge in self.document.root_element().traverse() {
            let Edge::Open(node) = edge else {
                open.pop();
                continue;
            };
            let inherited = open.last().cloned().flatten();
            open.push(ElementRef::wrap(node).zip(inherited).map(|(element, inherited)| {
                let matches = matcher.matches(element);
                let own =
                    if matches.is_empty() { inherited } else { Rc::new(inherited.child(policy, &matches)) };
                each(element, &matches, &own);
                own
            }));
        }
    }
}

/// The decision on doing `verb` to an element, where following and submitting are clicks too.
pub fn decision_for(policy: &Policy, decisions: &Decisions, verb: Verb) -> Decision {
    match verb {
        Verb::FollowLink | Verb::SubmitForm => {
            decisions[verb].with_click(policy, &decisions[Verb::ClickElement])
        }
        _ => decisions[verb].clone(),
    }
}

/// Whether a rule on `ruled` has a say in [`decision_for`] `done`.
pub fn bears_on(ruled: Verb, done: Verb) -> bool {
    ruled.covers(done) || ruled == Verb::ClickElement && matches!(done, Verb::FollowLink | Verb::SubmitForm)
}

/// Whether a selector is about whole pages, and so aimed at nothing in particular.
pub fn is_blanket(selector: &Selector) -> bool {
    selector.is_universal() || ["html", "body"].iter().any(|tag| selector.names(tag))
}

/// The rest of a page is left unread after this, since parsing absurdly deep markup takes quadratic time.
const MAX_PARSE_TIME: Duration = Duration::from_secs(10);
