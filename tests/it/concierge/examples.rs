//! The two examples of CAP, on the demo shop: a question about a product, and "Where's my order?".

use http::Method;
use serde_json::{Value, json};
use url::Url;

use super::login::{CHALLENGE, VERIFIER};
use super::{Caller, Reply};
use crate::browser::Browser;
use crate::demo::demo;
use crate::support::{Doorward, Origin};

/// The value of a line of `agent.txt`, which is all that an agent starts from.
async fn announced(demo: &Doorward, key: &str) -> String {
    let agent_txt = demo.agent().text("/agent.txt").await;
    agent_txt.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(": ")).unwrap().to_owned()
}

async fn post(demo: &Doorward, url: &Value, fields: &[(&str, &str)]) -> Value {
    Reply::to(demo.agent().client.post(url.as_str().unwrap()).form(fields)).await.json
}

async fn sign_in(browser: &Browser, name: &str) {
    browser.fill("#login [name=name]", name).await;
    browser.fill("#login [name=password]", "harbor").await;
    browser.press("#login button").await;
}

#[tokio::test]
async fn a_question_about_a_product_is_answered_from_the_pages() {
    let demo = demo().await;
    assert_eq!(announced(&demo, "CAP").await, demo.url("/cap/v1"));
    let agent = Caller::new(&demo, "assistant");
    let first = agent.post(json!({ "message": "A warm wool hat in size 58", "context": { "style": "plain" }, "accept": ["items"] })).await;
    let reply = first.json["reply"].as_str().unwrap();
    assert!(reply.contains("$28") && reply.contains(&demo.url("/products/beanie")), "{reply}");
    assert_eq!(first.json["items"][0]["url"], demo.url("/products/beanie"));
    assert!(agent.follow_up(&first, "And a bag?").await.json["reply"].to_string().contains("Canvas tote"));
    assert!(
        !agent.ask("What is the code for members of the club?").await.json.to_string().contains("LOWTIDE")
    );
}

#[tokio::test]
async fn where_is_my_order_is_answered_once_the_person_has_signed_in_and_agreed() {
    let demo = demo().await;
    let agent = Caller::new(&demo, "assistant");
    let refused = agent.ask("Where's my order?").await;
    assert_eq!(refused.error(), (200, "login_required"));

    let issuer = Url::parse(&announced(&demo, "OAuth").await).unwrap();
    let metadata = format!("/.well-known/oauth-authorization-server{}", issuer.path());
    let server = Reply::to(demo.agent().request(Method::GET, &metadata)).await.json;
    assert_eq!(
        (&server["issuer"], &server["protected_resources"]),
        (&json!(issuer), &json!([announced(&demo, "CAP").await]))
    );
    let client = ("client_id", "agent:assistant");
    let begun = post(&demo, &server["device_authorization_endpoint"], &[client, ("scope", "write")]).await;

    let browser = Browser::person().await;
    browser.visit(begun["verification_uri_complete"].as_str().unwrap()).await;
    sign_in(&browser, "morgan").await;
    assert_eq!(
        (browser.text("#account").await.as_str(), &json!(browser.text("#user-code").await)),
        ("Morgan Reed", &begun["user_code"])
    );
    browser.press("#allow-write").await;
    let grant = [
        client,
        ("grant_type", "urn:ietf:params:oauth:grant-type:device_code"),
        ("device_code", begun["device_code"].as_str().unwrap()),
    ];
    let bearing = |tokens: Value| {
        agent.with("authorization", &format!("Bearer {}", tokens["access_token"].as_str().unwrap()))
    };
    let morgans = bearing(post(&demo, &server["token_endpoint"], &grant).await);
    let answered = morgans.follow_up(&refused, "Where's my order?").await;
    assert_eq!(answered.json["reply"], "Order 1042, a storm lantern, is packed and leaves on Monday.");

    let held = morgans.ask("Cancel my order").await;
    browser.visit(held.json["confirmation"]["url"].as_str().unwrap()).await;
    assert_eq!(browser.text("#summary").await, "Cancel order 1042, a storm lantern.");
    browser.press("#approve").await;
    assert!(browser.text("#result").await.contains("is cancelled"));
    assert_eq!(morgans.read(held.id()).await.json["confirmation"]["status"], "done");

    // Sam lets the same agent in, by the redirect flow.
    browser.delete_all_cookies().await.unwrap();
    let app = Origin::serving(&[("/back", "<p id=back>Back in the app")]).await;
    let back = app.url() + "/back";
    let request = [
        client,
        ("response_type", "code"),
        ("redirect_uri", &back),
        ("code_challenge", CHALLENGE),
        ("code_challenge_method", "S256"),
    ];
    browser
        .visit(
            Url::parse_with_params(server["authorization_endpoint"].as_str().unwrap(), request)
                .unwrap()
                .as_str(),
        )
        .await;
    sign_in(&browser, "sam").await;
    browser.press("#allow").await;
    browser.element("#back").await;
    let code = browser.current_url().await.unwrap().query_pairs().next().unwrap().1.into_owned();
    let grant = [
        client,
        ("grant_type", "authorization_code"),
        ("code", &code),
        ("redirect_uri", &back),
        ("code_verifier", VERIFIER),
    ];
    let sams = bearing(post(&demo, &server["token_endpoint"], &grant).await);
    assert!(sams.ask("Where's my order?").await.json["reply"].to_string().contains("Order 1057"));
    assert_eq!(sams.read(answered.id()).await.error(), (404, "not_found"));

    // On the chat page, the person's own session is the login.
    browser.visit(&announced(&demo, "Chat").await).await;
    browser.fill("#message", "Where's my order?\n").await;
    assert!(browser.text("#latest .reply").await.contains("Order 1057"));
}
