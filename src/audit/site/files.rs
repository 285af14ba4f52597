//! Finding a site's discovery files as an agent would: by DNS, by link, and at the well-known paths.

use url::Url;

use super::address::is_this_machine;
use super::client::{AskAs, SiteClient};
use super::fetched::Fetched;
use super::page::ParsedPage;
use crate::diagnostic::{Source, quote};
use crate::discovery::DiscoveryFile;

/// A file that the site has, or claims to have.
#[derive(Debug)]
pub struct FoundFile {
    pub format: DiscoveryFile,
    pub url: Url,
    /// "DNS", "link" or "path".
    pub by: &'static str,
    /// The file, or why an agent cannot read it.
    pub file: Result<Source, String>,
}

/// `home` is the first page as people get it. What could not be looked into goes to `notes`.
pub async fn discover(client: &SiteClient, home: &Fetched, notes: &mut Vec<String>) -> Vec<FoundFile> {
    // Sites advertise to agents alone, or refuse them the page that does.
    let as_agent = client.follow(&home.url, AskAs::Agent).await.ok();
    let links: Vec<_> = as_agent.iter().chain([home]).flat_map(advertised).collect();
    let mut found = Vec::new();
    for format in DiscoveryFile::EVERY {
        let by_dns = if format == DiscoveryFile::Agenticweb { in_dns(client, notes).await } else { None };
        let by_link = links.iter().find(|(linked, _)| *linked == format).map(|(_, url)| url.clone());
        let places = [("DNS", by_dns), ("link", by_link), ("path", Some(client.url(format.path())))];
        let mut tried = Vec::new();
        for (by, url) in places.into_iter().filter_map(|(by, url)| Some((by, url?))) {
            if tried.contains(&url) {
                continue;
            }
            tried.push(url.clone());
            if !client.may_contact(&url) {
                notes.push(format!("{url} is on another host, and was not fetched"));
                continue;
            }
            let file = match fetch(client, &url).await {
                Ok(Some(file)) => Ok(file),
                Ok(None) if by == "path" => continue,
                Ok(None) => Err(format!("it is advertised by {by}, but is not there")),
                Err(cause) => Err(cause),
            };
            let is_read = file.is_ok();
            found.push(FoundFile { format, url, by, file });
            if is_read {
                break;
            }
        }
    }
    found
}

/// `None` if it is absent. Many sites answer every path with a page, which is as good as absent.
async fn fetch(client: &SiteClient, url: &Url) -> Result<Option<Source>, String> {
    let fetched = client.follow(url, AskAs::Person).await.map_err(|cause| cause.to_string())?;
    match fetched.status {
        status if fetched.is_inconclusive() => Err(format!("the server answered {status}")),
        status if !status.is_success() => Ok(None),
        _ if fetched.is_html() && !fetched.text().trim_start().starts_with(['{', '-', '#']) => Ok(None),
        _ => Source::decode(url.as_str(), &fetched.body).map(Some).map_err(|error| error.cause.to_string()),
    }
}

fn advertised(fetched: &Fetched) -> Vec<(DiscoveryFile, Url)> {
    let page = ParsedPage::parse(fetched);
    let find = |format: DiscoveryFile| {
        let relation = format.relation()?;
        let url = fetched.linked(relation).next();
        Some((format, url.or_else(|| page.linked(relation).next().map(|(url, _)| url))?))
    };
    DiscoveryFile::EVERY.into_iter().filter_map(find).collect()
}

/// Where the `_agenticweb` TXT record points: `url=` comes before `path=`.
async fn in_dns(client: &SiteClient, notes: &mut Vec<String>) -> Option<Url> {
    let address = client.address();
    let domain = address.domain().filter(|_| !client.settings.offline && !is_this_machine(address))?;
    let name = format!("_agenticweb.{}.", domain.trim_end_matches('.'));
    let records = crate::fetch::text_records(&name, &client.settings.dns_servers).await;
    let records = records.map_err(|cause| notes.push(format!("cannot look up {name}: {cause}"))).ok()?;
    let value = |key| {
        records.iter().flat_map(|record| record.split([';', ' '])).find_map(|part| part.strip_prefix(key))
    };
    let url = value("url=").and_then(|url| url.parse().ok());
    let url =
        url.or_else(|| value("path=").filter(|path| path.starts_with('/')).map(|path| client.url(path)));
    if let (None, Some(record)) = (&url, records.first()) {
        notes.push(format!("the TXT record of {name} has no usable `url=` or `path=`: {}", quote(record)));
    }
    url
}
