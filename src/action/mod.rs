//! Which element a request activates: routes, forms, links and bodies.
//!
//! A page's [`elements`] are digested into a [`Lesson`], and [`Learned`] remembers the lessons of a
//! site, so that a later request can be traced back to the link or form that leads to it.

mod body;
mod digest;
pub mod elements;
mod field;
mod form;
mod hosts;
mod interest;
mod learned;
mod lesson;
mod link;
mod place;
mod route;
mod table;
mod target;

pub use body::{Body, BodyError, Format, MAX_HELD_BODY, Multipart, essence};
pub use field::{Field, FieldKind, is_token_name};
pub use form::{Activation, FormMatch};
pub use hosts::Hosts;
pub use interest::Interest;
pub use learned::{Known, Learned};
pub use lesson::Lesson;
pub use link::{LinkDecisions, Reached};
pub use place::Found;
pub use route::{Preset, Route, Routed, Routes, Snippet, SnippetKind, innermost, lineage};
pub use target::Target;
