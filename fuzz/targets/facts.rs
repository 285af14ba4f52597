//! Learned facts, as the journal and Redis hold them.

#![no_main]

use doorward::action::{Facts, Learned};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(facts) = Facts::decode(bytes) else { return };
    Learned::default().merge(&facts);
    let mut encoded = Vec::new();
    facts.encode(&mut encoded);
    assert_eq!(Facts::decode(&encoded), Some(facts));
});
