//! The errors of the `toml` crate, in an operator's words.

use super::suggest::hidden_cause;
use super::{Diagnostic, Report, Source};

impl Report {
    /// Locates an error from `toml`, and suggests the nearest name for a misspelt key or value.
    pub(crate) fn from_toml(file: &Source, error: &toml::de::Error) -> Self {
        let message = error.message().trim_end();
        let diagnostic = unknown_word(message).or_else(|| wrong_type(message));
        let diagnostic = diagnostic.unwrap_or_else(|| Diagnostic::error(message));
        let cause = error.span().and_then(|span| hidden_cause(&file.text, span.start)).map(str::to_owned);
        Self::new(
            file,
            vec![Diagnostic { span: error.span(), help: diagnostic.help.or(cause), ..diagnostic }],
        )
    }
}

fn unknown_word(message: &str) -> Option<Diagnostic> {
    let openings = [("unknown field `", "key"), ("unknown variant `", "value")];
    let (_, what) = openings.into_iter().find(|(opening, _)| message.starts_with(opening))?;
    // serde puts the offending word, and then each expected one, in backticks.
    let words: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    let (word, known) = words.split_first().filter(|(_, known)| !known.is_empty())?;
    Some(Diagnostic::unknown(what, word, known.iter().copied()))
}

/// serde names what it expected by its Rust type.
fn wrong_type(message: &str) -> Option<Diagnostic> {
    let (found, expected) = message.strip_prefix("invalid ")?.rsplit_once(", expected ")?;
    let (wanted, is_bare) = match expected {
        "a sequence" if found == "type: map" => {
            return Some(Diagnostic::error(
                "there can be several of this table, so write it in double brackets, as in `[[site]]`",
            ));
        }
        "a sequence" => ("a list in square brackets", false),
        "a string" => ("text in double quotes", false),
        "a boolean" => ("true or false", true),
        _ if expected.starts_with("a nonzero u") => ("a whole number from 1 up", true),
        _ => return None,
    };
    let error = Diagnostic::error(format!("this must be {wanted}"));
    Some(if is_bare && found.starts_with("type: string") {
        error.help("write it without quotes")
    } else {
        error
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    #[expect(dead_code, reason = "only its errors are looked at")]
    struct SampleSettings {
        listen: Option<String>,
        threads: Option<std::num::NonZeroUsize>,
        offline: Option<bool>,
        open: Option<Vec<String>>,
    }

    #[test]
    fn errors_are_placed_and_name_no_rust_type() {
        for (line, place, advice) in [
            ("lisen = 'x'", "2:1", "did you mean `listen`?"),
            ("listen = 80", "2:10", "text in double quotes"),
            ("threads = '2'", "2:11", "without quotes"),
            ("threads = 0", "2:11", "a whole number from 1 up"),
            ("offline = 1", "2:11", "true or false"),
            ("open = '/a'", "2:8", "a list in square brackets"),
            ("[open]", "2:1", "double brackets"),
        ] {
            let file = Source::new("f.toml", format!("\n{line}"));
            let shown = Report::from_toml(&file, &toml::from_str::<SampleSettings>(&file.text).unwrap_err())
                .to_string();
            assert!(shown.contains(&format!("f.toml:{place}")) && shown.contains(advice), "{shown}");
        }
    }
}
