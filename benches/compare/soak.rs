//! Every kind of traffic at once for a long time, while the policy keeps changing.

use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use crate::lab::{Doorward, Lab, Setup, median};
use crate::load::{CHALLENGED_PATH, Load, Refused, Request, UNIQUE};
use crate::origin::{Kind, Origin};
use crate::process::MAX_MEMORY_MB;

pub fn run(lab: &Lab, minutes: u32) -> Result<()> {
    let origin = Origin::start(lab.pages.clone())?;
    let doorward = lab.doorward(origin.address, &Setup::for_strain(&lab.policy))?;
    lab.client.fetch(doorward.server.address, &Request::login()).context("no login can begin")?;
    let (server, loads) = (&doorward.server, mix(lab));

    let (mut requests, mut resident) = (0, Vec::new());
    let slices = minutes * 60 / SLICE_SECONDS;
    for slice in 1..=slices {
        requests += thread::scope(|scope| {
            let runs: Vec<_> =
                loads.iter().map(|load| scope.spawn(|| load.run(server.address, SLICE_SECONDS))).collect();
            thread::sleep(Duration::from_secs(1));
            reload(lab, &doorward, slice)?;
            spot_check(lab, &origin, &doorward, slice as usize % lab.pages.len())?;
            let outcomes =
                runs.into_iter().map(|run| run.join().map_err(|_| anyhow!("wrk's thread panicked"))?);
            outcomes
                .map(|outcome| {
                    let answered = outcome?.requests;
                    ensure!(answered > 0, "one kind of traffic got no answer for {SLICE_SECONDS} s");
                    Ok(u64::from(answered))
                })
                .sum::<Result<u64>>()
        })
        .map_err(|error| server.explain(&error))?;

        let megabytes = server.resident_mb()?;
        resident.push(megabytes);
        eprintln!("{:>5} s  {requests:>11} requests  {megabytes:>6.1} MB", slice * SLICE_SECONDS);
    }

    // Tables fill in the first half; from then on memory must stay level.
    let quarter =
        |index: usize| median(resident.chunks(resident.len() / 4).nth(index).into_iter().flatten().copied());
    let (settled, last, peak) = (quarter(1), quarter(3), server.peak_mb()?);
    let results = json!({
        "conditions": lab.conditions()?, "minutes": minutes, "requests": requests, "reloads": slices,
        "peak_mb": peak, "resident_mb": resident,
    });
    lab.save("soak.json", &format!("{results:#}\n"))?;
    println!(
        "{requests} requests and {slices} reloads without an error. Memory: {settled:.0} MB in the second \
         quarter, {last:.0} MB in the last, {peak:.0} MB at its peak."
    );
    ensure!(last <= settled * 1.1 + 2.0, "memory grew");
    ensure!(peak <= MAX_MEMORY_MB, "memory went over {MAX_MEMORY_MB} MB");
    Ok(())
}

fn mix(lab: &Lab) -> Vec<Load> {
    let every_page = |request: fn(String) -> Request, kinds: &[Kind]| {
        let targets = (0..lab.pages.len()).flat_map(|page| kinds.iter().map(move |kind| kind.target(page)));
        Load::of(targets.map(request)).over(4)
    };
    let agents = |kinds| every_page(Request::agent, kinds);
    let upload =
        Request::person(crate::origin::FORM_PATH).post("application/octet-stream", vec![b'x'; 200_000]);
    let refused = Request::agent(&lab.options.refused_path);
    let challenged =
        Request::person(CHALLENGED_PATH).with("X-Forwarded-For", format!("2001:db8:{UNIQUE}::1"));
    vec![
        every_page(Request::person, &[Kind::Static, Kind::Token]),
        Load::of([upload]).over(1),
        agents(&[Kind::Static, Kind::Plain, Kind::Token]),
        agents(&[Kind::Static, Kind::Token]).with("Accept-Encoding", "gzip, br, zstd"),
        agents(&[Kind::Static, Kind::Token]).with("Accept", "text/markdown").over(1),
        agents(&[Kind::New]).with("X-Forwarded-For", &format!("2001:db8:{UNIQUE}::1")),
        Load { refused: Refused::All, ..Load::of([refused, challenged]).over(2) },
        Load { refused: Refused::Excess, ..Load::of([Request::login()]).over(1) },
    ]
}

/// Changes a rule, by turns with and without SIGHUP, and waits until the new policy is served.
fn reload(lab: &Lab, doorward: &Doorward, slice: u32) -> Result<()> {
    let selector = format!("a.soak-{slice}-");
    let mut policy = lab.policy.clone();
    let rules = policy.get_mut("resource_rules").and_then(Value::as_array_mut);
    let rule = json!({ "verb": "follow_link", "selector": selector, "allowed": false });
    rules.context("the policy has no resource_rules")?.push(rule);
    let draft = doorward.policy_file.with_extension("new");
    fs::write(&draft, policy.to_string())?;
    fs::rename(draft, &doorward.policy_file)?;
    if slice.is_multiple_of(2) {
        doorward.server.hang_up()?;
    }

    let (started, request) = (Instant::now(), Request::agent("/.well-known/agent-permissions.json"));
    while !lab.client.fetch(doorward.server.address, &request)?.has(&selector) {
        ensure!(started.elapsed() < Duration::from_secs(10), "the changed policy was not loaded");
        thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

/// wrk reads only statuses, so look at some bodies too.
fn spot_check(lab: &Lab, origin: &Origin, doorward: &Doorward, index: usize) -> Result<()> {
    let (address, page) = (doorward.server.address, &origin.pages[index]);
    lab.client.fetch(address, &Request::person(Kind::Static.target(index)))?.is_untouched(page)?;
    for kind in [Kind::Static, Kind::Token, Kind::New] {
        lab.client.fetch(address, &Request::agent(kind.target(index)))?.is_agent_copy(page)?;
    }
    Ok(())
}

const SLICE_SECONDS: u32 = 5;
