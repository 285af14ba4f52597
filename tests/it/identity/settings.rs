//! Mistakes in the identity settings stop doorward, with a message that names the cause.

use super::behind_proxy;
use crate::support::{Origin, Process, Setup, policy};

#[tokio::test]
async fn a_mistake_is_named() {
    let origin = Origin::serving(&[]).await;
    for (toml, message) in [
        ("trusted_proxies = ['10.0.0.0/33']", "is not an address, a CIDR range"),
        ("dns_servers = ['dns.example']", "is not an address such as"),
        ("[[agent]]\nname = 'Bot'\ncategory = 'crawler'", "the categories are training-crawler"),
        ("[[agent]]\nname = \"Bot\\nX: y\"", "printable ASCII"),
        ("[[agent]]\nname = 'Bot'\ntokens = ['^Bot.*']", "not a regular expression"),
        ("[[agent]]\nname = 'Bot'\nranges = ['192.0.2.0/240']", "CIDR range such as"),
        ("[[agent]]\nname = 'Bot'\nranges = ['absent.txt']", "absent.txt"),
        ("[[agent]]\nname = 'Bot'\nranges = ['bad.txt']", "bad.txt: line 2"),
        ("[[agent]]\nname = 'Bot'\nreverse_dns = ['com']", "is not a domain"),
        ("[[signer]]\nname = 'S'\nurl = 'http://agent.example'", "plain http"),
        ("[[signer]]\nname = 'S'\nurl = 'https://agent.example'\nkeys = 'policy.json'", "no \"keys\" array"),
        ("[[treatment]]\nname = 'GTPBot'\naction = 'refuse'", "did you mean \"GPTBot\""),
        ("[[treatment]]\nname = 'Googlebot'\naction = 'refuse'", "is not an agent"),
        ("agent_lists = 'bad.txt'", "bad.txt: line 1"),
        ("agent_lists = 'ftp://lists.example/a'", "not an http or https URL"),
        ("[[treatment]]\npath = 'shop'\naction = 'refuse'", "a path starts with"),
        ("[[treatment]]\ncategory = 'tool'\nname = 'GPTBot'\naction = 'refuse'", "has no `name`"),
        ("[[treatment]]\nname = 'ChatGPT Agent'\naction = 'exempt'", "set `hosts`"),
        ("[[treatment]]\ntrust = 'verified'\npolicy = 'policy.json'", "set `hosts`"),
        ("[[treatment]]\ntrust = 'claimed'\naction = 'refuse'", "set `hosts`"),
        ("[[treatment]]\nname = []\naction = 'refuse'", "an empty list"),
        ("[[treatment]]\nname = 'GPTBot'", "it does nothing"),
        ("[[treatment]]\ntrust = 'claimed'\naction = 'exempt'", "only a verified agent"),
    ] {
        let setup = Setup::new(&origin, &policy(&[])).top(toml).file("bad.txt", "192.0.2.0/24\n192.0.2.\n");
        let mut process = Process::spawn(setup.command());
        assert_eq!(process.exit().await.code(), Some(1), "{toml}");
        crate::support::eventually(message, async || process.output().contains(message)).await;
    }
}

#[tokio::test]
async fn a_changed_ranges_file_is_reloaded() {
    let origin = super::mirror().await;
    let setup = behind_proxy(&origin).top("[[agent]]\nname = 'Bot'\nranges = ['ranges.txt']");
    let setup = setup.file("ranges.txt", "198.51.100.0/24");
    let proxy = setup.start().await;
    let seen = async || super::verdict(super::visit(&proxy, "Bot", "192.0.2.1")).await;
    assert_eq!(seen().await, "Bot impostor");
    setup.write("ranges.txt", "192.0.2.0/24");
    crate::support::eventually("the new ranges apply", async || seen().await == "Bot verified").await;
}
