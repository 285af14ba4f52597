//! Behind a TCP balancer that names the client.

use tempfile::TempDir;

use super::until_listening;
use crate::deploy::tool;
use crate::support::{Origin, Process, Setup, client, free_port, policy};

const REQUEST: &str = "GET / HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 192.0.2.1\r\nConnection: close\r\n\r\n";

#[tokio::test]
async fn haproxy_names_the_client_in_either_version_with_or_without_tls() {
    let Some(mut haproxy) = tool("haproxy") else { return };
    let (origin, folder) = (Origin::serving(&[]).await, TempDir::new().unwrap());
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let setup = Setup::new(&origin, &policy(&[]))
        .top("proxy_protocol = true\ntrusted_proxies = '127.0.0.1'\ntls_listen = '127.0.0.1:0'")
        .site("tls = { cert = 'site.pem', key = 'site.pem' }")
        .file("site.pem", certified.cert.pem() + &certified.signing_key.serialize_pem());
    let mut proxy = setup.start().await;
    let (plain, secure) = (proxy.address.clone(), proxy.process.prints("listening on https://").await);
    let ends_tls = format!("ssl crt {}", setup.path("site.pem").display());
    let ways = [
        ("http", "", &plain, "send-proxy"),
        ("http", "", &plain, "send-proxy-v2"),
        ("https", "", &secure, "send-proxy"),
        ("https", "", &secure, "send-proxy-v2"),
        ("https", &ends_tls, &plain, "send-proxy-v2-ssl"),
    ]
    .map(|way| (free_port(), way));
    let mut config =
        "global\nmaxconn 50\ndefaults\ntimeout connect 1m\ntimeout client 1m\ntimeout server 1m\n".to_owned();
    for (port, (_, bind, server, version)) in &ways {
        config += &format!("listen l{port}\nbind 127.0.0.1:{port} {bind}\nserver s {server} {version}\n");
    }
    std::fs::write(folder.path().join("haproxy.cfg"), config).unwrap();
    haproxy.args(["-db", "-f"]).arg(folder.path().join("haproxy.cfg"));
    let _haproxy = Process::spawn(haproxy);

    let trusted = reqwest::Certificate::from_der(certified.cert.der()).unwrap();
    let visitor =
        client().tls_certs_only([trusted]).local_address(Some([127, 0, 0, 7].into())).build().unwrap();
    for (port, (scheme, _, _, version)) in ways {
        until_listening(port).await;
        let request =
            visitor.get(format!("{scheme}://127.0.0.1:{port}/")).header("x-forwarded-for", "192.0.2.1");
        assert_eq!(request.send().await.unwrap().status(), 200, "{scheme} {version}");
        let headers = origin.last().headers;
        assert_eq!(
            [&headers["x-forwarded-for"], &headers["x-forwarded-proto"]],
            ["127.0.0.7", scheme],
            "{version}"
        );
    }
}

#[tokio::test]
async fn a_trusted_proxy_must_send_the_header_and_nobody_else_may() {
    let origin = Origin::serving(&[]).await;
    let start = async |trusted| {
        Setup::new(&origin, &policy(&[]))
            .top(&format!("proxy_protocol = true\ntrusted_proxies = '{trusted}'"))
            .start()
            .await
    };
    let named = format!("PROXY TCP6 2001:db8::9 ::1 4000 80\r\n{REQUEST}");

    let direct = start("198.51.100.1").await;
    assert!(direct.raw(&named).await.starts_with("HTTP/1.1 400"));
    assert!(direct.raw(REQUEST).await.starts_with("HTTP/1.1 200"));
    assert_eq!(origin.last().headers["x-forwarded-for"], "127.0.0.1");

    let mut behind = start("127.0.0.1").await;
    assert_eq!(behind.raw(REQUEST).await, "");
    behind.process.prints("without a PROXY header").await;
    assert!(behind.raw(&named).await.starts_with("HTTP/1.1 200"));
    assert_eq!(origin.last().headers["x-forwarded-for"], "2001:db8::9");
    assert!(behind.raw(format!("PROXY UNKNOWN\r\n{REQUEST}")).await.starts_with("HTTP/1.1 200"));
}
