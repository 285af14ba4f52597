//! A search engine's name is no free pass, and the real one is never turned away.

use std::net::IpAddr;

use hickory_resolver::proto::rr::rdata::PTR;
use hickory_resolver::proto::rr::{Name, RData, Record};

use super::name_server::{Fault, NameServer};
use super::{behind_proxy, mirror, online, visit};
use crate::support::{Doorward, Origin, eventually};

/// The built-in entry has reverse DNS alone, so no feed is fetched for it.
const YANDEX: &str = "Mozilla/5.0 (compatible; YandexBot/3.0; +http://yandex.com/bots)";
const GOOGLE: &str = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)";
const REFUSE_AND_CHALLENGE: &str = "[site.challenge]\nwhen = 'always'\n[[site.treatment]]\ncategory = ['robot', 'disguised']\naction = 'refuse'";

async fn is_served(proxy: &Doorward, name: &str, address: &str) -> bool {
    visit(proxy, name, address).send().await.unwrap().status() == 200
}

#[tokio::test]
async fn only_a_definite_no_from_reverse_dns_disproves_the_name() {
    let [genuine, unanswered, forged] = ["192.0.2.1", "192.0.2.2", "192.0.2.3"];
    let (address, host) =
        (|text: &str| text.parse::<IpAddr>().unwrap(), Name::from_ascii("a.yandex.com.").unwrap());
    let zone = vec![
        Record::from_rdata(address(genuine).into(), 60, RData::PTR(PTR(host.clone()))),
        Record::from_rdata(host.clone(), 60, address(genuine).into()),
    ];
    let server = NameServer::start(zone, [(address(unanswered).into(), Fault::ServerFailure)].into()).await;
    let origin = mirror().await;
    let setup = behind_proxy(&origin).top(&format!("dns_servers = '{}'", server.address));
    let proxy = online(setup).site(REFUSE_AND_CHALLENGE).start().await;

    for address in [genuine, unanswered, forged] {
        assert!(is_served(&proxy, YANDEX, address).await, "nothing is known yet of {address}");
    }
    eventually("the forger is found out", async || !is_served(&proxy, YANDEX, forged).await).await;
    eventually("the real one is looked up", async || server.asked().contains(&host)).await;
    assert!(is_served(&proxy, YANDEX, genuine).await && is_served(&proxy, YANDEX, unanswered).await);
    let label = r#"signal="false-search-engine""#;
    assert_eq!(proxy.metric("doorward_undeclared_requests_total", &[label]).await, 1.0);
}

#[tokio::test]
async fn ranges_disprove_the_name_but_not_from_a_saved_copy_while_offline() {
    let (origin, publisher) = (mirror().await, Origin::serving(&[("/ranges", "192.0.2.0/24")]).await);
    let dns = NameServer::start(Vec::new(), [].into()).await;
    let setup = behind_proxy(&origin)
        .top(&format!("state_dir = 'state'\ndns_servers = '{}'", dns.address))
        .top(&format!(
            "[[agent]]\nname = 'Googlebot'\ncategory = 'not-ai'\nranges = ['{}/ranges']",
            publisher.url()
        ))
        .site(REFUSE_AND_CHALLENGE);
    let mut proxy = online(setup.clone()).start().await;
    eventually("the forger is found out", async || !is_served(&proxy, GOOGLE, "203.0.113.1").await).await;
    proxy.process.prints("fetched ranges").await;
    for address in ["192.0.2.1", "10.0.0.1", "35.191.0.1"] {
        assert!(is_served(&proxy, GOOGLE, address).await, "{address}");
    }

    let offline = setup.start().await;
    for name in [GOOGLE, YANDEX, "Mozilla/5.0 (compatible; bingbot/2.0)"] {
        assert!(is_served(&offline, name, "203.0.113.1").await, "{name}");
    }
}
