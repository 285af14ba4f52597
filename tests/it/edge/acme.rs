//! Certificates from pebble, Let's Encrypt's test authority.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use tempfile::TempDir;

use super::until_listening;
use crate::deploy::tool;
use crate::store::Redis;
use crate::support::{Doorward, Origin, Process, Setup, client, eventually, free_port, policy};

const HOST: &str = "shop.test";

struct Authority {
    directory: String,
    /// Where it looks for the answers to HTTP-01 and TLS-ALPN-01.
    http_port: u16,
    tls_port: u16,
    root: reqwest::Certificate,
    folder: TempDir,
    _processes: [Process; 2],
}

impl Authority {
    /// It finds every name at 127.0.0.1.
    async fn start(validity_seconds: u32) -> Option<Self> {
        let (mut pebble, mut names, folder) =
            (tool("pebble")?, tool("pebble-challtestsrv")?, TempDir::new().unwrap());
        let [api, management, dns, dns_management, http_port, tls_port] = [(); 6].map(|()| free_port());
        let at = |port: u16| format!("127.0.0.1:{port}");
        names.args(["-http01=", "-https01=", "-tlsalpn01=", "-defaultIPv6="]);
        names.args(["-dns01", &at(dns), "-management", &at(dns_management)]);

        let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let config = json!({ "pebble": {
            "listenAddress": at(api), "managementListenAddress": at(management),
            "certificate": "api.pem", "privateKey": "api.key",
            "httpPort": http_port, "tlsPort": tls_port,
            "certificateValidityPeriod": validity_seconds,
        }});
        let files = [
            ("api.pem", own.cert.pem()),
            ("api.key", own.signing_key.serialize_pem()),
            ("pebble.json", config.to_string()),
        ];
        files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        pebble.current_dir(&folder).args(["-config", "pebble.json", "-dnsserver", &at(dns)]).env_clear();
        pebble.envs([
            ("PEBBLE_VA_NOSLEEP", "1"),
            ("PEBBLE_WFE_NONCEREJECT", "0"),
            ("PEBBLE_AUTHZREUSE", "0"),
        ]);
        let processes = [names, pebble].map(Process::spawn);
        for port in [dns_management, api, management] {
            until_listening(port).await;
        }

        let trusting = client().tls_certs_only([reqwest::Certificate::from_der(own.cert.der()).unwrap()]);
        let root = trusting.build().unwrap().get(format!("https://{}/roots/0", at(management))).send().await;
        let root = reqwest::Certificate::from_pem(&root.unwrap().bytes().await.unwrap()).unwrap();
        let directory = format!("https://{}/dir", at(api));
        Some(Self { directory, http_port, tls_port, root, folder, _processes: processes })
    }

    fn site(&self, origin: &Origin, storage: &str, tls_port: u16) -> Setup {
        let acme = format!("[acme]\nemail = 'ops@{HOST}'\ndirectory = '{}'", self.directory);
        Setup::new(origin, &policy(&[]))
            .top(&format!("{storage}\ntls_listen = '127.0.0.1:{tls_port}'\n{acme}"))
            .site(&format!("hosts = '{HOST}'\ntls = 'acme'"))
            .env("SSL_CERT_FILE", self.folder.path().join("api.pem").to_str().unwrap())
    }

    /// The certificate served on `port`, if a browser that trusts this authority would take it.
    async fn certificate_at(&self, port: u16) -> Option<Vec<u8>> {
        let browser = client().tls_certs_only([self.root.clone()]).tls_info(true);
        let browser = browser.resolve(HOST, ([127, 0, 0, 1], port).into()).build().unwrap();
        let response = browser.get(format!("https://{HOST}:{port}/")).send().await.ok()?;
        assert_eq!(response.status(), 200);
        Some(response.extensions().get::<reqwest::tls::TlsInfo>()?.peer_certificate()?.to_vec())
    }

    async fn until_certified(&self, port: u16, other_than: &[u8]) -> Vec<u8> {
        let mut served = None;
        eventually("a new certificate is served", async || {
            served = self.certificate_at(port).await.filter(|served| served != other_than);
            served.is_some()
        })
        .await;
        served.unwrap()
    }
}

async fn orders(proxy: &Doorward, result: &str) -> f64 {
    proxy.metric("doorward_acme_orders_total", &[&format!("result=\"{result}\"")]).await
}

async fn expiry(proxy: &Doorward) -> f64 {
    proxy.metric("doorward_certificate_expiry_timestamp_seconds", &[&format!("host=\"{HOST}\"")]).await
}

#[tokio::test]
async fn a_certificate_is_ordered_and_renewed() {
    let (Some(authority), origin) = (Authority::start(15).await, Origin::serving(&[]).await) else { return };
    let proxy = authority.site(&origin, "state_dir = 'state'", authority.tls_port).start().await;

    let first = authority.until_certified(authority.tls_port, &[]).await;
    authority.until_certified(authority.tls_port, &first).await;
    assert!(orders(&proxy, "ok").await >= 2.0);
}

#[tokio::test]
async fn port_80_will_do_and_a_restart_orders_nothing() {
    let (Some(authority), origin) = (Authority::start(90 * 86_400).await, Origin::serving(&[]).await) else {
        return;
    };
    let port = free_port();
    let setup = authority.site(&origin, "state_dir = 'state'", port);
    let setup = setup.env("DOORWARD_LISTEN", &format!("127.0.0.1:{}", authority.http_port));
    let proxy = setup.start().await;

    let certificate = authority.until_certified(port, &[]).await;
    let days_left = (expiry(&proxy).await - jiff::Timestamp::now().as_second() as f64) / 86_400.0;
    assert_eq!(days_left.round(), 90.0);
    assert!(origin.seen().iter().all(|seen| seen.target == "/"));
    let others =
        proxy.person().request(http::Method::GET, "/.well-known/acme-challenge/other").header("host", HOST);
    assert_eq!(others.send().await.unwrap().text().await.unwrap(), "ok");

    let folder = setup.path("state/acme").read_dir().unwrap().next().unwrap().unwrap().path();
    let stored = folder.join(format!("{HOST}.pem"));
    eventually("it is stored", async || stored.exists()).await;
    assert_eq!(stored.metadata().unwrap().permissions().mode() & 0o077, 0);
    drop(proxy);
    let proxy = setup.start().await;
    assert_eq!((authority.certificate_at(port).await, orders(&proxy, "ok").await), (Some(certificate), 0.0));
}

#[tokio::test]
async fn one_replica_orders_another_answers_the_authority_and_both_serve() {
    let (redis, volume) = (Redis::start().await, TempDir::new().unwrap());
    let share = async |storage: String| {
        let (Some(authority), origin) = (Authority::start(86_400).await, Origin::serving(&[]).await) else {
            return;
        };
        let hidden_port = free_port();
        let hidden = authority.site(&origin, &storage, hidden_port).start().await;
        // The one that the authority reaches cannot reach the authority.
        let public = authority.site(&origin, &storage, authority.tls_port).env("SSL_CERT_FILE", "/dev/null");
        let public = public.start().await;

        // On a machine so busy that the second came too late to answer, a restart tries again.
        let mut hidden = hidden;
        eventually("the order succeeds", async || {
            if hidden.process.output().contains("did not find this server") {
                hidden.process.kill();
                hidden = authority.site(&origin, &storage, hidden_port).start().await;
            }
            orders(&hidden, "ok").await == 1.0
        })
        .await;
        let certificate = authority.until_certified(authority.tls_port, &[]).await;
        assert_eq!(
            (authority.certificate_at(hidden_port).await, orders(&public, "ok").await),
            (Some(certificate), 0.0)
        );
    };
    tokio::join!(
        share(format!("redis = '{}'", redis.patient_url())),
        share(format!("state_dir = {:?}", volume.path()))
    );
}

#[tokio::test]
async fn a_host_that_does_not_lead_here_is_reported_with_the_authoritys_reasons() {
    let (Some(authority), origin) = (Authority::start(86_400).await, Origin::serving(&[]).await) else {
        return;
    };
    let mut proxy = authority.site(&origin, "state_dir = 'state'", free_port()).start().await;

    proxy.process.prints("cannot get a certificate").await;
    let output = proxy.process.output();
    assert!(output.contains("tls-alpn-01: ") && output.contains("connection refused"), "{output}");
    assert_eq!((orders(&proxy, "failed").await, expiry(&proxy).await), (1.0, 0.0));
}
