//! People on slow links and at a round trip of 50 ms, which loopback hides, beside nginx.

mod relay;

use std::fs;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::extract::{DefaultBodyLimit, Path};
use axum::routing::{get, post};
use bytes::Bytes;
use futures_util::future::try_join_all;
use h2::client::SendRequest;
use http::Request;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpSocket;

use crate::lab::{Lab, Setup, median, policy_of};
use crate::process::{Server, free_address, pinned};
use crate::report;
use relay::Link;

#[derive(Clone, Copy)]
enum Row {
    /// Measured in memory.
    SlowReaders {
        http2: bool,
        people: usize,
        files: usize,
        bytes: usize,
    },
    /// These two in time, over HTTP/2.
    Upload,
    Download,
}

const ROWS: [(&str, &str, Row); 5] = [
    ("slow", "600 slow readers, MB", Row::SlowReaders { http2: false, people: 600, files: 1, bytes: LARGE }),
    (
        "slow-h2",
        "The same over HTTP/2, MB",
        Row::SlowReaders { http2: true, people: 600, files: 1, bytes: LARGE },
    ),
    (
        "gallery",
        "30 of them, with 40 images of 500 KB each, MB",
        Row::SlowReaders { http2: true, people: 30, files: 40, bytes: 500_000 },
    ),
    ("upload", "A 5 MB upload over HTTP/2, ms", Row::Upload),
    ("download", "A 5 MB download over HTTP/2, ms", Row::Download),
];

pub fn run(lab: &Lab) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let origin = runtime.block_on(async { start_origin() })?;
    let mut table = vec![report::cells(["At a round trip of 50 ms", "doorward", "nginx", "Target"])];
    for &(id, title, row) in lab.options.select(&ROWS, |row| row.0)? {
        eprintln!("{id}");
        let measure = |server: Server| {
            runtime.block_on(row.measure(&server, lab.options.rounds)).map_err(|error| server.explain(&error))
        };
        let doorward = measure(lab.doorward(origin, &Setup::with(&policy_of([])))?.server)?;
        let nginx = measure(start_nginx(lab, origin, row)?)?;
        let target = match row {
            Row::SlowReaders { .. } => format!("≤ 64, {}", report::met(doorward <= 64.0)),
            Row::Upload | Row::Download => format!("≤ 1.2× nginx, {}", report::met(doorward <= 1.2 * nginx)),
        };
        table.push(vec![title.to_owned(), format!("{doorward:.0}"), format!("{nginx:.0}"), target]);
    }
    let table = report::table(&table);
    print!("{table}");
    lab.save("links.md", &table)
}

impl Row {
    async fn measure(self, server: &Server, rounds: u32) -> Result<f64> {
        let Self::SlowReaders { http2, people, files, bytes } = self else {
            let mut times = Vec::new();
            for _ in 0..rounds {
                let (began, client) = (Instant::now(), connect_http2(LONG, server.address).await?);
                let (path, upload) = if let Self::Upload = self { (0, LARGE) } else { (LARGE, 0) };
                let mut body = ask(client, path, upload).await?;
                while let Some(piece) = body.data().await {
                    body.flow_control().release_capacity(piece?.len())?;
                }
                times.push(began.elapsed().as_secs_f64() * 1e3);
            }
            return Ok(median(times));
        };
        let readers = (0..people).map(|_| async {
            match http2 {
                true => read_slowly_over_http2(server.address, files, bytes).await,
                false => read_slowly(server.address, bytes).await,
            }
        });
        // They go on reading until the server is gone.
        tokio::time::timeout(PATIENCE, try_join_all(readers)).await.context("not every response began")??;
        tokio::time::sleep(READING).await;
        server.peak_mb()
    }
}

async fn read_slowly(address: SocketAddr, bytes: usize) -> Result<()> {
    let (mut stream, mut status) = (SLOW.connect(address).await?, [0; 12]);
    stream.write_all(format!("GET /{bytes} HTTP/1.1\r\nHost: site\r\n\r\n").as_bytes()).await?;
    stream.read_exact(&mut status).await?;
    ensure!(&status == b"HTTP/1.1 200", "the answer began with {}", status.escape_ascii());
    tokio::spawn(async move { tokio::io::copy(&mut stream, &mut tokio::io::sink()).await });
    Ok(())
}

async fn read_slowly_over_http2(address: SocketAddr, files: usize, bytes: usize) -> Result<()> {
    let client = connect_http2(SLOW, address).await?;
    for mut body in try_join_all((0..files).map(|_| ask(client.clone(), bytes, 0))).await? {
        tokio::spawn(async move {
            while let Some(Ok(piece)) = body.data().await {
                let _ = body.flow_control().release_capacity(piece.len());
            }
        });
    }
    Ok(())
}

/// With Chrome's windows.
async fn connect_http2(link: Link, address: SocketAddr) -> Result<SendRequest<Bytes>> {
    let mut options = h2::client::Builder::new();
    options.initial_window_size(6 << 20).initial_connection_window_size(15 << 20);
    let (client, connection) = options.handshake(link.connect(address).await?).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// Sends `upload` bytes, asks for `download`, and returns once the response has begun.
async fn ask(client: SendRequest<Bytes>, download: usize, upload: usize) -> Result<h2::RecvStream> {
    let request = match upload {
        0 => Request::get(format!("http://site/{download}")),
        _ => Request::post("http://site/").header("content-length", upload),
    };
    let (response, mut body) = client.ready().await?.send_request(request.body(())?, upload == 0)?;
    if upload > 0 {
        body.send_data(Bytes::from_static(&CONTENT[..upload]), true)?;
    }
    let response = response.await?;
    ensure!(response.status() == 200, "the answer was {}", response.status());
    Ok(response.into_body())
}

fn start_origin() -> Result<SocketAddr> {
    let socket = TcpSocket::new_v4()?;
    // Or the kernel would hold gigabytes for the slow readers.
    socket.set_send_buffer_size(128 << 10)?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let (address, listener) = (socket.local_addr()?, socket.listen(4096)?);
    let app = axum::Router::new()
        .route("/{bytes}", get(async |Path(bytes): Path<usize>| &CONTENT[..bytes]))
        .route(
            "/",
            post(async |body: Bytes| {
                (body.len() == LARGE).then_some(()).ok_or(http::StatusCode::BAD_REQUEST)
            }),
        )
        .layer(DefaultBodyLimit::disable());
    tokio::spawn(async { axum::serve(listener, app).await });
    Ok(address)
}

fn start_nginx(lab: &Lab, origin: SocketAddr, row: Row) -> Result<Server> {
    let (folder, listen) = (lab.folder()?, free_address()?);
    let protocol = if let Row::SlowReaders { http2: false, .. } = row { "" } else { "http2" };
    let config = include_str!("nginx.conf")
        .replace("@LISTEN@", &format!("{listen} backlog=4096 {protocol}"))
        .replace("@ORIGIN@", &origin.to_string());
    fs::write(folder.join("nginx.conf"), config)?;
    let mut command = pinned(&lab.cores.proxy, "nginx");
    command.args(["-c", "nginx.conf", "-p"]).arg(&folder);
    Server::start(command, listen, folder.join("log"))
}

const LARGE: usize = 5_000_000;
static CONTENT: [u8; LARGE] = [0; LARGE];
const LONG: Link = Link { round_trip: Duration::from_millis(50), bytes_per_second: None };
const SLOW: Link = Link { bytes_per_second: Some(100_000), ..LONG };
const READING: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(60);
