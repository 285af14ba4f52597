//! What a `User-Agent` that is in no catalogue says of its sender.
//!
//! One pass finds every cue, and most people's names hold none. A cue counts only where a product is
//! named: phones are called `M bot 54` and `Spider 8`.

use std::ops::Range;

use memchr::memmem;

use super::lexicon::{BROWSERS, CUES, Cue, DEVICES, LIBRARIES, LIBRARY_PARTS, SERVICES};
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
        DEVICES.is_in(self.text()) || BROWSERS.is_in(self.text())
    }

    fn text(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    fn begins_as_a_library(&self) -> bool {
        let product = self.text().split(|byte| b"/ (;".contains(byte)).next().unwrap_or_default();
        LIBRARIES.iter().any(|name| name.as_bytes() == product) || LIBRARY_PARTS.is_in(product)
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
            Cue::Agent => robot_word(!before.ends_with(b"_") && !has(after, "cfnetwork")),
            Cue::Innocent => None,
            Cue::Headless => Some(Signal::HeadlessBrowser),
            Cue::Impossible => Some(Signal::ImpossibleName),
            Cue::Url => (!has(self.text(), "browser")).then_some(Signal::ContactAddress),
            Cue::Contact => Some(Signal::ContactAddress),
            Cue::At => begins_with_domain(after).then_some(Signal::ContactAddress),
            // The browsers that say so go on to describe their platform.
            Cue::Compatible => {
                let product = after.split(|&byte| byte == b')').next().unwrap_or_default().trim_ascii();
                let counts = has(before, "mozilla/5")
                    && !product.is_empty()
                    && !is_device(product, 2)
                    && !BROWSERS.is_in(product);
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
            is_device(comment, 3) && !has(comment, "compatible")
        })
    }

    fn is_in_address(&self, at: usize) -> bool {
        let is_break = |byte: &u8| b" ;,()".contains(byte);
        let start = self.text()[..at].iter().rposition(is_break).map_or(0, |found| found + 1);
        let word = self.text()[start..].split(is_break).next().unwrap_or_default();
        word.starts_with(b"+") || word.contains(&b'@') || has(word, "://")
    }
}

/// A comment that names a system, or lists at least so many details.
fn is_device(comment: &[u8], semicolons: usize) -> bool {
    memchr::memchr_iter(b';', comment).count() >= semicolons || DEVICES.is_in(comment)
}

/// `example.com`, but not the version in `android@88.0`.
fn begins_with_domain(text: &[u8]) -> bool {
    let label = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'-').count();
    label > 0 && matches!(text[label..], [b'.', b'a'..=b'z', b'a'..=b'z', ..])
}

fn has(text: &[u8], word: &str) -> bool {
    memmem::find(text, word.as_bytes()).is_some()
}

/// The rest of a longer name is not read, nor further cues.
const MAX_BYTES: usize = 512;
const MAX_CUES: usize = 8;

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
