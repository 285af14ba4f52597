//! Charsets, content codings and XHTML.

use doorward::page::{Coding, Memo, RewriteOptions, starts_like_html};
use encoding_rs::Encoding;

use super::*;
use crate::support::deny;

const CODINGS: [Coding; 5] = [Coding::Identity, Coding::Gzip, Coding::Deflate, Coding::Brotli, Coding::Zstd];

fn compress(coding: Coding, page: &str) -> Bytes {
    rewrite(&rewriter(&[]), &RewriteOptions { wanted: coding, ..RewriteOptions::html() }, page).unwrap()
}

/// The page, less its tags.
fn inflate(coding: Coding, body: &[u8]) -> Result<Bytes, PageError> {
    rewrite(&rewriter(&[]), &RewriteOptions { coding, ..RewriteOptions::html() }, body)
}

#[test]
fn every_other_byte_is_the_origins_in_its_charset() {
    for (label, word) in [
        ("utf-8", "表示"),
        ("windows-1251", "тайна"),
        ("shift_jis", "表ソ示"),
        ("gb18030", "秘密😀"),
        ("iso-2022-jp", "実次七"),
        ("utf-16le", "㰼😀"),
        ("utf-16be", "㰼😀"),
    ] {
        let encode = |text: &str| match label {
            "utf-16le" => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            "utf-16be" => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => Encoding::for_label(label.as_bytes()).unwrap().encode(text).0.into_owned(),
        };
        let rewriter = rewriter(&[deny("read_content", &format!("[id='{word}']"))]);
        for (content_type, meta) in [
            (format!("text/html; Charset=\"{label}\""), "<meta charset=koi8-r>".to_owned()),
            ("text/html".to_owned(), format!("<!-- <meta charset=koi8-r> --><meta charset={label}>")),
            (
                "text/html".to_owned(),
                format!("<META content='text/html; charset={label}' http-equiv=content-type>"),
            ),
        ] {
            let with = |rest| {
                encode(&format!("<html><head>{meta}</head><body>{word}<p id='{word}'{rest}</p>{word}"))
            };
            let (page, expected) =
                (with(format!(">{word}")), with(" data-agent-deny=\"read_content\">".to_owned()));
            let options = RewriteOptions { content_type: &content_type, ..RewriteOptions::html() };
            assert_eq!(rewrite(&rewriter, &options, &page).unwrap(), expected, "{content_type} {meta}");
            assert_eq!(stream(&rewriter, &options, &page, 1).unwrap(), expected, "{content_type} {meta}");
        }
    }
}

#[test]
fn malformed_bytes_pass_unchanged() {
    let copy = rewrite(
        &rewriter(&[deny("all", "p")]),
        &RewriteOptions::html(),
        b"\xff\xe2<p title=\xc3>x</p>\xe2\x82",
    );
    assert_eq!(copy.unwrap(), &b"\xff\xe2<p data-agent-deny=\"all\"></p>\xe2\x82"[..]);
}

#[test]
fn a_repeat_is_found_in_a_charset_that_nothing_declares() {
    let around =
        |text| format!("<p>{text}</p><script>f('{text}')</script><script>start('the menu')</script>");
    let page = around("Секретный код находится под прилавком");
    let page = encoding_rs::WINDOWS_1251.encode(&page).0;
    let copy = text(rewrite(&rewriter(&[deny("read_content", "p")]), &RewriteOptions::html(), page).unwrap());
    assert!(
        copy.ends_with(&format!("</p><script>f('{:37}')</script><script>start('the menu')</script>", "")),
        "{copy}"
    );
}

#[test]
fn any_coding_becomes_any_other_whole_or_streamed() {
    let rules = [deny("read_content", "p")];
    let original = page(&format!("<p>{SECRET}</p>{}", "<i>kept</i>".repeat(50)));
    for (coding, wanted) in CODINGS.into_iter().flat_map(|coding| CODINGS.map(|wanted| (coding, wanted))) {
        let (options, body) =
            (RewriteOptions { coding, wanted, ..RewriteOptions::html() }, compress(coding, &original));
        let streamed = stream(&rewriter(&rules), &options, &body, 7).unwrap().into();
        for result in [rewrite(&rewriter(&rules), &options, &body).unwrap(), streamed] {
            assert_eq!(
                inflate(wanted, &result).unwrap(),
                original.replace(SECRET, ""),
                "{coding:?} to {wanted:?}"
            );
        }
    }
}

#[test]
fn ascii_behind_a_utf16_mark_is_an_error() {
    let rewriter = rewriter(&[deny("read_content", "p")]);
    for start in [&b"\xfe\xff"[..], b"\xff\xfe", b"\xff\xfe<\0i\0>\0A\0n\0 \0i\0n\0c\0l\0u\0d\0e\0"] {
        let body = [start, page("<p>for subscribers</p>").as_bytes()].concat();
        assert!(matches!(rewrite(&rewriter, &RewriteOptions::html(), &body), Err(PageError::NotText)));
        assert!(matches!(stream(&rewriter, &RewriteOptions::html(), &body, 8), Err(PageError::NotText)));
    }
}

#[test]
fn a_cut_off_mislabelled_or_explosive_body_is_an_error() {
    let (rewriter, words) =
        (rewriter(&[deny("read_content", "p")]), (0..999).map(|n| format!("{} ", n * 7919)));
    let original = page(&words.collect::<String>());
    for coding in CODINGS.into_iter().skip(1) {
        let (options, body) =
            (RewriteOptions { coding, ..RewriteOptions::html() }, compress(coding, &original));
        let cut = &body[..body.len() / 2];
        assert!(matches!(rewrite(&rewriter, &options, cut), Err(PageError::Io(_))), "{coding:?}");
        assert!(matches!(stream(&rewriter, &options, cut, 100), Err(PageError::Io(_))), "{coding:?}");
        assert!(
            matches!(rewrite(&rewriter, &RewriteOptions::html(), &body), Err(PageError::NotText)),
            "{coding:?}"
        );
        assert!(
            matches!(stream(&rewriter, &RewriteOptions::html(), &body, 100), Err(PageError::NotText)),
            "{coding:?}"
        );
    }
    let bomb = zstd::bulk::compress(&vec![b' '; 64 << 20], 1).unwrap();
    assert!(matches!(inflate(Coding::Zstd, &bomb), Err(PageError::TooLarge)));
}

#[test]
fn the_agents_best_coding_is_chosen() {
    for (header, coding) in [
        ("", Coding::Identity),
        ("GZIP, deflate", Coding::Gzip),
        ("gzip;q=0.5, br", Coding::Brotli),
        ("gzip, br, zstd; q=0", Coding::Gzip),
        ("gzip;q=0, compress", Coding::Identity),
        ("identity, gzip;q=0.1", Coding::Identity),
    ] {
        assert_eq!(Coding::negotiate(header.as_bytes()), coding, "{header}");
    }
}

#[test]
fn xhtml_is_read_as_xml_and_stays_well_formed() {
    let rewriter = rewriter_for(&policy(&[deny("read_content", ".x")]).to_string(), "<link href=\"/p\">");
    let page = "<?xml version='1.0'?><html><head><script src='a'/></head><body><i class='x'/>Kept\
        <p class='x'><div>Gone<![CDATA[</p>Gone]]></div></p>Kept</body></html>";
    let options = RewriteOptions { content_type: "application/xhtml+xml", ..RewriteOptions::html() };
    let expected = page
        .replace("<head>", "<head><link href=\"/p\"/>")
        .replace("class='x'", "class='x' data-agent-deny=\"read_content\"")
        .replace("Gone<![CDATA[</p>Gone]]>", "");
    assert_eq!(text(rewrite(&rewriter, &options, page).unwrap()), expected);
    assert_eq!(text(stream(&rewriter, &options, page.as_bytes(), 3).unwrap()), expected);
}

#[test]
fn an_unlabelled_page_is_known_by_its_start() {
    for (start, verdict) in [
        ("\u{feff} <!-- a --><!DOCTYPE HTML>", Some(true)),
        ("<?xml version='1.0'?>\n<html xmlns=", Some(true)),
        ("<P class=a>", Some(true)),
        ("<!doct", None),
        ("<!-- unfinished", None),
        ("<article>", Some(true)),
        ("<art", None),
        ("<artist>", Some(false)),
        ("<?xml version='1.0'?><!DOCTYPE svg ", Some(false)),
        ("1\n", Some(false)),
        ("{\"html\": 1}", Some(false)),
    ] {
        assert_eq!(starts_like_html(start.as_bytes(), Coding::Identity), verdict, "{start}");
    }
    let long = page(&(0..9000).map(|n| format!("{} ", n * 7919)).collect::<String>());
    for coding in CODINGS {
        let body = compress(coding, &long);
        assert_eq!(starts_like_html(&body, coding), Some(true), "{coding:?}");
        assert_ne!(starts_like_html(&body[..5000], coding), Some(false), "{coding:?}");
    }
}

#[test]
fn the_memo_answers_only_for_the_same_bytes_recipe_and_rewriter() {
    let (memo, rules, options) = (Memo::default(), [deny("read_content", "p")], RewriteOptions::html());
    let (ours, body) = (rewriter(&rules), page("Hello Ann"));
    let copy = memo.rewrite(&ours, &options, body.as_bytes()).unwrap();
    assert!(Arc::ptr_eq(&memo.recall(&ours, &options, body.as_bytes()).unwrap(), &copy));
    assert!(memo.recall(&ours, &options, page("Hello Bob").as_bytes()).is_none());
    assert!(memo.recall(&rewriter(&rules), &options, body.as_bytes()).is_none());
    for other in [
        RewriteOptions { url: "http://localhost/?a", ..options },
        RewriteOptions { wanted: Coding::Gzip, ..options },
        RewriteOptions { withhold: doorward::page::Withhold::Nothing, ..options },
    ] {
        assert!(memo.recall(&ours, &other, body.as_bytes()).is_none(), "{other:?}");
    }

    assert!(memo.recall(&ours, &options, body.as_bytes()).is_some());
    let one_off = page(&"x".repeat(100_000));
    for number in (0..200).flat_map(|number| [number; 2]) {
        let url = format!("http://localhost/{number}");
        memo.rewrite(&ours, &RewriteOptions { url: &url, ..options }, one_off.as_bytes()).unwrap();
    }
    assert!(memo.recall(&ours, &options, body.as_bytes()).is_some(), "one-off pages displaced it");
}

#[test]
fn what_browsers_forgive_is_forgiven_and_still_withheld() {
    let (rules, original) = ([deny("read_content", "p")], page("<p>Gone</p>Kept"));
    let (gzip, zlib) = (compress(Coding::Gzip, &original), compress(Coding::Deflate, &original));
    let members = [compress(Coding::Gzip, &original[..20]), compress(Coding::Gzip, &original[20..])].concat();
    for (coding, content_type, body) in [
        ("gzip", "text/html", [&gzip[..], b"\n"].concat()),
        ("gzip", "text/html", members),
        ("deflate", "text/html", zlib[2..zlib.len() - 4].to_vec()),
        ("UTF-8", "text/html charset=utf-8", original.clone().into()),
        ("none", "text/html; charset=utf-16", original.clone().into()),
    ] {
        assert!(doorward::page::is_html(content_type));
        let options = RewriteOptions {
            coding: Coding::from_header(coding.as_bytes()).unwrap(),
            content_type,
            ..RewriteOptions::html()
        };
        assert_eq!(
            rewrite(&rewriter(&rules), &options, &body).unwrap(),
            copy(&rules, &original),
            "{options:?}"
        );
        assert_eq!(text(stream(&rewriter(&rules), &options, &body, 1).unwrap()), copy(&rules, &original));
    }
}

#[test]
fn only_light_work_counts_as_quick() {
    let is_quick = |selector, coding, body: &str| {
        let options = RewriteOptions { coding, ..RewriteOptions::html() };
        let rewriter = rewriter(&[deny("click_element", selector)]);
        Memo::default().rewrite_if_quick(&rewriter, &options, &compress(coding, &page(body))).is_some()
    };
    let paragraphs = "<p>Some words</p>".repeat(5000);
    assert!(is_quick("#a", Coding::Gzip, &paragraphs));
    assert!(is_quick("p + p", Coding::Identity, &paragraphs));
    assert!(!is_quick("#a", Coding::Gzip, &paragraphs.repeat(10)));
}
