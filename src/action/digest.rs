//! Stand-ins for URLs, field values and rules, so that they take little room and are not kept in the clear.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64, xxh3_64_with_seed};

/// Unkeyed, because replicas must agree. It need not resist a crafted collision, which would gain an
/// agent no more than leaving out its name does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(pub u64);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64(bytes.as_ref()))
    }

    /// Only for noticing repeats: another build may give another digest.
    pub fn of_value(value: &impl Hash) -> Self {
        let mut hasher = Xxh3Default::new();
        value.hash(&mut hasher);
        Self(hasher.finish())
    }

    /// The digest of this followed by `bytes`. The boundary between them counts.
    pub fn and(self, bytes: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64_with_seed(bytes.as_ref(), self.0))
    }

    pub fn with(self, other: Self) -> Self {
        self.and(other.0.to_le_bytes())
    }
}
