//! Remembered outcomes of forward-confirmed reverse DNS, and the queue of look-ups still to make.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use quick_cache::sync::Cache;
use tokio::sync::mpsc;

pub struct ReverseDns {
    outcomes: Cache<DnsQuestion, DnsOutcome>,
    /// Unset while look-ups are off.
    queue: OnceLock<mpsc::Sender<DnsQuestion>>,
}

impl ReverseDns {
    /// Turns look-ups on. Only the first caller is sent any questions.
    pub fn questions(&self) -> mpsc::Receiver<DnsQuestion> {
        let (sender, receiver) = mpsc::channel(MAX_QUEUED);
        self.queue.get_or_init(|| sender);
        receiver
    }

    /// Records a definite answer. A look-up that fails records nothing, so the last answer stands.
    pub fn answer(&self, question: DnsQuestion, confirmed: bool, now: Timestamp) {
        let now = now.as_second();
        let outcome =
            DnsOutcome { confirmed, trusted_until: now + TRUSTED_SECONDS, ask_at: now + FRESH_SECONDS };
        self.outcomes.insert(question, outcome);
    }

    /// False when offline, and in commands that do not serve.
    pub(super) fn is_on(&self) -> bool {
        self.queue.get().is_some()
    }

    /// Whether the address belongs to one of the domains; `None` while that is being found out.
    pub(super) fn confirms(&self, question: DnsQuestion, now: Timestamp) -> Option<bool> {
        let Some(queue) = self.queue.get() else { return Some(false) };
        let now = now.as_second();
        let last = self.outcomes.get(&question).unwrap_or_default();
        if now >= last.ask_at
            && let Ok(place) = queue.try_reserve()
        {
            self.outcomes.insert(question.clone(), DnsOutcome { ask_at: now + RETRY_SECONDS, ..last });
            place.send(question);
        }
        (now < last.trusted_until).then_some(last.confirmed)
    }
}

impl Default for ReverseDns {
    fn default() -> Self {
        Self { outcomes: Cache::new(MAX_REMEMBERED), queue: OnceLock::new() }
    }
}

/// Does this address have a name in one of these domains, which resolves back to it?
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct DnsQuestion {
    pub address: IpAddr,
    pub(super) domains: Arc<[String]>,
}

impl DnsQuestion {
    /// Whether `name` is in one of the domains: `evilexample.com` is not in `example.com`.
    pub fn covers(&self, name: &str) -> bool {
        let name = name.trim_end_matches('.').to_ascii_lowercase();
        // An escaped dot is part of a label.
        !name.contains('\\')
            && self.domains.iter().any(|domain| {
                name.strip_suffix(domain).is_some_and(|host| host.is_empty() || host.ends_with('.'))
            })
    }
}

/// Times are Unix seconds.
#[derive(Clone, Copy, Default)]
struct DnsOutcome {
    confirmed: bool,
    trusted_until: i64,
    ask_at: i64,
}

const MAX_REMEMBERED: usize = 32_768;
/// When the queue is full an agent stays `claimed`, and its next request asks again.
const MAX_QUEUED: usize = 256;
const RETRY_SECONDS: i64 = 30;
const FRESH_SECONDS: i64 = 60 * 60;
const TRUSTED_SECONDS: i64 = 24 * 60 * 60;

#[cfg(test)]
mod tests {
    use super::*;

    fn question() -> DnsQuestion {
        DnsQuestion { address: [192, 0, 2, 1].into(), domains: ["bot.example".to_owned()].into() }
    }

    #[test]
    fn a_domain_matches_on_a_label_boundary() {
        assert!(question().covers("Crawl-1.BOT.example.") && question().covers("bot.example"));
        for name in ["evilbot.example.", "bot.example.evil.test.", "evil\\.bot.example.", ""] {
            assert!(!question().covers(name), "{name}");
        }
    }

    #[test]
    fn an_answer_is_asked_for_once_and_outlasts_failed_refreshes_for_a_day() {
        let (dns, at) = (ReverseDns::default(), |second| Timestamp::from_second(second).unwrap());
        let mut questions = dns.questions();
        assert_eq!([dns.confirms(question(), at(1)), dns.confirms(question(), at(2))], [None, None]);
        assert_eq!(questions.len(), 1);

        dns.answer(questions.try_recv().unwrap(), true, at(3));
        assert_eq!((dns.confirms(question(), at(60)), questions.len()), (Some(true), 0));
        assert_eq!((dns.confirms(question(), at(2 * FRESH_SECONDS)), questions.len()), (Some(true), 1));
        assert_eq!(dns.confirms(question(), at(3 + TRUSTED_SECONDS)), None);
    }
}
