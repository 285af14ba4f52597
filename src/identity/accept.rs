//! What a request's `Accept` header ranks first.

use std::cmp::Reverse;

use http::HeaderMap;
use http::header::ACCEPT;

use crate::header;

/// Whether `Accept` ranks `text/markdown` first, as coding agents do and browsers never have.
pub fn prefers_markdown(headers: &HeaderMap) -> bool {
    ranks_first(headers, "text/markdown", b'k')
}

/// Whether `Accept` ranks `text/html` first, as browsers do.
pub fn prefers_html(headers: &HeaderMap) -> bool {
    ranks_first(headers, "text/html", b'h')
}

/// `letter` is one of the type's that other types seldom have, so that most requests skip the parse.
fn ranks_first(headers: &HeaderMap, media_type: &str, letter: u8) -> bool {
    let has_letter = |line: &[u8]| memchr::memchr2(letter, letter.to_ascii_uppercase(), line).is_some();
    headers.get_all(ACCEPT).iter().any(|line| has_letter(line.as_bytes()))
        && preferred_media_type(headers).is_some_and(|first| first.eq_ignore_ascii_case(media_type))
}

/// The media range with the highest weight, as it was written. Among equals a named type comes
/// before a wildcard, and then the earlier wins.
fn preferred_media_type(headers: &HeaderMap) -> Option<&str> {
    let ranges = header::members(headers, ACCEPT).filter_map(weighted);
    let (first, _) = ranges.min_by_key(|&(range, weight)| (Reverse(weight), range.ends_with('*')))?;
    Some(first)
}

/// A media range and its weight in thousandths, unless it is empty or unacceptable.
fn weighted(member: &str) -> Option<(&str, u16)> {
    let mut parts = member.split(';').map(str::trim);
    let range = parts.next().filter(|range| !range.is_empty())?;
    let weight = match parts.find_map(|part| part.strip_prefix(['q', 'Q'])?.trim_start().strip_prefix('=')) {
        Some(number) => number.trim_start().parse::<f32>().ok()?,
        None => 1.0,
    };
    (weight > 0.0).then_some((range, (weight.min(1.0) * 1000.0).round() as u16))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn markdown_first(lines: &[&str]) -> bool {
        prefers_markdown(&lines.iter().map(|line| (ACCEPT, line.parse().unwrap())).collect())
    }

    #[test]
    fn weight_then_specificity_then_order_decides() {
        for accept in [
            "text/markdown",
            "text/markdown, text/html, */*",
            "Text/Markdown; charset=utf-8",
            "text/html;q=0.9, text/markdown",
            "text/html; Q=0.5 , text/markdown ; q=0.501",
            "*/*, text/markdown",
            ",text/markdown;q=1.0, text/x-markdown;q=0.9",
        ] {
            assert!(markdown_first(&[accept]), "{accept}");
        }
        for accept in [
            "",
            "*/*",
            "text/html, text/markdown",
            "text/markdown;q=0.9, text/html",
            "text/markdown;q=0.9, */*",
            "text/markdown;q=0",
            "text/markdown;q=NaN",
            "text/markdown-ish",
        ] {
            assert!(!markdown_first(&[accept]), "{accept}");
        }
    }

    #[test]
    fn repeated_lines_are_one_list() {
        assert!(markdown_first(&["text/html;q=0.8", "text/markdown"]));
        assert!(!markdown_first(&["text/html", "text/markdown"]));
    }
}
