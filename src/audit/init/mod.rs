//! `doorward init`: a first set of files, proposed from what a site's pages hold.

mod advice;
mod agents_json;
mod api;
mod files;
mod observed;
mod profile;
mod rules;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use url::Url;

use super::site::{ClientSettings, CrawlSettings, SiteClient, block_on};
use advice::{advice, shown};
use api::Apis;
use observed::ObservedSite;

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
pub fn init(settings: &InitSettings, now: Timestamp) -> anyhow::Result<String> {
    let paths = files::NAMES.map(|name| settings.folder.join(name));
    let taken: Vec<_> =
        paths.iter().filter(|path| path.symlink_metadata().is_ok()).map(|path| shown(path)).collect();
    ensure!(
        taken.is_empty(),
        "nothing was written, since these exist already: {}; --dir names another folder",
        taken.join(", ")
    );

    let (mut site, apis) = match &settings.url {
        Some(url) => block_on(observe(url, settings, now))?,
        None => (ObservedSite { first_page: "/".to_owned(), ..ObservedSite::default() }, Apis::default()),
    };
    site.public_url = settings.public_url.clone().or(site.public_url);
    let (proposals, mut written) = (rules::propose(&site.forms), Vec::new());
    for (path, text) in paths.iter().zip(files::compose(&site, &proposals, &apis, now)?) {
        let Some(text) = text else { continue };
        let write = || {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            File::create_new(path)?.write_all(text.as_bytes())
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        written.push(shown(path));
    }
    Ok(advice(&site, &proposals, &apis, &written))
}

async fn observe(url: &Url, settings: &InitSettings, now: Timestamp) -> anyhow::Result<(ObservedSite, Apis)> {
    let mut client = SiteClient::new(url.clone(), settings.network.clone())?;
    let first = client.enter(settings.public_url.as_ref()).await?;
    ensure!(
        first.is_page(),
        "{} answered {} and not with a page; name one that does",
        first.url,
        first.status
    );
    let site = ObservedSite::at(&client, &first, &settings.crawl).await;
    let proposals = rules::propose(&site.forms);
    let mut apis = Apis::find(&client, &site.crawl.documents).await;
    let (_, policy) = files::policy(&site, &proposals, &apis, now)?;
    apis.leave_out_bypasses(&client, policy, &proposals).await;
    Ok((site, apis))
}
