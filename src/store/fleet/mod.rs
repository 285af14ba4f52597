//! The state that replicas share through Redis or Valkey.
//!
//! Every operation is one script, so it is atomic and costs one round trip. A site's keys share a
//! hash tag, so its scripts work in a cluster too.

mod approvals;
mod ceilings;
mod learned;
mod limits;
mod link;
mod secret;
mod url;

pub use self::approvals::RedisApprovals;
pub use self::ceilings::spend_ceiling;
pub use self::learned::LearnedLog;
pub use self::limits::{SharedLimits, SharedPermit};
pub use self::link::RedisLink;
pub use self::secret::shared_secret;
pub use self::url::{RedisUrl, RedisUrlError};

/// What all of a site's keys begin with.
fn site_prefix(site: &str) -> String {
    format!("doorward:{{site:{site}}}")
}
