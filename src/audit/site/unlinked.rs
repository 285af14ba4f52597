//! Pages that no link need lead to: those in a sitemap, and a known application's account pages.

use std::collections::VecDeque;

use url::Url;

use super::{Fetched, Form, Page, SiteClient, Visitor};
use crate::action::{Preset, Routes};
use crate::discovery::Robots;

/// Where the sensitive forms of the application that made `home` are sent, which is also where they are shown.
pub fn account_pages(home: &Fetched) -> Vec<Url> {
    let routes = Routes::new(&[], &Preset::detect(&home.text()));
    let mut pages = Vec::new();
    for snippet in routes.iter().flat_map(|(route, _)| &route.elements) {
        let page = Page::new(&snippet.html, home.url.clone());
        let forms =
            page.document.forms().into_iter().map(|(form, controls)| Form::read(&page, form, &controls));
        pages.extend(forms.filter(|form| form.purpose.is_sensitive()).filter_map(|form| form.posts_to));
    }
    pages
}

/// What `/sitemap.xml` and the sitemaps in `robots.txt` list, through any index of sitemaps.
pub async fn in_sitemaps(client: &SiteClient, robots: &Robots) -> Vec<Url> {
    let named = robots.sitemaps().iter().filter_map(|url| client.start.join(url).ok());
    let mut queue: VecDeque<_> = named.chain([client.url("/sitemap.xml")]).collect();
    let (mut read, mut pages) = (Vec::new(), Vec::new());
    while read.len() < MAX_SITEMAPS
        && pages.len() < ENOUGH_PAGES
        && let Some(url) = queue.pop_front()
    {
        if !client.is_on_site(&url) || read.contains(&url) {
            continue;
        }
        let sitemap = text_at(client, &url).await;
        read.push(url);
        if sitemap.contains("<sitemapindex") {
            queue.extend(locations(&sitemap).take(MAX_SITEMAPS));
        } else {
            pages.extend(locations(&sitemap));
        }
    }
    pages
}

/// Empty if the site has no such file.
pub async fn text_at(client: &SiteClient, url: &Url) -> String {
    let fetched = client.follow(url, Visitor::Person).await.ok();
    let found = fetched.filter(|fetched| fetched.status.is_success() && !fetched.is_html());
    found.map(|fetched| fetched.text().into_owned()).unwrap_or_default()
}

fn locations(sitemap: &str) -> impl Iterator<Item = Url> {
    let written = sitemap.split("<loc>").skip(1).filter_map(|rest| Some(rest.split_once("</loc>")?.0.trim()));
    written.filter_map(|location| match location.strip_prefix("<![CDATA[") {
        Some(literal) => literal.trim_end_matches("]]>").parse().ok(),
        None => htmlize::unescape(location).parse().ok(),
    })
}

const MAX_SITEMAPS: usize = 20;
/// What one sitemap may hold. No further one is opened after so many.
const ENOUGH_PAGES: usize = 50_000;
