//! Stand-ins for URLs and field values, so that neither is kept in the clear.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// Collision-resistant, because visitors choose the input; unkeyed, because replicas must agree.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(u64, u64);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let mut head = [0; 16];
        head.copy_from_slice(&blake3::hash(bytes).as_bytes()[..16]);
        let number = u128::from_le_bytes(head);
        Self(number as u64, (number >> 64) as u64)
    }

    /// The digest of a sequence, in which the boundaries between the parts count.
    pub fn of_parts<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut joined = SmallVec::<[u8; 256]>::new();
        for part in parts {
            joined.extend_from_slice(&(part.len() as u32).to_le_bytes());
            joined.extend_from_slice(part);
        }
        Self::of(&joined)
    }

    /// The digest of a value's serialised form.
    pub fn of_value(value: &impl Serialize) -> Self {
        Self::of(&serde_json::to_vec(value).unwrap_or_default())
    }

    /// The digest of this followed by `other`.
    pub fn and(self, other: Self) -> Self {
        Self::of([self.bytes(), other.bytes()].as_flattened())
    }

    pub fn bytes(self) -> [u8; 16] {
        (u128::from(self.1) << 64 | u128::from(self.0)).to_le_bytes()
    }

    pub fn short(self) -> u64 {
        self.0
    }
}

impl Hash for Digest {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0);
    }
}
