//! The name that ties a refusal to its line in the log.

use std::fmt;
use std::hash::{BuildHasher, RandomState};

/// Sixteen hexadecimal digits that say nothing about the traffic before them. Not a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RequestId([u8; 16]);

impl RequestId {
    pub(crate) fn random() -> Self {
        // Each `RandomState` has keys of its own, derived on this thread without a system call.
        let bits = RandomState::new().hash_one(());
        Self(std::array::from_fn(|place| b"0123456789abcdef"[(bits >> (4 * place)) as usize & 0xf]))
    }

    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
