use bytes::{Bytes, BytesMut};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// The status, fields, body and surplus of a response that arrives `step` bytes at a time.
fn read(response: &[u8], step: usize) -> Result<String, Malformed> {
    let mut search = HeadSearch::default();
    let mut arrivals = (1..=response.len().div_ceil(step)).map(|n| &response[..response.len().min(n * step)]);
    let length = arrivals.find_map(|received| search.length(received).transpose());
    let (head, rest) = response.split_at(length.unwrap_or(Err(Malformed("no end")))?);
    let head = ResponseHead::parse(Bytes::copy_from_slice(head))?;
    let (mut decoder, mut body, mut surplus) = (head.framing()?, BytesMut::new(), Vec::new());
    for piece in rest.chunks(step) {
        surplus.extend(decoder.decode(piece, &mut body)?);
    }
    decoder.close()?;
    let fields: Vec<_> = (head.fields().filter(|(name, _)| name.starts_with(b"X")))
        .map(|(name, value)| format!("{}={}", name.escape_ascii(), value.as_bytes().escape_ascii()))
        .collect();
    let (body, surplus): (_, Vec<u8>) = (body.escape_ascii(), surplus);
    Ok(format!("{}|{}|{body}|{}", head.status.as_u16(), fields.join(","), surplus.escape_ascii()))
}

#[test]
fn what_browsers_read_is_read() {
    for (response, meaning) in [
        ("HTTP/1.1 200 OK\r\nX: 1\r\nContent-Length: 2\r\n\r\nhi!", "200|X=1|hi|!"),
        ("\r\nhttp/2  404\n\nhi", "404||hi|"),
        (
            "HTTP/1.1 200\r\nX1 : a\r\n\tb\r\nX 2: c\r\n d\r\nXno colon\r\nX3:\x01e\r\n\r\n",
            "200|X1=a   b,X3=e||",
        ),
        ("HTTP/1.1 200\r\nContent-Length: -1\r\nTransfer-Encoding: identity\r\n\r\nhi", "200||hi|"),
        (
            "HTTP/1.1 200\nTransfer-Encoding: Chunked, chunked\n\n1 \nh\n01;a=b\r\ni\r\n0\nA: b\n\n!",
            "200||hi|!",
        ),
    ] {
        assert_eq!(read(response.as_bytes(), 1).as_deref(), Ok(meaning), "{response:?}");
    }
}

#[test]
fn what_has_no_certain_meaning_is_not() {
    let chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
    for response in [
        "<html>HTTP/1.1 200 OK\r\n\r\n".to_owned(),
        "HTTP/1.1 OK\r\n\r\n".to_owned(),
        "HTTP/1.1 200 OK\r\nContent-Length: 1, 2\r\n\r\nhi".to_owned(),
        "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nhi".to_owned(),
        format!("HTTP/1.1 200 OK\r\n{}\r\n", "X:\n".repeat(10_001)),
        format!("HTTP/1.1 200 OK\r\nX: {}\r\n\r\n", "x".repeat(256 << 10)),
        format!("{chunked}1\r\nhi\r\n0\r\n\r\n"),
        format!("{chunked}0x2\r\nhi\r\n0\r\n\r\n"),
        format!("{chunked}10000000000000002\r\nhi\r\n0\r\n\r\n"),
        format!("{chunked}2\r\nhi\r\n"),
    ] {
        assert!(read(response.as_bytes(), 1000).is_err(), "{response:.80}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_meaning_does_not_depend_on_how_the_bytes_arrive(
        head in prop::collection::vec(select(&["\r\n", "\n", "\r", " ", "X", ":", "\0", "\nTransfer-Encoding: chunked\n", "\nContent-Length: 2\n"][..]), 0..8),
        body in prop::collection::vec(select(&["\r\n", "\n", "0", "1", ";", "x", "1\r\na\r\n", "0\r\n\r\n"][..]), 0..6),
        step in 1..9_usize,
    ) {
        let response = format!("HTTP/1.1 200 OK{}\r\n\r\n{}", head.concat(), body.concat());
        prop_assert_eq!(read(response.as_bytes(), step), read(response.as_bytes(), response.len()));
    }
}
