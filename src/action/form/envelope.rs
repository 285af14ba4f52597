//! A form's fields as a script sends them, inside another object: `{"data": {"card": …}}`.

use crate::action::Field;

/// What is in the body's only object, then in the only object within that, and so on.
///
/// A body with several objects is a document of its own, and one of them may resemble a form by chance.
pub fn contents(body: &[Field]) -> impl Iterator<Item = Vec<Field>> {
    std::iter::successors(open(body), |fields| open(fields)).take(MAX_ENVELOPES)
}

/// Plain members beside the object, such as GraphQL's `query`, belong to the envelope.
fn open(fields: &[Field]) -> Option<Vec<Field>> {
    let mut members = fields.iter().filter_map(Field::unwrapped).peekable();
    let (envelope, _) = *members.peek()?;
    members.map(|(outer, member)| (outer == envelope).then_some(member)).collect()
}

const MAX_ENVELOPES: usize = 4;
