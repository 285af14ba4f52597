//! Input: a line of withheld text, then data. Masking never changes its length.
#![no_main]

use std::sync::LazyLock;

use doorward::action::{Body, Graphql};
use doorward::data::{Passages, flight, mask_article_body, mask_sentences};
use doorward::diagnostic::Source;
use doorward::policy::Policy;
use doorward_fuzz::lines;

static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    let text = r#"{
        "metadata": { "schema_version": "1.0.0", "last_updated": "2027-01-02T00:00:00Z" },
        "strict": false,
        "resource_rules": [{ "verb": "read_content", "selector": ".paywall", "allowed": false }]
    }"#;
    Policy::parse(&Source::new("policy", text)).unwrap()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [withheld, data] = lines(input);
    let mut passages = Passages::default();
    passages.add(&String::from_utf8_lossy(withheld));
    let repeats = passages.mask(data);
    assert!(repeats.is_none() || passages.occur_in(data));

    let others = [
        mask_sentences(data),
        mask_article_body(data, |_| true),
        flight::mask(data, &POLICY, &|_| true),
        flight::mask_inline(data, &POLICY, &|_| true),
    ];
    for masked in others.into_iter().chain([repeats]).flatten() {
        assert_eq!(masked.len(), data.len());
    }
    if let Ok(fields) = Body::Whole(data).fields(&Default::default()) {
        let request = Graphql::of(fields.iter());
        assert!(!request.is_read() || request.mutations().next().is_none());
    }
});
