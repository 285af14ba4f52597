use std::path::Path;

use axum::Router;
use axum::extract::Request;
use axum::response::{Html, IntoResponse, Redirect};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{findings, json_of, site};
use crate::support::{Doorward, Origin, command, run};

/// Runs `init`, then `check`, `serve` and `scan`, none of which may have anything to say.
pub async fn adopt(url: &str, folder: &Path) -> (String, Doorward) {
    let init = run(["init", url, "--dir", folder.to_str().unwrap()]).await;
    assert_eq!(init.code, 0, "{init:?}");
    let check = run(["check", folder.to_str().unwrap(), "--fail-on", "warning"]).await;
    assert_eq!(check.code, 0, "{}", check.stdout);
    let mut serve = command();
    serve.args(["serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--config"]);
    serve.arg(folder.join("doorward.toml"));
    let doorward = Doorward::spawn(serve).await;
    let (code, scan) = json_of(&["scan", &doorward.url("")]).await;
    assert_eq!((code, findings(&scan)), (0, vec![]));
    (init.stdout, doorward)
}

pub fn read(folder: &TempDir, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(folder.path().join(name)).unwrap()).unwrap()
}

#[tokio::test]
async fn a_sites_forms_get_rules_routes_and_flows() {
    let home = r#"<title>Café "Zoë": ---</title><link href=/wp-content/a.css><script src=/wp-includes/js/a.js></script>
        <a href=/p/1>1</a><a href=/p/2>2</a><a href=/in>in</a>
        <form id=form action=/search><input name=q required><button>Go</button></form>"#;
    let product = |id| {
        format!(
            "<form id=buy-{id}8f3 method=post action=/p/{id}/basket><input name=n><input type=submit></form>"
        )
    };
    let inside = r#"<form id=form method=post><input name=user><input type=password name=pw></form>
        <form class="it's" method=post><textarea name="message[text]"></textarea><button>Send</button></form>"#;
    let files = [("/", home), ("/p/1", &product(1)), ("/p/2", &product(2)), ("/in", inside)];
    let api = [("/openapi.json", "{}"), ("/api/openapi.json", r#"{"openapi": "3.1.0"}"#)];
    let (origin, folder) = (site(&[&files[..], &api].concat()).await, TempDir::new().unwrap());
    let (said, doorward) = adopt(&origin.url(), folder.path()).await;
    for part in ["preset: wordpress", "_agenticweb.", "doorward serve --config"] {
        assert!(said.contains(part), "{said}");
    }

    let policy = read(&folder, "agent-permissions.json");
    let rules = policy["resource_rules"].as_array().unwrap()[1..].iter();
    assert_eq!(
        Value::from_iter(rules.map(|rule| json!([rule["selector"], rule["allowed"]]))),
        json!([
            ["form:has([name='message[text]'])", true],
            ["form[action*='/p/'][action*='/basket']", true],
            ["form[action='/search']", true],
            ["form:has(input[type=password])", false],
        ])
    );
    assert_eq!(
        Vec::from_iter(policy["api"].as_array().unwrap().iter().map(|api| &api["endpoint"])),
        ["/api/openapi.json"]
    );
    assert_eq!(read(&folder, "public/agents.json")["flows"].as_array().unwrap().len(), 3);

    let agent = doorward.agent();
    agent.get("/in").await;
    assert_eq!(agent.post_form("/in", &[("user", "a"), ("pw", "b")]).await.status(), 403);
    assert_eq!(agent.post_form("/in", &[("message[text]", "Hello")]).await.status(), 428);
    assert_eq!(agent.post_form("/p/2/basket", &[("n", "1")]).await.status(), 404);
}

#[tokio::test]
async fn the_demo_shop_is_adopted_cleanly() {
    let mut demo = command();
    demo.args(["demo", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]);
    let demo = Doorward::spawn(demo).await;
    assert_eq!(findings(&json_of(&["scan", &demo.url("")]).await.1), [""; 0]);
    let (said, _) = adopt(&demo.url(""), TempDir::new().unwrap().path()).await;
    assert!(said.contains("payment form `form#checkout`: denied"), "{said}");
}

#[tokio::test]
async fn without_a_url_the_files_are_valid_and_none_is_ever_overwritten() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().to_str().unwrap();
    let first = run(["init", "--dir", path, "--public-url", "shop.example"]).await;
    assert!(
        first.stdout.contains(r#"_agenticweb.shop.example. IN TXT "url=https://shop.example/agenticweb.md""#),
        "{first:?}"
    );
    let (code, outcome) = json_of(&["check", path, "--fail-on", "warning"]).await;
    assert_eq!((code, outcome["files"].as_array().unwrap().len()), (0, 5), "{outcome}");

    std::fs::write(folder.path().join("agent-permissions.json"), "1").unwrap();
    std::fs::remove_file(folder.path().join("doorward.toml")).unwrap();
    let second = run(["init", "--dir", path]).await;
    assert!(second.code == 1 && second.stderr.contains("agent-permissions.json"), "{second:?}");
    assert_eq!(read(&folder, "agent-permissions.json"), 1);
    assert!(!folder.path().join("doorward.toml").exists());
}

#[tokio::test]
async fn a_login_on_a_shared_path_does_not_close_its_neighbours() {
    let home = "<form method=post action='/index.php?title=Login'><input name=user><input type=password name=pw></form>\
        <form action=/index.php/Log><input name=q></form>";
    let (origin, folder) = (site(&[("/", home)]).await, TempDir::new().unwrap());
    let (_, doorward) = adopt(&origin.url(), folder.path()).await;
    let agent = doorward.agent();
    agent.get("/").await;
    assert_eq!(agent.post_form("/index.php?title=Login", &[("user", "a"), ("pw", "b")]).await.status(), 403);
    assert_eq!(agent.get("/index.php/Log?q=a").await.status(), 404);
}

fn rules(folder: &TempDir) -> Vec<String> {
    let line = |rule: &Value| {
        let effect = if rule["allowed"] == false {
            "deny"
        } else if rule["modifiers"]["human_in_the_loop"] == true {
            "ask"
        } else {
            "allow"
        };
        format!("{effect} {}", rule["selector"].as_str().unwrap())
    };
    read(folder, "agent-permissions.json")["resource_rules"].as_array().unwrap()[1..]
        .iter()
        .map(line)
        .collect()
}

/// An application that writes its public name into links, and may send every other name there.
async fn named_site(redirects: bool) -> Origin {
    Origin::start(Router::new().fallback(async move |request: Request| {
        let says = |name, value| request.headers().get(name).is_some_and(|sent| sent == value);
        let path = request.uri().path();
        if redirects && !(says("host", "blog.invalid") && says("x-forwarded-proto", "https")) {
            return Redirect::permanent(&format!("https://blog.invalid{path}")).into_response();
        }
        Html(match path {
            "/" => "<a href=https://blog.invalid/in>in</a>",
            _ => "<form id=in method=post action=https://blog.invalid/session><input type=password name=pw></form>",
        })
        .into_response()
    }))
    .await
}

#[tokio::test]
async fn an_application_that_insists_on_its_public_name_is_read_at_its_own_address() {
    for (redirects, flags) in [(true, &[][..]), (false, &["--public-url", "blog.invalid"])] {
        let (origin, folder) = (named_site(redirects).await, TempDir::new().unwrap());
        let init =
            run(["init", &origin.url(), "--dir", folder.path().to_str().unwrap()].iter().chain(flags)).await;
        assert_eq!(init.code, 0, "{init:?}");
        assert_eq!(rules(&folder), ["deny form#in"]);
        let config = std::fs::read_to_string(folder.path().join("doorward.toml")).unwrap();
        let upstream = format!("upstream = \"{}\"", origin.url());
        for line in [&upstream, "public_url = \"https://blog.invalid\"", "path = \"/session\""] {
            assert!(config.contains(line), "{config}");
        }
    }
    let origin = named_site(true).await;
    let (_, scan) = json_of(&["scan", &origin.url()]).await;
    assert_eq!((&scan["site"], &scan["pages"]), (&json!("https://blog.invalid/"), &json!(2)));
    assert!(scan["notes"].to_string().contains(&origin.url()), "{scan}");
}

#[tokio::test]
async fn a_known_applications_login_is_found_without_a_link() {
    let home = "<link href=/wp-content/a.css><form role=search><input name=s></form>";
    let login = "<form id=loginform method=post><input name=log><input type=password name=pwd></form>";
    let app = super::router(&[("/", home)]).route("/wp-login.php", axum::routing::get(Html(login)));
    let (origin, folder) = (Origin::start(app).await, TempDir::new().unwrap());
    let (_, doorward) = adopt(&origin.url(), folder.path()).await;
    assert_eq!(rules(&folder), ["allow form[role='search']", "deny form#loginform"]);
    assert_eq!(doorward.agent().post_form("/xmlrpc.php", &[("a", "b")]).await.status(), 403);
}

#[tokio::test]
async fn password_resets_scripted_forms_templates_and_hashed_paths_get_what_suits_them() {
    let home = "<form id=reset method=post action=/user/forgot_password><input name=email></form>\
        <form id=feedback><textarea name=text></textarea></form>\
        <template><form id=unused method=post><input name=a></form></template>\
        <form id=bare method=post action=/ping></form>\
        <form id=star method=post action=/commit/af49ed4d356e9f99a959/star><button>Star</button></form>";
    let (origin, folder) = (site(&[("/", home)]).await, TempDir::new().unwrap());
    adopt(&origin.url(), folder.path()).await;
    assert_eq!(
        rules(&folder),
        ["ask form#feedback", "allow form#bare", "allow form#star", "deny form#reset"]
    );
    assert_eq!(read(&folder, "public/agents.json")["flows"].as_array().unwrap().len(), 2);
    assert!(
        std::fs::read_to_string(folder.path().join("doorward.toml")).unwrap().contains("/commit/{id}/star")
    );
}

#[tokio::test]
async fn a_form_that_the_parser_ties_to_its_controls_is_read_as_the_proxy_reads_it() {
    let home = "<table><form method=post><tr><td><input name=user><input type=password name=pw>\
        <input type=submit></form></table>";
    let (origin, folder) = (site(&[("/", home)]).await, TempDir::new().unwrap());
    let (said, doorward) = adopt(&origin.url(), folder.path()).await;
    assert!(said.contains("login form `table:has(input[type=password]) > form`: denied"), "{said}");
    let agent = doorward.agent();
    agent.get("/").await;
    assert_eq!(agent.post_form("/", &[("user", "a"), ("pw", "b")]).await.status(), 403);
}

#[tokio::test]
async fn what_a_crawl_cannot_see_is_said_and_record_is_named() {
    let shell = "<title>Shop</title><noscript>You need to enable JavaScript to run this app.</noscript>\
        <div id=root>Loading…</div><script type=module src=/app.js></script>";
    let drawer = "<h1>Mug</h1><button>Add to cart</button><a href=/>Home</a><script src=/app.js></script>";
    let whole = "<a href=/>Cart</a><form id=pay method=post><input name=cvv></form><script></script>";
    for (home, is_shell, lacks_checkout) in
        [(shell, true, false), (drawer, false, true), (whole, false, false)]
    {
        let (origin, folder) = (site(&[("/", home)]).await, TempDir::new().unwrap());
        let said = run(["init", &origin.url(), "--dir", folder.path().to_str().unwrap()]).await.stdout;
        let says =
            ["empty shell", "no checkout form", "doorward record --config"].map(|part| said.contains(part));
        assert_eq!(says, [is_shell, lacks_checkout, is_shell || lacks_checkout], "{said}");
    }
}

#[tokio::test]
async fn the_files_say_what_the_site_says_of_itself() {
    let home = "<title>Harbor [1](x)</title><meta name=description content='Rope & mugs'><main>\
        <a href=/legal/privacy-policy>Legal</a> <a href=/t>Terms of use</a> <a href=https://other.example/docs>Docs</a>\
        <a href='mailto:Sales@shop.example?subject=Hi'>Write</a> <a href=mailto:ann@shop.example>Ann</a>\
        <a href=/draft>Draft</a><form id=find action=/find><input name=q></form></main>";
    let origin = site(&[
        ("/", home),
        ("/t", "<title>Terms</title><meta name=description content='Rope & mugs'><main>"),
        ("/draft", "<title>Draft</title><meta name=robots content=noindex><main>"),
        ("/.well-known/security.txt", "# Ours\nContact: mailto:cert@shop.example\n"),
    ])
    .await;
    let folder = TempDir::new().unwrap();
    let path = folder.path().to_str().unwrap();
    run(["init", &origin.url(), "--dir", path, "--public-url", "https://shop.example"]).await;
    assert_eq!(run(["check", path, "--fail-on", "warning"]).await.code, 0);
    let text = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();

    let agenticweb = text("public/agenticweb.md");
    for part in [
        "contacts:\n  sales: \"mailto:Sales@shop.example\"\n  security: \"mailto:cert@shop.example\"\nlinks:",
        "- name: privacy\n    url: \"https://shop.example/legal/privacy-policy\"",
        "- name: terms\n    url: \"https://shop.example/t\"",
    ] {
        assert!(agenticweb.contains(part) && !agenticweb.contains("other.example"), "{agenticweb}");
    }
    let pages = "## Pages\n\n- [Harbor \\[1\\](x)](https://shop.example/): Rope & mugs\n- [Terms](https://shop.example/t)\n\n";
    assert!(text("public/llms.txt").contains(pages), "{}", text("public/llms.txt"));
    let steps = read(&folder, "public/agents.json")["flows"][0]["steps"].take();
    assert_eq!([&steps[2]["action"], &steps[2]["selector"]], ["read_output", "main"]);
    assert!(text("doorward.toml").contains("\nstate_dir = "));
}
