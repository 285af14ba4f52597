//! An answer that is data: held whole, and sent with what the policy withholds masked.

use std::ops::ControlFlow;

use http::header::ETAG;
use jiff::Timestamp;

use super::downstream::Downstream;
use super::failure::Failure;
use super::request::Context;
use super::response::{self, Response, unrewritable};
use crate::page::MAX_PAGE_BYTES;
use crate::pipeline::{OriginData, Reviewed};

pub async fn deliver(
    context: &Context<'_>,
    client: &mut Downstream,
    mut response: Response<'_>,
    data: OriginData,
    mut reviewed: Reviewed<'_>,
) -> Result<(), Failure> {
    let masking = reviewed.prepare_to_mask(response.head.status, &response.head.headers, data).await;
    let Some(masking) = masking.map_err(|cause| unrewritable(context, format!("{cause:#}")))? else {
        return Box::pin(response::deliver(context, client, response, reviewed)).await;
    };
    let rewriting = &context.worker.rewriting;
    let mut reservation = rewriting.pages.reserve();
    loop {
        let has_ended = response.exchange.read(client, &mut response.body).await?;
        if response.body.len() > MAX_PAGE_BYTES {
            return Err(unrewritable(context, "data too large to hold"));
        } else if !reservation
            .wait_to_grow(response.body.len() + masking.weight(), super::rewriting::MAX_WAIT)
            .await
        {
            return Err(Failure::Busy);
        } else if has_ended {
            break;
        }
    }
    let body = std::mem::take(&mut response.body).freeze();
    let outcome = loop {
        let (job, request, body) = (masking.clone(), reviewed.page().clone(), body.clone());
        let outcome = rewriting.run(&reservation, move || job.apply(&request, &body)).await?;
        if let ControlFlow::Break(outcome) = reviewed.accept_masked(&masking, outcome, Timestamp::now()).await
        {
            break outcome;
        }
    };
    let copy = outcome.map_err(|cause| unrewritable(context, cause))?;
    if !copy.withheld {
        response.body = body.into();
        return response.relay(client, reviewed).await;
    }
    response.exchange.finish();
    // The mask follows the page, which can change while the data does not.
    let mut head = response::described(*response.head, reviewed.page(), Some(&copy));
    head.remove_header(&ETAG);
    response::send(client, head, copy.body.clone(), reviewed.settle()).await
}
