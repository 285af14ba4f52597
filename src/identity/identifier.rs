//! From a request to an [`Agent`]: what it claims to be, then what proves or disproves that.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use http::header::USER_AGENT;
use http::request::Parts;
use http::{HeaderMap, HeaderName};
use jiff::Timestamp;

use super::address_proof::AddressProof;
use super::catalogue::{CAP_CLIENT, Catalogue, MARKDOWN_CLIENT, UNLISTED_SIGNER};
use super::signature::{Message, SIGNATURE_AGENT, Signed, Verifier};
use super::tokens::Tokens;
use super::{
    Agent, AgentSettings, Evidence, Feed, RangeSource, SettingsError, SignerSettings, Trust, Visitor,
    prefers_markdown,
};

/// Tells agents from everyone else, under one configuration.
pub struct Identifier {
    catalogue: Catalogue,
    tokens: Tokens<usize>,
    /// One for each catalogue entry.
    proofs: Vec<AddressProof>,
    verifier: Verifier,
    unlisted_signer: usize,
    cap_client: usize,
    markdown_client: usize,
    files: Vec<PathBuf>,
}

impl Identifier {
    /// Reads the range and key files that the settings name, relative to `base`.
    pub fn new(
        agents: &[AgentSettings],
        signers: &[SignerSettings],
        base: &Path,
        evidence: &Evidence,
    ) -> Result<Self, SettingsError> {
        let catalogue = Catalogue::new(agents, signers)?;
        let entry = |name| catalogue.find(name).map_err(|cause| SettingsError::new("agent", name, cause));
        let proofs = catalogue.entries().iter().map(|entry| AddressProof::new(entry, base, evidence));
        let sources = catalogue.entries().iter().flat_map(|entry| &entry.ranges);
        let range_files = sources.filter_map(RangeSource::file);
        let key_files = catalogue.signers.iter().filter_map(|signer| signer.settings.keys.as_deref());
        Ok(Self {
            tokens: Tokens::new(catalogue.tokens.clone()),
            proofs: proofs.collect::<Result<_, _>>()?,
            verifier: Verifier::new(&catalogue.signers, base, evidence)?,
            unlisted_signer: entry(UNLISTED_SIGNER)?,
            cap_client: entry(CAP_CLIENT)?,
            markdown_client: entry(MARKDOWN_CLIENT)?,
            files: range_files.chain(key_files).map(|file| base.join(file)).collect(),
            catalogue,
        })
    }

    /// The products that it knows.
    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    /// The files that were read, for a reload to watch.
    pub(crate) fn files(&self) -> &[PathBuf] {
        &self.files
    }

    pub(crate) fn range_feeds(&self) -> impl Iterator<Item = &Arc<Feed>> {
        self.proofs.iter().flat_map(|proof| &proof.feeds)
    }

    /// Who sent a request. A person costs no lock and no allocation.
    ///
    /// A signature covers the request as the client sent it, so `request` must be unaltered, `host`
    /// must keep its port and be one that this proxy serves, and `scheme` must be the public one.
    pub fn identify(
        &self,
        request: &Parts,
        host: &str,
        scheme: &str,
        address: Option<IpAddr>,
        now: Timestamp,
    ) -> Visitor {
        self.declared(request, host, scheme, address, now).map_or(Visitor::Person, Visitor::Agent)
    }

    fn declared(
        &self,
        request: &Parts,
        host: &str,
        scheme: &str,
        address: Option<IpAddr>,
        now: Timestamp,
    ) -> Option<Agent> {
        let headers = &request.headers;
        let named = self.named(headers.get_all(USER_AGENT).iter().map(|line| line.as_bytes()));
        if named.is_some_and(|entry| !self.is_ai(entry)) {
            return None;
        }
        if !headers.contains_key(&SIGNATURE_AGENT) {
            return self.by_address(named.or_else(|| self.hinted(headers))?, address, now);
        }

        let Some(Signed { signer, trust }) = self.verifier.check(&Message { request, host, scheme }, now)
        else {
            return self.by_address(named.unwrap_or(self.unlisted_signer), address, now);
        };
        let signer = &self.catalogue.signers[signer];
        match trust {
            // Naming a signer that is not AI does not hide an AI token.
            _ if !self.is_ai(signer.entry) => self.by_address(named?, address, now),
            Trust::Verified => self.agent(
                named.filter(|&entry| signer.proves(entry)).unwrap_or(signer.entry),
                trust,
                address,
            ),
            Trust::Impostor => self.agent(named.unwrap_or(signer.entry), trust, address),
            Trust::Claimed => self.by_address(named.unwrap_or(signer.entry), address, now),
        }
    }

    /// As [`Self::identify`], when the `User-Agent` is all that is known of a request.
    pub fn identify_user_agent(&self, text: &[u8], address: Option<IpAddr>, now: Timestamp) -> Option<Agent> {
        self.by_address(self.named([text])?, address, now)
    }

    /// The entry with the longest token, an AI's before any other.
    fn named<'a>(&self, user_agents: impl IntoIterator<Item = &'a [u8]>) -> Option<usize> {
        let mut best = None;
        for text in user_agents {
            self.tokens.find(text, |entry, length| best = best.max(Some((self.is_ai(entry), length, entry))));
        }
        best.map(|(.., entry)| entry)
    }

    fn hinted(&self, headers: &HeaderMap) -> Option<usize> {
        if headers.contains_key(&CAP_FROM) {
            return Some(self.cap_client);
        }
        prefers_markdown(headers).then_some(self.markdown_client)
    }

    fn by_address(&self, entry: usize, address: Option<IpAddr>, now: Timestamp) -> Option<Agent> {
        self.agent(entry, self.proofs[entry].judge(address, now), address)
    }

    fn agent(&self, entry: usize, trust: Trust, address: Option<IpAddr>) -> Option<Agent> {
        let entry = &self.catalogue.entries()[entry];
        Some(Agent { category: entry.category?, name: entry.name.clone(), trust, address })
    }

    fn is_ai(&self, entry: usize) -> bool {
        self.catalogue.entries()[entry].category.is_some()
    }
}

static CAP_FROM: HeaderName = HeaderName::from_static("cap-from");
