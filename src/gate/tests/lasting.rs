//! What is learned, over time, under other policies, and when room runs out.

use jiff::SignedDuration;

use super::*;
use crate::action::LearningBudget;

impl TestSite {
    fn learn_at(&self, path: &str, html: &str, later: SignedDuration) -> Facts {
        let options = RewriteOptions { url: &format!("http://{HOST}{path}"), ..RewriteOptions::html() };
        let copy = self.rewriter.rewrite(&options, &Bytes::from(html.to_owned())).unwrap();
        self.learned.record(&copy.actions, noon() + later)
    }

    fn edited(self, rules: &str) -> Self {
        Self { learned: self.learned, ..Self::new(rules) }
    }

    fn knows(&self, page: &str) -> bool {
        self.learned.knows_page(self.gate.interest(), page)
    }
}

fn hours(hours: i64) -> SignedDuration {
    SignedDuration::from_hours(hours)
}

#[test]
fn time_alone_opens_nothing() {
    let site = TestSite::new("deny follow_link .x").showing("<a class=x href=/x>x</a>");
    let sent = Sending::new("GET", "/x");
    assert!(site.gate.judge(&sent.request(), &agent(), &site.learned, noon() + hours(100_000)).is_err());
}

#[test]
fn a_page_is_news_once_an_hour() {
    let site = TestSite::new("deny follow_link .x");
    let is_news =
        |minutes| !site.learn_at("/", "<a class=x href=/x>", SignedDuration::from_mins(minutes)).is_empty();
    assert_eq!([0, 0, 30, 61].map(is_news), [true, false, false, true]);
}

#[test]
fn what_pages_have_stopped_saying_gives_way_after_a_day() {
    let site = TestSite::new("deny follow_link .x; deny submit_form .x");
    let page = |link, form| {
        format!("<a class='{link}' href=/a></a><form class='{form}' method=post><input name=f></form>")
    };
    site.learn_at("/", &page("", "x"), hours(0));
    site.learn_at("/", &page("x", ""), hours(1));
    assert_eq!((site.get("/a"), site.post("/", "f=1")), ("ok", "submit_form"));
    site.learn_at("/", &page("x", ""), hours(25));
    assert_eq!((site.get("/a"), site.post("/", "f=1")), ("follow_link", "ok"));
}

#[test]
fn a_page_is_known_by_its_whole_url_until_a_rule_concerns_it() {
    let site = TestSite::new("deny follow_link .x; limit submit_form #a");
    site.serve("/Page?id=1&v=2", "<p>");
    assert_eq!(
        ["/Page?v=2&id=1", "/Page?id=1", "/Page", "/page?id=1&v=2"].map(|page| site.knows(page)),
        [true, false, false, false]
    );
    let site = site.edited("deny read_content .y; confirm submit_form #a; deny follow_link  .x");
    assert!(site.knows("/Page?id=1&v=2"));
    assert!(
        !site
            .edited("deny follow_link .x; limit submit_form #a; deny follow_link .y")
            .knows("/Page?id=1&v=2")
    );
}

#[test]
fn no_edit_leaves_an_allow_that_the_page_would_not_give() {
    let html =
        "<div id=outer><form class='a b' method=post action=/f><input name=f><button></button></form></div>";
    let others = "deny submit_form #unused";
    for (before, after) in [
        ("deny submit_form .a; allow submit_form .b", "allow submit_form .b; deny submit_form .a"),
        ("allow submit_form .a", "deny submit_form .a"),
        ("allow submit_form .a", "allow submit_form .a; deny click_element #outer button"),
        (
            "allow submit_form #outer; deny submit_form form; allow submit_form .b",
            "allow submit_form #outer; deny submit_form form",
        ),
        (
            "allow submit_form #outer; allow submit_form button",
            "allow submit_form #outer; confirm submit_form button",
        ),
        ("", "strict"),
    ] {
        let site = TestSite::new(&format!("{others}; {before}")).showing(html);
        assert_eq!(site.post("/f", "f=1"), "ok", "{before}");
        assert_ne!(site.edited(&format!("{others}; {after}")).post("/f", "f=1"), "ok", "{after}");
    }
}

#[test]
fn a_form_that_an_edit_allows_is_no_longer_refused_by_its_fields_once_it_is_served() {
    let html = "<form id=ask class=x method=post><input name=email><input name=text></form>";
    let site = TestSite::new("deny submit_form .x")
        .showing(html)
        .edited("deny submit_form .x; allow submit_form #ask");
    assert_eq!(site.post("/api", "email=a&text=b"), "submit_form");
    assert_eq!(site.showing(html).post("/api", "email=a&text=b"), "page_required");
}

#[test]
fn sites_share_one_budget_and_a_flood_costs_only_its_own_oldest() {
    let budget = Arc::new(LearningBudget::new(100_000, 200_000));
    let site = || TestSite {
        learned: Learned::within(budget.clone()),
        ..TestSite::new("deny submit_form #logout, .reply; deny follow_link .x; deny follow_link .rare")
    };
    let (quiet, busy) = (site(), site());
    let first = "<form id=logout method=post action=/logout></form><a class=rare href=/rare></a>\
        <form method=post action=/search><input name=q></form>";
    for site in [&quiet, &busy] {
        site.learn_at("/", first, hours(0));
    }
    for page in 1..=20 {
        let item = |n| {
            format!(
                "<a href=/plain/{n}></a><a class=x href=/{n}></a><form class=reply method=post action=/reply/{n}></form>"
            )
        };
        busy.learn_at("/flood", &(page * 300..page * 300 + 300).map(item).collect::<String>(), hours(page));
    }
    assert!(budget.used_bytes() <= 300_000 && budget.forgotten_restrictions() > 0);
    for site in [&quiet, &busy] {
        assert_eq!(
            [site.post("/logout", ""), site.get("/rare"), site.post("/search", "q=")],
            ["submit_form", "follow_link", "ok"]
        );
    }
    assert_eq!((busy.get("/6299"), busy.get("/300")), ("follow_link", "ok"));
    assert_eq!((quiet.knows("/"), busy.knows("/"), busy.knows("/flood")), (true, false, true));
}

#[test]
fn links_that_no_rule_concerns_are_not_kept() {
    let site = TestSite::new(
        "deny download_file a[download]; deny follow_link a[href^='/account']; deny submit_form form",
    );
    site.serve("/", "<a href=/a></a><a href=/b?c=1></a><a href=/d download></a>");
    assert_eq!((site.learned.len(), site.get("/d")), (1, "download_file"));
}

#[test]
fn nothing_is_kept_in_the_clear_and_a_token_changes_nothing() {
    let encoded = |token| {
        let page = format!(
            "<form method=post action='/save?_csrf={token}&amp;who=ada'><input type=hidden name=_csrf value={token}>\
             <input name=email value=ada@example.org></form>"
        );
        let mut bytes = Vec::new();
        TestSite::new("deny set_input_value form").learn_at("/", &page, hours(0)).encode(&mut bytes);
        bytes
    };
    assert_eq!(encoded("one"), encoded("two"));
    let text = String::from_utf8_lossy(&encoded("one")).into_owned();
    assert!(
        text.contains("Form") && !["ada", "save", "email"].iter().any(|word| text.contains(word)),
        "{text}"
    );
}
