//! Reading a page on an agent's behalf, through the same steps as its own request would take.

use std::ops::ControlFlow;

use anyhow::anyhow;
use bytes::Bytes;
use http::header::{ACCEPT_LANGUAGE, AUTHORIZATION, COOKIE, HOST, USER_AGENT};
use http::request::Parts;
use http::{HeaderMap, Response};
use jiff::Timestamp;
use url::Url;

use super::disposition::{Disposition, Fallback, OriginData, ResponseStart, disposition, fallback};
use super::origin_client::{MAX_REDIRECTS, local_part, redirect_target};
use super::{
    AGENT_HEADER, Arrival, Next, Received, Reviewed, Site, TRUST_HEADER, VerdictMode, X_FORWARDED_FOR,
};
use crate::gate::{Body, Refusal};
use crate::identity::Agent;

/// A GET that doorward makes as an agent.
pub struct Fetch<'f> {
    pub agent: &'f Agent,
    pub mode: VerdictMode,
    /// Such as its cookies, or an `Accept` that asks for Markdown.
    pub headers: &'f HeaderMap,
}

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("{}", .0.reason.name())]
    Refused(Refusal),
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

impl Fetch<'_> {
    /// What the agent would get, and where from. Each redirect on the same host is judged and followed.
    pub async fn follow(&self, site: &Site, mut url: Url) -> Result<(Url, Response<Bytes>), FetchError> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.get(site, &url).await?;
            match redirect_target(&url, &response)? {
                Some(target) => url = target,
                None => return Ok((url, response)),
            }
        }
        Err(anyhow!("The origin redirects more than {MAX_REDIRECTS} times.").into())
    }

    /// What the agent would get at `url`.
    pub async fn get(&self, site: &Site, url: &Url) -> Result<Response<Bytes>, FetchError> {
        let (head, arrival) = (self.head(url)?, Arrival::on_behalf(site, self.agent, url, self.mode));
        let outcome = self.ask(&arrival, &head, url).await;
        if let Err(FetchError::Refused(refusal)) = &outcome {
            arrival.count_refused(&head, refusal);
        }
        outcome
    }

    async fn ask(
        &self,
        arrival: &Arrival<'_>,
        head: &Parts,
        url: &Url,
    ) -> Result<Response<Bytes>, FetchError> {
        let (origin, mut headers) = (arrival.site.origin()?, introduced(self.agent, self.headers.clone())?);
        let next = Received::new(arrival, head, Body::Absent, arrival.time).admit_by_what_is_known().await;
        let mut admitted = match next.map_err(FetchError::Refused)? {
            Next::Relay => return Ok(origin.get(url, headers, MAX_FETCHED_BYTES).await?),
            Next::Answer(_) | Next::Respond(_) => {
                return Err(anyhow!("This is one of doorward's own addresses.").into());
            }
            Next::Forward(admitted) => admitted,
        };
        admitted.wait_for_origin().await.map_err(FetchError::Refused)?;
        for (name, value) in admitted.changes() {
            match value {
                Some(value) => headers.insert(name, value),
                None => headers.remove(name),
            };
        }
        let response = origin.get(url, headers, MAX_FETCHED_BYTES).await?;
        let reviewed = admitted.review(response.status(), response.headers(), Timestamp::now()).await;
        Ok(agents_copy(arrival, reviewed.map_err(FetchError::Refused)?, response).await?)
    }

    fn head(&self, url: &Url) -> anyhow::Result<Parts> {
        let (mut head, ()) = http::Request::get(local_part(url)).body(())?.into_parts();
        head.headers = self.headers.clone();
        head.headers.insert(HOST, url.authority().try_into()?);
        Ok(head)
    }
}

/// The headers of a request that decide which page its sender is shown.
pub(super) fn credentials(head: &Parts) -> HeaderMap {
    let lines = head
        .headers
        .iter()
        .filter(|(name, _)| [COOKIE, AUTHORIZATION, USER_AGENT, ACCEPT_LANGUAGE].contains(name));
    lines.map(|(name, line)| (name.clone(), line.clone())).collect()
}

/// With what tells the origin who is asking.
pub(super) fn introduced(agent: &Agent, mut headers: HeaderMap) -> anyhow::Result<HeaderMap> {
    headers.insert(AGENT_HEADER.parse::<http::HeaderName>()?, (*agent.name).try_into()?);
    headers.insert(TRUST_HEADER.parse::<http::HeaderName>()?, agent.trust.name().try_into()?);
    if let Some(address) = agent.address {
        headers.insert(&X_FORWARDED_FOR, address.to_string().try_into()?);
    }
    Ok(headers)
}

async fn agents_copy(
    arrival: &Arrival<'_>,
    mut reviewed: Reviewed<'_>,
    response: Response<Bytes>,
) -> anyhow::Result<Response<Bytes>> {
    let (mut head, body) = response.into_parts();
    let whole = ResponseStart { status: head.status, headers: &head.headers, body: &body, has_ended: true };
    let origin_page = match disposition(reviewed.page(), whole) {
        Disposition::Relay | Disposition::Learn(_) => return Ok(Response::from_parts(head, body)),
        Disposition::Rewrite(origin_page) => origin_page,
        Disposition::Mask(data) => {
            return masked(arrival, reviewed, Response::from_parts(head, body), data).await;
        }
        Disposition::Amend(file) => return arrival.robots_txt(file.as_ref(), &body),
        Disposition::Describe
        | Disposition::Unchanged
        | Disposition::Truncate
        | Disposition::Undecided { .. } => {
            return Ok(Response::from_parts(head, Bytes::new()));
        }
        Disposition::Fail(cause) => anyhow::bail!("The origin sent {cause}."),
    };
    let outcome = loop {
        let (rewriter, request) = (arrival.policy.compiled.rewriter.clone(), reviewed.page().clone());
        let (origin_page, body) = (origin_page.clone(), body.clone());
        let rewrite = move || rewriter.rewrite(&request.options(&origin_page), &body).map(Into::into);
        let copy = tokio::task::spawn_blocking(rewrite).await?;
        if let ControlFlow::Break(outcome) = reviewed.accept(copy, Timestamp::now()).await {
            break outcome;
        }
    };
    match outcome {
        Ok(copy) => {
            reviewed.page().describe(&mut head.headers, Some(&copy));
            Ok(Response::from_parts(head, copy.body.clone()))
        }
        Err(error) if fallback(reviewed.page(), &error) == Fallback::Relay => {
            Ok(Response::from_parts(head, body))
        }
        Err(error) => Err(error.into()),
    }
}

async fn masked(
    arrival: &Arrival<'_>,
    mut reviewed: Reviewed<'_>,
    mut response: Response<Bytes>,
    data: OriginData,
) -> anyhow::Result<Response<Bytes>> {
    let Some(masking) = reviewed.prepare_to_mask(response.status(), response.headers(), data).await? else {
        return Box::pin(agents_copy(arrival, reviewed, response)).await;
    };
    let copy = loop {
        let (job, request, body) = (masking.clone(), reviewed.page().clone(), response.body().clone());
        let outcome = tokio::task::spawn_blocking(move || job.apply(&request, &body)).await?;
        if let ControlFlow::Break(outcome) = reviewed.accept_masked(&masking, outcome, Timestamp::now()).await
        {
            break outcome?;
        }
    };
    if copy.withheld {
        reviewed.page().describe(response.headers_mut(), Some(&copy));
        *response.body_mut() = copy.body.clone();
    }
    Ok(response)
}

const MAX_FETCHED_BYTES: usize = 4 << 20;
