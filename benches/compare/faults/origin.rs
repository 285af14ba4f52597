//! An origin that fails in the way that each path names.

use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

pub const SECRET: &str = "ferry sank";
pub const PAGE: &str = "<!doctype html><html><head></head><body><p>Open to all.</p>\
                        <p class=paywall>The ferry sank off the north pier.</p>";

pub struct Origin {
    pub address: SocketAddr,
    site: Arc<Site>,
}

struct Site {
    /// 15 MB.
    huge: String,
    /// 64 MB, in gzip.
    inflating: Vec<u8>,
    /// A parser reopens every bold in each paragraph.
    tangled: String,
    many_attributes: String,
    denied: AtomicBool,
}

impl Origin {
    pub async fn start() -> Result<Self> {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        gzip.write_all(format!("{PAGE}<p>{}{PAGE}", "x".repeat(64 << 20)).as_bytes())?;
        let numbered = |count, item: fn(u32) -> String| (0..count).map(item).collect::<String>();
        let site = Arc::new(Site {
            huge: PAGE.to_owned()
                + &numbered(300_000, |n| format!("<p>Some words, <a href=/to/{n}>a link</a>.</p>")),
            inflating: gzip.finish()?,
            tangled: format!(
                "{PAGE}<p>{}{}",
                numbered(500, |n| format!("<b id={n}>")),
                "<p>x".repeat(50_000)
            ),
            many_attributes: format!(
                "{PAGE}<p class=paywall{}>{SECRET}",
                numbered(200_000, |n| format!(" a{n}"))
            ),
            denied: AtomicBool::new(false),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let origin = Self { address: listener.local_addr()?, site: site.clone() };
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(site.clone().serve(BufReader::new(stream)));
            }
        });
        Ok(origin)
    }

    pub fn saw_denied_request(&self) -> bool {
        self.site.denied.load(Ordering::Relaxed)
    }
}

impl Site {
    /// Answers one request, and then looks through whatever else was sent.
    async fn serve(self: Arc<Self>, mut stream: BufReader<TcpStream>) -> Result<()> {
        let (mut line, mut answered) = (String::new(), false);
        let mut path = None;
        while stream.read_line(&mut line).await? > 0 {
            self.denied.fetch_or(line.contains(" /denied"), Ordering::Relaxed);
            let path =
                path.get_or_insert_with(|| line.split([' ', '?']).nth(1).unwrap_or_default().to_owned());
            if line == "\r\n" && !std::mem::replace(&mut answered, true) {
                self.answer(path, stream.get_mut()).await?;
                match path.as_str() {
                    "/reset" => return Ok(stream.get_ref().set_zero_linger()?),
                    "/stall" => {}
                    _ => stream.shutdown().await?,
                }
            }
            line.clear();
        }
        Ok(())
    }

    async fn answer(&self, path: &str, stream: &mut TcpStream) -> Result<()> {
        const HTML: &str = "Content-Type: text/html";
        const GZIP: &str = "Content-Type: text/html\r\nContent-Encoding: gzip";
        let (headers, body) = match path {
            "/wrong-type" => ("Content-Type: application/json", PAGE.as_bytes()),
            "/wrong-coding" => (GZIP, PAGE.as_bytes()),
            "/inflate" => (GZIP, &*self.inflating),
            "/huge" => (HTML, self.huge.as_bytes()),
            "/tangle" => (HTML, self.tangled.as_bytes()),
            "/attributes" => (HTML, self.many_attributes.as_bytes()),
            _ => (HTML, PAGE.as_bytes()),
        };
        let length = body.len() + if matches!(path, "/reset" | "/stall" | "/truncate") { 1000 } else { 0 };
        if path == "/slow" {
            sleep(Duration::from_secs(2)).await;
        }
        let head =
            format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n\r\n");
        stream.write_all(head.as_bytes()).await?;
        if path != "/drip" {
            return Ok(stream.write_all(body).await?);
        }
        for drop in body.chunks(7) {
            stream.write_all(drop).await?;
            sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }
}
