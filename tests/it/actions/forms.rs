use http::Method;
use serde_json::json;

use super::{SHOP, refusal};
use crate::support::{Doorward, Origin, Setup, Visitor, deny, eventually, policy};

#[tokio::test]
async fn a_denied_form_never_reaches_the_origin_while_its_neighbours_do() {
    let origin = Origin::serving(&[("/", SHOP)]).await;
    let doorward = Doorward::start(&origin, &policy(&[deny("submit_form", "#checkout")])).await;
    let (agent, order) = (doorward.agent(), [("card", "4111"), ("address", "Quay 1")]);

    assert_eq!(refusal(agent.post_form("/checkout", &order).await).await, "428 page_required submit_form");
    agent.get("/").await;
    for target in ["/checkout", "/%63heckout/?x=1", "/profile", "/elsewhere"] {
        assert_eq!(
            refusal(agent.post_form(target, &order).await).await,
            "403 denied submit_form",
            "{target}"
        );
    }
    let as_json = agent.request(Method::PUT, "/api").json(&json!({ "card": 4111, "address": "" }));
    assert_eq!(as_json.send().await.unwrap().status(), 403);
    assert_eq!(origin.seen().len(), 1);

    assert_eq!(agent.get("/search?q=rope").await.status(), 200);
    assert_eq!(agent.post_form("/profile", &[("nick", "a b")]).await.status(), 200);
    assert_eq!(origin.last().body.unwrap(), "nick=a+b");
    assert_eq!(doorward.person().post_form("/checkout", &order).await.status(), 200);
}

#[tokio::test]
async fn chunking_and_padding_hide_no_field() {
    let origin = Origin::serving(&[("/", SHOP)]).await;
    let doorward = Doorward::start(&origin, &policy(&[deny("set_input_value", ".fixed")])).await;
    let agent = doorward.agent();
    agent.get("/").await;

    let chunked = "POST /profile HTTP/1.1\r\nHost: shop\r\nUser-Agent: GPTBot/1.0\r\nConnection: close\r\n\
        Content-Type: application/x-www-form-urlencoded\r\nTransfer-Encoding: chunked\r\n\r\n\
        2\r\nro\r\n8\r\nle=admin\r\n0\r\n\r\n";
    assert!(doorward.raw(chunked).await.starts_with("HTTP/1.1 403"));
    for (padding, expected) in
        [(1_000_000, "403 denied set_input_value"), (1_100_000, "413 body_too_large submit_form")]
    {
        let response =
            agent.post_form("/profile", &[("nick", &"x".repeat(padding)), ("role", "admin")]).await;
        assert_eq!(refusal(response).await, expected);
    }
    assert_eq!(origin.seen().len(), 1);
}

async fn upload(agent: &Visitor, role: &str) -> (String, Option<u16>) {
    let part = |disposition, content: &str| {
        format!("--B\r\nContent-Disposition: form-data; {disposition}\r\n\r\n{content}\r\n")
    };
    let body =
        part("name=photo; filename=a.png", &"x".repeat(3 << 20)) + &part("name=role", role) + "--B--\r\n";
    let request =
        agent.request(Method::POST, "/profile").header("content-type", "multipart/form-data; boundary=B");
    (body.clone(), request.body(body).send().await.ok().map(|response| response.status().as_u16()))
}

#[tokio::test]
async fn a_large_upload_streams_but_is_cut_off_at_a_denied_field() {
    let origin = Origin::serving(&[("/", SHOP)]).await;
    let doorward = Doorward::start(&origin, &policy(&[deny("set_input_value", ".fixed")])).await;
    let agent = doorward.agent();
    agent.get("/").await;

    let (body, status) = upload(&agent, "user").await;
    assert!(status == Some(200) && origin.last().body.unwrap() == body);

    assert_eq!(upload(&agent, "admin").await.1, Some(403));
    eventually("the origin has seen the start of the upload", async || origin.seen().len() == 3).await;
    assert!(origin.last().body.is_none());
}

#[tokio::test]
async fn a_large_body_that_is_no_form_streams() {
    let origin = Origin::serving(&[("/", SHOP)]).await;
    let setup = Setup::new(&origin, &policy(&[deny("submit_form", "#checkout")]));
    let doorward = setup.site("unknown_writes = 'judge'").start().await;
    let agent = doorward.agent();
    agent.get("/").await;

    let put = agent.request(Method::PUT, "/blob").header("content-type", "application/octet-stream");
    assert_eq!(put.body(vec![b'x'; 3 << 20]).send().await.unwrap().status(), 200);
    assert_eq!(origin.last().body.unwrap().len(), 3 << 20);
}

#[tokio::test]
async fn routes_and_presets_hold_before_any_page_is_seen() {
    let origin = Origin::serving(&[]).await;
    let rules = policy(&[deny("click_element", "#buy"), deny("submit_form", "form.cart")]);
    let site = "presets = ['woocommerce']\nunknown_writes = 'refuse'\nopen = ['/hooks/']\n\
        [[site.route]]\npath = '/api/cart/{id}'\nfields = { action = 'buy_now' }\nelement = '<button id=buy>'";
    let doorward = Setup::new(&origin, &rules).site(site).start().await;
    let agent = doorward.agent();

    let buy = agent.request(Method::POST, "/api/cart/7").json(&json!({ "action": "buy_now" }));
    assert_eq!(refusal(buy.send().await.unwrap()).await, "403 denied click_element");
    assert_eq!(refusal(agent.get("/mug/?add-to-cart=5").await).await, "403 denied submit_form");
    assert_eq!(refusal(agent.post_form("/unknown", &[]).await).await, "403 denied submit_form");
    assert!(origin.seen().is_empty());
    assert_eq!(agent.post_form("/hooks/a", &[]).await.status(), 200);
    assert_eq!(agent.post_form("/wp-comments-post.php", &[("comment", "hi")]).await.status(), 200);
}

#[tokio::test]
async fn a_form_whose_action_is_a_script_is_known_by_its_fields() {
    let page = "<form id=vote action='JavaScript:send()'><input name=poll><input name=answer></form>";
    let origin = Origin::serving(&[("/", page)]).await;
    let doorward = Doorward::start(&origin, &policy(&[deny("submit_form", "#vote")])).await;
    doorward.agent().get("/").await;
    let vote = doorward.agent().request(Method::POST, "/api").json(&json!({ "poll": 1, "answer": 2 }));
    assert_eq!(refusal(vote.send().await.unwrap()).await, "403 denied submit_form");
}

#[tokio::test]
async fn a_route_knows_controls_in_table_cells_and_members_that_are_empty() {
    let origin = Origin::serving(&[]).await;
    let rules = policy(&[deny("set_input_value", "td input"), deny("click_element", "#clear")]);
    let routes = "route = [{ path = '/row', element = '<td><form><input name=price></form>' },\
        { path = '/list', fields = { items = '*' }, element = '<button id=clear>' }]";
    let doorward = Setup::new(&origin, &rules).site(routes).start().await;
    for (target, body, verb) in [
        ("/row", json!({ "price": 1 }), "set_input_value"),
        ("/list", json!({ "items": [] }), "click_element"),
        ("/list", json!({ "items": {} }), "click_element"),
    ] {
        let response = doorward.agent().request(Method::PUT, target).json(&body).send().await.unwrap();
        assert_eq!(refusal(response).await, format!("403 denied {verb}"), "{body}");
    }
}
