//! What a GET does: it reads, and may also follow a link, download, play media or submit a form.

use super::{Evaluation, Tally};
use crate::action::{Known, Routed};
use crate::gate::Basis;
use crate::policy::Verb;

impl Evaluation<'_> {
    /// A `plain` read has no route and no method override.
    pub(super) fn read(&mut self, routed: &Routed, asset_path: bool, plain: bool) {
        let gate = self.gate;
        let known = self.known();
        let form = known.as_ref().map(|known| known.form_read(self.target)).unwrap_or_default();
        let submits = form.certain;
        self.expects.refundable = plain && !asset_path && !submits;
        self.deferred = (asset_path && !submits).then(Tally::default);

        let route_reads = self.take_routes(routed, false, submits);
        self.take_form(form);
        // A route that reads is the operator's word that this URL is a page.
        if !(route_reads && routed.by_path) {
            self.post_in_disguise(known.as_ref());
        }
        let follows = self.request.referring_page(&gate.hosts).is_some() && !submits && !routed.certain;
        let cleared = self.reach(known.as_ref(), routed, follows);

        let page = &gate.read_rules.page;
        if page.allowed || !(gate.read_rules.has_exceptions || route_reads) {
            self.require_of_pages(Verb::ReadContent, page, || Basis::Page);
        } else {
            self.expects.html_only = !(route_reads || cleared);
            self.page_tally().note(Verb::ReadContent);
        }
        self.page_tally().meter = gate.read_rules.meter;
    }

    /// Many origins take a form's fields from the query or the body, whatever the method.
    fn post_in_disguise(&mut self, known: Option<&Known<'_>>) {
        let form = match (known, self.body) {
            (None, _) => Default::default(),
            (Some(_), []) if self.target.parameters.is_empty() => return,
            (Some(known), []) => known.form_in_query(self.target),
            (Some(known), body) => known.form_write(self.target, body),
        };
        if !form.certain {
            self.upload_bare();
        }
        self.expects.refundable &= form.activations.is_empty();
        self.take_form(form);
    }
}
