//! What the checks of several formats have in common.

use std::collections::HashSet;
use std::ops::Range;

use crate::diagnostic::{Diagnostic, SpannedNode, quote};

/// Warns of entries that repeat an earlier one's `key`, which no format's own validator does.
pub(super) fn warn_of_repeats(entries: &[SpannedNode], key: &str, found: &mut Vec<Diagnostic>) {
    let mut seen = HashSet::new();
    for (name, span) in entries.iter().filter_map(|entry| entry.text(key)) {
        if !seen.insert(name) {
            let message = format!("duplicate {key} {}", quote(name));
            found.push(Diagnostic::warning(message).at(span).help("agents cannot tell the entries apart"));
        }
    }
}

pub(super) fn name_of(entry: &SpannedNode) -> String {
    entry.text("name").map_or("unnamed", |(name, _)| name).to_owned()
}

/// The lines of `text` without their endings, each with its place.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    text.split_inclusive('\n').scan(0, |offset, whole| {
        let (line, start) = (whole.trim_end_matches(['\r', '\n']), *offset);
        *offset += whole.len();
        Some((line, start..start + line.len()))
    })
}
