//! The browser flows of `agents.json`, walked through on the real pages without submitting anything.

use url::Url;

use super::finding::FindingKind;
use super::report::Scan;
use super::subject::ScanSubject;
use crate::audit::check::{culprit, forbidden_step};
use crate::audit::site::{AskAs, ParsedPage};
use crate::audit::words::counted;
use crate::diagnostic::{Diagnostic, Source, quote};
use crate::discovery::{AgentsJson, Flow, FlowStep};
use crate::page::looks_like_action;
use crate::policy::{Decision, Modifiers, Policy, Rule, Selector, Verb};

pub async fn check(subject: &ScanSubject<'_>, agents: &AgentsJson, file: &Source, scan: &mut Scan) {
    for flow in agents.flows.iter().take(MAX_FLOWS) {
        for (kind, diagnostic) in walk(subject, flow).await {
            scan.add(kind, file, vec![diagnostic]);
        }
    }
    if let Some(rest @ 1..) = agents.flows.len().checked_sub(MAX_FLOWS) {
        scan.skipped(format!("{} went unchecked, past the first {MAX_FLOWS}", counted(rest, "flow")));
    }
}

async fn walk(subject: &ScanSubject<'_>, flow: &Flow) -> Vec<(FindingKind, Diagnostic)> {
    let name = quote(&flow.name);
    let cut_short = |why| {
        (FindingKind::BrokenFlow, Diagnostic::note(format!("the flow {name} was checked only up to {why}")))
    };
    let (mut found, mut page, mut submitted) = (Vec::new(), None, false);
    // The page to open before the next step; inside, `None` is a target that is no web address.
    let mut next = Some(Some(subject.client.start.clone()));
    for (step, span) in flow.steps.iter().take(MAX_STEPS) {
        if let FlowStep::Navigate(target) = step {
            (next, submitted) = (Some(subject.resolve(target)), false);
        }
        if let Some(url) = next.take() {
            let Some(url) = url.filter(|url| subject.client.is_on_site(url) && !looks_like_action(url))
            else {
                found.push(cut_short("a URL on another site, or one that looks like an action"));
                break;
            };
            match open(subject, &url).await {
                Ok(Some(opened)) => page = Some(opened),
                Ok(None) => {
                    let message = format!("the flow {name} went unchecked, since {url} answers 429");
                    found.push((FindingKind::Unchecked, Diagnostic::warning(message).at(span.clone())));
                    break;
                }
                Err(why) => {
                    let error =
                        Diagnostic::error(format!("the flow {name} opens {url}, which is dead: {why}"));
                    found.push((FindingKind::BrokenFlow, error.at(span.clone())));
                    break;
                }
            }
        }
        let (FlowStep::Act(verb, selector), Some(page)) = (step, &page) else { continue };
        let Some(effect) = StepEffect::of(subject.policy, page, *verb, selector) else {
            let message = format!(
                "the selector {} of the flow {name} is missing from {}",
                quote(selector.text()),
                page.url.path()
            );
            if submitted {
                found.push(cut_short("its form, which a scan does not send"));
                break;
            }
            let warning = Diagnostic::warning(message)
                .help("if a script adds the element, the flow may work all the same");
            found.push((FindingKind::BrokenFlow, warning.at(span.clone())));
            continue;
        };
        if !effect.decision.allowed {
            let why = culprit(effect.decision.rule.map(|rule| &subject.policy[rule]));
            found.push((FindingKind::ForbiddenStep, forbidden_step(&flow.name, &why).at(span.clone())));
        }
        submitted |= effect.submits;
        next = effect.opens.map(Some);
    }
    found
}

/// `None` if the site asks for fewer requests.
async fn open(subject: &ScanSubject<'_>, url: &Url) -> anyhow::Result<Option<ParsedPage>> {
    let fetched = subject.client.follow(url, AskAs::Person).await?;
    if fetched.status == http::StatusCode::TOO_MANY_REQUESTS {
        return Ok(None);
    }
    anyhow::ensure!(fetched.status.is_success(), "it answers {}", fetched.status);
    Ok(Some(ParsedPage::parse(&fetched)))
}

/// What a step does to the first element that its selector matches.
struct StepEffect {
    decision: Decision,
    submits: bool,
    opens: Option<Url>,
}

impl StepEffect {
    fn of(policy: &Policy, page: &ParsedPage, verb: Verb, selector: &Selector) -> Option<Self> {
        let rule = Rule {
            verb,
            selector: selector.clone(),
            allowed: true,
            modifiers: Modifiers::default(),
            span: 0..0,
        };
        let mut target = None;
        page.document.cascade(&Policy::new(false, vec![rule]), |element, matches, _| {
            target = target.or((!matches.is_empty()).then_some(element));
        });
        let (target, is_click) = (target?, verb == Verb::ClickElement);
        let in_a_form = || {
            page.document
                .forms()
                .iter()
                .any(|(_, controls)| controls.iter().any(|control| control.index() == target.index()))
        };
        let submits = is_click && target.is_submit_button() && in_a_form();
        let opens = target.attr("href").filter(|_| is_click).and_then(|href| page.resolve(href));
        let verb = match verb {
            _ if submits => Verb::SubmitForm,
            _ if opens.is_some() => Verb::FollowLink,
            verb => verb,
        };
        Some(Self { decision: target.decide(policy).on_doing(policy, verb), submits, opens })
    }
}

const MAX_FLOWS: usize = 100;
const MAX_STEPS: usize = 100;
