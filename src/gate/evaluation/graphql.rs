//! What holds for GraphQL without a route.

use http::Method;

use super::Evaluation;
use crate::action::{BodyFormat, Graphql, MAX_HELD_BODY};
use crate::gate::{Gate, Pass, Reason, Refusal, Request};
use crate::header::{content_length, media_type};
use crate::policy::Verb;

impl Evaluation<'_> {
    /// Whether it is a POST that only reads.
    pub(super) fn is_graphql_query(&self) -> bool {
        self.request.is_posted_like_graphql()
            && Graphql::of(self.target.parameters.iter().chain(self.body)).is_read()
    }

    /// A query that is named by its hash could be anything. Its client sends the text if asked in this way.
    pub(super) fn ask_for_persisted_query(&self, verdict: Result<Pass, Refusal>) -> Result<Pass, Refusal> {
        let mut fields = self.target.parameters.iter().chain(self.body);
        let is_held = verdict.as_ref().map_or(true, |pass| pass.approval.is_some());
        let has_extensions = is_held && fields.any(|field| field.key.starts_with(b"extensions"));
        if !has_extensions || !Graphql::of(self.target.parameters.iter().chain(self.body)).has_bare_hash {
            return verdict;
        }
        let refusal = Refusal::new(Reason::BodyUnreadable, Verb::SubmitForm, None);
        Err(Refusal { wants_graphql_text: true, ..refusal }.detail("Send the query's text with its hash."))
    }
}

impl Gate {
    /// Whether the request could be a query, and would then get another verdict than a write does.
    pub(in crate::gate) fn tells_query_from_write(&self, request: &Request<'_>) -> bool {
        request.may_be_graphql() && {
            let (target, submit) =
                (request.target(), self.bare.any_form.on_doing(&self.policy, Verb::SubmitForm));
            (submit.restricts() || self.read_rules.page.restricts())
                && !self.open.spares_body(request, &target)
                || self.resources_at(request, &target).any(|resource| resource.writes_refused)
        }
    }
}

impl Request<'_> {
    /// Whether its body could be a GraphQL query, and is known to be short enough to find out.
    pub(in crate::gate) fn may_be_graphql(&self) -> bool {
        self.is_posted_like_graphql()
            && content_length(&self.head.headers).is_some_and(|length| length <= MAX_HELD_BODY)
    }

    fn is_posted_like_graphql(&self) -> bool {
        let headers = &self.head.headers;
        self.head.method == Method::POST
            && (BodyFormat::of(headers) == BodyFormat::Json || media_type(headers) == "application/graphql")
    }
}
