//! The concierge's own OAuth server, and the confirmations that rest on the site's session.

use axum::routing::{get, post};
use axum::{Json, Router};
use http::{HeaderMap, Method, StatusCode};
use reqwest::Response;
use serde_json::{Value, json};
use url::Url;

use super::channels::rpc;
use super::{Caller, Database, Reply, start};
use crate::support::{Doorward, Origin, Setup, eventually};

on_both_databases!(
    a_device_login_binds_one_account_to_one_agent,
    refresh_tokens_rotate_and_a_replay_or_revocation_ends_the_login,
    a_code_needs_its_verifier_and_works_once,
    undecided_device_logins_have_a_limit,
    an_approved_action_runs_once_and_only_for_its_account,
);

/// The cookie `who` is the session. The webhook tells the account, or holds a cancellation.
async fn site() -> Origin {
    let whoami = async |headers: HeaderMap| match headers["cookie"].to_str().unwrap().strip_prefix("who=") {
        Some("crash") => Err(StatusCode::INTERNAL_SERVER_ERROR),
        Some(name) => Ok(Json(json!({ "user": { "id": name } }))),
        None => Ok(Json(json!({ "user": { "id": 0 } }))),
    };
    let hook = async |Json(call): Json<Value>| {
        Json(match call["message"].as_str() {
            None => json!({ "message": format!("Done: {}", call["confirmed"]) }),
            Some("Cancel") => {
                json!({ "confirm": { "summary": "Cancel <order> 7.", "authorization_details": [{ "type": "cancel" }] } })
            }
            Some("Hours?") => {
                json!({ "reply": "Nine.", "items": [{ "type": "offer", "title": "A", "url": "https://a.example/" }, {}] })
            }
            _ if call["account"].is_null() => json!({ "error": { "code": "login_required" } }),
            _ => {
                json!({ "reply": format!("{} may {}", call["account"].as_str().unwrap(), call["scope"].as_str().unwrap()) })
            }
        })
    };
    let client = async |headers: HeaderMap| {
        let id = format!("http://{}/client.json", headers["host"].to_str().unwrap());
        Json(
            json!({ "client_id": id, "client_name": "Aide", "redirect_uris": [CALLBACK], "cap_from": "agent:aide" }),
        )
    };
    Origin::start(
        Router::new().route("/me", get(whoami)).route("/hook", post(hook)).route("/client.json", get(client)),
    )
    .await
}

fn setup(database: &Database, origin: &Origin) -> Setup {
    let settings = format!(
        "answer = {{ webhook = '{0}/hook' }}
        [site.concierge.login]
        whoami = '/me'
        account = '$.user.id'
        sign_in = '/login?next={{return}}'
        private_clients = ['{0}/client.json']",
        origin.url()
    );
    database.setup(origin, &settings)
}

async fn call(doorward: &Doorward, endpoint: &str, fields: &[(&str, &str)]) -> (u16, Value) {
    let request = doorward.visitor("node").request(Method::POST, &format!("/.doorward/oauth/{endpoint}"));
    let reply = Reply::to(request.form(fields)).await;
    (reply.status, reply.json)
}

async fn open(doorward: &Doorward, who: &str, url: &str) -> Response {
    doorward.person().client.get(url).header("cookie", format!("who={who}")).send().await.unwrap()
}

/// Opens a page as someone, and presses one of its buttons.
async fn press(doorward: &Doorward, who: &str, url: &str, button: (&str, &str)) -> Response {
    let page = open(doorward, who, url).await.text().await.unwrap();
    let account = page.split("name=\"account\" value=\"").nth(1).map_or("", |rest| &rest[..64]);
    let request = doorward.person().client.post(url).header("cookie", format!("who={who}"));
    request.form(&[("account", account), button]).send().await.unwrap()
}

fn text<'v>(json: &'v Value, key: &str) -> &'v str {
    json[key].as_str().unwrap_or_else(|| panic!("no {key} in {json}"))
}

async fn begin(doorward: &Doorward, scope: &str) -> Value {
    call(doorward, "device_authorization", &[("client_id", "agent:a"), ("scope", scope)]).await.1
}

async fn poll(doorward: &Doorward, begun: &Value) -> Value {
    let fields =
        [("grant_type", DEVICE), ("device_code", text(begun, "device_code")), ("client_id", "agent:a")];
    call(doorward, "token", &fields).await.1
}

/// The tokens of a device login.
async fn log_in(doorward: &Doorward, who: &str, scope: &str, decision: &str) -> Value {
    let begun = begin(doorward, scope).await;
    assert_eq!(
        press(doorward, who, text(&begun, "verification_uri_complete"), ("decision", decision))
            .await
            .status(),
        200
    );
    poll(doorward, &begun).await
}

fn bearing(doorward: &Doorward, id: &str, tokens: &Value) -> Caller {
    Caller::new(doorward, id).with("authorization", &format!("Bearer {}", text(tokens, "access_token")))
}

async fn a_device_login_binds_one_account_to_one_agent(database: Database) {
    let origin = site().await;
    let setup = setup(&database, &origin);
    let (doorward, replica) = (start(&setup).await, start(&setup).await);
    let public = Caller::new(&doorward, "a");
    assert_eq!(public.ask("Hours?").await.json["reply"], "Nine.");
    assert_eq!(public.ask("Mine?").await.error(), (200, "login_required"));

    let begun = begin(&doorward, "").await;
    assert_eq!(poll(&doorward, &begun).await["error"], "authorization_pending");
    let typed = format!(
        "{}?user_code=+{}",
        text(&begun, "verification_uri"),
        text(&begun, "user_code").to_lowercase().replace('-', "")
    );
    press(&doorward, "ann", &typed, ("decision", "write")).await;
    let ann = poll(&replica, &begun).await;
    assert_eq!((&ann["scope"], &ann["token_type"]), (&json!("read"), &json!("Bearer")));
    assert_eq!(poll(&doorward, &begun).await["error"], "invalid_grant");
    assert_eq!(open(&doorward, "bob", &typed).await.status(), 404);

    let private = bearing(&doorward, "a", &ann).ask("Mine?").await;
    assert_eq!(private.json["reply"], "ann may read");
    assert_eq!(bearing(&doorward, "b", &ann).ask("Mine?").await.error(), (403, "forbidden"));
    let bob = log_in(&doorward, "bob", "write", "write").await;
    assert_eq!(bearing(&doorward, "a", &bob).ask("Mine?").await.json["reply"], "bob may write");
    for other in [bearing(&doorward, "a", &bob), public.clone()] {
        assert_eq!(other.read(private.id()).await.error(), (404, "not_found"));
        assert_eq!(other.follow_up(&private, "And?").await.error(), (404, "not_found"));
    }
    assert_eq!(log_in(&doorward, "ann", "write", "read").await["scope"], "read");
    assert_eq!(log_in(&doorward, "ann", "", "deny").await["error"], "access_denied");

    let pool = database.connect(&setup).await;
    let stored = "SELECT hash FROM concierge_tokens UNION ALL SELECT request || COALESCE(user_code_hash, '') FROM concierge_logins";
    let stored: Vec<String> = sqlx::query_scalar(stored).fetch_all(&pool).await.unwrap();
    for secret in [text(&ann, "access_token"), text(&ann, "refresh_token"), text(&begun, "device_code")] {
        assert!(!stored.concat().contains(secret) && !doorward.process.output().contains(secret));
    }
    for not_access in [text(&ann, "refresh_token"), text(&begun, "device_code"), &stored[0]] {
        assert_eq!(
            public.with("authorization", &format!("Bearer {not_access}")).ask("Mine?").await.status,
            401
        );
    }

    let late = begin(&doorward, "").await;
    for age in [
        "UPDATE concierge_tokens SET expires_at = expires_at - 3700000 WHERE kind = '\"access\"'",
        "UPDATE concierge_tokens SET expires_at = expires_at - 610000",
    ] {
        sqlx::query(age).execute(&pool).await.unwrap();
    }
    assert_eq!(poll(&doorward, &late).await["error"], "expired_token");
    assert_eq!(bearing(&doorward, "a", &ann).ask("Mine?").await.error(), (401, "unauthorized"));
}

async fn refresh_tokens_rotate_and_a_replay_or_revocation_ends_the_login(database: Database) {
    let origin = site().await;
    let doorward = start(&setup(&database, &origin)).await;
    let renew = async |tokens: &Value, client| {
        let fields = [
            ("grant_type", "refresh_token"),
            ("refresh_token", text(tokens, "refresh_token")),
            ("client_id", client),
        ];
        call(&doorward, "token", &fields).await.1
    };
    let works = async |tokens: &Value| bearing(&doorward, "a", tokens).ask("Mine?").await.status == 200;

    let first = log_in(&doorward, "ann", "write", "write").await;
    assert_eq!(renew(&first, "agent:b").await["error"], "invalid_grant");
    let second = renew(&first, "agent:a").await;
    assert!(second["scope"] == "read write" && works(&second).await);
    assert_eq!(renew(&first, "agent:a").await["error"], "invalid_grant");
    assert!(!works(&second).await && renew(&second, "agent:a").await["error"] == "invalid_grant");

    let revoked = log_in(&doorward, "ann", "", "read").await;
    for token in [text(&revoked, "refresh_token"), "unknown"] {
        assert_eq!(call(&doorward, "revoke", &[("token", token), ("client_id", "agent:a")]).await.0, 200);
    }
    assert!(!works(&revoked).await);

    let (ended, list) = (log_in(&doorward, "ann", "", "read").await, doorward.url("/.doorward/oauth/logins"));
    let page = open(&doorward, "ann", &list).await.text().await.unwrap();
    let id = page.split("name=\"end\" value=\"").nth(1).unwrap().split('"').next().unwrap();
    press(&doorward, "bob", &list, ("end", id)).await;
    assert!(works(&ended).await);
    press(&doorward, "ann", &list, ("end", id)).await;
    assert!(!works(&ended).await);
}

async fn undecided_device_logins_have_a_limit(database: Database) {
    let origin = site().await;
    let setup = setup(&database, &origin);
    let doorward = start(&setup).await;
    assert!(begin(&doorward, "read").await["user_code"].is_string());
    let copies = "WITH RECURSIVE copy (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < 100000)
        INSERT INTO concierge_logins
        SELECT CAST(n AS TEXT), site, state, '', '', 0, CAST(n AS TEXT), 0, 0, expires_at FROM copy, concierge_logins";
    sqlx::raw_sql(copies).execute(&database.connect(&setup).await).await.unwrap();

    let replica = start(&setup).await;
    let is_full = async || begin(&replica, "read").await["error"] == "temporarily_unavailable";
    eventually("no further login starts", is_full).await;
    assert_eq!(Caller::new(&replica, "a").ask("Hours?").await.json["reply"], "Nine.");
}

async fn a_code_needs_its_verifier_and_works_once(database: Database) {
    let origin = site().await;
    let (doorward, client) = (start(&setup(&database, &origin)).await, origin.url() + "/client.json");
    let authorize = |changed: (&str, &str)| {
        let fields = [
            ("response_type", "code"),
            ("client_id", &client),
            ("redirect_uri", CALLBACK),
            ("state", "a&b"),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
            ("resource", &doorward.url("/.doorward/mcp")),
        ];
        let fields = fields.map(|field| if field.0 == changed.0 { changed } else { field });
        Url::parse_with_params(&doorward.url("/.doorward/oauth/authorize"), fields).unwrap().to_string()
    };
    // A server of this test that the config does not list.
    let unlisted = site().await;
    let [by_address, by_name] =
        ["127.0.0.1", "localhost"].map(|host| unlisted.url().replace("127.0.0.1", host) + "/client.json");
    for fault in [
        ("redirect_uri", "https://aide.example/callback/x"),
        ("client_id", "agent:aide"),
        ("client_id", &by_address),
        ("client_id", &by_name.replace("http:", "https:")),
        ("code_challenge_method", "plain"),
        ("code_challenge", ""),
        ("response_type", "token"),
        ("resource", "https://other.example/mcp"),
    ] {
        assert_eq!(open(&doorward, "ann", &authorize(fault)).await.status(), 400, "{fault:?}");
    }
    assert!(unlisted.seen().is_empty());

    let answer = async |decision, name: &str| {
        let response = press(&doorward, "ann", &authorize(("", "")), ("decision", decision)).await;
        let back = Url::parse(response.headers()["location"].to_str().unwrap()).unwrap();
        let field = |name: &str| back.query_pairs().find(|(key, _)| key == name).unwrap().1.into_owned();
        assert_eq!(
            (response.status().as_u16(), field("state"), field("iss")),
            (303, "a&b".into(), doorward.url("/.doorward/oauth"))
        );
        field(name)
    };
    assert_eq!(answer("deny", "error").await, "access_denied");
    let code = answer("read", "code").await;
    let trade = async |verifier: &str, back| {
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("client_id", &client),
            ("redirect_uri", back),
            ("code_verifier", verifier),
        ];
        call(&doorward, "token", &fields).await.1
    };
    for (verifier, back) in [("", CALLBACK), (CHALLENGE, CALLBACK), (VERIFIER, "https://aide.example/")] {
        assert_eq!(trade(verifier, back).await["error"], "invalid_grant");
    }
    let aide = bearing(&doorward, "aide", &trade(VERIFIER, CALLBACK).await);
    assert_eq!(aide.ask("Mine?").await.json["reply"], "ann may read");
    assert_eq!(trade(VERIFIER, CALLBACK).await["error"], "invalid_grant");
    assert_eq!(aide.ask("Mine?").await.status, 401);
}

async fn an_approved_action_runs_once_and_only_for_its_account(database: Database) {
    let origin = site().await;
    let setup = setup(&database, &origin);
    let doorward = start(&setup).await;
    let agent_of = async |who, scope| bearing(&doorward, "a", &log_in(&doorward, who, scope, scope).await);
    assert_eq!(Caller::new(&doorward, "a").ask("Cancel").await.error(), (200, "login_required"));
    assert_eq!(agent_of("ann", "read").await.ask("Cancel").await.error(), (200, "write_required"));

    let (ann, bob) = (agent_of("ann", "write").await, agent_of("bob", "write").await);
    let hold = async || ann.ask("Cancel").await.json["confirmation"].take();
    let look = async |caller: &Caller, held: &Value| {
        Reply::to(caller.request(Method::GET, &format!("/confirmations/{}", text(held, "id")))).await
    };
    let runs = || {
        origin
            .seen()
            .iter()
            .filter(|seen| seen.body.as_ref().is_some_and(|body| body.starts_with(b"{\"confirmed\"")))
            .count()
    };

    let held = hold().await;
    assert_eq!((&held["status"], &held["summary"]), (&json!("pending"), &json!("Cancel <order> 7.")));
    assert_eq!(look(&bob, &held).await.status, 404);
    let approve = async |who, held: &Value| {
        press(&doorward, who, text(held, "url"), ("decision", "approve")).await.status()
    };
    assert_eq!((approve("bob", &held).await.as_u16(), runs()), (404, 0));
    tokio::join!(approve("ann", &held), approve("ann", &held));
    let done = look(&ann, &held).await.json;
    let confirmed =
        json!({ "account": "ann", "authorization_details": [{ "type": "cancel" }], "caller": "agent:a" });
    assert_eq!(
        (&done["status"], &done["result"]["message"]),
        (&json!("done"), &json!(format!("Done: {confirmed}")))
    );

    let (denied, expired) = (hold().await, hold().await);
    press(&doorward, "ann", text(&denied, "url"), ("decision", "deny")).await;
    let age = sqlx::query("UPDATE concierge_confirmations SET expires_at = expires_at - 600000");
    age.execute(&database.connect(&setup).await).await.unwrap();
    for (held, status) in [(&denied, "denied"), (&expired, "expired")] {
        approve("ann", held).await;
        assert_eq!(look(&ann, held).await.json["status"], status);
    }
    assert_eq!(runs(), 1);
}

#[tokio::test]
async fn only_a_signed_in_person_on_the_page_itself_can_consent() {
    let origin = site().await;
    let doorward = start(&setup(&Database::Sqlite, &origin)).await;
    let begun = begin(&doorward, "").await;
    let url = text(&begun, "verification_uri_complete");

    let guest = doorward.person().client.get(url).header("cookie", "theme=dark").send().await.unwrap();
    let sign_in = Url::parse(url).unwrap().join(guest.headers()["location"].to_str().unwrap()).unwrap();
    let back = sign_in.query_pairs().next().unwrap().1;
    assert!(sign_in.path() == "/login" && doorward.url(&back).starts_with(url), "{sign_in}");
    assert_eq!(doorward.person().get(&back).await.status(), 403, "no endless redirects");
    assert_eq!(open(&doorward, "crash", url).await.status(), 503);

    let page = open(&doorward, "ann", url).await.text().await.unwrap();
    let form =
        [("account", &page.split("name=\"account\" value=\"").nth(1).unwrap()[..64]), ("decision", "read")];
    for (visitor, who, site, status) in [
        (doorward.agent(), "who=ann", "same-origin", 403),
        (doorward.person(), "who=ann", "cross-site", 403),
        (doorward.person(), "who=bob", "same-origin", 409),
    ] {
        let request = visitor.client.post(url).header("cookie", who).header("sec-fetch-site", site);
        assert_eq!(request.form(&form).send().await.unwrap().status(), status);
    }
    assert_eq!(poll(&doorward, &begun).await["error"], "authorization_pending");
    assert_eq!(begin(&doorward, "admin").await["error"], "invalid_scope");
}

#[tokio::test]
async fn mcp_sends_a_client_to_log_in_and_a2a_takes_the_same_token() {
    let origin = site().await;
    let doorward = start(&setup(&Database::Sqlite, &origin)).await;
    let client = doorward.visitor("node");
    let ask = async |token| {
        rpc(
            &client,
            "/.doorward/mcp",
            token,
            "tools/call",
            json!({ "name": "ask", "arguments": { "question": "Mine?" } }),
        )
        .await
    };
    let refused = ask(None).await;
    let metadata = refused.headers["www-authenticate"].to_str().unwrap().split('"').nth(1).unwrap();
    let metadata = Reply::to(client.client.get(metadata)).await.json;
    assert_eq!(
        (refused.status, &metadata["authorization_servers"][0]),
        (401, &json!(doorward.url("/.doorward/oauth")))
    );

    let (ann, bob) = (log_in(&doorward, "ann", "", "read").await, log_in(&doorward, "bob", "", "read").await);
    let [ann, bob] = [&ann, &bob].map(|tokens| Some(text(tokens, "access_token")));
    assert_eq!(ask(ann).await.json["result"]["structuredContent"]["reply"], "ann may read");

    let message =
        json!({ "message": { "messageId": "1", "role": "ROLE_USER", "parts": [{ "text": "Mine?" }] } });
    let send = async |token| {
        rpc(&client, "/.doorward/a2a", token, "SendMessage", message.clone()).await.json["result"]["task"]
            .take()
    };
    assert_eq!(send(None).await["status"]["state"], "TASK_STATE_AUTH_REQUIRED");
    let task = send(ann).await;
    assert_eq!(task["artifacts"][0]["parts"][0]["text"], "ann may read");
    assert_eq!(
        rpc(&client, "/.doorward/a2a", bob, "GetTask", json!({ "id": task["id"] })).await.json["error"]["code"],
        -32001
    );
}

#[tokio::test]
async fn a_webhooks_valid_items_go_to_callers_that_accept_them() {
    let origin = site().await;
    let doorward = start(&setup(&Database::Sqlite, &origin)).await;
    assert_eq!(Caller::new(&doorward, "a").ask("Hours?").await.json["items"], Value::Null);
    let by_url = Reply::to(
        doorward.agent().request(Method::GET, "/cap/v1/messages?from=agent:a&message=Hours%3F&accept=items"),
    )
    .await
    .json;
    assert_eq!(by_url["items"], json!([{ "type": "offer", "title": "A", "url": "https://a.example/" }]));
    assert_eq!(by_url["as_of"], by_url["finished_at"]);
}

const DEVICE: &str = "urn:ietf:params:oauth:grant-type:device_code";
const CALLBACK: &str = "https://aide.example/callback";
/// The example of RFC 7636.
pub const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
pub const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
