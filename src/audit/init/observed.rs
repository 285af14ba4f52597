//! What `init` learns of a site by reading it.

use std::collections::{BTreeMap, BTreeSet};

use url::{Position, Url};

use crate::action::Preset;
use crate::audit::site::{Crawl, CrawlSettings, Fetched, ObservedForm, ParsedPage, SiteClient, text_at};
use crate::discovery::DiscoveryFile;

/// Nothing, without a URL.
#[derive(Default)]
pub struct ObservedSite {
    pub upstream: Option<Url>,
    pub public_url: Option<Url>,
    /// Its path and query.
    pub first_page: String,
    /// In the order of the crawl, so the first page comes first.
    pub pages: Vec<PageSummary>,
    pub forms: Vec<ObservedForm>,
    pub presets: BTreeSet<&'static str>,
    /// By the names that `agenticweb.md` gives them: a path on this site, or else a URL.
    pub links: BTreeMap<&'static str, String>,
    pub contacts: BTreeMap<&'static str, String>,
    /// Whether some page speaks of a cart or a checkout.
    pub sells: bool,
    pub has_llms_txt: bool,
    pub crawl: Crawl,
}

pub struct PageSummary {
    /// Its path and query.
    pub target: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub has_main: bool,
    /// Whether it is something to read that the site wants found.
    pub is_content: bool,
}

impl ObservedSite {
    pub async fn at(client: &SiteClient, first: &Fetched, settings: &CrawlSettings) -> Self {
        let (mut site, mut forms) = (Self::default(), BTreeMap::new());
        let keep = |page: Self| {
            for form in page.forms {
                forms.entry(form.identity()).or_insert(form);
            }
            for (all, own) in [(&mut site.links, page.links), (&mut site.contacts, page.contacts)] {
                *all = own.into_iter().chain(std::mem::take(all)).collect();
            }
            site.pages.extend(page.pages);
            site.presets.extend(page.presets);
            site.sells |= page.sells;
        };
        site.crawl = Crawl::run(client, first, settings, Self::of_page, keep).await;
        site.links.extend(site.crawl.sitemap.as_ref().map(|url| ("sitemap", reference(url, &first.url))));
        let text = async |path| text_at(client, &client.url(path)).await.ok().flatten();
        let security = text("/.well-known/security.txt").await.unwrap_or_default();
        let contact = security.lines().find_map(|line| Url::parse(line.strip_prefix("Contact:")?).ok());
        site.contacts.extend(contact.map(|url| ("security", url.into())));
        Self {
            upstream: client.address().join("/").ok(),
            public_url: Some(client.url("/")).filter(|url| url.scheme() == "https" && url.domain().is_some()),
            first_page: reference(&first.url, &first.url),
            forms: forms.into_values().collect(),
            has_llms_txt: text(DiscoveryFile::LlmsTxt.path()).await.is_some(),
            ..site
        }
    }

    fn of_page(fetched: &Fetched, page: &ParsedPage) -> Self {
        let presets = Preset::detect(&fetched.text()).iter().map(Preset::name).collect();
        let mut site = Self { forms: ObservedForm::all_in(page), presets, ..Self::default() };
        for control in page.named(&["a", "button", "form"]) {
            let label = control.text().take(4).collect::<String>().trim().to_lowercase();
            let target = control.attr("href").or(control.attr("action")).unwrap_or_default();
            let words = format!("{label} {target}");
            let mut words = words.split(|c: char| !c.is_alphabetic());
            site.sells |= words.any(|word| ["cart", "basket", "checkout"].contains(&word));
            control
                .attr("href")
                .and_then(|href| page.resolve(href))
                .inspect(|url| site.note(url, &label, page));
        }
        let meta = |name: &str| {
            let is_named = |own: &str| own.eq_ignore_ascii_case(name);
            page.named(&["meta"]).find(|meta| meta.attr("name").is_some_and(is_named))?.attr("content")
        };
        let is_hidden = meta("robots").is_some_and(|robots| robots.contains("noindex"));
        let is_account = site.forms.iter().any(|form| form.purpose.is_sensitive());
        site.pages.push(PageSummary {
            target: reference(&page.url, &page.url),
            title: page
                .named(&["title"])
                .next()
                .and_then(|title| one_line(&title.text().collect::<String>())),
            description: meta("description").and_then(one_line),
            has_main: page.named(&["main"]).next().is_some(),
            is_content: !is_hidden && !is_account && page.url.query().is_none(),
        });
        site
    }

    /// Keeps a link that `agenticweb.md` has a name for. Only a role's address is kept, never a person's.
    fn note(&mut self, url: &Url, label: &str, page: &ParsedPage) {
        let name_for = |names: &[(&'static str, &str)], word: &str| {
            names.iter().find(|(_, signs)| signs.split(',').any(|sign| sign == word)).map(|(name, _)| *name)
        };
        if url.scheme() == "mailto" {
            let role =
                url.path().split_once('@').and_then(|(role, _)| name_for(CONTACTS, &role.to_lowercase()));
            self.contacts.extend(role.map(|role| (role, url[..Position::AfterPath].to_owned())));
        } else if url.scheme() == "https" || url.origin() == page.url.origin() {
            // Any page may link to another site's terms, so only this site's are known by their path.
            let path = url.path().trim_matches('/').rsplit('/').next().unwrap_or_default();
            let path = path.trim_end_matches(".html").replace(['-', '_'], " ");
            let by_path = name_for(LINKS, &path).filter(|_| url.origin() == page.url.origin());
            let is_kin = url
                .domain()
                .zip(page.url.domain())
                .is_some_and(|(other, own)| other.ends_with(&format!(".{}", own.trim_start_matches("www."))));
            let by_label = name_for(LINKS, label).filter(|_| is_kin || url.origin() == page.url.origin());
            if let Some(name) = by_path.or(by_label) {
                self.links.entry(name).or_insert_with(|| reference(url, &page.url));
            }
        }
    }

    /// The part of the first page's title that the next page's repeats, or else all of it.
    pub fn name(&self) -> &str {
        let mut titles = self.pages.iter().filter_map(|page| page.title.as_deref());
        let (first, next) = (titles.next().unwrap_or("My site"), titles.next().unwrap_or_default());
        let parts = first.split(['|', '·', '–', '—']).flat_map(|part| part.split(" - ")).map(str::trim);
        parts.filter(|part| !part.is_empty()).find(|part| next.contains(part)).unwrap_or(first)
    }

    pub fn description(&self) -> String {
        let stated = self.pages.first().and_then(|home| home.description.clone());
        stated.unwrap_or_else(|| format!("What AI agents can use on {}.", self.name()))
    }

    /// In full where the public address is known. A path holds wherever the site is served.
    pub fn link(&self, target: &str) -> String {
        let public = self.public_url.as_ref().filter(|_| target.is_empty() || target.starts_with('/'));
        format!("{}{target}", public.map_or("", |url| url.as_str().trim_end_matches('/')))
    }
}

fn reference(url: &Url, from: &Url) -> String {
    let start = if url.origin() == from.origin() { Position::BeforePath } else { Position::BeforeScheme };
    url[start..Position::AfterQuery].to_owned()
}

/// Short enough for any description, and free of control characters.
pub fn one_line(text: &str) -> Option<String> {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'));
    let line: String =
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").chars().take(300).collect();
    (!line.is_empty()).then_some(line)
}

/// Each with the labels and last path segments that stand for it.
const LINKS: &[(&str, &str)] = &[
    ("ai-policy", "ai policy"),
    ("contact", "contact,contact us"),
    ("developer-portal", "developers,developer portal"),
    ("docs", "docs,documentation"),
    ("privacy", "privacy,privacy policy,privacy notice,datenschutz"),
    ("status", "system status,service status"),
    ("terms", "terms,tos,terms of service,terms of use,terms and conditions,terms & conditions,agb"),
];

const CONTACTS: &[(&str, &str)] = &[
    ("dpo", "dpo,privacy,datenschutz"),
    ("press", "press,media"),
    ("sales", "sales"),
    ("security", "security"),
    ("support", "support,help,info,hello,contact,service"),
];
