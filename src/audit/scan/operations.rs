//! Operations that the flows of `agents.json` name, and that their API lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::FindingKind;
use super::report::Scan;
use super::subject::ScanSubject;
use crate::audit::site::text_at;
use crate::diagnostic::{Diagnostic, Source, closest, quote};
use crate::discovery::{AgentsJson, OpenApi};

pub async fn check(subject: &ScanSubject<'_>, agents: &AgentsJson, file: &Source, scan: &mut Scan) {
    let mut by_source = BTreeMap::<_, Vec<_>>::new();
    for operation in &agents.operations {
        by_source.entry(&operation.source).or_default().push(operation);
    }
    if by_source.len() > MAX_SOURCES {
        scan.skipped(format!("the operations of only {MAX_SOURCES} OpenAPI sources were checked"));
    }
    for (source, named) in by_source.into_iter().take(MAX_SOURCES) {
        let name = quote(source);
        // The check of endpoints speaks of a source that is dead or on another host.
        let Some(url) = subject.resolve(source).filter(|url| subject.client.may_contact(url)) else {
            continue;
        };
        let api = match text_at(subject.client, &url).await.map(|text| text.as_deref().map(OpenApi::parse)) {
            Ok(Some(Ok(api))) => api,
            Ok(None) => continue,
            Ok(Some(Err(cause))) => {
                let error = Diagnostic::error(format!("the source {name} is no OpenAPI document: {cause}"));
                scan.add(FindingKind::BrokenFlow, file, vec![error.at(named[0].span.clone())]);
                continue;
            }
            Err(cause) => {
                scan.failed(format!("the operations of {name} went unchecked: {cause}"));
                continue;
            }
        };
        let known: BTreeSet<_> = api.operations().filter_map(|operation| operation.id()).collect();
        let missing = named.into_iter().filter(|operation| !known.contains(operation.id.as_str()));
        let errors = missing.take(MAX_REPORTED).map(|operation| {
            let nearest = closest(&operation.id, known.iter().copied());
            let help = nearest.map(|nearest| format!("did you mean {}?", quote(nearest)));
            let message = format!("a flow calls {}, which {name} does not have", quote(&operation.id));
            Diagnostic { help, ..Diagnostic::error(message).at(operation.span.clone()) }
        });
        scan.add(FindingKind::BrokenFlow, file, errors.collect());
    }
}

const MAX_SOURCES: usize = 20;
const MAX_REPORTED: usize = 50;
