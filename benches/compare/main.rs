//! Measures the doorward binary under load on loopback, beside bare Pingora and nginx.

mod bare;
mod chart;
mod faults;
mod guard;
mod lab;
mod learned;
mod links;
mod load;
mod origin;
mod pages;
mod people_first;
mod process;
mod report;
mod soak;
mod table;
mod variants;
mod verify;
mod width;

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};

use crate::lab::Lab;

// The same allocator as doorward's, since bare Pingora runs in this executable.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let Arguments { mode, options } = Arguments::parse();
    if let Some(directory) = &options.directory {
        std::env::set_current_dir(directory).with_context(|| directory.display().to_string())?;
    }
    match mode.unwrap_or(Mode::Table) {
        Mode::Table => table::run(&Lab::new(options)?),
        Mode::Width => width::run(&Lab::new(options)?),
        Mode::Learned => learned::run(&Lab::new(options)?),
        Mode::PeopleFirst => people_first::run(&Lab::new(options)?),
        Mode::Faults => faults::run(&Lab::new(options)?),
        Mode::Links => links::run(&Lab::new(options)?),
        Mode::Guard => guard::run(),
        Mode::Soak { minutes } => soak::run(&Lab::new(options)?, minutes),
        Mode::Bare { listen, origin } => bare::serve(listen, origin),
    }
}

/// Measures doorward under load on loopback, beside bare Pingora and nginx.
#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Arguments {
    #[command(subcommand)]
    mode: Option<Mode>,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Mode {
    /// CPU time per request, side by side (the default)
    Table,
    /// What each feature costs, on small and large inputs
    Width,
    /// Long crawls; fails if a denied link is forgotten or memory is over its target
    Learned,
    /// How long a person waits at a small origin that 300 addresses crowd
    PeopleFirst,
    /// Failing origins and misbehaving agents under load; fails on a leak, an outage or too much memory
    Faults,
    /// Memory under slow readers, and transfers at a round trip of 50 ms
    Links,
    /// What the guard adds to building a page in Chromium
    Guard,
    /// Mixed traffic with reloads; fails on any error or on growing memory
    Soak {
        /// How long it runs
        #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
        minutes: u32,
    },
    #[command(hide = true)]
    Bare { listen: SocketAddr, origin: SocketAddr },
}

#[derive(clap::Args)]
struct Options {
    /// Your policy in place of the built-in one. Its limits are counted but raised out of reach
    #[arg(long, global = true, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Your HTML files, or folders of them, in place of the default pages
    #[arg(long, global = true, value_name = "PATH")]
    pages: Vec<PathBuf>,
    /// A path that the policy refuses to agents
    #[arg(long, global = true, value_name = "PATH", default_value = "/account/orders")]
    refused_path: String,
    /// Run only these rows
    #[arg(long, global = true, value_name = "ROW", value_delimiter = ',')]
    only: Vec<String>,
    /// Length of each timed run
    #[arg(long, global = true, default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Timed runs of each proxy; the median is reported
    #[arg(long, global = true, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The binary to measure
    #[arg(long, global = true, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_doorward"))]
    #[arg(hide_default_value = true)]
    doorward: PathBuf,
    /// Where results are written [default: target/tmp/bench]
    #[arg(long, global = true, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What relative paths start from.
    #[arg(long, global = true, hide = true)]
    directory: Option<PathBuf>,
    /// `cargo bench` passes this.
    #[arg(long = "bench", global = true, hide = true)]
    _bench: bool,
}

impl Options {
    /// The rows that `--only` names, or all of them.
    fn select<'a, Row>(&self, rows: &'a [Row], id: fn(&Row) -> &str) -> Result<Vec<&'a Row>> {
        let ids: Vec<_> = rows.iter().map(id).collect();
        for name in &self.only {
            ensure!(ids.contains(&name.as_str()), "no row is named {name}; there are {}", ids.join(", "));
        }
        Ok(rows.iter().filter(|row| self.only.is_empty() || self.only.iter().any(|n| n == id(row))).collect())
    }
}
