use super::*;

const FORMS: &str = "\
    <form method=post action=/up><input type=file name=photo><input type=file id=cv name=cv>\
    <input name=title><input class=fixed name=owner value=me></form>";

#[test]
fn only_a_file_with_content_is_an_upload() {
    let site = TestSite::new("deny upload_file #cv").showing(FORMS);
    let send = |fields: &[_]| site.verdict(Sending::multipart("/up", fields));
    assert_eq!(send(&[("@photo", "x"), ("@cv", "")]), "ok");
    assert_eq!([send(&[("@cv", "x")]), send(&[("@renamed", "x")])], ["upload_file"; 2]);

    for rule in ["deny upload_file *", "deny upload_file input[type=file]"] {
        assert_eq!(TestSite::new(rule).verdict(Sending::multipart("/new", &[("@f", "x")])), "upload_file");
    }
}

#[test]
fn a_body_that_cannot_be_judged_is_refused_only_if_it_matters() {
    let padded = || Sending::form("/up", &format!("title={}&owner=you", "x".repeat(MAX_HELD_BODY)));
    let site = TestSite::new("deny set_input_value .fixed").showing(FORMS);
    assert_eq!(site.verdict(padded()), "body_too_large");
    assert_eq!(site.post("/up", &format!("title={}&owner=you", "x".repeat(1_000_000))), "set_input_value");
    assert_eq!(site.verdict(Sending::form("/up", "x").header("content-encoding", "gzip")), "body_unreadable");

    assert_eq!(TestSite::new("deny read_content .x").verdict(padded()), "ok");
    assert_eq!(TestSite::new("limit all *").verdict(padded()), "limited");
    assert_eq!(TestSite::new("deny submit_form form").verdict(padded()), "submit_form");
    assert_eq!(TestSite::with("deny submit_form #x", "open = ['/up']").verdict(padded()), "ok");
}

/// The verdict on a large upload that has `after` behind its first file.
fn stream(site: &TestSite, after: &[(&str, &str)], cut: usize) -> &'static str {
    let file = "x".repeat(MAX_HELD_BODY + 100);
    let mut sent = Sending::multipart("/up", &[&[("@photo", file.as_str())], after].concat());
    sent.body.truncate(sent.body.len() - cut);
    let mut watcher = site.gate.watch(&sent.request(), &site.judge(&sent).unwrap()).unwrap();
    let pieces = sent.body[MAX_HELD_BODY + 1..].chunks(7).map(Some);
    let judge = |piece: Option<&[u8]>| {
        site.gate.judge_rest(
            &mut watcher,
            piece.unwrap_or_default(),
            piece.is_none(),
            &sent.request(),
            &agent(),
            &site.learned,
            noon(),
        )
    };
    word(&pieces.chain((cut > 0).then_some(None)).try_for_each(judge).map(|()| Pass::default()))
}

#[test]
fn fields_behind_a_large_file_are_judged_before_the_last_byte_passes() {
    let site = TestSite::new("deny set_input_value .fixed; deny upload_file #cv").showing(FORMS);
    assert_eq!(stream(&site, &[("title", "a"), ("owner", "me")], 0), "ok");
    assert_eq!(stream(&site, &[("owner", "you")], 0), "set_input_value");
    assert_eq!(stream(&site, &[("@cv", "x")], 0), "upload_file");
    assert_eq!(
        stream(&site, &[[("title", "a")].repeat(100), vec![("owner", "you")]].concat(), 0),
        "set_input_value"
    );
    assert_eq!(stream(&site, &[("owner", "you")], 9), "body_unreadable");

    let site = TestSite::new("confirm set_input_value .fixed").showing(FORMS);
    assert_eq!(stream(&site, &[("owner", "me")], 0), "ok");
    assert_eq!(stream(&site, &[("owner", "you")], 0), "body_too_large");
}
