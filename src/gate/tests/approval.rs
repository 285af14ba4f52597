use super::*;

fn submission(site: &TestSite, sent: Sending) -> Submission {
    *site.judge(&sent).unwrap().approval.unwrap()
}

#[test]
fn a_submission_shows_its_fields_and_masks_secrets() {
    let site = TestSite::new("confirm submit_form form")
        .showing("<form method=post action=/send><input name=to><input type=password name=word></form>");
    let shown = submission(&site, Sending::form("/send?api_key=k3y", "to=Ada&word=hunter2&card_number=4111"));
    let fields: Vec<_> = shown.fields.iter().map(|field| (&*field.name, field.secret)).collect();
    assert_eq!(fields, [("api_key", true), ("to", false), ("word", true), ("card_number", true)]);
    assert_eq!(shown.fields[1].value, "Ada");
    let everything = format!("{shown:?}");
    assert!(!["k3y", "hunter2", "4111"].iter().any(|secret| everything.contains(secret)), "{everything}");
}

#[test]
fn only_tokens_volatile_fields_and_field_order_may_differ() {
    let site = TestSite::with("confirm submit_form form", "presets = ['mediawiki']");
    let print = |sent| submission(&site, sent).fingerprint;
    let approved = print(Sending::form("/send", "to=a&n=1&n=2&_csrf=x&wpStarttime=1"));
    assert_eq!(print(Sending::form("/send", "wpStarttime=2&_csrf=y&n=1&n=%32&to=a")), approved);
    for sent in [
        Sending::form("/send", "to=b&n=1&n=2"),
        Sending::form("/send", "to=a&n=2&n=1"),
        Sending::form("/send", "to=a&n=1&n=2&more="),
        Sending::form("/send", "to=a&n=1&n=2&_csrf=x;to=b"),
        Sending::form("/send?to=a", "n=1&n=2"),
        Sending::form("/other", "to=a&n=1&n=2"),
        Sending::form("/send", "to=a&n=1&n=2").header("x-http-method-override", "DELETE"),
    ] {
        assert_ne!(print(sent.clone()), approved, "{sent:?}");
    }
}

#[test]
fn files_and_documents_are_approved_by_their_content() {
    let site = TestSite::new("confirm submit_form form");
    let print = |sent| submission(&site, sent).fingerprint;
    let file = |content| print(Sending::multipart("/", &[("@f", content)]));
    assert!(file("one") == file("one") && file("one") != file("two"));
    let json = |text| print(Sending::json("/", text));
    assert_eq!(json(r#"{"a": 1, "b": 2, "csrf": 1}"#), json(r#"{"csrf":2,"b":2,"a":1}"#));
    assert_ne!(json(r#"[{"a": 1}, {"b": 2}]"#), json(r#"[{"a": 1, "b": 2}]"#));
    let xml = |text| print(Sending::new("PUT", "/").body("text/xml", text));
    assert_ne!(xml("<a/>"), xml("<b/>"));
    let large = Sending::multipart("/", &[("@f", &"x".repeat(MAX_HELD_BODY))]);
    assert_eq!(site.verdict(large), "body_too_large");
}
