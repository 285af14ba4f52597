//! What an approval covers, on both stores.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::*;
use crate::store::{Backend, on_both_stores};
use crate::support::{limit, policy};

on_both_stores!(
    an_approval_lets_one_of_many_concurrent_requests_through,
    it_covers_only_the_same_fields_from_the_same_sender,
    a_declined_request_stays_out_and_cannot_be_approved_after_all,
    a_request_that_is_refused_for_another_reason_keeps_its_approval,
    secrets_are_neither_shown_nor_stored,
    one_instance_cannot_fill_the_store,
    the_operator_can_be_the_only_approver,
);

async fn an_approval_lets_one_of_many_concurrent_requests_through(backend: Backend) {
    let origin = contact_origin().await;
    let doorward = start(&backend.setup(&origin, &policy(&[needs_approval()]))).await;
    let (agent, person) = (doorward.agent(), doorward.person());

    let links = join_all((0..20).map(|_| ask(&agent, &MESSAGE))).await;
    assert!(links.iter().all(|link| *link == links[0]));
    assert!(person.text(&links[0]).await.contains("Is the blue rope in stock?"));
    assert_eq!(ask(&agent, &MESSAGE).await, links[0], "looking at the page decides nothing");
    assert_eq!(decide(&person, &links[0], "approve").await.status(), 200);
    assert_eq!(posts(&origin), 0);

    let mut statuses = join_all((0..20).map(|_| status_of(contact(&agent, &MESSAGE)))).await;
    statuses.sort_unstable();
    assert_eq!((statuses[0], &statuses[1..], posts(&origin)), (200, &[428; 19][..], 1));
    assert!(person.text(&links[0]).await.contains("used up"));
    assert_ne!(ask(&agent, &MESSAGE).await, links[0]);
}

async fn it_covers_only_the_same_fields_from_the_same_sender(backend: Backend) {
    let origin = contact_origin().await;
    let doorward = start(&backend.setup(&origin, &policy(&[needs_approval()]))).await;
    let (agent, other_agent) = (doorward.agent(), doorward.visitor("ClaudeBot/1.0"));
    let send = |agent: &Visitor, address: &str, cookies: &str, token: &str, message: &str| {
        let fields = [("_csrf", token), ("email", "ann@example.com"), ("message", message)];
        contact(agent, &fields).header("x-forwarded-for", address).header("cookie", cookies)
    };
    let approve =
        async |request| decide(&doorward.person(), &path_of(&approval_url(request).await), "approve").await;

    approve(send(&agent, "10.0.0.1", "a=1; session=ann", "first", "Hello")).await;
    assert_eq!(status_of(send(&agent, "10.0.0.1", "a=1; session=ann", "first", "Hello!")).await, 428);
    assert_eq!(status_of(send(&agent, "10.0.0.2", "a=1; session=bob", "first", "Hello")).await, 428);
    assert_eq!(status_of(send(&other_agent, "10.0.0.3", "a=1; session=ann", "first", "Hello")).await, 428);
    let other_host =
        send(&agent, "10.0.0.1", "a=1; session=ann", "first", "Hello").header("host", "other.example");
    assert_eq!(status_of(other_host).await, 428);
    assert_eq!(status_of(send(&agent, "10.0.0.4", "session=ann; a=1", "second", "Hello")).await, 200);
    assert_eq!(status_of(send(&agent, "10.0.0.1", "a=1; session=ann", "first", "Hello")).await, 428);

    approve(send(&agent, "10.0.0.1", "", "first", "No cookies")).await;
    assert_eq!(status_of(send(&agent, "10.0.0.2", "", "first", "No cookies")).await, 428);
    assert_eq!(status_of(send(&agent, "10.0.0.1", "", "first", "No cookies")).await, 200);
}

async fn a_declined_request_stays_out_and_cannot_be_approved_after_all(backend: Backend) {
    let origin = contact_origin().await;
    let doorward = start(&backend.setup(&origin, &policy(&[needs_approval()]))).await;
    let link = ask(&doorward.agent(), &MESSAGE).await;
    let approve = button(&doorward.person(), &link, "approve").await;

    assert!(decide(&doorward.person(), &link, "decline").await.text().await.unwrap().contains("Declined"));
    assert_eq!(status_of(approve).await, 409);
    let refusal: Value = doorward.agent().post_form("/contact", &MESSAGE).await.json().await.unwrap();
    assert!(refusal["detail"].as_str().unwrap().contains("declined"));
    assert_ne!(path_of(refusal["approval_url"].as_str().unwrap()), link);
    assert_eq!(posts(&origin), 0);
}

async fn a_request_that_is_refused_for_another_reason_keeps_its_approval(backend: Backend) {
    let origin = contact_origin().await;
    let mut once = limit("submit_form", "#contact", 1);
    once["modifiers"]["human_in_the_loop"] = json!(true);
    let doorward = start(&backend.setup(&origin, &policy(&[once]))).await;
    let agent = doorward.agent();
    let send = |address: &str, message: &str| {
        let fields = [("email", "ann@example.com"), ("message", message)];
        contact(&agent, &fields).header("x-forwarded-for", address).header("cookie", "session=ann")
    };
    for message in ["First", "Second"] {
        decide(&doorward.person(), &path_of(&approval_url(send("10.0.0.1", message)).await), "approve").await;
    }

    assert_eq!(status_of(send("10.0.0.1", "First")).await, 200, "asking cost nothing");
    assert_eq!(status_of(send("10.0.0.1", "Second")).await, 429);
    assert_eq!(status_of(send("10.0.0.2", "Second")).await, 200);
}

async fn secrets_are_neither_shown_nor_stored(backend: Backend) {
    let origin = contact_origin().await;
    let doorward = start(&backend.setup(&origin, &policy(&[needs_approval()]))).await;
    let with_pin = |pin| {
        let fields = [("email", "ann@example.com"), ("pin", pin), ("password", "hunter2-a")];
        contact(&doorward.agent(), &fields).header("cookie", "session=hunter2-b")
    };
    let link = path_of(&approval_url(with_pin("hunter2-c")).await);

    let page = doorward.person().text(&link).await;
    assert!(page.contains("ann@example.com") && page.contains(">pin<") && !page.contains("hunter2"));
    if let Backend::Redis(redis) = &backend {
        assert!(redis.contents().contains("ann@example.com") && !redis.contents().contains("hunter2"));
    }
    decide(&doorward.person(), &link, "approve").await;
    assert_eq!((status_of(with_pin("another")).await, status_of(with_pin("hunter2-c")).await), (428, 200));
    assert!(!doorward.process.output().contains("hunter2"));
}

async fn one_instance_cannot_fill_the_store(backend: Backend) {
    let origin = contact_origin().await;
    let doorward = start(&backend.setup(&origin, &policy(&[needs_approval()]))).await;
    let agent = doorward.agent();
    let first = ask(&agent, &MESSAGE).await;

    // Each of these takes 17 of the instance's 256 slots.
    let long =
        |number: u32| contact(&agent, &[("email", &number.to_string()), ("message", &"x".repeat(65_000))]);
    let statuses = join_all((0..20).map(|number| status_of(long(number)))).await;
    assert_eq!([428, 429].map(|wanted| statuses.iter().filter(|&&status| status == wanted).count()), [15, 5]);
    assert_eq!(ask(&agent, &MESSAGE).await, first);
    assert_eq!(status_of(long(99).header("x-forwarded-for", "10.0.0.2")).await, 428);
}

async fn the_operator_can_be_the_only_approver(backend: Backend) {
    let origin = contact_origin().await;
    let setup = backend.setup(&origin, &policy(&[needs_approval()])).site("approval = 'operator'");
    let doorward = start(&setup).await;
    let link = ask(&doorward.agent(), &MESSAGE).await;
    let review = format!("/approvals/{}", link.rsplit('/').next().unwrap());

    let page = doorward.person().text(&link).await;
    assert!(page.contains("operator decides") && !page.contains("<form"));
    let mut on_the_site = button(&doorward.operator(), &review, "approve").await.build().unwrap();
    *on_the_site.url_mut() = doorward.url(&link).parse().unwrap();
    assert_eq!(doorward.person().client.execute(on_the_site).await.unwrap().status(), 403);
    assert_eq!(ask(&doorward.agent(), &MESSAGE).await, link);

    assert_eq!(decide(&doorward.operator(), &review, "approve").await.status(), 200);
    assert_eq!(status_of(contact(&doorward.agent(), &MESSAGE)).await, 200);
}
