//! A question as search terms, and the passages that answer it best.

use std::fmt::Write;

use percent_encoding::{CONTROLS, utf8_percent_encode};

use super::extract::SectionPlace;
use crate::concierge::message::Quote;

pub struct Query {
    pub terms: Vec<Term>,
    /// Neighbouring terms, which count for more where a page has them side by side too.
    pairs: Vec<(usize, usize)>,
}

pub struct Term {
    text: String,
    /// How many pages have it, counted up to [`COMMON`].
    pub pages: i64,
    /// Its inverse document frequency.
    pub weight: f64,
}

/// A page that was found, with the terms in it between [`MARKS`].
pub struct MarkedPage {
    pub target: String,
    pub title: String,
    /// A line for each section.
    pub headings: String,
    /// A line for each passage.
    pub body: String,
    pub sections: Vec<SectionPlace>,
    /// By BM25; more is better.
    pub score: f64,
}

impl Query {
    pub fn new(question: &str) -> Self {
        let mut query = Self { terms: Vec::new(), pairs: Vec::new() };
        let (question, mut previous) = (question.to_lowercase(), None);
        for word in words(&question) {
            let is_stop_word = STOP_WORDS.split(' ').any(|stop| stop == word);
            let known = query.terms.iter().position(|term| term.text == word);
            if is_stop_word || known.is_some() || query.terms.len() == MAX_TERMS {
                previous = None;
                continue;
            }
            query.pairs.extend(previous.map(|previous| (previous, query.terms.len())));
            previous = (!word.contains(is_unspaced)).then_some(query.terms.len());
            query.terms.push(Term { text: word, pages: 0, weight: 0.0 });
        }
        query
    }

    /// For FTS5: any of the terms. Empty if the site has none of them.
    pub fn any_term(&self) -> String {
        join(self.found(), " OR ")
    }

    /// For FTS5: the pages that are worth ranking. Ranking costs by the page, so in a large site they must have
    /// one of the rarest terms, or all of them if none is rare.
    pub fn candidates(&self) -> String {
        let mut any = self.any_term();
        let is_rare = |&place: &usize| (1..COMMON).contains(&self.terms[place].pages);
        for (first, second) in self.pairs.iter().filter(|(first, second)| is_rare(first) || is_rare(second)) {
            let _ = write!(any, " OR {} + {}", self.terms[*first].phrase(), self.terms[*second].phrase());
        }
        let mut rarest: Vec<_> = self.found().collect();
        rarest.sort_by_key(|term| term.pages);
        let mut pages = 0;
        let affordable = rarest.iter().take_while(|term| {
            pages += term.pages;
            pages < COMMON
        });
        match affordable.count() {
            0 => join(rarest.into_iter(), " AND "),
            all if all == rarest.len() => any,
            some => format!("({}) AND ({any})", join(rarest.into_iter().take(some), " OR ")),
        }
    }

    /// The best passage of each page that has a good one, best first. Their URLs are paths.
    pub fn best_passages(&self, pages: &[MarkedPage]) -> Vec<Quote> {
        let best_score = pages.iter().map(|page| page.score).fold(f64::MIN_POSITIVE, f64::max);
        let rank = |page: &MarkedPage| {
            self.best_passage(page).map(|(share, quote)| (share + page.score / best_score, quote))
        };
        let mut ranked: Vec<_> = pages.iter().filter_map(rank).collect();
        ranked.sort_by(|(one, _), (other, _)| other.total_cmp(one));
        ranked.into_iter().map(|(_, quote)| quote).collect()
    }

    /// With the share of the question's weight that it has, together with its heading and the title.
    fn best_passage(&self, page: &MarkedPage) -> Option<(f64, Quote)> {
        let (in_title, mut lines) = (self.terms_in(&page.title), page.body.lines());
        let mut best: Option<(f64, _, _, _, _, _)> = None;
        for (place, heading) in page.sections.iter().zip(page.headings.split('\n')) {
            let above = in_title | self.terms_in(heading);
            for passage in lines.by_ref().take(place.passages) {
                let own = self.terms_in(passage);
                let merit = self.share(own | above) + (self.share(own) + self.share(above)) / 4.0;
                if best.is_none_or(|(most, ..)| merit > most) {
                    best = Some((merit, own | above, above, passage, heading, place));
                }
            }
        }
        let (_, terms, above, passage, heading, place) = best?;
        // A question about the very thing that a page is named for may well add words that the page lacks.
        let enough = if self.share(above) > ENOUGH / 2.0 { ENOUGH / 2.0 } else { ENOUGH };
        let (title, heading) = (unmarked(&page.title), unmarked(heading));
        let is_subsection = !title.contains(&heading);
        let anchor = place.anchor.as_ref().filter(|_| is_subsection);
        let anchor = anchor.map(|id| format!("#{}", utf8_percent_encode(id, const { &CONTROLS.add(b' ') })));
        let parts =
            [Some(&heading).filter(|_| is_subsection), Some(&title).filter(|title| !title.is_empty())];
        let title =
            parts.into_iter().flatten().cloned().reduce(|heading, title| format!("{heading} ({title})"));
        let url = page.target.clone() + &anchor.unwrap_or_default();
        let quote = Quote { title: title.unwrap_or(page.target.clone()), url, text: unmarked(passage) };
        (self.share(terms) > enough).then_some((self.share(terms), quote))
    }

    /// A bit for each term that is marked in `text`. A marked word has a term's stem, and so starts like it.
    fn terms_in(&self, text: &str) -> u32 {
        let marked = text.split(MARKS[0]).skip(1).filter_map(|rest| Some(rest.split_once(MARKS[1])?.0));
        let nearest = |word: String| {
            let likeness =
                |term: &Term| term.text.chars().zip(word.chars()).take_while(|(a, b)| a == b).count();
            let places = self.terms.iter().enumerate().filter(|(_, term)| term.pages > 0);
            places.max_by_key(|(_, term)| likeness(term)).map_or(0, |(place, _)| 1 << place)
        };
        marked
            .flat_map(|marked| words(&unmarked(marked).to_lowercase()))
            .fold(0, |all, word| all | nearest(word))
    }

    fn share(&self, terms: u32) -> f64 {
        let weights = self.terms.iter().map(|term| term.weight);
        let present = weights.clone().enumerate().filter(|(place, _)| terms >> place & 1 == 1);
        present.map(|(_, weight)| weight).sum::<f64>() / weights.sum::<f64>()
    }

    fn found(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(|term| term.pages > 0)
    }
}

impl Term {
    /// In FTS5's syntax. A term has only letters and digits, so nothing in it needs escaping.
    pub fn phrase(&self) -> String {
        format!("\"{}\"", spaced(&self.text))
    }
}

fn join<'t>(terms: impl Iterator<Item = &'t Term>, operator: &str) -> String {
    terms.map(Term::phrase).collect::<Vec<_>>().join(operator)
}

/// In a script that has no spaces, every two neighbouring characters count as a word.
fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for word in text.split(|letter: char| !letter.is_alphanumeric()) {
        let letters: Vec<_> = word.chars().collect();
        for run in letters.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b)) {
            let width = if is_unspaced(run[0]) { run.len().min(2) } else { run.len() };
            words.extend(run.windows(width).map(String::from_iter));
        }
    }
    words
}

/// The text with an invisible break around each character of a script that has no spaces, for the tokenizer.
pub fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for letter in text.chars() {
        match is_unspaced(letter) {
            true => spaced.extend([BREAK, letter, BREAK]),
            false => spaced.push(letter),
        }
    }
    spaced
}

fn unmarked(text: &str) -> String {
    text.replace([MARKS[0], MARKS[1], BREAK], "")
}

/// Thai, kana, Chinese characters, and Hangul, whose words carry their particles.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e01}'..='\u{e30}' | '\u{3041}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

pub const MARKS: [char; 2] = ['\u{1}', '\u{2}'];
const BREAK: char = '\u{3}';
/// A term that this many pages have is not counted further.
pub const COMMON: i64 = 2000;
const MAX_TERMS: usize = 16;
/// The share of a question's weight that a passage must exceed to be an answer.
const ENOUGH: f64 = 0.5;

const STOP_WORDS: &str = "a about am an and any anything are as at be been but by can could d did didn do does doesn \
    don find for from get had has have hello hi how i if in into is isn it its know like ll looking m many me much my \
    need of on or our please re s should so some t tell than that the their them then there these they this those to \
    us ve want was we were what when where which who why will with won would you your";
