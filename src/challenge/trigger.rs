//! When `when = "overloaded"` holds.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use jiff::Timestamp;

/// The challenge ends the overload that set it off, so it must outlast it. It holds for a minute,
/// and for twice as long each time that the overload comes straight back.
#[derive(Default)]
pub struct OverloadTrigger {
    /// Both in seconds. Threads that race here agree to within one step.
    until: AtomicI64,
    hold: AtomicI64,
}

impl OverloadTrigger {
    pub fn holds(&self, overloaded: bool, now: Timestamp) -> bool {
        let (now, until) = (now.as_second(), self.until.load(Relaxed));
        if overloaded {
            let hold = match now - until {
                ..0 => self.hold.load(Relaxed),
                0..SHORTEST_HOLD => (self.hold.load(Relaxed) * 2).clamp(SHORTEST_HOLD, LONGEST_HOLD),
                _ => SHORTEST_HOLD,
            };
            if self.until.fetch_max(now + hold, Relaxed) <= now {
                self.hold.store(hold, Relaxed);
                tracing::warn!("the origin is overloaded, so pages need a pass for at least {hold} s");
            }
        }
        overloaded || now < until
    }
}

const SHORTEST_HOLD: i64 = 60;
const LONGEST_HOLD: i64 = 32 * 60;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_outlasts_an_overload_and_for_longer_when_that_returns() {
        let trigger = OverloadTrigger::default();
        for (second, overloaded, holds) in [
            (0, false, false),
            (1, true, true),
            (30, true, true),
            (89, false, true),
            (90, false, false),
            (92, true, true),
            (211, false, true),
            (212, false, false),
            (1000, true, true),
            (1060, false, false),
        ] {
            let now = Timestamp::from_second(1_800_000_000 + second).unwrap();
            assert_eq!(trigger.holds(overloaded, now), holds, "at {second}");
        }
    }
}
