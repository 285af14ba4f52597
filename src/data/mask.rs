//! Overwrites the repeats of withheld text in a script or in data, and nothing that the script needs.
//!
//! Code may have the letters of a passage by chance, as `relatedArticles` and `/related-articles` do. So
//! prose counts only where it is written as prose, and a single word only as the whole of a string.

use std::ops::Range;

use super::passages::{LONG, Passage, Passages};
use super::sentences::mask_sentences;
use super::spelling::Spelling;

/// How many letters from a repeat a text that is too short to recognise by itself is still taken for one.
const REACH: usize = 400;

impl Passages {
    /// `text` with spaces for what it repeats, byte for byte. `None` if it repeats nothing.
    pub fn mask(&self, text: &[u8]) -> Option<Vec<u8>> {
        let spelling = Spelling::of(text);
        let repeats = self.repeats(&spelling);
        let neighbours = self.neighbours(&spelling, &repeats);
        let mut masked = (!repeats.is_empty()).then(|| text.to_vec());
        if let Some(copy) = &mut masked {
            repeats.into_iter().chain(neighbours).for_each(|letters| spelling.blank(letters, copy));
        }
        if self.is_full() { mask_sentences(masked.as_deref().unwrap_or(text)).or(masked) } else { masked }
    }

    /// In order, as ranges of letters.
    fn repeats(&self, spelling: &Spelling) -> Vec<Range<usize>> {
        let has_words = |letters: &Range<usize>| {
            let is_break = |char: char| char.is_whitespace() || char == '+' || !char.is_ascii();
            spelling.chars(spelling.source(letters)).any(is_break)
        };
        let (mut repeats, mut long) = (Vec::new(), Vec::<(Range<usize>, bool)>::new());
        for (letters, passage) in self.find(&spelling.letters) {
            if letters.len() < LONG {
                let is_alike = || spelling.chars(spelling.source(&letters)).all(|char| passage.admits(char));
                if passage.is_prose && has_words(&letters) && is_alike()
                    || is_value(spelling, &letters, passage)
                {
                    repeats.push(letters);
                }
            } else if let Some((run, _)) = long.last_mut().filter(|(run, _)| letters.start < run.end) {
                run.end = letters.end;
            } else {
                long.push((letters, passage.is_prose));
            }
        }
        repeats
            .extend(long.into_iter().filter(|(run, is_prose)| !is_prose || has_words(run)).map(|run| run.0));
        repeats.sort_unstable_by_key(|letters| letters.start);
        repeats
    }

    /// The short texts near repeats: the bold word in a sentence, or the cells of a table under it.
    fn neighbours(&self, spelling: &Spelling, repeats: &[Range<usize>]) -> Vec<Range<usize>> {
        let value_at = |start: usize| {
            let is_gap = |letter: &usize| !spelling.gap(*letter).is_empty();
            let may_open = spelling.text[spelling.gap(start)].iter().any(|byte| b"\"'`>*[\\&".contains(byte));
            may_open.then_some(())?;
            let ends = (start + 2..=spelling.letters.len().min(start + LONG - 1)).filter(is_gap);
            ends.map(|end| start..end).find(|letters| {
                let passage = self.get(&spelling.letters[letters.clone()]);
                passage.is_some_and(|passage| is_value(spelling, letters, passage))
            })
        };
        let mut found = Vec::new();
        // Outwards from `edge`, for as long as each is within reach of the last.
        let mut search = |mut edge: usize, starts: &mut dyn Iterator<Item = usize>| {
            while let Some(start) = starts.next().filter(|start| start.abs_diff(edge) <= REACH) {
                if let Some(letters) = value_at(start) {
                    edge = start;
                    found.push(letters);
                }
            }
        };
        let mut free_from = 0;
        for (index, repeat) in repeats.iter().enumerate() {
            search(repeat.start, &mut (free_from..repeat.start).rev());
            free_from = free_from.max(repeat.end);
            let next = repeats.get(index + 1).map_or(spelling.letters.len(), |next| next.start);
            search(free_from, &mut (free_from..next));
        }
        found
    }
}

/// Whether these letters are all of a string that is no key, of a text between tags, of a line, or of a link
/// or an emphasis in Markdown.
fn is_value(spelling: &Spelling, letters: &Range<usize>, passage: Passage) -> bool {
    let gap = |letter| spelling.chars(spelling.gap(letter)).filter(|&char| char != '\\').collect::<String>();
    let (before, after, source) = (gap(letters.start), gap(letters.end), spelling.source(letters));
    // React's payloads name an element's type, or another row, in this way.
    let is_reference = before.ends_with("\"$\",\"") || before.ends_with("\"$");
    let before = before.trim_end_matches(|char| !"\"'`>*[\n".contains(char) && passage.admits(char));
    let after = after.trim_start_matches(|char| !"\"'`<*]\n".contains(char) && passage.admits(char));
    let is_delimited = match (before.chars().next_back(), after.chars().next()) {
        (Some('['), _) => after.starts_with("]("),
        (_, Some('"' | '\'')) if after[1..].trim_start().starts_with(':') => false,
        (opening, closing) => {
            opening.map_or(letters.start == 0, |char| "\"'`>*\n".contains(char))
                && closing.map_or(letters.end == spelling.letters.len(), |char| "\"'`<*\n".contains(char))
        }
    };
    let mut chars = spelling.chars(source.clone());
    is_delimited
        && !is_reference
        && chars.next().is_some_and(|first| passage.may_start_with(first))
        && chars.all(|char| passage.admits(char))
        && (!passage.is_prose || !spelling.text[source].iter().all(u8::is_ascii_alphanumeric))
}
