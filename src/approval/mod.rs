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
use crate::store::{Approval, ApprovalId, Approvals, Choice};

/// Where the pages are, below the site's address.
pub const PATH: &str = "/.doorward/approve/";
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
    pub site: &'a str,
    pub approver: Approver,
    /// The site's public address, without a trailing slash.
    pub base_url: &'a str,
}

pub fn serves(path: &str) -> bool {
    path.starts_with(PATH)
}

/// The `approval_url` of a refusal.
pub fn url(base_url: &str, id: &ApprovalId) -> String {
    format!("{base_url}{PATH}{id}")
}

/// Serves the page on a site.
pub async fn handle(
    request: Request<Bytes>,
    desk: ApprovalSite<'_>,
    is_agent: bool,
    now: Timestamp,
) -> Response<Bytes> {
    if is_agent {
        return view::notice(Notice::NotForAgents);
    }
    let viewer = match desk.approver {
        Approver::Visitor => Viewer::Visitor,
        Approver::Operator => Viewer::Onlooker,
    };
    let approval = look_up(&request, desk.approvals, now).await.filter(|approval| approval.site == desk.site);
    serve(&request, desk.approvals, approval, viewer, Some(desk.base_url), now).await
}

/// Serves the page to the operator, for any site. The last segment of the path is the approval's id.
pub async fn review(request: Request<Bytes>, approvals: &Approvals, now: Timestamp) -> Response<Bytes> {
    let approval = look_up(&request, approvals, now).await;
    serve(&request, approvals, approval, Viewer::Operator, None, now).await
}

async fn look_up(request: &Request<Bytes>, approvals: &Approvals, now: Timestamp) -> Option<Approval> {
    approvals.get(&request.uri().path().rsplit('/').next()?.parse().ok()?, now).await
}

async fn serve(
    request: &Request<Bytes>,
    approvals: &Approvals,
    approval: Option<Approval>,
    viewer: Viewer,
    base_url: Option<&str>,
    now: Timestamp,
) -> Response<Bytes> {
    let Some(approval) = approval else { return view::notice(Notice::Unknown) };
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
        Some(decided) => {
            let (site, agent) = (decided.site.as_str(), decided.agent.as_str());
            tracing::info!(site, agent, decision = decided.state(now).name(), by = ?viewer, "approval decided");
            view::approval(StatusCode::OK, &decided, viewer, now)
        }
        None => {
            let current = approvals.get(&approval.id, now).await.unwrap_or(approval);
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
