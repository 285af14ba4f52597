//! Matches `a ~ b` in linear time.
//!
//! The `selectors` crate would walk back through every earlier sibling for each `b`. So `a ~ b` is matched as
//! `:from(a) + b`, where `:from(a)` is an `a` or any later sibling of one, and the last answer is remembered.

use cssparser::{ParseError, Parser, Token};
use foldhash::HashMap;
use selectors::OpaqueElement;
use selectors::matching::{MatchingContext, matches_selector};
use selectors::parser::Selector;
use smallvec::SmallVec;

use super::element::{Element, Subject};
use super::syntax::CssDialect;

pub(super) const PSEUDO_CLASS: &str = "from";

/// By selector and parent: the child last asked about, and the answer.
pub(super) type SiblingAnswers = HashMap<(OpaqueElement, Option<OpaqueElement>), (OpaqueElement, bool)>;

/// A valid list of selectors, written without `~` except in `:has()` and `:nth-child()`.
pub(super) fn rewrite(input: &mut Parser) -> String {
    let (mut list, mut member) = (String::new(), String::new());
    loop {
        let start = input.position();
        match input.next_including_whitespace().cloned() {
            Err(_) => return list + &member,
            Ok(Token::Delim('~')) => member = format!(":{PSEUDO_CLASS}({member}) +"),
            Ok(Token::Comma) => list += &(std::mem::take(&mut member) + ","),
            Ok(opening @ (Token::Function(_) | Token::SquareBracketBlock)) => {
                let inside = input.parse_nested_block(|inside| Ok::<_, ParseError<()>>(rewrite(inside)));
                member += &match opening {
                    Token::Function(name) if matches!(&*name, "is" | "not" | "where") => {
                        format!("{name}({})", inside.unwrap_or_default())
                    }
                    _ => input.slice_from(start).to_owned(),
                };
            }
            Ok(_) => member += input.slice_from(start),
        }
    }
}

/// Whether `element`, or a sibling before it, matches `selector`.
pub(super) fn matches_from(
    selector: &Selector<CssDialect>,
    element: impl Element,
    context: &mut MatchingContext<CssDialect>,
) -> bool {
    let key = (OpaqueElement::new(selector), element.parent().map(|parent| parent.identity()));
    let last = context.extra_data.as_ref().and_then(|answers| answers.get(&key).copied());
    let (mut unknown, mut answer) = (SmallVec::<[_; 4]>::new(), false);
    for sibling in std::iter::successors(Some(element), Element::previous_sibling) {
        if let Some((_, known)) = last.filter(|(asked, _)| *asked == sibling.identity()) {
            answer = known;
            break;
        }
        unknown.push(sibling);
    }
    // In document order, which keeps a `:from()` inside this one linear too.
    let mut unknown = unknown.into_iter().rev();
    answer = answer || unknown.any(|sibling| matches_selector(selector, 0, None, &Subject(sibling), context));
    if let Some(answers) = &mut context.extra_data {
        answers.insert(key, (element.identity(), answer));
    }
    answer
}
