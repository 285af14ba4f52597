//! Runs the cascade down a payload's elements, which are written `["$", type, key, props]`.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use jsonc_parser::ast::{Object, Value};
use selectors::OpaqueElement;

use super::rows::{self, Row};
use crate::data::json;
use crate::policy::{Decision, Element, PageMatcher, Policy, RuleId, Verb};

/// Of values and references within each other. A row that lies deeper is read without its ancestors.
const MAX_DEPTH: usize = 400;
/// How often one row is read for the places that refer to it.
const MAX_VISITS: u8 = 8;

/// Where the texts are that only elements hold which one of `rules` withholds. In order.
pub fn withheld_texts(payload: &[u8], policy: &Policy, rules: &[RuleId]) -> Vec<Range<usize>> {
    let rows: Vec<_> = rows::rows(payload).collect();
    let strings = rows.iter().filter(|row| !row.is_text).flat_map(|row| {
        let json = &payload[row.source.clone()];
        json::scalars(json).map(move |scalar| &json[scalar.source])
    });
    let referred_to: HashSet<_> = strings.filter_map(rows::reference).collect();
    let mut walk = Walk {
        payload,
        policy,
        rules,
        matcher: policy.matcher().for_any_page(),
        rows: rows.iter().map(|row| (row.id, (row, 0))).collect(),
        texts: HashMap::default(),
    };
    let top = WalkContext { parent: None, decision: &Decision::above_root(policy), is_text: false, depth: 0 };
    for row in rows.iter().filter(|row| !referred_to.contains(&row.id)) {
        walk.row(row.id, top);
    }
    for row in &rows {
        if walk.rows.get(&row.id).is_some_and(|(_, visits)| *visits == 0) {
            walk.row(row.id, top);
        }
    }
    let mut texts: Vec<_> =
        walk.texts.into_iter().filter(|(_, withheld)| *withheld).map(|text| text.0).collect();
    texts.sort_unstable_by_key(|text| text.start);
    texts
}

struct Walk<'w> {
    payload: &'w [u8],
    policy: &'w Policy,
    rules: &'w [RuleId],
    matcher: PageMatcher<'w>,
    /// Each with how often it has been read.
    rows: HashMap<u64, (&'w Row, u8)>,
    /// Whether each is withheld wherever it appears.
    texts: HashMap<Range<usize>, bool>,
}

#[derive(Clone, Copy)]
struct WalkContext<'p> {
    parent: Option<&'p Ancestry<'p>>,
    decision: &'p Decision,
    /// A string here is shown. Elsewhere it may be a component's setting, unless it has several words.
    is_text: bool,
    depth: usize,
}

impl Walk<'_> {
    fn row(&mut self, id: u64, place: WalkContext) {
        let row =
            self.rows.get_mut(&id).filter(|(_, visits)| *visits < MAX_VISITS && place.depth < MAX_DEPTH);
        let Some((row, visits)) = row else { return };
        *visits += 1;
        let source = row.source.clone();
        if row.is_text {
            self.text(source, place);
        } else if let Some(value) = json::parse(&self.payload[source.clone()]) {
            self.value(&value, source.start, place);
        }
    }

    /// `offset` is where its row begins.
    fn value(&mut self, value: &Value, offset: usize, place: WalkContext) {
        let place = WalkContext { depth: place.depth + 1, ..place };
        match value {
            Value::StringLit(string) => {
                match (string.value.as_bytes(), rows::reference(string.value.as_bytes())) {
                    (_, Some(id)) => self.row(id, place),
                    // `$undefined`, a date and the like. Text that begins with a dollar has it twice.
                    ([b'$', second, ..], _) if *second != b'$' => {}
                    _ if !place.is_text && !string.value.contains(' ') => {}
                    _ => self.text(offset + string.range.start..offset + string.range.end, place),
                }
            }
            Value::NumberLit(number) if place.is_text => {
                // With what comes before it, which shows that it must stay a number.
                self.text((offset + number.range.start).saturating_sub(1)..offset + number.range.end, place)
            }
            Value::Array(array) => match &array.elements[..] {
                [Value::StringLit(mark), kind, _, Value::Object(props), ..] if mark.value == "$" => {
                    self.element(kind, props, offset, place)
                }
                items => items.iter().for_each(|item| self.value(item, offset, place)),
            },
            Value::Object(object) => self.props(object, offset, place),
            _ => {}
        }
    }

    fn element(&mut self, kind: &Value, props: &Object, offset: usize, place: WalkContext) {
        let attributes = props.properties.iter().filter_map(|prop| {
            let name = match prop.name.as_str() {
                "children" => return None,
                "className" => "class".to_owned(),
                "htmlFor" => "for".to_owned(),
                name => name.to_ascii_lowercase(),
            };
            match &prop.value {
                Value::StringLit(string) if string.value != "$undefined" => Some((name, &*string.value)),
                Value::NumberLit(number) => Some((name, number.value)),
                Value::BooleanLit(flag) if flag.value => {
                    let value = if name.contains('-') { "true" } else { "" };
                    Some((name, value))
                }
                _ => None,
            }
        });
        // A component has no name here, but mostly hands its class and id to the element that it makes.
        let name = kind.as_string_lit().map(|name| &*name.value).filter(|name| !name.starts_with('$'));
        if matches!(name, Some("script" | "style")) {
            return;
        }
        let element = Ancestry {
            name: name.unwrap_or_default(),
            attributes: attributes.collect(),
            parent: place.parent,
        };
        let mut matches = self.matcher.matches(&element);
        self.matcher.forget_positions();
        matches.retain(|found| self.policy[found.rule].allowed || self.rules.contains(&found.rule));
        let decision = place.decision.child(self.policy, Verb::ReadContent, &matches);
        self.props(props, offset, WalkContext { parent: Some(&element), decision: &decision, ..place });
    }

    fn props(&mut self, props: &Object, offset: usize, place: WalkContext) {
        for prop in props.properties.iter().filter(|prop| !SETTINGS.contains(&prop.name.as_str())) {
            let is_text = matches!(prop.name.as_str(), "children" | "alt" | "title" | "__html");
            self.value(&prop.value, offset, WalkContext { is_text, ..place });
        }
    }

    fn text(&mut self, source: Range<usize>, place: WalkContext) {
        let Decision { rule, modifiers, .. } = place.decision;
        let withheld = rule.iter().chain(modifiers).any(|rule| self.rules.contains(rule));
        *self.texts.entry(source).or_insert(true) &= withheld;
    }
}

/// Props that have spaces without being text.
const SETTINGS: [&str; 8] = ["className", "d", "rel", "sizes", "srcSet", "style", "transform", "viewBox"];

/// An element of which only the ancestors are known.
struct Ancestry<'a> {
    name: &'a str,
    attributes: Vec<(String, &'a str)>,
    parent: Option<&'a Ancestry<'a>>,
}

impl Element for &Ancestry<'_> {
    fn identity(&self) -> OpaqueElement {
        OpaqueElement::new(*self)
    }

    fn name(&self) -> &str {
        self.name
    }

    fn is_html(&self) -> bool {
        true
    }

    fn attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.attributes.iter().map(|(name, value)| (name.as_str(), *value))
    }

    fn parent(&self) -> Option<Self> {
        self.parent
    }

    fn previous_sibling(&self) -> Option<Self> {
        None
    }

    fn next_sibling(&self) -> Option<Self> {
        None
    }

    fn first_child(&self) -> Option<Self> {
        None
    }

    fn is_empty(&self) -> bool {
        false
    }
}
