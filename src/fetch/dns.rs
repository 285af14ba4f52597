//! DNS look-ups: forward-confirmed reverse DNS, and TXT records.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use hickory_resolver::TokioResolver;
use hickory_resolver::config::{NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::NetError;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::{Name, RData, RecordType};
use jiff::Timestamp;
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::identity::{DnsQuestion, ReverseDns};

/// Answers questions, a few at a time, for as long as they come.
pub async fn answer(
    mut questions: mpsc::Receiver<DnsQuestion>,
    servers: Vec<DnsServer>,
    dns: Arc<ReverseDns>,
) {
    let resolver = match resolver(&servers) {
        Ok(resolver) => resolver,
        Err(cause) => return tracing::warn!("no agent will be verified by DNS; set dns_servers: {cause}"),
    };
    let (resolver, dns) = (&resolver, &dns);
    stream::poll_fn(|context| questions.poll_recv(context))
        .for_each_concurrent(MAX_CONCURRENT, |question| async move {
            match timeout(TIMEOUT, confirm(resolver, &question)).await.unwrap_or(Err(NetError::Timeout)) {
                Ok(confirmed) => dns.answer(question, confirmed, Timestamp::now()),
                Err(cause) => tracing::debug!(address = %question.address, "reverse DNS failed: {cause}"),
            }
        })
        .await;
}

/// Whoever holds an address sets its PTR record, so the name must also lead back to the address.
async fn confirm(resolver: &TokioResolver, question: &DnsQuestion) -> Result<bool, NetError> {
    let pointers = records(resolver, question.address.into(), RecordType::PTR).await?;
    let names = pointers.into_iter().filter_map(|record| match record {
        RData::PTR(name) if question.covers(&name.to_ascii()) => Some(name.0),
        _ => None,
    });
    let family = if question.address.is_ipv4() { RecordType::A } else { RecordType::AAAA };
    for name in names.take(MAX_NAMES) {
        if records(resolver, name, family).await?.iter().any(|r| r.ip_addr() == Some(question.address)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The TXT records of a fully qualified name, each with its strings joined.
pub async fn text_records(name: &str, servers: &[DnsServer]) -> anyhow::Result<Vec<String>> {
    let name = Name::from_ascii(name)?.append_domain(&Name::root())?;
    let found = timeout(TIMEOUT, records(&resolver(servers)?, name, RecordType::TXT)).await??;
    let texts = found.into_iter().filter_map(|record| match record {
        RData::TXT(text) => Some(String::from_utf8_lossy(&text.txt_data.concat()).into_owned()),
        _ => None,
    });
    Ok(texts.collect())
}

/// "No such record" is an answer; a timeout or a server failure is not.
async fn records(resolver: &TokioResolver, name: Name, kind: RecordType) -> Result<Vec<RData>, NetError> {
    match resolver.lookup(name, kind).await {
        Ok(lookup) => Ok(lookup.answers().iter().map(|record| record.data.clone()).collect()),
        Err(error) if error.is_no_records_found() => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

fn resolver(servers: &[DnsServer]) -> Result<TokioResolver, NetError> {
    let mut builder = if servers.is_empty() {
        TokioResolver::builder_tokio()?
    } else {
        let servers = servers.iter().map(|DnsServer(address)| {
            let mut server = NameServerConfig::udp_and_tcp(address.ip());
            server.connections.iter_mut().for_each(|connection| connection.port = address.port());
            server
        });
        let config = ResolverConfig::from_name_servers(servers.collect());
        TokioResolver::builder_with_config(config, TokioRuntimeProvider::default())
    };
    // Outcomes are remembered in `ReverseDns`.
    builder.options_mut().cache_size = 0;
    builder.options_mut().use_hosts_file = ResolveHosts::Never;
    builder.build()
}

/// One entry of `dns_servers`: an address, with a port unless it is 53.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct DnsServer(SocketAddr);

impl FromStr for DnsServer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let address = text.parse().or_else(|_| text.parse::<IpAddr>().map(|address| (address, 53).into()));
        address
            .map(Self)
            .map_err(|_| format!("{text:?} is not an address such as 192.0.2.53 or 192.0.2.53:5353"))
    }
}

impl TryFrom<String> for DnsServer {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

const MAX_CONCURRENT: usize = 16;
/// Further PTR names of one address are ignored.
const MAX_NAMES: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(10);
