//! Crowds of agents against an origin that fails, and agents that misbehave, with a person among them.
//!
//! It fails if withheld text reaches an agent, a denied request reaches the origin, the person is not
//! served, a permit is not released, or memory passes its limit.

mod origin;
mod visitors;

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use serde_json::json;
use tokio::time::Instant;

use crate::lab::{Lab, Setup, policy_of};
use crate::load::CHALLENGED_PATH;
use crate::process::MAX_MEMORY_MB;
use crate::report;
use origin::Origin;
use visitors::Manner;

/// A row's name, what its agents ask the origin for, and how they go about it.
type Fault = (&'static str, &'static str, Manner);

const FAULTS: [Fault; 17] = [
    ("reset", "/reset", Manner::Reads),
    ("stall", "/stall", Manner::Reads),
    ("drip", "/drip", Manner::Reads),
    ("truncate", "/truncate", Manner::Reads),
    ("wrong-type", "/wrong-type", Manner::Reads),
    ("wrong-coding", "/wrong-coding", Manner::Reads),
    ("inflate", "/inflate", Manner::Reads),
    ("huge", "/huge", Manner::Reads),
    ("tangle", "/tangle", Manner::WantsMarkdown),
    ("attributes", "/attributes", Manner::Reads),
    ("unread", "/huge", Manner::NeverReads),
    ("hang-up", "/stall", Manner::HangsUp),
    ("trickle", "/", Manner::Trickles),
    ("upload", "/", Manner::StopsUploading),
    ("framing", "/", Manner::Smuggles),
    ("challenged", CHALLENGED_PATH, Manner::PosesAsBrowser),
    ("logins", "/", Manner::AbandonsLogin),
];
const AGENTS: usize = 120;
/// Leaves room for requests that an agent has only just given up.
const BURST: usize = 4 * AGENTS;

pub fn run(lab: &Lab) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let origin = runtime.block_on(Origin::start())?;
    let rule = |verb, selector, allowed| json!({ "verb": verb, "selector": selector, "allowed": allowed });
    let mut reading = rule("read_content", "*", true);
    reading["modifiers"] = json!({ "burst": BURST });
    let policy = policy_of([
        reading,
        rule("read_content", ".paywall", false),
        rule("follow_link", "a[href^='/denied']", false),
        rule("submit_form", "#pay", false),
    ]);

    let chosen = lab.options.select(&FAULTS, |fault| fault.0)?;
    let mut crowds: Vec<_> = chosen.iter().map(|&fault| (fault.0, vec![fault])).collect();
    crowds.extend((chosen.len() > 1).then_some(("all at once", chosen)));
    let mut rows = vec![report::cells(["Fault", "Agents' requests", "Person's pages", "Peak memory, MB"])];
    for (name, faults) in crowds {
        let server = lab.doorward(origin.address, &Setup::for_strain(&policy))?.server;
        let time = Duration::from_secs((lab.options.seconds * lab.options.rounds).into());
        let (requests, pages) = runtime
            .block_on(endure(server.address, &faults, Instant::now() + time))
            .map_err(|error| server.explain(&error))
            .context(name)?;
        ensure!(!origin.saw_denied_request(), "{name}: a denied request reached the origin");
        let peak = server.peak_mb()?;
        eprintln!("{name}: {peak:.0} MB");
        ensure!(peak <= MAX_MEMORY_MB, "{name}: memory went over {MAX_MEMORY_MB} MB");
        rows.push(vec![name.to_owned(), requests.to_string(), pages.to_string(), format!("{peak:.0}")]);
    }
    let markdown = report::table(&rows);
    println!("\n{markdown}");
    lab.save("faults.md", &markdown)
}

/// Gives how many requests the agents made, and how many pages the person got.
async fn endure(proxy: SocketAddr, faults: &[&Fault], end: Instant) -> Result<(usize, usize)> {
    let agents = faults.iter().cycle().take(AGENTS).map(|(_, path, manner)| manner.repeat(proxy, path, end));
    let (requests, pages) = tokio::try_join!(try_join_all(agents), visitors::browse(proxy, end))?;
    visitors::take_every_permit(proxy, BURST).await?;
    Ok((requests.iter().sum(), pages))
}
