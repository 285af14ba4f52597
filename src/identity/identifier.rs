//! From a request to a [`Visitor`]: what it claims to be, then what proves or disproves that.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use http::header::USER_AGENT;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;

use super::accept::prefers_markdown;
use super::address_proof::AddressProof;
use super::agent::{Agent, Trust};
use super::catalogue::{CAP_CLIENT, Catalogue, MARKDOWN_CLIENT, UNLISTED_SIGNER};
use super::evidence::{Evidence, Feed};
use super::settings::{AgentSettings, RangeSource, SettingsError, SignerSettings};
use super::signature::{SIGNATURE_AGENT, SignatureVerdict, SignedRequest, Verifier};
use super::tokens::TokenMatcher;
use super::undeclared::{ClientName, Signal, Undeclared, contradiction};
use super::visitor::Visitor;

/// Tells agents and other automation from people, under one configuration.
pub struct Identifier {
    catalogue: Catalogue,
    tokens: TokenMatcher<usize>,
    /// Those of `agent_lists`, which are trusted less.
    listed_tokens: Option<TokenMatcher<usize>>,
    /// One for each catalogue entry.
    proofs: Vec<AddressProof>,
    verifier: Verifier,
    unlisted_signer: usize,
    cap_client: usize,
    markdown_client: usize,
    files: Vec<PathBuf>,
}

impl Identifier {
    /// For the built-in catalogue as these settings change it.
    pub fn new(
        agents: &[AgentSettings],
        signers: &[SignerSettings],
        base: &Path,
        evidence: &Evidence,
    ) -> Result<Self, SettingsError> {
        Self::for_catalogue(Catalogue::new(agents, signers)?, base, evidence)
    }

    /// Reads the range and key files that the catalogue names, relative to `base`.
    pub fn for_catalogue(
        catalogue: Catalogue,
        base: &Path,
        evidence: &Evidence,
    ) -> Result<Self, SettingsError> {
        let entry = |name| catalogue.find(name).map_err(|cause| SettingsError::new("agent", name, cause));
        let proofs = catalogue.entries().iter().map(|entry| AddressProof::new(entry, base, evidence));
        let sources = catalogue.entries().iter().flat_map(|entry| &entry.ranges);
        let range_files = sources.filter_map(RangeSource::file);
        let key_files = catalogue.signers.iter().filter_map(|signer| signer.settings.keys.as_deref());
        let listed = &catalogue.listed_tokens;
        Ok(Self {
            tokens: TokenMatcher::new(catalogue.tokens.clone()),
            listed_tokens: (!listed.is_empty()).then(|| TokenMatcher::new(listed.clone())),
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
    /// `secure` is whether this very request is known to have come over HTTPS.
    pub fn identify(
        &self,
        request: &Parts,
        host: &str,
        scheme: &str,
        secure: bool,
        address: Option<IpAddr>,
        now: Timestamp,
    ) -> Visitor {
        let headers = &request.headers;
        let user_agents = headers.get_all(USER_AGENT);
        let user_agent = user_agents.iter().next().map_or(&[][..], HeaderValue::as_bytes);
        let named = self.named(user_agents.iter().map(HeaderValue::as_bytes), address, now);
        let (named, signal) = self.or_by_rules(named, user_agent);
        if let Some(entry) = named.filter(|&entry| !self.is_ai(entry)) {
            return self.by_address(entry, address, now);
        }
        if headers.contains_key(&SIGNATURE_AGENT) {
            return self.by_signature(named, &SignedRequest { request, host, scheme }, address, now);
        }
        if let Some(entry) = named.or_else(|| self.hinted(headers)) {
            return self.by_address(entry, address, now);
        }
        by_signal(signal.or_else(|| contradiction(request, user_agent, secure)), address)
    }

    /// As [`Self::identify`], when the `User-Agent` is all that is known of a request.
    pub fn identify_name(&self, user_agent: &[u8], address: Option<IpAddr>, now: Timestamp) -> Visitor {
        match self.or_by_rules(self.named([user_agent], address, now), user_agent) {
            (Some(entry), _) => self.by_address(entry, address, now),
            (None, signal) => by_signal(signal, address),
        }
    }

    /// The entry with the longest token, an AI's before any other, and before those that are not AI,
    /// one that is known by its address.
    fn named<'a>(
        &self,
        user_agents: impl IntoIterator<Item = &'a [u8]>,
        address: Option<IpAddr>,
        now: Timestamp,
    ) -> Option<usize> {
        let by_token = self.longest(&self.tokens, user_agents);
        let lists = |entry: &usize| address.and_then(|at| self.proofs[*entry].lists(at, now)) == Some(true);
        let by_address = || self.catalogue.known_by_address.iter().copied().find(lists);
        by_token.filter(|&entry| self.is_ai(entry)).or_else(by_address).or(by_token)
    }

    /// For a name that the catalogue lacks: the entry that a list has for it, and its signal.
    ///
    /// A list is believed only of a name that no person's program has: one with a signal, or a bare one.
    fn or_by_rules(&self, named: Option<usize>, user_agent: &[u8]) -> (Option<usize>, Option<Signal>) {
        if named.is_some() {
            return (named, None);
        }
        let name = ClientName::new(user_agent);
        let signal = name.signal();
        let believed = |_: &&TokenMatcher<usize>| {
            signal.is_some() || !name.begins_as_a_browser() && !name.names_a_platform() && !name.is_service()
        };
        let listed = self.listed_tokens.as_ref().filter(believed);
        (listed.and_then(|tokens| self.longest(tokens, [user_agent])), signal)
    }

    fn longest<'a>(
        &self,
        tokens: &TokenMatcher<usize>,
        texts: impl IntoIterator<Item = &'a [u8]>,
    ) -> Option<usize> {
        let mut best = None;
        for text in texts {
            tokens.find(text, |entry, length| best = best.max(Some((self.is_ai(entry), length, entry))));
        }
        best.map(|(.., entry)| entry)
    }

    fn hinted(&self, headers: &HeaderMap) -> Option<usize> {
        let hinted = if headers.contains_key(&CAP_FROM) {
            Some(self.cap_client)
        } else {
            prefers_markdown(headers).then_some(self.markdown_client)
        };
        hinted.filter(|&entry| self.is_ai(entry))
    }

    fn by_signature(
        &self,
        named: Option<usize>,
        message: &SignedRequest,
        address: Option<IpAddr>,
        now: Timestamp,
    ) -> Visitor {
        let Some(SignatureVerdict { signer, trust }) = self.verifier.check(message, now) else {
            return self.by_address(named.unwrap_or(self.unlisted_signer), address, now);
        };
        let signer = &self.catalogue.signers[signer];
        match trust {
            // Naming a signer that is not AI does not hide an AI token.
            _ if !self.is_ai(signer.entry) => {
                named.map_or(Visitor::Person, |entry| self.by_address(entry, address, now))
            }
            Trust::Verified => self.visitor(
                named.filter(|&entry| signer.proves(entry)).unwrap_or(signer.entry),
                trust,
                address,
            ),
            Trust::Impostor => self.visitor(named.unwrap_or(signer.entry), trust, address),
            Trust::Claimed => self.by_address(named.unwrap_or(signer.entry), address, now),
        }
    }

    fn by_address(&self, entry: usize, address: Option<IpAddr>, now: Timestamp) -> Visitor {
        self.visitor(entry, self.proofs[entry].judge(address, now), address)
    }

    fn visitor(&self, entry: usize, trust: Trust, address: Option<IpAddr>) -> Visitor {
        let entry = &self.catalogue.entries()[entry];
        match (entry.category, entry.name.clone()) {
            (Some(category), name) => Visitor::Agent(Agent { category, name, trust, address }),
            (None, _) if trust == Trust::Impostor => by_signal(Some(Signal::FalseSearchEngine), address),
            (None, name) => Visitor::Service { name, trust },
        }
    }

    fn is_ai(&self, entry: usize) -> bool {
        self.catalogue.entries()[entry].category.is_some()
    }
}

fn by_signal(signal: Option<Signal>, address: Option<IpAddr>) -> Visitor {
    signal.map_or(Visitor::Person, |signal| Visitor::Undeclared(Undeclared { signal, address }))
}

static CAP_FROM: HeaderName = HeaderName::from_static("cap-from");
