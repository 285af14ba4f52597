//! Stops a tag with very many attributes before a parser meets them.
//!
//! html5ever compares each attribute with all those before it, lol_html allocates for each, and neither
//! can be interrupted inside a tag.

const MAX_ATTRIBUTES: usize = 4096;

/// Follows one tag as it grows, through the tokenizer's states.
#[derive(Default)]
pub(super) struct AttributeCount {
    read: usize,
    state: State,
    count: usize,
}

#[derive(Default, Clone, Copy)]
enum State {
    /// Also the tag's own name, in which `=` and quotes mean nothing.
    #[default]
    TagName,
    Between,
    Name,
    AfterName,
    BeforeValue,
    Quoted(u8),
    Unquoted,
}

impl AttributeCount {
    /// `tag` is all of the tag so far, from anywhere in its name.
    pub fn is_excessive(&mut self, tag: &[u8]) -> bool {
        // An attribute takes at least two bytes.
        if tag.len() <= 2 * MAX_ATTRIBUTES {
            return false;
        }
        for &byte in tag.get(self.read..).unwrap_or_default() {
            let is_space = byte.is_ascii_whitespace();
            self.state = match (self.state, byte) {
                (State::Quoted(quote), _) if byte == quote => State::Between,
                (State::Quoted(_), _) => continue,
                (_, b'>') => break,
                (State::BeforeValue, b'"' | b'\'') => State::Quoted(byte),
                (State::BeforeValue, _) if is_space => continue,
                (State::Unquoted, _) if is_space => State::Between,
                (State::BeforeValue | State::Unquoted, _) => State::Unquoted,
                (State::Name | State::AfterName, b'=') => State::BeforeValue,
                (State::Name | State::AfterName, _) if is_space => State::AfterName,
                _ if is_space || byte == b'/' => State::Between,
                (State::TagName | State::Name, _) => continue,
                (State::Between | State::AfterName, _) => {
                    self.count += 1;
                    State::Name
                }
            };
        }
        self.read = tag.len();
        self.count > MAX_ATTRIBUTES
    }
}
