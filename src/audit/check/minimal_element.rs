//! The least markup that a selector matches, for judging a flow's step without its page.

use cssparser::{Parser, Token};

use crate::policy::{Selector, Verb};

/// The markup, and what doing `verb` to its innermost element comes to. Ancestors without a name are `container`s.
pub fn least_markup(selector: &Selector, verb: Verb, container: &str) -> Option<(String, Verb)> {
    let mut lineage = sketch(selector.text());
    let mut subject = lineage.pop()?;
    if subject.tag.is_empty() {
        subject.tag = match verb {
            Verb::SetInputValue => "input",
            Verb::ClickElement if subject.attributes.contains("submit") => "button",
            _ => "div",
        }
        .to_owned();
    }
    let verb = match (verb, subject.tag.as_str()) {
        (Verb::ClickElement, "a") => Verb::FollowLink,
        (Verb::ClickElement, _) if subject.attributes.contains("type=\"submit\"") => Verb::SubmitForm,
        (Verb::ClickElement, "button") if !lineage.is_empty() && !subject.attributes.contains("type=") => {
            Verb::SubmitForm
        }
        _ => verb,
    };
    Some((lineage.iter().chain([&subject]).map(|element| element.markup(container)).collect(), verb))
}

/// The least that an element must be, for one compound of a selector to match it.
#[derive(Default)]
struct MinimalElement {
    tag: String,
    classes: String,
    attributes: String,
}

impl MinimalElement {
    fn markup(&self, default_tag: &str) -> String {
        let tag = if self.tag.is_empty() { default_tag } else { &self.tag };
        format!("<{tag} class=\"{}\"{}>", htmlize::escape_attribute(self.classes.trim()), self.attributes)
    }

    fn set(&mut self, name: &str, value: &str) {
        self.attributes += &format!(" {name}=\"{}\"", htmlize::escape_attribute(value));
    }
}

/// The ancestors and then the subject of a selector's first member. Pseudo-classes are left out.
fn sketch(selector: &str) -> Vec<MinimalElement> {
    let mut parser = Parser::new(selector.trim());
    let (mut lineage, mut current, mut previous) = (Vec::new(), None::<MinimalElement>, Token::Comma);
    while let Ok(token) = parser.next_including_whitespace().cloned() {
        match (&previous, &token) {
            (_, Token::Comma) => break,
            (_, Token::WhiteSpace(_) | Token::Delim('>')) => lineage.extend(current.take()),
            // What came before is a sibling, not an ancestor.
            (_, Token::Delim('+' | '~')) => drop(current.take().or_else(|| lineage.pop())),
            (Token::Colon, _) => drop(current.get_or_insert_default()),
            (Token::Delim('.'), Token::Ident(class)) => {
                current.get_or_insert_default().classes += &format!(" {class}")
            }
            (_, Token::Ident(tag)) => current.get_or_insert_default().tag = tag.to_ascii_lowercase(),
            (_, Token::IDHash(id)) => current.get_or_insert_default().set("id", id),
            (_, Token::SquareBracketBlock) => {
                let words = parser.parse_nested_block(|block| {
                    let tokens = std::iter::from_fn(|| block.next().ok().cloned());
                    let words = tokens.filter_map(|token| match token {
                        Token::Ident(word) | Token::QuotedString(word) => Some(word.to_string()),
                        _ => None,
                    });
                    Ok::<Vec<_>, cssparser::ParseError<()>>(words.collect())
                });
                if let Some((name, value)) = words.unwrap_or_default().split_first() {
                    current.get_or_insert_default().set(name, value.first().map_or("", String::as_str));
                }
            }
            _ => drop(current.get_or_insert_default()),
        }
        previous = token;
    }
    lineage.extend(current);
    lineage
}
