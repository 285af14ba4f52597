//! The life of the process: start, reload, drain, exit.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Context;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::listener::{self, Listener};
use super::tls;
use super::worker::Workers;
use crate::admin;
use crate::config::{Address, Flags, Process};
use crate::fetch::Fetcher;
use crate::pipeline::{Pipeline, Reloader};
use crate::telemetry::log;

/// Where a running doorward listens, with the ports that were chosen in place of 0.
pub struct Addresses {
    /// As URLs.
    pub sites: Vec<String>,
    pub admin: SocketAddr,
}

/// Serves until SIGTERM or SIGINT, and then until the requests under way have ended.
pub fn serve(flags: Flags, on_ready: impl FnOnce(&Addresses)) -> anyhow::Result<()> {
    allow_many_connections();
    // This thread accepts, reloads and serves the admin listener; requests run on the workers.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(run(flags, on_ready));
    runtime.shutdown_background();
    log::flush();
    outcome
}

async fn run(flags: Flags, on_ready: impl FnOnce(&Addresses)) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let hangup = signal(SignalKind::hangup())?;
    let mut stop = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };

    let (reloader, pipeline) = Reloader::start(flags)?;
    let process = pipeline.current().config.process.clone();
    let listeners = bind(&process, &pipeline)?;
    let admin =
        tokio::net::TcpListener::from_std(listener::bind(&Address::Tcp(process.admin_listen), &[])?.into())?;
    let addresses = Addresses {
        sites: listeners.iter().map(Listener::url).collect::<Result<_, _>>()?,
        admin: admin.local_addr()?,
    };

    let (drain, draining) = watch::channel(false);
    let threads = process.threads.or(std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN);
    let workers =
        Arc::new(Workers::start(threads, &pipeline, &draining).context("cannot start the workers")?);
    let mut accepting = JoinSet::new();
    for listener in listeners {
        let mut draining = draining.clone();
        accepting.spawn(listener.accept(workers.clone(), async move { drop(draining.changed().await) }));
    }
    tokio::spawn(admin::serve(pipeline.clone(), admin));
    tokio::spawn(Fetcher::new(process.fetch, pipeline.evidence.clone()).run());
    tokio::spawn(pipeline.store.clone().run());
    tokio::spawn(reloader.run(hangup));

    for url in &addresses.sites {
        tracing::info!("listening on {url}");
    }
    tracing::info!("admin on http://{}", addresses.admin);
    on_ready(&addresses);

    stop().await;
    tracing::info!("finishing the requests under way");
    pipeline.drain();
    drain.send_replace(true);
    accepting.join_all().await;
    tokio::select! {
        () = workers.idle() => {}
        () = stop() => {}
        () = tokio::time::sleep(pipeline.current().config.timeouts.drain) => {
            tracing::warn!("cutting off the requests that outlasted timeouts.drain");
        }
    }
    Ok(())
}

fn bind(process: &Process, pipeline: &Arc<Pipeline>) -> anyhow::Result<Vec<Listener>> {
    let plain = process.listen.iter().map(|address| Listener::bind(address, &process.listen, None));
    let secure = process
        .tls_listen
        .iter()
        .map(|address| Listener::bind(address, &process.tls_listen, Some(tls::acceptor(pipeline.clone())?)));
    plain.chain(secure).collect()
}

/// The usual soft limit of 1,024 open files is far below what the hard limit allows.
fn allow_many_connections() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}
