//! Text that one element withholds, but that another shows: an excerpt in a list of posts, or a hidden copy.

use std::collections::BTreeMap;

use url::Url;

use super::finding::{Finding, FindingKind};
use super::report::Scan;
use super::text::TextSample;
use crate::audit::words::counted;
use crate::diagnostic::{Diagnostic, quote};

/// `shown` pairs samples with a page that shows them. Two cases may well be meant, and get only a note:
/// a passage's start alone is a teaser, and what several pages withhold is boilerplate or a free post's excerpt.
pub fn check(shown: &[(&TextSample, &Url)], scan: &mut Scan) {
    let prose = || shown.iter().filter(|(sample, _)| sample.is_prose);
    let endings = prose().filter(|(sample, _)| sample.is_ending && !sample.is_shared);
    let by_page: BTreeMap<_, _> = endings.map(|(sample, page)| (page, sample)).collect();
    for (page, sample) in by_page.iter().take(MAX_PAGES) {
        scan.leaks(sample.rule);
        let warning =
            Diagnostic::warning(format!("{} shows agents text that {}", page.path(), withheld(sample)))
                .help("deny `read_content` on the element that repeats it, or leave the text out there");
        scan.findings.push(Finding::new(FindingKind::LeakedText, warning, page.as_str()));
    }
    if let Some(rest @ 1..) = by_page.len().checked_sub(MAX_PAGES) {
        scan.notes.push(format!("withheld text is also shown on {}", counted(rest, "further page")));
    }
    if let Some((sample, page)) = prose().next().filter(|_| by_page.is_empty()) {
        scan.notes.push(format!("{} shows agents some of a passage that {}", page.path(), withheld(sample)));
    }
}

fn withheld(sample: &TextSample) -> String {
    format!("is withheld on {}: {}", sample.page, quote(&sample.excerpt))
}

/// One template usually explains them all.
const MAX_PAGES: usize = 10;
