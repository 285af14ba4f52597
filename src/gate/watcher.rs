//! The rest of an upload that is too large to hold, judged on its way to the origin.

use http::request::Parts;
use jiff::Timestamp;

use super::evaluation::Evaluation;
use super::submission::too_large_to_approve;
use super::{Body, Gate, Pass, Reason, Refusal, Request};
use crate::action::{BodyFormat, Field, Learned, Multipart};
use crate::header::content_length;
use crate::identity::Agent;
use crate::policy::{RuleId, Verb};

/// Follows a multipart body past the part that was judged before forwarding began.
#[derive(Debug)]
pub struct UploadWatcher {
    parser: Multipart,
    /// The rules that the start of the body was charged to.
    charged: Vec<RuleId>,
    /// By `Content-Length`. The origin acts on the last byte, without waiting for the stream to end.
    remaining: Option<usize>,
    /// The fields and files there were when it was last judged.
    judged: (usize, usize),
    rejudged: usize,
}

impl Gate {
    /// Whether a person may have to approve this upload, which can then not be streamed.
    pub(crate) fn may_ask_approval_of(&self, head: &Parts, host: &str) -> bool {
        let by_rule = || self.policy.rules().any(|(_, rule)| rule.modifiers.human_in_the_loop);
        let request = Request { head, host, body: Body::Absent };
        BodyFormat::of(&head.headers) == BodyFormat::Multipart
            && (by_rule() || self.resource(&request).is_some_and(|resource| resource.needs_confirmation))
    }

    /// A watcher for the rest of the body, if that can hold more fields.
    pub(crate) fn watch(&self, request: &Request<'_>, pass: &Pass) -> Option<UploadWatcher> {
        let (Body::Start(held), headers) = (request.body, &request.head.headers) else { return None };
        let parser = (BodyFormat::of(headers) == BodyFormat::Multipart)
            .then(|| Multipart::read(headers, held, false))?
            .ok()?;

        Some(UploadWatcher {
            judged: count(parser.fields()),
            parser,
            charged: pass.charges.to_vec(),
            remaining: content_length(headers).map(|length| length.saturating_sub(held.len())),
            rejudged: 0,
        })
    }

    /// Judges the next piece. On a refusal, it must not be forwarded and the origin's request must be cut off.
    #[expect(clippy::too_many_arguments, reason = "those of a verdict, and the piece")]
    pub(crate) fn judge_rest(
        &self,
        watcher: &mut UploadWatcher,
        bytes: &[u8],
        last: bool,
        request: &Request<'_>,
        agent: &Agent,
        learned: &Learned,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        watcher.parser.write(bytes)?;
        watcher.remaining = watcher.remaining.map(|remaining| remaining.saturating_sub(bytes.len()));
        let closed = watcher.parser.finish();
        if last || watcher.remaining == Some(0) {
            closed?;
        }
        let fields = watcher.parser.fields();
        if count(fields) == watcher.judged || closed.is_err() && watcher.rejudged >= MAX_REJUDGED {
            return Ok(());
        }
        (watcher.judged, watcher.rejudged) = (count(fields), watcher.rejudged + 1);
        let pass = Evaluation::run(self, request, Ok(fields), agent, learned, now, None)?;
        if let Some(needed) = &pass.approval {
            return Err(too_large_to_approve(needed.verb, needed.rule));
        }
        match pass.charges.iter().find(|rule| !watcher.charged.contains(rule)) {
            Some(&rule) => Err(Refusal::new(Reason::BodyTooLarge, Verb::SubmitForm, Some(rule))
                .detail("A field that a limit applies to came after a large file. Send the files last.")),
            None => Ok(()),
        }
    }
}

fn count(fields: &[Field]) -> (usize, usize) {
    (fields.len(), fields.iter().filter(|field| field.is_upload()).count())
}

/// After this many, fields are judged together at the closing boundary, which keeps the cost linear.
const MAX_REJUDGED: usize = 32;
