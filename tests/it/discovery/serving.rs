use http::Method;
use serde_json::json;

use super::agenticweb;
use crate::support::{Doorward, Origin, Process, Setup, eventually, policy};

const POLICY_PATH: &str = "/.well-known/agent-permissions.json";

async fn site() -> (Origin, Setup) {
    let origin = Origin::serving(&[("/", "<html><head></head><body>Hello</body></html>")]).await;
    let setup = Setup::new(&origin, &policy(&[]))
        .site("discovery_dir = 'public'")
        .file("public/llms.txt", "# Café\r\n");
    (origin, setup)
}

#[tokio::test]
async fn each_file_is_served_unchanged_but_for_its_byte_order_mark() {
    let (origin, setup) = site().await;
    let card = json!({
        "name": "Café", "description": "d", "version": "1", "capabilities": {},
        "supportedInterfaces": [{ "url": "https://a.example/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0" }],
        "defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"],
        "skills": [{ "id": "s", "name": "s", "description": "d", "tags": ["t"] }],
    });
    let files = [
        ("policy.json", POLICY_PATH, "application/json", format!("{:#}", policy(&[]))),
        ("public/agenticweb.md", "/agenticweb.md", "text/markdown; charset=utf-8", agenticweb("")),
        (
            "public/agents.json",
            "/.well-known/agents.json",
            "application/json",
            "{ \"any\": \"shape\" }\n".into(),
        ),
        (
            "public/.well-known/agent-card.json",
            "/.well-known/agent-card.json",
            "application/json",
            format!("{card:#}"),
        ),
        (
            "public/agent.txt",
            "/agent.txt",
            "text/plain; charset=utf-8",
            "Protocol: CAP/1.0\nCAP: https://a.example/cap\n".into(),
        ),
        ("public/llms.txt", "/llms.txt", "text/plain; charset=utf-8", "# Café\n".into()),
    ]
    .map(|(name, path, media_type, text)| (name, path, media_type, text.replace('\n', "\r\n")));
    files.iter().for_each(|(name, .., text)| setup.write(name, format!("\u{feff}{text}")));
    let doorward = setup.start().await;
    for (_, path, media_type, text) in files {
        for visitor in [doorward.person(), doorward.agent()] {
            let answer = visitor.get(path).await;
            assert_eq!(answer.headers()["content-type"], media_type);
            assert_eq!(answer.headers()["access-control-allow-origin"], "*");
            assert_eq!(answer.bytes().await.unwrap(), text);
        }
    }
    assert!(origin.seen().is_empty());
}

#[tokio::test]
async fn what_is_not_configured_falls_through_to_the_origin() {
    let (origin, setup) = site().await;
    let doorward = setup.file("public/secret.txt", "not for serving").start().await;
    for path in ["/agenticweb.md", "/.well-known/agents.json", "/secret.txt", "/llms.txt/more"] {
        assert_eq!(doorward.agent().text(path).await, "ok");
        assert_eq!(origin.last().target, path);
    }
}

#[tokio::test]
async fn head_and_validators_work_and_an_edit_changes_the_tag() {
    let (_origin, setup) = site().await;
    let doorward = setup.start().await;
    let agent = doorward.agent();
    let head = agent.request(Method::HEAD, "/llms.txt").send().await.unwrap();
    assert_eq!(head.headers()["content-length"], "9");
    assert_eq!(head.headers()["cache-control"], "public, max-age=300");
    let tags = format!("\"other\", W/{}", head.headers()["etag"].to_str().unwrap());
    let status = async || {
        agent.request(Method::GET, "/llms.txt").header("if-none-match", &tags).send().await.unwrap().status()
    };
    assert_eq!(status().await, 304);
    assert_eq!(agent.request(Method::PUT, "/llms.txt").send().await.unwrap().status(), 405);

    setup.write("public/llms.txt", "# Bistro\n");
    setup.write("public/agenticweb.md", agenticweb(""));
    eventually("the edit is served", async || status().await == 200).await;
    eventually("the new file is served", async || agent.text("/agenticweb.md").await.starts_with("---"))
        .await;
}

#[tokio::test]
async fn cors_can_be_narrowed_to_some_origins_or_turned_off() {
    let allowed = async |doorward: &Doorward, method: Method, origin: &str| {
        let request = doorward.person().request(method, POLICY_PATH).header("origin", origin);
        let answer = request.header("access-control-request-method", "GET").send().await.unwrap();
        assert!(answer.status().is_success());
        answer.headers().get("access-control-allow-origin").map(|value| value.to_str().unwrap().to_owned())
    };
    let (_origin, setup) = site().await;
    let narrowed = setup.clone().site("cors = ['https://App.example/']").start().await;
    for method in [Method::GET, Method::OPTIONS] {
        assert_eq!(
            allowed(&narrowed, method.clone(), "https://app.example").await.unwrap(),
            "https://app.example"
        );
        assert_eq!(allowed(&narrowed, method, "https://other.example").await, None);
    }
    assert_eq!(narrowed.person().get(POLICY_PATH).await.headers()["vary"], "Origin");
    drop(narrowed);
    assert_eq!(
        allowed(&setup.site("cors = false").start().await, Method::GET, "https://app.example").await,
        None
    );
}

#[tokio::test]
async fn the_files_are_advertised_to_agents_alone() {
    let (_origin, setup) = site().await;
    let doorward = setup.file("public/agenticweb.md", agenticweb("")).start().await;
    let answer = doorward.agent().get("/").await;
    let link = answer.headers()["link"].to_str().unwrap().to_owned();
    let page = answer.text().await.unwrap();
    for (path, relation) in
        [(POLICY_PATH, "agent-permissions"), ("/agenticweb.md", "agenticweb"), ("/llms.txt", "describedby")]
    {
        assert!(link.contains(&format!("<{path}>; rel=\"{relation}\"")), "{link}");
        assert!(page.contains(&format!("<link rel=\"{relation}\" href=\"{path}\">")), "{page}");
    }
    assert!(!doorward.person().get("/").await.headers().contains_key("link"));
}

#[tokio::test]
async fn an_invalid_file_stops_the_start_only_if_it_is_enforced_or_unparsable() {
    for (name, text, cause) in [
        ("public/agenticweb.md", agenticweb("updated: soon"), "agenticweb.md:4:10"),
        ("public/agents.json", "{".to_owned(), "not valid JSON"),
    ] {
        let (_origin, setup) = site().await;
        setup.write(name, text);
        let mut process = Process::spawn(setup.command());
        assert_eq!(process.exit().await.code(), Some(1));
        eventually("the cause is printed", async || process.output().contains(cause)).await;
    }
    let (_origin, setup) = site().await;
    let mut doorward = setup.file("public/llms.txt", "no title").start().await;
    doorward.process.prints("must start with").await;
    assert_eq!(doorward.agent().text("/llms.txt").await, "no title");
}
