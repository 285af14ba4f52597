//! The side-by-side rows: the same requests through each proxy in turn.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use http::StatusCode;
use serde::Serialize;
use serde_json::json;

use crate::lab::{Lab, Sample, Setup};
use crate::load::{Load, Refused, Request};
use crate::origin::{Kind, Origin};
use crate::pages::{self, Page};
use crate::process::Server;
use crate::{bare, chart, report};

pub fn run(lab: &Lab) -> Result<()> {
    let rows = lab.options.select(&ROWS, |row| row.id)?;
    let small = Page::of_size(1024, &lab.pages);
    let origin = Origin::start(lab.pages.iter().cloned().chain([small]).collect())?;

    let mut results = Vec::new();
    for row in rows {
        eprint!("{:<16}", row.id);
        match row.measure(lab, &origin).with_context(|| format!("row {}", row.id))? {
            Some(result) => {
                eprintln!("{:.1} µs, {}", result.doorward.cpu_us, report::ratio(&result));
                results.push(result);
            }
            None => eprintln!("skipped: the policy allows {}; see --refused-path", lab.options.refused_path),
        }
    }

    let markdown = report::side_by_side(&results);
    println!("\n{markdown}");
    lab.save("table.md", &markdown)?;
    lab.save("table.json", &format!("{:#}\n", json!({ "conditions": lab.conditions()?, "rows": results })))?;
    lab.save("table.svg", &chart::draw(&results))
}

#[derive(Serialize)]
pub struct Measured {
    pub id: &'static str,
    pub title: String,
    pub target: Target,
    pub doorward: Sample,
    pub nginx: Sample,
    /// Only where it can do the same job.
    pub bare_pingora: Option<Sample>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// nginx takes at least this many times doorward's CPU time.
    TimesNginx(f64),
    /// doorward takes at most this many times bare Pingora's.
    WithinBare(f64),
    None,
}

struct Row {
    id: &'static str,
    title: &'static str,
    traffic: Traffic,
    pages: Pages,
    target: Target,
}

#[derive(Clone, Copy, PartialEq)]
enum Traffic {
    Agent(Kind),
    AgentGzip(Kind),
    /// A crawl under a further rule, which depends on where elements stand.
    Structural,
    /// A crawl that asks for Markdown. nginx sends its HTML.
    Markdown,
    Refused,
    Person,
}

#[derive(Clone, Copy)]
enum Pages {
    All,
    Typical,
    Small,
}

impl Row {
    fn measure(&self, lab: &Lab, origin: &Origin) -> Result<Option<Measured>> {
        let mut setup = Setup::with(&lab.policy);
        if self.traffic == Traffic::Structural {
            let rule = json!({ "verb": "read_content", "selector": "article > p:nth-of-type(n+4)", "allowed": false });
            setup.policy["resource_rules"].as_array_mut().context("the policy has no rules")?.push(rule);
        }
        let doorward = lab.doorward(origin.address, &setup)?.server;
        let own_load = self.load(lab, &lab.options.refused_path);
        if self.traffic == Traffic::Refused
            && lab.options.policy.is_some()
            && lab.client.send(doorward.address, &own_load.requests[0])?.status != StatusCode::FORBIDDEN
        {
            return Ok(None);
        }
        let peer_load = self.load(lab, bare::REFUSED_PATH);
        let mut sides =
            vec![("doorward", doorward, &own_load), ("nginx", lab.nginx(origin.address)?, &peer_load)];
        if matches!(self.traffic, Traffic::Refused | Traffic::Person) {
            sides.push(("bare Pingora", lab.bare_pingora(origin.address)?, &peer_load));
        }

        // A real process has served many pages only once, which leaves its memory and its caches otherwise.
        if matches!(self.traffic, Traffic::Agent(kind) | Traffic::AgentGzip(kind) if kind != Kind::Crawl) {
            let crawl = Load::of((0..lab.pages.len()).map(|page| Request::agent(Kind::Crawl.target(page))));
            crawl.run(sides[0].1.address, 1)?;
        }

        // The first round warms up. Taking turns spreads the machine's moods over all sides.
        let mut samples = vec![Vec::new(); sides.len()];
        for round in 0..=lab.options.rounds {
            for ((name, server, load), samples) in sides.iter().zip(&mut samples) {
                self.verify(lab, origin, server, load, *name == "nginx")
                    .with_context(|| format!("{name} answers wrongly"))?;
                let seconds = if round == 0 { 1 } else { lab.options.seconds };
                samples.push(Sample::take(server, load, server.address, seconds).context(*name)?);
            }
        }
        let summaries: Vec<_> = samples.iter().map(|samples| Sample::summary(&samples[1..])).collect();

        let pages = &origin.pages[self.indices(lab)];
        let pages = match pages {
            [page] => format!("{:.0} KB", page.html.len() as f64 / 1000.0),
            _ => format!("{} pages", pages.len()),
        };
        Ok(Some(Measured {
            id: self.id,
            title: self.title.replace("{}", &pages),
            target: self.target,
            doorward: summaries[0],
            nginx: summaries[1],
            bare_pingora: summaries.get(2).copied(),
        }))
    }

    fn load(&self, lab: &Lab, refused_path: &str) -> Load {
        let requests = self.indices(lab).map(|page| match self.traffic {
            Traffic::Agent(kind) => Request::agent(kind.target(page)),
            Traffic::AgentGzip(kind) => Request::agent(kind.target(page)).with("Accept-Encoding", "gzip"),
            Traffic::Structural => Request::agent(Kind::Crawl.target(page)),
            Traffic::Markdown => Request::agent(Kind::Crawl.target(page)).with("Accept", "text/markdown"),
            Traffic::Refused => Request::agent(refused_path),
            Traffic::Person => Request::person(Kind::Static.target(page)),
        });
        let refused = if self.traffic == Traffic::Refused { Refused::All } else { Refused::None };
        Load { refused, ..Load::of(requests) }
    }

    fn verify(&self, lab: &Lab, origin: &Origin, server: &Server, load: &Load, is_nginx: bool) -> Result<()> {
        for (request, page) in load.requests.iter().zip(&origin.pages[self.indices(lab)]) {
            match self.traffic {
                Traffic::Person => lab.client.fetch(server.address, request)?.is_untouched(page)?,
                Traffic::Refused => {
                    let status = lab.client.send(server.address, request)?.status;
                    ensure!(status == StatusCode::FORBIDDEN, "{} was answered {status}", request.target);
                }
                Traffic::Markdown if !is_nginx => {
                    lab.client.fetch(server.address, request)?.is_markdown(page)?
                }
                _ => {
                    let answer = lab.client.fetch(server.address, request)?;
                    answer.is_agent_copy(page)?;
                    if lab.options.policy.is_none() {
                        answer.has_tagged_forms(page)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Positions among the origin's pages.
    fn indices(&self, lab: &Lab) -> Range<usize> {
        let (count, typical) = (lab.pages.len(), pages::typical(&lab.pages));
        match self.pages {
            Pages::All => 0..count,
            Pages::Typical => typical..typical + 1,
            Pages::Small => count..count + 1,
        }
    }
}

/// In a title, `{}` stands for the pages.
#[rustfmt::skip]
const ROWS: [Row; 10] = {
    use {Kind::*, Pages::*, Target::*, Traffic::*};
    const fn row(id: &'static str, title: &'static str, traffic: Traffic, pages: Pages, target: Target) -> Row {
        Row { id, title, traffic, pages, target }
    }
    [
        row("crawl-gzip",   "Crawl of {}, gzip",                     AgentGzip(Crawl),  All,     TimesNginx(3.0)),
        row("crawl",        "Crawl of {}, uncompressed",             Agent(Crawl),      All,     TimesNginx(2.0)),
        row("structural",   "Crawl of {}, a structural selector",    Structural,        All,     TimesNginx(1.0)),
        row("markdown",     "Crawl of {}, as Markdown",              Markdown,          All,     TimesNginx(0.4)),
        row("token",        "One {} page again, with a fresh token", Agent(Token),      Typical, None),
        row("repeat",       "One {} page again, unchanged",          Agent(Static),     Typical, None),
        row("repeat-gzip",  "One {} page again, unchanged, gzip",    AgentGzip(Static), Typical, None),
        row("refused",      "Agent, refused",                        Refused,           Small,   WithinBare(1.2)),
        row("person-small", "Person, {}",                            Person,            Small,   WithinBare(1.05)),
        row("person",       "Person, {}",                            Person,            Typical, WithinBare(1.05)),
    ]
};
