//! Loading the configuration, and loading it again when its files change.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::signal::unix::Signal;

use super::Pipeline;
use crate::config::{Flags, Inputs, Loader};
use crate::diagnostic::{Located, Report};
use crate::telemetry::log;

pub struct Reloader {
    loader: Loader,
    pipeline: Arc<Pipeline>,
    /// Of the last attempt, good or bad.
    inputs: Inputs,
    latest_agent_list: Option<Timestamp>,
    /// When to try rejected files again, and the pause after that. The fault may have been the machine's.
    retry: Option<(Instant, Duration)>,
}

impl Reloader {
    /// Starts the log, and a pipeline on the files as they are or, failing that, as they were last kept.
    pub fn start(flags: Flags) -> anyhow::Result<(Self, Arc<Pipeline>)> {
        let loader = Loader::new(flags);
        let (inputs, loaded) = loader.load();
        let (config, fault) = match loaded {
            Ok(config) => (config, None),
            Err(fault) => match loader.load_kept() {
                Some(kept) => (kept, Some(fault)),
                None => return Err(fault),
            },
        };
        log::start(config.process.log_format)?;
        let pipeline = Arc::new(Pipeline::new(config, loader.evidence.clone())?);
        let latest_agent_list = loader.evidence.latest_agent_list();
        let mut reloader =
            Self { loader, pipeline: pipeline.clone(), latest_agent_list, inputs, retry: None };
        match fault {
            Some(fault) => reloader.reject(&fault),
            None => reloader.keep(),
        }
        Ok((reloader, pipeline))
    }

    /// Reloads on `hangup`, when a list of agents arrives, and when the files have changed and then stayed the same for a moment.
    pub async fn run(mut self, mut hangup: Signal) {
        let mut last_seen = self.inputs.clone();
        loop {
            let asked = tokio::time::timeout(POLL, hangup.recv()).await.is_ok();
            // Off this thread, which also accepts connections.
            let step = tokio::task::spawn_blocking(move || {
                let seen = self.inputs.restamped();
                let list = self.loader.evidence.latest_agent_list();
                let has_new_list = std::mem::replace(&mut self.latest_agent_list, list) < list;
                if asked || has_new_list || seen != self.inputs && seen == last_seen {
                    self.retry = None;
                    self.reload();
                } else if seen == self.inputs && self.retry.is_some_and(|(due, _)| due <= Instant::now()) {
                    self.reload();
                }
                (self, seen)
            });
            let Ok(next) = step.await else { return };
            (self, last_seen) = next;
        }
    }

    fn reload(&mut self) {
        let loaded;
        (self.inputs, loaded) = self.loader.load();
        match loaded.and_then(|config| self.pipeline.replace(config)) {
            Ok(()) => {
                self.retry = None;
                self.keep();
                self.pipeline.telemetry.reload_succeeded();
                tracing::info!("reloaded");
            }
            Err(fault) => self.reject(&fault),
        }
    }

    fn keep(&self) {
        if let Err(error) = self.loader.keep(&self.inputs) {
            tracing::warn!(error = format!("{error:#}"), "cannot keep a copy of the configuration");
        }
    }

    fn reject(&mut self, fault: &anyhow::Error) {
        let pause = self.retry.map_or(FIRST_RETRY, |(_, pause)| pause);
        let is_retry = self.retry.replace((Instant::now() + pause, LONGEST_RETRY.min(2 * pause))).is_some();
        if is_retry && self.pipeline.telemetry.reload_fault() == Some(format!("{fault:#}")) {
            return;
        }
        let brief = fault
            .downcast_ref::<Report>()
            .map_or_else(|| format!("{fault:#}"), |report| brief(report).join("; "));
        tracing::error!(fault = brief, "the files are rejected, and the last good ones stay in force");
        self.pipeline.telemetry.reload_failed(format!("{fault:#}"));
    }
}

/// A line for each diagnostic, as a log needs them.
pub(super) fn brief(report: &Report) -> Vec<String> {
    let line = |found: &Located<'_>| {
        let place = found
            .line
            .zip(found.column)
            .map(|(line, column)| format!(":{line}:{column}"))
            .unwrap_or_default();
        let help = found.help.map(|help| format!(" ({help})")).unwrap_or_default();
        format!("{}{place}: {}{help}", report.file.name, found.message)
    };
    report.located().iter().map(line).collect()
}

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(250);
