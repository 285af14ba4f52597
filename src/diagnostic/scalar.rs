//! Checks of the kinds of text that several formats use, for [`Schema::Checked`](super::Schema::Checked).

use super::{Diagnostic, quote};

/// `YYYY-MM-DD`.
pub fn date(text: &str) -> Result<(), Diagnostic> {
    if fits(text, "9999-99-99") && text.parse::<jiff::civil::Date>().is_ok() {
        return Ok(());
    }
    Err(Diagnostic::error(format!("{} is not a date", quote(text))).help("write it like `2027-01-31`"))
}

/// RFC 3339, which is narrower than what `jiff` parses: seconds and a full offset are required.
pub fn date_time(text: &str) -> Result<(), Diagnostic> {
    let well_formed = text.split_at_checked(19).is_some_and(|(clock, rest)| {
        let is_digit = |c: char| c.is_ascii_digit();
        let fraction = rest.strip_prefix('.').filter(|fraction| fraction.starts_with(is_digit));
        let offset = fraction.map_or(rest, |fraction| fraction.trim_start_matches(is_digit));
        fits(clock, "9999-99-99T99:99:99")
            && clock.parse::<jiff::civil::DateTime>().is_ok()
            && ["Z", "+99:99", "-99:99"].iter().any(|mask| fits(offset, mask))
    });
    if well_formed {
        return Ok(());
    }
    let day = text.get(..10).filter(|day| date(day).is_ok()).unwrap_or("2027-01-31");
    Err(Diagnostic::error(format!("{} is not a date with a time and an offset", quote(text)))
        .help(format!("write it like `{day}T00:00:00Z`")))
}

/// An absolute URI in RFC 3986's alphabet.
pub fn uri(text: &str) -> Result<(), Diagnostic> {
    let in_alphabet = text.bytes().all(|b| b.is_ascii_graphic() && !br#""<>\^`{|}"#.contains(&b));
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let help = match url::Url::parse(text) {
        Ok(_) if in_alphabet && text.split('%').skip(1).all(is_escape) => return Ok(()),
        Ok(_) => "percent-encode spaces, braces, `%` and letters outside ASCII".to_owned(),
        Err(_) if text.contains('@') && !text.contains('/') => {
            format!("write {}", quote(&format!("mailto:{text}")))
        }
        Err(url::ParseError::RelativeUrlWithoutBase) => {
            "write it in full, starting with `https://`".to_owned()
        }
        Err(cause) => cause.to_string(),
    };
    Err(Diagnostic::error(format!("{} is not an absolute URL", quote(text))).help(help))
}

/// Whether `text` is `mask` with a digit for each `9`.
fn fits(text: &str, mask: &str) -> bool {
    let agrees = |(b, m): (u8, u8)| if m == b'9' { b.is_ascii_digit() } else { b.eq_ignore_ascii_case(&m) };
    text.len() == mask.len() && text.bytes().zip(mask.bytes()).all(agrees)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn date_times_follow_rfc_3339() {
        for good in ["2027-01-02T10:00:00Z", "2027-01-02t10:00:00.123456789012z", "2027-01-02T10:00:00-05:30"]
        {
            assert!(date_time(good).is_ok(), "{good}");
        }
        for bad in ["2027-01-02", "2027-01-02T10:00:00", "2027-01-02T10:00Z", "2027-02-30T10:00:00Z", "é"] {
            assert!(date_time(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn uris_are_absolute_and_escaped() {
        for good in ["https://a.example/%C3%A9?q#f", "mailto:a@a.example", "tel:+1-555-0100"] {
            assert!(uri(good).is_ok(), "{good}");
        }
        for bad in
            ["/docs", "a@a.example", "https://a.example/a b", "https://a.example/é", "https://a.example/5%"]
        {
            assert!(uri(bad).is_err(), "{bad}");
        }
    }
}
