//! Finding the element behind a learned decision again, since a lesson keeps no markup.

use http::Uri;
use scraper::{ElementRef, Html};
use url::Url;

use crate::action::{Target, lineage};
use crate::gate::{Basis, Step};
use crate::policy::Policy;

pub struct Page {
    document: Html,
    base: Url,
}

impl Page {
    pub fn new(html: &str, url: Url) -> Self {
        let document = Html::parse_document(html);
        let base = document
            .root_element()
            .descendent_elements()
            .find_map(|element| element.attr("href").filter(|_| element.value().name() == "base"));
        let base = base.and_then(|href| url.join(href).ok()).unwrap_or(url);
        Self { document, base }
    }

    /// The element that best fits the step: one that its rule reaches, and that leads to `uri`.
    pub fn find(&self, policy: &Policy, step: &Step, uri: &Uri) -> Option<ElementRef<'_>> {
        let is_candidate = |element: &ElementRef<'_>| match (&step.basis, element.value().name()) {
            (Basis::LearnedLink, "a" | "area") | (Basis::LearnedMedia, "video" | "audio" | "source") => true,
            (Basis::LearnedForm { field: Some(field) }, _) => element.attr("name") == Some(field),
            (Basis::LearnedForm { field: None }, "button") => {
                element.attr("type").is_none_or(|kind| kind == "submit")
            }
            (Basis::LearnedForm { field: None }, "input") => {
                matches!(element.attr("type"), Some("submit" | "image"))
            }
            (Basis::LearnedForm { field: None }, "form") => true,
            _ => false,
        };
        let fit = |element: &ElementRef<'_>| {
            let lineage = lineage(policy, *element);
            let mut matches = lineage.iter().flat_map(|(_, matches)| matches);
            let reached = step.decision.rule.is_none() || matches.any(|found| step.decision.is_by(found));
            let in_form = lineage.iter().any(|(ancestor, _)| ancestor.value().name() == "form");
            let written = lineage.iter().rev().find_map(|(element, _)| {
                ["formaction", "href", "src", "action"].into_iter().find_map(|name| element.attr(name))
            });
            let url = written.or(in_form.then_some("")).and_then(|written| self.base.join(written).ok());
            let same_path =
                |url: &Url| Target::new(url.path()).normal_path() == Target::new(uri.path()).normal_path();
            let url = url.filter(same_path);
            (
                reached,
                url.is_some(),
                url.is_some_and(|url| url.query() == uri.query()),
                element.value().name() != "form",
            )
        };
        let candidates: Vec<_> =
            self.document.root_element().descendent_elements().filter(is_candidate).collect();
        candidates.into_iter().rev().max_by_key(fit)
    }
}

/// An element's start tag, with the attributes that identify it.
pub fn start_tag(element: ElementRef<'_>) -> String {
    let shown = ["id", "class", "name", "type", "href", "src", "action", "method"].into_iter();
    let attributes = shown.filter_map(|name| Some(format!(" {name}={:?}", element.attr(name)?)));
    format!("<{}{}>", element.value().name(), attributes.collect::<String>())
}
