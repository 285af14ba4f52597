//! Where doorward listens, and where it forwards to.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use http::uri::PathAndQuery;
use serde::Deserialize;
use url::{Host, Url};

/// `host:port`, a port alone, or `unix:/path`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

impl Address {
    pub(super) fn relative_to(&self, base: &Path) -> Self {
        match self {
            Self::Unix(path) => Self::Unix(base.join(path)),
            tcp => tcp.clone(),
        }
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Some(path) = unix_path(text) {
            return Ok(Self::Unix(path));
        }
        let on = |host: Ipv4Addr, port: &str| Some(SocketAddr::from((host, port.parse().ok()?)));
        let address = match text.split_once(':') {
            None => on(Ipv4Addr::UNSPECIFIED, text),
            Some(("", port)) => on(Ipv4Addr::UNSPECIFIED, port),
            Some(("localhost", port)) => on(Ipv4Addr::LOCALHOST, port),
            Some(_) => text.parse().ok(),
        };
        let expected = "an address such as `0.0.0.0:8080`, `[::1]:8080` or `unix:/run/doorward.sock`";
        address.map(Self::Tcp).ok_or_else(|| format!("`{text}` is not {expected}"))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

/// An origin server: an `http` or `https` URL without a path, or `unix:/path`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub enum Upstream {
    Tcp {
        /// A name, or an address without brackets.
        host: String,
        port: u16,
        tls: bool,
    },
    Unix(PathBuf),
}

impl Upstream {
    pub(super) fn relative_to(&self, base: &Path) -> Self {
        match self {
            Self::Unix(path) => Self::Unix(base.join(path)),
            tcp => tcp.clone(),
        }
    }

    /// Whether bytes from it cross no network.
    pub fn is_on_this_host(&self) -> bool {
        match self {
            Self::Tcp { host, .. } => {
                host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
            }
            Self::Unix(_) => true,
        }
    }

    /// What to send as `Host` for a request that has none.
    pub fn authority(&self) -> String {
        match self {
            Self::Tcp { host, port, .. } if host.contains(':') => format!("[{host}]:{port}"),
            Self::Tcp { host, port, .. } => format!("{host}:{port}"),
            Self::Unix(_) => "localhost".to_owned(),
        }
    }
}

impl FromStr for Upstream {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Some(path) = unix_path(text) {
            return Ok(Self::Unix(path));
        }
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(format!("an upstream needs a host, as in `http://127.0.0.1:{text}`"));
        }
        let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") })
            .map_err(|error| format!("`{text}` is not a URL: {error}"))?;
        let (Some(host), Some(port), "http" | "https") =
            (url.host(), url.port_or_known_default(), url.scheme())
        else {
            return Err(format!(
                "an upstream starts with `http://`, `https://` or `unix:`, not `{}:`",
                url.scheme()
            ));
        };
        if url.path() != "/" || url.query().is_some() || url.authority().contains('@') {
            let origin = url.origin().ascii_serialization();
            return Err(format!(
                "requests keep their own path, query and credentials: write just `{origin}`"
            ));
        }
        let host = match host {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string(),
        };
        Ok(Self::Tcp { host, port, tls: url.scheme() == "https" })
    }
}

impl TryFrom<String> for Upstream {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { tls, .. } => write!(f, "http{}://{}", if *tls { "s" } else { "" }, self.authority()),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

/// The path, with any query, that an upstream answers while it is well.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct HealthCheck(PathAndQuery);

impl HealthCheck {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

impl TryFrom<String> for HealthCheck {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let path = Some(text.trim()).filter(|path| path.starts_with('/')).and_then(|path| path.parse().ok());
        path.map(Self).ok_or_else(|| format!("`{text}` is not a path such as `/healthz`"))
    }
}

fn unix_path(text: &str) -> Option<PathBuf> {
    let path = text.strip_prefix("unix:")?;
    Some(path.strip_prefix("//").unwrap_or(path).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_type_them() {
        for (typed, meant) in [
            ("8080", "0.0.0.0:8080"),
            (":8080", "0.0.0.0:8080"),
            (" localhost:80 ", "127.0.0.1:80"),
            ("[::1]:80", "[::1]:80"),
            ("unix:///run/a.sock", "unix:/run/a.sock"),
        ] {
            assert_eq!(typed.parse::<Address>().unwrap().to_string(), meant);
        }
        assert!("127.0.0.1".parse::<Address>().unwrap_err().contains("0.0.0.0:8080"));
    }

    #[test]
    fn upstreams_are_read_as_people_type_them() {
        for (typed, meant) in [
            ("localhost:3000", "http://localhost:3000"),
            ("HTTPS://Shop.Example/", "https://shop.example:443"),
            ("http://[::1]:3000", "http://[::1]:3000"),
            ("unix:/run/app.sock", "unix:/run/app.sock"),
        ] {
            assert_eq!(typed.parse::<Upstream>().unwrap().to_string(), meant);
        }
        for (typed, advice) in [
            ("http://app:3000/shop", "write just `http://app:3000`"),
            ("http://me:secret@app", "write just `http://app`"),
            ("ftp://app", "not `ftp:`"),
            ("3000", "http://127.0.0.1:3000"),
        ] {
            assert!(typed.parse::<Upstream>().unwrap_err().contains(advice), "{typed}");
        }
    }
}
