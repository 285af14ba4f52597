//! Withheld text in data: scripts, JSON and the payloads of frameworks.
//!
//! Data is masked, never emptied. What must not be read is overwritten with spaces of the same length, and
//! the rest stays as the origin sent it, so the script that reads it keeps working.

mod escapes;
pub mod flight;
mod formats;
mod json;
mod mask;
mod passages;
mod sentences;
mod spelling;
#[cfg(test)]
mod tests;

pub(crate) use formats::{DataFormat, PageOfData};
pub use json::mask_article_body;
pub(crate) use json::mask_parts;
pub(crate) use passages::MIN_LETTERS;
pub use passages::Passages;
pub use sentences::{holds_sentence, mask_sentences};
pub use spelling::letters;
