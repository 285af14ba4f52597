use super::*;

const SPELLINGS: [&str; 12] = [
    "/account/orders",
    "/account/orders/",
    "/account/orders?utm=1",
    "/%61ccount/%6Frders",
    "//account//orders",
    "/x/../account/./orders",
    "/x/%2e%2e/account/orders",
    "/account%2Forders",
    "/account\\orders",
    "/account;a=1/orders;b=2",
    "/x%2Fy/../account/orders",
    "/Account/Orders",
];

#[test]
fn a_rule_on_a_url_holds_in_every_spelling_with_nothing_learned() {
    for selector in ["a[href^='/account/']", "a[href='/account/orders']", "a[href$='/orders']"] {
        let site = TestSite::new(&format!("deny follow_link {selector}"));
        for target in SPELLINGS {
            assert_eq!(site.get(target), "follow_link", "{selector} {target}");
        }
        assert_eq!((site.get("/accounting"), site.get("/")), ("ok", "ok"));
    }
    assert_eq!(
        TestSite::new("deny follow_link a[href^='/account']").get("/account/../public"),
        "follow_link"
    );
    assert_eq!(TestSite::new("deny follow_link a[href^='/caf%C3%A9']").get("/%63af%c3%a9"), "follow_link");
}

#[test]
fn a_learned_link_holds_in_every_spelling() {
    let site = TestSite::new("deny follow_link .private");
    assert_eq!(site.get("/account/orders"), "ok");
    site.serve("/account/", "<nav class=private><a href='orders#top'>x</a></nav><a href=help>y</a>");
    for target in SPELLINGS {
        assert_eq!(site.get(target), "follow_link", "{target}");
    }
    assert_eq!((site.get("/account/help"), site.get("/account/")), ("ok", "ok"));
}

#[test]
fn parameters_cannot_be_reordered_padded_or_repeated_past_a_deny() {
    let html =
        "<a class=buy href='/shop?do=buy&amp;item.id=7'>x</a><a href='/shop?do=view&amp;item.id=7'>y</a>";
    for rule in ["deny follow_link .buy", "deny follow_link a[href^='/shop?do=buy&item.id=7']"] {
        let site = TestSite::new(rule).showing(html);
        for query in [
            "item.id=7&do=buy",
            "x=1&do=buy&item.id=7&y=2",
            "d%6F=%62uy&item_id=7",
            "do=view&item.id=7&do=buy",
            "do=buy&item.id=7&do=view",
            "x=1;do=BUY&item.id=7",
        ] {
            assert_eq!(site.get(&format!("/shop?{query}")), "follow_link", "{rule} {query}");
        }
        for target in ["/shop", "/shop?item.id=7&do=view", "/shop?do=view&item.id=7&x=1"] {
            assert_eq!(site.get(target), "ok", "{rule} {target}");
        }
    }
}

#[test]
fn a_url_is_allowed_if_any_link_to_it_is() {
    let (denied, allowed) = ("<a class=private href=/x>x</a>", "<a href=/x>x</a>");
    for pages in [[denied, allowed], [allowed, denied]] {
        let site = TestSite::new("deny follow_link .private").showing(pages[0]).showing(pages[1]);
        assert_eq!(site.get("/x"), "ok");
    }
}

#[test]
fn visitors_links_jumps_and_links_home_are_not_learned() {
    let site = TestSite::new("deny follow_link .private").showing(
        "<div class=private><a href=/secret>a</a><a href=/>b</a><a href=#top>c</a><a href=/page#end>d</a>\
         <a rel='nofollow ugc' href=/public>e</a><a href=https://other.example/about>f</a></div>\
         <a rel=ugc href=/secret>g</a>",
    );
    assert_eq!(site.get("/secret"), "follow_link");
    for target in ["/", "/?s=x", "/page", "/public", "/about"] {
        assert_eq!(site.follow(target), "ok", "{target}");
    }
}

#[test]
fn links_resolve_against_the_base_and_the_sites_other_hosts() {
    let site = TestSite::with("deny follow_link .p", "hosts = ['shop.example', 'eu.shop.example']").showing(
        "<base href=/docs/><div class=p><a href=a>a</a><a href='HTTPS://eu.shop.example/b'>b</a>\
         <a href=' //www.shop.example/c '>c</a><a href='/d é'>d</a></div>",
    );
    for target in ["/docs/a", "/b", "/c", "/d%20%C3%A9"] {
        assert_eq!(site.get(target), "follow_link", "{target}");
    }
}

#[test]
fn a_link_lifts_a_bare_deny_only_by_outranking_it() {
    let site = TestSite::new(
        "deny follow_link a[href^='/account']; allow follow_link #help; allow follow_link .weak",
    );
    site.serve("/account/", "<a id=help href=help>a</a><a class=weak href=weak>b</a><a href=plain>c</a>");
    assert_eq!(site.get("/account/help"), "ok");
    for target in ["/account/weak", "/account/plain", "/account/help?admin=1", "/account/x/../help"] {
        assert_eq!(site.get(target), "follow_link", "{target}");
    }
}

#[test]
fn a_deny_for_all_links_stops_only_requests_from_the_site() {
    for rules in ["deny follow_link *", "deny follow_link a[href]", "strict; allow read_content *"] {
        let site = TestSite::new(&format!("{rules}; allow follow_link #menu a"))
            .showing("<nav id=menu><a href=/menu>a</a></nav><a href=/x>b</a>");
        assert_eq!(
            (site.get("/x"), site.follow("/x"), site.follow("/y")),
            ("ok", "follow_link", "follow_link")
        );
        assert_eq!(site.follow("/menu"), "ok");
        assert_eq!(site.verdict(Sending::new("GET", "/x").header("referer", "https://other.example/")), "ok");
    }
    let site = TestSite::new("deny follow_link a[href^='/account']; deny follow_link a[href]");
    assert_eq!(site.get("/account"), "follow_link");
}

#[test]
fn modifiers_on_links_apply_without_a_referer() {
    assert_eq!(TestSite::new("limit follow_link *").get("/x"), "limited");
    let site = TestSite::new("confirm follow_link .ask; nights click_element .late")
        .showing("<a class=ask href=/a>a</a><a class=late href=/b>b</a>");
    assert_eq!((site.get("/a"), site.get("/c")), ("approval", "ok"));
    let refusal = site.judge(&Sending::new("GET", "/b")).unwrap_err();
    assert_eq!((refusal.reason, refusal.verb), (Reason::OutsideWindow, Verb::ClickElement));
    assert_eq!(refusal.retry_after.unwrap().as_secs(), 10 * 3600);
}

#[test]
fn an_allow_for_a_folder_is_not_undone_by_its_lookalikes() {
    let site = TestSite::new("strict; allow read_content *; allow follow_link a[href^='/Docs/']");
    assert_eq!((site.follow("/Docs/"), site.follow("/Docs/a%20b?x=1")), ("ok", "ok"));
    assert_eq!(site.follow("/Docs/../admin"), "follow_link");
}

#[test]
fn a_download_is_a_link_with_the_attribute_or_a_rule_of_its_own() {
    let html = "<a download href=/a>a</a><p class=files><a href=/b>b</a></p><a href=/c>c</a>";
    let verdicts =
        |rules| ["/a", "/b", "/c", "/d.pdf"].map(|url| TestSite::new(rules).showing(html).follow(url));
    assert_eq!(verdicts("deny download_file *"), ["download_file", "ok", "ok", "ok"]);
    assert_eq!(verdicts("deny download_file .files"), ["ok", "download_file", "ok", "ok"]);
    assert_eq!(verdicts("deny download_file a[href$='.pdf']"), ["ok", "ok", "ok", "download_file"]);
    assert_eq!(
        verdicts("strict; allow read_content *; allow download_file a[download]"),
        ["ok", "follow_link", "follow_link", "follow_link"]
    );
}

#[test]
fn media_is_played_by_getting_its_source() {
    let site = TestSite::new("deny play_media video.hero")
        .showing("<video class=hero><source src=/hero.mp4></video><video src=/clip.mp4></video>");
    assert_eq!((site.get("/hero.mp4?t=1"), site.get("/clip.mp4")), ("play_media", "ok"));
    let unseen = Sending::new("GET", "/new.mp4").header("sec-fetch-dest", "video");
    assert_eq!(TestSite::new("deny play_media video").verdict(unseen), "play_media");
}

#[test]
fn a_query_is_known_in_the_pages_charset_and_in_utf_8() {
    for (rule, charset, text, sent) in [
        (".x", "windows-1252", "privé", "priv%E9"),
        (".x", "shift_jis", "秘密", "%94%E9%96%A7"),
        ("a[href*='秘密']", "shift_jis", "秘密", "%94%E9%96%A7"),
    ] {
        let site = TestSite::new(&format!("deny follow_link {rule}"));
        let page = format!("<meta charset={charset}><a class=x href='/é?tag={text}'>a</a>");
        site.serve("/", encoding_rs::Encoding::for_label(charset.as_bytes()).unwrap().encode(&page).0);
        let utf8: String = form_urlencoded::byte_serialize(text.as_bytes()).collect();
        let get = |tag: &str| site.get(&format!("/%C3%A9?tag={tag}"));
        assert_eq!([get(sent), get(&utf8), get("other")], ["follow_link", "follow_link", "ok"], "{charset}");
    }
    assert_eq!(TestSite::new("deny follow_link a[href$='tag=privé']").get("/?tag=priv%E9"), "follow_link");
}

#[test]
fn a_wildcard_covers_every_host_below_it() {
    let site = TestSite::with("deny follow_link .p", "hosts = ['*.example.com']")
        .showing("<p class=p><a href=//www.example.com/a></a><a href=https://a.b.example.com/b></a><a href=//example.com.evil/c>");
    assert_eq!(["/a", "/b", "/c"].map(|target| site.get(target)), ["follow_link", "follow_link", "ok"]);
}
