//! How a site treats each visitor.

use anyhow::ensure;

use super::{Backend, SiteConfig};
use crate::action::Target;
use crate::identity::{Agent, Catalogue, Handling, Treatment, Visitor};

impl SiteConfig {
    /// Whoever is no agent is exempt, unless a treatment names its category.
    pub fn treatment(&self, visitor: &Visitor, path: &str) -> Treatment<'_> {
        match visitor {
            Visitor::Agent(agent) => self.treatment_of(agent, path),
            Visitor::Undeclared(found) if self.treatments.name_category(found.signal.category()) => {
                self.treatment_of(&found.as_agent(), path)
            }
            _ => Treatment { handling: Handling::Exempt, ceiling: None },
        }
    }

    /// The same visitor, except that undeclared automation is an agent where a treatment governs,
    /// refuses or limits it. Call this before `admit`.
    pub fn enlist(&self, visitor: Visitor, path: &str) -> Visitor {
        let Visitor::Undeclared(found) = &visitor else { return visitor };
        match self.treatment(&visitor, path) {
            Treatment { handling: Handling::Exempt, ceiling: None }
            | Treatment { handling: Handling::Challenge, .. } => visitor,
            _ => Visitor::Agent(found.as_agent()),
        }
    }

    pub(super) fn check_treatments(&self, catalogue: &Catalogue) -> anyhow::Result<()> {
        if self.hosts.is_empty()
            && let Some(name) = self.treatments.favoured_signer(catalogue)
        {
            anyhow::bail!(
                "a treatment favours {name} when it is verified, and a signature made for any other site \
                 would verify it here; set `hosts` for this site"
            );
        }
        if let Some(challenge) = &self.challenge {
            ensure!(
                !matches!(self.backend, Backend::ForwardAuth(_)),
                "forward-auth cannot challenge, since a verdict can neither show a page nor set a cookie in \
                 every proxy; give this site an `upstream`, or take the challenge out"
            );
            ensure!(
                challenge.when.is_some() || self.treatments.challenge_anyone(),
                "[site.challenge] challenges nobody; set `when` to \"overloaded\" or \"always\""
            );
        }
        Ok(())
    }

    fn treatment_of(&self, agent: &Agent, path: &str) -> Treatment<'_> {
        if self.treatments.depend_on_path(agent) {
            self.treatments.at(agent, Target::new(path).normal_paths())
        } else {
            self.treatments.of(agent)
        }
    }
}
