//! The agents and signers that doorward knows: `catalogue.toml`, then the operator's own.

use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;

use super::Category;
use super::settings::{AgentSettings, Kind, Name, RangeSource, SettingsError, SignerSettings};
use super::signature::directory_of;
use super::tokens::Token;
use crate::diagnostic::closest;

/// Every product that doorward can name.
pub struct Catalogue {
    entries: Vec<Entry>,
    by_name: HashMap<String, usize>,
    /// In order of definition, so that the operator's take over from built-in ones.
    pub(super) tokens: Vec<(Token, usize)>,
    pub(super) signers: Vec<ListedSigner>,
}

impl Catalogue {
    /// The built-in entries, changed and added to by the operator's.
    pub fn new(agents: &[AgentSettings], signers: &[SignerSettings]) -> Result<Self, SettingsError> {
        let built_in: BuiltIn = toml::from_str(include_str!("catalogue.toml"))
            .map_err(|error| SettingsError::new("agent", "in the built-in catalogue", error))?;
        let mut this = Self {
            entries: Vec::new(),
            by_name: HashMap::default(),
            tokens: Vec::new(),
            signers: Vec::new(),
        };
        for name in [UNLISTED_SIGNER, CAP_CLIENT, MARKDOWN_CLIENT] {
            let index = this.index_for(&Name(name.into()));
            this.entries[index].category = Some(Category::Unknown);
        }
        built_in.agent.iter().try_for_each(|agent| this.add_agent(agent))?;
        built_in.signer.iter().try_for_each(|signer| this.add_signer(signer))?;
        agents.iter().try_for_each(|agent| this.add_agent(agent))?;
        signers.iter().try_for_each(|signer| this.add_signer(signer))?;
        Ok(this)
    }

    /// Every name that an [`Agent`](super::Agent) can have, and the clients that are never agents.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The `User-Agent` tokens of the entry at `index`.
    pub fn tokens_of(&self, index: usize) -> impl Iterator<Item = &str> {
        self.tokens.iter().filter(move |(_, owner)| *owner == index).map(|(token, _)| token.as_str())
    }

    /// The URLs of the signers whose signature proves the entry at `index`.
    pub(crate) fn signers_of(&self, index: usize) -> impl Iterator<Item = &str> {
        let signers = self.signers.iter().filter(move |signer| signer.proves(index));
        signers.map(|signer| signer.settings.url.as_str())
    }

    /// The index of the entry with this name, in any case, or a message that suggests the nearest.
    pub(super) fn find(&self, name: &str) -> Result<usize, String> {
        self.by_name.get(&name.trim().to_ascii_lowercase()).copied().ok_or_else(|| {
            match closest(name, self.entries.iter().map(|entry| &*entry.name)) {
                Some(nearest) => format!("no agent is named {name:?}; did you mean {nearest:?}?"),
                None => format!("no agent is named {name:?}; `doorward agents` lists the names"),
            }
        })
    }

    fn add_agent(&mut self, agent: &AgentSettings) -> Result<(), SettingsError> {
        let known = self.entries.len();
        let index = self.index_for(&agent.name);
        let tokens = match &agent.tokens {
            None if index == known => {
                let name = Token::try_from(agent.name.0.to_string());
                Some(vec![name.map_err(|cause| SettingsError::new("agent", &agent.name.0, cause))?])
            }
            given => given.clone(),
        };
        if let Some(tokens) = tokens {
            if index < known {
                self.tokens.retain(|(_, owner)| *owner != index);
            }
            self.tokens.extend(tokens.into_iter().map(|token| (token, index)));
        }

        let entry = &mut self.entries[index];
        // Listing a client that is catalogued as not AI makes it an agent.
        entry.category.get_or_insert(Category::OtherAi);
        entry.describe(agent.operator.as_ref(), agent.category);
        // Either kind of address proof replaces both, so that no built-in look-up is left behind.
        if agent.ranges.is_some() || agent.reverse_dns.is_some() {
            entry.ranges = agent.ranges.clone().unwrap_or_default();
            entry.reverse_dns = agent.reverse_dns.iter().flatten().map(|domain| domain.0.clone()).collect();
            entry.complete = true;
        }
        entry.complete = agent.complete.unwrap_or(entry.complete) && !entry.ranges.is_empty();
        Ok(())
    }

    fn add_signer(&mut self, signer: &SignerSettings) -> Result<(), SettingsError> {
        let fault = |cause: String| SettingsError::new("signer", &signer.name.0, cause);
        let directory = directory_of(&signer.url)
            .ok_or_else(|| fault("`url` must be an https URL without a user name or password".into()))?;
        let others = signer.agents.iter().map(|name| self.find(name).map_err(fault));
        let others = others.collect::<Result<_, _>>()?;
        let entry = self.index_for(&signer.name);
        self.entries[entry].describe(signer.operator.as_ref(), signer.category);
        self.signers.retain(|earlier| earlier.directory != directory);
        self.signers.push(ListedSigner { settings: signer.clone(), directory, entry, others });
        Ok(())
    }

    fn index_for(&mut self, name: &Name) -> usize {
        *self.by_name.entry(name.0.to_ascii_lowercase()).or_insert_with(|| {
            self.entries.push(Entry {
                name: name.0.clone(),
                operator: None,
                category: Some(Category::OtherAi),
                ranges: Vec::new(),
                complete: false,
                reverse_dns: Arc::default(),
            });
            self.entries.len() - 1
        })
    }
}

/// One product.
#[derive(Debug, Clone)]
pub struct Entry {
    /// What headers and metrics call it.
    pub name: Arc<str>,
    /// Who runs it.
    pub operator: Option<String>,
    /// `None` for a client that is not AI, and so never an agent.
    pub category: Option<Category>,
    pub(crate) ranges: Vec<RangeSource>,
    /// Whether an address outside `ranges` makes an impostor.
    pub(crate) complete: bool,
    pub(crate) reverse_dns: Arc<[String]>,
}

impl Entry {
    fn describe(&mut self, operator: Option<&String>, category: Option<Kind>) {
        self.operator = operator.cloned().or(self.operator.take());
        self.category = category.map_or(self.category, |kind| kind.0);
    }
}

pub(super) struct ListedSigner {
    pub settings: SignerSettings,
    pub directory: url::Url,
    /// The entry that a signed request is, unless its `User-Agent` names one of `others`.
    pub entry: usize,
    others: Vec<usize>,
}

impl ListedSigner {
    pub fn proves(&self, entry: usize) -> bool {
        self.entry == entry || self.others.contains(&entry)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BuiltIn {
    agent: Vec<AgentSettings>,
    signer: Vec<SignerSettings>,
}

/// The names of agents that are known only by a header.
pub(super) const UNLISTED_SIGNER: &str = "unlisted-signer";
pub(super) const CAP_CLIENT: &str = "cap-client";
pub(super) const MARKDOWN_CLIENT: &str = "markdown-client";
