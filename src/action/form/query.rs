//! Whether a query sends a POST form, or only has some of its names.
//!
//! Many origins take fields from the query as readily as from the body. But a form's page and the links
//! around it share names with the form too, so one name in common is rarely enough.

use super::fit::{Evidence, Fit};
use super::shape::{FormSignature, Input, Role};
use crate::action::Field;

/// What a query has of one form.
pub struct Overlap<'s> {
    shape: &'s FormSignature,
    /// One input for each name that is sent with a value that the form could send.
    sent: Vec<&'s Input>,
    /// Those of them that nothing else accounts for.
    telling: Vec<&'s Input>,
}

impl<'s> Overlap<'s> {
    /// A field that `is_explained` belongs to another form.
    pub fn new(fit: &Fit<'s>, fields: &[&Field], is_explained: impl Fn(&Field) -> bool) -> Self {
        let mut overlap = Self { shape: fit.shape, sent: Vec::new(), telling: Vec::new() };
        for (field, &evidence) in fields.iter().zip(&fit.evidence).filter(|(field, _)| !field.key.is_empty())
        {
            let served = evidence == Evidence::Value;
            let could_send = |input: &&Input| match input.role {
                Role::Token => true,
                Role::Button => served,
                // Another number is another record; another word, as in `do=view`, is another action.
                Role::Hidden => {
                    served || fit.shape.has_in_url(input) || field.value.iter().any(u8::is_ascii_digit)
                }
                Role::Value | Role::Password => !field.value.is_empty(),
                Role::File => false,
            };
            // A checkbox often stands behind a hidden input of its name.
            let Some(input) = fit.shape.named(&field.key).iter().rfind(could_send) else { continue };
            if !overlap.sent.iter().any(|known| known.key == input.key) {
                overlap.sent.push(input);
                overlap
                    .telling
                    .extend((!fit.shape.has_in_url(input) && !is_explained(field)).then_some(input));
            }
        }
        overlap
    }

    pub fn presses_button(&self) -> bool {
        self.tells(Role::Button)
    }

    pub fn sends_at_its_url(&self) -> bool {
        let asked = || self.shape.telling_inputs().filter(|input| !self.shape.has_in_url(input));
        let typed = || self.shape.inputs.iter().filter(|input| input.takes_value());
        let is_sent = |input: &Input| self.sent.iter().any(|sent| sent.key == input.key);
        if self.presses_button() {
            true
        } else if self.fills_in() {
            let is_guarded = |input: &Input| self.shape.guards(&input.key);
            let singled_out = self.telling.iter().any(|input| is_guarded(input)) && !typed().all(is_guarded);
            self.sent.len() >= 2
                || typed().all(|input| self.shape.has_in_url(input) || is_sent(input))
                || singled_out
        } else if typed().next().is_some() {
            self.tells(Role::Hidden) && self.sent.len() * 2 > self.shape.telling_inputs().count().max(2)
        } else {
            !self.telling.is_empty() && (self.sent.len() >= 2 || asked().all(is_sent))
        }
    }

    /// Two fields that a visitor fills in are as likely a search or a filter.
    pub fn sends_elsewhere(&self) -> bool {
        let marked = [Role::Token, Role::Hidden, Role::Password].into_iter().any(|role| self.tells(role));
        self.presses_button() || self.fills_in() && (marked || self.sent.len() >= 3)
    }

    fn fills_in(&self) -> bool {
        self.telling.iter().any(|input| input.takes_value())
    }

    fn tells(&self, role: Role) -> bool {
        self.telling.iter().any(|input| input.role == role)
    }
}
