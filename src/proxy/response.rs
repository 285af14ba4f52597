//! Carrying out the disposition of a response.

use bytes::{Bytes, BytesMut};
use http::Method;
use http::header::{CACHE_CONTROL, CONTENT_ENCODING, CONTENT_LENGTH};
use pingora::http::ResponseHeader;
use pingora::prelude::timeout;

use super::downstream::Downstream;
use super::exchange::Exchange;
use super::failure::{Failure, OriginFault};
use super::page_hold::PATIENCE;
use super::request::Context;
use super::{data, hop, page_copy};
use crate::header::has_body;
use crate::page::{AgentCopy, MAX_PAGE_BYTES};
use crate::pipeline::{Disposition, OriginPage, PageRequest, ResponseStart, Reviewed, Settled, disposition};
use crate::telemetry::PageWork;

/// The origin's response, as far as it has been read.
pub struct Response<'a> {
    pub exchange: Exchange<'a>,
    pub head: Box<ResponseHeader>,
    pub body: BytesMut,
}

pub async fn deliver(
    context: &Context<'_>,
    client: &mut Downstream,
    mut response: Response<'_>,
    reviewed: Reviewed<'_>,
) -> Result<(), Failure> {
    let mut disposition = response.disposition(reviewed.page(), false);
    if let Disposition::Undecided { likely_relayed } = disposition {
        let read = response.read_until_decided(client, reviewed.page());
        disposition = if likely_relayed {
            timeout(PATIENCE, read).await.unwrap_or(Ok(disposition))?
        } else {
            read.await?
        };
    }
    match disposition {
        Disposition::Relay => response.relay(client, reviewed).await,
        Disposition::Learn(page) => page_copy::observe(context, client, response, page, reviewed).await,
        Disposition::Rewrite(page) => page_copy::deliver(context, client, response, page, reviewed).await,
        Disposition::Mask(answer) => {
            Box::pin(data::deliver(context, client, response, answer, reviewed)).await
        }
        Disposition::Describe => {
            response.exchange.finish();
            let head = described(*response.head, reviewed.page(), None);
            send(client, head, Bytes::new(), reviewed.settle()).await
        }
        Disposition::Unchanged => {
            response.exchange.finish();
            let mut head = http::response::Parts::from(*response.head);
            reviewed.page().describe_unchanged(&mut head.headers);
            send(client, Box::new(head.into()), Bytes::new(), reviewed.settle()).await
        }
        Disposition::Truncate => response.truncate(client, reviewed).await,
        Disposition::Amend(file) => Box::pin(response.amend(context, client, file, reviewed)).await,
        Disposition::Undecided { .. } => response.relay_on_trust(context, client, reviewed).await,
        Disposition::Fail(cause) => Err(unrewritable(context, cause)),
    }
}

impl Response<'_> {
    pub async fn relay(mut self, client: &mut Downstream, reviewed: Reviewed<'_>) -> Result<(), Failure> {
        let settled = reviewed.settle();
        add_notices(&mut self.head, &settled);
        client.permits = settled.into_permits();
        self.exchange.relay(client, self.head, self.body).await
    }

    /// For what is said not to be a page and is slow to show it, such as a feed of events. Its head and blank
    /// keep-alive lines leave at once. If it then starts like a page after all, it is cut off.
    async fn relay_on_trust(
        mut self,
        context: &Context<'_>,
        client: &mut Downstream,
        reviewed: Reviewed<'_>,
    ) -> Result<(), Failure> {
        let (request, settled, mut head) = (reviewed.page().clone(), reviewed.settle(), self.head.clone());
        add_notices(&mut head, &settled);
        client.permits = settled.into_permits();
        client.begin(head).await?;
        let mut sent = 0;
        loop {
            let blank = self.body.len() - self.body.trim_ascii_start().len();
            if blank > sent {
                client.send(Bytes::copy_from_slice(&self.body[sent..blank]), false).await?;
                sent = blank;
            }
            let has_ended = self.exchange.read(client, &mut self.body).await?;
            match self.disposition(&request, has_ended) {
                Disposition::Undecided { .. } => {}
                Disposition::Relay => {
                    return self.exchange.relay_body(client, self.body.split_off(sent)).await;
                }
                _ => return Err(unrewritable(context, "a page under another label, too late to rewrite")),
            }
        }
    }

    async fn truncate(mut self, client: &mut Downstream, reviewed: Reviewed<'_>) -> Result<(), Failure> {
        self.exchange.finish();
        if has_body(self.head.status) {
            self.head.remove_header(&CONTENT_ENCODING);
            hop::set(&mut self.head, CONTENT_LENGTH, 0.into());
        }
        send(client, self.head, Bytes::new(), reviewed.settle()).await
    }

    async fn amend(
        mut self,
        context: &Context<'_>,
        client: &mut Downstream,
        file: Option<OriginPage>,
        reviewed: Reviewed<'_>,
    ) -> Result<(), Failure> {
        let mut reservation = context.worker.rewriting.pages.reserve();
        while file.is_some() && !self.exchange.read(client, &mut self.body).await? {
            if self.body.len() > MAX_PAGE_BYTES || !reservation.grow_to(self.body.len()) {
                return Err(unrewritable(context, "a robots.txt too large to hold"));
            }
        }
        self.exchange.finish();
        let amended = context.arrival.robots_txt(file.as_ref(), &self.body);
        let (mut head, body) = amended.map_err(|cause| unrewritable(context, cause))?.into_parts();
        // For a HEAD the origin sent no text, so the length is unknown.
        if client.head().method != Method::HEAD {
            head.headers.insert(CONTENT_LENGTH, body.len().into());
        }
        send(client, Box::new(head.into()), body, reviewed.settle()).await
    }

    async fn read_until_decided(
        &mut self,
        client: &mut Downstream,
        request: &PageRequest,
    ) -> Result<Disposition, Failure> {
        loop {
            let has_ended = self.exchange.read(client, &mut self.body).await?;
            match self.disposition(request, has_ended) {
                Disposition::Undecided { .. } => {}
                decided => return Ok(decided),
            }
        }
    }

    fn disposition(&self, request: &PageRequest, has_ended: bool) -> Disposition {
        let (status, headers) = (self.head.status, &self.head.headers);
        disposition(request, ResponseStart { status, headers, body: &self.body, has_ended })
    }
}

/// Sends a whole response.
pub async fn send(
    client: &mut Downstream,
    mut head: Box<ResponseHeader>,
    body: Bytes,
    settled: Settled<'_>,
) -> Result<(), Failure> {
    add_notices(&mut head, &settled);
    client.permits = settled.into_permits();
    client.begin(head).await?;
    client.send(body, true).await
}

/// The head of a copy, which is `None` while its length is unknown.
pub fn described(
    head: ResponseHeader,
    request: &PageRequest,
    copy: Option<&AgentCopy>,
) -> Box<ResponseHeader> {
    let mut parts = http::response::Parts::from(head);
    request.describe(&mut parts.headers, copy);
    Box::new(parts.into())
}

pub fn add_notices(head: &mut ResponseHeader, settled: &Settled<'_>) {
    for (name, value) in settled.notices() {
        if name == CACHE_CONTROL {
            head.remove_header(&name);
        }
        // Added to the origin's own limits and signals, which must not be loosened.
        let _ = head.append_header(name, value);
    }
}

pub fn unrewritable(context: &Context<'_>, cause: impl ToString) -> Failure {
    context.arrival.site.telemetry.page(PageWork::Failed);
    Failure::origin(OriginFault::Unrewritable, cause)
}
