//! What `init` tells its user: what it found, what it could not see, and what to do next.

use std::path::Path;

use url::Url;

use super::api::Apis;
use super::observed::ObservedSite;
use super::rules::ProposedRule;
use crate::audit::site::FormPurpose;
use crate::audit::words::{counted, printable};

/// Of the `written` files, the config is the second.
pub fn advice(
    site: &ObservedSite,
    proposals: &[ProposedRule<'_>],
    apis: &Apis,
    written: &[String],
) -> String {
    let config = written.get(1).map_or("", String::as_str);
    let config = if config.contains(' ') { format!("'{config}'") } else { config.to_owned() };
    let mut lines = Vec::new();
    if let Some(upstream) = &site.upstream {
        lines.push(format!("Read {} of {upstream}", counted(site.crawl.pages, "page")));
        let found = proposals.iter().map(ToString::to_string);
        let found = found.chain(site.presets.iter().map(|preset| format!("preset: {preset}")));
        let found =
            found.chain(apis.listed.iter().map(|api| format!("api: {} at {}", api.kind, api.endpoint)));
        let notes = apis.left_out.iter().cloned().chain(notes(site, proposals));
        let found = found.chain(notes.map(|note| format!("note: {note}")));
        lines.extend(found.map(|line| format!("  {}", printable(&line))));
        lines.push(String::new());
    }
    lines.extend(written.iter().map(|path| format!("Wrote {path}")));
    let domain = site.public_url.as_ref().and_then(Url::domain).unwrap_or("<your-domain>");
    lines.push("\nAgents also look for agenticweb.md in DNS. This record is optional:".to_owned());
    lines.push(format!("  _agenticweb.{domain}. IN TXT \"url=https://{domain}/agenticweb.md\""));
    let unseen = unseen(site);
    if !unseen.is_empty() {
        lines.extend([
            format!("\nThese rules are not complete. {}", unseen.join(" ")),
            "Add rules for what is missing, then browse the site, signed in and with a full basket, through"
                .to_owned(),
            format!("  doorward record --config {config}"),
            "which sees what scripts build and send, and writes the routes for it.".to_owned(),
        ]);
    }
    let upstream = if site.upstream.is_some() { "" } else { "set `upstream` in the config, " };
    lines.extend([
        format!("\nNext, {upstream}review the rules, and run:"),
        format!("  doorward check {config}"),
        format!("  doorward serve --config {config} --mode shadow"),
        "Shadow mode only watches. Drop it once the dashboard shows the refusals that you want.\n".to_owned(),
    ]);
    lines.join("\n")
}

fn notes(site: &ObservedSite, proposals: &[ProposedRule<'_>]) -> impl Iterator<Item = String> {
    let notes = [
        (
            proposals.iter().any(ProposedRule::is_costly),
            "a rule with `:has()` must wait for a slow page; give those forms an id if you can",
        ),
        (site.has_llms_txt, "the site has its own llms.txt, so none was written"),
        (
            site.public_url.is_none() && !site.links.is_empty(),
            "agenticweb.md takes only full links; --public-url adds the site's own",
        ),
    ];
    let notes = notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_owned());
    site.crawl.limits_reached.iter().cloned().chain(site.crawl.failures()).chain(notes)
}

/// What a crawl without scripts or a session is sure to have missed.
fn unseen(site: &ObservedSite) -> Vec<String> {
    let shells = (site.crawl.shells > 0).then(|| {
        format!("Of the pages read, {} came as an empty shell that scripts fill.", site.crawl.shells)
    });
    let misses_checkout = site.sells && site.forms.iter().all(|form| form.purpose != FormPurpose::Payment);
    let checkout = "The site has a cart, but no checkout form was reached, so no rule stops an order.";
    shells.into_iter().chain(misses_checkout.then(|| checkout.to_owned())).collect()
}

pub fn shown(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).display().to_string()
}
