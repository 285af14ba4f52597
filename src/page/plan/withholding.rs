//! What a withheld element loses.

use super::verdicts::{Reading, Verdict};
use crate::dom::{ElementRef, Name};
use crate::policy::Policy;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::page) enum TextFate {
    Kept,
    /// Not shown: an inline script, or the text of a template.
    KeptUnlessRepeating,
    /// Metadata or code.
    Removed,
    /// Content, which nothing hidden may repeat.
    Withheld,
}

/// What becomes of the text directly inside an element.
#[inline(always)]
pub(in crate::page) fn text_fate(parent: ElementRef, verdict: &Verdict) -> TextFate {
    let singled_out = verdict.content == Reading::Withheld;
    match parent.local_name() {
        Name::TITLE | Name::SCRIPT if verdict.metadata != Reading::Served && is_metadata(parent) => {
            TextFate::Removed
        }
        Name::TITLE | Name::SCRIPT | Name::STYLE if singled_out && parent.is_html() => TextFate::Removed,
        Name::TITLE if parent.is_html() => TextFate::Kept,
        Name::STYLE => TextFate::Kept,
        Name::SCRIPT if singled_out => TextFate::Removed,
        Name::SCRIPT if verdict.content != Reading::Served && !is_metadata(parent) && is_data(parent) => {
            TextFate::Removed
        }
        Name::SCRIPT => TextFate::KeptUnlessRepeating,
        _ if verdict.content != Reading::Served => TextFate::Withheld,
        _ if verdict.unseen || parent.hides_content() => TextFate::KeptUnlessRepeating,
        _ => TextFate::Kept,
    }
}

/// The title, descriptive `<meta>` and JSON-LD.
pub(super) fn is_metadata(tag: ElementRef) -> bool {
    match tag.local_name() {
        Name::TITLE => tag.is_html(),
        Name::SCRIPT => script_type(tag).is_some_and(|kind| kind.eq_ignore_ascii_case("application/ld+json")),
        Name::META => !is_functional_meta(|name| tag.attr(name)),
        _ => false,
    }
}

pub(super) fn drops_attribute(
    tag: ElementRef,
    name: &str,
    value: &str,
    content: Reading,
    metadata: Reading,
) -> bool {
    if name == "content" && tag.name() == "meta" {
        return is_metadata(tag) && (metadata != Reading::Served || content == Reading::Withheld);
    }
    match content {
        Reading::Served => false,
        Reading::Withheld => !is_structural(name, value),
        Reading::WithheldWithPage => !is_structural(name, value) && !keeps_page_working(tag, name),
    }
}

/// Whether an attribute says no more than a selector does. The guard finds the element by it.
pub(super) fn only_selects(policy: &Policy, name: &str, value: &str) -> bool {
    let mut selectors = policy.rules().map(|(_, rule)| &rule.selector);
    name.starts_with("data-")
        && selectors.any(|selector| {
            selector.mentions(name)
                && (matches!(value, "" | "true")
                    || selector.attribute_tests(name).any(|test| test.value == value))
        })
}

/// A comment such as `<!--$?-->` or `<!--[-->`. It says nothing, and a framework finds its place by it.
pub(super) fn is_marker(comment: &[u8]) -> bool {
    let inside = comment.strip_prefix(b"<!--").and_then(|rest| rest.strip_suffix(b"-->"));
    inside.is_some_and(|inside| inside.len() <= 3 && inside.iter().all(|byte| b" $/?!~&[]-01".contains(byte)))
}

/// A shorter `value` is a choice or a label, without which its form would break.
const MIN_DATA_VALUE_BYTES: usize = 64;

/// Whether an attribute of an element that is served is dropped if it repeats withheld text.
pub(super) fn may_hold_data(name: &str, value: &str) -> bool {
    let is_url = (value.starts_with('/') || value.starts_with("http")) && !value.contains(' ');
    // These are as much the served element's content as its text is.
    let is_own = match name {
        "alt" | "aria-label" | "d" | "placeholder" | "src" | "srcset" | "style" | "title" => true,
        _ => name == "value" && value.len() < MIN_DATA_VALUE_BYTES,
    };
    !is_url && !is_own && !is_setting(name) && !is_structural(name, value)
}

/// Keywords and numbers for the browser, some of which protect the page. They may look like prose.
fn is_setting(name: &str) -> bool {
    matches!(
        name,
        "allow"
            | "crossorigin"
            | "datetime"
            | "imagesizes"
            | "imagesrcset"
            | "integrity"
            | "media"
            | "nonce"
            | "pattern"
            | "points"
            | "referrerpolicy"
            | "sandbox"
            | "sizes"
            | "transform"
            | "viewbox"
    )
}

/// Any attribute can carry content, so those that stay are listed, not those that go.
fn is_structural(name: &str, value: &str) -> bool {
    match name {
        "href" | "xlink:href" => {
            let scheme = value.trim_start().split_once(':').map_or("", |(scheme, _)| scheme);
            !["data", "javascript", "mailto", "sms", "tel"]
                .iter()
                .any(|known| scheme.eq_ignore_ascii_case(known))
        }
        "style" => !value.contains(['"', '\'']) && !value.to_ascii_lowercase().contains("url("),
        "accept" | "accept-charset" | "action" | "align" | "aria-controls" | "aria-describedby"
        | "aria-expanded" | "aria-hidden" | "aria-labelledby" | "async" | "autocomplete" | "charset"
        | "checked" | "class" | "cols" | "colspan" | "controls" | "defer" | "dir" | "disabled"
        | "encoding" | "enctype" | "for" | "form" | "formaction" | "formenctype" | "formmethod"
        | "height" | "hidden" | "http-equiv" | "id" | "itemprop" | "itemscope" | "itemtype" | "lang"
        | "method" | "multiple" | "name" | "open" | "property" | "readonly" | "rel" | "required" | "role"
        | "rows" | "rowspan" | "selected" | "shadowrootmode" | "slot" | "tabindex" | "target" | "type"
        | "width" => true,
        _ => name.starts_with("xmlns"),
    }
}

fn keeps_page_working(tag: ElementRef, name: &str) -> bool {
    let is_handler = name.starts_with("on");
    let is_choice = tag.has_type(&["checkbox", "hidden", "radio", "submit"]);
    match tag.name() {
        "script" | "style" | "base" => true,
        "link" | "meta" => name != "title",
        "button" | "option" => is_handler || name == "value",
        "input" => is_handler || name == "value" && is_choice,
        _ => is_handler,
    }
}

/// Without these a page is displayed wrongly, loses a protection, or cannot submit its forms.
pub(super) fn is_functional_meta<V: AsRef<str>>(attribute: impl Fn(&str) -> Option<V>) -> bool {
    let name = attribute("name").map(|name| name.as_ref().to_ascii_lowercase()).unwrap_or_default();
    let known = matches!(name.as_str(), "color-scheme" | "referrer" | "robots" | "theme-color" | "viewport");
    known || name.contains("csrf") || attribute("charset").or(attribute("http-equiv")).is_some()
}

/// A block of JSON or a template, as opposed to code.
fn is_data(script: ElementRef) -> bool {
    script_type(script).map(str::to_ascii_lowercase).is_some_and(|kind| {
        !matches!(kind.as_str(), "" | "module" | "importmap" | "speculationrules")
            && !kind.ends_with("script")
    })
}

fn script_type(script: ElementRef<'_>) -> Option<&str> {
    Some(script.attr("type")?.split(';').next()?.trim())
}
