//! The combined log format, as nginx, Apache and doorward write it:
//!
//! ```text
//! [prefix] [host] address - user [02/Jan/2027:10:00:00 +0000] "GET / HTTP/1.1" 200 512 "referer" "user agent" ...
//! ```

use std::borrow::Cow;

use memchr::{memchr, memchr2};

use super::entry::{LogEntry, LogField, parse_address};

/// A line of the common format, which ends before the referer, is read too.
pub fn parse(line: &[u8]) -> Option<LogEntry<'_>> {
    // Quotes in the user name are escaped, so the first `] "` ends the time whatever the name holds.
    let time_end = memchr::memchr_iter(b'"', line).find(|&at| line[..at].ends_with(b"] "))? - 2;
    let time_start = memchr::memrchr(b'[', &line[..time_end])?;
    let (request, rest) = quoted(&line[time_end + 1..])?;
    let (numbers, rest) = rest.split_at(memchr(b'"', rest).unwrap_or(rest.len()));
    let (mut entry, mut numbers) = (LogEntry::default(), words(numbers));
    entry.set(LogField::Status, numbers.next().filter(|status| status.len() == 3)?.as_bytes());
    // Here `-` is a body of no bytes.
    entry
        .set(LogField::Bytes, numbers.next().map(|bytes| if bytes == "-" { "0" } else { bytes })?.as_bytes());
    entry.set(LogField::Time, &line[time_start + 1..time_end]);
    entry.set(LogField::Request, request);
    read_head(&line[..time_start], &mut entry);
    if !rest.is_empty() {
        let (referer, rest) = quoted(rest)?;
        let (user_agent, tail) = quoted(rest)?;
        entry.set(LogField::Referer, referer);
        entry.set(LogField::UserAgent, user_agent);
        read_tail(tail, &mut entry)?;
    }
    Some(entry)
}

/// The client is the first address with the unused `-` after it: a prefix may hold others, and so may the user name.
fn read_head<'a>(head: &'a [u8], entry: &mut LogEntry<'a>) {
    let (mut before, mut words) = (None, words(head).enumerate().peekable());
    while let Some((place, word)) = words.next() {
        // With no space between, `grep` puts a file's name in front, a terminal the end of a colour, and a
        // truncated log NULs.
        let tails = [word.split_once(':'), word.rsplit_once('m'), word.rsplit_once('\0')];
        let mut spellings = [word].into_iter().chain(tails.into_iter().flatten().map(|(_, tail)| tail));
        let is_client = words.peek().is_some_and(|(_, next)| *next == "-");
        if let Some(client) = spellings.find(|address| is_client && parse_address(address).is_some()) {
            entry.set(LogField::Client, client.as_bytes());
            let host = before.filter(|host: &&str| is_host(host) && (place == 1 || host.contains('.')));
            return entry.set(LogField::Host, host.unwrap_or_default().as_bytes());
        }
        before = Some(word);
    }
}

fn is_host(word: &str) -> bool {
    let (name, port) = word.split_once(':').unwrap_or((word, "80"));
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
        && port.parse::<u16>().is_ok()
}

/// nginx's stock `"X-Forwarded-For"`, the fixed fields of ingress-nginx, and any `name=value`.
fn read_tail<'a>(mut tail: &'a [u8], entry: &mut LogEntry<'a>) -> Option<()> {
    // Servers escape a carriage return, so this is several lines that were saved with the wrong endings.
    if tail.contains(&b'\r') {
        return None;
    }
    if let Some((forwarded_for, rest)) = quoted(tail) {
        entry.set(LogField::ForwardedFor, forwarded_for);
        tail = rest;
    }
    if words(tail).nth(2).is_some_and(|service| service.starts_with('[')) {
        entry.set(LogField::OriginSeconds, words(tail).nth(6).unwrap_or_default().as_bytes());
    }
    while let Some(equals) = memchr(b'=', tail) {
        let (name, rest) = (words(&tail[..equals]).last().unwrap_or_default(), &tail[equals + 1..]);
        let (bare, after) = rest.split_at(memchr(b' ', rest).unwrap_or(rest.len()));
        let value;
        (value, tail) = quoted(rest).filter(|_| !bare.is_empty()).unwrap_or((bare.into(), after));
        entry.set_named(name, || value);
    }
    Some(())
}

fn words(text: &[u8]) -> impl Iterator<Item = &str> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).filter_map(|w| str::from_utf8(w).ok())
}

/// The quoted field that `text` starts with, and what follows it.
pub fn quoted(text: &[u8]) -> Option<(Cow<'_, [u8]>, &[u8])> {
    let text = text.trim_ascii_start().strip_prefix(b"\"")?;
    let mut at = 0;
    loop {
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some((unescape(&text[..at]), &text[at + 1..]));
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
    fn the_client_and_the_host_are_told_from_any_prefix() {
        for (head, host) in [
            ("192.0.2.1 - -", None),
            ("192.0.2.1:50312 - 10.0.0.9 - a [b] c", None),
            ("[::ffff:192.0.2.1]:443 - -", None),
            ("a.example:443 192.0.2.1 - -", Some("a.example:443")),
            ("web-1  | 192.0.2.1 - -", None),
            ("web-1  | a.example 192.0.2.1 - -", Some("a.example")),
            ("Jan  2 10:00:00 10.0.0.5 nginx[7]: 192.0.2.1 - -", None),
            ("<14>1 2027-01-02T10:00:00Z 10.0.0.5 nginx - - - 192.0.2.1 - -", None),
            ("2027-01-02T10:00:00.1Z stdout F 192.0.2.1 - -", None),
            ("2027-01-02T10:00:00.1Z 192.0.2.1 - -", None),
            ("[pod/web-5d/nginx] 192.0.2.1 - -", None),
            ("access.log.1:192.0.2.1 - -", None),
            ("\x1b[36mweb-1  | \x1b[0m192.0.2.1 - -", None),
            ("\0\0\x00192.0.2.1 - -", None),
        ] {
            let line =
                format!(r#"{head} [02/Jan/2027:05:00:00 -0500] "GET /a?b HTTP/2.0" 200 512 "-" "Bot/1""#);
            let entry = parse(line.as_bytes()).unwrap();
            assert_eq!((entry.address(), entry.host()), (Some([192, 0, 2, 1].into()), host), "{head}");
            assert_eq!(entry.time(), "2027-01-02T10:00:00Z".parse().ok(), "{head}");
        }
    }

    #[test]
    fn the_origins_time_is_found_after_the_user_agent() {
        for (tail, milliseconds) in [
            (r#""198.51.100.1" rt=0.9 urt="0.25, 0.5" x= y="origin_time=7""#, Some(750)),
            ("85 0.9 [default-web-80] [] 10.1.0.7:80 512 0.25 200 a1b2", Some(250)),
            ("duration=0.012 verdict=denied", None),
        ] {
            let line = format!(r#"::1 - - [x] "GET / HTTP/1.1" 200 - "-" "a" {tail}"#);
            assert_eq!(
                parse(line.as_bytes()).unwrap().origin_time().map(|time| time.as_millis()),
                milliseconds
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn what_a_client_sent_comes_back_whole(fields in prop::array::uniform3(r#"/([\\"\[\] é\t]|x22|200){0,12}x"#)) {
            let [target, referer, user_agent] = fields.each_ref().map(|field| {
                field.as_bytes().escape_ascii().to_string()
            });
            let text = format!(r#"::1 - {referer} [x] "GET {target} HTTP/1.1" 200 1 "{referer}" "{user_agent}""#);
            let entry = parse(text.as_bytes()).unwrap();
            let target = entry.request().unwrap().1;
            let read = [Some(&*target), entry.bytes(LogField::Referer), entry.bytes(LogField::UserAgent)];
            prop_assert_eq!(read.map(|field| String::from_utf8(field.unwrap().into()).unwrap()), fields);
            let cut = (0..text.len()).filter_map(|cut| parse(&text.as_bytes()[..cut]));
            prop_assert!(cut.into_iter().all(|entry| entry.bytes(LogField::UserAgent).is_none()));
        }
    }
}
