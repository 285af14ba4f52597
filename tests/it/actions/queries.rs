//! Actions sent under another method, which many origins do not look at.

use serde_json::Value;
use tokio::net::TcpStream;

use super::{passes, refusal};
use crate::support::{AGENT, Doorward, Origin, Setup, allow_with, deny, limit, policy};

const FORMS: &str = "\
    <form method=post action=/book><input type=hidden name=lang value=en><input name=guest><input name=email>\
      <input name=nights></form>\
    <form method=post action=/subscribe><input name=email><button name=commit value=Join>Join</button></form>\
    <form method=post action=/basket/remove><input type=hidden name=line value=4></form>\
    <form method=post action=/index.php><input type=hidden name=do value=delete><input type=hidden name=id value=5></form>\
    <form method=post action=/mug><input name=qty><input name=colour><button name=add value=9>Add</button></form>\
    <form method=post action=/logout><input type=hidden name=_csrf value=t></form>\
    <form method=post action=/login><input type=hidden name=next value=/><input name=user>\
      <input type=password name=pass></form>";

/// A doorward that has shown an agent `html` at `target`.
async fn showing(target: &str, html: &str, rules: &[Value]) -> (Doorward, Origin) {
    let origin = Origin::serving(&[(target.split('?').next().unwrap(), html)]).await;
    let doorward = Doorward::start(&origin, &policy(rules)).await;
    assert_eq!(doorward.agent().get(target).await.status(), 200);
    (doorward, origin)
}

#[tokio::test]
async fn a_denied_form_cannot_be_sent_in_a_query() {
    let (doorward, origin) = showing("/", FORMS, &[deny("submit_form", "form")]).await;
    for target in [
        "/book?guest=Ada&email=a%40b&nights=2",
        "/BOOK/?x=1&Guest%5B%5D=Ada&email=a;nights=2",
        "/%2562ook?lang=en&guest=Ada&nights=2",
        "/subscribe?email=a",
        "/basket/remove?line=4",
        "/index.php?id=5&do=delete",
        "/index.php?do=view&id=5&do=delete",
        "/mug?add=9",
        "/login?user=a&pass=b",
    ] {
        for method in ["GET", "HEAD"] {
            assert!(!passes(&doorward, &origin, method, target).await, "{method} {target}");
        }
    }
    assert_eq!(refusal(doorward.agent().get("/subscribe?email=a").await).await, "403 denied submit_form");
    assert_eq!(doorward.person().get("/subscribe?email=a").await.status(), 200);
}

#[tokio::test]
async fn a_query_that_only_shares_names_with_a_form_is_a_read() {
    let (doorward, origin) = showing("/", FORMS, &[deny("submit_form", "form")]).await;
    for target in [
        "/book",
        "/book?step=2",
        "/book?lang=en",
        "/book?email=a&utm_source=mail",
        "/book?guest=&email=",
        "/guests?guest=Ada&email=a",
        "/unsubscribed?email=a",
        "/basket?line=4",
        "/index.php?id=5",
        "/index.php?id=5&do=view",
        "/mug?colour=red",
        "/mugs?colour=red&qty=6",
        "/login?next=/",
        "/logout?from=menu",
    ] {
        assert!(passes(&doorward, &origin, "GET", target).await, "{target}");
    }
}

#[tokio::test]
async fn a_forms_own_page_can_be_loaded_again_and_so_can_its_siblings() {
    let rules = [deny("submit_form", "form")];
    for (page, controls, sibling, sent) in [
        ("/item?id=5", "<input type=hidden name=id value=5>", "/item?id=6", None),
        (
            "/item?id=5",
            "<input type=hidden name=id value=5><input type=hidden name=do value=drop>",
            "/item?id=6&do=view",
            Some("/item?id=5&do=drop"),
        ),
        (
            "/item?q=rope",
            "<input name=q value=rope><input name=email>",
            "/item?q=net",
            Some("/item?q=net&email=a"),
        ),
    ] {
        let html = format!("<form method=post action=/item>{controls}</form>");
        let (doorward, origin) = showing(page, &html, &rules).await;
        for target in [page, sibling] {
            assert!(passes(&doorward, &origin, "GET", target).await, "{target} beside {controls}");
        }
        if let Some(target) = sent {
            assert!(!passes(&doorward, &origin, "GET", target).await, "{target} beside {controls}");
        }
    }
}

#[tokio::test]
async fn a_served_value_counts_whatever_query_its_page_was_loaded_with() {
    let form = |value| format!("<form method=post action=/join><input name=plan value={value}></form>");
    let origin = Origin::serving(&[("/", &form("free")), ("/join", &form("pro"))]).await;
    let doorward = Doorward::start(&origin, &policy(&[deny("set_input_value", "[name=plan]")])).await;
    let agent = doorward.agent();
    for page in ["/join?plan=pro", "/"] {
        assert_eq!(agent.get(page).await.status(), 200);
    }
    for (plan, status) in [("free", 200), ("pro", 200), ("gold", 403)] {
        assert_eq!(agent.post_form("/join", &[("plan", plan)]).await.status(), status, "{plan}");
    }
}

#[tokio::test]
async fn a_search_a_known_link_or_a_route_accounts_for_a_query() {
    let html = "<form action=/people><input name=name><input name=city></form>\
        <form class=x method=post action=/people><input name=name><input name=city><input name=phone></form>\
        <a href='/kite?id=1'>Kite</a><form class=x method=post action=/kite><input type=hidden name=id value=1></form>\
        <form class=x method=post action=/yoyo><input type=hidden name=id value=1></form>";
    let origin = Origin::serving(&[("/", html)]).await;
    let rules = policy(&[deny("submit_form", ".x"), deny("follow_link", ".x")]);
    let route = "[[site.route]]\nmethod = 'GET'\npath = '/yoyo'\nelement = '<div>'";
    let doorward = Setup::new(&origin, &rules).site(route).start().await;
    doorward.agent().get("/").await;

    for target in ["/people?name=Ada&city=Hull", "/kite?id=1", "/yoyo?id=1"] {
        assert!(passes(&doorward, &origin, "GET", target).await, "{target}");
    }
    assert!(!passes(&doorward, &origin, "GET", "/people?name=Ada&phone=1").await);
}

#[tokio::test]
async fn a_pages_own_links_are_no_forms_under_a_policy_that_is_silent_on_links() {
    let html = "<form method=post action='/forum?f=2'><input name=days><input name=sort><input name=order></form>\
        <a href='/forum?f=2&amp;days=0&amp;sort=t&amp;order=d&amp;start=25'>Next</a>\
        <form method=post action=/mug><input name=size><input name=colour><button name=add value=9></button></form>\
        <a href='/mug?size=l&amp;colour=red'>Large and red</a><a href='/mug?add=9'>Add</a>\
        <a rel=ugc href='/mug?size=s&amp;colour=red'>A visitor's</a>";
    let (doorward, origin) = showing("/", html, &[deny("submit_form", "form")]).await;
    for target in ["/forum?f=2&days=0&sort=t&order=d&start=25", "/mug?size=l&colour=red"] {
        assert!(passes(&doorward, &origin, "GET", target).await, "{target}");
    }
    for target in ["/mug?add=9", "/mug?size=s&colour=red", "/mug?size=l&colour=blue"] {
        assert!(!passes(&doorward, &origin, "GET", target).await, "{target}");
    }
}

#[tokio::test]
async fn limits_approvals_and_guarded_values_hold_in_a_query_too() {
    let rules = [
        limit("submit_form", "[action='/subscribe']", 1),
        allow_with("submit_form", "[action='/login']", serde_json::json!({ "human_in_the_loop": true })),
        deny("set_input_value", "[name=nights]"),
    ];
    let (doorward, origin) = showing("/", FORMS, &rules).await;
    let agent = doorward.agent();

    assert_eq!(agent.post_form("/subscribe", &[("email", "a")]).await.status(), 200);
    for (target, expected) in [
        ("/subscribe?email=b", "429 rate_limited submit_form"),
        ("/login?user=a&pass=b", "428 approval_required submit_form"),
        ("/book?nights=9&guest=Ada&email=a", "403 denied set_input_value"),
    ] {
        assert_eq!(refusal(agent.get(target).await).await, expected);
    }
    assert!(passes(&doorward, &origin, "GET", "/book?guest=Ada&email=a").await);
}

#[tokio::test]
async fn a_read_with_a_body_sends_the_form_in_it() {
    let (doorward, origin) =
        showing("/", FORMS, &[deny("submit_form", "form"), deny("upload_file", "*")]).await;
    let stream = TcpStream::connect(&doorward.address).await.unwrap();
    let (http2, connection) = h2::client::handshake(stream).await.unwrap();
    tokio::spawn(connection);
    let file = "--B\r\nContent-Disposition: form-data; name=f; filename=a\r\n\r\nx\r\n--B--\r\n";
    for (target, kind, body, status) in [
        ("/subscribe", "application/json", r#"{"email": "a"}"#, 403),
        ("/subscribe", "application/x-www-form-urlencoded", "email=a", 403),
        ("/anywhere", "multipart/form-data; boundary=B", file, 403),
        ("/_search", "application/json", r#"{"q": 1}"#, 200),
    ] {
        // No header announces this body.
        let request = http::Request::get(doorward.url(target)).header("user-agent", AGENT);
        let request = request.header("content-type", kind).body(()).unwrap();
        let (response, mut upload) =
            http2.clone().ready().await.unwrap().send_request(request, false).unwrap();
        upload.send_data(body.into(), true).unwrap();
        assert_eq!(response.await.unwrap().status(), status, "{target} {kind}");
    }
    assert_eq!(origin.seen().len(), 2);
}

#[tokio::test]
async fn a_link_that_acts_through_its_query_cannot_be_posted_to() {
    let html = "<p class=x><a href='/shop?do=buy&amp;id=1'>Buy</a><a href=/account>Account</a></p>";
    let (doorward, origin) = showing("/", html, &[deny("follow_link", ".x, a[href*='add-to-cart=']")]).await;
    for target in ["/shop?id=1&do=buy", "/mug?add-to-cart=5"] {
        assert!(!passes(&doorward, &origin, "POST", target).await, "{target}");
    }
    for target in ["/shop", "/shop?do=view&id=1", "/account?step=2"] {
        assert!(passes(&doorward, &origin, "POST", target).await, "{target}");
    }
}
