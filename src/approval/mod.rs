//! The page on which a person approves or declines what an agent wants to send.
//!
//! Its address is the secret that finds an approval. Deciding takes a POST from the page itself,
//! by someone who is not an agent, or by the operator on the admin listener.

mod view;

use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, StatusCode, Uri, header};
use jiff::Timestamp;
use serde::Deserialize;

use self::view::{Notice, Viewer};
use crate::store::{Approval, Approvals, Choice, Unavailable};

/// Where the pages are, below the site's address.
pub const PATH: &str = "/.doorward/approve/";
/// Added to a page's address, it gives the approval's state, which the agent may ask for too.
const STATUS: &str = "/status";
/// More than the page's form ever sends. Callers of [`handle`] need read no further.
pub const MAX_BODY_BYTES: usize = 4096;

/// Who decides on a site's approvals.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Approver {
    /// Whoever the agent hands the link to.
    #[default]
    Visitor,
    /// Someone with access to the admin listener.
    Operator,
}

/// The site that a request for the page came to.
#[derive(Clone, Copy)]
pub struct ApprovalSite<'a> {
    pub approvals: &'a Approvals,
    pub name: &'a str,
    pub approver: Approver,
    /// The site's public address, without a trailing slash.
    pub base_url: &'a str,
}

pub fn serves(path: &str) -> bool {
    path.starts_with(PATH)
}

/// The `approval_url` of a refusal.
pub fn url(base_url: &str, id: &str) -> String {
    format!("{base_url}{PATH}{id}")
}

/// Serves the page on a site.
pub async fn handle(
    request: Request<Bytes>,
    site: ApprovalSite<'_>,
    is_agent: bool,
    now: Timestamp,
) -> Response<Bytes> {
    let status_of = request.uri().path().strip_suffix(STATUS);
    if is_agent && status_of.is_none() {
        return view::notice(Notice::NotForAgents);
    }
    let found = look_up(status_of.unwrap_or(request.uri().path()), site.approvals, now).await;
    let found = found.map(|found| found.filter(|approval| approval.site == site.name));
    if status_of.is_some() {
        return view::status(found, now);
    }
    let viewer = match site.approver {
        Approver::Visitor => Viewer::Visitor,
        Approver::Operator => Viewer::Onlooker,
    };
    serve(&request, site.approvals, found, viewer, Some(site.base_url), now).await
}

/// Serves the page to the operator, for any site. The last segment of the path is the approval's id.
pub async fn review(request: Request<Bytes>, approvals: &Approvals, now: Timestamp) -> Response<Bytes> {
    let approval = look_up(request.uri().path(), approvals, now).await;
    serve(&request, approvals, approval, Viewer::Operator, None, now).await
}

async fn look_up(path: &str, approvals: &Approvals, now: Timestamp) -> Found {
    let Some(id) = path.rsplit('/').next().and_then(|id| id.parse().ok()) else { return Ok(None) };
    approvals.get(&id, now).await
}

type Found = Result<Option<Approval>, Unavailable>;

async fn serve(
    request: &Request<Bytes>,
    approvals: &Approvals,
    found: Found,
    viewer: Viewer,
    base_url: Option<&str>,
    now: Timestamp,
) -> Response<Bytes> {
    let approval = match found {
        Ok(Some(approval)) => approval,
        Ok(None) => return view::notice(Notice::Unknown),
        Err(Unavailable) => return view::notice(Notice::Unavailable),
    };
    match *request.method() {
        Method::GET | Method::HEAD => return view::approval(StatusCode::OK, &approval, viewer, now),
        Method::POST => {}
        _ => return view::notice(Notice::WrongMethod),
    }
    if viewer == Viewer::Onlooker {
        return view::approval(StatusCode::FORBIDDEN, &approval, viewer, now);
    }
    let field =
        |name: &str| form_urlencoded::parse(request.body()).find(|(key, _)| key == name).map(|pair| pair.1);
    // Hashes compare in constant time.
    let has_token = field("token")
        .is_some_and(|token| blake3::hash(token.as_bytes()) == blake3::hash(approval.form_token.as_bytes()));
    if !has_token || !is_same_origin(request.headers(), request.uri(), base_url) {
        return view::notice(Notice::NotFromThePage);
    }
    let choice = match field("decision").as_deref() {
        Some("approve") => Choice::Approve,
        Some("decline") => Choice::Decline,
        _ => return view::approval(StatusCode::BAD_REQUEST, &approval, viewer, now),
    };
    match approvals.decide(&approval.id, choice, now).await {
        Ok(Some(decided)) => {
            let (site, agent) = (decided.site.as_str(), decided.agent.as_str());
            tracing::info!(site, agent, decision = decided.state(now).name(), by = ?viewer, "approval decided");
            view::approval(StatusCode::OK, &decided, viewer, now)
        }
        Err(Unavailable) => view::notice(Notice::Unavailable),
        Ok(None) => {
            let current = approvals.get(&approval.id, now).await.ok().flatten().unwrap_or(approval);
            view::approval(StatusCode::CONFLICT, &current, viewer, now)
        }
    }
}

/// Whether no browser says that another origin sent this request. Browsers send `Sec-Fetch-Site`
/// only to secure origins, and `Origin` to all. `base_url` is a public address to accept besides the Host.
pub fn is_same_origin(headers: &HeaderMap, uri: &Uri, base_url: Option<&str>) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site == "same-origin" || site == "none";
    }
    let Some(origin) = headers.get(header::ORIGIN) else { return true };
    let authority_of = |url: &str| {
        let url = url.parse::<Uri>().ok()?;
        url.scheme().and(url.authority()).cloned()
    };
    let host = headers.get(header::HOST).and_then(|host| host.as_bytes().try_into().ok());
    let origin = origin.to_str().ok().and_then(authority_of);
    origin.is_some() && [uri.authority().cloned(), host, base_url.and_then(authority_of)].contains(&origin)
}
