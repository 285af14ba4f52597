use super::*;

#[test]
fn each_rule_is_labelled_by_how_it_can_be_enforced() {
    use Coverage::{Advisory, Enforced, Guarded, Inferred};
    for (rule, with_guard, without) in [
        ("deny read_content *", Enforced, Enforced),
        ("deny read_content .paywall", Guarded, Inferred),
        ("limit read_content .paywall", Inferred, Inferred),
        ("deny read_metadata *", Guarded, Inferred),
        ("deny follow_link a[href^='/account']", Enforced, Enforced),
        ("deny follow_link a:not([href^='/docs'])", Guarded, Inferred),
        ("deny follow_link a[href='account.html']", Guarded, Inferred),
        ("deny follow_link .private", Guarded, Inferred),
        ("limit follow_link .private", Inferred, Inferred),
        ("deny submit_form form", Enforced, Enforced),
        ("deny submit_form form[action='/pay']", Enforced, Enforced),
        ("deny submit_form #checkout", Guarded, Inferred),
        ("deny submit_form #routed", Enforced, Enforced),
        ("deny click_element button.buy", Guarded, Inferred),
        ("deny click_element button[type=button]", Guarded, Advisory),
        ("deny set_input_value input", Guarded, Inferred),
        ("deny upload_file input[type=file]", Enforced, Enforced),
        ("deny download_file *", Enforced, Enforced),
        ("deny play_media video", Guarded, Inferred),
        ("deny copy_to_clipboard pre", Guarded, Advisory),
        ("limit copy_to_clipboard pre", Advisory, Advisory),
        ("deny execute_script *", Advisory, Advisory),
        ("deny all *", Enforced, Enforced),
        ("deny all .private", Guarded, Inferred),
    ] {
        let site = TestSite::with(rule, "route = [{ path = '/r', element = '<form id=routed>' }]");
        let mut gate = site.gate;
        let (id, _) = gate.policy().rules().next().unwrap();
        assert_eq!(gate.coverage(id), with_guard, "{rule}");
        gate.guard = None;
        assert_eq!(gate.coverage(id), without, "{rule}");
    }
}

#[test]
fn a_route_has_a_verdict_in_words() {
    let site = TestSite::with(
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
        let found = TestSite::new(rules).gate.lint();
        assert!(found.len() == 1 && found[0].message.contains(expected), "{rules}: {found:?}");
    }

    let mut rule = policy("limit follow_link a").rules().next().unwrap().1.clone();
    rule.allowed = false;
    let site = TestSite::of(Arc::new(Policy::new(false, vec![rule])), "", Resources::default());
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
        assert_eq!(TestSite::new(rules).gate.lint(), [], "{rules}");
    }
}
