//! `doorward record`

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use clap::builder::BoolishValueParser;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::output::print;
use crate::audit::printable;
use crate::config::{Config, tcp_address};
use crate::diagnostic::Diagnostic;
use crate::record::{Findings, Recording, RecordingProxy, add_routes};

/// Browse the site through doorward, and have the routes for its scripts' requests written into the config.
#[derive(clap::Args)]
pub struct RecordArgs {
    /// The config to read the site from, and to add the routes to.
    #[arg(long, short, env = "DOORWARD_CONFIG", value_name = "FILE", default_value = "doorward.toml")]
    config: PathBuf,
    /// The site's name, if the config has several.
    #[arg(long, env = "DOORWARD_SITE", value_name = "NAME")]
    site: Option<String>,
    /// Where to serve the site meanwhile.
    #[arg(long, env = "DOORWARD_RECORD_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8081", value_parser = tcp_address)]
    listen: SocketAddr,
    /// Print the routes, and leave the config as it is.
    #[arg(long, env = "DOORWARD_DRY_RUN", value_parser = BoolishValueParser::new())]
    dry_run: bool,
}

impl RecordArgs {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let config = Config::load(&self.config)?;
        let names = || config.sites.iter().map(|site| site.name.as_str());
        let number = match (&self.site, config.sites.len()) {
            (None, 1) => 0,
            (None, _) => bail!("say which site with `--site`: {}", names().collect::<Vec<_>>().join(", ")),
            (Some(wanted), _) => names().position(|name| name == wanted).with_context(|| {
                let unknown = Diagnostic::unknown("site", wanted, names());
                format!("{}; {}", unknown.message, unknown.help.unwrap_or_default())
            })?,
        };
        let site = &config.sites[number];
        let policy = site.policies.first().context("the site has no policy")?.policy.clone();
        let recorder = RecordingProxy::new(site, Recording::new(policy), |news| {
            drop(print(format!("  {}\n", printable(news))))
        })?;
        tokio::runtime::Runtime::new()?.block_on(async {
            let listener = TcpListener::bind(self.listen).await.with_context(|| {
                format!("cannot listen on {} (`--listen 127.0.0.1:0` picks a free port)", self.listen)
            })?;
            let (mut interrupt, mut terminate) =
                (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
            print(format!("Recording on http://{}\n{INSTRUCTIONS}\n", listener.local_addr()?))?;
            tokio::select! {
                served = axum::serve(listener, recorder.clone().router()) => served?,
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            anyhow::Ok(())
        })?;
        let findings = recorder.recording.lock().findings();
        self.conclude(number, &findings)?;
        Ok(ExitCode::SUCCESS)
    }

    /// The routes are printed first, so that they are not lost if the config cannot be written.
    fn conclude(&self, site: usize, Findings { routes, notes }: &Findings) -> anyhow::Result<()> {
        for route in routes {
            print(format!("\n# {}\n[[site.route]]\n{}", printable(&route.to_string()), route.to_table()))?;
        }
        notes.iter().try_for_each(|note| print(format!("\nnote: {}\n", printable(note))))?;
        if routes.is_empty() {
            return Ok(print(
                "\nNo restricted element sent a write or was filled from JSON, so there is no route to add.\n",
            )?);
        } else if self.dry_run {
            return Ok(());
        }
        let name = self.config.display();
        let write = || {
            let (text, added) = add_routes(&fs::read_to_string(&self.config)?, site, routes)?;
            if !added.is_empty() {
                // In place, which keeps its owner, its mode and any mount of it.
                fs::write(&self.config, text)?;
            }
            anyhow::Ok(added.len())
        };
        let added = write().with_context(|| format!("cannot add the routes to {name}"))?;
        Ok(print(format!("\nRoutes added to {name}: {added}. Already there: {}.\n", routes.len() - added))?)
    }
}

const INSTRUCTIONS: &str = "\
Open it in a browser. Use each element that the policy restricts, and open both withheld and free text.
What a restricted element sends is kept from the site, unless you tick the box in the corner of the page.
Press Ctrl-C to finish.";
