use super::*;

#[test]
fn each_rule_is_labelled_by_how_it_can_be_enforced() {
    use Coverage::{Advisory, Enforced, Inferred};
    for (rule, expected) in [
        ("read_content .paywall", Enforced),
        ("read_metadata *", Enforced),
        ("follow_link a[href^='/account']", Enforced),
        ("follow_link a[href='account.html']", Inferred),
        ("follow_link .private", Inferred),
        ("submit_form form", Enforced),
        ("submit_form form[action='/pay']", Enforced),
        ("submit_form #checkout", Inferred),
        ("submit_form #routed", Enforced),
        ("click_element button.buy", Inferred),
        ("click_element button[type=button]", Advisory),
        ("set_input_value input", Inferred),
        ("upload_file input[type=file]", Enforced),
        ("download_file *", Enforced),
        ("play_media video", Inferred),
        ("execute_script *", Advisory),
        ("all *", Enforced),
        ("all form", Enforced),
        ("all .private", Inferred),
    ] {
        let site =
            Site::with(&format!("deny {rule}"), "route = [{ path = '/r', element = '<form id=routed>' }]");
        let (id, _) = site.gate.policy().rules().next().unwrap();
        assert_eq!(site.gate.coverage(id), expected, "{rule}");
    }
}

#[test]
fn a_route_has_a_verdict_in_words() {
    let site = Site::with(
        "limit click_element #buy",
        "route = [{ method = 'POST', path = '/b', element = '<button id=buy>' }]",
    );
    assert_eq!(
        site.gate.route_verdicts()[0].to_string(),
        "POST /b: click_element is allowed by rule 1 (allow click_element #buy), 1 per 1 s"
    );
}

#[test]
fn rules_that_will_surprise_are_pointed_out() {
    for (rules, expected) in [
        ("deny follow_link .a; deny follow_link .a", "shadowed"),
        ("deny follow_link .a; limit follow_link .a", "contradicted"),
        ("deny all #x; allow follow_link a", "outranks"),
        ("allow read_content *; deny all .paywall", "outranks"),
        ("deny follow_link img", "no effect"),
        ("allow submit_form #a", "nothing denies"),
        ("strict; allow read_content *; allow click_element *", "no link and no form"),
        ("strict; allow read_content *; allow submit_form #a", "not filled in"),
        ("strict; allow follow_link a", "cannot read any page"),
    ] {
        let found = Site::new(rules).gate.lint();
        assert!(found.len() == 1 && found[0].message.contains(expected), "{rules}: {found:?}");
    }

    let mut rule = policy("limit follow_link a").rules().next().unwrap().1.clone();
    rule.allowed = false;
    let site = Site::of(Arc::new(Policy::new(false, vec![rule])), "", Resources::default());
    assert!(site.gate.lint()[0].message.contains("modifiers on a deny"));
}

#[test]
fn sound_policies_draw_no_remark() {
    for rules in [
        "allow read_content *; deny all .paywall; deny read_content .paywall",
        "deny all *; allow read_content article; allow follow_link a",
        "deny submit_form form; allow submit_form #search; confirm submit_form #contact",
        "strict; allow read_content *; allow submit_form #a; allow set_input_value #a",
    ] {
        assert_eq!(Site::new(rules).gate.lint(), [], "{rules}");
    }
}
