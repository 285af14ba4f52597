//! `[[treatment]]`: what the operator does with an agent, since a policy cannot name one.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};

use super::{Agent, Catalogue, Category, SettingsError, Trust};
use crate::policy::RateLimit;
use crate::serde_helpers::one_or_more;

/// One site's treatments, in order of precedence.
#[derive(Debug, Default)]
pub struct Treatments {
    rules: Vec<Rule>,
    policy_files: Vec<PathBuf>,
}

impl Treatments {
    /// A site's own treatments come before the `shared` ones. Policy files are relative to `base`.
    pub fn new(
        site: &[TreatmentSettings],
        shared: &[TreatmentSettings],
        catalogue: &Catalogue,
        base: &Path,
    ) -> Result<Self, SettingsError> {
        let mut this = Self::default();
        for (table, list) in [("site.treatment", site), ("treatment", shared)] {
            let mut ranked: Vec<_> = list.iter().zip(1..).collect();
            ranked.sort_by_key(|(settings, _)| Reverse(settings.precedence()));
            for (settings, number) in ranked {
                this.add(settings, catalogue, base)
                    .map_err(|cause| SettingsError::new(table, format_args!("number {number}"), cause))?;
            }
        }
        Ok(this)
    }

    /// The files that [`Handling::Policy`] indexes.
    pub fn policy_files(&self) -> &[PathBuf] {
        &self.policy_files
    }

    /// The handling and the ceiling each come from the first treatment that matches and sets one.
    pub fn of(&self, agent: &Agent) -> Treatment<'_> {
        let mut matching = self.rules.iter().filter(|rule| rule.matches(agent));
        Treatment {
            handling: matching.clone().find_map(|rule| rule.handling_of(agent)).unwrap_or(Handling::Govern),
            ceiling: matching.find_map(|rule| Some(&rule.ceilings.as_ref()?[agent.trust as usize])),
        }
    }

    fn add(
        &mut self,
        settings: &TreatmentSettings,
        catalogue: &Catalogue,
        base: &Path,
    ) -> Result<(), String> {
        let handling = match (settings.action, &settings.policy) {
            (None, None) if settings.ceiling.is_none() => {
                return Err("it does nothing; give it an `action`, a `ceiling` or a `policy`".into());
            }
            (Some(Action::Refuse | Action::Exempt), Some(_)) => {
                return Err("a `policy` applies only with action = \"govern\"".into());
            }
            (Some(Action::Exempt), _) if settings.trust.iter().any(|&trust| trust != Trust::Verified) => {
                return Err("only a verified agent can be exempt, since anyone can claim a name".into());
            }
            (_, Some(file)) => Some(Handling::Policy(self.policy_index(base.join(file)))),
            (Some(Action::Govern), None) => Some(Handling::Govern),
            (Some(Action::Refuse), None) => Some(Handling::Refuse),
            (Some(Action::Exempt), None) => Some(Handling::Exempt),
            (None, None) => None,
        };

        let mut names = Vec::new();
        for name in &settings.name {
            let entry = &catalogue.entries()[catalogue.find(name)?];
            if entry.category.is_none() {
                return Err(format!(
                    "{} is not an agent; list it under [[agent]] to make it one",
                    entry.name
                ));
            }
            names.push(Some(entry.name.clone()));
        }
        if names.is_empty() {
            names.push(None);
        }
        self.rules.extend(names.into_iter().map(|name| Rule::new(name, settings, handling)));
        Ok(())
    }

    fn policy_index(&mut self, file: PathBuf) -> usize {
        self.policy_files.iter().position(|known| *known == file).unwrap_or_else(|| {
            self.policy_files.push(file);
            self.policy_files.len() - 1
        })
    }
}

/// What happens to one agent's requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Treatment<'a> {
    pub handling: Handling,
    pub ceiling: Option<&'a Ceiling>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Handling {
    /// By the site's policy.
    Govern,
    /// By the policy at this index of [`Treatments::policy_files`].
    Policy(usize),
    Refuse,
    /// Passed on as a person's request would be.
    Exempt,
}

/// A rate that holds across all of an agent's addresses.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Ceiling {
    /// Requests with equal keys share the rate. It is stable across reloads, and differs by trust so
    /// that a forger cannot spend the real agent's share.
    pub key: Arc<str>,
    pub limit: RateLimit,
}

/// An agent matches when it has one of the values of each key that is given.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TreatmentSettings {
    #[serde(default, deserialize_with = "at_least_one")]
    name: Vec<String>,
    #[serde(default, deserialize_with = "at_least_one")]
    category: Vec<Category>,
    #[serde(default, deserialize_with = "at_least_one")]
    trust: Vec<Trust>,
    action: Option<Action>,
    ceiling: Option<RateLimit>,
    policy: Option<PathBuf>,
}

impl TreatmentSettings {
    /// The more specific treatment wins, so an exception works wherever in the file it stands.
    fn precedence(&self) -> [bool; 4] {
        let for_impostors = self.trust == [Trust::Impostor];
        [for_impostors, !self.name.is_empty(), !self.category.is_empty(), !self.trust.is_empty()]
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Govern,
    Refuse,
    Exempt,
}

#[derive(Debug)]
struct Rule {
    name: Option<Arc<str>>,
    categories: Vec<Category>,
    trusts: Vec<Trust>,
    handling: Option<Handling>,
    /// Indexed by trust.
    ceilings: Option<[Ceiling; Trust::EVERY.len()]>,
}

impl Rule {
    fn new(name: Option<Arc<str>>, settings: &TreatmentSettings, handling: Option<Handling>) -> Self {
        let categories: Vec<_> = settings.category.iter().map(|category| category.name()).collect();
        let scope = format!("{}/{}", name.as_deref().unwrap_or_default(), categories.join("+"));
        let ceilings = settings.ceiling.map(|limit| {
            Trust::EVERY.map(|trust| Ceiling { key: format!("{scope}/{}", trust.name()).into(), limit })
        });
        Self {
            name,
            categories: settings.category.clone(),
            trusts: settings.trust.clone(),
            handling,
            ceilings,
        }
    }

    fn matches(&self, agent: &Agent) -> bool {
        self.name.as_ref().is_none_or(|name| *name == agent.name)
            && (self.categories.is_empty() || self.categories.contains(&agent.category))
            && (self.trusts.is_empty() || self.trusts.contains(&agent.trust))
    }

    /// A name that is unproven earns no exemption, and one that is disproven earns nothing.
    fn handling_of(&self, agent: &Agent) -> Option<Handling> {
        let by_name_alone = self.trusts.is_empty() && (self.name.is_some() || !self.categories.is_empty());
        self.handling.filter(|handling| match handling {
            Handling::Refuse => true,
            Handling::Exempt => agent.trust == Trust::Verified,
            Handling::Govern | Handling::Policy(_) => agent.trust != Trust::Impostor || !by_name_alone,
        })
    }
}

fn at_least_one<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<Vec<T>, D::Error> {
    let values = one_or_more(input)?;
    if values.is_empty() {
        return Err(D::Error::custom("an empty list matches no agent; leave the key out to match all"));
    }
    Ok(values)
}
