use super::*;

const SHOP: &str = "\
    <form id=search action=/search><input name=q><input type=hidden name=lang value=en></form>\
    <form id=news method=post action=/news><input name=email></form>\
    <form id=checkout method=post action=/checkout><input type=hidden name=_csrf value=t1>\
      <input name=email><input name=card.no><input name=address><button>Pay</button></form>";

#[test]
fn a_denied_form_is_refused_and_its_neighbours_work() {
    let site = TestSite::new("deny submit_form #checkout").showing(SHOP);
    assert_eq!(site.post("/checkout", "email=a&card.no=1&address=b"), "submit_form");
    assert_eq!(
        (site.get("/search?q=x"), site.post("/news", "email=a"), site.get("/checkout")),
        ("ok", "ok", "ok")
    );
    for sent in [
        Sending::new("POST", "/checkout"),
        Sending::new("DELETE", "/checkout/"),
        Sending::form("/x/../%63heckout?x=1", "other=1"),
        Sending::json("/checkout", "{}"),
        Sending::multipart("/checkout", &[("email", "a")]),
        Sending::new("GET", "/checkout?_method=post"),
        Sending::new("GET", "/checkout").header("x-http-method-override", "POST"),
        Sending::form("/checkout", "_method=GET"),
        Sending::new("get", "/checkout"),
    ] {
        assert_eq!(site.verdict(sent.clone()), "submit_form", "{sent:?}");
    }
}

#[test]
fn a_restricted_forms_fields_give_it_away_at_another_url() {
    let site = TestSite::new("deny submit_form #checkout").showing(SHOP);
    for sent in [
        Sending::form("/other", "CARD_NO=1&address=b"),
        Sending::form("/other?address=b", "card[no=1&a=1&b=2&c=3&d=4"),
        Sending::form("/news", "email=a&card.no=1"),
        Sending::json("/api", r#"{"card.no": 1, "address": "b"}"#),
        Sending::new("PUT", "/api").body("image/png", "card.no=1&address=b"),
        Sending::multipart("/other", &[("@card.no", "1"), ("address[]", "b")]),
    ] {
        assert_eq!(site.verdict(sent.clone()), "submit_form", "{sent:?}");
    }
    assert_eq!(site.verdict(Sending::json("/api", r#"{"email": "a", "_csrf": "t1"}"#)), "page_required");
}

#[test]
fn a_form_that_a_script_sends_elsewhere_is_still_that_form() {
    let html = "<form id=order><input name=item><input name=qty></form>";
    let json = || Sending::json("/api/order", r#"{"item": 1, "qty": 2}"#);
    assert_eq!(TestSite::new("deny submit_form #order").showing(html).verdict(json()), "submit_form");
    let site = TestSite::new("limit submit_form #order").showing(html);
    assert_eq!(site.post("/alias", "item=1&qty=2"), "page_required");
}

#[test]
fn signing_in_is_not_taken_for_signing_up() {
    for sign_up_at in ["/account", "/join"] {
        let site = TestSite::new("deny submit_form #join").showing(&format!(
            "<form method=post action=/account><input name=email><input name=password></form>\
             <form id=join method=post action={sign_up_at}><input name=email><input name=password><input name=name></form>"
        ));
        assert_eq!(site.post("/account", "email=a&password=b&_csrf=fresh&added_by_script=1"), "ok");
        assert_eq!(site.post("/account", "email=a&password=b&name=c"), "submit_form");
    }
}

#[test]
fn forms_that_share_a_url_are_told_apart_by_their_fields() {
    let site = TestSite::new("deny submit_form .delete").showing(
        "<form method=post><input type=hidden name=do value=save><input type=hidden name=id value=1></form>\
         <form method=post class=delete><input type=hidden name=do value=delete><input type=hidden name=id value=1></form>\
         <form method=post><input name=comment></form>",
    );
    for body in ["do=save&id=1", "id=2&do=save", "comment=hello"] {
        assert_eq!(site.post("/page", body), "ok", "{body}");
    }
    for body in
        ["do=delete&id=1", "do=+DELETE&id=2", "do=save&id=1&do=delete", "comment=a&do=delete", "id=1", ""]
    {
        assert_eq!(site.post("/page", body), "submit_form", "{body}");
    }
}

#[test]
fn a_form_is_judged_at_the_button_that_sent_it() {
    let site = TestSite::new("deny click_element .buy").showing(
        "<form id=f method=post action=/cart><input name=qty>\
         <button name=do value=update>a</button><button class=buy name=do value=buy>b</button>\
         <input type=image class=buy name=now><button class=buy formaction=/express>c</button>\
         <button class=buy formmethod=get formaction=/quick>d</button></form>\
         <button form=f class=buy name=later>e</button>",
    );
    assert_eq!(site.post("/cart", "qty=1&do=update"), "ok");
    for body in ["do=buy", "do=other", "qty=1", "do=update&do=buy", "do=update&now.x=1", "do=update&later="] {
        assert_eq!(site.post("/cart", body), "click_element", "{body}");
    }
    assert_eq!(
        (site.post("/express", "qty=1"), site.get("/quick?qty=1")),
        ("click_element", "click_element")
    );
}

#[test]
fn a_control_tied_to_a_form_inherits_from_it() {
    let html = "<form id=f method=post action=/f></form><input form=f name=a><button form=f>go</button>";
    assert_eq!(TestSite::new("deny submit_form #f").showing(html).post("/f", "a="), "submit_form");
    let site = TestSite::new("deny set_input_value #f").showing(html);
    assert_eq!((site.post("/f", "a="), site.post("/f", "a=1")), ("ok", "set_input_value"));
}

#[test]
fn a_get_submits_a_form_only_with_its_fields() {
    let site = TestSite::new("deny submit_form form").showing(SHOP);
    for target in ["/search?q=x", "/search/?x=1&Q="] {
        assert_eq!(site.get(target), "submit_form", "{target}");
    }
    for target in ["/search", "/search?lang=en", "/other?q=x"] {
        assert_eq!(site.get(target), "ok", "{target}");
    }
    let site = TestSite::new("strict; allow read_content *; allow all #search").showing(SHOP);
    assert_eq!(site.follow("/search?q=x&lang=en"), "ok");
}

#[test]
fn only_a_changed_value_is_set() {
    let site = TestSite::new("deny set_input_value .fixed").showing(
        "<form method=post action=/f><input name=free><input class=fixed name=role value=User>\
         <input class=fixed type=hidden name=price value=5><textarea class=fixed name=terms>a\nb</textarea>\
         <select class=fixed name=plan><option>free<option>paid</select>\
         <input type=checkbox class=fixed name=admin>\
         <input type=radio name=ship value=slow><input type=radio class=fixed name=ship value=fast></form>",
    );
    assert_eq!(site.post("/f", "free=x&role=User&price=0&terms=a%0D%0Ab&plan=free&ship=slow"), "ok");
    for body in [
        "role=user",
        "role=",
        "role=User&role=Admin",
        "ROLE[]=x",
        "plan=paid",
        "admin=on",
        "ship=fast",
        "ship=x",
    ] {
        assert_eq!(site.post("/f", body), "set_input_value", "{body}");
    }
    assert_eq!(site.post("/f?role=Admin", "free=x&role=User"), "set_input_value");
    assert_eq!(site.verdict(Sending::multipart("/f", &[("@role", "Admin")])), "set_input_value");
}

#[test]
fn values_are_compared_in_the_pages_charset() {
    let site = TestSite::new("deny set_input_value input");
    site.serve("/", b"<meta charset=windows-1252><form method=post><input name=city value=K\xf6ln></form>");
    assert_eq!((site.post("/", "city=K%F6ln"), site.post("/", "city=K%C3%B6ln")), ("ok", "ok"));
    assert_eq!(site.post("/", "city=K%E4ln"), "set_input_value");
}

#[test]
fn bare_rules_hold_with_nothing_learned() {
    for rules in [
        "deny submit_form form",
        "deny submit_form *",
        "deny all *",
        "strict",
        "deny submit_form [method=post]",
    ] {
        let site = TestSite::new(rules);
        assert_eq!(
            (site.post("/x", "a=1"), site.verdict(Sending::new("PUT", "/x"))),
            ("submit_form", "submit_form")
        );
        assert_eq!(site.verdict(Sending::new("OPTIONS", "/x")), "ok", "{rules}");
    }
    let site = TestSite::new("deny submit_form form[action='/pay']");
    assert_eq!(
        [site.post("/pay/?x", ""), site.post("/./p%61y", ""), site.post("/payroll", "")],
        ["submit_form", "submit_form", "ok"]
    );
    site.serve("/", "<form method=post action=pay><input name=a></form>");
    assert_eq!(site.post("/pay", "a=1"), "submit_form");
}

#[test]
fn where_unknown_writes_are_judged_only_a_form_that_no_known_page_sent_needs_its_page() {
    let site = TestSite::with("deny submit_form #checkout", "unknown_writes = 'judge'");
    let scripted = || Sending::form("/ajax", "a=1").referred().header("sec-fetch-mode", "cors");
    assert_eq!((site.post("/news", "email=a"), site.verdict(scripted())), ("page_required", "page_required"));
    assert_eq!(site.verdict(Sending::multipart("/news", &[])), "page_required");
    assert_eq!(site.verdict(Sending::new("POST", "/news").body("text/plain", "email=a")), "page_required");
    assert_eq!(site.verdict(Sending::json("/api", "{}")), "ok");

    let site = site.showing(SHOP);
    assert_eq!((site.post("/news", "email=a"), site.verdict(scripted())), ("ok", "ok"));
    assert_eq!(*site.judge(&scripted()).unwrap().unmatched_fields.unwrap(), ["a"]);
    assert_eq!(site.verdict(Sending::form("/ajax", "a=1").referred().header("x-requested-with", "x")), "ok");
    let navigation = Sending::form("/ajax", "a=1").referred().header("sec-fetch-mode", "navigate");
    assert_eq!(site.verdict(navigation), "page_required");
}

#[test]
fn no_page_is_required_unless_a_rule_on_forms_needs_it() {
    for rules in ["deny follow_link .private", "allow submit_form #a", "deny read_content .x"] {
        assert_eq!(TestSite::new(rules).post("/x", "a=1"), "ok", "{rules}");
    }
    assert_eq!(TestSite::new("deny click_element a.buy").post("/x", "a=1"), "page_required");
    assert_eq!(TestSite::new("limit all *").post("/x", "a=1"), "limited");
    assert_eq!(TestSite::new("deny set_input_value *").post("/x", "a=1"), "page_required");
    assert_eq!(TestSite::with("deny submit_form #a", "blind = true").post("/x", "a=1"), "ok");
}

#[test]
fn an_allowed_form_opens_only_its_own_url() {
    let site = TestSite::new("deny submit_form form; allow submit_form #news");
    assert_eq!(site.post("/", "email=a"), "submit_form");
    site.serve("/", "<form id=news method=post><input name=email></form>");
    assert_eq!((site.post("/", "email=a"), site.post("/?utm=1", "email=a")), ("ok", "ok"));
    assert_eq!(
        (site.post("/?ajax=pay", "email=a&card=1"), site.post("/pay", "email=a")),
        ("submit_form", "submit_form")
    );
}

#[test]
fn unknown_writes_can_be_refused() {
    let site = TestSite::with("", "unknown_writes = 'refuse'").showing(SHOP);
    assert_eq!(
        (site.post("/news", "email=a"), site.verdict(Sending::json("/api", "{}"))),
        ("ok", "submit_form")
    );
}

#[test]
fn a_write_that_is_only_possibly_a_form_is_not_allowed_by_it() {
    let site = TestSite::new("deny submit_form #checkout")
        .showing("<form method=post><input name=email><input name=name></form>");
    for body in ["email=a", "email=a&name=b&captcha=c"] {
        assert_eq!(site.post("/page", body), "ok", "{body}");
    }
    for body in ["%24ACTION_ID_1=&card=4", "email=a&card=4", ""] {
        assert_eq!(site.post("/page", body), "page_required", "{body}");
    }
}

#[test]
fn a_form_does_not_allow_an_action_that_it_never_offered() {
    let html = "<form method=post action=/shop><button name=intent value=like></button></form>\
        <form method=post action='/ajax?action=a'><input type=hidden name=action value=rate><input name=stars></form>\
        <form method=post action=/bulk><select name=action><option>pin<option>hide</select></form>";
    let site = TestSite::new("deny submit_form #checkout").showing(html);
    for (target, body, verdict) in [
        ("/shop", "intent=like", "ok"),
        ("/shop", "intent=buy", "page_required"),
        ("/shop", "intent=like&intent=buy", "page_required"),
        ("/ajax?action=a", "action=rate&stars=5", "ok"),
        ("/ajax?action=a", "action=order&stars=5&card=1", "page_required"),
        ("/bulk", "action=hide", "ok"),
        ("/bulk", "action=hide&op=buy", "page_required"),
    ] {
        assert_eq!(site.post(target, body), verdict, "{body}");
    }
}

#[test]
fn hundreds_of_forms_can_share_a_url() {
    let row = |n| {
        format!(
            "<form method=post action=/cart><input type=hidden name=_csrf value=t><input name=qty_{n} value=1></form>\
             <form class=remove method=post action=/cart><input type=hidden name=_csrf value=t><button name=remove_{n}></button></form>"
        )
    };
    let site = TestSite::new("deny submit_form .remove").showing(&(0..200).map(row).collect::<String>());
    for n in (0..200).step_by(9) {
        let bodies = [format!("qty_{n}=2"), format!("remove_{n}="), format!("qty_{n}=2&remove_0=")];
        assert_eq!(
            bodies.map(|body| site.post("/cart", &format!("_csrf=t&{body}"))),
            ["ok", "submit_form", "submit_form"]
        );
    }
}

#[test]
fn a_postback_is_judged_as_the_control_that_it_names() {
    let html = r#"<form method=post action=./page><input type=hidden name=__EVENTTARGET><input type=hidden name=__EVENTARGUMENT>
        <select name=c$sort><option>a<option>b</select><input type=submit class=no name=c$buy value=Buy>
        <input type=button class=no name=c$now onclick="__doPostBack('c$now','')">
        <button class=no onclick="__doPostBack('c$html','')"></button><input type=radio name=c$size value=l>
        <a href="javascript:__doPostBack(&#39;c$next&#39;,&#39;&#39;)">Next</a>
        <a class=no href='javascript:WebForm_DoPostBackWithOptions(new WebForm_PostBackOptions("c$drop", "", true))'>Drop</a>
        <a href="javascript:__doPostBack('grid','Page$2')">2</a><a class=no href="javascript:__doPostBack('grid','Delete$0')">x</a></form>"#;
    for verb in ["click_element", "follow_link"] {
        let site = TestSite::new(&format!("deny {verb} .no")).showing(html);
        let post = |target: &str, argument: &str| {
            site.post("/page", &format!("__EVENTTARGET={target}&__EVENTARGUMENT={argument}&c$sort=b"))
        };
        assert_eq!(
            [post("c$next", ""), post("c$sort", ""), post("c$size$0", ""), post("grid", "Page$2")],
            ["ok"; 4],
            "{verb}"
        );
        assert_eq!(
            [post("c$drop", ""), post("grid", "Delete$0"), post("grid", "Delete$9"), post("new", "")],
            [verb; 4]
        );
        let button = if verb == "click_element" { verb } else { "ok" };
        assert_eq!(
            [post("c$buy", ""), post("c$now", ""), post("c$next", "&c$buy=Buy"), post("c$html", "")],
            [button; 4]
        );
    }
}

#[test]
fn a_git_fetch_is_a_read_and_a_push_is_not() {
    let git = |service: &str| {
        let sent = Sending::new("POST", &format!("/o/r.git/{service}")).header("content-encoding", "gzip");
        sent.body(&format!("application/x-{service}-request"), "0014command=ls-refs")
    };
    assert_eq!(TestSite::new("deny submit_form #checkout").verdict(git("git-upload-pack")), "ok");
    let site = TestSite::new("deny submit_form form; limit read_content *");
    assert_eq!(
        [git("git-upload-pack"), git("git-receive-pack")].map(|sent| site.verdict(sent)),
        ["limited", "submit_form"]
    );
    assert_eq!(site.post("/pay/git-upload-pack", "card=1"), "submit_form");
}
