use super::*;

fn decide(rules: &str, verb: Verb, html: &str) -> &'static str {
    let policy = policy(rules);
    let decision = crate::page::decide_snippet(&policy, html).on_doing(&policy, verb);
    match (decision.allowed, decision.needs_approval(&policy), decision.modifiers.len()) {
        (false, ..) => "denied",
        (_, _, 2..) => "both modifiers",
        (_, true, _) => "approval",
        _ => "allowed",
    }
}

#[test]
fn rank_and_inheritance_pick_the_rule() {
    use Verb::{FollowLink as Follow, ReadContent as Read, SubmitForm as Submit};
    let private = "<div class=private><a class=ok>";
    for (rules, verb, html, expected) in [
        ("deny follow_link .private", Follow, private, "denied"),
        ("allow follow_link a; deny follow_link .private", Follow, private, "denied"),
        ("deny follow_link .private; allow follow_link .private a.ok", Follow, private, "allowed"),
        ("deny read_content *; allow read_content article", Read, "<article><p>", "allowed"),
        (
            "allow read_content #main; deny read_content .paywall",
            Read,
            "<div id=main><p class=paywall>",
            "denied",
        ),
        ("deny all #x; allow follow_link a", Follow, "<a id=x>", "allowed"),
        ("allow read_content *; deny all .paywall", Read, "<p class=paywall>", "allowed"),
        (
            "deny read_content #vault; deny read_content div; allow read_content p",
            Read,
            "<section id=vault><div><p>",
            "denied",
        ),
        ("confirm submit_form #pay; allow submit_form button", Submit, "<form id=pay><button>", "approval"),
        (
            "limit submit_form #pay; confirm submit_form button",
            Submit,
            "<form id=pay><button>",
            "both modifiers",
        ),
        ("deny read_content p; allow read_content p", Read, "<p>", "allowed"),
        ("allow read_content p; deny read_content p", Read, "<p>", "denied"),
        ("deny read_content p, #other; allow read_content .a", Read, "<p class=a>", "allowed"),
        ("strict", Read, "<p>", "denied"),
        ("strict; allow all *", Read, "<p>", "allowed"),
    ] {
        assert_eq!(decide(rules, verb, html), expected, "{rules}");
    }
}

#[test]
fn a_snippet_is_judged_at_its_innermost_element() {
    let click = |html| decide("deny click_element .cart button, td.price", Verb::ClickElement, html);
    assert_eq!(click("<div class=cart><p><button>Buy</button></p><hr></div>"), "denied");
    assert_eq!(click("<td class=price><a>"), "denied");
    assert_eq!(click("<button>"), "allowed");
}

#[test]
fn a_click_governs_only_with_the_higher_rank() {
    for (rules, expected) in [
        ("deny click_element a", "denied"),
        ("deny click_element a; allow follow_link a", "allowed"),
        ("deny click_element #x; allow follow_link a", "denied"),
        ("allow click_element #x; deny follow_link a", "allowed"),
        ("strict; allow click_element a", "allowed"),
        ("strict; allow click_element *", "denied"),
        ("deny all a; allow click_element *", "denied"),
        ("limit click_element a; confirm follow_link #x", "both modifiers"),
    ] {
        assert_eq!(decide(rules, Verb::FollowLink, "<a id=x>"), expected, "{rules}");
    }
}
