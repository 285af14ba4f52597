//! A long or slow link, made of a relay on loopback.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::net::TcpSocket;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

#[derive(Clone, Copy)]
pub struct Link {
    pub round_trip: Duration,
    /// Towards the client. `None` for as fast as loopback.
    pub bytes_per_second: Option<u32>,
}

impl Link {
    pub async fn connect(self, address: SocketAddr) -> io::Result<DuplexStream> {
        let socket = TcpSocket::new_v4()?;
        if self.bytes_per_second.is_some() {
            // With loopback's huge segments, the kernel would take megabytes off the proxy's hands.
            SockRef::from(&socket).set_tcp_mss(1400)?;
            socket.set_recv_buffer_size(16 << 10)?;
        }
        socket.set_nodelay(true)?;
        let (from_proxy, to_proxy) = socket.connect(address).await?.into_split();
        let (near, far) = tokio::io::duplex(CHUNK_BYTES);
        let (from_client, to_client) = tokio::io::split(far);
        tokio::spawn(async move {
            tokio::select! {
                _ = carry(from_client, to_proxy, self.round_trip / 2, None) => {}
                _ = carry(from_proxy, to_client, self.round_trip / 2, self.bytes_per_second) => {}
            }
        });
        Ok(near)
    }
}

async fn carry(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    delay: Duration,
    bytes_per_second: Option<u32>,
) -> io::Result<()> {
    let (departures, mut arrivals) = mpsc::unbounded_channel();
    let read = async move {
        loop {
            let mut chunk =
                Vec::with_capacity(bytes_per_second.map_or(CHUNK_BYTES, |rate| rate as usize / 10));
            let length = from.read_buf(&mut chunk).await?;
            if length == 0 || departures.send((Instant::now() + delay, chunk)).is_err() {
                return io::Result::Ok(());
            }
            if let Some(rate) = bytes_per_second {
                sleep(Duration::from_secs(length as u64) / rate).await;
            }
        }
    };
    let write = async {
        while let Some((due, chunk)) = arrivals.recv().await {
            if due > Instant::now() {
                sleep_until(due).await;
            }
            to.write_all(&chunk).await?;
        }
        Ok(())
    };
    tokio::try_join!(read, write).map(drop)
}

const CHUNK_BYTES: usize = 256 << 10;
