//! The files that say what a site is: `agenticweb.md` and `llms.txt`.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::Value;

use super::observed::ObservedSite;
use crate::discovery::DiscoveryFile;
use crate::policy::{Api, WELL_KNOWN_PATH};

pub fn agenticweb(site: &ObservedSite, apis: &[Api], now: Timestamp) -> String {
    // A JSON string is a YAML string.
    let string = |text: &str| Value::from(text);
    let mut lines = vec![
        "---\nagenticweb: \"1\"".to_owned(),
        format!("description: {}\nupdated: \"{}\"", string(&site.description()), now.strftime("%F")),
        format!("organization:\n  name: {}", string(site.name())),
    ];
    if site.link("").starts_with("https://") {
        lines.push(format!("  website: {}", string(&site.link(""))));
    }
    let mut section = |name: &str, entries: Vec<String>| {
        lines.extend((!entries.is_empty()).then(|| format!("{name}:\n{}", entries.join("\n"))));
    };
    section(
        "contacts",
        site.contacts.iter().map(|(role, url)| format!("  {role}: {}", string(url))).collect(),
    );

    let own = [("llms", DiscoveryFile::LlmsTxt.path()), ("agent-permissions", WELL_KNOWN_PATH)];
    let links = site.links.iter().map(|(name, target)| (*name, target.as_str())).chain(own);
    // The format takes only full URLs.
    let links =
        links.map(|(name, target)| (name, site.link(target))).filter(|(_, url)| !url.starts_with('/'));
    section(
        "links",
        links.map(|(name, url)| format!("  - name: {name}\n    url: {}", string(&url))).collect(),
    );

    // An MCP capability needs a full `mcp://` URL; the policy lists the server either way.
    let capabilities = apis.iter().filter(|api| api.kind != "mcp").map(|api| {
        let kind = if api.kind == "openapi" { "api" } else { &api.kind };
        let (description, url) = (string(&api.description), string(&site.link(&api.endpoint)));
        format!("  - kind: {kind}\n    id: {}\n    description: {description}\n    url: {url}", api.kind)
    });
    section("capabilities", capabilities.collect());
    lines.push(format!("---\n\nThe rules for agents are in {}.\n", site.link(WELL_KNOWN_PATH)));
    lines.join("\n")
}

pub fn llms_txt(site: &ObservedSite, apis: &[Api]) -> String {
    let item = |name: &str, target: &str, notes: Option<&str>| {
        let url = site.link(target).replace('(', "%28").replace(')', "%29");
        let notes = notes.map(|notes| format!(": {}", plain(notes))).unwrap_or_default();
        format!("- [{}]({url}){notes}\n", plain(name))
    };
    // What many pages share says nothing of any.
    let (mut titles, mut descriptions) = (HashSet::new(), HashSet::new());
    let pages = site.pages.iter().filter(|page| page.is_content).filter_map(|page| {
        let title = page.title.as_deref().filter(|title| titles.insert(*title))?;
        Some(item(title, &page.target, page.description.as_deref().filter(|text| descriptions.insert(*text))))
    });
    let pages: String = pages.take(MAX_PAGES).collect();
    let pages = if pages.is_empty() { pages } else { format!("## Pages\n\n{pages}\n") };
    let rules = item("agent-permissions.json", WELL_KNOWN_PATH, Some("What agents may do here."));
    let apis: String =
        apis.iter().map(|api| item(&api.kind, &api.endpoint, Some(&api.description))).collect();
    format!(
        "# {}\n\n> {}\n\n{pages}## For agents\n\n{rules}{apis}",
        plain(site.name()),
        plain(&site.description())
    )
}

/// So that a page's words make no link or markup.
fn plain(text: &str) -> String {
    text.chars().flat_map(|c| "\\[]<>`".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// The file is a way in, not a sitemap. The crawl meets the most prominent pages first.
const MAX_PAGES: usize = 50;
