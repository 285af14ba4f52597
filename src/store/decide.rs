//! Everything that state adds to a verdict, in one call.

use std::time::Duration;

use http::request::Parts;
use jiff::Timestamp;

use super::approvals::{Claim, Proposal};
use super::policy_state::Budgets;
use super::{Approval, Permit, PolicyState, Rejection};
use crate::action::Learned;
use crate::gate::{Pass, Reason, Refusal, Submission};
use crate::identity::{Agent, Ceiling};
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

impl PolicyState {
    /// Has `judge` rule on a request, then spends the approval, budgets and ceiling that the verdict
    /// calls for: all of them or none.
    ///
    /// With Redis this is one round trip, which also shows whether other replicas have learned
    /// something that this one has not. Only then is `judge` asked a second time.
    pub async fn decide(
        &self,
        applicant: Applicant<'_>,
        judge: impl Fn(&Learned) -> Result<Pass, Refusal>,
    ) -> Result<(Pass, Permit), Rejection> {
        let Applicant { agent, now, .. } = applicant;
        let position = self.lesson_position();
        let mut verdict = judge(self.learned());
        let position = position.filter(|_| !verdict.as_ref().is_ok_and(|pass| pass.open));

        let budgets = self.budgets_due_at_once(&verdict);
        let (mut charged, was_behind) = self.charge(agent, &budgets, position, now).await;
        if was_behind {
            verdict = judge(self.learned());
            let due = self.budgets_due_at_once(&verdict);
            if due != budgets {
                if let Ok(permit) = charged {
                    permit.refund();
                }
                (charged, _) = self.charge(agent, &due, None, now).await;
            }
        }

        let pass = verdict?;
        let permit = match &pass.approval {
            None => self.under_ceiling(applicant, &pass, charged?)?,
            Some(submission) => Box::pin(self.admit_if_approved(applicant, &pass, submission)).await?,
        };
        Ok((pass, permit))
    }

    async fn admit_if_approved(
        &self,
        applicant: Applicant<'_>,
        pass: &Pass,
        submission: &Submission,
    ) -> Result<Permit, Rejection> {
        let spent = self.spend_approval(applicant, submission).await?;
        let admitted = self.admit(applicant.agent, &pass.charges, applicant.now).await;
        let admitted = admitted.and_then(|permit| self.under_ceiling(applicant, pass, permit));
        if admitted.is_err() {
            self.state.approvals.restore(spent, applicant.now).await;
        }
        admitted
    }

    /// A request that needs approval is charged only once it has one.
    fn budgets_due_at_once(&self, verdict: &Result<Pass, Refusal>) -> Budgets {
        match verdict {
            Ok(pass) if pass.approval.is_none() => self.budgets_of(&pass.charges),
            _ => Budgets::new(),
        }
    }

    /// The ceiling comes last, since it alone cannot be given back.
    fn under_ceiling(
        &self,
        applicant: Applicant<'_>,
        pass: &Pass,
        permit: Permit,
    ) -> Result<Permit, Rejection> {
        let verb = pass.verb.unwrap_or(Verb::ReadContent);
        if let Some(Err(refusal)) = applicant.ceiling.map(|ceiling| self.spend_ceiling(ceiling, verb)) {
            permit.refund();
            return Err(refusal.into());
        }
        Ok(permit)
    }

    async fn spend_approval(
        &self,
        applicant: Applicant<'_>,
        submission: &Submission,
    ) -> Result<Approval, Rejection> {
        let proposal = Proposal {
            site: &self.site,
            agent: applicant.agent,
            request: applicant.request,
            rule: submission.rule.map(|rule| &self.policy[rule]),
            submission,
        };
        let refusal = |reason| Refusal::new(reason, submission.verb, submission.rule);
        match self.state.approvals.claim(&proposal, applicant.now).await {
            Claim::Spent(approval) => Ok(*approval),
            Claim::Pending { id, after_decline } => {
                let mut refusal = refusal(Reason::ApprovalRequired);
                refusal.detail = after_decline.then(|| DECLINED.into());
                Err(Rejection { approval: Some(id), ..refusal.into() })
            }
            Claim::NoRoom => {
                Err(refusal(Reason::RateLimited).retry_after(NO_ROOM_RETRY).detail(NO_ROOM).into())
            }
        }
    }
}

const DECLINED: &str =
    "A person declined this request. It will not be sent unless they approve it at the new link.";
const NO_ROOM: &str = "Too many requests have asked for approval lately.";
const NO_ROOM_RETRY: Duration = Duration::from_secs(300);
