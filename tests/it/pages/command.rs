//! `doorward rewrite`

use super::{SECRET, page};
use crate::support::{Setup, deny, policy, run};

async fn rewrite(setup: &Setup, flags: &[&str]) -> (i32, String, String) {
    let [page, policy] = ["page.html", "rules.json"].map(|name| setup.path(name).display().to_string());
    let finished = run([&["rewrite", &page, "--policy", &policy], flags].concat()).await;
    (finished.code, finished.stdout, finished.stderr)
}

fn setup() -> Setup {
    let policy = policy(&[deny("read_content", ".paywall")]);
    Setup::for_policy(&policy).file("rules.json", policy.to_string())
}

#[tokio::test]
async fn it_prints_the_copy_as_html_or_markdown() {
    let setup = setup().file("page.html", page(&format!("<h1>News</h1><p class=paywall>{SECRET}</p>")));
    let link = "<head><link rel=\"agent-permissions\" href=\"/.well-known/agent-permissions.json\">";
    let expected =
        page("<h1>News</h1><p class=paywall data-agent-deny=\"read_content\"></p>").replace("<head>", link);
    assert_eq!(rewrite(&setup, &[]).await, (0, expected, String::new()));
    assert!(rewrite(&setup, &["--markdown"]).await.1.ends_with("---\n\n# News\n"));
}

#[tokio::test]
async fn a_page_too_large_to_hold_is_streamed() {
    let padding = format!("<p>{}", "x".repeat(1 << 20)).repeat(17);
    let setup = setup().file("page.html", page(&format!("{padding}<p class=paywall>{SECRET}</p>End")));
    let (code, copy, _) = rewrite(&setup, &[]).await;
    assert!(code == 0 && copy.contains(&padding));
    assert!(copy.ends_with("data-agent-deny=\"read_content\"></p>End</body></html>"));
}

#[tokio::test]
async fn bad_input_is_named() {
    let setup = setup();
    let (code, _, error) = rewrite(&setup, &[]).await;
    assert!(code == 1 && error.contains("cannot read") && error.contains("page.html"), "{error}");
    setup.write("page.html", b"\x1f\x8b\x08\0\0\0\0\0");
    assert!(rewrite(&setup, &[]).await.2.contains("not text"));
    setup.write("rules.json", policy(&[deny("all", "a:hover")]).to_string());
    assert!(rewrite(&setup, &[]).await.2.contains("`:hover` depends on"));
}
