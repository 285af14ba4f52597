//! Who is asking: the catalogue, the client address, ranges, signatures and signs of automation.
//!
//! What a request *claims* (a `User-Agent` token, a `Signature-Agent` URL) is kept apart from what
//! *proves* it (a signature, a published range, reverse DNS). Nothing here touches the network:
//! [`Evidence`] holds what has been fetched, and notes what is missing for `fetch` to get.

mod accept;
mod address_proof;
mod agent;
mod agent_list;
mod catalogue;
mod client;
mod evidence;
mod identifier;
mod keys;
mod ranges;
mod reverse_dns;
mod sail;
mod settings;
mod signature;
mod tokens;
mod treatment;
mod undeclared;
mod visitor;

pub(crate) use accept::{prefers_html, prefers_markdown};
pub use agent::{Agent, Category, Trust};
pub(crate) use agent::{Instance, subscriber_network};
pub use agent_list::AgentList;
pub(crate) use catalogue::AgentAliases;
pub use catalogue::{Catalogue, CatalogueEntry};
pub(crate) use client::PeerKind;
pub use client::{AddressHeader, ClientAddress, ClientAddresses, TrustedProxy};
pub use evidence::{Evidence, Feed, FeedKind};
pub use identifier::Identifier;
pub use keys::KeySet;
pub(crate) use ranges::{is_likely_proxy, is_private};
pub(crate) use reverse_dns::{DnsQuestion, ReverseDns};
pub(crate) use settings::ListSource;
pub use settings::{AgentSettings, SettingsError, SignerSettings};
pub use signature::SignedRequest;
pub(crate) use signature::{ACCEPT_SIGNATURE, body_matches_digest, signs_body};
pub(crate) use treatment::{Ceiling, Handling, Treatment, TreatmentSettings, Treatments};
pub use undeclared::{Signal, Undeclared};
pub use visitor::Visitor;
