//! Pages that are slow, long or endless.

use std::cell::RefCell;

use doorward::page::{Coding, Piece};

use super::*;
use crate::support::{allow, deny};

/// What has been sent after each of `parts` has arrived, and at the end. `.` stands for `Late`, `…` for `Overdue`.
fn progress(rules: &[Value], parts: &[&'static str]) -> Vec<String> {
    let (sent, mut parts) = (RefCell::new(Vec::<String>::new()), parts.iter());
    let next = || {
        sent.borrow_mut().push(String::new());
        match parts.next() {
            Some(&".") => StreamEvent::Late,
            Some(&"…") => StreamEvent::Overdue,
            Some(part) => StreamEvent::Bytes(Bytes::from_static(part.as_bytes())),
            None => StreamEvent::End,
        }
    };
    let send = |piece: Piece| {
        let bytes = text(piece.bytes).replace(" data-agent-deny=\"read_content\"", "");
        sent.borrow_mut().last_mut().unwrap().push_str(&bytes);
        Ok(())
    };
    rewriter(rules).stream(&RewriteOptions::html(), next, send).unwrap();
    sent.into_inner()
}

#[test]
fn text_is_sent_as_it_comes_and_withheld_text_never() {
    let sent = progress(&[deny("read_content", "p")], &["<body>one", " two <p", ">secret", "</p>three"]);
    assert_eq!(sent, ["<body>one", " two ", "<p>", "</p>three", ""]);
}

#[test]
fn a_script_waits_for_the_text_it_may_repeat() {
    let (rules, script) =
        ([deny("read_content", "p")], "<body><script>f('meet me at the old mill')</script>a");
    assert_eq!(
        progress(&rules, &[script, "<p>Meet me at the old mill</p>"]),
        ["<body><script>", "", "f('                       ')</script>a<p></p>"]
    );
    assert_eq!(progress(&rules, &[script]).concat(), script);
    assert_eq!(progress(&[deny("click_element", "p")], &[script])[0], script);
    assert_eq!(
        progress(&rules, &[script, "…", "<script>start(1)</script>"]),
        ["<body><script>", "f('                       ')</script>a", "<script>start(1)</script>", ""]
    );
}

#[test]
fn a_late_page_waits_only_at_prose_and_so_loses_nothing() {
    let rules = [deny("read_content", "p")];
    let (plain, prose) = ("<body><form data-id=message-123456789>a<i", " data-ask='Are you sure?'>b</i>");
    assert_eq!(
        progress(&rules, &[plain, prose, "."]),
        ["<body>", "", &format!("{} data-ask='", &plain["<body>".len()..]), &prose[" data-ask='".len()..]]
    );
    assert_eq!(
        progress(&rules, &[plain, prose, ".", "<p>Are you really sure?"]).concat(),
        [plain, prose, "<p>"].concat()
    );

    let repeat = " data-ask='Code word marzipan'>";
    for parts in
        [[plain, repeat, ".", "<p>Code word marzipan"], [plain, repeat, "…", "<p>Code word marzipan"]]
    {
        assert_eq!(progress(&rules, &parts).concat(), [plain, " data-ask='                  '><p>"].concat());
    }
}

#[test]
fn an_overdue_page_keeps_its_settings_markers_and_shadow_roots() {
    let page = "<body><!--[if lt IE 9]><script src=/a.js></script><![endif]--><!--$?--><!-- ko if: ready -->\
        <iframe sandbox='allow-scripts allow-forms allow-popups allow-modals'></iframe>\
        <link media='only screen and (min-width: 9em)'><button onclick='toggleMenu(this, 1)'></button>\
        <x-a><template shadowrootmode=open><b>Shown to every reader</b></template></x-a>";
    assert_eq!(progress(&[deny("read_content", "p")], &[page, "…"])[..2].concat(), page);
}

#[test]
fn an_overdue_page_loses_its_sentences_and_keeps_its_code() {
    let script = "<body><script>for (const item of list) { if (x) return new Thing; else throw e }\n\
        a\nb\nc // two words\nsay(\"It's in the old mill, 2 km on.\", 'one')</script>";
    let masked = script.replace("It's in the old mill, 2 km on", "  '                 ,        ");
    assert_eq!(progress(&[deny("read_content", "p")], &[script, "…"]).concat(), masked);
}

#[test]
fn a_tool_is_revoked_for_a_button_that_arrives_later() {
    let parts = [
        "<body><form toolname=t toolautosubmit>",
        "<button>a</button>",
        "<button class=pay>b</button>",
        "</form>",
    ];
    for rules in
        [vec![deny("submit_form", ".pay")], vec![deny("submit_form", "form"), allow("submit_form", ".pay")]]
    {
        let streamed = progress(&rules, &parts).concat();
        assert!(streamed.starts_with("<body><form toolname=t") && !streamed.contains("auto"), "{streamed}");
        assert_eq!(streamed, copy(&rules, &parts.concat()));
    }
}

#[test]
fn an_attribute_that_goes_is_not_waited_at() {
    let sent = progress(&[deny("read_content", "p")], &["<body><p data-text='Some words to wait for'>", "a"]);
    assert_eq!(sent.concat(), "<body><p>");
}

#[test]
fn a_form_is_sent_with_its_lesson() {
    let sent = progress(&[deny("submit_form", "#pay")], &["<body>a<form><input name=b>", "</form>c"]);
    assert_eq!(sent, ["<body>a", "<form><input name=b></form>c", ""]);
}

#[test]
fn a_selector_that_looks_ahead_waits_only_if_it_withholds() {
    let parts = ["<body><p>text", "…", "<b></b></p>"];
    assert_eq!(progress(&[deny("read_content", "p:has(b)")], &parts), ["", "", "", "<body><p><b></b></p>"]);
    assert_eq!(progress(&[deny("click_element", "p:has(b)")], &parts)[1], parts[0]);

    let endless = || StreamEvent::Bytes(Bytes::from_static(&[b' '; 1 << 16]));
    let outcome =
        rewriter(&[deny("read_content", "p:last-child")]).stream(&RewriteOptions::html(), endless, |_| {
            panic!("part of the page was sent");
        });
    assert!(matches!(outcome, Err(PageError::TooLarge)));
}

#[test]
fn every_decoder_resumes_after_an_overdue_pause() {
    let original = page(&(0..2000).map(|n| format!("<i>{}</i>", n * 7919)).collect::<String>());
    for coding in [Coding::Gzip, Coding::Deflate, Coding::Brotli, Coding::Zstd] {
        let body =
            rewrite(&rewriter(&[]), &RewriteOptions { wanted: coding, ..RewriteOptions::html() }, &original)
                .unwrap();
        let mut arrivals = body
            .chunks(5)
            .flat_map(|chunk| [StreamEvent::Overdue, StreamEvent::Bytes(body.slice_ref(chunk))]);
        let mut sent = Vec::new();
        let send = |piece: Piece| std::io::Write::write_all(&mut sent, &piece.bytes);
        let options = RewriteOptions { coding, ..RewriteOptions::html() };
        rewriter(&[]).stream(&options, || arrivals.next().unwrap_or(StreamEvent::End), send).unwrap();
        assert!(sent == original.as_bytes(), "{coding:?}");
    }
}
