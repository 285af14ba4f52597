//! Wording that diagnostics share.

/// The candidate that `word` is most likely a slip for.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > QUOTED_CHARS {
        return None;
    }
    // Case and separators are free, so that `rateLimit` and `must_not` find their match.
    let letters = |text: &str| text.replace(['_', '-', ' '], "").to_lowercase();
    let word = letters(word);
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&word, &letters(candidate)), candidate))
        .filter(|(distance, candidate)| *distance <= word.len().max(candidate.len()) / 3)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Text from a file or a site, in backticks: shortened, and with nothing that a terminal would obey.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from("`");
    let mut chars = text.chars();
    for c in chars.by_ref().take(QUOTED_CHARS) {
        if c.is_control() { quoted.extend(c.escape_default()) } else { quoted.push(c) }
    }
    quoted.extend(chars.next().map(|_| '…'));
    quoted + "`"
}

/// What an editor or a chat window did to the line of a syntax error, which is easy to miss by eye.
pub(super) fn hidden_cause(text: &str, offset: usize) -> Option<&'static str> {
    let (before, after) = text.split_at(text.floor_char_boundary(offset));
    let line = [before.rsplit('\n').next()?, after.split('\n').next()?];
    let holds = |signs: &[char]| line.iter().any(|part| part.contains(signs));
    if text.trim_start().starts_with("```") {
        Some("remove the Markdown code fence around the file")
    } else if holds(&['\u{a0}', '\u{202f}', '\u{200b}', '\u{3000}']) {
        Some("this line has a no-break or invisible space: retype its spaces")
    } else if holds(&['“', '”', '„']) {
        Some("this line has curly quotes: use straight double quotes around text")
    } else {
        None
    }
}

const QUOTED_CHARS: usize = 120;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_are_matched_and_other_words_are_not() {
        let known = ["train", "rate_limit", "MUST", "MUST NOT", "url"];
        assert_eq!(closest("trian", known), Some("train"));
        assert_eq!(closest("rateLimit", known), Some("rate_limit"));
        assert_eq!(closest("must_not", known), Some("MUST NOT"));
        assert_eq!(closest("contact", known), None);
    }

    #[test]
    fn quoted_text_is_short_and_inert() {
        assert_eq!(quote("a\u{1b}[2J\n"), "`a\\u{1b}[2J\\n`");
        assert!(quote(&"é".repeat(500)).ends_with("é…`"));
    }
}
