//! The page that a request for data is another format of.
//!
//! A framework's router fetches the next page as data, at the page's URL or one made from it. Whatever that
//! page withholds must be masked in the data.

use http::HeaderMap;
use url::{Position, Url};

/// The path and query at which the page is, if there is one.
#[derive(Debug, PartialEq, Eq)]
pub struct PageOfData {
    pub target: String,
    /// A framework says so. Otherwise the data may be an API's, with no page beside it.
    pub is_certain: bool,
    /// The data is a file beside it, such as `/posts/1.json`.
    pub has_extension: bool,
}

impl PageOfData {
    /// For the answer to a request for `target`, which is a path and query.
    pub fn of(target: &str, answer: &HeaderMap, format: DataFormat) -> Self {
        // A server action of Next.js answers with the page that it redirects to.
        let redirect = answer.get("x-action-redirect").and_then(|value| value.to_str().ok());
        let redirect = redirect.and_then(|redirect| resolve(target, redirect.rsplit_once(';')?.0));
        let target = redirect.as_deref().unwrap_or(target);
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let page = page_path(path, format);
        let is_own = |pair: &&str| !ROUTER_PARAMETERS.contains(&pair.split('=').next().unwrap_or_default());
        let pairs = || query.split('&').filter(|pair| !pair.is_empty());
        let is_certain = page.is_some()
            || matches!(format, DataFormat::Flight | DataFormat::Router)
            || answer.contains_key("x-inertia")
            || !pairs().all(|pair| is_own(&pair));
        let names_format = |pair: &&str| matches!(*pair, "format=json" | "_format=json");
        // Nuxt's only parameter is the id of its build.
        let kept: Vec<_> =
            pairs().filter(|pair| is_own(pair) && !names_format(pair) && !path.ends_with(NUXT)).collect();
        let stem = without_extension(path).filter(|_| page.is_none());
        let path = page.unwrap_or_else(|| stem.unwrap_or(path).to_owned());
        let path = if path.is_empty() { "/" } else { &path };
        let target = if kept.is_empty() { path.to_owned() } else { format!("{path}?{}", kept.join("&")) };
        Self { target, is_certain, has_extension: stem.is_some() }
    }

    /// The page's path and query, if a framework's path for data shows it before there is an answer.
    pub fn named_by(target: &str) -> Option<String> {
        page_path(target.split('?').next()?, DataFormat::Router)?;
        Some(Self::of(target, &HeaderMap::new(), DataFormat::Router).target)
    }
}

/// What an answer that is no page may repeat a page in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DataFormat {
    /// React's tree of elements.
    Flight,
    /// The lines of JSON that SvelteKit and Remix stream.
    Router,
    Json,
    /// Markdown, XML and the like.
    Text,
}

impl DataFormat {
    /// By a type in lower case and without parameters, and by the request's path and query.
    pub fn of(media_type: &str, target: &str) -> Option<Self> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let is_export = path.ends_with(".txt")
            && (path.contains(EXPORTED_SEGMENT) || query.split('&').any(|pair| pair.starts_with("_rsc=")));
        match media_type {
            "text/x-component" => Some(Self::Flight),
            "text/sveltekit-data" | "text/x-script" | "text/x-turbo" | "text/remix-deferred" => {
                Some(Self::Router)
            }
            _ if media_type.ends_with("/json") || media_type.ends_with("+json") => Some(Self::Json),
            // A server of static files knows none of those types.
            "" | "text/plain" | "application/octet-stream" if path.ends_with(".rsc") || is_export => {
                Some(Self::Flight)
            }
            "" | "text/plain" | "application/octet-stream" if path.ends_with(".data") => Some(Self::Router),
            "" | "application/octet-stream" if path.ends_with(".md") => Some(Self::Text),
            "text/plain" | "text/markdown" | "text/x-markdown" | "text/xml" | "application/xml" => {
                Some(Self::Text)
            }
            _ => None,
        }
    }
}

/// The page's path, if a framework made `path` from it.
fn page_path(path: &str, format: DataFormat) -> Option<String> {
    if let Some((base, rest)) = path.split_once("/_next/data/") {
        let page = rest.split_once('/')?.1.strip_suffix(".json")?;
        return Some(format!("{base}/{}", if page == "index" { "" } else { page }));
    }
    // Gatsby.
    if let Some((base, page)) =
        path.strip_suffix("page-data.json").and_then(|rest| rest.split_once("/page-data/"))
    {
        return Some(format!("{base}/{}", if page == "index/" { "" } else { page }));
    }
    if let Some((page, _)) = path.split_once(EXPORTED_SEGMENT).filter(|_| format == DataFormat::Flight) {
        return Some(page.to_owned());
    }
    if let Some((page, _)) = path.split_once(".segments/").filter(|_| format == DataFormat::Flight) {
        return page_path(&format!("{page}.rsc"), format);
    }
    SUFFIXES.iter().find_map(|(suffix, page)| Some(format!("{}{page}", path.strip_suffix(suffix)?)))
}

/// The page beside a file such as `/posts/1.json` or `/docs/index.md`.
fn without_extension(path: &str) -> Option<&str> {
    let stem = [".json", ".md", ".txt"].iter().find_map(|extension| path.strip_suffix(extension))?;
    Some(stem.strip_suffix("index").filter(|folder| folder.ends_with('/')).unwrap_or(stem))
}

/// The path and query that `reference` leads to from `target`.
fn resolve(target: &str, reference: &str) -> Option<String> {
    let url = Url::parse(&format!("http://site{target}")).ok()?.join(reference).ok()?;
    Some(url[Position::BeforePath..Position::AfterQuery].to_owned())
}

const NUXT: &str = "/_payload.json";
/// In a static export of Next.js, the files in a page's folder that hold its parts.
const EXPORTED_SEGMENT: &str = "/__next.";

/// The end of a data request's path, and what the page has in its place.
const SUFFIXES: [(&str, &str); 10] = [
    (NUXT, ""),
    // SvelteKit.
    ("/__data.json", ""),
    (".html__data.json", ".html"),
    // Remix and React Router.
    ("/_root.data", "/"),
    ("/_.data", "/"),
    (".data", ""),
    // The same with server components, and Next.js behind a CDN.
    ("/_root.rsc", "/"),
    ("/_.rsc", "/"),
    ("/index.rsc", "/"),
    (".rsc", ""),
];

/// Those of Next.js, Remix and SvelteKit.
const ROUTER_PARAMETERS: [&str; 5] =
    ["_rsc", "_data", "_routes", "x-sveltekit-invalidated", "x-sveltekit-trailing-slash"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_routers_request_leads_to_its_page() {
        for (data, media_type, page) in [
            ("/posts/1?a=b&_rsc=x1", "text/x-component", "/posts/1?a=b"),
            ("/posts/1.segments/posts/$d$id.segment.rsc", "text/x-component", "/posts/1"),
            ("/shop/_next/data/b1/en/posts/1.json?id=1", "application/json", "/shop/en/posts/1?id=1"),
            ("/_next/data/b1/index.json", "application/json", "/"),
            ("/posts/1/_payload.json?5e2c", "application/json", "/posts/1"),
            ("/__data.json?x-sveltekit-invalidated=01", "application/json", "/"),
            ("/a.html__data.json", "text/sveltekit-data", "/a.html"),
            ("/posts/1.data?_routes=routes%2Fpost", "text/x-script", "/posts/1"),
            ("/_root.data", "", "/"),
            ("/posts/1.txt?_rsc=x1", "text/plain", "/posts/1"),
            ("/index.txt?_rsc=x1", "text/plain", "/"),
            ("/posts/1/__next._full.txt", "text/plain", "/posts/1"),
            ("/page-data/posts/1/page-data.json", "application/json", "/posts/1/"),
            ("/blog/page-data/index/page-data.json", "application/json", "/blog/"),
            ("/posts/1?_data=routes%2Fpost", "application/json", "/posts/1"),
        ] {
            let format = DataFormat::of(media_type, data).unwrap();
            let found = PageOfData::of(data, &HeaderMap::new(), format);
            assert_eq!((&*found.target, found.is_certain), (page, true));
        }
        let redirect = [("x-action-redirect".parse().unwrap(), "./2?a#b;push".parse().unwrap())];
        let action = PageOfData::of("/posts/1", &redirect.into_iter().collect(), DataFormat::Flight);
        assert_eq!(action.target, "/posts/2?a");
        let api = PageOfData::of("/posts/1.json?a", &HeaderMap::new(), DataFormat::Json);
        assert_eq!(api, PageOfData { target: "/posts/1?a".into(), is_certain: false, has_extension: true });
    }
}
