//! The selectors that doorward accepts, and what it says of the rest.

use std::fmt;

use cssparser::{CowRcStr, ParseError, ParseErrorKind, ToCss};
use precomputed_hash::PrecomputedHash;
use selectors::parser::{self, ParseRelative, SelectorList, SelectorParseErrorKind as Syntax};

use super::{SelectorError, siblings};

/// Matching recurses once for each compound, so a selector's length is bounded.
const MAX_COMPONENTS: usize = 256;

pub(super) fn parse(text: &str) -> Result<SelectorList<CssDialect>, SelectorError> {
    let trimmed = text.trim();
    if trimmed.is_empty() {
        return Err(error("the selector is empty", "`*` selects every element"));
    }
    let list = SelectorList::parse(&Grammar::Author, &mut cssparser::Parser::new(text), ParseRelative::No)
        .map_err(|failure| explain(trimmed, failure.kind))?;
    if list.slice().iter().any(|member| member.len() > MAX_COMPONENTS) {
        return Err(error(format!("the selector has over {MAX_COMPONENTS} parts"), "shorten it"));
    }
    Ok(list)
}

/// A list that matches what `list` does, member by member, in time linear in the number of siblings.
pub(super) fn for_matching(list: &SelectorList<CssDialect>) -> SelectorList<CssDialect> {
    let text = siblings::rewrite(&mut cssparser::Parser::new(&list.to_css_string()));
    let rewritten =
        SelectorList::parse(&Grammar::Rewritten, &mut cssparser::Parser::new(&text), ParseRelative::No);
    // It may now nest more deeply than the parser allows.
    rewritten.unwrap_or_else(|_| list.clone())
}

fn explain(text: &str, failure: ParseErrorKind<Fault>) -> SelectorError {
    if ["//", "./", "(/", "/html", "xpath"].iter().any(|start| text.starts_with(start)) || text.contains("[@")
    {
        return error("this is XPath, not a CSS selector", "`//form[@id='pay']` is `form#pay` in CSS");
    }
    if text.starts_with('/') && !text.starts_with("/*") || text.starts_with("http") && text.contains("://") {
        let help = format!("selectors name elements: the links to it are `a[href^=\"{text}\"]`");
        return error("this is a URL, not a CSS selector", help);
    }
    let (cause, help) = match failure {
        ParseErrorKind::Custom(Fault::Explained(error)) => return error,
        ParseErrorKind::Custom(Fault::Syntax(Syntax::DanglingCombinator)) => {
            ("nothing follows a combinator", "remove the last `>`, `+` or `~`, or name an element after it")
        }
        ParseErrorKind::Custom(Fault::Syntax(Syntax::ExpectedNamespace)) => {
            ("it has a namespace prefix", "leave the prefix out")
        }
        ParseErrorKind::Custom(Fault::Syntax(Syntax::InvalidState)) => {
            ("a pseudo-class is not allowed where it stands", "`:has()` cannot be nested")
        }
        ParseErrorKind::Custom(Fault::Syntax(Syntax::BadValueInAttr)) => {
            ("an attribute's value is not a name or a string", "quote it: `[href^=\"/account\"]`")
        }
        _ if starts_name_with_digit(text) => {
            ("an id or class cannot start with a digit", "write `[id=\"1a\"]` or `[class~=\"1a\"]`")
        }
        _ if text.contains('[') => {
            ("check its attribute tests", "they are written `[name]` or `[name=\"value\"]`")
        }
        _ => ("a part is missing or misplaced", "selectors look like `form#pay, .private > a`"),
    };
    error(format!("the selector does not parse: {cause}"), help)
}

fn starts_name_with_digit(text: &str) -> bool {
    text.as_bytes().windows(2).any(|pair| matches!(pair, [b'#' | b'.', b'0'..=b'9']))
}

fn unsupported_pseudo_class(name: &str) -> SelectorError {
    let name = name.to_ascii_lowercase();
    if let Some((_, instead)) = BY_ATTRIBUTE.iter().find(|(known, _)| *known == name) {
        let message = format!("`:{name}` depends on the element's state, which a server cannot see");
        return error(message, format!("match the markup as it is served, such as `{instead}`"));
    }
    if STATES.split(' ').any(|state| state == name) {
        let message = format!("`:{name}` depends on the browser's state, which a server cannot see");
        return error(message, "select the element by its tag, id, class or attributes");
    }
    let nearest = SUPPORTED.split(' ').min_by_key(|known| strsim::damerau_levenshtein(known, &name));
    let help = match nearest {
        Some(known) if known == name => format!("check whether `:{name}` takes an argument"),
        Some(known) if strsim::damerau_levenshtein(known, &name) <= 2 => format!("did you mean `:{known}`?"),
        _ => "a colon that is part of a name is written `\\:`".to_owned(),
    };
    error(format!("`:{name}` is not a pseudo-class that can be matched"), help)
}

fn error(message: impl Into<String>, help: impl Into<String>) -> SelectorError {
    SelectorError { message: message.into(), help: Some(help.into()) }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct CssDialect;

impl parser::SelectorImpl for CssDialect {
    type ExtraMatchingData<'a> = Option<&'a mut siblings::SiblingAnswers>;
    type AttrValue = CssString;
    type Identifier = CssLocalName;
    type LocalName = CssLocalName;
    type NamespacePrefix = CssLocalName;
    type NamespaceUrl = CssLocalName;
    type BorrowedNamespaceUrl = CssLocalName;
    type BorrowedLocalName = CssLocalName;
    type NonTSPseudoClass = PseudoClass;
    type PseudoElement = PseudoElement;
}

#[derive(PartialEq)]
enum Grammar {
    Author,
    /// With the pseudo-class that [`siblings`] adds.
    Rewritten,
}

impl<'i> parser::Parser<'i> for Grammar {
    type Impl = CssDialect;
    type Error = Fault;

    fn parse_nth_child_of(&self) -> bool {
        true
    }

    fn parse_is_and_where(&self) -> bool {
        true
    }

    fn parse_has(&self) -> bool {
        true
    }

    /// A browser drops a bad member of `:is()` unnoticed; here that would leave a rule unenforced.
    fn allow_forgiving_selectors(&self) -> bool {
        false
    }

    fn parse_non_ts_pseudo_class(&self, name: CowRcStr<'i>) -> Result<PseudoClass, ParseError<Fault>> {
        if name.eq_ignore_ascii_case("any-link") || name.eq_ignore_ascii_case("link") {
            return Ok(PseudoClass::AnyLink);
        }
        Err(ParseError::custom(Fault::Explained(unsupported_pseudo_class(&name))))
    }

    fn parse_non_ts_functional_pseudo_class(
        &self,
        name: CowRcStr<'i>,
        argument: &mut cssparser::Parser<'i>,
        _: bool,
    ) -> Result<PseudoClass, ParseError<Fault>> {
        if *self == Self::Rewritten && name == siblings::PSEUDO_CLASS {
            return parser::Selector::parse(self, argument).map(PseudoClass::From);
        }
        Err(ParseError::custom(Fault::Explained(unsupported_pseudo_class(&name))))
    }

    fn parse_pseudo_element(&self, name: CowRcStr<'i>) -> Result<PseudoElement, ParseError<Fault>> {
        let message = format!("`::{name}` is a pseudo-element, and rules apply to real elements");
        Err(ParseError::custom(Fault::Explained(error(message, "select the element it belongs to"))))
    }

    fn parse_functional_pseudo_element(
        &self,
        name: CowRcStr<'i>,
        _: &mut cssparser::Parser<'i>,
    ) -> Result<PseudoElement, ParseError<Fault>> {
        self.parse_pseudo_element(name)
    }
}

pub(super) enum Fault {
    Syntax(Syntax),
    Explained(SelectorError),
}

impl From<Syntax> for Fault {
    fn from(syntax: Syntax) -> Self {
        Self::Syntax(syntax)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum PseudoClass {
    /// `:any-link`, and `:link`, since no link has been visited.
    AnyLink,
    /// See [`siblings`].
    From(parser::Selector<CssDialect>),
}

impl parser::NonTSPseudoClass for PseudoClass {
    fn is_active_or_hover(&self) -> bool {
        false
    }

    fn is_user_action_state(&self) -> bool {
        false
    }
}

impl ToCss for PseudoClass {
    fn to_css<W: fmt::Write>(&self, dest: &mut W) -> fmt::Result {
        match self {
            Self::AnyLink => dest.write_str(":any-link"),
            Self::From(selector) => write!(dest, ":{}({})", siblings::PSEUDO_CLASS, selector.to_css_string()),
        }
    }
}

/// There are none: a selector that names one is refused.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum PseudoElement {}

impl parser::PseudoElement for PseudoElement {}

impl ToCss for PseudoElement {
    fn to_css<W: fmt::Write>(&self, _: &mut W) -> fmt::Result {
        match *self {}
    }
}

/// The name of an element, attribute, id or class.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct CssLocalName(pub Box<str>);

impl From<&str> for CssLocalName {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl PrecomputedHash for CssLocalName {
    fn precomputed_hash(&self) -> u32 {
        xxhash_rust::xxh3::xxh3_64(self.0.as_bytes()) as u32
    }
}

impl ToCss for CssLocalName {
    fn to_css<W: fmt::Write>(&self, dest: &mut W) -> fmt::Result {
        cssparser::serialize_identifier(&self.0, dest)
    }
}

/// What an attribute is compared with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct CssString(pub String);

impl From<&str> for CssString {
    fn from(value: &str) -> Self {
        Self(value.to_owned())
    }
}

impl AsRef<str> for CssString {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl ToCss for CssString {
    fn to_css<W: fmt::Write>(&self, dest: &mut W) -> fmt::Result {
        cssparser::serialize_string(&self.0, dest)
    }
}

const BY_ATTRIBUTE: [(&str, &str); 12] = [
    ("checked", "[checked]"),
    ("default", "[checked], [selected]"),
    ("dir", "[dir=rtl]"),
    ("disabled", "[disabled]"),
    ("enabled", ":not([disabled])"),
    ("lang", "[lang|=en]"),
    ("open", "[open]"),
    ("optional", ":not([required])"),
    ("placeholder-shown", "[placeholder]"),
    ("read-only", "[readonly]"),
    ("read-write", ":not([readonly])"),
    ("required", "[required]"),
];

const STATES: &str = "active autofill defined focus focus-visible focus-within fullscreen hidden hover in-range \
    indeterminate invalid modal muted out-of-range paused playing popover-open state target tool-form-active \
    tool-submit-active user-invalid user-valid valid visible visited";

const SUPPORTED: &str = "any-link empty first-child first-of-type has is last-child last-of-type link not \
    nth-child nth-last-child nth-last-of-type nth-of-type only-child only-of-type root where";
