//! How long each command takes from start to exit.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::Figure;
use crate::lab::{Lab, Setup, median};
use crate::load::{AGENT, BROWSER};
use crate::origin::{FORM_PATH, Origin};
use crate::pages::{self, Page};

pub fn each(lab: &Lab) -> Result<Vec<Figure>> {
    let origin = Origin::start(lab.pages.clone())?;
    let doorward = lab.doorward(origin.address, &Setup::with(&lab.policy))?;
    let folder = lab.folder()?;
    let file = |name: &str| folder.join(name).display().to_string();
    let [policy, typical, large, log] = ["policy.json", "typical.html", "large.html", "access.log"].map(file);
    fs::write(&policy, lab.policy.to_string())?;
    fs::write(&typical, &lab.pages[pages::typical(&lab.pages)].html)?;
    fs::write(&large, Page::of_size(10_000_000, &lab.pages).html)?;
    write_access_log(Path::new(&log))?;
    let (site, admin) = (format!("http://{}{FORM_PATH}", origin.address), doorward.admin.to_string());

    let time = |title: &str, arguments: &[&str]| {
        let times = (0..lab.options.rounds).map(|_| {
            let mut command = lab.doorward_command(&lab.cores.all);
            command.args(arguments).current_dir(lab.folder()?).env("DOORWARD_ADMIN_LISTEN", &admin);
            let started = Instant::now();
            let output = command.output()?;
            let elapsed = started.elapsed();
            // `scan` exits with 1 when it has findings to print.
            let reported =
                arguments[0] == "scan" && output.status.code() == Some(1) && !output.stdout.is_empty();
            ensure!(
                output.status.success() || reported,
                "{title}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
            Ok(elapsed.as_secs_f64() * 1000.0)
        });
        Ok::<_, anyhow::Error>(Figure::new(title, median(times.collect::<Result<Vec<_>>>()?), "ms"))
    };
    Ok(vec![
        time("`check`, a policy", &["check", &policy])?,
        time("`explain`", &["explain", "--policy", &policy, "--user-agent", AGENT, "GET", &site])?,
        time("`rewrite`, typical page", &["rewrite", &typical, "--policy", &policy])?,
        time("`rewrite`, 10 MB page", &["rewrite", &large, "--policy", &policy])?,
        time("`scan`, a one-page site", &["scan", &site, "--policy", &policy])?,
        time("`init`, a one-page site", &["init", &site])?,
        time("`report`, a million lines", &["report", &log, "--policy", &policy])?.at_most(3000.0),
        time("`agents`", &["agents"])?,
        time("`healthcheck`", &["healthcheck"])?,
        time("`completions`", &["completions", "bash"])?,
    ])
}

/// A million lines in the combined format, a quarter of them an agent's.
fn write_access_log(path: &Path) -> Result<()> {
    let mut log = BufWriter::new(File::create(path)?);
    for line in 0..1_000_000 {
        let user_agent = if line % 4 == 0 { AGENT } else { BROWSER };
        let section = if line % 100 == 0 { "account" } else { "articles" };
        let (host, page, second) = (line % 251, line % 50_021, line / 12);
        let (hour, minute, second) = (second / 3600, second / 60 % 60, second % 60);
        writeln!(
            log,
            "192.0.2.{host} - - [01/Jan/2027:{hour:02}:{minute:02}:{second:02} +0000] \
             \"GET /{section}/{page} HTTP/1.1\" 200 5120 \"-\" \"{user_agent}\""
        )?;
    }
    Ok(log.flush()?)
}
