//! Paths that an origin reads as another.

use super::passes;
use crate::support::{Doorward, Origin, Setup, allow, deny, policy};

#[tokio::test]
async fn a_path_escaped_more_than_once_is_the_path_that_it_decodes_to() {
    let page = "<a class=staff href=/staff/rota>Rota</a><form id=pay method=post action=/pay/now></form>";
    let origin = Origin::serving(&[("/", page)]).await;
    let rules = policy(&[
        deny("follow_link", "a[href^='/account'], .staff"),
        deny("submit_form", "#pay"),
        deny("click_element", "#buy"),
    ]);
    let site = "open = ['/public/']\n[[site.route]]\npath = '/cart/{id}/buy'\nelement = '<button id=buy>'";
    let doorward = Setup::new(&origin, &rules).site(site).start().await;
    doorward.agent().get("/").await;

    for (method, target) in [
        ("GET", "/%2561ccount"),
        ("HEAD", "/%252561ccount/orders"),
        ("GET", "/%25%36%31ccount"),
        ("GET", "/%252faccount"),
        ("GET", "/news/%252e%252e/account"),
        ("GET", "/public/%252e%252e%252faccount"),
        ("GET", "/public/..%255c%2561ccount"),
        ("GET", "/staff%252Frota"),
        ("GET", "/staff/rota%2500.png"),
        ("POST", "/p%2561y%252fnow"),
        ("POST", "/cart%252f7/%2562uy"),
        ("POST", "/pay/now%20"),
        ("POST", "/cart/7%09/buy%20"),
        ("GET", "/staff%20/rota"),
    ] {
        assert!(!passes(&doorward, &origin, method, target).await, "{target}");
    }
    for target in ["/100%25", "/50%2525", "/files/a%2520b", "/wiki/%2561ccount", "/news?next=%252faccount"] {
        assert!(passes(&doorward, &origin, "GET", target).await, "{target}");
    }
    assert_eq!(doorward.person().get("/%2561ccount").await.status(), 200);
}

#[tokio::test]
async fn under_strict_an_allowed_link_may_hold_double_escapes_but_not_climb_with_them() {
    let page = "<nav><a href=/files/a%2520b>File</a><a href=/via/https%253A%252F%252Fa.example>Via</a></nav>";
    let origin = Origin::serving(&[("/", page)]).await;
    let mut rules = policy(&[allow("read_content", "*"), allow("follow_link", "nav, a[href^='/docs/']")]);
    rules["strict"] = true.into();
    let doorward = Doorward::start(&origin, &rules).await;
    doorward.agent().get("/").await;

    for target in ["/files/a%2520b", "/via/https%253A%252F%252Fa.example", "/docs/a%252Fb"] {
        assert!(passes(&doorward, &origin, "GET", target).await, "{target}");
    }
    assert!(!passes(&doorward, &origin, "GET", "/docs/%252e%252e%252fadmin").await);
}

#[tokio::test]
async fn an_exception_in_a_selector_is_not_undone_by_its_lookalikes() {
    let origin = Origin::serving(&[]).await;
    let rules = policy(&[
        deny("follow_link", "a[href^='/account']:not([href='/account/login'], [href*='guest=1'])"),
        deny("submit_form", "form[action^='/account']:not([action$='/login'])"),
    ]);
    let doorward = Doorward::start(&origin, &rules).await;
    for (method, target) in
        [("GET", "/account/login"), ("GET", "/account?guest=1"), ("POST", "/account/login")]
    {
        assert!(passes(&doorward, &origin, method, target).await, "{method} {target}");
    }
    for (method, target) in [("GET", "/Account/x"), ("GET", "/account/login/../x"), ("POST", "/ACCOUNT/x/")] {
        assert!(!passes(&doorward, &origin, method, target).await, "{method} {target}");
    }
}
