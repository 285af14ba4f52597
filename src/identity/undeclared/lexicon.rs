//! The words that names are read by, all in lower case.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

#[derive(Clone, Copy)]
pub enum Cue {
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
pub struct Lexicon<T> {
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

    pub fn is_in(&self, text: &[u8]) -> bool {
        self.searcher.as_ref().is_some_and(|searcher| searcher.is_match(text))
    }

    pub fn find<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = (T, Range<usize>)> {
        let found = self.searcher.iter().flat_map(move |searcher| searcher.find_iter(text));
        found.map(|word| (self.meanings[word.pattern().as_usize()], word.range()))
    }
}

pub static CUES: LazyLock<Lexicon<Cue>> = LazyLock::new(|| {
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

pub static SERVICES: LazyLock<Lexicon<()>> = LazyLock::new(|| {
    let feed_readers = "feed|rss|podcast|newsblur|inoreader|miniflux|newsboat|netnewswire|bazqux|theoldreader|\
        akregator|liferea|thunderbird|reeder|overcast|flipboard|castbox|antennapod|gpodder|pocketcasts|\
        g2reader|pocketparser|instapaper";
    let previews = "preview|unfurl|embedly|iframely|externalhit|facebookcatalog|facebot|twitterbot|\
        linkedinbot|slackbot|slack-img|discordbot|telegrambot|whatsapp/|pinterest/|pinterestbot|redditbot|\
        mastodon|pleroma|akkoma|misskey|gotosocial|friendica|lemmy/|bluesky|synapse|mattermost|onebox|\
        imageproxy|github-camo|vkshare|google-read-aloud|favicon|google-pagerenderer|bitlybot|groupmebot|\
        keybasebot";
    let monitors = "monitor|uptime|healthcheck|health-check|health check|pingdom|statuscake|site24x7|\
        synthetic|datadog|newrelic|nagios|check_http|zabbix|icinga|prometheus|blackbox|kube-probe|googlehc|\
        checkly|catchpoint|updown.io|nodeping|gatus/|lighthouse|gtmetrix|validator|site-verification|\
        sentry/|nixstats|freshping|traffic-manager|testing-tool|google-safety";
    let archives = "archiv|heritrix|wayback|alwaysonline";
    let callbacks = "webhook|hookshot|stripe/|paypal|let's encrypt|apis-google";
    let packages = "git/|git-lfs|git-annex|apt-http|apk-tools|libdnf|yum/|pacman/|pip/|poetry/|npm/|yarn/|\
        cargo/|composer/|maven|gradle/|nuget|bundler/|rubygems|homebrew|docker/|containerd/|helm/";
    Lexicon::new(&[feed_readers, previews, monitors, archives, callbacks, packages].map(|words| ((), words)))
});

/// Found anywhere in the first product's name.
pub static LIBRARY_PARTS: LazyLock<Lexicon<()>> = LazyLock::new(|| {
    Lexicon::new(&[((), "http|curl|wget|python|urllib|requests|scrapy|mechanize|libwww|guzzle")])
});
/// The whole of the first product's name.
#[rustfmt::skip]
pub const LIBRARIES: &[&str] = &[
    "ahc", "apachebench", "aria2", "axios", "bun", "colly", "crawlee", "dart", "deno", "excon", "faraday",
    "finch", "go", "go-resty", "got", "hackney", "htmlparser", "insomnia", "java", "jersey", "jetty", "jsoup",
    "ktor-client", "libsoup", "lwp-trivial", "newspaper", "node", "node-fetch", "node-superagent", "node.js",
    "php", "postmanruntime", "reactornetty", "req", "reqwest", "rest-client", "restsharp", "ruby", "symfony",
    "trafilatura", "typhoeus", "undici", "unirest-java", "ureq",
];
pub static DEVICES: LazyLock<Lexicon<()>> =
    LazyLock::new(|| Lexicon::new(&[((), "android|windows|linux|mac|iphone|ipad|x11|darwin|tv")]));
pub static BROWSERS: LazyLock<Lexicon<()>> =
    LazyLock::new(|| Lexicon::new(&[((), "mozilla|opera|msie|konqueror|browse|webkit|midp")]));
