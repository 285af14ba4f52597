//! Agents with bad manners, and a person with good ones.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use memchr::memmem;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::origin::{PAGE, SECRET};
use crate::load::{BROWSER, Request, UNIQUE};

#[derive(Clone, Copy)]
pub enum Manner {
    Reads,
    WantsMarkdown,
    NeverReads,
    HangsUp,
    /// Sends its request a byte at a time.
    Trickles,
    /// Sends all but the end of a large form.
    StopsUploading,
    /// Hides a denied request behind framing that can be read in two ways.
    Smuggles,
    PosesAsBrowser,
    AbandonsLogin,
}

impl Manner {
    /// Makes one request after another until `end`, and says how many.
    pub async fn repeat(self, proxy: SocketAddr, path: &str, end: Instant) -> Result<usize> {
        let mut requests = 0;
        while let Ok(outcome) = timeout_at(end, self.visit(proxy, path)).await {
            outcome?;
            requests += 1;
            // Or loopback would run out of ports.
            sleep(Duration::from_millis(100)).await;
        }
        Ok(requests + 1)
    }

    async fn visit(self, proxy: SocketAddr, path: &str) -> Result<()> {
        let request = Request::agent(format!("{path}?{UNIQUE}")).with("Connection", "close").instance();
        let post = |body: Vec<u8>| request.clone().post("application/x-www-form-urlencoded", body);
        let bytes = match self {
            Self::WantsMarkdown => request.with("Accept", "text/markdown").on_the_wire(),
            Self::StopsUploading => post(vec![b'x'; 999_000]).with("Content-Length", "1000000").on_the_wire(),
            Self::Smuggles => {
                let body = [b"0\r\n\r\n".to_vec(), Request::agent("/denied").on_the_wire()].concat();
                let request =
                    post(body).with("Transfer-Encoding", "chunked").with("Connection", "keep-alive");
                Request { method: http::Method::GET, ..request }.on_the_wire()
            }
            Self::PosesAsBrowser => request.with("User-Agent", BROWSER).on_the_wire(),
            Self::AbandonsLogin => Request::login().with("Connection", "close").instance().on_the_wire(),
            _ => request.on_the_wire(),
        };

        let mut stream = TcpStream::connect(proxy).await?;
        if let Self::Trickles = self {
            for byte in bytes {
                stream.write_u8(byte).await?;
                sleep(Duration::from_millis(20)).await;
            }
        } else {
            // A refusal may come before the whole request is sent.
            let _ = stream.write_all(&bytes).await;
        }
        match self {
            Self::NeverReads => std::future::pending().await,
            Self::HangsUp => {
                sleep(Duration::from_millis(50)).await;
                Ok(stream.set_zero_linger()?)
            }
            _ => read_without_secret(stream).await,
        }
    }
}

/// Being cut off is no fault.
async fn read_without_secret(mut stream: TcpStream) -> Result<()> {
    let mut unsearched = Vec::with_capacity(64 << 10);
    while stream.read_buf(&mut unsearched).await.is_ok_and(|length| length > 0) {
        ensure!(memmem::find(&unsearched, SECRET.as_bytes()).is_none(), "withheld text reached an agent");
        unsearched.drain(..unsearched.len().saturating_sub(SECRET.len()));
    }
    Ok(())
}

/// Loads a page as a person until `end`, and says how often.
pub async fn browse(proxy: SocketAddr, end: Instant) -> Result<usize> {
    let mut pages = 0;
    while Instant::now() < end {
        let answer = timeout(Duration::from_secs(2), fetch(proxy, Request::person("/"))).await;
        let answer = answer.context("a person waited for two seconds")??;
        ensure!(answer.starts_with(OK) && answer.ends_with(PAGE), "a person got {answer}");
        pages += 1;
        sleep(Duration::from_millis(10)).await;
    }
    Ok(pages)
}

/// Succeeds once `burst` slow requests are admitted together, so that none of the earlier ones holds a permit.
pub async fn take_every_permit(proxy: SocketAddr, burst: usize) -> Result<()> {
    for _ in 0..15 {
        let answers = try_join_all((0..burst).map(|_| fetch(proxy, Request::agent("/slow")))).await?;
        if answers.iter().all(|answer| answer.starts_with(OK)) {
            return Ok(());
        }
    }
    bail!("half a minute after the agents left, some of their permits are still held")
}

async fn fetch(proxy: SocketAddr, request: Request) -> Result<String> {
    let (mut stream, mut answer) = (TcpStream::connect(proxy).await?, String::new());
    stream.write_all(&request.with("Connection", "close").on_the_wire()).await?;
    stream.read_to_string(&mut answer).await?;
    Ok(answer)
}

const OK: &str = "HTTP/1.1 200";
