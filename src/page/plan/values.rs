//! What a browser makes of an input's `value` before anyone touches it.

use jiff::civil::{Date, Time};

use crate::dom::ElementRef;

/// The value that is sent. One that is not valid for the input's type is sent empty.
pub(super) fn sanitised(tag: ElementRef, input_type: &str, value: &str) -> String {
    let if_valid = |is_valid: bool| if is_valid { value.to_owned() } else { String::new() };
    match input_type {
        "email" | "url" => value.trim_ascii().replace(['\r', '\n'], ""),
        "color" if value.is_empty() => "#000000".to_owned(),
        "color" => value.to_ascii_lowercase(),
        "range" if value.is_empty() => midpoint(tag).to_string(),
        "number" => if_valid(is_number(value)),
        "date" => if_valid(is_date(value)),
        "month" => if_valid(is_date(&format!("{value}-01"))),
        "week" => if_valid(value.len() == 8 && Date::strptime("%G-W%V-%u", format!("{value}-1")).is_ok()),
        "time" => if_valid(time(value).is_some()),
        "datetime-local" => local_date_and_time(value).unwrap_or_default(),
        _ => value.replace(['\r', '\n'], ""),
    }
}

fn midpoint(range: ElementRef) -> f64 {
    let number = |name| range.attr(name)?.trim().parse::<f64>().ok();
    let (min, max) = (number("min").unwrap_or(0.0), number("max").unwrap_or(100.0));
    let step = number("step").filter(|step| *step > 0.0).unwrap_or(1.0);
    min + ((max - min).max(0.0) / 2.0 / step).round() * step
}

/// HTML's syntax is narrower than Rust's, here and for dates and times.
fn is_number(value: &str) -> bool {
    !value.starts_with('+') && !value.ends_with('.') && value.parse().is_ok_and(f64::is_finite)
}

fn is_date(value: &str) -> bool {
    value.parse::<Date>().is_ok_and(|date| date.year() > 0 && date.to_string() == value)
}

fn time(value: &str) -> Option<Time> {
    let time: Time = value.parse().ok()?;
    (matches!(value.len(), 5 | 8 | 10..=12) && format!("{time:.3}").starts_with(value)).then_some(time)
}

/// In its shortest form.
fn local_date_and_time(value: &str) -> Option<String> {
    let (date, rest) = value.split_once(['T', ' ']).filter(|(date, _)| is_date(date))?;
    let time = time(rest)?.to_string();
    Some(format!("{date}T{}", time.strip_suffix(":00").unwrap_or(&time)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_is_not_valid_for_its_type_is_sent_empty() {
        let syntax = crate::dom::Syntax { encoding: encoding_rs::UTF_8, xml: true };
        let tree = crate::dom::parse(b"<input/>", syntax).unwrap();
        let tag = tree.element(tree.fresh[0]).unwrap();
        for (input_type, valid, invalid) in [
            ("number", "-1.5e3", ["1,5", "+1", "NaN"]),
            ("date", "2028-02-29", ["0000-00-00", "2027-02-29", "2027-01-02 00:00:00"]),
            ("month", "2027-12", ["2027-13", "2027-1", "2027-01-02"]),
            ("week", "2026-W53", ["2027-W53", "2027-W1", "None"]),
            ("time", "09:30:05.5", ["9:30", "24:00", "09:30+01"]),
            ("datetime-local", "2027-01-02T09:30", ["2027-01-02", "2027-01-02T09:30Z", "now"]),
        ] {
            assert_eq!(sanitised(tag, input_type, valid), valid);
            assert_eq!(invalid.map(|value| sanitised(tag, input_type, value)), ["", "", ""], "{input_type}");
        }
        assert_eq!(sanitised(tag, "datetime-local", "2027-01-02 09:30:00"), "2027-01-02T09:30");
    }
}
