//! Input: any file. Every reader either accepts it or says why not, at a place that is in the file.
#![no_main]

use doorward::diagnostic::{Diagnostic, Report, Source};
use doorward::discovery::{ApiDocument, ApiFormat, DiscoveryDocument, DiscoveryFile, Robots, UrlList};
use doorward::policy::Selector;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(file) = Source::decode("file", input) else { return };
    for format in DiscoveryFile::EVERY {
        let mut found = Vec::new();
        let document = DiscoveryDocument::check(format, &file.text, &mut found);
        assert!(document.is_some() || found.iter().any(Diagnostic::is_error), "{format:?} gave no reason");
        for span in found.iter().filter_map(|diagnostic| diagnostic.span.clone()) {
            assert!(file.text.get(span.clone()).is_some(), "{format:?} points at {span:?}");
        }
        let report = Report::new(&file, found);
        assert_eq!(report.to_string().is_empty(), report.diagnostics.is_empty());
    }

    for format in [ApiFormat::OpenApi(None), ApiFormat::AgentCard, ApiFormat::AgentTxt, ApiFormat::AgentsJson]
    {
        let listing = ApiDocument { format, host: None, target: "/a".into() }.read(&file.text);
        assert!(
            listing.unwrap_or_default().documents.iter().all(|document| document.target.starts_with('/'))
        );
    }

    let with_mark = Source::decode("file", &[b"\xef\xbb\xbf", file.text.as_bytes()].concat());
    assert_eq!(with_mark.unwrap().text, file.text);

    let (robots, crlf) = (Robots::parse(&file.text), Robots::parse(&file.text.replace('\n', "\r\n")));
    assert_eq!(robots.allows("GPTBot", "/a/b?c"), crlf.allows("GPTBot", "/a/b?c"));

    let _ = UrlList::parse(&file.text, &"https://a.example/".parse().unwrap());
    let _ = Selector::parse(&file.text);
});
