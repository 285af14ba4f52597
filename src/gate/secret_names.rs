//! The fields that the approval page does not show, going by their names.

/// A name's last word says what the field holds: `gift_card` is a card, and `card_message` a message.
pub fn sounds_secret(name: &str) -> bool {
    let words = words(name);
    let subject = words.iter().rfind(|word| !QUALIFIERS.contains(&word.as_str())).map_or("", String::as_str);
    let joined = words.concat();
    ANYWHERE.iter().any(|part| joined.contains(part))
        || SUBJECTS.contains(&subject)
        || subject.ends_with("token")
        || subject.ends_with("secret")
}

fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

const ANYWHERE: [&str; 12] = [
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "apikey",
    "privatekey",
    "cardnum",
    "creditcard",
    "ccnum",
    "cvc",
    "cvv",
    "securitycode",
];
const SUBJECTS: [&str; 10] = ["pass", "pwd", "pw", "pin", "otp", "totp", "ssn", "card", "cardno", "csc"];
const QUALIFIERS: [&str; 14] = [
    "confirm",
    "confirmation",
    "repeat",
    "again",
    "new",
    "old",
    "code",
    "number",
    "no",
    "nr",
    "key",
    "answer",
    "value",
    "hash",
];
