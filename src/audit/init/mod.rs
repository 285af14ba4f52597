//! `doorward init`: a first set of files, proposed from what a site's pages hold.

mod api;
mod files;
mod rules;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use url::{Position, Url};

use super::counted;
use super::site::{ClientSettings, Crawl, CrawlSettings, Form, Page, SiteClient, Visit};
use crate::action::Preset;
use crate::policy::Api;

pub struct InitSettings {
    /// The site to look at, which becomes the upstream.
    pub url: Option<Url>,
    /// Where visitors reach the site, if not at `url`.
    pub public_url: Option<Url>,
    pub folder: PathBuf,
    pub crawl: CrawlSettings,
    pub network: ClientSettings,
}

/// Writes the files, and returns what to tell the user. If any of them exists, nothing is written.
pub fn init(settings: &InitSettings, now: jiff::Timestamp) -> anyhow::Result<String> {
    let paths = files::NAMES.map(|name| settings.folder.join(name));
    let taken: Vec<_> =
        paths.iter().filter(|path| path.symlink_metadata().is_ok()).map(|path| shown(path)).collect();
    ensure!(
        taken.is_empty(),
        "nothing was written, since these exist already: {}; --dir names another folder",
        taken.join(", ")
    );

    let mut site = match &settings.url {
        Some(url) => super::block_on(Observed::at(url, settings))?,
        None => Observed { first_page: "/".to_owned(), ..Observed::default() },
    };
    site.public_url = settings.public_url.clone().or(site.public_url);
    let proposals = rules::propose(&site.forms);
    for (path, text) in paths.iter().zip(files::compose(&site, &proposals, now)?) {
        let write = || {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            File::create_new(path)?.write_all(text.as_bytes())
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(advice(&site, &proposals, &paths))
}

/// What is known of the site: nothing, without a URL.
#[derive(Default)]
struct Observed {
    upstream: Option<Url>,
    public_url: Option<Url>,
    /// Its path and query.
    first_page: String,
    title: Option<String>,
    description: Option<String>,
    forms: Vec<Form>,
    presets: BTreeSet<&'static str>,
    api: Vec<Api>,
    crawl: Crawl,
}

impl Observed {
    async fn at(url: &Url, settings: &InitSettings) -> anyhow::Result<Self> {
        let mut client = SiteClient::new(url.clone(), settings.network.clone())?;
        let first = client.enter(settings.public_url.as_ref()).await?;
        ensure!(
            first.is_page(),
            "{} answered {} and not with a page; name one that does",
            first.url,
            first.status
        );
        let (mut forms, mut presets) = (BTreeMap::new(), BTreeSet::new());
        let read = |Visit { fetched, page }: Visit<'_>| {
            let forms: Vec<_> = page
                .document
                .forms()
                .iter()
                .map(|(form, controls)| Form::read(page, *form, controls))
                .collect();
            (forms, Preset::detect(&fetched.text()))
        };
        let keep = |(found, detected): (Vec<Form>, Vec<Preset>)| {
            for form in found {
                forms.entry(form.identity()).or_insert(form);
            }
            presets.extend(detected.iter().map(Preset::name));
        };
        let crawl = Crawl::run(&client, &first, &settings.crawl, read, keep).await;
        let home = Page::parse(&first);
        let is_description = |meta: &crate::page::DocumentElement<'_>| {
            meta.attr("name").is_some_and(|name| name.eq_ignore_ascii_case("description"))
        };
        Ok(Self {
            upstream: client.address().join("/").ok(),
            public_url: Some(client.url("/")).filter(|url| url.scheme() == "https" && url.domain().is_some()),
            first_page: first.url[Position::BeforePath..Position::AfterQuery].to_owned(),
            title: home
                .named(&["title"])
                .next()
                .and_then(|title| one_line(&title.text().collect::<String>())),
            description: home
                .named(&["meta"])
                .find(is_description)
                .and_then(|meta| one_line(meta.attr("content")?)),
            forms: forms.into_values().collect(),
            presets,
            api: api::find(&client, &crawl.documents).await,
            crawl,
        })
    }
}

fn advice(site: &Observed, proposals: &[rules::Proposal<'_>], paths: &[PathBuf; 4]) -> String {
    let mut lines = Vec::new();
    if let Some(upstream) = &site.upstream {
        lines.push(format!("Read {} of {upstream}", counted(site.crawl.pages, "page")));
        lines.extend(proposals.iter().map(|proposal| format!("  {proposal}")));
        lines.extend(site.presets.iter().map(|preset| format!("  preset: {preset}")));
        lines.extend(site.api.iter().map(|api| format!("  api: {} at {}", api.kind, api.endpoint)));
        lines.extend(site.crawl.shortfalls().map(|note| format!("  note: {note}")));
        if proposals.iter().any(rules::Proposal::is_costly) {
            lines.push(
                "  note: `:has()` makes new pages slower to rewrite; give those forms an id if you can"
                    .to_owned(),
            );
        }
        lines.push(String::new());
    }
    lines.extend(paths.iter().map(|path| format!("Wrote {}", shown(path))));
    let domain = site.public_url.as_ref().and_then(Url::domain).unwrap_or("<your-domain>");
    let config = shown(&paths[1]);
    let config = if config.contains(' ') { format!("'{config}'") } else { config };
    lines.extend([
        "\nAgents also look for agenticweb.md in DNS. This record is optional:".to_owned(),
        format!("  _agenticweb.{domain}. IN TXT \"url=https://{domain}/agenticweb.md\""),
        format!(
            "\nNext, {}review the rules, and run:",
            if site.upstream.is_some() { "" } else { "set `upstream` in the config, " }
        ),
        format!("  doorward check {config}"),
        format!("  doorward serve --config {config} --mode shadow"),
        "Shadow mode only watches. Drop it once the dashboard shows the refusals that you want.\n".to_owned(),
    ]);
    lines.join("\n")
}

fn shown(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).display().to_string()
}

/// Short enough for any description, and free of control characters.
fn one_line(text: &str) -> Option<String> {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'));
    let line: String =
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").chars().take(300).collect();
    (!line.is_empty()).then_some(line)
}
