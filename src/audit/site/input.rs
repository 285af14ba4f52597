//! A form's fields, and the CSS that names them.

use crate::page::DocumentElement;

/// A named control that a visitor fills in.
#[derive(Debug, Clone)]
pub struct ObservedInput {
    pub name: String,
    /// An input's type, or else the element's name.
    pub kind: String,
    pub required: bool,
    /// Below the form; `None` for a control outside it.
    pub selector: Option<String>,
    pub autocomplete: String,
}

impl ObservedInput {
    pub fn read(form: DocumentElement<'_>, control: DocumentElement<'_>) -> Option<Self> {
        let kind = control.is_editable().then(|| control.control_type())?;
        let attribute = ["name", "id", "type"].into_iter().find(|name| control.attr(name).is_some())?;
        let value = control.attr(attribute)?;
        Some(Self {
            name: control.attr("name").unwrap_or_default().to_owned(),
            required: control.attr("required").is_some(),
            selector: control.is_inside(form).then(|| format!("[{attribute}={}]", css_string(value))),
            autocomplete: control.attr("autocomplete").unwrap_or_default().to_ascii_lowercase(),
            kind,
        })
    }
}

pub fn css_name(name: &str) -> String {
    cssparser::ToCss::to_css_string(&cssparser::Token::Ident(name.into()))
}

/// In single quotes where it can be, since selectors end up inside JSON strings.
pub fn css_string(text: &str) -> String {
    let quoted = cssparser::ToCss::to_css_string(&cssparser::Token::QuotedString(text.into()));
    if text.contains(['\'', '"']) { quoted } else { quoted.replace('"', "'") }
}
