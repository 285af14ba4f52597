//! Who is asking: the catalogue, the client address, ranges and signatures.
//!
//! What a request *claims* (a `User-Agent` token, a `Signature-Agent` URL) is kept apart from what
//! *proves* it (a signature, a published range, reverse DNS). Nothing here touches the network:
//! [`Evidence`] holds what has been fetched, and notes what is missing for `fetch` to get.

mod accept;
mod address_proof;
mod agent;
mod catalogue;
mod client;
mod evidence;
mod identifier;
mod ranges;
mod reverse_dns;
mod settings;
mod signature;
mod tokens;
mod treatment;

pub use accept::{preferred_media_type, prefers_markdown};
pub use agent::{Agent, Category, Instance, Trust, subscriber_network};
pub use catalogue::{Catalogue, Entry};
pub use client::{AddressHeader, Client, ClientAddresses, Peer, TrustedProxy};
pub use evidence::{Evidence, Feed, FeedKind};
pub use identifier::Identifier;
pub use ranges::is_private;
pub use reverse_dns::{DnsQuestion, ReverseDns};
pub use settings::{AgentSettings, RangeSource, SettingsError, SignerSettings};
pub use signature::{ACCEPT_SIGNATURE, KeySet, Message, body_matches_digest, signs_body};
pub use treatment::{Ceiling, Handling, Treatment, TreatmentSettings, Treatments};
