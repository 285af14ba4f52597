//! One bounded download of a feed, list or key directory.

use std::time::Duration;

use anyhow::ensure;
use http::header::{ACCEPT, CACHE_CONTROL};
use http::{HeaderMap, StatusCode};
use reqwest::redirect;
use url::Url;

use super::{http_client, read_body};
use crate::diagnostic::Source;
use crate::header;
use crate::identity::FeedKind;

/// The text at `url`, and how long the server says it stays fresh.
pub async fn download(url: &Url, kind: FeedKind) -> anyhow::Result<(String, Option<Duration>)> {
    // A directory's URL is the signer's identity, so a redirect would lend it to someone else.
    let (accept, max_bytes, redirects) = match kind {
        FeedKind::Ranges | FeedKind::Agents => {
            ("application/json, */*;q=0.5", MAX_FEED_BYTES, redirect::Policy::limited(5))
        }
        FeedKind::Keys => (DIRECTORY_TYPES, MAX_DIRECTORY_BYTES, redirect::Policy::none()),
    };
    let builder = http_client().redirect(redirects).https_only(url.scheme() == "https").timeout(TIMEOUT);
    // Building reads the system's certificates from disk.
    let client = tokio::task::spawn_blocking(|| builder.build()).await??;

    let request = client.get(url.clone()).header(ACCEPT, accept);
    let response = request.send().await.map_err(reqwest::Error::without_url)?;
    ensure!(response.status() == StatusCode::OK, "the server answered {}", response.status());
    let max_age = max_age(response.headers());
    Ok((Source::decode("the answer", &read_body(response, max_bytes).await?)?.text, max_age))
}

fn max_age(headers: &HeaderMap) -> Option<Duration> {
    let seconds = header::members(headers, CACHE_CONTROL).filter_map(|directive| {
        match directive.to_ascii_lowercase().as_str() {
            "no-store" | "no-cache" => Some(0),
            other => other.strip_prefix("max-age=")?.trim_matches('"').parse().ok(),
        }
    });
    seconds.min().map(Duration::from_secs)
}

const DIRECTORY_TYPES: &str = "application/http-message-signatures-directory+json, */*;q=0.5";
/// Both sizes are counted after decompression.
const MAX_FEED_BYTES: usize = 4 << 20;
const MAX_DIRECTORY_BYTES: usize = 256 << 10;
const TIMEOUT: Duration = Duration::from_secs(15);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortest_caching_directive_holds() {
        let seconds = |value: &str| {
            max_age(&[(CACHE_CONTROL, value.parse().unwrap())].into_iter().collect()).map(|age| age.as_secs())
        };
        assert_eq!(seconds("public, Max-Age=3600"), Some(3600));
        assert_eq!(seconds("max-age=3600, no-store"), Some(0));
        assert_eq!(seconds("s-maxage=5, max-age=soon"), None);
    }
}
