//! Which element a request activates: routes, forms, links and bodies.
//!
//! A page's elements are digested into a [`PageActions`], and [`Learned`] remembers those of a whole
//! site, so that a later request can be traced back to the link or form that leads to it.

mod body;
mod digest;
pub(crate) mod elements;
mod facts;
mod field;
mod form;
mod graphql;
mod hosts;
mod interest;
mod learned;
mod link;
mod page_actions;
mod provenance;
mod resolver;
mod route;
mod target;
mod url_key;

pub use body::Body;
pub(crate) use body::{BodyError, BodyFormat, MAX_HELD_BODY, Multipart};
pub use facts::Facts;
pub(crate) use field::{Field, FieldKind, key_of};
pub(crate) use form::{Certainty, FormMatch};
pub use graphql::Graphql;
pub(crate) use graphql::ResponseKeys;
pub(crate) use hosts::{HostPattern, Hosts, SitesByHost};
pub use interest::Interest;
pub(crate) use interest::UNMENTIONED_URL;
pub use learned::Learned;
pub(crate) use learned::{LearnedView, LearningBudget};
pub(crate) use link::LinkDecisions;
pub use page_actions::PageActions;
pub(crate) use route::{AnswerPart, MatchedRoutes, Preset, Route, Routes, Snippet};
pub use target::Target;
