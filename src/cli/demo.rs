//! `doorward demo`

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::process::ExitCode;

use anyhow::Context;

use crate::config::{Address, Flags, tcp_address};
use crate::demo::Demo;
use crate::proxy;
use crate::telemetry::log;

/// Run a sample shop behind doorward, with nothing to set up
#[derive(clap::Args)]
pub struct DemoArgs {
    /// Where to serve the shop
    #[arg(long, env = "DOORWARD_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = tcp_address)]
    listen: SocketAddr,
    /// Where to serve the dashboard and metrics
    #[arg(long, env = "DOORWARD_ADMIN_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:9090", value_parser = tcp_address)]
    admin_listen: SocketAddr,
    /// Opens the dashboard when it is not on loopback
    #[arg(long, env = "DOORWARD_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    admin_token: Option<String>,
}

impl DemoArgs {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        for (flag, address) in [("--listen", self.listen), ("--admin-listen", self.admin_listen)] {
            TcpListener::bind(address).with_context(|| {
                format!("cannot listen on {address} (`{flag} 127.0.0.1:0` picks a free port)")
            })?;
        }
        let demo = Demo::start().context("cannot start the shop")?;
        let flags = Flags {
            config: Some(demo.config_file()),
            listen: vec![Address::Tcp(self.listen)],
            admin_listen: Some(self.admin_listen),
            admin_token: self.admin_token,
            ..Flags::default()
        };
        proxy::serve(flags, |addresses| {
            // The tour comes after the start-up lines, and the demo runs on if nobody reads it.
            log::flush();
            let tour = demo.tour(&addresses.sites.concat(), &format!("http://{}", addresses.admin));
            let _ = write!(io::stdout().lock(), "\n{tour}");
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
