//! Endpoints that the files promise, but at which nothing answers.

use std::collections::HashSet;

use http::header::ALLOW;
use http::{Method, StatusCode};
use url::Url;

use super::finding::FindingKind;
use super::report::Scan;
use super::subject::ScanSubject;
use crate::audit::site::{AskAs, SiteClient};
use crate::audit::words::counted;
use crate::diagnostic::{Diagnostic, quote};
use crate::page::looks_like_action;

pub async fn check(subject: &ScanSubject<'_>, scan: &mut Scan) {
    let (mut seen, mut unchecked) = (HashSet::new(), 0);
    for file in subject.files {
        let source = &file.report.file;
        for endpoint in file.document.iter().flat_map(|document| document.endpoints()) {
            let Some(url) = subject.resolve(&endpoint.url) else { continue };
            if !seen.insert((endpoint.role, url.clone())) {
                continue;
            }
            let name = format!("the {} {}", endpoint.role, quote(&endpoint.url));
            if seen.len() > MAX_ENDPOINTS {
                unchecked += 1;
            } else if endpoint.url.contains('{') || looks_like_action(&url) {
                scan.skipped(format!("{name} was not tried: it has a placeholder, or looks like an action"));
            } else if !subject.client.may_contact(&url) {
                scan.skipped(format!("{name} was not tried: it is on another host"));
            } else if let Some(why) = why_dead(subject.client, &url).await {
                let place = || source.text.find(&endpoint.url).map(|start| start..start + endpoint.url.len());
                let error = Diagnostic::error(format!("{name} is dead: {why}"))
                    .help("correct the URL, or drop the entry");
                scan.add(
                    FindingKind::DeadEndpoint,
                    source,
                    vec![Diagnostic { span: endpoint.span.clone().or_else(place), ..error }],
                );
            }
        }
    }
    if unchecked > 0 {
        scan.skipped(format!(
            "{} went untried, past the first {MAX_ENDPOINTS}",
            counted(unchecked, "endpoint")
        ));
    }
}

/// Asking for a login, another method or parameters is a sign of life.
async fn why_dead(client: &SiteClient, url: &Url) -> Option<String> {
    let mut answer = match client.send(Method::GET, url, AskAs::Person).await {
        Ok(answer) => answer,
        Err(cause) => return Some(cause.to_string()),
    };
    if answer.redirect().is_some() {
        answer = client.follow(url, AskAs::Person).await.ok()?;
    }
    let nowhere = url.join("/doorward-scan/no-such-path").ok()?;
    let allowed = async |url| {
        Some(client.send(Method::OPTIONS, url, AskAs::Person).await.ok()?.header(ALLOW).to_owned())
    };
    match answer.status {
        // Some frameworks answer 404 to a GET of a path that only takes a POST.
        StatusCode::NOT_FOUND => {
            let own = allowed(url).await.filter(|methods| !methods.is_empty());
            (own.is_none() || own == allowed(&nowhere).await).then(|| format!("it answers {}", answer.status))
        }
        status
            if status == StatusCode::GONE
                || status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED =>
        {
            Some(format!("it answers {status}"))
        }
        _ if answer.is_page() && url.path() != "/" => {
            let elsewhere = client.send(Method::GET, &nowhere, AskAs::Person).await.ok()?;
            (elsewhere.is_page() && elsewhere.body == answer.body)
                .then(|| "it answers with the page that any unknown path gets".to_owned())
        }
        _ => None,
    }
}

const MAX_ENDPOINTS: usize = 200;
