//! Whatever is masked, data keeps its length and its shape.

use serde_json::{Value, json};

use super::*;
use crate::dom::tests::{Dice, cases};

const WORDS: &str =
    "the|vault's|café|4711|-3.5|\"said\"|back\\slash|<b>|a&b|100%|金庫|𝒳|🙂|line\nbreak|İ|x,y|$9";
const FRAGMENTS: &str =
    "\\|\\u|\\u{|\\ud83d|\\udc00|\\x4|00e9|}|%|%C3|%A9|&|&amp;|#233;|eacute;|\"|é|Ⱥ|a|7| |\n|$|:|1:T5,|[|]|{";

/// A value's strings, as their lengths in bytes.
fn shape(value: &Value) -> Value {
    match value {
        Value::String(text) => text.len().into(),
        Value::Number(_) => "number".into(),
        Value::Array(items) => items.iter().map(shape).collect(),
        Value::Object(members) => members.iter().map(|(key, member)| (key, shape(member))).collect(),
        other => other.clone(),
    }
}

#[test]
fn masked_json_has_the_same_shape_and_none_of_the_text() {
    for seed in 0..cases() {
        let mut dice = Dice::new(seed);
        let mut words: Vec<_> = (0..12 + dice.below(20)).map(|_| dice.pick(WORDS)).collect();
        words.insert(dice.below(words.len()), "zanzibar");
        let text = words.join(" ");
        let mut passages = Passages::default();
        passages.add(&htmlize::escape_text(&text));

        let pieces: Vec<Value> =
            words.iter().flat_map(|word| [word.parse().unwrap_or(json!(word)), json!(" ")]).collect();
        let data =
            json!({ "count": 4711, "body": text, "pieces": pieces, "nested": json!([text]).to_string() });
        let ascii = |char: char| match char.is_ascii() {
            true => char.to_string(),
            false => char.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
        };
        for written in [data.to_string(), data.to_string().chars().map(ascii).collect()] {
            let masked = String::from_utf8(passages.mask(written.as_bytes()).unwrap()).unwrap();
            let case = format!("seed {seed}: {written}\n{masked}");
            let parsed: Value = serde_json::from_str(&masked).expect(&case);
            assert_eq!((masked.len(), shape(&parsed)), (written.len(), shape(&data)), "{case}");
            assert!(serde_json::from_str::<Value>(parsed["nested"].as_str().unwrap()).is_ok(), "{case}");
            assert!(!masked.contains("zanzibar") && parsed["count"] == 4711, "{case}");
        }
    }
}

#[test]
fn broken_escapes_keep_their_length() {
    for seed in 0..cases() {
        let mut dice = Dice::new(seed);
        let text: String = (0..dice.below(120)).map(|_| dice.pick(FRAGMENTS)).collect();
        let mut passages = Passages::default();
        passages.add(&text);
        let cut = &text.as_bytes()[..dice.below(text.len() + 1)];
        for masked in [passages.mask(cut), mask_sentences(cut)].into_iter().flatten() {
            assert_eq!(masked.len(), cut.len(), "seed {seed}: {text}");
        }
    }
}
