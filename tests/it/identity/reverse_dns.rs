//! Forward-confirmed reverse DNS, against a local server.

use std::net::IpAddr;

use hickory_resolver::proto::rr::rdata::PTR;
use hickory_resolver::proto::rr::{Name, RData, Record};

use super::name_server::{Fault, NameServer};
use super::{behind_proxy, mirror, online, verdict, visit};
use crate::support::eventually;

const GENUINE: [&str; 2] = ["192.0.2.1", "2001:db8::1"];
/// No PTR record, a look-alike domain, and a PTR record whose name leads elsewhere.
const FORGED: [&str; 3] = ["192.0.2.2", "192.0.2.3", "192.0.2.4"];
const UNANSWERED: [&str; 3] = ["192.0.2.5", "192.0.2.6", "192.0.2.7"];

fn reverse(address: &str) -> Name {
    address.parse::<IpAddr>().unwrap().into()
}

fn zone() -> Vec<Record> {
    let name = |name: &str| Name::from_ascii(name).unwrap();
    let pointer = |address, to| Record::from_rdata(reverse(address), 60, RData::PTR(PTR(name(to))));
    let host =
        |host, address: &str| Record::from_rdata(name(host), 60, address.parse::<IpAddr>().unwrap().into());
    vec![
        pointer(GENUINE[0], "unrelated.example."),
        pointer(GENUINE[0], "One.Crawl.example."),
        host("one.crawl.example.", GENUINE[0]),
        pointer(GENUINE[1], "one.crawl.example."),
        host("one.crawl.example.", GENUINE[1]),
        pointer(FORGED[1], "evilcrawl.example."),
        host("evilcrawl.example.", FORGED[1]),
        pointer(FORGED[2], "one.crawl.example."),
    ]
}

#[tokio::test]
async fn a_name_must_lead_back_to_the_address_and_only_a_definite_no_accuses() {
    let faults = [Fault::ServerFailure, Fault::Garbage, Fault::Silence];
    let server = NameServer::start(zone(), UNANSWERED.map(reverse).into_iter().zip(faults).collect()).await;
    let origin = mirror().await;
    let proxy = online(behind_proxy(&origin))
        .top(&format!("dns_servers = ['{}']", server.address))
        .top("[[agent]]\nname = 'Named'\nreverse_dns = ['.crawl.example']")
        .top("[[agent]]\nname = 'Listed'\nreverse_dns = ['*.crawl.example']\nranges = ['198.51.100.0/24']")
        .start()
        .await;
    let is = async |name: &str, address: &str, trust: &str| {
        verdict(visit(&proxy, name, address)).await == format!("{name} {trust}")
    };

    assert!(is("Listed", "198.51.100.1", "verified").await);
    for address in UNANSWERED {
        assert!(is("Listed", address, "claimed").await);
        eventually("the server is asked", async || server.asked().contains(&reverse(address))).await;
    }
    for address in GENUINE {
        eventually("the name is confirmed", async || is("Named", address, "verified").await).await;
    }
    for address in FORGED {
        eventually("the name is refuted", async || is("Listed", address, "impostor").await).await;
        assert!(is("Named", address, "claimed").await, "{address}");
    }
    for address in UNANSWERED {
        assert!(is("Listed", address, "claimed").await, "{address}");
    }

    let never = ["evilcrawl.example.", "unrelated.example."].map(|name| Name::from_ascii(name).unwrap());
    assert!(!server.asked().iter().any(|name| never.contains(name) || *name == reverse("198.51.100.1")));

    drop(server);
    assert!(is("Named", GENUINE[0], "verified").await);
}
