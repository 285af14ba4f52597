//! Start-up, memory under pressure, and what heavy agent traffic does to people.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use super::Figure;
use crate::lab::{Lab, Setup, median, policy_of};
use crate::load::{Load, Request, UNIQUE};
use crate::origin::{FORM_PATH, Kind, Origin};
use crate::pages::Page;
use crate::process::MAX_MEMORY_MB;

pub fn start(lab: &Lab) -> Result<Vec<Figure>> {
    let origin = Origin::start(vec![])?;
    let (mut times, mut sizes) = (Vec::new(), Vec::new());
    for _ in 0..lab.options.rounds {
        let started = Instant::now();
        let doorward =
            lab.doorward(origin.address, &Setup { all_cores: true, ..Setup::with(&lab.policy) })?;
        while lab.client.fetch(doorward.admin, &Request::get("/readyz")).is_err() {
            ensure!(started.elapsed() < Duration::from_secs(30), "doorward never became ready");
            thread::sleep(Duration::from_millis(1));
        }
        times.push(started.elapsed().as_secs_f64() * 1000.0);
        thread::sleep(Duration::from_secs(1));
        sizes.push(doorward.server.resident_mb()?);
    }
    Ok(vec![
        Figure::new("From start to ready", median(times), "ms").at_most(100.0),
        Figure::new("Memory when idle", median(sizes), "MB").at_most(30.0),
    ])
}

pub fn addresses(lab: &Lab) -> Result<Vec<Figure>> {
    const ADDRESSES: u32 = 1_000_000;
    let origin = Origin::start(vec![])?;
    // A long window, so that no address is forgotten for being old.
    let limit = json!({ "rate_limit": { "max_requests": 100, "window_seconds": 3600 } });
    let policy =
        policy_of([json!({ "verb": "read_content", "selector": "*", "allowed": true, "modifiers": limit })]);
    let setup = Setup { top: "trusted_proxies = ['127.0.0.1/32']".into(), ..Setup::with(&policy) };
    let server = lab.doorward(origin.address, &setup)?.server;

    // Were the header ignored, the limit would refuse the 101st request and fail the run.
    let load = Load::of([Request::agent(FORM_PATH).with("X-Forwarded-For", format!("2001:db8:{UNIQUE}::1"))]);
    let (mut sent, mut runs) = (0, 0);
    while sent < ADDRESSES && runs < 20 * lab.options.rounds {
        sent += load.run(server.address, lab.options.seconds)?.requests;
        runs += 1;
    }
    let figure = Figure::new(format!("Peak memory after {sent} agent addresses"), server.peak_mb()?, "MB");
    Ok(vec![if sent >= ADDRESSES { figure.at_most(MAX_MEMORY_MB) } else { figure }])
}

pub fn idle_connections(lab: &Lab) -> Result<Vec<Figure>> {
    let origin = Origin::start(vec![])?;
    let server = lab.doorward(origin.address, &Setup::with(&lab.policy))?.server;
    let request = Request::person(FORM_PATH).on_the_wire();
    let visit = |stream: &mut TcpStream| {
        stream.write_all(&request)?;
        let (mut answer, mut buffer) = (Vec::new(), [0; 2048]);
        while !answer.ends_with(b"</html>") {
            let length = stream.read(&mut buffer)?;
            ensure!(length > 0, "doorward closed a connection");
            answer.extend_from_slice(&buffer[..length]);
        }
        Ok(())
    };

    let mut streams = Vec::new();
    for _ in 0..10_000 {
        let mut stream = TcpStream::connect(server.address).context("is `ulimit -n` above 10,000?")?;
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        visit(&mut stream)?;
        streams.push(stream);
    }
    let resident = server.resident_mb()?;
    // Proves that they were all still open.
    streams.iter_mut().try_for_each(visit)?;
    Ok(vec![Figure::new("Memory with 10,000 idle connections", resident, "MB").at_most(MAX_MEMORY_MB)])
}

pub fn bystander(lab: &Lab) -> Result<Vec<Figure>> {
    let origin = Origin::start(vec![Page::of_size(1_000_000, &lab.pages)])?;
    let server = lab.doorward(origin.address, &Setup { all_cores: true, ..Setup::with(&lab.policy) })?.server;
    let agents = Load::of([Request::agent(Kind::New.target(0))]).over(4);
    let person = Load::of([Request::person(FORM_PATH)]).over(1);

    let alone = lab.measure(&server, &person, server.address)?.p99_us;
    let crowded = (0..lab.options.rounds).map(|_| {
        thread::scope(|scope| {
            let crowd = scope.spawn(|| agents.run(server.address, lab.options.seconds + 1));
            let outcome = person.run(server.address, lab.options.seconds)?;
            crowd.join().map_err(|_| anyhow!("wrk's thread panicked"))??;
            Ok(outcome.p99_us)
        })
    });
    let crowded = median(crowded.collect::<Result<Vec<_>>>()?);
    Ok(vec![
        Figure::new("A person's p99, alone", alone / 1000.0, "ms"),
        Figure::new("A person's p99 while agents fetch new 1 MB pages", crowded / 1000.0, "ms").at_most(5.0),
    ])
}
