//! What the agent's copy of a page says, the gate does.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config as Runs, RngSeed};

use super::*;
use crate::page::{Document, DocumentElement};

/// A link or a form, inside two wrappers. Each has a URL and field names of its own.
#[derive(Debug, Clone)]
struct GeneratedElement {
    is_form: bool,
    classes: [&'static str; 4],
}

/// The verbs of links and of forms, which a click would complicate, and `all`.
fn rules() -> impl Strategy<Value = String> {
    let effect = select(&["deny", "deny", "allow", "confirm"][..]);
    let verb = select(&["follow_link", "submit_form", "set_input_value", "all"][..]);
    let selector = select(
        &[
            ".a", ".b", ".c", ".a .b", ".b > *", "a.c", "form", "form.a", "button", "input", "section",
            "#i1", "*",
        ][..],
    );
    let rule =
        (effect, verb, selector).prop_map(|(effect, verb, selector)| format!("{effect} {verb} {selector}"));
    (any::<bool>(), prop::collection::vec(rule, 0..6)).prop_map(|(strict, rules)| {
        format!("{}; allow read_content *; {}", if strict { "strict" } else { "" }, rules.join(";"))
    })
}

fn items() -> impl Strategy<Value = Vec<GeneratedElement>> {
    let classes = prop::array::uniform4(select(&["", "a", "b", "c", "a b"][..]));
    prop::collection::vec(
        (any::<bool>(), classes).prop_map(|(is_form, classes)| GeneratedElement { is_form, classes }),
        1..6,
    )
}

fn page(items: &[GeneratedElement]) -> String {
    let html = |(n, GeneratedElement { is_form, classes: [outer, inner, own, control] }): (
        usize,
        &GeneratedElement,
    )| {
        let element = match is_form {
            true => format!(
                "<form id=i{n} class='{own}' method=post action=/to/x{n}><input class='{control}' name=f{n} value=v>\
                 <input type=hidden name=h{n} value=h><button class='{control}'>go</button></form>"
            ),
            false => format!("<a id=i{n} class='{own}' href='to/x{n}?p=1&amp;q=2'>link</a>"),
        };
        format!("<section class='{outer}'><div class='{inner}'>{element}</div></section>")
    };
    format!("<!doctype html><html><body>{}", items.iter().enumerate().map(html).collect::<String>())
}

/// As an agent reads the tags: the nearest element that names the verb, or else `all`, decides.
fn tagged(element: DocumentElement<'_>, verb: &str) -> &'static str {
    let says = |element: DocumentElement<'_>, verb: &str| {
        let tags =
            [("data-agent-deny", "denied"), ("data-agent-confirm", "approval"), ("data-agent-allow", "ok")];
        let names =
            |tag: &str| element.attr(tag).is_some_and(|verbs| verbs.split(' ').any(|named| named == verb));
        tags.into_iter().find(|(tag, _)| names(tag)).map(|(_, meaning)| meaning)
    };
    let mut lineage = [element].into_iter().chain(element.ancestors());
    lineage.find_map(|element| says(element, verb).or_else(|| says(element, "all"))).unwrap_or("ok")
}

fn strictest(one: &'static str, other: &'static str) -> &'static str {
    ["denied", "approval", "ok"].into_iter().find(|meaning| [one, other].contains(meaning)).unwrap()
}

proptest! {
    #![proptest_config(Runs { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Runs::default() })]

    #[test]
    fn an_edit_never_leaves_a_form_more_open_nor_a_known_page_different(
        before in rules(),
        added in rules(),
        (edit, at) in (0..5, any::<prop::sample::Index>()),
        items in items(),
    ) {
        let mut after: Vec<_> = before.split(';').map(|rule| rule.trim().to_owned()).collect();
        let at = at.index(after.len());
        match edit {
            0 => drop(after.remove(at)),
            1 => after.rotate_left(at),
            2 => after[at] = after[at].replace("allow", "confirm"),
            3 => after[at] = after[at].replace("confirm", "allow"),
            _ => after.insert(at, added.rsplit(';').next().unwrap().to_owned()),
        }
        let [earlier, fresh] = [&before, &after.join(";")].map(|rules| TestSite::new(rules).showing(&page(&items)));
        let edited = TestSite { learned: earlier.learned, ..TestSite::new(&after.join(";")) };
        let is_known = edited.learned.knows_page(edited.gate.interest(), "/page");
        for (n, item) in items.iter().enumerate() {
            let sent = match item.is_form {
                true => Sending::form(&format!("/to/x{n}"), &format!("h{n}=h&f{n}=w")),
                false => Sending::new("GET", &format!("/to/x{n}?p=1&q=2")).referred(),
            };
            let [kept, afresh] = [&edited, &fresh].map(|site| site.judge(&sent).map(|pass| pass.approval.is_some()).ok());
            if is_known {
                prop_assert_eq!(kept, afresh, "item {} after {:?}", n, after);
            } else if item.is_form {
                prop_assert!(kept.is_none() || afresh.is_some() && kept >= afresh, "item {} after {:?}", n, after);
            }
        }
    }

    #[test]
    fn a_verdict_agrees_with_the_tags(
        rules in rules(),
        items in items(),
        path in select(&["/to/x", "/to//x", "/%74o/x", "/to;v=1/x"][..]),
        changed in any::<bool>(),
        encoding in 0..3,
    ) {
        let site = TestSite::new(&rules);
        let copy = site.serve("/", page(&items));
        let document = Document::parse(&copy);
        for (n, item) in items.iter().enumerate() {
            let from_item = || document.elements().skip_while(|element| element.attr("id") != Some(&format!("i{n}")));
            let find = |name: &str| from_item().find(|element| name.is_empty() || element.name() == name).unwrap();
            let (url, name, value) = (format!("{path}{n}"), format!("f{n}"), if changed { "w" } else { "v" });
            let (sent, expected) = if item.is_form {
                let sent = match encoding {
                    0 => Sending::form(&url, &format!("h{n}=h&{name}={value}")),
                    1 => Sending::multipart(&url, &[(&name, value), (&format!("h{n}"), "h")]),
                    _ => Sending::json(&url, &format!(r#"{{"{name}": "{value}"}}"#)),
                };
                let filling = if changed { tagged(find("input"), "set_input_value") } else { "ok" };
                (sent, strictest(tagged(find("button"), "submit_form"), filling))
            } else {
                (Sending::new("GET", &format!("{url}?q=2&p=1")).referred(), tagged(find(""), "follow_link"))
            };
            let verdict = match site.judge(&sent) {
                Err(refusal) if refusal.reason == Reason::Denied => "denied",
                verdict => word(&verdict),
            };
            prop_assert_eq!(verdict, expected, "item {} of {}", n, copy);
        }
    }
}
