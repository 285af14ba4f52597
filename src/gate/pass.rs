//! Leave for a request to go on, and its conditions.

use smallvec::SmallVec;

use super::{Reason, Refusal, Submission};
use crate::action::AnswerPart;
use crate::policy::{RuleId, Verb};

/// The verdict on a request that may go to the origin.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pass {
    /// What the request does; `None` if it does nothing that the policy governs.
    pub(crate) verb: Option<Verb>,
    /// Whether it is outside the policy.
    pub(crate) ungoverned: bool,
    /// Whether its response is left as it is, too. Only the operator's `open` prefixes go that far,
    /// since an origin may answer a preflight or a missing file with a page.
    pub open: bool,
    /// The rules that allowed it.
    pub rules: SmallVec<[RuleId; 4]>,
    /// The rules whose `rate_limit` or `burst` it counts against, each once.
    pub(crate) charges: SmallVec<[RuleId; 4]>,
    /// What a person must approve first.
    pub approval: Option<Box<Submission>>,
    /// The field names of a write that matched no route and no known form.
    pub(crate) unmatched_fields: Option<Box<[String]>>,
    pub(super) checks: ResponseChecks,
}

impl Pass {
    /// The parts of the answer that must be masked, and the rules that deny them.
    pub(crate) fn withheld_parts(&self) -> (&[AnswerPart], &[RuleId]) {
        (&self.checks.withheld_parts, &self.checks.withheld_by)
    }

    /// The refusal that stands until a person approves.
    pub(crate) fn awaits_approval(&self) -> Option<Refusal> {
        self.approval.as_ref().map(|needed| Refusal::new(Reason::ApprovalRequired, needed.verb, needed.rule))
    }
}

/// What is left to decide when the response arrives.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct ResponseChecks {
    /// The path looks like an asset's. This is the verdict if the response is anything else.
    pub unless_asset: Option<Box<Result<Pass, Refusal>>>,
    /// It is no more than a read, which is free if it turns out to be of an asset.
    pub refundable: bool,
    /// Only parts of a page may be read, which cannot be cut out of anything but HTML.
    pub html_only: bool,
    /// It has already been judged as a download.
    pub download: bool,
    /// What routes say fills a withheld element, and the rules that deny it.
    pub withheld_parts: Vec<AnswerPart>,
    pub withheld_by: Vec<RuleId>,
}
