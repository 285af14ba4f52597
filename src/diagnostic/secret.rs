//! Keeping a config's secrets out of excerpts, which end up in logs.

use super::closest;

/// `text` with the passwords in URLs and the values of secret keys starred out. Offsets stay the same.
pub fn mask(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        match line.split_once('=').filter(|(key, _)| is_secret_key(key.trim())) {
            Some((key, value)) => {
                let secret = value.trim_end();
                masked.extend([key, "=", &"*".repeat(secret.len()), &value[secret.len()..]]);
            }
            None => line.split_inclusive([' ', '"', '\'', '`']).for_each(|word| push_word(&mut masked, word)),
        }
    }
    masked
}

/// A slip in the key is the likeliest reason for its line to be shown.
fn is_secret_key(key: &str) -> bool {
    closest(key, ["admin_token", "secret", "password"]).is_some()
}

fn push_word(masked: &mut String, word: &str) {
    let password = word.split_once("//").and_then(|(scheme, rest)| {
        let (user, password) = rest.rsplit_once('@')?.0.split_once(':')?;
        let start = scheme.len() + user.len() + "//:".len();
        Some(start..start + password.len())
    });
    match password {
        Some(span) => masked.extend([&word[..span.start], &"*".repeat(span.len()), &word[span.end..]]),
        None => masked.push_str(word),
    }
}

#[cfg(test)]
mod tests {
    use crate::diagnostic::{Diagnostic, Report, Source};

    #[test]
    fn a_report_shows_no_password_or_token() {
        let text = "redis = 'redis://me:hünter/2@h/x'\r\nadmin_tokn = 'hunter3'\ntokens = ['Bot']";
        let error = Diagnostic::error("`redis://:hunter4@h` is wrong").at(0..text.len());
        let shown = Report::new(&Source::new("f", text), vec![error]).to_string();
        assert!(
            !shown.contains("nter") && shown.contains("me:*********@h/x") && shown.contains("Bot"),
            "{shown}"
        );
    }
}
