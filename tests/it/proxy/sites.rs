//! Many sites in one process, TLS on either side, and unix sockets.

use http::{Method, Version};
use rcgen::{CertifiedKey, KeyPair};

use super::{PAGE, guarded};
use crate::support::{Origin, Setup, client, eventually, limit, policy};

fn second_site(origin: &Origin, keys: &str) -> String {
    format!("[[site]]\nupstream = '{}'\npolicy = 'policy.json'\n{keys}", origin.url())
}

fn certify(setup: &Setup, host: &str) -> CertifiedKey<KeyPair> {
    let certified = rcgen::generate_simple_self_signed([host.to_owned()]).unwrap();
    setup.write(&format!("{host}.pem"), certified.cert.pem() + &certified.signing_key.serialize_pem());
    certified
}

#[tokio::test]
async fn each_host_gets_its_own_origin_and_budget() {
    let (shop, blog) = (Origin::serving(&[("/", "shop")]).await, Origin::serving(&[("/", "blog")]).await);
    let setup = Setup::new(&shop, &policy(&[limit("read_content", "*", 1)])).site("hosts = ['shop.example']");
    let proxy = setup.site(&second_site(&blog, "hosts = ['*.blog.example']")).start().await;
    let get = async |host| proxy.agent().request(Method::GET, "/").header("host", host).send().await.unwrap();

    assert!(get("SHOP.example:8080").await.text().await.unwrap().contains("shop"));
    assert!(get("ann.blog.example").await.text().await.unwrap().contains("blog"));
    assert_eq!(get("bob.blog.example").await.status(), 429);
    assert_eq!(get("other.example").await.status(), 421);
}

#[tokio::test]
async fn tls_picks_the_certificate_by_name_speaks_http_2_and_takes_a_renewal() {
    let origin = Origin::serving(&[("/", PAGE)]).await;
    let keys = |host| format!("hosts = ['{host}']\ntls = {{ cert = '{host}.pem', key = '{host}.pem' }}");
    let setup = Setup::new(&origin, &guarded()).top("tls_listen = '127.0.0.1:0'").site(&keys("a.example"));
    let setup = setup.site(&second_site(&origin, &keys("b.example")));
    let certificates = ["a.example", "b.example"].map(|host| (host, certify(&setup, host)));
    let mut proxy = setup.start().await;
    let address: std::net::SocketAddr = proxy.process.prints("listening on https://").await.parse().unwrap();
    let get = async |host, certified: &CertifiedKey<KeyPair>| {
        let trusted = reqwest::Certificate::from_der(certified.cert.der()).unwrap();
        let client = client().tls_certs_only([trusted]).resolve(host, address).build().unwrap();
        client.get(format!("https://{host}:{}/", address.port())).send().await
    };

    for (host, certified) in &certificates {
        let response = get(*host, certified).await.unwrap();
        assert_eq!(response.version(), Version::HTTP_2);
        assert_eq!(response.text().await.unwrap(), PAGE);
        assert_eq!(origin.last().headers["x-forwarded-proto"], "https");
    }
    let renewed = certify(&setup, "b.example");
    eventually("the new certificate is served", async || get("b.example", &renewed).await.is_ok()).await;
}

#[tokio::test]
async fn an_https_origin_is_found_by_name_and_must_prove_it() {
    let origin = Origin::serving(&[("/", PAGE)]).await;
    let secured = Setup::new(&origin, &policy(&[])).top("tls_listen = '127.0.0.1:0'");
    let secured = secured.site("tls = { cert = 'localhost.pem', key = 'localhost.pem' }");
    secured.write("authority.pem", certify(&secured, "localhost").cert.pem());
    let mut inner = secured.start().await;
    let port = inner.process.prints("listening on https://127.0.0.1:").await;
    let authority = secured.path("authority.pem");

    for (host, trusted, status) in
        [("localhost", true, 200), ("localhost", false, 502), ("127.0.0.1", true, 502)]
    {
        let mut setup = Setup::for_policy(&guarded())
            .site(&format!("upstream = 'https://{host}:{port}'\nupstream_host = 'inside.example'"));
        if trusted {
            setup = setup.env("SSL_CERT_FILE", authority.to_str().unwrap());
        }
        assert_eq!(setup.start().await.person().get("/").await.status(), status, "{host} {trusted}");
    }
    assert_eq!(origin.last().headers["host"], "inside.example");
}

#[tokio::test]
async fn unix_sockets_work_on_both_sides_and_after_a_crash() {
    let origin = Origin::serving(&[("/", PAGE)]).await;
    let inner = Setup::new(&origin, &guarded()).top("trusted_proxies = ['private']");
    let socket = format!("unix:{}", inner.path("doorward.sock").display());
    let inner = inner.env("DOORWARD_LISTEN", &format!("127.0.0.1:0,{socket}"));
    drop(inner.start().await);
    let _inner = inner.start().await;
    let outer = Setup::for_policy(&policy(&[])).site(&format!("upstream = '{socket}'")).start().await;

    assert_eq!(outer.person().text("/").await, PAGE);
    assert_eq!(origin.last().headers["x-forwarded-for"], "127.0.0.1");
    assert_eq!(outer.agent().get("/account").await.status(), 403);
}
