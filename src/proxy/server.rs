//! The life of the process: start, reload, upgrade, drain, exit.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use sd_notify::NotifyState;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::sleep;

use super::bind::{self, ListenerRole, ListeningSocket};
use super::listener::Listener;
use super::pid_file::PidFile;
use super::upgrade::{self, Predecessor};
use super::worker::ProcessPhase;
use super::workers::Workers;
use super::{file_limit, origin, tls};
use crate::admin;
use crate::config::{Flags, Process};
use crate::fetch::Fetcher;
use crate::pipeline::{Pipeline, Reloader};
use crate::telemetry::log;

/// Where a running doorward listens, with the ports that were chosen in place of 0.
pub struct Addresses {
    /// As URLs.
    pub sites: Vec<String>,
    pub admin: SocketAddr,
}

/// Serves until SIGTERM, SIGINT or an upgrade, and then until the requests under way have ended.
pub fn serve(flags: Flags, on_ready: impl FnOnce(&Addresses)) -> anyhow::Result<()> {
    let activated = bind::activated()?;
    file_limit::raise();
    // This thread accepts, reloads and serves the admin listener; requests run on the workers.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(run(flags, activated, on_ready));
    runtime.shutdown_background();
    log::flush();
    outcome
}

async fn run(
    flags: Flags,
    activated: Vec<(socket2::Socket, String)>,
    on_ready: impl FnOnce(&Addresses),
) -> anyhow::Result<()> {
    let mut stop = Stop(signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (hangup, upgrade) = (signal(SignalKind::hangup())?, signal(SignalKind::user_defined2())?);

    let (reloader, pipeline) = Reloader::start(flags)?;
    let (process, predecessor) = (pipeline.current().config.process.clone(), Predecessor::find()?);
    let inherited = match &predecessor {
        Some(predecessor) => predecessor.sockets().context("cannot take over the old process's sockets")?,
        None => (activated.into_iter())
            .map(|(socket, name)| ListeningSocket::activated(socket, &name, &process))
            .collect(),
    };
    let sockets = bind::all(&process, inherited)?;
    pipeline.load_certificates().await;
    tokio::spawn(reopen_access_log(pipeline.clone(), signal(SignalKind::hangup())?));
    // Last of what can fail for an operator's reason, since from here on connections are taken.
    let pid_file = process.pid_file.as_deref().map(PidFile::write).transpose()?;
    let (mut server, addresses) = RunningProxy::start(pipeline.clone(), &process, &sockets)?;
    server.upkeep.spawn(reloader.run(hangup));

    for url in &addresses.sites {
        tracing::info!("listening on {url}");
    }
    tracing::info!("admin on http://{}", addresses.admin);
    on_ready(&addresses);
    match predecessor {
        Some(predecessor) => predecessor.relieve(),
        None => tell_systemd(NotifyState::Ready),
    }

    let phase = tokio::select! {
        () = stop.asked() => ProcessPhase::Stopping,
        () = until_replaced(upgrade, &sockets, pid_file.as_ref()) => ProcessPhase::Replaced,
    };
    drop(sockets);
    server.drain(phase, &mut stop).await;
    pipeline.store.flush();
    pipeline.access_log.iter().for_each(|log| log.flush());
    Ok(())
}

struct RunningProxy {
    pipeline: Arc<Pipeline>,
    workers: Arc<Workers>,
    phase: watch::Sender<ProcessPhase>,
    accepting: JoinSet<std::io::Result<()>>,
    admin: JoinHandle<std::io::Result<()>>,
    close_admin: watch::Sender<bool>,
    /// What a successor does in this process's stead.
    upkeep: JoinSet<()>,
}

impl RunningProxy {
    fn start(
        pipeline: Arc<Pipeline>,
        process: &Process,
        sockets: &[ListeningSocket],
    ) -> anyhow::Result<(Self, Addresses)> {
        let (phase, watched) = watch::channel(ProcessPhase::Serving);
        let threads = process.threads.or(std::thread::available_parallelism().ok());
        let workers = Workers::start(threads.unwrap_or(NonZeroUsize::MIN), &pipeline, &watched);
        let workers = Arc::new(workers.context("cannot start the workers")?);

        let (mut accepting, mut sites, mut admin) = (JoinSet::new(), Vec::new(), None);
        for listening in sockets {
            let socket = listening.socket.try_clone()?;
            let tls = match listening.purpose.role {
                ListenerRole::Admin => {
                    admin = Some(tokio::net::TcpListener::from_std(socket.into())?);
                    continue;
                }
                ListenerRole::Tls => Some(tls::acceptor(pipeline.clone())?),
                ListenerRole::Plain => None,
            };
            sites.push(listening.url()?);
            let (workers, mut phase) = (workers.clone(), watched.clone());
            // Those that are waiting would be reset, unless a successor has the socket.
            let closed =
                async move { phase.changed().await.is_ok() && *phase.borrow() == ProcessPhase::Stopping };
            accepting.spawn(Listener { socket, tls }.accept(move |accepted| workers.serve(accepted), closed));
        }
        let (admin, close_admin) = (admin.context("there is no admin listener")?, watch::Sender::new(false));
        let addresses = Addresses { sites, admin: admin.local_addr()? };
        let admin = tokio::spawn(admin::serve(pipeline.clone(), admin, close_admin.clone()));

        tokio::spawn(Fetcher::new(process.fetch.clone(), pipeline.evidence.clone()).run());
        tokio::spawn(pipeline.store.clone().run());
        let mut upkeep = JoinSet::new();
        upkeep.spawn(origin::check_health(pipeline.clone()));
        upkeep.spawn(pipeline.clone().keep_certificates());
        Ok((Self { pipeline, workers, phase, accepting, admin, close_admin, upkeep }, addresses))
    }

    /// Takes no more connections, and waits for those that are open.
    async fn drain(self, phase: ProcessPhase, stop: &mut Stop) {
        tracing::info!("finishing the requests under way");
        drop(self.upkeep);
        if phase == ProcessPhase::Stopping {
            self.pipeline.drain();
            tell_systemd(NotifyState::Stopping);
        }
        self.phase.send_replace(phase);
        self.accepting.join_all().await;
        let timeouts = self.pipeline.current().config.timeouts;
        if phase == ProcessPhase::Replaced {
            self.close_admin.send_replace(true);
            tokio::select! {
                _ = async { tokio::join!(self.workers.idle(QUIET_WHEN_REPLACED), self.admin) } => return,
                () = sleep(timeouts.stream) => {}
                () = stop.asked() => {}
            }
            self.phase.send_replace(ProcessPhase::Stopping);
        }
        tokio::select! {
            () = self.workers.idle(QUIET) => {}
            () = stop.asked() => {}
            () = sleep(timeouts.drain) => tracing::warn!("cutting off the requests that outlasted timeouts.drain"),
        }
    }
}

/// Returns once a successor serves. Until then, and whenever one fails, this process does.
async fn until_replaced(mut asked: Signal, sockets: &[ListeningSocket], pid_file: Option<&PidFile>) {
    loop {
        asked.recv().await;
        match upgrade::start_successor(sockets).await {
            Ok(successor) => {
                tracing::info!(successor, "upgraded: a new process has taken over");
                return tell_systemd(NotifyState::MainPid(successor));
            }
            Err(error) => {
                // The one that failed may have put its own number there.
                let _ = pid_file.map(PidFile::refresh);
                tracing::error!(
                    error = format!("{error:#}"),
                    "the upgrade failed, and this process serves on"
                );
            }
        }
    }
}

async fn reopen_access_log(pipeline: Arc<Pipeline>, mut hangup: Signal) {
    while hangup.recv().await.is_some() {
        pipeline.access_log.iter().for_each(|log| log.reopen());
    }
}

/// Does nothing unless systemd started the process and listens.
fn tell_systemd(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!(%error, "cannot notify systemd");
    }
}

/// SIGTERM and SIGINT.
struct Stop(Signal, Signal);

impl Stop {
    async fn asked(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}

/// How long idle connections are given to send a request that is on its way.
const QUIET: Duration = Duration::from_millis(300);
const QUIET_WHEN_REPLACED: Duration = Duration::from_secs(3);
