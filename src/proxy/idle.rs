//! A worker's client connections that carry no request, and closing them when files run short.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures_util::future::{AbortHandle, AbortRegistration};
use parking_lot::Mutex;

#[derive(Default)]
pub struct IdleConnections(Mutex<HashMap<usize, Arc<Activity>>>);

impl IdleConnections {
    /// Watches a new connection, whose task is to be aborted through the registration.
    pub fn watch(&self, now: Instant) -> (WatchedConnection<'_>, AbortRegistration) {
        let (close, registration) = AbortHandle::new_pair();
        let activity = Arc::new(Activity { idle_since: Mutex::new(Some(now)), close });
        self.0.lock().insert(Arc::as_ptr(&activity).addr(), activity.clone());
        (WatchedConnection { among: self, activity }, registration)
    }

    /// Closes the quarter that has been idle for longest, and says how many that was.
    pub fn close_oldest(&self, now: Instant) -> usize {
        let all = self.0.lock();
        let mut idle: Vec<_> = (all.values())
            .filter_map(|activity| Some(((*activity.idle_since.lock())?, &activity.close)))
            .filter(|(since, _)| now.duration_since(*since) >= MIN_IDLE)
            .collect();
        idle.sort_unstable_by_key(|(since, _)| *since);
        idle.truncate(idle.len().div_ceil(4));
        idle.iter().for_each(|(_, close)| close.abort());
        idle.len()
    }
}

pub struct WatchedConnection<'a> {
    among: &'a IdleConnections,
    activity: Arc<Activity>,
}

impl WatchedConnection<'_> {
    /// A connection is idle until a request's head is complete, so trickling one keeps no place.
    pub fn set_idle(&self, now: Instant) {
        *self.activity.idle_since.lock() = Some(now);
    }

    pub fn set_busy(&self) {
        *self.activity.idle_since.lock() = None;
    }
}

impl Drop for WatchedConnection<'_> {
    fn drop(&mut self) {
        self.among.0.lock().remove(&Arc::as_ptr(&self.activity).addr());
    }
}

struct Activity {
    idle_since: Mutex<Option<Instant>>,
    close: AbortHandle,
}

/// A younger one is most likely about to send a request.
pub const MIN_IDLE: Duration = Duration::from_millis(500);
