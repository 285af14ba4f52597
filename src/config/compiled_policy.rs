//! One policy as a site applies and publishes it.

use std::path::Path;
use std::sync::Arc;

use http::HeaderValue;

use crate::diagnostic::{Report, Source};
use crate::discovery::{Discovery, DiscoveryFile, Published};
use crate::gate::{self, Gate};
use crate::page::Rewriter;
use crate::policy::Policy;

/// A site has one for its own policy, and one for each that a treatment names.
pub struct CompiledPolicy {
    /// The file's name, which tells a site's policies apart in metrics.
    pub name: String,
    pub source: Source,
    pub policy: Arc<Policy>,
    pub gate: Gate,
    pub rewriter: Arc<Rewriter>,
    /// Differs whenever the same page could get another copy.
    pub copy_digest: u64,
    /// `None` with `publish = false`.
    pub published: Option<Published>,
    /// The `Link` header that advertises the published files.
    pub link: Option<HeaderValue>,
}

/// What all of a site's policies have in common.
pub struct PolicyContext<'a> {
    pub gate: &'a gate::Settings,
    pub discovery: &'a dyn Fn(&Source) -> anyhow::Result<Discovery>,
    pub publish: bool,
    pub base_path: &'a str,
}

impl CompiledPolicy {
    pub(super) fn new(
        source: Source,
        binding: &PolicyContext<'_>,
        warnings: &mut Vec<Report>,
    ) -> anyhow::Result<Self> {
        let mut found = Vec::new();
        let Some(policy) = Policy::check(&source.text, &mut found).map(Arc::new) else {
            return Err(Report::new(&source, found).into());
        };
        let discovery = (binding.discovery)(&source)?;
        let gate = Gate::new(policy.clone(), binding.gate, discovery.resources);
        found.extend(gate.lint());
        for report in [Report::new(&source, found)].into_iter().chain(discovery.warnings) {
            if !report.diagnostics.is_empty()
                && warnings.iter().all(|known| known.file.name != report.file.name)
            {
                warnings.push(report);
            }
        }

        let published = binding.publish.then_some(discovery.published);
        let markup = published.as_ref().map(|files| files.link_markup(binding.base_path)).unwrap_or_default();
        let guard_tag = gate.guard().map(|guard| guard.tag()).unwrap_or_default();
        let shapes_copies = [env!("CARGO_PKG_VERSION"), &source.text, &markup, &guard_tag].join("\0");
        Ok(Self {
            copy_digest: xxhash_rust::xxh3::xxh3_64(shapes_copies.as_bytes()),
            name: Path::new(&source.name).file_name().unwrap_or_default().to_string_lossy().into_owned(),
            rewriter: Arc::new(
                Rewriter::new(policy.clone(), gate.interest().clone(), &markup).with_guard(&guard_tag),
            ),
            link: published.as_ref().map(|files| files.link_header(binding.base_path)),
            source,
            policy,
            gate,
            published,
        })
    }

    pub fn publishes(&self, format: DiscoveryFile) -> bool {
        self.published.as_ref().is_some_and(|files| files.formats().any(|published| published == format))
    }
}
