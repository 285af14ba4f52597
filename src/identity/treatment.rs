//! `[[treatment]]`: what the operator does with an agent, since a policy cannot name one.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};

use super::agent::{Agent, Category, Trust};
use super::catalogue::Catalogue;
use super::settings::SettingsError;
use crate::path_pattern::Pattern;
use crate::policy::RateLimit;
use crate::serde_helpers::one_or_more;

/// One site's treatments, in order of precedence.
#[derive(Debug, Default)]
pub struct Treatments {
    rules: Vec<TreatmentRule>,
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

    /// How an agent is treated at the paths that no treatment names.
    pub fn of(&self, agent: &Agent) -> Treatment<'_> {
        self.first(agent, |rule| rule.paths.is_empty())
    }

    /// How an agent is treated at a path, given each way that an origin might read it. A path that
    /// would be handled in two ways is refused.
    pub fn at<'p>(&self, agent: &Agent, readings: impl Iterator<Item = &'p str>) -> Treatment<'_> {
        let treatments = readings.map(|path| {
            let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
            self.first(agent, |rule| rule.paths.is_empty() || rule.paths.iter().any(|p| p.matches(&segments)))
        });
        let agreed = treatments.reduce(|one, other| Treatment {
            handling: if one.handling == other.handling { one.handling } else { Handling::Refuse },
            ceiling: one.ceiling.or(other.ceiling),
        });
        agreed.unwrap_or_else(|| self.of(agent))
    }

    /// Whether [`Self::at`] can differ from [`Self::of`] for this agent.
    pub fn depend_on_path(&self, agent: &Agent) -> bool {
        self.rules.iter().any(|rule| !rule.paths.is_empty() && rule.matches(agent))
    }

    /// Whether no path is left open to an agent.
    pub fn refuse_everywhere(&self, agent: &Agent) -> bool {
        let opens = |rule: &TreatmentRule| {
            rule.handling_of(agent).is_some_and(|handling| handling != Handling::Refuse)
        };
        self.of(agent).handling == Handling::Refuse
            && !self.rules.iter().any(|rule| !rule.paths.is_empty() && rule.matches(agent) && opens(rule))
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Whether any treatment names a category of undeclared automation, which is otherwise only watched.
    pub fn name_category(&self, category: Category) -> bool {
        self.rules.iter().any(|rule| rule.categories.contains(&category))
    }

    pub fn challenge_anyone(&self) -> bool {
        self.rules.iter().any(|rule| rule.handling == Some(Handling::Challenge))
    }

    /// An agent that is treated better when a signature verifies it than when nothing does.
    pub fn favoured_signer(&self, catalogue: &Catalogue) -> Option<Arc<str>> {
        let entries = catalogue.entries().iter().enumerate();
        let mut signers = entries.filter(|(index, _)| catalogue.signers_of(*index).next().is_some());
        signers.find_map(|(_, entry)| {
            let (name, category) = (entry.name.clone(), entry.category?);
            let verified = Agent { name, category, trust: Trust::Verified, address: None };
            let claimed = Agent { trust: Trust::Claimed, ..verified.clone() };
            let favours = |rule: &TreatmentRule| match (rule.matches(&verified), rule.matches(&claimed)) {
                (true, true) => rule.handling == Some(Handling::Exempt),
                (true, false) => rule.handling != Some(Handling::Refuse),
                (false, true) => true,
                (false, false) => false,
            };
            self.rules.iter().any(favours).then_some(claimed.name)
        })
    }

    /// The handling and the ceiling each come from the first treatment that matches and sets one.
    fn first(&self, agent: &Agent, applies: impl Fn(&TreatmentRule) -> bool) -> Treatment<'_> {
        let mut matching = self.rules.iter().filter(|rule| rule.matches(agent) && applies(rule));
        let is_watched = agent.category.is_undeclared() && matching.clone().next().is_none();
        let default = if is_watched { Handling::Exempt } else { Handling::Govern };
        Treatment {
            handling: matching.clone().find_map(|rule| rule.handling_of(agent)).unwrap_or(default),
            ceiling: matching.find_map(|rule| Some(&rule.ceilings.as_ref()?[agent.trust as usize])),
        }
    }

    fn add(
        &mut self,
        settings: &TreatmentSettings,
        catalogue: &Catalogue,
        base: &Path,
    ) -> Result<(), String> {
        let categories = &settings.category;
        let is_for_undeclared =
            !categories.is_empty() && categories.iter().all(|named| named.is_undeclared());
        let names_unverified = settings.trust.iter().any(|&trust| trust != Trust::Verified);
        if is_for_undeclared && (!settings.name.is_empty() || settings.trust == [Trust::Verified]) {
            return Err(
                "undeclared automation has no `name` and is never verified; give it an [[agent]]".into()
            );
        }
        let handling = match (settings.action, &settings.policy) {
            (None, None) if settings.ceiling.is_none() => {
                return Err("it does nothing; give it an `action`, a `ceiling` or a `policy`".into());
            }
            (
                Some(TreatmentAction::Refuse | TreatmentAction::Exempt | TreatmentAction::Challenge),
                Some(_),
            ) => {
                return Err("a `policy` applies only with action = \"govern\"".into());
            }
            (Some(TreatmentAction::Challenge), _) if !is_for_undeclared => {
                return Err("only the categories robot, tool and disguised can be challenged, so that an \
                            agent gains by saying what it is"
                    .into());
            }
            (Some(TreatmentAction::Challenge), _) if settings.ceiling.is_some() => {
                return Err(
                    "a challenge has a `budget` for each pass, in [site.challenge], and no `ceiling`".into(),
                );
            }
            (Some(TreatmentAction::Exempt), _) if names_unverified && !is_for_undeclared => {
                return Err("only a verified agent can be exempt, since anyone can claim a name".into());
            }
            (_, Some(file)) => Some(Handling::Policy(self.policy_index(base.join(file)))),
            (Some(TreatmentAction::Govern), None) => Some(Handling::Govern),
            (Some(TreatmentAction::Refuse), None) => Some(Handling::Refuse),
            (Some(TreatmentAction::Exempt), None) => Some(Handling::Exempt),
            (Some(TreatmentAction::Challenge), None) => Some(Handling::Challenge),
            (None, None) => None,
        };

        let mut names = Vec::new();
        for name in &settings.name {
            let entry = match catalogue.find(name) {
                Ok(index) => &catalogue.entries()[index],
                // A list that changes elsewhere must not decide whether the config loads.
                Err(cause) if catalogue.is_open => {
                    tracing::warn!("a treatment waits for its name to appear in `agent_lists`: {cause}");
                    names.push(Some(name.trim().into()));
                    continue;
                }
                Err(cause) => return Err(cause),
            };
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
        self.rules.extend(names.into_iter().map(|name| TreatmentRule::new(name, settings, handling)));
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
    /// The same, except that a page needs a pass.
    Challenge,
}

/// A rate that holds across all of an agent's addresses.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Ceiling {
    /// Requests with equal keys share the rate. It is stable across reloads, and differs by trust so
    /// that a forger cannot spend the real agent's share.
    pub key: Arc<str>,
    pub limit: RateLimit,
}

/// An agent matches when it has one of the values of each key that is given. Undeclared automation
/// matches only where its category is given.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TreatmentSettings {
    #[serde(default, deserialize_with = "at_least_one")]
    name: Vec<String>,
    #[serde(default, deserialize_with = "at_least_one")]
    category: Vec<Category>,
    #[serde(default, deserialize_with = "at_least_one")]
    trust: Vec<Trust>,
    #[serde(default, deserialize_with = "at_least_one")]
    path: Vec<Pattern>,
    action: Option<TreatmentAction>,
    ceiling: Option<RateLimit>,
    policy: Option<PathBuf>,
}

impl TreatmentSettings {
    /// The more specific treatment wins, so an exception works wherever in the file it stands.
    fn precedence(&self) -> (bool, Option<usize>, [bool; 3]) {
        let for_impostors = self.trust == [Trust::Impostor];
        let path = self.path.iter().map(|pattern| pattern.weight).max();
        (for_impostors, path, [!self.name.is_empty(), !self.category.is_empty(), !self.trust.is_empty()])
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum TreatmentAction {
    Govern,
    Refuse,
    Exempt,
    Challenge,
}

#[derive(Debug)]
struct TreatmentRule {
    name: Option<Arc<str>>,
    categories: Vec<Category>,
    trusts: Vec<Trust>,
    paths: Vec<Pattern>,
    handling: Option<Handling>,
    /// Indexed by trust.
    ceilings: Option<[Ceiling; Trust::EVERY.len()]>,
}

impl TreatmentRule {
    fn new(name: Option<Arc<str>>, settings: &TreatmentSettings, handling: Option<Handling>) -> Self {
        let categories: Vec<_> = settings.category.iter().map(|category| category.name()).collect();
        let paths: String = settings.path.iter().map(Pattern::text).collect();
        let scope = format!("{}/{}{paths}", name.as_deref().unwrap_or_default(), categories.join("+"));
        let ceilings = settings.ceiling.map(|limit| {
            Trust::EVERY.map(|trust| Ceiling { key: format!("{scope}/{}", trust.name()).into(), limit })
        });
        Self {
            name,
            categories: settings.category.clone(),
            trusts: settings.trust.clone(),
            paths: settings.path.clone(),
            handling,
            ceilings,
        }
    }

    fn matches(&self, agent: &Agent) -> bool {
        self.name.as_ref().is_none_or(|name| *name == agent.name)
            && (self.categories.contains(&agent.category)
                || self.categories.is_empty() && !agent.category.is_undeclared())
            && (self.trusts.is_empty() || self.trusts.contains(&agent.trust))
    }

    /// A name that is unproven earns no exemption, and one that is disproven earns nothing.
    fn handling_of(&self, agent: &Agent) -> Option<Handling> {
        let by_name_alone = self.trusts.is_empty() && (self.name.is_some() || !self.categories.is_empty());
        self.handling.filter(|handling| match handling {
            Handling::Refuse | Handling::Challenge => true,
            _ if agent.category.is_undeclared() => true,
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
