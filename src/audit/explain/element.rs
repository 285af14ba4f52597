//! Finding the element behind a learned decision again, since what is learned keeps no markup.

use std::cmp::Reverse;

use http::Uri;
use url::Url;

use crate::action::Target;
use crate::audit::site::ParsedPage;
use crate::gate::{Basis, VerdictStep};
use crate::page::DocumentElement;
use crate::policy::Policy;

/// The element that best fits the step: one that its rule reaches, and that leads to `uri`. Of equals, the first.
pub fn find<'a>(
    page: &'a ParsedPage,
    policy: &Policy,
    step: &VerdictStep,
    uri: &Uri,
) -> Option<DocumentElement<'a>> {
    let same_path =
        |url: &Url| Target::new(url.path()).normal_path() == Target::new(uri.path()).normal_path();
    let fit = |element: &DocumentElement<'_>| {
        let lineage = element.lineage(policy);
        let mut matches = lineage.iter().flat_map(|(_, matches)| matches);
        let reached = step.decision.rule.is_none() || matches.any(|found| step.decision.is_by(found));
        let in_form = lineage.iter().any(|(ancestor, _)| ancestor.name() == "form");
        let written = lineage.iter().rev().find_map(|(element, _)| {
            ["formaction", "href", "src", "action"].into_iter().find_map(|name| element.attr(name))
        });
        let url =
            written.or(in_form.then_some("")).and_then(|written| page.resolve(written)).filter(same_path);
        let same_query = url.as_ref().is_some_and(|url| url.query() == uri.query());
        (reached, url.is_some(), same_query, element.name() != "form")
    };
    page.document
        .elements()
        .filter(|element| could_be(&step.basis, *element))
        .min_by_key(|element| Reverse(fit(element)))
}

fn could_be(basis: &Basis, element: DocumentElement<'_>) -> bool {
    match (basis, element.name()) {
        (Basis::LearnedLink, "a" | "area") | (Basis::LearnedMedia, "video" | "audio" | "source") => true,
        (Basis::LearnedForm { field: Some(field) }, _) => element.attr("name") == Some(field),
        (Basis::LearnedForm { field: None }, name) => name == "form" || element.is_submit_button(),
        _ => false,
    }
}

/// An element's start tag, with the attributes that identify it.
pub fn start_tag(element: DocumentElement<'_>) -> String {
    let shown = ["id", "class", "name", "type", "href", "src", "action", "method"];
    element.start_tag(|name, _| shown.contains(&name)).to_string()
}
