//! Input: a claim after its version, then a Content-Security-Policy. Neither opens more than it should.
#![no_main]

use std::sync::LazyLock;

use doorward::gate::Body;
use doorward_fuzz::{HOST, Site, head, lines};

static SITE: LazyLock<Site> = LazyLock::new(|| {
    Site::new(&[("submit_form", "#checkout"), ("submit_form", "form[action='/pay']")], "<!doctype html>")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [claim, csp, _] = lines(input);
    let guard = SITE.gate.guard().unwrap();
    let version = &guard.script().split_once("\"version\":\"").unwrap().1.as_bytes()[..8];
    let denied = [version, claim, b"~form/0"].concat();
    for (name, value) in
        [("doorward-element", denied.clone()), ("cookie", [b"a=b; doorward-element=", &*denied].concat())]
    {
        let Some(head) = head("POST", b"/api", &[(name.as_bytes(), &value)]) else { return };
        // A semicolon ends a cookie.
        assert!(
            !SITE.allows(&head, Body::Absent) || claim.contains(&b';'),
            "a denied element was overlooked"
        );
    }

    let Some(mut page) = head("GET", b"/", &[(b"content-security-policy", csp)]) else { return };
    guard.admit_to_page(&mut page.headers, HOST);
    let unsafe_sources = |text: &[u8]| String::from_utf8_lossy(text).contains("'unsafe-");
    assert_eq!(unsafe_sources(page.headers["content-security-policy"].as_bytes()), unsafe_sources(csp));
});
