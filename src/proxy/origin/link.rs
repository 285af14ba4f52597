//! One connection to an origin.

use std::io;
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::path::Path;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::FutureExt;
use pingora::tls::{ClientTlsStream, TlsConnector};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::Sleep;

use crate::proxy::file_limit::OpenSocket;

pub struct OriginConnection {
    transport: OriginStream,
    /// Putting one timer off is cheaper than making a new one for each wait.
    pub(super) timer: Pin<Box<Sleep>>,
    _counted: OpenSocket,
}

enum OriginStream {
    Tcp(TcpStream),
    Tls(Box<ClientTlsStream<TcpStream>>),
    Unix(UnixStream),
}

impl OriginConnection {
    /// `tls_name` is what the certificate must be for, if the origin speaks TLS.
    pub(super) async fn tcp(
        addresses: &[SocketAddr],
        tls_name: Option<&str>,
        timeout: Duration,
    ) -> io::Result<Self> {
        let stream = connect_to_any(addresses, timeout).await?;
        stream.set_nodelay(true)?;
        let Some(name) = tls_name else { return Ok(Self::new(OriginStream::Tcp(stream))) };
        let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
        let connector = TLS.as_ref().map_err(|fault| io::Error::other(fault.as_str()))?;
        Ok(Self::new(OriginStream::Tls(Box::new(connector.connect(name, stream).await?))))
    }

    pub(super) async fn unix(path: &Path) -> io::Result<Self> {
        Ok(Self::new(OriginStream::Unix(UnixStream::connect(path).await?)))
    }

    fn new(transport: OriginStream) -> Self {
        Self { transport, timer: Box::pin(tokio::time::sleep(Duration::MAX)), _counted: OpenSocket::count() }
    }

    pub(super) fn stream(&mut self) -> &mut dyn Duplex {
        match &mut self.transport {
            OriginStream::Tcp(stream) => stream,
            OriginStream::Tls(stream) => stream,
            OriginStream::Unix(stream) => stream,
        }
    }

    /// An idle connection has nothing to read; tokio knows that without a system call.
    pub(super) fn seems_open(&mut self) -> bool {
        tokio::task::unconstrained(self.stream().read(&mut [0])).now_or_never().is_none()
    }

    /// Asks the kernel, which knows of a close that a busy runtime has yet to hear of.
    pub(super) fn is_open(&self) -> bool {
        let socket = match &self.transport {
            OriginStream::Tcp(stream) => SockRef::from(stream),
            OriginStream::Tls(stream) => SockRef::from(stream.get_ref().0),
            OriginStream::Unix(stream) => SockRef::from(stream),
        };
        socket
            .peek(&mut [MaybeUninit::uninit()])
            .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }
}

pub(super) trait Duplex: AsyncRead + AsyncWrite + Unpin + Send {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send> Duplex for S {}

/// Tries each address in turn; all but the last get half of `timeout`, shared out.
async fn connect_to_any(addresses: &[SocketAddr], timeout: Duration) -> io::Result<TcpStream> {
    let (last, others) = addresses.split_last().ok_or_else(|| io::Error::other("the name has no address"))?;
    for address in others {
        let share = timeout.div_f32(2.0 * others.len() as f32);
        if let Ok(Ok(stream)) = tokio::time::timeout(share, TcpStream::connect(address)).await {
            return Ok(stream);
        }
    }
    TcpStream::connect(last).await
}

static TLS: LazyLock<Result<TlsConnector, String>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(crate::crypto::authorities().iter().cloned());
    let builder =
        ClientConfig::builder_with_provider(crate::crypto::provider()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()).into())
});
