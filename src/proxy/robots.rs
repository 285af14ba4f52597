//! The origin's `robots.txt`, with the site's signals and refusals added.

use bytes::{Bytes, BytesMut};
use http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_TYPE, IF_MODIFIED_SINCE, IF_NONE_MATCH, RANGE};
use http::{HeaderValue, Method, Response, StatusCode};

use super::downstream::Downstream;
use super::exchange::Exchange;
use super::failure::Failure;
use super::request::Context;
use crate::discovery::RobotsAddition;
use crate::page::{self, Coding};
use crate::pipeline::PageRequest;

/// What to add, if this is a request for the file and the site adds to it.
pub fn addition<'a>(context: &Context<'a>, client: &Downstream) -> Option<&'a RobotsAddition> {
    let (addition, head) = (context.arrival.site.config.robots.as_ref()?, client.head());
    (head.uri == "/robots.txt" && matches!(head.method, Method::GET | Method::HEAD)).then_some(addition)
}

pub async fn forward(
    context: &Context<'_>,
    client: &mut Downstream,
    addition: &RobotsAddition,
) -> Result<(), Failure> {
    let identity = Some(HeaderValue::from_static("identity"));
    let changes =
        [(ACCEPT_ENCODING, identity), (RANGE, None), (IF_NONE_MATCH, None), (IF_MODIFIED_SINCE, None)];
    let (mut exchange, head) = Exchange::start(context, client, &changes, None).await?;
    // Sites that answer every path with their home page have no such file either.
    let is_page =
        head.headers.get(CONTENT_TYPE).and_then(|label| label.to_str().ok()).is_some_and(page::is_html);
    let mut text = BytesMut::new();
    match head.status {
        StatusCode::NOT_FOUND | StatusCode::GONE => {}
        StatusCode::OK if PageRequest::coding(&head.headers) == Some(Coding::Identity) => {
            while !exchange.read(client, &mut text).await? {
                if text.len() > MAX_BYTES {
                    return exchange.relay(client, head, text).await;
                }
            }
            exchange.finish().await;
            if is_page && text.trim_ascii_start().starts_with(b"<") {
                text.clear();
            }
        }
        _ => return exchange.relay(client, head, text).await,
    }
    let mut response = Response::new(addition.amend(&text));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public, max-age=300"));
    if client.head().method == Method::HEAD {
        // The origin sent no text, so the length is unknown.
        client.begin(Box::new(response.into_parts().0.into())).await?;
        return client.send(Bytes::new(), true).await;
    }
    client.answer(response).await
}

/// Crawlers need read no more than 500 KiB.
const MAX_BYTES: usize = 512 << 10;
