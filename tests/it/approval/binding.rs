//! What an approval covers, and what it outlasts.

use axum::Router;
use axum::response::Html;
use http::Method;
use reqwest::RequestBuilder;
use serde_json::json;

use super::{CONTACT_PAGE, MESSAGE, approval_url, ask, contact, contact_origin, decide, needs_approval};
use super::{path_of, posts, start, status_of};
use crate::browser::Browser;
use crate::support::{AGENT, Origin, Setup, Visitor, allow_with, free_port, policy};

#[tokio::test]
async fn different_credentials_never_share_one() {
    let origin = contact_origin().await;
    let doorward = start(&Setup::new(&origin, &policy(&[needs_approval()]))).await;
    let agent = doorward.agent();
    for header in ["cookie", "authorization"] {
        let from = |name: &str| contact(&agent, &MESSAGE).header(header, format!("session={name}"));
        let alices = approval_url(from("alice")).await;
        assert_ne!(approval_url(from("bob")).await, alices);
        decide(&doorward.person(), &path_of(&alices), "approve").await;
        assert_eq!(status_of(from("bob")).await, 428);
        assert_eq!(status_of(contact(&agent, &MESSAGE)).await, 428);
        assert_eq!(status_of(from("alice")).await, 200);
    }
}

#[tokio::test]
async fn it_outlasts_a_change_of_analytics_cookies_and_covers_one_server_action() {
    let origin = contact_origin().await;
    let doorward = start(&Setup::new(&origin, &policy(&[needs_approval()]))).await;
    let send = |action: &str, tick: u32| {
        let cookies = format!("_ga_X1=GS2.1.{tick}; session=ann; AWSALB={tick}");
        contact(&doorward.agent(), &MESSAGE).header("next-action", action).header("cookie", cookies)
    };
    decide(&doorward.person(), &path_of(&approval_url(send("save", 1)).await), "approve").await;
    assert_eq!(status_of(send("delete", 1)).await, 428);
    assert_eq!(status_of(send("save", 2)).await, 200);
}

#[tokio::test]
async fn it_stays_valid_when_the_origin_cannot_be_reached() {
    let rule = allow_with("submit_form", "form", json!({ "human_in_the_loop": true }));
    let setup =
        Setup::for_policy(&policy(&[rule])).site(&format!("upstream = 'http://127.0.0.1:{}'", free_port()));
    let doorward = setup.start().await;
    let (agent, person) = (doorward.agent(), doorward.person());
    let link = ask(&agent, &MESSAGE).await;
    decide(&person, &link, "approve").await;
    assert_eq!(status_of(contact(&agent, &MESSAGE)).await, 502);
    assert_eq!(agent.text(&format!("{link}/status")).await, r#"{"state":"approved"}"#);
}

fn upload(agent: &Visitor, file_bytes: usize) -> RequestBuilder {
    let part = |rest: &str| format!("--b\r\nContent-Disposition: form-data; name={rest}\r\n");
    let file = part(&format!("\"file\"; filename=\"a.bin\"\r\n\r\n{}", "x".repeat(file_bytes)));
    let body =
        [part("\"title\"\r\n\r\nA file"), file, part("\"publish\"\r\n\r\nyes"), "--b--\r\n".to_owned()];
    agent
        .request(Method::POST, "/upload")
        .header("content-type", "multipart/form-data; boundary=b")
        .body(body.concat())
}

#[tokio::test]
async fn a_field_behind_a_large_file_can_be_approved_and_never_arrives_without() {
    let page = "<form method=post action=/upload enctype=multipart/form-data>
        <input name=title><input type=file name=file><input name=publish value=no></form>";
    let origin = Origin::serving(&[("/", page)]).await;
    let rule = allow_with("set_input_value", "[name=publish]", json!({ "human_in_the_loop": true }));
    let doorward = start(&Setup::new(&origin, &policy(&[rule]))).await;
    let agent = doorward.agent();

    let link = path_of(&approval_url(upload(&agent, 3 << 20)).await);
    assert_eq!(posts(&origin), 0);
    decide(&doorward.person(), &link, "approve").await;
    assert_eq!(status_of(upload(&agent, (3 << 20) + 1)).await, 428);
    assert_eq!(status_of(upload(&agent, 3 << 20)).await, 200);

    assert_eq!(status_of(upload(&agent, 33 << 20)).await, 413);
    assert_eq!(
        origin.seen().iter().filter(|seen| seen.method == Method::POST && seen.body.is_some()).count(),
        1
    );
}

#[tokio::test]
async fn it_can_be_withdrawn_and_the_page_says_what_happened() {
    let origin = contact_origin().await;
    let doorward = start(&Setup::new(&origin, &policy(&[needs_approval()]))).await;
    let (agent, person) = (doorward.agent(), doorward.person());
    let link = ask(&agent, &MESSAGE).await;
    let late = super::button(&person, &link, "approve").await;
    decide(&person, &link, "approve").await;
    assert!(decide(&person, &link, "decline").await.text().await.unwrap().contains("will not be sent"));
    assert!(late.send().await.unwrap().text().await.unwrap().contains("came too late"));

    let again = ask(&agent, &MESSAGE).await;
    assert!(person.text(&again).await.contains("was declined a moment ago"));
    assert_eq!(posts(&origin), 0);
}

#[tokio::test]
async fn the_person_can_read_all_but_real_secrets() {
    let origin = contact_origin().await;
    let rule = allow_with("submit_form", "form", json!({ "human_in_the_loop": true }));
    let doorward = start(&Setup::new(&origin, &policy(&[rule]))).await;
    for (body, shown) in [
        (
            "card_message=Congratulations&secretary_name=Ann&pass_type=Day&tokenizer=Words",
            &["Congratulations", "Ann", "Day", "Words"][..],
        ),
        ("name=Ren%E9e+M%FCller&city=Besan%E7on", &["Renée Müller", "Besançon"]),
        ("message=%82%B1%82%F1%82%C9%82%BF%82%CD%81A%90%A2%8AE", &["こんにちは、世界"]),
    ] {
        let secrets = "&newPassword=hunter2&card_number=hunter2&card=hunter2&user%5Bpass%5D=hunter2&api_key=hunter2&cvv2=hunter2";
        let request = doorward.agent().request(Method::POST, "/any").body([body, secrets].concat());
        let link = approval_url(request.header("content-type", "application/x-www-form-urlencoded")).await;
        let page = doorward.person().text(&path_of(&link)).await;
        assert!(shown.iter().all(|text| page.contains(text)) && !page.contains("hunter2"), "{page}");
    }
}

#[tokio::test]
async fn each_site_lists_its_own() {
    let origin = contact_origin().await;
    let rule = allow_with("submit_form", "form", json!({ "human_in_the_loop": true }));
    let second = format!(
        "name = 'a'\n[[site]]\nhosts = 'b.example'\npolicy = 'policy.json'\nupstream = '{}'",
        origin.url()
    );
    let doorward = Setup::new(&origin, &policy(&[rule])).site(&second).start().await;
    let agent = doorward.agent();
    approval_url(contact(&agent, &MESSAGE).header("host", "b.example")).await;
    for number in 0..105 {
        ask(&agent, &[("number", &number.to_string())]).await;
    }
    assert_eq!(doorward.operator().text("/?site=b.example").await.matches(">Review<").count(), 1);
    assert!(doorward.operator().text("/?site=a").await.contains(">the latest 100<"));
}

#[tokio::test]
async fn a_browser_agent_finishes_a_plain_form_from_what_is_on_its_screen() {
    let person = Browser::person();
    let (person, agent) = tokio::join!(person, Browser::agent(AGENT));
    let with_file = "method=post enctype=multipart/form-data action=/contact><input type=file name=file";
    for (charset, form) in [
        ("utf-8", "method=post action=/contact"),
        ("windows-1252", "method=post action=/contact"),
        ("utf-8", with_file),
    ] {
        let page = CONTACT_PAGE
            .replace("method=post action=/contact", form)
            .replace("</form>", "<button>Send</button></form>");
        let label = [("content-type", format!("text/html; charset={charset}"))];
        let origin = Origin::start(
            Router::new().route("/", axum::routing::get((label, page))).fallback(Html("<h1>Thanks")),
        )
        .await;
        let setup = Setup::new(&origin, &policy(&[needs_approval()])).file("note.txt", "A note");
        let doorward = setup.start().await;

        agent.visit(&doorward.url("/")).await;
        agent.fill("[name=message]", "\nCafé <ouvert>?\nMerci").await;
        if form == with_file {
            agent
                .element("[name=file]")
                .await
                .send_keys(setup.path("note.txt").to_str().unwrap())
                .await
                .unwrap();
        }
        agent.press("button").await;
        let link = agent.text("#approval-url").await;
        agent.press("#send-again").await;
        assert_eq!(
            (agent.text("#approval-url").await, posts(&origin)),
            (link.clone(), 0),
            "{charset} {form}"
        );

        person.visit(&link).await;
        person.press("#approve").await;
        agent.press("#send-again").await;
        assert_eq!((agent.text("h1").await, posts(&origin)), ("Thanks".to_owned(), 1));
    }
}
