//! `doorward healthcheck`

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;

use crate::audit::block_on;
use crate::config::tcp_address;
use crate::fetch::plain_http_client;

/// Ask a running doorward whether it is healthy; exits with 0 if it is, and 1 if not
#[derive(clap::Args)]
pub struct HealthcheckArgs {
    /// The admin listener to ask
    #[arg(long, env = "DOORWARD_ADMIN_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:9090", value_parser = tcp_address)]
    admin_listen: SocketAddr,
    /// Ask whether it takes new requests, which it stops doing when told to shut down
    #[arg(long, env = "DOORWARD_READY", value_parser = BoolishValueParser::new())]
    ready: bool,
}

impl HealthcheckArgs {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        block_on(self.probe())?;
        Ok(ExitCode::SUCCESS)
    }

    async fn probe(&self) -> anyhow::Result<()> {
        let client = plain_http_client().no_proxy().timeout(TIMEOUT);
        let url = format!(
            "http://{}/{}",
            reachable(self.admin_listen),
            if self.ready { "readyz" } else { "healthz" }
        );
        let answer = client.build()?.get(&url).send().await;
        let status = answer.with_context(|| format!("nothing answers at {}", self.admin_listen))?.status();
        ensure!(status.is_success(), "{url} answers {status}");
        Ok(())
    }
}

/// A listener on every address is asked on loopback.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}

const TIMEOUT: Duration = Duration::from_secs(3);
