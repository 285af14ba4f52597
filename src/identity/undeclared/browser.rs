//! Headers that the browser named in `User-Agent` would not have sent.
//!
//! Only the plain names of Chrome, Edge, Opera, Firefox and Safari are held to this. Apps and web
//! views change what their engine sends.

use http::header::{CONTENT_TYPE, RANGE, UPGRADE};
use http::request::Parts;
use http::{HeaderMap, Method};

use super::signal::Signal;

/// `secure` is whether the visitor used HTTPS.
pub fn contradiction(request: &Parts, user_agent: &[u8], secure: bool) -> Option<Signal> {
    let sent = SecHeaders::of(&request.headers);
    // Browsers send `Sec-Fetch-Site` with `Sec-Fetch-Mode`, or, over plain HTTP, neither.
    let lacks_metadata = !sent.fetch_site && (secure || sent.fetch_mode);
    if !lacks_metadata && sent.brands.is_none() {
        return None;
    }
    if sent.brands.is_some_and(|brands| brands.contains("Headless")) {
        return Some(Signal::HeadlessBrowser);
    }
    let browser = Browser::named(str::from_utf8(user_agent).ok()?)?;
    if lacks_metadata && browser.sends_fetch_metadata() && !may_lack_metadata(request) {
        return Some(Signal::NoFetchMetadata);
    }
    browser.is_contradicted_by(&sent).then_some(Signal::ContradictoryHints)
}

/// WebSocket handshakes, reports and their preflights, and media that a system player fetches.
fn may_lack_metadata(request: &Parts) -> bool {
    let headers = &request.headers;
    matches!(request.method, Method::OPTIONS | Method::CONNECT)
        || headers.contains_key(UPGRADE)
        || headers.contains_key(RANGE)
        || headers.get(CONTENT_TYPE).is_some_and(|kind| kind == "application/reports+json")
}

#[derive(Default)]
struct SecHeaders<'a> {
    fetch_site: bool,
    fetch_mode: bool,
    brands: Option<&'a str>,
    platform: Option<&'a str>,
}

impl<'a> SecHeaders<'a> {
    /// One pass costs less than four look-ups.
    fn of(headers: &'a HeaderMap) -> Self {
        let mut sent = Self::default();
        for (name, value) in headers {
            match name.as_str() {
                "sec-fetch-site" => sent.fetch_site = true,
                "sec-fetch-mode" => sent.fetch_mode = true,
                "sec-ch-ua" => sent.brands = value.to_str().ok().filter(|brands| !brands.is_empty()),
                "sec-ch-ua-platform" => sent.platform = value.to_str().ok(),
                _ => {}
            }
        }
        sent
    }
}

struct Browser<'a> {
    engine: Engine,
    /// Major and minor.
    version: (u32, u32),
    platform: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Engine {
    Chromium,
    Firefox,
    Safari,
}

impl<'a> Browser<'a> {
    fn named(user_agent: &'a str) -> Option<Self> {
        let (platform, products) = user_agent.strip_prefix("Mozilla/5.0 (")?.split_once(')')?;
        let products = products.strip_prefix(" AppleWebKit/537.36 (KHTML, like Gecko)").unwrap_or(products);
        let mut found = None;
        for product in products.split_ascii_whitespace() {
            let (name, version) = product.split_once('/').unwrap_or((product, ""));
            let engine = match name {
                "Chrome" => Engine::Chromium,
                "Firefox" => Engine::Firefox,
                "Version" => Engine::Safari,
                "AppleWebKit" | "(KHTML," | "like" | "Gecko)" | "Gecko" | "Mobile" | "Safari" | "Edg"
                | "EdgA" | "OPR" => continue,
                _ => return None,
            };
            // Android's web view gives both `Version` and `Chrome`.
            if found.replace((engine, version)).is_some() {
                return None;
            }
        }
        let (engine, version) = found?;
        let mut numbers = version.split('.').map(str::parse);
        let version = (numbers.next()?.ok()?, numbers.next().and_then(Result::ok).unwrap_or(0));
        Some(Self { engine, version, platform })
    }

    fn sends_fetch_metadata(&self) -> bool {
        self.version
            >= match self.engine {
                Engine::Chromium => (76, 0),
                Engine::Firefox => (90, 0),
                Engine::Safari => (16, 4),
            }
    }

    /// Hints that are missing prove nothing.
    fn is_contradicted_by(&self, sent: &SecHeaders<'_>) -> bool {
        let chromium = sent.brands.into_iter().flat_map(|brands| brands.split(',')).find_map(|brand| {
            brand.trim_ascii().strip_prefix("\"Chromium\";v=\"")?.strip_suffix('"')?.parse::<u32>().ok()
        });
        let Some(major) = chromium else { return false };
        // A phone that asks for the desktop site names Linux, so that name is held to nothing.
        let platform = [("Windows", "\"Windows\""), ("Macintosh", "\"macOS\"")]
            .into_iter()
            .find_map(|(name, hint)| self.platform.starts_with(name).then_some(hint));
        self.engine != Engine::Chromium
            || major != self.version.0
            || platform.zip(sent.platform).is_some_and(|(named, hinted)| named != hinted && hinted != "\"\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHROME: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) \
        Chrome/150.0.0.0 Safari/537.36";
    const FIREFOX: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";
    const SITE: (&str, &str) = ("sec-fetch-site", "none");
    const BRANDS: (&str, &str) = ("sec-ch-ua", r#""Not;A=Brand";v="8", "Chromium";v="150""#);

    fn found(user_agent: &str, secure: bool, headers: &[(&str, &str)]) -> Option<Signal> {
        let request = headers.iter().fold(http::Request::get("/"), |request, (n, v)| request.header(*n, *v));
        contradiction(&request.body(()).unwrap().into_parts().0, user_agent.as_bytes(), secure)
    }

    #[test]
    fn fetch_metadata_is_expected_only_where_the_named_browser_sends_it() {
        let safari = |version: &str| {
            format!(
                "Mozilla/5.0 (iPhone; CPU iPhone OS 16_3 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like \
                 Gecko) Version/{version} Mobile/15E148 Safari/604.1"
            )
        };
        for name in [CHROME, FIREFOX, &safari("16.4"), &safari("26.0.1")] {
            assert_eq!(found(name, true, &[]), Some(Signal::NoFetchMetadata), "{name}");
            assert_eq!(found(name, false, &[("sec-fetch-mode", "cors")]), Some(Signal::NoFetchMetadata));
            assert_eq!(found(name, false, &[]), None);
            assert_eq!(found(name, true, &[SITE]), None);
            assert_eq!(found(name, true, &[("upgrade", "websocket")]), None);
        }
        let web_view = CHROME.replace("Chrome/", "Version/4.0 Chrome/");
        for name in [safari("16.3"), CHROME.replace("150", "75"), web_view, format!("{CHROME} Shop/2")] {
            assert_eq!(found(&name, true, &[]), None, "{name}");
        }
    }

    #[test]
    fn hints_must_agree_with_the_name() {
        let on = |platform| [SITE, BRANDS, ("sec-ch-ua-platform", platform)];
        assert_eq!(found(CHROME, true, &on("\"Windows\"")), None);
        assert_eq!(found(&CHROME.replace("Windows NT 10.0", "X11; Linux"), true, &on("\"Android\"")), None);
        for (name, platform) in
            [(CHROME, "\"Linux\""), (FIREFOX, "\"Linux\""), (&CHROME.replace("150", "120"), "\"Windows\"")]
        {
            assert_eq!(found(name, true, &on(platform)), Some(Signal::ContradictoryHints), "{name}");
        }
        let headless = ("sec-ch-ua", r#""HeadlessChrome";v="150""#);
        assert_eq!(found(CHROME, true, &[SITE, headless]), Some(Signal::HeadlessBrowser));
    }
}
