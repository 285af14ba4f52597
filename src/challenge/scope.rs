//! Which requests a challenge can be put to: those for a page, where a browser can show one.

use http::header::{ACCEPT, REFERER, UPGRADE};
use http::request::Parts;
use http::{HeaderMap, Method};

use crate::action::Target;
use crate::file_kind::FileKind;
use crate::header;

/// `is_automation` is whether the visitor has shown a signal.
pub fn is_page_request(head: &Parts, is_automation: bool) -> bool {
    head.method == Method::GET && asks_for_a_page(&head.headers, is_automation) && !is_for_programs(head)
}

fn asks_for_a_page(headers: &HeaderMap, is_automation: bool) -> bool {
    let value = |name| headers.get(name).map(|value| value.as_bytes());
    if headers.contains_key("sec-fetch-site") {
        // A service worker passes a navigation on as `empty`. A frame may not be sent the cookie.
        return value("sec-fetch-mode").is_none_or(|mode| mode == b"navigate")
            && value("sec-fetch-dest").is_none_or(|dest| dest == b"document" || dest == b"empty");
    }
    let accepted = || header::members(headers, ACCEPT);
    if accepted().any(|kind| kind.contains("rss") || kind.contains("atom")) || headers.contains_key(UPGRADE) {
        return false;
    }
    match accepted().next().map(|first| first.split(';').next().unwrap_or_default().trim()) {
        // Over plain HTTP and in old browsers, only `Referer` tells a page's own script from a scraper.
        None | Some("*/*") => is_automation || !headers.contains_key(REFERER),
        Some(first) => first.to_ascii_lowercase().contains("html"),
    }
}

/// Assets, downloads, feeds and discovery files, however the path is read.
fn is_for_programs(head: &Parts) -> bool {
    let is_feed_query = |query: &str| query.split('&').any(|pair| pair.starts_with("feed="));
    Target::new(head.uri.path()).spellings().all(|path| {
        let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        FileKind::of(path).is_some()
            || path.starts_with("/.well-known/")
            || path.ends_with("/info/refs")
            || matches!(name, "feed" | "feeds" | "rss" | "rss2" | "atom")
            || matches!(name.rsplit_once('.'), Some((_, "xml" | "txt" | "ics" | "webmanifest")))
            // WordPress without pretty links.
            || matches!(name, "" | "index.php") && head.uri.query().is_some_and(is_feed_query)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_page(target: &str, headers: &str) -> bool {
        let lines = headers.lines().filter_map(|line| line.split_once(": "));
        let request =
            lines.fold(http::Request::get(target), |request, (name, value)| request.header(name, value));
        is_page_request(&request.body(()).unwrap().into_parts().0, false)
    }

    #[test]
    fn a_navigation_is_a_page_and_so_is_a_request_that_says_nothing() {
        for headers in [
            "",
            "accept: */*",
            "accept: text/html,*/*;q=0.8\nreferer: http://a/",
            "sec-fetch-mode: cors\naccept: */*",
            "sec-fetch-site: none\nsec-fetch-mode: navigate\nsec-fetch-dest: document",
            "sec-fetch-site: same-origin\nsec-fetch-mode: navigate\nsec-fetch-dest: empty",
        ] {
            assert!(is_page("/wiki/Page", headers), "{headers}");
        }
        for headers in [
            "accept: */*\nreferer: http://a/",
            "accept: image/avif,*/*",
            "accept: application/json",
            "accept: text/html, application/atom+xml",
            "upgrade: websocket",
            "sec-fetch-site: same-origin\nsec-fetch-mode: cors\nsec-fetch-dest: empty\naccept: text/html",
            "sec-fetch-site: cross-site\nsec-fetch-mode: navigate\nsec-fetch-dest: iframe",
        ] {
            assert!(!is_page("/wiki/Page", headers), "{headers}");
        }
    }

    #[test]
    fn a_page_cannot_be_spelled_as_a_file() {
        for file in ["/a.css", "/blog/feed/", "/index.xml", "/robots.txt", "/?feed=rss2", "/.well-known/x"] {
            assert!(!is_page(file, ""), "{file}");
        }
        for page in ["/page;.css", "/page?.css", "/page?feed=rss2", "/.well-known/../page", "/feedback"] {
            assert!(is_page(page, ""), "{page}");
        }
    }
}
