//! What a GET does: it reads, and may also follow a link, download, play media or submit a form.

use smallvec::SmallVec;

use super::{Tally, Trial};
use crate::action::{Known, LinkDecisions, Reached, Routed};
use crate::gate::{Basis, Gate};
use crate::policy::{Decision, Verb};

/// Something that a GET needs besides reading.
struct Need {
    verb: Verb,
    decision: Decision,
    learned: bool,
}

impl Trial<'_> {
    /// A `plain` read has no route and no method override.
    pub(super) fn read(&mut self, routed: &Routed, asset_path: bool, plain: bool) {
        let gate = self.gate;
        let known = (!gate.interest.is_empty()).then(|| self.learned.at(self.now));
        let form = known.as_ref().map(|known| known.form_read(self.target)).unwrap_or_default();
        self.expects.refundable = plain && !asset_path && !form.certain;
        self.deferred = (asset_path && !form.certain).then(Tally::default);

        let route_reads = self.take_routes(routed, false, form.certain);
        let submits = form.certain;
        self.take_form(form);
        // A route that reads is the operator's word that this URL is a page.
        if let Some(known) = known.as_ref().filter(|_| !(route_reads && routed.by_path)) {
            let posted = known.form_in_query(self.target);
            self.expects.refundable &= posted.activations.is_empty();
            self.take_form(posted);
        }
        let follows = self.request.referring_page(&gate.hosts).is_some() && !submits && !routed.certain;
        let cleared = self.reach(known.as_ref(), routed, follows);

        let page = &gate.reading.page;
        if page.allowed || !(gate.reading.has_exceptions || route_reads) {
            self.require_of_pages(Verb::ReadContent, page, || Basis::Page);
        } else {
            self.expects.html_only = !(route_reads || cleared);
            self.deferred.as_mut().unwrap_or(&mut self.tally).note(Verb::ReadContent);
        }
    }

    /// Judges the links and media that lead here. True if a rule allows it as a download or as media.
    fn reach(&mut self, known: Option<&Known<'_>>, routed: &Routed, follows: bool) -> bool {
        let (gate, target) = (self.gate, self.target);
        let mut needs = SmallVec::<[Need; 2]>::new();
        let mut linked = routed.certain && routed.by_path;
        let bare = if linked { None } else { Some(gate.bare.link(target)) };

        for found in known.iter().flat_map(|known| known.links(target)).filter(|_| bare.is_some()) {
            let mut links = SmallVec::<[LinkDecisions; 2]>::new();
            let mut media = None;
            for reached in found.values {
                match (&**reached, &bare) {
                    (Reached::Link(link), Some(bare))
                        if !found.root || found.exact && leaves_open(gate, link) =>
                    {
                        links.push(merge_link(gate, link, bare, found.exact && !target.is_ambiguous()));
                    }
                    (Reached::Media(play), _) => {
                        media = media.into_iter().chain([play]).min_by_key(|d| d.burden(&gate.policy))
                    }
                    _ => {}
                }
            }
            let easiest = links.iter().min_by_key(|link| {
                let needs = link_needs(gate, link, follows, true);
                needs.map(|need| need.decision.burden(&gate.policy)).max()
            });
            linked |= easiest.is_some();
            needs.extend(easiest.into_iter().flat_map(|link| link_needs(gate, link, follows, true)));
            needs.extend(media.map(|play| Need {
                verb: Verb::PlayMedia,
                decision: play.clone(),
                learned: true,
            }));
        }
        if let Some(bare) = bare.as_deref().filter(|_| !linked) {
            needs.extend(link_needs(gate, bare, follows, false));
        }
        if gate.interest.media && !needs.iter().any(|need| need.verb == Verb::PlayMedia) {
            let play = self.request.media_element().map(|tag| gate.bare.media(tag, target));
            needs.extend(play.map(|decision| Need { verb: Verb::PlayMedia, decision, learned: false }));
        }

        let cleared = |need: &Need| {
            need.verb != Verb::FollowLink && need.decision.allowed && need.decision.rule.is_some()
        };
        let cleared = needs.iter().any(cleared);
        let is_media = needs.iter().any(|need| need.verb == Verb::PlayMedia);
        for need in &needs {
            let blanket_deny = !need.decision.allowed && gate.bare.links.is_blanket(&need.decision);
            if !(need.verb == Verb::FollowLink && blanket_deny && (cleared || is_media)) {
                self.require_need(need);
            }
        }
        cleared
    }

    fn require_need(&mut self, Need { verb, decision, learned }: &Need) {
        let (gate, target) = (self.gate, self.target);
        let basis = || match (verb, learned) {
            (Verb::PlayMedia, true) => Basis::LearnedMedia,
            (Verb::PlayMedia, false) => Basis::bare("video", &[("src", target.as_sent())]),
            (_, true) => Basis::LearnedLink,
            (_, false) => Basis::bare("a", &[("href", target.as_sent())]),
        };
        self.expects.download |= *verb == Verb::DownloadFile;
        let singled_out = !gate.bare.links.is_blanket(decision)
            || decision.rule.is_some_and(|rule| gate.policy[rule].verb == Verb::DownloadFile);
        if singled_out && (!decision.allowed || decision.needs_approval(&gate.policy)) {
            self.require(*verb, decision, basis);
        } else {
            self.require_of_pages(*verb, decision, basis);
        }
    }
}

/// A learned link sets aside what holds for its bare URL only through a rule that outranks it.
pub(in crate::gate) fn merge_link(
    gate: &Gate,
    learned: &LinkDecisions,
    bare: &LinkDecisions,
    exact: bool,
) -> LinkDecisions {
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
) -> impl Iterator<Item = Need> + use<> {
    let LinkDecisions { follow, download, has_download_attribute } = link;
    // Typing a URL is a read, which a rule against all links does not forbid.
    let followed = follows || !gate.bare.links.is_blanket(follow) || !follow.modifiers.is_empty();
    let named = download.rule.is_some_and(|rule| gate.policy[rule].verb == Verb::DownloadFile);
    let downloaded = *has_download_attribute || named && !gate.bare.links.is_blanket(download);
    let need = |verb, decision: &Decision| Need { verb, decision: decision.clone(), learned };
    let needs = [
        downloaded.then(|| need(Verb::DownloadFile, download)),
        followed.then(|| need(Verb::FollowLink, follow)),
    ];
    needs.into_iter().flatten()
}

/// No link closes `/`, which nearly every part of a page links to.
fn leaves_open(gate: &Gate, link: &LinkDecisions) -> bool {
    let asks_little = |need: Need| need.decision.allowed && !need.decision.needs_approval(&gate.policy);
    link_needs(gate, link, true, true).all(asks_little)
}
