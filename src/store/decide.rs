//! What state adds to a verdict: the budgets, approval and ceiling that it calls for, all spent or none.

use std::time::Duration;

use http::request::Parts;
use jiff::Timestamp;

use super::approvals::{ApprovalOutcome, ApprovalRequest};
use super::policy_state::Budgets;
use super::{Approval, Permit, PolicyState};
use crate::gate::{Pass, Reason, Refusal, Submission};
use crate::identity::{Agent, Ceiling};
use crate::limit::Exceeded;
use crate::policy::Verb;

/// A request that asks to be let through.
#[derive(Clone, Copy)]
pub struct Applicant<'a> {
    /// Who asks.
    pub agent: &'a Agent,
    /// The request's head.
    pub request: &'a Parts,
    /// The operator's limit on such agents, if there is one.
    pub ceiling: Option<&'a Ceiling>,
    /// When it asks.
    pub now: Timestamp,
}

/// Budgets taken for a verdict that may yet change.
pub struct Reservation {
    budgets: Budgets,
    charged: Result<Permit, Exceeded>,
    has_learned_more: bool,
}

impl Reservation {
    /// Whether other replicas knew pages that this one did not, so that the request must be judged again.
    pub fn has_learned_more(&self) -> bool {
        self.has_learned_more
    }

    pub(crate) fn cancel(self) {
        self.charged.into_iter().for_each(Permit::refund);
    }
}

impl PolicyState {
    /// Spends what a verdict that cannot change calls for.
    pub async fn spend(&self, applicant: Applicant<'_>, pass: &Pass) -> Result<Permit, Refusal> {
        let reservation = self.reserve(applicant, Some(pass), None).await;
        self.commit(reservation, applicant, Some(pass)).await
    }

    /// Takes the budgets of `pass`. With Redis this is one round trip, which also fetches what the fleet has
    /// learned since `known`.
    pub(crate) async fn reserve(
        &self,
        applicant: Applicant<'_>,
        pass: Option<&Pass>,
        known: Option<u64>,
    ) -> Reservation {
        let budgets = self.budgets_due_at_once(pass);
        let known = known.filter(|_| !pass.is_some_and(|pass| pass.open));
        let (charged, has_learned_more) = self.charge(applicant.agent, &budgets, known, applicant.now).await;
        Reservation { budgets, charged, has_learned_more }
    }

    /// For a request that has been judged again.
    pub(crate) async fn reserve_instead(
        &self,
        earlier: Reservation,
        applicant: Applicant<'_>,
        pass: Option<&Pass>,
    ) -> Reservation {
        if self.budgets_due_at_once(pass) == earlier.budgets {
            return earlier;
        }
        earlier.cancel();
        Box::pin(self.reserve(applicant, pass, None)).await
    }

    /// Spends the approval and the ceiling as well. `pass` is `None` for a request outside the policy.
    pub(crate) async fn commit(
        &self,
        reservation: Reservation,
        applicant: Applicant<'_>,
        pass: Option<&Pass>,
    ) -> Result<Permit, Refusal> {
        let permit = match pass.and_then(|pass| Some((pass, pass.approval.as_ref()?))) {
            None => reservation.charged?,
            Some((pass, submission)) => Box::pin(self.admit_if_approved(applicant, pass, submission)).await?,
        };
        // The ceiling comes last, since it alone cannot be given back.
        let plain = if applicant.request.method.is_safe() { Verb::ReadContent } else { Verb::SubmitForm };
        let verb = pass.and_then(|pass| pass.verb).unwrap_or(plain);
        if let Some(ceiling) = applicant.ceiling
            && let Err(refusal) = self.spend_ceiling(ceiling, verb).await
        {
            Box::pin(self.undo(permit, applicant.now)).await;
            return Err(refusal);
        }
        Ok(permit)
    }

    /// Gives back the budgets and the approval of a request that was not sent after all.
    pub(crate) async fn undo(&self, mut permit: Permit, now: Timestamp) {
        if let Some(spent) = permit.approval.take() {
            self.state.approvals.restore(*spent, now).await;
        }
        permit.refund();
    }

    async fn admit_if_approved(
        &self,
        applicant: Applicant<'_>,
        pass: &Pass,
        submission: &Submission,
    ) -> Result<Permit, Refusal> {
        let spent = self.spend_approval(applicant, submission).await?;
        match self.admit(applicant.agent, &pass.charges, applicant.now).await {
            Ok(mut permit) => {
                permit.approval = Some(spent);
                Ok(permit)
            }
            Err(refusal) => {
                self.state.approvals.restore(*spent, applicant.now).await;
                Err(refusal)
            }
        }
    }

    /// A request that needs approval is charged only once it has one.
    fn budgets_due_at_once(&self, pass: Option<&Pass>) -> Budgets {
        let due = pass.filter(|pass| pass.approval.is_none());
        due.map_or_else(Budgets::new, |pass| self.budgets_of(&pass.charges))
    }

    async fn spend_approval(
        &self,
        applicant: Applicant<'_>,
        submission: &Submission,
    ) -> Result<Box<Approval>, Refusal> {
        let proposal = ApprovalRequest {
            site: &self.site,
            agent: applicant.agent,
            request: applicant.request,
            rule: submission.rule.map(|rule| &self.policy[rule]),
            submission,
        };
        let refusal = |reason| Refusal::new(reason, submission.verb, submission.rule);
        match self.state.approvals.claim(&proposal, applicant.now).await {
            ApprovalOutcome::Spent(approval) => Ok(approval),
            ApprovalOutcome::Pending { id, after_decline } => Err(Refusal {
                approval: Some(id.as_str().into()),
                detail: after_decline.then(|| DECLINED.into()),
                ..refusal(Reason::ApprovalRequired)
            }),
            ApprovalOutcome::NoRoom => {
                Err(refusal(Reason::RateLimited).retry_after(NO_ROOM_RETRY).detail(NO_ROOM))
            }
        }
    }
}

const DECLINED: &str =
    "A person declined this request. It will not be sent unless they approve it at the new link.";
const NO_ROOM: &str = "Too many requests have asked for approval lately.";
const NO_ROOM_RETRY: Duration = Duration::from_secs(300);
