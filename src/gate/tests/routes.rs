use super::*;

const BUY: &str = r#"
[[route]]
method = "post"
path = "/api/cart/{id}"
fields = { action = "buy_now" }
element = '<div class="product"><button id="buy">'
"#;

#[test]
fn a_route_holds_from_the_first_request_wherever_its_field_is() {
    let site = TestSite::with("deny click_element .product #buy", BUY);
    for sent in [
        Sending::form("/api/cart/7", "action=buy_now"),
        Sending::form("/api//cart/%37/", "action=view&Action=BUY_NOW"),
        Sending::new("POST", "/x/../api/cart/7?action=buy_now"),
        Sending::json("/api/cart/7", r#"{"action": "buy_now", "action": "view"}"#),
        Sending::multipart("/api/cart/7", &[("action", "buy_now")]),
        Sending::new("GET", "/api/cart/7?action=buy_now&_method=POST"),
    ] {
        assert_eq!(site.verdict(sent.clone()), "click_element", "{sent:?}");
    }
    assert_eq!(site.verdict(Sending::json("/api/cart/7", r#"{"action": "view"}"#)), "page_required");
    assert_eq!(site.get("/api/cart/7?action=buy_now"), "ok");
}

#[test]
fn an_allowed_route_opens_only_what_it_plainly_names() {
    let site = TestSite::with("strict; allow click_element #buy", BUY);
    assert_eq!(site.post("/api/cart/%37", "action=buy_now"), "ok");
    for (target, body) in
        [("/api/cart/7", "action=buy_now&action=wipe"), ("/admin/../api/cart/7", "action=buy_now")]
    {
        assert_eq!(site.post(target, body), "submit_form", "{target} {body}");
    }
}

#[test]
fn a_learned_form_tightens_a_route_and_never_loosens_it() {
    let form =
        "<form id=f method=post action=/api/cart/7><input type=hidden name=action value=buy_now></form>";
    let verdict = |rules| TestSite::with(rules, BUY).showing(form).post("/api/cart/7", "action=buy_now");
    assert_eq!(verdict("allow click_element #buy; deny submit_form #f"), "submit_form");
    assert_eq!(verdict("deny click_element #buy; allow submit_form #f"), "click_element");
    assert_eq!(verdict("limit click_element #buy; confirm submit_form #f"), "approval");
}

#[test]
fn a_field_that_takes_a_route_at_any_path_opens_no_denied_link() {
    let site = TestSite::with("deny follow_link .private", "presets = ['woocommerce']")
        .showing("<a class=private href=/orders>Orders</a>");
    assert_eq!((site.get("/orders?add-to-cart=1"), site.get("/mug?add-to-cart=1")), ("follow_link", "ok"));
}

#[test]
fn the_more_specific_route_decides() {
    let site = TestSite::with(
        "deny click_element .write",
        "route = [{ path = '/api/{*rest}', element = '<button class=write>' },
                  { path = '/api/search', element = '<button>' },
                  { path = '/api/{*rest}', fields = { op = 'list' }, element = '<button>' }]",
    );
    assert_eq!([site.post("/api/search", ""), site.post("/api/x", "op=list")], ["ok"; 2]);
    assert_eq!([site.post("/api/x", ""), site.post("/api/x", "op=list&op=drop")], ["click_element"; 2]);
}

#[test]
fn a_routes_element_says_what_the_request_does() {
    for (element, verb) in [
        ("<a class=x href=/y><b>", "follow_link"),
        ("<a class=x download>", "download_file"),
        ("<form class=x><button>", "submit_form"),
        ("<input class=x>", "set_input_value"),
        ("<video class=x><source>", "play_media"),
        ("<article class=x>", "read_content"),
    ] {
        let site =
            TestSite::with("deny all .x", &format!("route = [{{ path = '/r.js', element = '{element}' }}]"));
        assert_eq!(site.get("/r.js"), verb, "{element}");
    }
}

#[test]
fn a_faulty_route_is_an_error_that_names_the_fault() {
    for (route, cause) in [
        ("path = '/a'", "needs either an `element`"),
        ("path = '/a', element = '#buy'", "holds no element"),
        ("path = '/a?b=c', element = '<a>'", "under `fields`"),
        ("path = '/a', element = '<a>', method = 'GET, POST'", "not an HTTP method"),
        ("path = '/a', element = '<a>', fields = { id = 1 }", "expected a string"),
    ] {
        let error =
            toml::from_str::<TestConfig>(&format!("route = [{{ {route} }}]")).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!("wordpres".parse::<Preset>().unwrap_err().contains("did you mean `wordpress`?"));
}

#[test]
fn woocommerce_actions_are_known_under_every_alias() {
    let site = TestSite::with(
        "deny submit_form form.checkout; deny click_element .add_to_cart_button",
        "presets = ['woocommerce']",
    );
    for sent in [
        Sending::form("/?wc-ajax=checkout", ""),
        Sending::form("/any/page", "woocommerce_checkout_place_order=1"),
        Sending::form("/shop/wp-admin/admin-ajax.php", "action=woocommerce_checkout"),
        Sending::json("/wp-json/wc/store/v1/checkout/12", "{}"),
        Sending::json("/index.php/wp-json/wc/store/checkout", "{}"),
        Sending::json("/?rest_route=/wc/store/v1/checkout", "{}"),
        Sending::json("/wp-json/wc/store/v1/batch", "{}"),
        Sending::new("GET", "/?rest.route=/wc/store/v1/checkout&_method=POST"),
        Sending::form("/?wc-ajax=get_refreshed_fragments&wc-ajax=checkout", ""),
    ] {
        assert_eq!(site.verdict(sent.clone()), "submit_form", "{sent:?}");
    }
    assert_eq!(site.get("/product/mug/?add-to-cart=5"), "click_element");
    assert_eq!(
        (site.post("/?wc-ajax=get_refreshed_fragments", "time=1"), site.get("/checkout/")),
        ("ok", "ok")
    );
}

#[test]
fn a_preset_judges_the_controls_of_its_forms_and_opens_no_other_script() {
    let site = TestSite::with("deny set_input_value input[type=password]", "presets = ['wordpress']");
    assert_eq!(site.post("/wp-login.php", "log=a&pwd=b"), "set_input_value");
    assert_eq!(site.post("/wp-comments-post.php", "comment=hi"), "ok");

    let site =
        TestSite::with("deny submit_form form; allow submit_form #commentform", "presets = ['wordpress']");
    assert_eq!(site.verdict(Sending::json("/?rest_route=/wp/v2/comments", "{}")), "ok");
    for target in ["/pay.php/wp-comments-post.php", "/pay.php?rest_route=/wp/v2/comments", "/pay?feed=1"] {
        assert_eq!(site.post(target, "comment=hi"), "submit_form", "{target}");
    }
}

#[test]
fn twins_are_closed_only_while_pages_withhold_text() {
    let config = "presets = ['wordpress', 'mediawiki', 'Next.js', 'forgejo']";
    let twins = || {
        let urls = ["/feed/", "/?feed=rss2", "/?rest_route=/wp/v2/posts/1", "/wiki/A?action=raw", "/a/b.rss"];
        urls.into_iter().map(|url| Sending::new("GET", url))
    };
    for (rules, expected) in [
        ("deny read_content .paywall", "read_content"),
        ("limit read_content .metered", "limited"),
        ("deny submit_form #a", "ok"),
    ] {
        let site = TestSite::with(rules, config);
        twins().for_each(|sent| assert_eq!(site.verdict(sent.clone()), expected, "{rules} {sent:?}"));
        assert_eq!(site.get("/wiki/A"), "ok");
    }
}

#[test]
fn a_route_of_the_sites_own_reopens_a_twin() {
    let config = "presets = ['wordpress']\nroute = [{ method = 'GET', path = '/feed', element = '<div>' }]";
    let site = TestSite::with("deny read_content .paywall", config);
    assert_eq!((site.get("/feed/"), site.get("/comments/feed/")), ("ok", "read_content"));
}

#[test]
fn mediawiki_saves_unless_it_plainly_previews() {
    let site = TestSite::with("deny click_element #wpSave", "presets = ['mediawiki']");
    let edit = |body| site.post("/w/index.php?title=A&action=submit", body);
    assert_eq!([edit("wpTextbox1=x"), edit("wpTextbox1=x&wppreview=1")], ["click_element"; 2]);
    assert_eq!(edit("wpTextbox1=x&wpPreview=1"), "ok");
    assert_eq!(site.post("/w/api.php", "action=edit&text=x&wpTextbox1=&wpPreview="), "click_element");
    assert_eq!(site.post("/w/api.php", "action=query&list=allpages"), "ok");
}

#[test]
fn mediawiki_gives_no_withheld_text_away_as_source() {
    let site = TestSite::with("deny read_content .secret", "presets = ['mediawiki']");
    for target in [
        "/index.php?title=A&action=edit",
        "/index.php?title=Special:Export&pages=A",
        "/rest.php/v1/search/page?q=a",
    ] {
        assert_eq!(site.get(target), "read_content", "{target}");
    }
    assert_eq!(site.post("/api.php", "action=query&list=allrevisions&arvprop=content"), "read_content");
}

#[test]
fn gitea_can_be_cloned_but_not_written_to() {
    let site = TestSite::with("deny submit_form form", "presets = ['gitea']");
    let git = |service: &str| site.verdict(Sending::new("POST", service).body("application/x-git", "0000"));
    assert_eq!((git("/a/b.git/git-upload-pack"), git("/a/b.git/git-receive-pack")), ("ok", "submit_form"));
}

#[test]
fn gitea_guards_an_action_and_a_text_at_each_of_their_urls() {
    let writes =
        "deny submit_form #issue-title-editor, .wiki.new .ui.form, form[action$='/git-receive-pack']";
    let site = TestSite::with("deny read_content .markup", "presets = ['gitea']");
    for (method, target) in [
        ("PATCH", "/api/v1/repos/a/b/issues/1"),
        ("POST", "/a/b/wiki?action=_new"),
        ("PUT", "/api/v1/repos/a/b/contents/src/main.rs"),
        ("POST", "/a/b/_edit/main/README.md"),
    ] {
        let site = TestSite::with(writes, "presets = ['gitea']");
        assert_eq!(site.verdict(Sending::new(method, target)), "submit_form", "{target}");
    }
    for target in
        ["/a/b/wiki/raw/Home", "/a/b/issues/1/info", "/a/b/releases.atom", "/api/v1/repos/issues/search"]
    {
        assert_eq!(site.get(target), "read_content", "{target}");
    }
    assert_eq!([site.get("/a/b/wiki/Home"), site.get("/a/b/issues/1"), site.get("/a/b/releases")], ["ok"; 3]);
    let edit = Sending::new("PATCH", "/api/v1/repos/a/b/issues/1");
    assert_eq!(site.verdict(edit), "read_content");
}

#[test]
fn a_wordpress_trackback_is_a_comment() {
    let site = TestSite::with("deny submit_form #commentform", "presets = ['wordpress']");
    for target in ["/wp-trackback.php?p=1", "/2027/hello/trackback/"] {
        assert_eq!(site.post(target, "url=https://a.example/"), "submit_form", "{target}");
    }
}

#[test]
fn a_next_action_header_excuses_nothing() {
    let site = TestSite::with("deny submit_form #checkout", "presets = ['nextjs']");
    assert_eq!(site.verdict(Sending::form("/cart", "a=1").header("next-action", "ab12")), "page_required");
}

#[test]
fn an_application_is_recognised_by_its_pages() {
    let names = |html| Preset::detect(html).iter().map(Preset::name).collect::<Vec<_>>();
    assert_eq!(names("<link href=/wp-content/plugins/woocommerce/a.css>"), ["woocommerce"]);
    assert_eq!(names("<p>WordPress and MediaWiki</p>"), [""; 0]);
}
