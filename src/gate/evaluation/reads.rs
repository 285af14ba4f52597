//! What a GET does: it reads, and may also follow a link, download, play media or submit a form.

use super::{Evaluation, PendingVerdict};
use crate::action::{Certainty, LearnedView, MatchedRoutes};
use crate::gate::Basis;
use crate::policy::Verb;

impl Evaluation<'_> {
    /// A `plain` read has no route and no method override.
    pub(super) fn read(&mut self, routed: &MatchedRoutes, asset_path: bool, plain: bool) {
        let gate = self.gate;
        let known = self.known();
        let form = known.form_read(self.target);
        let submits = form.certainty == Certainty::Exact;
        self.checks.refundable = plain && !asset_path && !submits;
        self.deferred = (asset_path && !submits).then(PendingVerdict::default);

        let route_reads = self.take_routes(routed, false, submits);
        self.take_form(form);
        self.take_claim_on_read();
        // A route that reads is the operator's word that this URL is a page.
        if !(route_reads && routed.by_path) {
            self.post_in_disguise(&known);
        }
        let follows = self.request.referring_page(&gate.hosts).is_some() && !submits && !routed.certain;
        let cleared = self.reach(&known, routed, follows);
        self.reach_page(&known);

        let page = &gate.read_rules.page;
        if page.allowed || !(gate.read_rules.has_exceptions || route_reads) {
            self.require_of_pages(Verb::ReadContent, page, || Basis::Page);
        } else {
            self.checks.html_only = !(route_reads || cleared);
            self.page_verdict().note(Verb::ReadContent);
        }
        self.page_verdict().meter = gate.read_rules.meter;
    }

    /// Many origins take a form's fields from the query or the body, whatever the method.
    fn post_in_disguise(&mut self, known: &LearnedView<'_>) {
        let form = match self.body {
            [] if self.target.parameters.is_empty() => return,
            [] => known.form_in_query(self.target),
            body => known.form_write(self.target, body),
        };
        if form.certainty != Certainty::Exact {
            self.upload_bare();
        }
        self.checks.refundable &= form.activations.is_empty();
        self.take_form(form);
    }
}
