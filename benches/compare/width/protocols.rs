//! Requests other than a plain GET over HTTP/1.1.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::json;

use super::Figure;
use crate::lab::{Lab, Setup, median, policy_of};
use crate::load::{AGENT, BROWSER, HOST, Load, Request, UNIQUE};
use crate::origin::{FORM_PATH, Kind, Origin, TRUST_HEADER};
use crate::pages::{self, Page};
use crate::process::{self, Server, free_address};

pub fn forms(lab: &Lab) -> Result<Vec<Figure>> {
    let origin = Origin::start(vec![])?;
    // Rules that make doorward read every field and file.
    let policy = policy_of([
        json!({ "verb": "set_input_value", "selector": "input.private", "allowed": false }),
        json!({ "verb": "upload_file", "selector": "input.private", "allowed": false }),
    ]);
    let server = lab.doorward(origin.address, &Setup::with(&policy))?.server;
    let form = |body: String| Request::agent(FORM_PATH).post("application/x-www-form-urlencoded", body);
    lab.client.fetch(server.address, &Request::agent(FORM_PATH))?;
    let forbidden = lab.client.send(server.address, &form("email=a&message=b&phone=1".into()))?;
    ensure!(forbidden.status == 403, "a denied field was answered {}", forbidden.status);

    let message = |words| form(format!("email=a%40site.example&phone=&message={}", "word+".repeat(words)));
    let upload = |size| {
        let part =
            |name, value| format!("--edge\r\nContent-Disposition: form-data; name={name}\r\n\r\n{value}\r\n");
        let file = part("\"attachment\"; filename=\"a.txt\"", "x".repeat(size));
        let body = part("\"email\"", "a@site.example".into()) + &file + "--edge--\r\n";
        Request::agent(FORM_PATH).post("multipart/form-data; boundary=edge", body)
    };
    let posts = [
        ("Form post, 100 bytes", message(12)),
        ("Form post, 500 KB", message(100_000)),
        ("Upload, 100 KB", upload(100_000)),
        ("Upload, 10 MB", upload(10_000_000)),
    ];
    let measure = |(title, request): (&str, Request)| {
        lab.client.fetch(server.address, &request)?;
        Ok(Figure::cpu(title, lab.measure(&server, &Load::of([request]).over(4), server.address)?.cpu_us))
    };
    posts.into_iter().map(measure).collect()
}

pub fn signed(lab: &Lab) -> Result<Vec<Figure>> {
    const SIGNER: &str = "https://agent.example";
    let key = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).map_err(|error| anyhow!("{error}"))?;
    let x = BASE64_URL_SAFE_NO_PAD.encode(key.public_key());
    let keys = lab.folder()?.join("keys.json");
    fs::write(
        &keys,
        json!({ "keys": [{ "kty": "OKP", "crv": "Ed25519", "kid": "one", "x": x }] }).to_string(),
    )?;

    let now = jiff::Timestamp::now().as_second();
    let sign = |nonce: u32| {
        let parameters = format!(
            r#"("@authority" "signature-agent");created={now};expires={};keyid="one";nonce="{nonce}";tag="web-bot-auth""#,
            now + 3600
        );
        let base = format!(
            "\"@authority\": {HOST}\n\"signature-agent\": \"{SIGNER}\"\n\"@signature-params\": {parameters}"
        );
        Request::person(FORM_PATH)
            .with("Signature-Agent", format!("\"{SIGNER}\""))
            .with("Signature-Input", format!("sig={parameters}"))
            .with("Signature", format!("sig=:{}:", BASE64_STANDARD.encode(key.sign(base.as_bytes()))))
    };

    let origin = Origin::start(vec![])?;
    let site = format!("[[signer]]\nname = 'Example'\nurl = '{SIGNER}'\nkeys = '{}'", keys.display());
    let server = lab.doorward(origin.address, &Setup { site, ..Setup::with(&lab.policy) })?.server;
    let headers = lab.client.fetch(server.address, &sign(0))?.headers;
    ensure!(
        headers.get(TRUST_HEADER).is_some_and(|trust| trust == "verified"),
        "the signature did not verify"
    );

    let cost = |load| Ok::<_, anyhow::Error>(lab.measure(&server, &load, server.address)?.cpu_us);
    Ok(vec![
        Figure::cpu("Small page, unsigned agent", cost(Load::of([Request::agent(FORM_PATH)]))?),
        Figure::cpu("Small page, one signature reused", cost(Load::of([sign(0)]))?),
        Figure::cpu("Small page, 50,000 signatures in turn", cost(Load::of((0..50_000).map(sign)))?),
    ])
}

pub fn redis(lab: &Lab) -> Result<Vec<Figure>> {
    let (folder, address) = (lab.folder()?, free_address()?);
    let mut command = Command::new("redis-server");
    command
        .args(["--bind", "127.0.0.1", "--save", "", "--port", &address.port().to_string()])
        .current_dir(&folder);
    let _redis = Server::start(command, address, folder.join("log"))?;

    let origin = Origin::start(vec![])?;
    let load = Load::of([Request::agent(FORM_PATH)]).over(1);
    let sample = |top| {
        let server = lab.doorward(origin.address, &Setup { top, ..Setup::with(&lab.policy) })?.server;
        lab.measure(&server, &load, server.address)
    };
    let (local, shared) = (sample(String::new())?, sample(format!("redis = 'redis://{address}'"))?);

    // doorward falls back to local state by itself, which would flatter the figure.
    let mut connection = redis::Client::open(format!("redis://{address}"))?.get_connection()?;
    let stats: redis::InfoDict = redis::cmd("INFO").arg("stats").query(&mut connection)?;
    let commands: f64 = stats.get("total_commands_processed").context("Redis gave no count")?;
    let requests = shared.requests_per_second * f64::from(lab.options.seconds);
    ensure!(commands >= requests, "Redis saw {commands} commands for {requests:.0} requests");

    let added = shared.p50_us - local.p50_us;
    Ok(vec![Figure::new("Latency that Redis adds to a limited request, p50", added, "µs").at_most(300.0)])
}

pub fn tls(lab: &Lab) -> Result<Vec<Figure>> {
    let certified = rcgen::generate_simple_self_signed([HOST.to_owned()])?;
    let (folder, address) = (lab.folder()?, free_address()?);
    fs::write(folder.join("cert.pem"), certified.cert.pem())?;
    fs::write(folder.join("key.pem"), certified.signing_key.serialize_pem())?;
    let setup = Setup {
        top: format!("tls_listen = '{address}'"),
        site: format!("tls = {{ cert = '{0}/cert.pem', key = '{0}/key.pem' }}", folder.display()),
        ..Setup::with(&lab.policy)
    };

    let (origin, visits) = visits(lab)?;
    let server = lab.doorward(origin.address, &setup)?.server;
    let measure = |(title, user_agent, target): Visit| {
        let load =
            Load { scheme: "https", ..Load::of([Request::get(target).with("User-Agent", user_agent)]) };
        Ok(Figure::cpu(format!("TLS, {title}"), lab.measure(&server, &load, address)?.cpu_us))
    };
    visits.into_iter().map(measure).collect()
}

pub fn http2(lab: &Lab) -> Result<Vec<Figure>> {
    let (origin, visits) = visits(lab)?;
    let server = lab.doorward(origin.address, &Setup::with(&lab.policy))?.server;
    let measure = |(title, user_agent, target): Visit| {
        let mut h2load = Command::new("h2load");
        h2load.args([
            "--clients=4",
            "--max-concurrent-streams=8",
            &format!("--duration={}", lab.options.seconds),
        ]);
        h2load.args([
            format!("--header=user-agent: {user_agent}"),
            format!("http://{}{target}", server.address),
        ]);
        let costs = (0..lab.options.rounds).map(|_| {
            let (printed, cpu) = server.cpu_during(|| process::run(&mut h2load))?;
            let statuses = printed.lines().find_map(|line| line.strip_prefix("status codes: "));
            let answered = statuses.and_then(|counts| counts.strip_suffix(" 2xx, 0 3xx, 0 4xx, 0 5xx"));
            let answered = answered.filter(|&count| count != "0" && printed.contains(" 0 failed, 0 errored"));
            Ok(cpu.as_secs_f64() * 1e6 / answered.with_context(|| printed.clone())?.parse::<f64>()?)
        });
        Ok(Figure::cpu(format!("HTTP/2, {title}"), median(costs.collect::<Result<Vec<_>>>()?)))
    };
    visits.into_iter().map(measure).collect()
}

pub fn concierge(lab: &Lab) -> Result<Vec<Figure>> {
    let origin = Origin::start(vec![])?;
    let setup = Setup {
        top: "trusted_proxies = ['127.0.0.1/32']".into(),
        site: "[site.concierge]\nname = 'Bench'\nanswer = 'echo'\ndatabase = 'sqlite://concierge.db'".into(),
        ..Setup::with(&lab.policy)
    };
    let server = lab.doorward(origin.address, &setup)?.server;
    // Many callers and addresses, to stay under the limit on each.
    let question = |caller: u32| {
        Request::get("/cap/v1/messages")
            .with("CAP-Version", "1.0")
            .with("CAP-From", format!("agent:bench-{caller}"))
            .with("X-Forwarded-For", format!("2001:db8:{UNIQUE}::1"))
            .post("application/json", r#"{"message":"When do you open?"}"#)
    };
    ensure!(
        lab.client.fetch(server.address, &question(0))?.has("When do you open?"),
        "the question was not echoed"
    );
    let sample = lab.measure(&server, &Load::of((0..100).map(question)), server.address)?;
    Ok(vec![Figure::new(
        "Concierge questions answered and stored in SQLite",
        sample.requests_per_second,
        "/s",
    )])
}

/// A title, a `User-Agent` and a target.
type Visit = (&'static str, &'static str, String);

fn visits(lab: &Lab) -> Result<(Origin, [Visit; 3])> {
    let typical = lab.pages[pages::typical(&lab.pages)].clone();
    let origin = Origin::start(vec![Page::of_size(1024, &lab.pages), typical])?;
    let visits = [
        ("person, 1 KB", BROWSER, Kind::Static.target(0)),
        ("person, typical page", BROWSER, Kind::Static.target(1)),
        ("agent, typical page seen before", AGENT, Kind::Static.target(1)),
    ];
    Ok((origin, visits))
}
