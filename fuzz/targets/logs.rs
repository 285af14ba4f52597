//! Input: an access log in any format. It is summed up or refused, and no part counts for more than the whole.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use doorward::identity::{Evidence, Identifier};

static IDENTIFIER: LazyLock<Identifier> =
    LazyLock::new(|| Identifier::new(&[], &[], Path::new(""), &Evidence::default()).unwrap());

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    let Ok(report) = doorward::report_on(log, &IDENTIFIER) else { return };
    let by_agent =
        report["agents"].as_array().unwrap().iter().map(|agent| agent["requests"].as_u64().unwrap());
    assert_eq!(by_agent.sum::<u64>(), report["agent_requests"]);
    assert!(report["agent_requests"].as_u64() <= report["requests"].as_u64());
});
