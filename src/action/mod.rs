//! Which element a request activates: routes, forms, links and bodies.
//!
//! A page's elements are digested into a [`Lesson`], and [`Learned`] remembers the lessons of a
//! site, so that a later request can be traced back to the link or form that leads to it.

mod body;
mod digest;
pub(crate) mod elements;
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

pub use body::Body;
pub(crate) use body::{BodyError, MAX_HELD_BODY};
pub(crate) use body::{Format, Multipart, essence};
pub(crate) use field::is_token_name;
pub(crate) use field::{Field, FieldKind};
pub(crate) use form::FormMatch;
pub(crate) use hosts::Hosts;
pub use interest::Interest;
pub(crate) use learned::Known;
pub use learned::Learned;
pub use lesson::Lesson;
pub(crate) use link::{LinkDecisions, Reached};
pub(crate) use place::Found;
pub(crate) use route::{Preset, Route};
pub(crate) use route::{Routed, Routes, Snippet, SnippetKind};
pub use target::Target;
