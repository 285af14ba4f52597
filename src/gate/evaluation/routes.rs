//! What a declared route does, by the kind of its element.

use http::Method;

use super::Evaluation;
use crate::action::{MatchedRoutes, Route, Snippet, key_of};
use crate::gate::request::is_read;
use crate::gate::snippet::SnippetKind;
use crate::gate::{Basis, Settings};
use crate::page::{Document, DocumentElement, decide_snippet};
use crate::policy::{Decision, Decisions, Policy, Verb};

/// The policy's decisions on one route's elements.
#[derive(Debug)]
pub(in crate::gate) struct RouteRuling {
    pub elements: Vec<ElementRuling>,
    /// Whether the answer will be seen, so that a part of it can be withheld and the rest served.
    sees_answer: bool,
}

#[derive(Debug)]
pub(in crate::gate) struct ElementRuling {
    /// What a GET needs, and what a write needs.
    pub needs: [Vec<(Verb, Decision)>; 2],
    upload: Decision,
    /// The element's named controls: key, served value and decisions.
    pub controls: Vec<(Vec<u8>, String, Decisions)>,
}

impl RouteRuling {
    pub fn new(route: &Route, policy: &Policy, settings: &Settings) -> Self {
        let element = |snippet: &Snippet| {
            let (document, decisions) =
                (Document::snippet(&snippet.html), decide_snippet(policy, &snippet.html));
            let kind = SnippetKind::of(&document);
            let control = |control: DocumentElement<'_>| {
                let name = control.attr("name").filter(|_| control.is_editable())?;
                let value = control.attr("value").unwrap_or_default().to_owned();
                Some((key_of(name.as_bytes()), value, control.decide(policy)))
            };
            ElementRuling {
                needs: [false, true].map(|writes| needs(policy, &decisions, kind, route.verb, writes)),
                upload: decisions[Verb::UploadFile].clone(),
                controls: document.elements().filter_map(control).collect(),
            }
        };
        Self { elements: route.elements.iter().map(element).collect(), sees_answer: !settings.blind }
    }
}

pub(super) fn needs(
    policy: &Policy,
    on: &Decisions,
    kind: SnippetKind,
    verb: Option<Verb>,
    writes: bool,
) -> Vec<(Verb, Decision)> {
    let (click, submit) = (&on[Verb::ClickElement], &on[Verb::SubmitForm]);
    let own = |verb| (verb, on.on_doing(policy, verb));
    // Outside a form, it is the click that sends the write; a rule on submitting holds if it ranks as high.
    let scripted = || match submit.rank.cmp(&click.rank) {
        std::cmp::Ordering::Greater => own(Verb::SubmitForm),
        std::cmp::Ordering::Less if !submit.allowed => own(Verb::ClickElement),
        _ => (Verb::ClickElement, click.stricter(submit)),
    };
    match (verb, kind) {
        (Some(verb), _) => vec![own(verb)],
        (None, SnippetKind::Form) => vec![own(Verb::SubmitForm)],
        (None, SnippetKind::Button | SnippetKind::Content) if writes => vec![scripted()],
        (None, SnippetKind::Button) => vec![own(Verb::ClickElement)],
        (None, SnippetKind::Content) => vec![own(Verb::ReadContent)],
        (None, SnippetKind::Input) => vec![own(Verb::SetInputValue)],
        (None, SnippetKind::FileInput) => vec![own(Verb::UploadFile)],
        (None, SnippetKind::Media) => vec![own(Verb::PlayMedia)],
        (None, SnippetKind::Link { download }) => {
            let others = [download.then(|| own(Verb::DownloadFile)), writes.then(scripted)];
            others.into_iter().flatten().chain([own(Verb::FollowLink)]).collect()
        }
    }
}

impl Evaluation<'_> {
    /// A write to a page's data runs the page's action, so it takes the page's routes too.
    pub(super) fn find_routes(&self, method: &Method) -> MatchedRoutes {
        let find = |target| self.gate.routes.find(method, target, &self.request.head.headers, self.body);
        let mut routed = find(self.target);
        if let Some(mut of_page) = self.page.filter(|_| !is_read(method)).map(find) {
            of_page.routes.retain(|route| !routed.routes.contains(route));
            routed.routes.extend(of_page.routes);
            routed.certain |= of_page.certain;
            routed.by_path |= of_page.by_path;
        }
        routed
    }

    /// Requires what the routes need. True if one of them is itself a read.
    pub(super) fn take_routes(&mut self, routed: &MatchedRoutes, writes: bool, form_is_known: bool) -> bool {
        let gate = self.gate;
        let follows = || self.request.referring_page(&gate.hosts).is_some() && !writes;
        let follows = !routed.routes.is_empty() && follows();
        let mut reads = false;
        for &position in &routed.routes {
            let (route, preset) = gate.routes.get(position);
            let basis = |element: Option<&Snippet>| Basis::Route {
                route: route.to_string(),
                preset,
                element: element.map(|element| element.html.clone()),
            };
            if route.is_twin() {
                self.require(Verb::ReadContent, &gate.read_rules.twin, || basis(None));
            }
            let mut parts = route.parts(routed.graphql.as_ref());
            let can_mask = !parts.is_empty() && gate.rulings[position].sees_answer;
            for (index, (element, ruling)) in
                route.elements.iter().zip(&gate.rulings[position].elements).enumerate()
            {
                for (verb, decision) in &ruling.needs[usize::from(writes)] {
                    let blanket = gate.is_blanket(*verb, decision);
                    let typed = *verb == Verb::FollowLink && !decision.allowed && !follows;
                    let applies = !(blanket && (index > 0 || typed));
                    if applies && can_mask && (!decision.allowed || decision.needs_approval(&gate.policy)) {
                        self.checks.withheld_parts.append(&mut parts);
                        self.checks.withheld_by.extend(decision.rule.filter(|_| !decision.allowed));
                    } else if applies {
                        self.require(*verb, decision, || basis(Some(element)));
                    }
                    reads |= *verb == Verb::ReadContent && routed.certain;
                    self.checks.download |= *verb == Verb::DownloadFile;
                }
                // The real form knows better what its controls were served with.
                if index == 0 && !form_is_known {
                    self.fill_in(ruling, &|| basis(Some(element)));
                }
            }
        }
        reads
    }

    fn fill_in(&mut self, ruling: &ElementRuling, basis: &dyn Fn() -> Basis) {
        for field in self.target.parameters.iter().chain(self.body) {
            let control = ruling.controls.iter().find(|(key, ..)| *key == field.key);
            if field.is_upload() {
                let upload = control.map_or(&ruling.upload, |(.., decisions)| &decisions[Verb::UploadFile]);
                self.require(Verb::UploadFile, upload, basis);
            } else if let Some((.., decisions)) =
                control.filter(|(_, served, _)| served.as_bytes() != field.value)
            {
                self.require(Verb::SetInputValue, &decisions[Verb::SetInputValue], basis);
            }
        }
    }
}
