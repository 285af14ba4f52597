//! Flags, the environment and the config file.

use super::guarded;
use crate::support::{Doorward, Origin, Setup, command, deny, policy, run};

#[tokio::test]
async fn flags_or_variables_are_enough_to_serve() {
    let origin = Origin::serving(&[]).await;
    let setup = Setup::new(&origin, &guarded());
    let mut serve = command();
    serve.args([
        "serve",
        "--upstream",
        &origin.address.to_string(),
        "--listen",
        "127.0.0.1:0",
        "--threads",
        "1",
    ]);
    serve.env("DOORWARD_POLICY", setup.path("policy.json")).env("DOORWARD_ADMIN_LISTEN", "127.0.0.1:0");
    let proxy = Doorward::spawn(serve).await;

    assert_eq!(proxy.person().get("/account").await.status(), 200);
    assert_eq!(proxy.agent().get("/account").await.status(), 403);
}

#[tokio::test]
async fn a_flag_overrides_the_file() {
    let origin = Origin::serving(&[]).await;
    let setup = Setup::new(&origin, &guarded()).site("mode = 'enforce'");
    let mut serve = setup.command();
    serve.args(["--mode", "shadow"]);
    assert_eq!(Doorward::spawn(serve).await.agent().get("/account").await.status(), 200);
}

#[tokio::test]
async fn a_file_as_people_type_and_save_it_works() {
    let origin = Origin::serving(&[]).await;
    let setup = Setup::new(&origin, &guarded())
        .top("trusted_proxies = 'private'")
        .site("mode = ' Enforce'\nadvertise = 'Agents'\napproval = 'Operator '\nunknown_writes = 'REFUSE'");
    let serve = setup.command();
    let text = std::fs::read_to_string(setup.path("doorward.toml")).unwrap();
    setup.write("doorward.toml", format!("\u{feff}{}", text.replace('\n', " \r\n")));
    assert_eq!(Doorward::spawn(serve).await.agent().get("/account").await.status(), 403);
}

#[tokio::test]
async fn mistakes_stop_the_start_and_say_where_they_are() {
    let origin = Origin::serving(&[]).await;
    let good = || Setup::new(&origin, &guarded());
    let taken = format!("listen = '127.0.0.1:0'\nadmin_listen = '{}'", origin.address);
    for (setup, expected) in [
        (good().top("lisen = '1'"), ["doorward.toml:1:1", "listen"]),
        (good().site("mode = 'shadw'"), ["doorward.toml:5:8", "shadow"]),
        (good().site("hosts = ['https://a.example']"), ["doorward.toml:5:", "without scheme"]),
        (good().site("presets = ['wordpres']"), ["wordpres", "wordpress"]),
        (good().site("forward_auth = 'nginx'"), ["doorward.toml:2:", "not both"]),
        (
            good().site("tls = { cert = 'policy.json', key = 'policy.json' }"),
            ["policy.json", "no PEM certificate"],
        ),
        (good().top("tls_listen = '127.0.0.1:0'"), ["doorward.toml", "no site has `tls`"]),
        (good().top("[timeouts]\norigin = '0s'"), ["doorward.toml:2:", "longer than zero"]),
        (good().top("[timeouts]\norigin = 30"), ["doorward.toml:2:", "\"30s\""]),
        (good().top("[agent]\nname = 'A'"), ["doorward.toml:1:", "double brackets"]),
        (
            Setup::for_policy(&guarded()).site("upstream = 'localhost:8080'"),
            ["doorward.toml:2:", "own listener"],
        ),
        (good().top(&taken), ["cannot listen on", "in use"]),
        (Setup::for_policy(&guarded()), ["doorward.toml:2:", "needs an `upstream`"]),
        (Setup::new(&origin, &policy(&[deny("read_content", "a[")])), ["policy.json:1:", "selector"]),
    ] {
        let outcome = run(["serve".as_ref(), "--config".as_ref(), setup.config().as_os_str()]).await;
        assert_eq!(outcome.code, 1, "{outcome:?}");
        assert!(
            expected.iter().all(|text| outcome.stderr.contains(text)),
            "{expected:?}: {}",
            outcome.stderr
        );
    }
    assert_eq!(run(["serve"]).await.code, 2);
}

#[tokio::test]
async fn a_faulty_redis_url_is_not_repeated() {
    let outcome = run(["serve", "--upstream", "a", "--policy", "b", "--redis", "redis://:hunter2@h/x"]).await;
    assert!(
        outcome.code == 1 && outcome.stderr.contains("--redis") && !outcome.stderr.contains("hunter2"),
        "{outcome:?}"
    );
}

#[tokio::test]
async fn the_example_config_is_valid() {
    let outcome = run(["check", concat!(env!("CARGO_MANIFEST_DIR"), "/config/doorward.toml")]).await;
    assert_eq!(outcome.code, 0, "{outcome:?}");
}

#[tokio::test]
async fn a_machine_without_certificate_authorities_still_serves() {
    let origin = Origin::serving(&[]).await;
    let setup = Setup::new(&origin, &guarded())
        .file("none/.keep", "")
        .site("[site.concierge]\nname = 'Shop'\nanswer = 'echo'");
    let nothing = setup.path("none/.keep").display().to_string();
    let proxy = setup
        .clone()
        .env("SSL_CERT_FILE", &nothing)
        .env("SSL_CERT_DIR", &setup.path("none").display().to_string())
        .start()
        .await;
    assert_eq!(proxy.person().get("/").await.status(), 200);
}

#[tokio::test]
async fn every_flag_has_the_variable_of_its_name_and_a_line_in_the_manual() {
    let (help, manual) =
        (run(["serve", "--help"]).await.stdout, include_str!("../../../docs/configuration.md"));
    let starts = help.lines().map(|line| line.trim_start().trim_start_matches("-c, "));
    let flags: Vec<_> = starts.filter_map(|line| line.strip_prefix("--")?.split([' ', '[']).next()).collect();
    assert!(flags.contains(&"config") && flags.contains(&"offline"), "{help}");
    for flag in flags {
        assert!(
            help.contains(&format!("[env: DOORWARD_{}", flag.to_uppercase().replace('-', "_"))),
            "{flag}"
        );
        assert!(manual.contains(&format!("`--{flag}`")), "{flag}");
    }
}

#[tokio::test]
async fn a_port_alone_keeps_the_admin_listener_on_loopback() {
    let origin = Origin::serving(&[]).await;
    let setup = Setup::new(&origin, &guarded()).top("admin_listen = 0");
    let mut serve = setup.command();
    serve.env_remove("DOORWARD_ADMIN_LISTEN");
    assert!(Doorward::spawn(serve).await.admin_address.starts_with("127.0.0.1:"));
}
