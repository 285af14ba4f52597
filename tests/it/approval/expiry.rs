//! The ten minutes. These tests use the library, to which they can tell the time.

use std::sync::Arc;

use doorward::diagnostic::Source;
use doorward::gate::{Body, Gate, Request, Settings};
use doorward::identity::{Agent, Category, Trust};
use doorward::policy::Policy;
use doorward::store::{Applicant, ApprovalId, ApprovalState, Choice, PolicyState, Store};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::store::{Backend, on_both_stores};
use crate::support::{allow_with, policy};

on_both_stores!(there_are_ten_minutes_to_decide_and_ten_to_send, the_pending_list_holds_what_can_be_decided);

struct Site {
    store: Store,
    gate: Gate,
    scope: Arc<PolicyState>,
    start: Timestamp,
}

impl Site {
    fn new(backend: &Backend) -> Self {
        let store = match backend {
            Backend::Memory => Store::open(None, None).unwrap(),
            Backend::Redis(redis) => Store::open(Some(&redis.patient_url().parse().unwrap()), None).unwrap(),
        };
        let rules = policy(&[allow_with("submit_form", "form", json!({ "human_in_the_loop": true }))]);
        let policy = Policy::parse(&Source::new("policy.json", rules.to_string())).unwrap();
        let gate = Gate::new(Arc::new(policy), &Settings::default(), Default::default());
        Self { scope: store.policy_state("shop", "", &gate), store, gate, start: Timestamp::now() }
    }

    fn at(&self, second: i64) -> Timestamp {
        self.start + SignedDuration::from_secs(second)
    }

    /// The approval that the request is told to get, or `None` if it is admitted.
    async fn post(&self, path: &str, second: i64) -> Option<ApprovalId> {
        let agent =
            Agent { name: "Bot".into(), category: Category::Assistant, trust: Trust::Claimed, address: None };
        let (head, now) = (http::Request::post(path).body(()).unwrap().into_parts().0, self.at(second));
        let request = Request { head: &head, host: "shop.example", body: Body::Absent };
        let applicant = Applicant { agent: &agent, request: &head, ceiling: None, now };
        let pass = self.gate.judge(&request, &agent, &Default::default(), now).unwrap();
        self.scope
            .spend(applicant, &pass)
            .await
            .err()
            .map(|refusal| refusal.approval.unwrap().parse().unwrap())
    }

    async fn approve(&self, id: &ApprovalId, second: i64) -> bool {
        self.store.approvals().decide(id, Choice::Approve, self.at(second)).await.unwrap().is_some()
    }
}

async fn there_are_ten_minutes_to_decide_and_ten_to_send(backend: Backend) {
    let site = Site::new(&backend);
    let ignored = site.post("/ignored", 0).await.unwrap();
    let (timely, late) = (site.post("/timely", 0).await.unwrap(), site.post("/late", 0).await.unwrap());

    assert!(site.approve(&timely, 599).await && site.approve(&late, 599).await);
    assert!(!site.approve(&ignored, 600).await);
    assert_ne!(site.post("/ignored", 600).await.unwrap(), ignored);
    assert_eq!(site.post("/timely", 1198).await, None);
    assert_ne!(site.post("/late", 1199).await.unwrap(), late);

    let state = async |second| {
        Some(site.store.approvals().get(&late, site.at(second)).await.unwrap()?.state(site.at(second)))
    };
    assert_eq!((state(1199).await, state(1200).await), (Some(ApprovalState::Expired), None));
}

async fn the_pending_list_holds_what_can_be_decided(backend: Backend) {
    let site = Site::new(&backend);
    for (second, path) in [(0, "/expired"), (300, "/older"), (400, "/newer")] {
        site.post(path, second).await;
    }
    site.approve(&site.post("/approved", 500).await.unwrap(), 500).await;

    let pending = site.store.approvals().pending("shop", site.at(600)).await;
    assert_eq!(pending.iter().map(|approval| &approval.url).collect::<Vec<_>>(), ["/newer", "/older"]);
}
