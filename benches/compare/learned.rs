//! Long crawls: whether every denied link is still refused afterwards, and in how much memory.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use crate::lab::{Lab, Setup, policy_of};
use crate::process::{Server, free_address};

struct Crawl {
    id: &'static str,
    sites: usize,
    pages_per_site: usize,
    /// In place of a state folder.
    redis: bool,
    max_mb: f64,
}

const CRAWLS: [Crawl; 3] = [
    Crawl { id: "crawl", sites: 1, pages_per_site: 200_000, redis: false, max_mb: 96.0 },
    Crawl { id: "sites", sites: 200, pages_per_site: 500, redis: false, max_mb: 256.0 },
    Crawl { id: "redis", sites: 200, pages_per_site: 500, redis: true, max_mb: 256.0 },
];

pub fn run(lab: &Lab) -> Result<()> {
    let origin = start_origin()?;
    lab.options.select(&CRAWLS, |crawl| crawl.id)?.into_iter().try_for_each(|crawl| crawl.run(lab, origin))
}

impl Crawl {
    /// One process is crawled and killed. Another must then refuse every denied link.
    fn run(&self, lab: &Lab, origin: SocketAddr) -> Result<()> {
        let (folder, pages) = (lab.folder()?, self.sites * self.pages_per_site);
        let redis = self.redis.then(|| {
            let (address, mut command) = (free_address()?, Command::new("redis-server"));
            command.args(["--bind", "127.0.0.1", "--save", "", "--port", &address.port().to_string()]);
            Server::start(command, address, folder.join("log"))
        });
        let redis = redis.transpose()?;
        let top = match &redis {
            Some(redis) => format!("redis = 'redis://{}?timeout=10s'", redis.address),
            None => format!("state_dir = '{}'", folder.display()),
        };
        let hosts: Vec<_> = (0..self.sites).map(|site| format!("hosts = ['s{site}.example']")).collect();
        let site = hosts.join(&format!("\n[[site]]\nupstream = 'http://{origin}'\npolicy = 'policy.json'\n"));
        let policy = policy_of([json!({ "verb": "follow_link", "selector": ".private", "allowed": false })]);
        let setup = Setup { top, site, ..Setup::with(&policy) };

        let crawled = lab.doorward(origin, &setup)?.server;
        self.request_each(&crawled, "/page/", 200)?;
        let mut peak = crawled.peak_mb()?;
        thread::sleep(JOURNAL_LAG);
        drop(crawled);

        let started = Instant::now();
        let successor = lab.doorward(origin, &setup)?.server;
        request_all(successor.address, [(0, "/edit/0".to_owned())].into_iter(), 403)?;
        let start_up = started.elapsed();
        self.request_each(&successor, "/edit/", 403)?;
        self.request_each(&successor, "/index.php?do=delete&id=", 403)?;
        peak = peak.max(successor.peak_mb()?);

        let (place, stored) = match &redis {
            Some(redis) => ("Redis at its peak", redis.peak_mb()?),
            None => ("the journal", folder.join("journal").metadata()?.len() as f64 / f64::from(1 << 20)),
        };
        println!(
            "{}: all {} denied links of {pages} pages are refused by a new process, ready in {start_up:.1?}. \
             Memory: {peak:.0} MB at its peak (at most {}); {place}: {stored:.0} MB.",
            self.id,
            2 * pages,
            self.max_mb
        );
        ensure!(peak <= self.max_mb && stored <= self.max_mb, "memory went over {} MB", self.max_mb);
        Ok(())
    }

    /// Asks each site for `prefix` followed by each page's number.
    fn request_each(&self, server: &Server, prefix: &str, expected: u16) -> Result<()> {
        let share = |first: usize| {
            let numbers = (first..self.sites * self.pages_per_site).step_by(CONNECTIONS);
            let requests =
                numbers.map(|number| (number % self.sites, format!("{prefix}{}", number / self.sites)));
            request_all(server.address, requests, expected)
        };
        thread::scope(|scope| {
            let clients: Vec<_> = (0..CONNECTIONS).map(|first| scope.spawn(move || share(first))).collect();
            clients
                .into_iter()
                .try_for_each(|client| client.join().map_err(|_| anyhow!("a client panicked"))?)
        })
        .map_err(|error| server.explain(&error))
    }
}

fn request_all(
    proxy: SocketAddr,
    requests: impl Iterator<Item = (usize, String)>,
    expected: u16,
) -> Result<()> {
    let mut connection = BufReader::new(TcpStream::connect(proxy)?);
    for (site, target) in requests {
        let request =
            format!("GET {target} HTTP/1.1\r\nHost: s{site}.example\r\nUser-Agent: GPTBot/1.0\r\n\r\n");
        connection.get_mut().write_all(request.as_bytes())?;
        let head = read_head(&mut connection)?.to_ascii_lowercase();
        ensure!(head.starts_with(&format!("http/1.1 {expected}")), "{target} of site {site}: {head}");
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        io::copy(&mut connection.by_ref().take(length.context("no Content-Length")?), &mut io::sink())?;
    }
    Ok(())
}

/// Each page has two denied links and ten allowed ones of its own, and a menu of forty.
fn start_origin() -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    let serve = |stream: TcpStream| -> Option<()> {
        let menu: String = (0..40).map(|item| format!("<a href=/section/{item}>Section</a>")).collect();
        let mut connection = BufReader::new(stream);
        loop {
            let head = read_head(&mut connection).ok()?;
            let page = head.split(' ').nth(1)?.rsplit('/').next()?;
            let own: String = (0..10).map(|item| format!("<a href=/item/{page}/{item}>Item</a>")).collect();
            let html = format!(
                "<!doctype html><title>Page</title><nav>{menu}</nav>{own}<p class=private>\
                 <a href=/edit/{page}>Edit</a><a href='/index.php?id={page}&amp;do=delete'>Delete</a>"
            );
            let response = format!(
                "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: {}\r\n\r\n{html}",
                html.len()
            );
            connection.get_mut().write_all(response.as_bytes()).ok()?;
        }
    };
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| drop(thread::spawn(move || serve(stream))))
    });
    Ok(address)
}

fn read_head(connection: &mut impl BufRead) -> Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        ensure!(connection.read_line(&mut head)? > 0, "the connection was closed");
    }
    Ok(head)
}

const CONNECTIONS: usize = 8;
/// Enough for a snapshot that is being written to end.
const JOURNAL_LAG: Duration = Duration::from_secs(1);
