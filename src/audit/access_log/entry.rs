//! One logged request, whatever the format. Each format hands over its fields under its own names.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;
use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// A field is decoded only when it is asked for.
#[derive(Debug, Default)]
pub struct LogEntry<'a> {
    /// By field: the place of the value's name in [`NAMES`], and the value.
    values: [Option<(usize, Cow<'a, [u8]>)>; NAMES.len()],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogField {
    Client,
    ForwardedFor,
    Host,
    Date,
    Time,
    /// `GET /a HTTP/1.1`
    Request,
    Method,
    Target,
    Query,
    Status,
    Bytes,
    Referer,
    UserAgent,
    OriginSeconds,
    OriginMilliseconds,
    OriginNanoseconds,
    /// Of the whole request, sending included.
    Seconds,
    /// This and the rest are in doorward's own log.
    Agent,
    Category,
    Trust,
    Signal,
    Verdict,
    Mode,
}

impl<'a> LogEntry<'a> {
    /// `-` is how logs say that there is none.
    pub fn set(&mut self, field: LogField, value: impl Into<Cow<'a, [u8]>>) {
        self.set_ranked(field, 0, value.into());
    }

    /// Takes the value if `name`, in lower case, is one that some server uses and no better one has been seen.
    pub fn set_named(&mut self, name: &str, value: impl FnOnce() -> Cow<'a, [u8]>) {
        if let Some(&(field, rank)) = BY_NAME.get(name) {
            self.set_ranked(field, rank, value());
        }
    }

    fn set_ranked(&mut self, field: LogField, rank: usize, value: Cow<'a, [u8]>) {
        let held = &mut self.values[field as usize];
        if !matches!(&*value, b"" | b"-") && held.as_ref().is_none_or(|(best, _)| rank < *best) {
            *held = Some((rank, value));
        }
    }

    pub fn into_owned(self) -> LogEntry<'static> {
        LogEntry {
            values: self.values.map(|held| held.map(|(rank, value)| (rank, value.into_owned().into()))),
        }
    }

    pub fn bytes(&self, field: LogField) -> Option<&[u8]> {
        self.values[field as usize].as_ref().map(|(_, value)| &**value)
    }

    pub fn text(&self, field: LogField) -> Option<&str> {
        str::from_utf8(self.bytes(field)?).ok()
    }

    pub fn parse<T: std::str::FromStr>(&self, field: LogField) -> Option<T> {
        self.text(field)?.parse().ok()
    }

    /// `None` when the server logged a host name or a unix socket.
    pub fn address(&self) -> Option<IpAddr> {
        parse_address(self.text(LogField::Client)?)
    }

    /// The virtual host, if the log has it.
    pub fn host(&self) -> Option<&str> {
        let in_target = || str::from_utf8(split_url(self.method_and_target()?.1).0?).ok();
        self.text(LogField::Host).or_else(in_target)
    }

    pub fn time(&self) -> Option<Timestamp> {
        let time = self.text(LogField::Time)?;
        if let Ok(number) = time.parse::<f64>() {
            // Only one unit puts it between 1973 and 5138.
            let seconds = [1.0, 1e3, 1e6, 1e9].into_iter().map(|unit| number / unit).find(|s| *s < 1e11)?;
            return Timestamp::from_millisecond((seconds * 1e3) as i64).ok();
        }
        let common = || jiff::fmt::strtime::parse("%d/%b/%Y:%H:%M:%S%.f %z", time).ok()?.to_timestamp().ok();
        let in_utc = || {
            let text = self.text(LogField::Date).map_or(time.to_owned(), |date| format!("{date} {time}"));
            TimeZone::UTC.to_timestamp(text.parse().ok()?).ok()
        };
        common().or_else(|| time.parse().ok()).or_else(in_utc)
    }

    /// The method, and the path and query. `None` if the client sent something other than a request.
    pub fn request(&self) -> Option<(&[u8], Cow<'_, [u8]>)> {
        let (method, target) = self.method_and_target()?;
        let target = split_url(target).1;
        Some(match self.bytes(LogField::Query).filter(|_| !target.contains(&b'?')) {
            Some(query) => {
                (method, [target, b"?", query.strip_prefix(b"?").unwrap_or(query)].concat().into())
            }
            None => (method, target.into()),
        })
    }

    /// How long the origin took. nginx lists each attempt, and a balancer writes -1 for none.
    pub fn origin_time(&self) -> Option<Duration> {
        let units = [
            (LogField::OriginSeconds, 1.0),
            (LogField::OriginMilliseconds, 1e3),
            (LogField::OriginNanoseconds, 1e9),
        ];
        let mut stated = units.into_iter().chain([(LogField::Seconds, 1.0)]);
        let (attempts, unit) = stated.find_map(|(field, unit)| Some((self.text(field)?, unit)))?;
        let sum: f64 = attempts.split([',', ':']).filter_map(|each| each.trim().parse::<f64>().ok()).sum();
        Duration::try_from_secs_f64(sum / unit).ok()
    }

    fn method_and_target(&self) -> Option<(&[u8], &[u8])> {
        let in_line = || {
            let line = self.bytes(LogField::Request)?;
            let (method, rest) = line.split_at(memchr::memchr(b' ', line)?);
            Some((method, rest[..memchr::memmem::rfind(rest, b" HTTP/").unwrap_or(rest.len())].trim_ascii()))
        };
        in_line().or_else(|| {
            self.bytes(LogField::Method).zip(self.bytes(LogField::Target).or(self.bytes(LogField::Request)))
        })
    }
}

/// With or without a port. Some balancers put no brackets around an IPv6 address that has one.
pub fn parse_address(text: &str) -> Option<IpAddr> {
    let with_port = || text.parse::<SocketAddr>().ok().map(|socket| socket.ip());
    let unbracketed =
        || text.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok())?.0.parse().ok();
    let address = text.trim_matches(['[', ']']).parse().ok().or_else(with_port).or_else(unbracketed);
    address.map(|address: IpAddr| address.to_canonical())
}

/// The authority of an absolute target, and its path and query.
fn split_url(target: &[u8]) -> (Option<&[u8]>, &[u8]) {
    let schemes: [&[u8]; 4] = [b"https://", b"http://", b"wss://", b"ws://"];
    let Some(rest) = schemes.into_iter().find_map(|scheme| target.strip_prefix(scheme)) else {
        return (None, target);
    };
    let (authority, local) = rest.split_at(memchr::memchr(b'/', rest).unwrap_or(rest.len()));
    (Some(authority), if local.is_empty() { b"/" } else { local })
}

static BY_NAME: LazyLock<HashMap<&str, (LogField, usize)>> = LazyLock::new(|| {
    let ranked = |(field, names): (LogField, &'static str)| {
        names.split_ascii_whitespace().zip(1..).map(move |(name, rank)| (name, (field, rank)))
    };
    NAMES.into_iter().flat_map(ranked).collect()
});

/// What doorward, nginx's variables, Caddy, Traefik, Envoy, Cloudflare, Google's balancer and the W3C format of
/// CloudFront and IIS call each field, the most trustworthy first. A dot leads into a JSON object.
const NAMES: [(LogField, &str); 23] = [
    (
        LogField::Client,
        "client request.client_ip request.remote_ip request.remote_addr remote_addr remote_ip client_ip clientip \
         clienthost downstream_remote_address httprequest.remoteip c-ip ip",
    ),
    (
        LogField::ForwardedFor,
        "http_x_forwarded_for x_forwarded_for x-forwarded-for request.headers.x-forwarded-for \
         request_x-forwarded-for cs(x-forwarded-for) xff",
    ),
    (
        LogField::Host,
        "x-host-header request.host requesthost clientrequesthost http_host vhost authority host cs-host cs(host)",
    ),
    (LogField::Date, "date"),
    (
        LogField::Time,
        "time_iso8601 time_local startutc start_time edgestarttimestamp time ts timestamp @timestamp timestamp(ms) msec",
    ),
    (LogField::Request, "request"),
    (
        LogField::Method,
        "method request.method request_method requestmethod clientrequestmethod httprequest.requestmethod cs-method",
    ),
    (
        LogField::Target,
        "target request.uri request_uri requestpath clientrequesturi httprequest.requesturl cs-uri-stem uri path url",
    ),
    (LogField::Query, "cs-uri-query args query_string"),
    (
        LogField::Status,
        "status downstreamstatus response_code edgeresponsestatus httprequest.status sc-status",
    ),
    (
        LogField::Bytes,
        "bytes body_bytes_sent size downstreamcontentsize edgeresponsebytes httprequest.responsesize sc-bytes bytes_sent",
    ),
    (
        LogField::Referer,
        "referer http_referer http_referrer request.headers.referer request_referer clientrequestreferer \
         httprequest.referer cs(referer) referrer",
    ),
    (
        LogField::UserAgent,
        "user_agent http_user_agent request.headers.user-agent request_user-agent clientrequestuseragent \
         httprequest.useragent cs(user-agent) user-agent useragent ua",
    ),
    (LogField::OriginSeconds, "origin_time upstream_response_time urt origin-fbl"),
    (LogField::OriginMilliseconds, "originresponsedurationms upstream_service_time"),
    (LogField::OriginNanoseconds, "originduration"),
    (LogField::Seconds, "request_time rt"),
    (LogField::Agent, "agent"),
    (LogField::Category, "category"),
    (LogField::Trust, "trust"),
    (LogField::Signal, "signal"),
    (LogField::Verdict, "verdict"),
    (LogField::Mode, "mode"),
];
