//! An origin's response means the same however it is split, and what is passed on of it is valid HTTP.

#![no_main]

use bytes::{Bytes, BytesMut};
use doorward::http1::{HeadSearch, ResponseHead};

libfuzzer_sys::fuzz_target!(|response: &[u8]| {
    assert_eq!(read(response, 1), read(response, response.len().max(1)));
});

fn read(response: &[u8], step: usize) -> Option<(usize, BytesMut, bool)> {
    let mut search = HeadSearch::default();
    let mut arrivals = (1..=response.len().div_ceil(step)).map(|n| &response[..response.len().min(n * step)]);
    let length = arrivals.find_map(|received| search.length(received).transpose())?.ok()?;
    let head = ResponseHead::parse(Bytes::copy_from_slice(&response[..length])).ok()?;
    assert!(!head.reason().is_some_and(|reason| reason.contains(['\r', '\n'])));
    let valid =
        head.fields().filter(|(name, _)| name.len() >= 1 << 16 || http::HeaderName::from_bytes(name).is_ok());
    assert_eq!(valid.count(), head.field_count());

    let (mut decoder, mut body) = (head.framing().ok()?, BytesMut::new());
    for piece in response[length..].chunks(step) {
        decoder.decode(piece, &mut body).ok()?;
    }
    Some((length, body, decoder.is_done()))
}
