//! Input: two header lines. Nothing that a visitor writes changes the address that its proxy reports.
#![no_main]

use std::net::IpAddr;

use doorward::identity::ClientAddresses;
use doorward_fuzz::{head, lines};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [first, second, _] = lines(input);
    let [proxy, visitor]: [IpAddr; 2] = [[10, 0, 0, 1].into(), [203, 0, 113, 9].into()];

    for (name, appended) in [
        ("x-forwarded-for", ", 203.0.113.9"),
        ("x-forwarded-for", ",203.0.113.9:443, 10.0.0.2"),
        ("forwarded", ", for=203.0.113.9;proto=https"),
        ("forwarded", ", by=x;For=\"203.0.113.9:443\", for=10.0.0.2"),
    ] {
        let addresses = ClientAddresses::new(&["10.0.0.0/8".parse().unwrap()], &name.parse().unwrap());
        let client = |peer, last: &[u8]| {
            let head = head("GET", b"/", &[(name.as_bytes(), first), (name.as_bytes(), last)])?;
            Some(addresses.resolve(Some(peer), &head.headers).address)
        };
        let Some(direct) = client(visitor, second) else { return };
        assert_eq!(direct, Some(visitor), "an untrusted peer was believed");
        assert_eq!(client(proxy, &[second, appended.as_bytes()].concat()), Some(Some(visitor)));
        // A trusted proxy may send anything, too.
        client(proxy, second);
    }
});
