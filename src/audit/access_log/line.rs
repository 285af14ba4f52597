//! One line of the combined log format, as nginx and Apache write it:
//!
//! ```text
//! [host] address - user [02/Jan/2027:10:00:00 +0000] "GET / HTTP/1.1" 200 512 "referer" "user agent" ...
//! ```

use std::borrow::Cow;
use std::net::IpAddr;

use jiff::Timestamp;
use memchr::{memchr, memchr2, memmem};

/// The fields of a line. Most lines are people's, so they are decoded only when asked for.
#[derive(Debug)]
pub struct Line<'a> {
    /// Everything before the time.
    head: &'a [u8],
    time: &'a [u8],
    request: &'a [u8],
    pub bytes_sent: u64,
    referer: &'a [u8],
    user_agent: &'a [u8],
    tail: &'a [u8],
}

impl<'a> Line<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        // Quotes in the user name are escaped, so the first `] "` ends the time whatever the name holds.
        let time_end = memchr::memchr_iter(b'"', line).find(|&at| line[..at].ends_with(b"] "))? - 2;
        let time_start = memchr::memrchr(b'[', &line[..time_end])?;
        let (request, rest) = quoted(&line[time_end + 1..])?;
        let (numbers, rest) = rest.split_at(memchr(b'"', rest)?);
        let (referer, rest) = quoted(rest)?;
        let (user_agent, tail) = quoted(rest)?;
        // Servers escape a carriage return, so this is several lines that were saved with the wrong endings.
        if tail.trim_ascii_end().contains(&b'\r') {
            return None;
        }
        let mut numbers = words(numbers);
        numbers.next().filter(|status| status.len() == 3)?;
        let bytes_sent = numbers.next()?.parse().unwrap_or(0);
        let (head, time) = (&line[..time_start], &line[time_start + 1..time_end]);
        Some(Self { head, time, request, bytes_sent, referer, user_agent, tail })
    }

    /// `None` when the server logged a host name or a unix socket.
    pub fn address(&self) -> Option<IpAddr> {
        self.host_and_address().1.parse::<IpAddr>().ok().map(|address| address.to_canonical())
    }

    /// The virtual host, in formats that put it first.
    pub fn host(&self) -> Option<&'a str> {
        self.host_and_address().0
    }

    pub fn time(&self) -> Option<Timestamp> {
        let logged =
            || jiff::fmt::strtime::parse("%d/%b/%Y:%H:%M:%S %z", self.time).ok()?.to_timestamp().ok();
        logged().or_else(|| str::from_utf8(self.time).ok()?.parse().ok())
    }

    /// The method and the target, unless the client sent something other than a request.
    pub fn request(&self) -> Option<(&'a [u8], Cow<'a, [u8]>)> {
        let (method, rest) = self.request.split_at(memchr(b' ', self.request)?);
        let end = memmem::rfind(rest, b" HTTP/").unwrap_or(rest.len());
        Some((method, unescape(rest[..end].trim_ascii())))
    }

    pub fn referer(&self) -> Option<Cow<'a, [u8]>> {
        present(self.referer).map(unescape)
    }

    pub fn user_agent(&self) -> Cow<'a, [u8]> {
        unescape(self.user_agent)
    }

    /// The quoted field after the user agent, where nginx's stock `main` format has `X-Forwarded-For`.
    pub fn forwarded_for(&self) -> Option<&'a [u8]> {
        present(quoted(self.tail)?.0)
    }

    fn host_and_address(&self) -> (Option<&'a str>, &'a str) {
        let mut words = words(self.head);
        match (words.next(), words.next()) {
            (host, Some(address)) if address.parse::<IpAddr>().is_ok() => (host, address),
            (address, _) => (None, address.unwrap_or_default()),
        }
    }
}

fn words(text: &[u8]) -> impl Iterator<Item = &str> {
    text.split(|&byte| byte == b' ').filter(|word| !word.is_empty()).filter_map(|w| str::from_utf8(w).ok())
}

fn present(field: &[u8]) -> Option<&[u8]> {
    (!matches!(field, b"" | b"-")).then_some(field)
}

/// The quoted field that `text` starts with, still escaped, and what follows it.
fn quoted(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = text.trim_ascii_start().strip_prefix(b"\"")?;
    let mut at = 0;
    loop {
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some((&text[..at], &text[at + 1..]));
        }
        at += 2;
    }
}

/// Both servers write `\xHH`; Apache also writes `\"`, `\\` and `\t`.
fn unescape(field: &[u8]) -> Cow<'_, [u8]> {
    if memchr(b'\\', field).is_none() {
        return Cow::Borrowed(field);
    }
    let hex = |digits: [u8; 2]| u8::from_str_radix(str::from_utf8(&digits).ok()?, 16).ok();
    let (mut plain, mut rest) = (Vec::with_capacity(field.len()), field);
    loop {
        let (byte, after) = match rest {
            [b'\\', b'x', high, low, after @ ..] => (hex([*high, *low]).unwrap_or(b'?'), after),
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
            [] => return Cow::Owned(plain),
        };
        plain.push(byte);
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_stock_formats_of_both_servers_are_read() {
        let middle = r#""GET /a?b HTTP/2.0" 200 512 "-" "Bot/1""#;
        for (text, host, forwarded) in [
            (format!("192.0.2.1 - - [02/Jan/2027:10:00:00 +0000] {middle}"), None, None),
            (format!("192.0.2.1 - a [b] c [02/Jan/2027:05:00:00 -0500] {middle} \"-\"\r\n"), None, None),
            (
                format!("::ffff:192.0.2.1 - - [2027-01-02T11:00:00+01:00] {middle} 85 0.002 [app] []"),
                None,
                None,
            ),
            (
                format!("a.example:443 192.0.2.1 - - [02/Jan/2027:10:00:00 +0000] {middle} \"198.51.100.1\""),
                Some("a.example:443"),
                Some(&b"198.51.100.1"[..]),
            ),
        ] {
            let line = Line::parse(text.as_bytes()).unwrap();
            assert_eq!((line.host(), line.forwarded_for()), (host, forwarded), "{text}");
            assert_eq!(line.address(), Some([192, 0, 2, 1].into()), "{text}");
            assert_eq!(line.time(), "2027-01-02T10:00:00Z".parse().ok(), "{text}");
            assert_eq!(line.request(), Some((&b"GET"[..], b"/a?b".into())), "{text}");
            assert_eq!((line.bytes_sent, line.referer(), &*line.user_agent()), (512, None, &b"Bot/1"[..]));
        }
    }

    #[test]
    fn escaped_quotes_do_not_end_a_field() {
        let text = br#"host.example - - [x] "GET /\x22\xC3\xA9 HTTP/1.1" 304 - "a\" \"GPTBot\\" "b\"\tc""#;
        let line = Line::parse(text).unwrap();
        assert_eq!(line.request().unwrap().1, "/\"é".as_bytes());
        assert_eq!(line.referer().unwrap(), &br#"a" "GPTBot\"#[..]);
        assert_eq!(line.user_agent(), &b"b\"\tc"[..]);
        assert_eq!((line.address(), line.time(), line.bytes_sent), (None, None, 0));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn what_a_client_sent_comes_back_whole(fields in prop::array::uniform3(r#"/([\\"\[\] é]|x22|200){0,12}x"#)) {
            let [target, referer, user_agent] = fields.each_ref().map(|field| {
                field.as_bytes().escape_ascii().to_string()
            });
            let text = format!(r#"::1 - {referer} [x] "GET {target} HTTP/1.1" 200 1 "{referer}" "{user_agent}""#);
            let line = Line::parse(text.as_bytes()).unwrap();
            let read = [line.request().unwrap().1, line.referer().unwrap(), line.user_agent()];
            prop_assert_eq!(read.map(|field| String::from_utf8(field.into()).unwrap()), fields);
            prop_assert!((0..text.len()).all(|cut| Line::parse(&text.as_bytes()[..cut]).is_none()));
        }
    }
}
