//! Weighing known forms against a request's fields.

use super::shape::{FormSignature, Input, Role};
use crate::action::Field;
use crate::action::digest::Digest;

/// How well one form accounts for a request.
pub struct Fit<'s> {
    pub shape: &'s FormSignature,
    /// [`FormSignature::variant`], by which the tables know it.
    pub variant: Digest,
    /// Whether the form leads to exactly the request's URL.
    pub exact: bool,
    /// Whether the request has every field that a browser would send.
    pub lacks_nothing: bool,
    /// For each field of the request.
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Evidence {
    None,
    /// The form has a field of this name.
    Name,
    /// And it was served with this value.
    Value,
}

/// The forms that no other accounts for better. Padding a request with a second form's fields leaves both in.
pub fn best<'a, 's>(fits: &'a [Fit<'s>]) -> impl Iterator<Item = &'a Fit<'s>> {
    fits.iter().filter(|fit| !fits.iter().any(|other| other.beats(fit)))
}

impl Fit<'_> {
    fn beats(&self, other: &Self) -> bool {
        let at_least = self.evidence.iter().zip(&other.evidence).all(|(own, theirs)| own >= theirs);
        let more = self.evidence != other.evidence;
        let tells_anything = self.evidence.iter().any(|&evidence| evidence != Evidence::None);
        // A form that the request only partly fills in cannot explain away one that it fills in whole.
        at_least
            && (self.lacks_nothing || !other.lacks_nothing)
            && (more || tells_anything && self.lacks_nothing && !other.lacks_nothing)
    }

    /// Whether the form has a field of this name.
    pub fn has(&self, field: &Field) -> bool {
        !self.shape.named(&field.key).is_empty()
    }

    pub fn has_all(&self, body: &[Field]) -> bool {
        let own = |field: &Field| field.is_token() || self.has(field);
        !body.is_empty() && body.iter().all(own)
    }

    /// Whether a query is this GET form's. Ordinary links share its hidden fields, so those count
    /// only if it has no others.
    pub fn is_carried(&self, fields: &[&Field]) -> bool {
        let visible = |input: &Input| !matches!(input.role, Role::Hidden | Role::Token);
        if fields
            .iter()
            .any(|field| !field.key.is_empty() && self.shape.named(&field.key).iter().any(visible))
        {
            return true;
        }
        let served = self.evidence.iter().filter(|&&evidence| evidence == Evidence::Value).count();
        match self.shape.telling_inputs().count() {
            0 => fields.iter().all(|field| field.is_token()),
            hidden => served >= hidden && !self.shape.inputs.iter().any(|i| visible(i) && i.always_sent),
        }
    }

    /// At least two of its fields, and over half.
    pub fn is_mostly_carried(&self, fields: &[&Field]) -> bool {
        let known = fields.iter().zip(&self.evidence).filter(|(_, evidence)| **evidence != Evidence::None);
        let mut keys: Vec<_> = known.map(|(field, _)| &field.key).collect();
        keys.sort_unstable();
        keys.dedup();
        keys.len() >= 2 && keys.len() * 2 > self.shape.telling_inputs().count()
    }
}
