//! `doorward test`, and `explain --format json`.

use serde_json::{Value, json};

use super::json_of;
use crate::support::{Setup, allow_with, deny, limit, policy, run};

const CASES: &str = r#"
[[case]]
request = "POST /checkout"
body = "card=4242"
page = "cart.html"
expect = "denied"

[[case]]
name = "the shop closes at night"
request = "post https://shop.example/buy"
at = 2027-01-02T23:00:00Z
expect = "outside_window"

[[case]]
request = "POST /buy"
at = "2027-01-02T12:00:00+01:00"
headers = { Referer = "https://shop.example/" }
expect = "allowed"

[[case]]
request = "GET /"
agent = "GPTBot/1.2"
address = "192.0.2.1"
headers = ["Accept: text/html"]
expect = "denied"
"#;

fn shop() -> Setup {
    let hours = allow_with("click_element", "#buy", json!({ "time_window": "08:00-20:00 UTC" }));
    let mut policy = policy(&[deny("submit_form", "#checkout"), hours, limit("read_content", "*", 5)]);
    policy["api"] = json!([{ "type": "openapi", "endpoint": "/openapi.json", "description": "d" }]);
    Setup::for_policy(&policy)
        .site("upstream = 'unix:never.sock'\nenforce_robots = true")
        .site("[[site.route]]\npath = '/buy'\nelement = '<button id=buy>'")
        .site("[[site.treatment]]\ncategory = 'training-crawler'\naction = 'refuse'")
        .file("cart.html", "<form id=checkout method=post action=/checkout><input name=card><button></form>")
}

async fn test(setup: &Setup, cases: impl AsRef<[u8]>, flags: &[&str]) -> (i32, String) {
    setup.write("cases.toml", cases);
    let [cases, config] = [setup.path("cases.toml"), setup.config()].map(|path| path.display().to_string());
    let finished = run([&["test", &cases, "--config", &config], flags].concat()).await;
    (finished.code, finished.stdout + &finished.stderr)
}

#[tokio::test]
async fn cases_pass_however_the_file_was_saved_and_a_wrong_one_is_explained() {
    let setup = shop();
    for saved in [CASES.to_owned(), format!("\u{feff}{}", CASES.replace('\n', " \r\n"))] {
        assert_eq!(test(&setup, saved, &[]).await, (0, "4 cases: 4 passed, 0 failed.\n".to_owned()));
    }
    let wrong = CASES.replace("T23:", "T13:");
    let (code, text) = test(&setup, &wrong, &[]).await;
    assert!(
        code == 1
            && text.contains("cases.toml:10: the shop closes at night: expected outside_window, got allowed"),
        "{text}"
    );
    assert!(text.contains("the route `/buy`") && text.ends_with("3 passed, 1 failed.\n"), "{text}");
    let results: Value = serde_json::from_str(&test(&setup, &wrong, &["--format=json"]).await.1).unwrap();
    assert_eq!([&results["failed"], &results["cases"][1]["passed"]], [&json!(1), &json!(false)]);
}

#[tokio::test]
async fn a_file_that_cannot_be_judged_never_passes() {
    for (cases, part) in [
        ("", "has no `[[case]]`"),
        ("[[case]]\nrequest = 'GET /'\nexpect = 'allowed'\nagnet = 'a'", "did you mean `agent`"),
        ("[[case]]\nrequest = 'GET /'", "expect"),
        ("[[case]]\nrequest = '/a'\nexpect = 'allowed'", "cases.toml:2:11"),
        ("[[case]]\nrequest = 'GET /'\nexpect = 'allowed'\npage = 'none.html'", "cannot read"),
        ("[[case]]\nrequest = 'GET /'\nexpect = 'allowed'\nat = 2027-01-02", "`at` is a time"),
    ] {
        let (code, text) = test(&shop(), cases, &[]).await;
        assert!(code == 2 && text.contains(part), "{text}");
    }
    assert_eq!(run(["test", "cases.toml"]).await.code, 2);
}

#[tokio::test]
async fn files_stand_in_for_what_serve_would_fetch() {
    let api = json!({ "openapi": "3.1.0", "paths": { "/api/quotes": { "post": {} } } });
    let setup =
        shop().file("robots.txt", "User-agent: *\nDisallow: /private").file("api.json", api.to_string());
    let cases = "[[case]]\nrequest = 'GET /private/a'\nexpect = 'denied'\n\
        [[case]]\nrequest = 'POST /api/quotes'\nbody = 'a=1'\nexpect = 'allowed'";
    let (code, text) = test(&setup, cases, &[]).await;
    assert!(code == 1 && text.contains("try --robots") && text.contains("2 failed"), "{text}");
    let [robots, api] = ["robots.txt", "api.json"].map(|name| setup.path(name).display().to_string());
    assert_eq!(test(&setup, cases, &["--robots", &robots, "--openapi", &api]).await.0, 0);

    setup.write("api.json", "openapi: 3.1.0\npaths:\n\t/api/quotes: {}");
    let misread =
        run(["explain", "-c", setup.config().to_str().unwrap(), "--openapi", &api, "GET", "/"]).await;
    assert!(misread.stderr.contains("at line 3"), "{misread:?}");
}

#[tokio::test]
async fn explain_gives_its_steps_and_verdict_as_json() {
    let setup = shop();
    let [config, page] = [setup.config(), setup.path("cart.html")].map(|path| path.display().to_string());
    let (_, denied) =
        json_of(&["explain", "-c", &config, "--page", &page, "-d", "card=1", "POST", "/checkout"]).await;
    let fields =
        |value: &Value, names: &str| Value::from_iter(names.split(' ').map(|name| value[name].clone()));
    assert_eq!(fields(&denied, "verdict status verb rule"), json!(["denied", 403, "submit_form", 1]));
    assert_eq!(
        fields(&denied["steps"][0], "verb element allowed rule"),
        json!(["submit_form", "<button>", false, 1])
    );
    assert_eq!(
        fields(&denied["visitor"], "agent category trust"),
        json!(["ChatGPT-User", "assistant", "claimed"])
    );
    let (_, read) = json_of(&["explain", "-c", &config, "GET", "/"]).await;
    assert_eq!([&read["verdict"], &read["charges"][0]["rule"]], [&json!("allowed"), &json!(3)]);
}
