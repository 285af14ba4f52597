//! `agenticweb.md` v1, of which only the YAML front matter is data.

mod shape;

use std::ops::Range;

use url::Url;

use super::ListedEndpoint;
use super::checks::{lines, warn_of_repeats};
use crate::diagnostic::{Diagnostic, SpannedNode, quote};

/// A valid file.
#[derive(Debug)]
pub struct Agenticweb {
    /// The organization's.
    pub(crate) website: Option<Url>,
    pub(super) entries: Vec<AgenticwebEntry>,
    pub(super) endpoints: Vec<ListedEndpoint>,
}

impl Agenticweb {
    pub(super) fn check(text: &str, found: &mut Vec<Diagnostic>) -> Option<Self> {
        let earlier = found.len();
        let root =
            front_matter(text).and_then(SpannedNode::from_yaml).map_err(|fault| found.push(fault)).ok()?;
        shape::FILE.check(&root, found);
        let (links, capabilities) = (root.list("links"), root.list("capabilities"));
        warn_of_repeats(capabilities, "id", found);
        capabilities.iter().for_each(|capability| check_capability(capability, found));
        if found[earlier..].iter().any(Diagnostic::is_error) {
            return None;
        }
        let is_remote =
            |capability: &&SpannedNode| capability.text("transport").is_none_or(|(how, _)| how != "stdio");
        Some(Self {
            website: root.get("organization").and_then(|owner| owner.text("website")?.0.parse().ok()),
            entries: links.iter().chain(capabilities).filter_map(AgenticwebEntry::read).collect(),
            endpoints: ListedEndpoint::each("capability", capabilities.iter().filter(is_remote), "url"),
        })
    }

    /// A warning if the file restricts URLs, but nothing says which host is this site.
    pub(crate) fn unplaced_restriction(&self, hosts: &[&str]) -> Option<Diagnostic> {
        let restricts =
            |entry: &&AgenticwebEntry| !entry.url.starts_with('/') && entry.permissions.restricts();
        let entry =
            self.entries.iter().find(restricts).filter(|_| hosts.is_empty() && self.website.is_none())?;
        let message =
            "this is enforced only on requests that name its host, since the site's own is not known";
        let help = "set `hosts` or `public_url` in the config, or `organization.website` here";
        Some(Diagnostic::warning(message).at(entry.span.clone()).help(help))
    }
}

/// A link or a capability.
#[derive(Debug)]
pub struct AgenticwebEntry {
    pub(crate) url: String,
    pub(crate) permissions: Permissions,
    span: Range<usize>,
}

impl AgenticwebEntry {
    fn read(node: &SpannedNode) -> Option<Self> {
        let (url, span) = node.text("url")?;
        let stated = |key| node.get("permissions")?.flag(key);
        let oversight = node.get("compliance").and_then(|terms| terms.flag("human_oversight_required"));
        let permissions = Permissions {
            read: stated("read"),
            cite: stated("cite"),
            summarize: stated("summarize"),
            cache: stated("cache"),
            train: stated("train"),
            execute: stated("execute"),
            needs_confirmation: [node.flag("requires_user_confirmation"), oversight].contains(&Some(true)),
        };
        Some(Self { url: url.to_owned(), permissions, span })
    }
}

/// As stated: `None` leaves the format's default.
#[derive(Debug, Clone, Copy)]
pub struct Permissions {
    pub(crate) read: Option<bool>,
    pub(crate) cite: Option<bool>,
    pub(crate) summarize: Option<bool>,
    pub(crate) cache: Option<bool>,
    pub(crate) train: Option<bool>,
    pub(crate) execute: Option<bool>,
    pub(crate) needs_confirmation: bool,
}

impl Permissions {
    /// For two entries with one URL.
    pub(crate) fn stricter(self, other: Self) -> Self {
        let both = |a: Option<bool>, b: Option<bool>| a.into_iter().chain(b).min();
        Self {
            read: both(self.read, other.read),
            cite: both(self.cite, other.cite),
            summarize: both(self.summarize, other.summarize),
            cache: both(self.cache, other.cache),
            train: both(self.train, other.train),
            execute: both(self.execute, other.execute),
            needs_confirmation: self.needs_confirmation || other.needs_confirmation,
        }
    }

    fn restricts(&self) -> bool {
        self.needs_confirmation || [self.read, self.cache, self.train, self.execute].contains(&Some(false))
    }
}

/// The text up to the closing `---`. The opening one stays, as YAML allows, so that spans need no shifting.
fn front_matter(text: &str) -> Result<&str, Diagnostic> {
    let mut lines = lines(text);
    let (first, span) = lines.next().unwrap_or(("", 0..0));
    if first != "---" {
        let help = match text.trim_start() {
            _ if first.trim_end() == "---" => {
                "remove the spaces after it, which the format's validator refuses"
            }
            rest if rest.starts_with("---") => "nothing may come before it, or after it on its line",
            _ if text.contains("agenticweb:") => "put the YAML between two lines of `---`, at the very top",
            _ => "this looks like some other format with the same name; `doorward init` writes one",
        };
        return Err(Diagnostic::error("the file must start with `---` and YAML front matter")
            .at(span)
            .help(help));
    }
    let unclosed =
        || Diagnostic::error("the front matter is never closed").at(span).help("end it with `---`");
    let (_, closing) = lines.find(|(line, _)| line.starts_with("---")).ok_or_else(unclosed)?;
    Ok(&text[..closing.start])
}

fn check_capability(capability: &SpannedNode, found: &mut Vec<Diagnostic>) {
    let Some((kind, _)) = capability.text("kind") else { return };
    if let Some((url, span)) = capability.text("url") {
        if kind == "mcp" && !url.starts_with("mcp://") {
            let help = "write `mcp://` in place of `https://`, and set `transport`";
            found.push(
                Diagnostic::error("an `mcp` capability's URL must start with `mcp://`").at(span).help(help),
            );
        } else if !url.starts_with('/') && Url::parse(url).is_err() {
            let warning = Diagnostic::warning(format!("{} is not an absolute URL", quote(url)));
            found.push(warning.at(span).help("write it in full, starting with `https://`"));
        }
    }
    for member in capability.members() {
        if let Some(owners) = shape::kinds_with(&member.key).filter(|owners| !owners.contains(&kind)) {
            let message = format!("`{}` means nothing for the kind {}", member.key, quote(kind));
            let help = format!("it belongs to `{}`", owners.join("` and `"));
            found.push(Diagnostic::warning(message).at(member.key_span.clone()).help(help));
        }
    }
}
