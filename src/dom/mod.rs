//! HTML as the tree that a browser builds with scripts off.
//!
//! ```text
//! bytes → tokenizer → builder → tree
//! ```
//!
//! The tree holds ranges of the source, and decodes only what is asked for. That makes it cheap enough to
//! build for every page, and lets a page be edited in place. Tests hold it equal to html5ever's, from which it
//! departs only so that nothing a reader of the source could see is left out of it:
//!
//! - A fragment's `<tr>` or `<td>` gets an implied table, where a browser would drop the tag.
//! - What follows `<frameset>` or `</body>` is read as the content of a body.
//! - Markup that makes no element, and a tag that is cut off, have nodes too.

mod builder;
mod element;
mod name;
mod parser;
pub mod scan;
#[cfg(test)]
pub mod tests;
mod text;
pub mod tokenizer;
mod tree;

pub use element::{ElementRef, RawAttribute};
pub use name::{Group, Name};
pub use parser::{Parser, Syntax, parse};
pub use text::{decode_text, decode_value};
pub use tree::{Kind, NodeId, Tree};

/// The page would take more than its share of time or memory.
#[derive(Debug)]
pub struct TooComplex;
