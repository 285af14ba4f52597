//! Who may use the admin listener.

use http::Method;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::shop;
use crate::support::{Doorward, PATIENCE};

const OPEN: [&str; 3] = ["/metrics", "/healthz", "/readyz"];
const GUARDED: [&str; 4] = ["/", "/preview", "/approvals/any", "/no-such-page"];

async fn status(proxy: &Doorward, method: Method, path: &str, headers: &[(&str, &str)]) -> u16 {
    let mut request = proxy.operator().request(method, path);
    for &(name, value) in headers {
        request = request.header(name, value);
    }
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn on_loopback_only_local_names_are_answered() {
    let (_origin, setup) = shop().await;
    let proxy = setup.start().await;
    for path in ["/", "/metrics"] {
        for host in ["localhost:9090", "LOCALHOST", "doorward.localhost:1", "127.0.0.1", "[::1]:9090"] {
            assert_eq!(status(&proxy, Method::GET, path, &[("host", host)]).await, 200, "{host}{path}");
        }
        for host in ["rebound.example:9090", "127.0.0.1.rebound.example", "localhost.rebound.example", "a b"]
        {
            assert_eq!(status(&proxy, Method::GET, path, &[("host", host)]).await, 403, "{host}{path}");
        }
    }
    assert_eq!(status(&proxy, Method::GET, "/healthz", &[("host", "pod.example")]).await, 200);
}

#[tokio::test]
async fn another_sites_page_may_link_to_the_dashboard_and_nothing_more() {
    let (origin, setup) = shop().await;
    let proxy = setup.start().await;
    let navigation = [("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")];
    assert_eq!(status(&proxy, Method::GET, "/preview?path=/", &navigation).await, 200);
    for (method, headers) in [
        (Method::POST, &navigation[..]),
        (Method::GET, &[("sec-fetch-site", "same-site"), ("sec-fetch-dest", "iframe")]),
        (Method::GET, &[("origin", "http://elsewhere.example")]),
        (Method::POST, &[("origin", "http://127.0.0.1:1")]),
        (Method::POST, &[("origin", "null")]),
    ] {
        assert_eq!(status(&proxy, method, "/preview", headers).await, 403, "{headers:?}");
    }
    assert!(origin.seen().is_empty());

    let page = proxy.operator().get("/").await;
    assert!(page.headers()["content-security-policy"].to_str().unwrap().contains("frame-ancestors 'none'"));
    assert!(!page.headers().contains_key("access-control-allow-origin"));
}

#[tokio::test]
async fn a_token_guards_all_but_metrics_and_probes() {
    let (_origin, setup) = shop().await;
    let proxy = setup.env("DOORWARD_ADMIN_TOKEN", "open:sesame\n").start().await;
    for path in OPEN {
        assert_eq!(status(&proxy, Method::GET, path, &[]).await, 200, "{path}");
    }
    for path in GUARDED {
        for offer in ["", "Bearer", "Bearer open", "Bearer open:sesame!", "Basic ???", "Digest open:sesame"] {
            assert_eq!(status(&proxy, Method::GET, path, &[("authorization", offer)]).await, 401, "{offer}");
        }
    }
    let operator = proxy.operator();
    assert!(operator.get("/").await.headers()["www-authenticate"].to_str().unwrap().starts_with("Basic "));
    let home = || operator.request(Method::GET, "/").header("host", "admin.example");
    for request in [home().bearer_auth("open:sesame"), home().basic_auth("anyone", Some("open:sesame"))] {
        assert_eq!(request.send().await.unwrap().status(), 200);
    }
    assert!(!proxy.process.output().contains("sesame"));
}

#[tokio::test]
async fn off_loopback_without_a_token_there_are_only_metrics_and_probes() {
    let (_origin, setup) = shop().await;
    let mut proxy =
        setup.env("DOORWARD_ADMIN_LISTEN", "0.0.0.0:0").env("DOORWARD_ADMIN_TOKEN", "").start().await;
    proxy.admin_address = proxy.admin_address.replace("0.0.0.0", "127.0.0.1");
    for path in OPEN {
        assert_eq!(
            status(&proxy, Method::GET, path, &[("host", "doorward.default.svc")]).await,
            200,
            "{path}"
        );
    }
    for path in GUARDED {
        assert_eq!(
            status(&proxy, Method::GET, path, &[("authorization", "Basic Og==")]).await,
            403,
            "{path}"
        );
    }
    assert!(proxy.operator().text("/").await.contains("admin_token"));
}

#[tokio::test]
async fn idle_connections_make_way_for_a_probe() {
    let (_origin, setup) = shop().await;
    let proxy = setup.start().await;
    let mut idle = Vec::new();
    for _ in 0..150 {
        idle.push(TcpStream::connect(&proxy.admin_address).await.unwrap());
    }
    assert_eq!(proxy.operator().get("/healthz").await.status(), 200);
    let read = tokio::time::timeout(PATIENCE, idle[0].read(&mut [0])).await;
    assert_eq!(read.expect("the oldest is closed").unwrap(), 0);
}
