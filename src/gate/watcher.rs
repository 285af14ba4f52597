//! The rest of an upload that is too large to hold, judged on its way to the origin.

use http::header::CONTENT_LENGTH;
use jiff::Timestamp;

use super::evaluation::Evaluation;
use super::{Body, Gate, Pass, Reason, Refusal, Request};
use crate::action::{BodyFormat, Field, Learned, Multipart};
use crate::identity::Agent;
use crate::policy::{RuleId, Verb};

/// Follows a multipart body past the part that was judged before forwarding began.
#[derive(Debug)]
pub struct Watcher {
    parser: Multipart,
    charged: Vec<RuleId>,
    /// By `Content-Length`. The origin acts on the last byte, without waiting for the stream to end.
    remaining: Option<u64>,
    /// The fields and files there were when it was last judged.
    judged: (usize, usize),
    retrials: usize,
}

impl Gate {
    /// A watcher for the rest of the body, if that can hold more fields.
    pub(crate) fn watch(&self, request: &Request<'_>, pass: &Pass) -> Option<Watcher> {
        let (Body::Start(held), headers) = (request.body, &request.head.headers) else { return None };
        let parser = (BodyFormat::of(headers) == BodyFormat::Multipart)
            .then(|| Multipart::read(headers, held, false))?
            .ok()?;
        let length = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
        Some(Watcher {
            judged: count(parser.fields()),
            parser,
            charged: pass.charges.to_vec(),
            remaining: length.map(|length| length.saturating_sub(held.len() as u64)),
            retrials: 0,
        })
    }

    /// Judges the next `chunk`, or the end of the body for `None`. On a refusal, the chunk must not be
    /// forwarded and the origin's request must be cut off.
    pub(crate) fn judge_rest(
        &self,
        watcher: &mut Watcher,
        chunk: Option<&[u8]>,
        request: &Request<'_>,
        agent: &Agent,
        learned: &Learned,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let bytes = chunk.unwrap_or_default();
        watcher.parser.write(bytes)?;
        watcher.remaining = watcher.remaining.map(|remaining| remaining.saturating_sub(bytes.len() as u64));
        let closed = watcher.parser.finish();
        if chunk.is_none() || watcher.remaining == Some(0) {
            closed?;
        }
        let fields = watcher.parser.fields();
        if count(fields) == watcher.judged || closed.is_err() && watcher.retrials >= MAX_RETRIALS {
            return Ok(());
        }
        (watcher.judged, watcher.retrials) = (count(fields), watcher.retrials + 1);
        let pass = Evaluation::run(self, request, Ok(fields), agent, learned, now, None)?;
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
const MAX_RETRIALS: usize = 32;
