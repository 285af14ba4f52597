//! The agents and signers that doorward knows: `catalogue.toml`, the operator's own, then lists.

use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;

use super::agent::Category;
use super::agent_list::AgentList;
use super::keys::directory_of;
use super::settings::{
    AgentName, AgentSettings, CategorySetting, RangeSource, SettingsError, SignerSettings,
};
use super::tokens::{ProductToken, TokenMatcher};
use crate::diagnostic::closest;

/// Every product that doorward can name.
pub struct Catalogue {
    entries: Vec<CatalogueEntry>,
    by_name: HashMap<String, usize>,
    /// In order of definition, so that the operator's take over from built-in ones.
    pub(super) tokens: Vec<(ProductToken, usize)>,
    /// Those that come from `agent_lists`.
    pub(super) listed_tokens: Vec<(ProductToken, usize)>,
    /// The entries that a request from their ranges is, whatever its name.
    pub(super) known_by_address: Vec<usize>,
    pub(super) signers: Vec<ListedSigner>,
    /// Whether a fetched list may add names at any time.
    pub(crate) is_open: bool,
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
            listed_tokens: Vec::new(),
            known_by_address: Vec::new(),
            signers: Vec::new(),
            is_open: false,
        };
        for name in [UNLISTED_SIGNER, CAP_CLIENT, MARKDOWN_CLIENT] {
            let index = this.index_for(&AgentName(name.into()));
            this.entries[index].category = Some(Category::Unknown);
        }
        built_in.agent.iter().try_for_each(|agent| this.add_agent(agent).map(drop))?;
        built_in.signer.iter().try_for_each(|signer| this.add_signer(signer))?;
        for agent in agents {
            let is_new = !this.by_name.contains_key(&agent.name.0.to_ascii_lowercase());
            let index = this.add_agent(agent)?;
            // Whoever publishes a feed also sends a name, and may share the feed with other products.
            let has_feed = agent.ranges.iter().flatten().any(|source| matches!(source, RangeSource::Feed(_)));
            let has_no_tokens = agent.tokens.as_ref().map_or(is_new && !has_feed, Vec::is_empty);
            if has_no_tokens && agent.ranges.is_some() {
                this.known_by_address.push(index);
            }
        }
        signers.iter().try_for_each(|signer| this.add_signer(signer))?;
        Ok(this)
    }

    /// Adds the agents that are new in both name and tokens. A list changes nothing that is known.
    pub fn add_list(&mut self, list: &AgentList) {
        let known = TokenMatcher::new(self.tokens.clone());
        let not_ai = self.tokens.iter().filter(|(_, entry)| self.entries[*entry].category.is_none());
        let search_engines: Vec<_> = not_ai.map(|(token, _)| token.as_str().to_ascii_lowercase()).collect();
        let is_new = |token: &&ProductToken| {
            // In robots.txt, `Yandex` also speaks to YandexBot.
            let start = token.as_str().trim_end_matches('*').to_ascii_lowercase();
            let mut is_new = !search_engines.iter().any(|name| name.starts_with(&start));
            known.find(token.as_str().as_bytes(), |_, _| is_new = false);
            is_new
        };
        for agent in &list.0 {
            let tokens: Vec<_> = agent.tokens.iter().flatten().filter(is_new).collect();
            if !tokens.is_empty() && !self.by_name.contains_key(&agent.name.0.to_ascii_lowercase()) {
                let index = self.index_for(&agent.name);
                self.entries[index].update(agent);
                self.listed_tokens.extend(tokens.into_iter().map(|token| (token.clone(), index)));
            }
        }
    }

    /// Every name that an [`Agent`](super::Agent) can have, and the clients that are never agents.
    pub fn entries(&self) -> &[CatalogueEntry] {
        &self.entries
    }

    /// The `User-Agent` tokens of the entry at `index`.
    pub fn tokens_of(&self, index: usize) -> impl Iterator<Item = &str> {
        let tokens = self.tokens.iter().chain(&self.listed_tokens);
        tokens.filter(move |(_, owner)| *owner == index).map(|(token, _)| token.as_str())
    }

    /// What a `robots.txt` may call each agent besides its name.
    pub(crate) fn aliases(&self) -> AgentAliases {
        let mut aliases = AgentAliases::default();
        for (token, index) in self.tokens.iter().chain(&self.listed_tokens) {
            // A token may go on into the comment that follows the product.
            let product = token.as_str().split(" (").next().unwrap_or_default();
            let name = &self.entries[*index].name;
            if !product.eq_ignore_ascii_case(name) {
                aliases.0.entry(name.clone()).or_default().push(product.to_owned());
            }
        }
        aliases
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

    fn add_agent(&mut self, agent: &AgentSettings) -> Result<usize, SettingsError> {
        let known = self.entries.len();
        let index = self.index_for(&agent.name);
        let tokens = match &agent.tokens {
            None if index == known => {
                let name = ProductToken::try_from(agent.name.0.to_string());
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
        self.entries[index].update(agent);
        Ok(index)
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

    fn index_for(&mut self, name: &AgentName) -> usize {
        *self.by_name.entry(name.0.to_ascii_lowercase()).or_insert_with(|| {
            self.entries.push(CatalogueEntry {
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
pub struct CatalogueEntry {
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

impl CatalogueEntry {
    fn update(&mut self, agent: &AgentSettings) {
        // Listing a client that is catalogued as not AI makes it an agent.
        self.category.get_or_insert(Category::OtherAi);
        self.describe(agent.operator.as_ref(), agent.category);
        // Either kind of address proof replaces both, so that no built-in look-up is left behind.
        if agent.ranges.is_some() || agent.reverse_dns.is_some() {
            self.ranges = agent.ranges.clone().unwrap_or_default();
            self.reverse_dns = agent.reverse_dns.iter().flatten().map(|domain| domain.0.clone()).collect();
            self.complete = true;
        }
        // Search engines document reverse DNS as their whole proof.
        let can_disprove = !self.ranges.is_empty() || self.category.is_none() && !self.reverse_dns.is_empty();
        self.complete = agent.complete.unwrap_or(self.complete) && can_disprove;
    }

    fn describe(&mut self, operator: Option<&String>, category: Option<CategorySetting>) {
        self.operator = operator.cloned().or(self.operator.take());
        self.category = category.map_or(self.category, |kind| kind.0);
    }
}

#[derive(Default)]
pub(crate) struct AgentAliases(HashMap<Arc<str>, Vec<String>>);

impl AgentAliases {
    /// The agent's name, and then its other tokens.
    pub fn names_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        [name].into_iter().chain(self.0.get(name).into_iter().flatten().map(String::as_str))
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
