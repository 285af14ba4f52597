//! What a URL needs as the target of a link, a download or a media element.

use smallvec::SmallVec;

use super::Evaluation;
use crate::action::{LearnedView, LinkDecisions, MatchedRoutes, Target};
use crate::gate::{Basis, Gate};
use crate::policy::{Decision, Verb};

/// Something that a GET needs besides reading.
struct LinkNeed {
    verb: Verb,
    decision: Decision,
    learned: bool,
}

type LinkNeeds = SmallVec<[LinkNeed; 2]>;

impl Evaluation<'_> {
    /// Judges the links and media that lead here. True if a rule allows it as a download or as media.
    pub(super) fn reach(&mut self, known: &LearnedView<'_>, routed: &MatchedRoutes, follows: bool) -> bool {
        let (gate, target) = (self.gate, self.target);
        let is_routed = routed.certain && routed.by_path;
        let mut needs = if is_routed { LinkNeeds::new() } else { needs_at(gate, known, target, follows) };
        let plays = |needs: &LinkNeeds| needs.iter().any(|need| need.verb == Verb::PlayMedia);
        if gate.interest.media && !plays(&needs) {
            let play = self.request.media_element().map(|tag| gate.bare.media(tag, target));
            needs.extend(play.map(|decision| LinkNeed { verb: Verb::PlayMedia, decision, learned: false }));
        }

        let clears = |need: &LinkNeed| {
            need.verb != Verb::FollowLink && need.decision.allowed && need.decision.rule.is_some()
        };
        let cleared = needs.iter().any(clears);
        let is_no_page = cleared || plays(&needs);
        for need in &needs {
            if !(is_no_page && need.bars_following() && gate.bare.links.is_blanket(&need.decision)) {
                self.require_need(need);
            }
        }
        cleared
    }

    /// The data of a page is closed where a rule singles out the links to that page.
    pub(super) fn reach_page(&mut self, known: &LearnedView<'_>) {
        let (gate, Some(page)) = (self.gate, self.page) else { return };
        let closes = |need: &LinkNeed| need.bars_following() && !gate.bare.links.is_blanket(&need.decision);
        if let Some(need) = needs_at(gate, known, page, false).into_iter().find(closes) {
            self.require_need(&need);
        }
    }

    /// A link that is denied for its query acts through it, and origins read a query under any method.
    pub(super) fn act_through_query(&mut self) {
        if self.target.parameters.is_empty() {
            return;
        }
        let (gate, known) = (self.gate, self.known());
        let denial = |target: &Target<'_>| {
            needs_at(gate, &known, target, false).into_iter().find(LinkNeed::bars_following)
        };
        if let Some(need) = denial(self.target).filter(|_| denial(&Target::new(self.target.path)).is_none()) {
            self.require_need(&need);
        }
    }

    fn require_need(&mut self, LinkNeed { verb, decision, learned }: &LinkNeed) {
        let (gate, target) = (self.gate, self.target);
        let basis = || match (verb, learned) {
            (Verb::PlayMedia, true) => Basis::LearnedMedia,
            (Verb::PlayMedia, false) => Basis::bare("video", &[("src", target.as_sent())]),
            (_, true) => Basis::LearnedLink,
            (_, false) => Basis::bare("a", &[("href", target.as_sent())]),
        };
        self.checks.download |= *verb == Verb::DownloadFile;
        let singled_out = !gate.bare.links.is_blanket(decision)
            || decision.rule.is_some_and(|rule| gate.policy[rule].verb == Verb::DownloadFile);
        if singled_out && (!decision.allowed || decision.needs_approval(&gate.policy)) {
            self.require(*verb, decision, basis);
        } else {
            self.require_of_pages(*verb, decision, basis);
        }
    }
}

impl LinkNeed {
    fn bars_following(&self) -> bool {
        self.verb == Verb::FollowLink && !self.decision.allowed
    }
}

/// By what is learned or, if no link is known to lead there, as a bare link.
fn needs_at(gate: &Gate, known: &LearnedView<'_>, target: &Target<'_>, follows: bool) -> LinkNeeds {
    let bare = gate.bare.link(target);
    let (mut needs, mut linked) = (LinkNeeds::new(), false);
    for found in known.links(target, &gate.bare.any_link) {
        let exact = found.exact && !target.is_ambiguous();
        let links = found.values.iter().filter(|link| !found.root || found.exact && leaves_open(gate, link));
        let easiest = links.map(|link| merge_link(gate, link, &bare, exact)).min_by_key(|link| {
            link_needs(gate, link, follows, true).map(|need| need.decision.burden(&gate.policy)).max()
        });
        linked |= easiest.is_some();
        needs.extend(easiest.iter().flat_map(|link| link_needs(gate, link, follows, true)));
    }
    for found in known.media(target) {
        let easiest = found.values.into_iter().min_by_key(|play| play.burden(&gate.policy));
        needs.extend(easiest.map(|decision| LinkNeed { verb: Verb::PlayMedia, decision, learned: true }));
    }
    if !linked {
        needs.extend(link_needs(gate, &bare, follows, false));
    }
    needs
}

/// The decision on a response that turns out to be an attachment.
pub(in crate::gate) fn decide_attachment(
    gate: &Gate,
    known: &LearnedView<'_>,
    target: &Target<'_>,
) -> Decision {
    let download = gate.bare.download(target);
    let bare = LinkDecisions { follow: download.clone(), download, has_download_attribute: true };
    let by_links = known.links(target, &gate.bare.any_link).into_iter().filter_map(|found| {
        let links = found.values.iter().map(|link| merge_link(gate, link, &bare, found.exact).download);
        links.min_by_key(|decision| decision.burden(&gate.policy))
    });
    by_links.reduce(|one, other| one.stricter(&other)).unwrap_or(bare.download.clone())
}

/// A learned link sets aside what holds for its bare URL only through a rule that outranks it.
fn merge_link(gate: &Gate, learned: &LinkDecisions, bare: &LinkDecisions, exact: bool) -> LinkDecisions {
    let merge = |learned: &Decision, bare: &Decision| match exact && learned.allowed && learned.outranks(bare)
    {
        true => learned.clone(),
        false => gate.bare.links.tighter(learned, bare),
    };
    LinkDecisions {
        follow: merge(&learned.follow, &bare.follow),
        download: merge(&learned.download, &bare.download),
        has_download_attribute: learned.has_download_attribute,
    }
}

fn link_needs(
    gate: &Gate,
    link: &LinkDecisions,
    follows: bool,
    learned: bool,
) -> impl Iterator<Item = LinkNeed> + use<> {
    let LinkDecisions { follow, download, has_download_attribute } = link;
    // Typing a URL is a read, which a rule against all links does not forbid.
    let followed = follows || !gate.bare.links.is_blanket(follow) || !follow.modifiers.is_empty();
    let named = download.rule.is_some_and(|rule| gate.policy[rule].verb == Verb::DownloadFile);
    let downloaded = *has_download_attribute || named && !gate.bare.links.is_blanket(download);
    let need = |verb, decision: &Decision| LinkNeed { verb, decision: decision.clone(), learned };
    let needs = [
        downloaded.then(|| need(Verb::DownloadFile, download)),
        followed.then(|| need(Verb::FollowLink, follow)),
    ];
    needs.into_iter().flatten()
}

/// No link closes `/`, which nearly every part of a page links to.
fn leaves_open(gate: &Gate, link: &LinkDecisions) -> bool {
    let asks_little = |need: LinkNeed| need.decision.allowed && !need.decision.needs_approval(&gate.policy);
    link_needs(gate, link, true, true).all(asks_little)
}
