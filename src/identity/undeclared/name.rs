//! What a `User-Agent` that is in no catalogue says of its sender.
//!
//! One pass finds every cue, and most people's names hold none. A cue counts only where a product is
//! named: phones are called `M bot 54` and `Spider 8`.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem;

use super::signal::Signal;

/// The start of a `User-Agent`, in lower case.
pub struct ClientName {
    buffer: [u8; MAX_BYTES],
    length: usize,
}

impl ClientName {
    pub fn new(user_agent: &[u8]) -> Self {
        let text = user_agent.trim_ascii();
        let mut name = Self { buffer: [0; MAX_BYTES], length: text.len().min(MAX_BYTES) };
        name.buffer.iter_mut().zip(text).for_each(|(lower, byte)| *lower = byte.to_ascii_lowercase());
        name
    }

    /// The evidence of automation in the name alone. A service shows none.
    pub fn signal(&self) -> Option<Signal> {
        let signal = if self.length == 0 {
            Signal::NoName
        } else if !self.begins_as_a_browser() && self.begins_as_a_library() {
            Signal::HttpLibrary
        } else {
            let cues = CUES.find(self.text()).take(MAX_CUES);
            cues.filter_map(|(cue, at)| self.weigh(cue, at)).min()?
        };
        (!self.is_service()).then_some(signal)
    }

    /// Whether it opens as the name of every graphical browser does, and of many robots.
    pub fn begins_as_a_browser(&self) -> bool {
        self.text().starts_with(b"mozilla/") || self.text().starts_with(b"opera/")
    }

    /// Whether it is a feed reader, link preview, monitor, archive, webhook, git or a package manager.
    pub fn is_service(&self) -> bool {
        let mut words = SERVICES.find(self.text()).take(MAX_CUES);
        words.any(|((), at)| !self.is_in_address(at.start) && !self.describes_device(at.start))
    }

    /// Whether it names a device or a browser engine, as the programs that people use do.
    pub fn names_a_platform(&self) -> bool {
        has_any(self.text(), DEVICES) || has_any(self.text(), BROWSERS)
    }

    fn text(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    fn begins_as_a_library(&self) -> bool {
        let product = self.text().split(|byte| b"/ (;".contains(byte)).next().unwrap_or_default();
        LIBRARIES.iter().any(|name| name.as_bytes() == product) || has_any(product, LIBRARY_PARTS)
    }

    fn weigh(&self, cue: Cue, at: Range<usize>) -> Option<Signal> {
        let (before, after) = (&self.text()[..at.start], &self.text()[at.end..]);
        let robot_word =
            |counts: bool| (counts && !self.describes_device(at.start)).then_some(Signal::RobotWord);
        match cue {
            Cue::Stem => robot_word(true),
            // Android's builds are named `…-user-20100728`.
            Cue::Ending => robot_word(match after {
                [b'-', next, ..] => !next.is_ascii_digit(),
                [next, ..] => !next.is_ascii_alphabetic(),
                [] => true,
            }),
            // Apple's system services are agents too.
            Cue::Agent => robot_word(!before.ends_with(b"_") && !has_any(after, &["cfnetwork"])),
            Cue::Innocent => None,
            Cue::Headless => Some(Signal::HeadlessBrowser),
            Cue::Impossible => Some(Signal::ImpossibleName),
            Cue::Url => (!has_any(self.text(), &["browser"])).then_some(Signal::ContactAddress),
            Cue::Contact => Some(Signal::ContactAddress),
            Cue::At => begins_with_domain(after).then_some(Signal::ContactAddress),
            // The browsers that say so go on to describe their platform.
            Cue::Compatible => {
                let product = after.split(|&byte| byte == b')').next().unwrap_or_default().trim_ascii();
                let counts = has_any(before, &["mozilla/5"])
                    && !product.is_empty()
                    && !is_device(product, 2)
                    && !has_any(product, BROWSERS);
                counts.then_some(Signal::CompatibleProduct)
            }
        }
    }

    fn describes_device(&self, at: usize) -> bool {
        let (before, after) = self.text().split_at(at);
        let mut depth = 0_usize;
        let opening = before.iter().rposition(|byte| {
            depth += usize::from(b")]".contains(byte));
            b"([".contains(byte) && depth.checked_sub(1).map(|outer| depth = outer).is_none()
        });
        opening.is_some_and(|opening| {
            let end = at + after.iter().position(|byte| b")]".contains(byte)).unwrap_or(after.len());
            let comment = &self.text()[opening..end];
            is_device(comment, 3) && !has_any(comment, &["compatible"])
        })
    }

    fn is_in_address(&self, at: usize) -> bool {
        let is_break = |byte: &u8| b" ;,()".contains(byte);
        let start = self.text()[..at].iter().rposition(is_break).map_or(0, |found| found + 1);
        let word = self.text()[start..].split(is_break).next().unwrap_or_default();
        word.starts_with(b"+") || has_any(word, &["://", "@"])
    }
}

/// A comment that names a system, or lists at least so many details.
fn is_device(comment: &[u8], semicolons: usize) -> bool {
    memchr::memchr_iter(b';', comment).count() >= semicolons || has_any(comment, DEVICES)
}

/// `example.com`, but not the version in `android@88.0`.
fn begins_with_domain(text: &[u8]) -> bool {
    let label = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'-').count();
    label > 0 && matches!(text[label..], [b'.', b'a'..=b'z', b'a'..=b'z', ..])
}

fn has_any(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| memmem::find(text, word.as_bytes()).is_some())
}

#[derive(Clone, Copy)]
enum Cue {
    /// Counts anywhere in a product's name.
    Stem,
    /// Counts at the end of a word.
    Ending,
    Agent,
    /// Holds another cue, and hides it.
    Innocent,
    Headless,
    Impossible,
    Url,
    Contact,
    At,
    Compatible,
}

/// Words, each standing for a `T`. Of two that overlap, the earlier and then the longer is found.
struct Lexicon<T> {
    searcher: Option<AhoCorasick>,
    meanings: Vec<T>,
}

impl<T: Copy> Lexicon<T> {
    fn new(groups: &[(T, &'static str)]) -> Self {
        let words = groups.iter().flat_map(|&(meaning, words)| words.split('|').map(move |w| (w, meaning)));
        let (words, meanings): (Vec<_>, _) = words.unzip();
        // Building fails only past billions of states.
        let searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(words).ok();
        Self { searcher, meanings }
    }

    fn find<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = (T, Range<usize>)> {
        let found = self.searcher.iter().flat_map(move |searcher| searcher.find_iter(text));
        found.map(|word| (self.meanings[word.pattern().as_usize()], word.range()))
    }
}

static CUES: LazyLock<Lexicon<Cue>> = LazyLock::new(|| {
    Lexicon::new(&[
        (Cue::Stem, "crawl|spider|spyder|scrap|fetch|indexer|slurp|nutch|scanner|harvester|extractor"),
        (Cue::Ending, "bot|-ai|-agent|-user|-cli|-llm|-gpt|-mcp|-research"),
        (Cue::Agent, "agent/|agent-"),
        (Cue::Innocent, "cubot|prefetch|camscanner|scrapbook"),
        (Cue::Headless, "headless|phantomjs|slimerjs|lightpanda|jsdom|htmlunit"),
        (Cue::Headless, "puppeteer|playwright|selenium|cypress/"),
        (Cue::Impossible, "nt 11.|nt 12."),
        (Cue::Url, "://"),
        (Cue::Contact, "+http|+www"),
        (Cue::At, "@"),
        (Cue::Compatible, "compatible;"),
    ])
});

static SERVICES: LazyLock<Lexicon<()>> = LazyLock::new(|| {
    let feed_readers = "feed|rss|podcast|newsblur|inoreader|miniflux|newsboat|netnewswire|bazqux|theoldreader|\
        akregator|liferea|thunderbird|reeder|overcast|flipboard|castbox|antennapod|gpodder|pocketcasts";
    let previews = "preview|unfurl|embedly|iframely|externalhit|facebookcatalog|facebot|twitterbot|\
        linkedinbot|slackbot|slack-img|discordbot|telegrambot|whatsapp/|pinterest/|pinterestbot|redditbot|\
        mastodon|pleroma|akkoma|misskey|gotosocial|friendica|lemmy/|bluesky|synapse|mattermost|onebox|\
        imageproxy|github-camo|vkshare|google-read-aloud|google favicon";
    let monitors = "monitor|uptime|healthcheck|health-check|health check|pingdom|statuscake|site24x7|\
        synthetic|datadog|newrelic|nagios|check_http|zabbix|icinga|prometheus|blackbox|kube-probe|googlehc|\
        checkly|catchpoint|updown.io|nodeping|gatus/|lighthouse|gtmetrix|validator|site-verification";
    let archives = "archiv|heritrix|wayback";
    let callbacks = "webhook|hookshot|stripe/|paypal|let's encrypt|apis-google";
    let packages = "git/|git-lfs|git-annex|apt-http|apk-tools|libdnf|yum/|pacman/|pip/|poetry/|npm/|yarn/|\
        cargo/|composer/|maven|gradle/|nuget|bundler/|rubygems|homebrew|docker/|containerd/|helm/";
    Lexicon::new(&[feed_readers, previews, monitors, archives, callbacks, packages].map(|words| ((), words)))
});

/// Found anywhere in the first product's name.
const LIBRARY_PARTS: &[&str] =
    &["http", "curl", "wget", "python", "urllib", "requests", "scrapy", "mechanize", "libwww", "guzzle"];
#[rustfmt::skip]
const LIBRARIES: &[&str] = &[
    "ahc", "apachebench", "aria2", "axios", "bun", "colly", "crawlee", "dart", "deno", "excon", "faraday",
    "finch", "go", "go-resty", "got", "hackney", "htmlparser", "insomnia", "java", "jersey", "jetty", "jsoup",
    "ktor-client", "libsoup", "lwp-trivial", "newspaper", "node", "node-fetch", "node-superagent", "node.js",
    "php", "postmanruntime", "reactornetty", "req", "reqwest", "rest-client", "restsharp", "ruby", "symfony",
    "trafilatura", "typhoeus", "undici", "unirest-java", "ureq",
];
const DEVICES: &[&str] = &["android", "windows", "linux", "mac", "iphone", "ipad", "x11", "darwin", "tv"];
const BROWSERS: &[&str] = &["mozilla", "opera", "msie", "konqueror", "browse", "webkit", "midp"];

/// The rest of a longer name is not read, nor further cues.
const MAX_BYTES: usize = 512;
const MAX_CUES: usize = 16;

#[cfg(test)]
mod tests {
    use super::*;

    const CHROME: &str =
        "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/150.0.0.0";

    fn signal(text: &str) -> Option<Signal> {
        ClientName::new(text.replace("CHROME", CHROME).as_bytes()).signal()
    }

    #[test]
    fn names_that_no_list_has_are_told_by_their_shape() {
        for (text, expected) in [
            ("AcmeBot/2.0", Signal::RobotWord),
            ("quux-web-crawler", Signal::RobotWord),
            ("Zorblax-User/1.0", Signal::RobotWord),
            ("CHROME Safari/537.36 ShoppingAgent/3", Signal::RobotWord),
            ("Mozilla/5.0 (Linux; Android 9; compatible; QuuxSpider)", Signal::RobotWord),
            ("QuuxBot/1 (+https://quux.example/feedback) python-requests/2", Signal::RobotWord),
            ("Zorblax/1.0 (+https://zorblax.example)", Signal::ContactAddress),
            ("CHROME ops@zorblax.example", Signal::ContactAddress),
            ("Mozilla/5.0 (compatible; Zorblax/1.0)", Signal::CompatibleProduct),
            ("curl/8.5.0", Signal::HttpLibrary),
            ("Scrapy/2.11 (+https://scrapy.org)", Signal::HttpLibrary),
            ("zig-http-client/0.1", Signal::HttpLibrary),
            ("node", Signal::HttpLibrary),
            ("Mozilla/5.0 (X11; Linux x86_64) HeadlessChrome/150.0.0.0", Signal::HeadlessBrowser),
            (" ", Signal::NoName),
            ("Mozilla/5.0 (Windows NT 11.0; Win64; x64) Chrome/150.0.0.0", Signal::ImpossibleName),
        ] {
            assert_eq!(signal(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn devices_apps_and_services_show_no_signal() {
        for text in [
            "CHROME Safari/537.36",
            "Mozilla/5.0 (Linux; Android 14; Robo Bot 7 (2026) Spider) Chrome/150.0.0.0",
            "CHROME [FB_IAB/FB4A;FBMF/Talbot;FBAV/400.0;]",
            "CHROME (Searcher android@150.0.1)",
            "Mozilla/5.0 (compatible; MSIE 10.0; Windows NT 6.2)",
            "Shop/4.2 (Android 15) okhttp/4.12.0",
            "Lynx/2.9.0 libwww-FM/2.14",
            "git/2.47.3",
            "pip/25.0 {\"python\":\"3.13\"}",
            "Mozilla/5.0 (compatible; QuuxFeedFetcher/1.0; +https://quux.example)",
            "http.rb/5.1.1 (Mastodon/4.3; +https://social.example/)",
            "Mozilla/5.0 (compatible; QuuxUptimeBot/1.0)",
        ] {
            assert_eq!(signal(text), None, "{text}");
        }
    }
}
