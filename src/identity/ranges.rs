//! Sets of addresses, and the formats that operators publish them in.

use std::cell::RefCell;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;
use std::time::Duration;

use ipnet::{IpNet, Ipv4Net};
use lol_html::errors::RewritingError;
use lol_html::{HtmlRewriter, Settings, element, text};
use prefix_trie::joint::JointPrefixSet;
use serde_json::Value;

use super::sail::Sail;
use crate::diagnostic::{parse_json, quote};

#[derive(Default)]
pub struct Ranges(JointPrefixSet<IpNet>);

impl Ranges {
    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.get_spm(&address.to_canonical().into()).is_some()
    }

    pub fn networks(&self) -> impl Iterator<Item = IpNet> {
        self.0.iter()
    }
}

impl FromIterator<IpNet> for Ranges {
    fn from_iter<I: IntoIterator<Item = IpNet>>(networks: I) -> Self {
        let mut ranges = Self::default();
        for network in networks {
            ranges.0.insert(network);
        }
        ranges
    }
}

/// A published list of ranges. Only SAIL tells one service's from another's.
pub struct RangeList {
    services: Vec<ServiceRanges>,
    /// How long it says it stays fresh.
    pub lifetime: Option<Duration>,
}

pub struct ServiceRanges {
    name: String,
    pub ranges: Ranges,
    /// False if the list says that the service also uses other addresses.
    pub exhaustive: bool,
}

impl RangeList {
    pub fn parse(text: &str) -> Result<Self, String> {
        if !Sail::is_format_of(text) {
            let ranges = parse_list(text)?.into_iter().collect();
            let services = vec![ServiceRanges { name: String::new(), ranges, exhaustive: true }];
            return Ok(Self { services, lifetime: None });
        }
        let (sail, mut services, mut count) = (Sail::parse(text)?, Vec::new(), 0);
        for service in &sail.services {
            let prefixes = sail.prefixes_of(service)?;
            count += prefixes.len();
            if count > MAX_SAIL_PREFIXES {
                return Err(format!("its services have more than {MAX_SAIL_PREFIXES} prefixes"));
            }
            let exhaustive = service.exhaustive && !prefixes.is_empty();
            let networks =
                prefixes.into_iter().map(|text| parse_network(text).ok_or_else(|| not_a_range(text)));
            let ranges = networks.collect::<Result<_, _>>()?;
            services.push(ServiceRanges { name: service.name.clone(), ranges, exhaustive });
        }
        if count == 0 {
            Err(NO_ADDRESSES.to_owned())
        } else {
            Ok(Self { services, lifetime: sail.lifetime() })
        }
    }

    /// A list from someone else's server, which may not claim a large part of the internet.
    pub fn parse_feed(text: &str) -> Result<Self, String> {
        let list = Self::parse(text)?;
        let too_wide = (list.services.iter().flat_map(|service| service.ranges.networks()))
            .find(|net| net.prefix_len() < if net.addr().is_ipv4() { 8 } else { 19 });
        too_wide.map_or(Ok(list), |network| Err(format!("{network} is too wide to belong to one operator")))
    }

    /// The service with an agent's name, or the only one.
    pub fn of(&self, agent: &str) -> Option<&ServiceRanges> {
        match &self.services[..] {
            [only] => Some(only),
            several => several.iter().find(|service| service.name.eq_ignore_ascii_case(agent)),
        }
    }
}

/// A CIDR range or a single address.
pub fn parse_network(text: &str) -> Option<IpNet> {
    let text = text.trim();
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok()?;
    match (network.addr().to_canonical(), network.prefix_len()) {
        (IpAddr::V4(mapped), length @ 96..) => Some(Ipv4Net::new(mapped, length - 96).ok()?.trunc().into()),
        _ => Some(network.trunc()),
    }
}

/// The ranges in a list: JSON, JSON in a page's `<code>` element, or one range to a line.
///
/// One bad range fails the list, since leaving it out would make impostors of the real agent.
fn parse_list(text: &str) -> Result<Vec<IpNet>, String> {
    let mut networks = Vec::new();
    match text.trim_start().as_bytes().first() {
        Some(b'{' | b'[') => collect(&parse_json(text)?, "", false, &mut networks)?,
        Some(b'<') => {
            for block in code_blocks(text).map_err(|error| format!("not readable as HTML: {error}"))? {
                if let Ok(json) = serde_json::from_str(&htmlize::unescape(block)) {
                    collect(&json, "", false, &mut networks)?;
                }
            }
        }
        _ => {
            for (index, line) in text.lines().enumerate() {
                // A geofeed has more columns.
                let first = line.split(['#', ',']).next().unwrap_or_default().trim();
                if !first.is_empty() {
                    let fault = || format!("line {}: {}", index + 1, not_a_range(first));
                    networks.push(parse_network(first).ok_or_else(fault)?);
                }
            }
        }
    }
    if networks.is_empty() { Err(NO_ADDRESSES.to_owned()) } else { Ok(networks) }
}

/// The text of each `<code>` element, with its entities still escaped.
fn code_blocks(page: &str) -> Result<Vec<String>, RewritingError> {
    let blocks = RefCell::new(Vec::<String>::new());
    let settings = Settings::new()
        .append_element_content_handler(element!("code", |_| {
            blocks.borrow_mut().push(String::new());
            Ok(())
        }))
        .append_element_content_handler(text!("code", |text| {
            if let Some(block) = blocks.borrow_mut().last_mut() {
                block.push_str(text.as_str());
            }
            Ok(())
        }));
    let mut reader = HtmlRewriter::new(settings, |_: &[u8]| {});
    reader.write(page.as_bytes())?;
    reader.end()?;
    Ok(blocks.into_inner())
}

/// Operators name their fields differently, so every range inside an array counts. One outside any
/// array does not: an error message may quote the caller's own address.
fn collect(json: &Value, key: &str, listed: bool, networks: &mut Vec<IpNet>) -> Result<(), String> {
    match json {
        Value::Array(items) => items.iter().try_for_each(|item| collect(item, key, true, networks)),
        Value::Object(fields) => fields.iter().try_for_each(|(key, v)| collect(v, key, listed, networks)),
        Value::String(text) if listed => {
            match parse_network(text) {
                None if key.to_ascii_lowercase().contains("prefix") => return Err(not_a_range(text)),
                network => networks.extend(network),
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

fn not_a_range(text: &str) -> String {
    format!("{} is not an address or a CIDR range", quote(text))
}

/// Whether an address is loopback, link-local or from a private or carrier-grade NAT range.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            v4.is_loopback() || v4.is_private() || v4.is_link_local() || CARRIER_NAT.contains(&v4)
        }
        IpAddr::V6(v6) => v6.is_loopback() || v6.is_unique_local() || v6.is_unicast_link_local(),
    }
}

pub fn is_cloudflare(address: IpAddr) -> bool {
    CLOUDFLARE.contains(address)
}

pub fn is_google_balancer(address: IpAddr) -> bool {
    GOOGLE_BALANCERS.contains(address)
}

/// Whether an address is more likely a proxy missing from `trusted_proxies` than a client.
pub fn is_likely_proxy(address: IpAddr) -> bool {
    is_private(address) || is_cloudflare(address) || is_google_balancer(address)
}

const NO_ADDRESSES: &str = "it lists no addresses";
const MAX_SAIL_PREFIXES: usize = 200_000;
const CARRIER_NAT: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(100, 64, 0, 0), 10);

/// As published at <https://www.cloudflare.com/ips/>.
static CLOUDFLARE: LazyLock<Ranges> = LazyLock::new(|| {
    let list = "103.21.244.0/22 103.22.200.0/22 103.31.4.0/22 104.16.0.0/13 104.24.0.0/14 108.162.192.0/18 \
         131.0.72.0/22 141.101.64.0/18 162.158.0.0/15 172.64.0.0/13 173.245.48.0/20 188.114.96.0/20 \
         190.93.240.0/20 197.234.240.0/22 198.41.128.0/17 2400:cb00::/32 2405:8100::/32 2405:b500::/32 \
         2606:4700::/32 2803:f800::/32 2a06:98c0::/29 2c0f:f248::/32";
    list.split_whitespace().filter_map(parse_network).collect()
});

/// Where Google Cloud's global load balancers reach their backends from.
static GOOGLE_BALANCERS: LazyLock<Ranges> = LazyLock::new(|| {
    ["35.191.0.0/16", "130.211.0.0/22", "2600:2d00:1:1::/64"].into_iter().filter_map(parse_network).collect()
});

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(text: &str) -> Vec<String> {
        parse_list(text).unwrap().iter().map(ToString::to_string).collect()
    }

    #[test]
    fn every_published_shape_is_read() {
        for text in [
            r#"{"creationTime":"2021","prefixes":[{"ipv4Prefix":"192.0.2.0/24"},{"ipv6Prefix":"2001:db8::1"}]}"#,
            r#"{"prefixes":[{"ip_prefix":"192.0.2.9/24","note":"x"},{"ip_prefix":"2001:db8::1/128"}]}"#,
            r#" ["::ffff:192.0.2.0/120", "2001:db8::1"]"#,
            "<p>You are 203.0.113.1<code>x</code><pre><code>[&quot;192.0.2.0/24&quot;,\"2001:db8::1\"]</code>",
            "# ours\r\n 192.0.2.0/24,US,,\r\n\r\n2001:db8::1 # new\r\n",
        ] {
            assert_eq!(listed(text), ["192.0.2.0/24", "2001:db8::1/128"], "{text}");
        }
    }

    #[test]
    fn a_feed_that_is_empty_damaged_or_too_wide_is_refused() {
        for text in [
            "",
            r#"{"prefixes":[]}"#,
            r#"{"prefixes":[{"ipv4Prefix":"192.0.2.0/24"},{"ipv4Pre"#,
            r#"{"prefixes":[{"ipv4Prefix":"192.0.2.0/24"},{"ipv4Prefix":"192.0.2.0/33"}]}"#,
            r#"{"error":"blocked","ip":"203.0.113.1"}"#,
            "<h1>Blocked</h1><code>203.0.113.1</code>",
            "192.0.2.0/24\nService Unavailable",
            "0.0.0.0/0",
            "2000::/3",
            &"[".repeat(100_000),
        ] {
            assert!(RangeList::parse_feed(text).is_err(), "{text:.80}");
        }
    }

    #[test]
    fn sail_keeps_its_services_apart() {
        let text = r#"schema = "draft-kelley-webbotauth-sail-00"
            modified = 2026-10-22T18:36:00Z
            expires_after = 3600
            prefix_sets = [
              { name = "a", ipv4_prefixes = ["192.0.2.1"], ipv6_prefixes = ["2001:db8::/48"] },
              { name = "b", ipv4_prefixes = ["198.51.100.0/24"] },
            ]
            services = [
              { name = "One", exhaustive = true, prefix_sets = ["a"] },
              { name = "Both", prefix_sets = ["a", "b"] },
            ]"#;
        let list = RangeList::parse_feed(text).unwrap();
        let read = |name| list.of(name).map(|own| (own.ranges.networks().count(), own.exhaustive));
        assert_eq!([read("one"), read("Both"), read("Other")], [Some((2, true)), Some((3, false)), None]);
        assert_eq!(list.lifetime, Some(Duration::from_hours(1)));
        for (good, bad) in
            [(r#"["a"]"#, r#"["c"]"#), ("192.0.2.1", "192.0.2"), ("0/24", "0/4"), ("services", "x")]
        {
            assert!(RangeList::parse_feed(&text.replace(good, bad)).is_err(), "{bad}");
        }
    }

    #[test]
    fn faulty_json_is_told_with_its_place_and_remedy() {
        assert_eq!(
            parse_list("[\n  '192.0.2.0/24'\n]").unwrap_err(),
            "line 2, column 3: not valid JSON: single-quoted strings are not allowed (use double quotes)"
        );
    }

    #[test]
    fn a_mapped_address_is_its_ipv4_self() {
        let ranges: Ranges = parse_network("192.0.2.0/24").into_iter().collect();
        assert!(ranges.contains("::ffff:192.0.2.255".parse().unwrap()));
        assert!(!ranges.contains("192.0.3.0".parse().unwrap()));
    }

    #[test]
    fn private_addresses_are_those_that_no_visitor_from_the_internet_has() {
        let private = |list: &str| list.split(' ').filter(|text| is_private(text.parse().unwrap())).count();
        assert_eq!(
            private("::ffff:10.1.2.3 172.31.0.1 192.168.0.1 100.127.0.1 169.254.0.1 ::1 fd00::1 fe80::1"),
            8
        );
        assert_eq!(private("203.0.113.7 172.32.0.1 100.128.0.1 2001:db8::1"), 0);
    }
}
