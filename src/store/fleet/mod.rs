//! The state that replicas share through Redis or Valkey.
//!
//! Every operation is one script, so it is atomic and costs one round trip. A site's keys share a
//! hash tag, so its scripts work in a cluster too.

mod approvals;
mod lessons;
mod limits;
mod link;
mod url;

pub use self::approvals::RedisApprovals;
pub use self::lessons::LessonLog;
pub use self::limits::{Hold, SharedLimits};
pub use self::link::Link;
pub use self::url::{RedisUrl, RedisUrlError};
