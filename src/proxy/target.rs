//! Request targets that other servers take and Pingora's types cannot hold: those with a raw `<`, `>`,
//! `"` or backtick, or with bytes that are not UTF-8.
//!
//! Pingora's sessions, and so the gate, get such a target percent-encoded. The origin gets it as it came.

use std::ops::Range;

use bytes::{Bytes, BytesMut};
use http::Uri;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use pingora::protocols::Stream;
use tokio::io::AsyncReadExt;

/// Reads until `head` holds a request line. If its path and query had to be encoded, returns them as they were.
///
/// A stream that ends or fails first is left for the session to find so.
pub async fn read_request_line(stream: &mut Stream, head: &mut BytesMut) -> Option<Bytes> {
    let (mut start, mut searched) = (0, 0);
    loop {
        // Blank lines before a request stay, for the session to judge.
        start += head[start..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        searched = searched.max(start);
        // Any control ends the search, so that what is not HTTP is turned away at once.
        if let Some(length) = head[searched..].iter().position(u8::is_ascii_control) {
            return encode_target(head, start..searched + length);
        }
        searched = head.len();
        stream.read_buf(head).await.ok().filter(|&read| read > 0)?;
    }
}

fn encode_target(head: &mut BytesMut, line: Range<usize>) -> Option<Bytes> {
    let (blank, rest, line) = (head.get(..line.start)?, head.get(line.end..)?, head.get(line)?);
    if !line.iter().any(|byte| matches!(byte, b'"' | b'<' | b'>' | b'`' | 0x80..)) {
        return None;
    }
    let words: Vec<_> = line.split(|&byte| byte == b' ').collect();
    let &[method, target, version @ (b"HTTP/1.0" | b"HTTP/1.1")] = &words[..] else { return None };
    if Uri::try_from(target).is_ok() {
        return None;
    }
    let sent = target.split(|&byte| byte == b'#').next().filter(|sent| sent.starts_with(b"/"));
    let verbatim = sent.map(Bytes::copy_from_slice);
    *head =
        Bytes::from([blank, method, b" ", encoded(target).as_bytes(), b" ", version, rest].concat()).into();
    verbatim
}

pub fn encoded(target: &[u8]) -> String {
    percent_encode(target, UNPARSABLE).to_string()
}

const UNPARSABLE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

#[cfg(test)]
mod tests {
    use pingora::http::RequestHeader;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn what_is_forwarded_is_what_was_judged(
            path in prop::collection::vec(select(&b"aaaa//..??%<>\"`#\xff\xc3\xa9 \t\r\n\x7f"[..]), 0..10),
        ) {
            let mut head = BytesMut::from(&[b"GET /", &path[..], b" HTTP/1.1\r\nHost: a\r\n\r\nrest"].concat()[..]);
            let (before, line_length) = (head.clone(), head.iter().position(u8::is_ascii_control).unwrap());
            let Some(verbatim) = encode_target(&mut head, 0..line_length) else {
                prop_assert_eq!(head, before);
                return Ok(());
            };
            let mut headers = [httparse::EMPTY_HEADER; 1];
            let mut parsed = httparse::Request::new(&mut headers);
            let length = parsed.parse(&head).unwrap().unwrap();
            let judged = RequestHeader::build("GET", parsed.path.unwrap().as_bytes(), None).unwrap();

            prop_assert_eq!(judged.raw_path(), encoded(&verbatim).into_bytes());
            prop_assert!(!verbatim.iter().any(|&byte| byte == b' ' || byte.is_ascii_control()));
            prop_assert_eq!(&head[length..], b"rest");
        }
    }
}
