//! A form is learned as a browser would send it, so that only real changes count as setting a value.

use reqwest::StatusCode;

use crate::support::{Doorward, Origin, allow, deny, policy};

#[tokio::test]
async fn served_values_pass_and_changed_ones_do_not() {
    let page = "<!doctype html><base href=/shop/><input form=f name=tied value='a&amp;b'>\
        <table><form id=f action=order method=post><tr><td>\
        <textarea name=note>\nTwo\nlines &lt;3</textarea>\
        <select name=size><option disabled>Pick<option> Extra\n large <option>Small</select>\
        <select name=colour><option selected value=r>Red<optgroup><option selected value=g>Green</select>\
        <input type=checkbox name=gift checked><input type=checkbox name=spam value=yes>\
        <input type=range name=tip max=10></td></tr></form></table>";
    let origin = Origin::serving(&[("/", page)]).await;
    let doorward = Doorward::start(&origin, &policy(&[deny("set_input_value", "[name]")])).await;
    let agent = doorward.agent();
    agent.text("/").await;

    let served = [
        ("tied", "a&b"),
        ("note", "Two\r\nlines <3"),
        ("size", "Extra large"),
        ("colour", "g"),
        ("gift", "on"),
        ("tip", "5"),
    ];
    assert_eq!(agent.post_form("/shop/order", &served).await.status(), StatusCode::OK);
    for change in [("tied", "c"), ("note", "Other"), ("size", "Small"), ("colour", "r"), ("spam", "yes")] {
        let mut fields: Vec<_> = served.into_iter().filter(|(name, _)| *name != change.0).collect();
        fields.push(change);
        assert_eq!(
            agent.post_form("/shop/order", &fields).await.status(),
            StatusCode::FORBIDDEN,
            "{change:?}"
        );
    }
}

#[tokio::test]
async fn links_media_and_buttons_are_found_wherever_a_browser_finds_them() {
    let page = "<div class=closed><noscript><a href=/one?a&amp;b>1</a></noscript><map><area href=/two></map>\
        <svg><a xlink:href=/three /></svg><video><source src=/four></video>\
        <template><a href=/inert></a></template></div>\
        <form method=post action=/open><button class=closed formaction=/five></button><button></button></form>";
    let origin = Origin::serving(&[("/", page)]).await;
    let rules = ["follow_link", "play_media", "submit_form"].map(|verb| deny(verb, ".closed"));
    let doorward = Doorward::start(&origin, &policy(&rules)).await;
    let agent = doorward.agent();
    agent.text("/").await;

    for target in ["/one?a&b", "/two", "/three", "/four"] {
        assert_eq!(agent.get(target).await.status(), StatusCode::FORBIDDEN, "{target}");
    }
    assert_eq!(agent.get("/inert").await.status(), StatusCode::OK);
    assert_eq!(agent.post_form("/five", &[]).await.status(), StatusCode::FORBIDDEN);
    assert_eq!(agent.post_form("/open", &[]).await.status(), StatusCode::OK);
}

#[tokio::test]
async fn a_control_inherits_from_the_form_that_owns_it_even_from_outside() {
    let controls = "<input name=a><button>Pay</button>";
    for page in [
        format!("<table><form id=pay method=post action=/pay><tr><td>{controls}</table>"),
        format!("<div><form id=pay method=post action=/pay></div>{controls}</form>"),
    ] {
        let origin = Origin::serving(&[("/", &page)]).await;
        let rules = [deny("submit_form", "#pay"), allow("submit_form", "button")];
        let doorward = Doorward::start(&origin, &policy(&rules)).await;
        assert!(
            doorward.agent().text("/").await.contains("<button data-agent-deny=\"submit_form\">"),
            "{page}"
        );
        assert_eq!(
            doorward.agent().post_form("/pay", &[("a", "1")]).await.status(),
            StatusCode::FORBIDDEN,
            "{page}"
        );
    }
}
