//! The Helm chart and the sidecar manifest.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{assert_passes_check, outcome, read, tool};
use crate::support::{Doorward, Origin, command, deny, policy};

#[test]
fn the_chart_passes_lint_alone_and_as_a_fleet() {
    for values in [json!({}), fleet()] {
        let Some(linted) = helm(&["lint", "--strict"], values) else { return };
        linted.unwrap();
    }
}

#[test]
fn the_chart_refuses_what_would_not_work() {
    for (values, advice) in [
        (json!({ "replicaCount": 2 }), "need redis.url"),
        (json!({ "autoscaling": { "enabled": true } }), "need redis.url"),
        (
            json!({ "replicaCount": 2, "redis": { "url": "redis://a" }, "state": { "existingClaim": "a" } }),
            "ReadWriteOnce",
        ),
        (json!({ "upstream": "" }), "set upstream"),
        (json!({ "policy": null }), "set policy"),
        (json!({ "accessLog": true }), "json, combined or empty"),
        (json!({ "proxyProtocol": true, "trustedProxies": [] }), "needs trustedProxies"),
        (json!({ "mode": "watch" }), "enforce or shadow"),
    ] {
        let Some(rendered) = helm(&["template"], values) else { return };
        assert!(rendered.as_ref().is_err_and(|error| error.contains(advice)), "{rendered:?}");
    }
}

#[tokio::test]
async fn a_fleet_renders_a_valid_config_and_keeps_its_password_in_a_secret() {
    let Some(objects) = render(fleet()) else { return };
    assert_passes_check(&mount(&objects).path().join("doorward.toml")).await;

    let holders = objects.iter().filter(|object| object.to_string().contains("hunter2"));
    assert_eq!(holders.map(|object| &object["kind"]).collect::<Vec<_>>(), ["Secret"]);
    let container = &find(&objects, "Deployment")["spec"]["template"]["spec"]["containers"][0];
    let (reference, secret) = (&container["env"][0]["valueFrom"]["secretKeyRef"], find(&objects, "Secret"));
    assert_eq!(reference["name"], secret["metadata"]["name"]);
    assert!(secret["stringData"][reference["key"].as_str().unwrap()].is_string());

    let wanted = find(&objects, "ServiceMonitor")["spec"]["selector"]["matchLabels"].as_object().unwrap();
    let scraped = objects.iter().filter(|object| {
        object["kind"] == "Service"
            && wanted.iter().all(|(key, value)| &object["metadata"]["labels"][key] == value)
    });
    assert_eq!(scraped.map(|service| &service["spec"]["ports"][0]["name"]).collect::<Vec<_>>(), ["admin"]);
}

#[tokio::test]
async fn the_rendered_config_serves_and_answers_the_probes() {
    let origin = Origin::serving(&[]).await;
    let values = json!({ "upstream": origin.url(), "files": { "llms.txt": LLMS_TXT } });
    let Some(objects) = render(values) else { return };
    let folder = mount(&objects);
    let mut serve = command();
    serve.args(["serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--config"]);
    serve.arg(folder.path().join("doorward.toml")).env("DOORWARD_STATE_DIR", folder.path().join("state"));
    let doorward = Doorward::spawn(serve).await;

    assert_eq!(doorward.agent().get("/account").await.status(), 403);
    assert_eq!(doorward.person().text("/account").await, "ok");
    assert_eq!(doorward.agent().text("/llms.txt").await, LLMS_TXT);
    assert_eq!(doorward.person().text("/doorward.toml").await, "ok", "the config is not published");
    let container = &find(&objects, "Deployment")["spec"]["template"]["spec"]["containers"][0];
    for probe in ["livenessProbe", "readinessProbe"] {
        let path = container[probe]["httpGet"]["path"].as_str().unwrap();
        assert_eq!(doorward.operator().get(path).await.status(), 200);
    }
}

#[test]
fn a_service_that_visitors_reach_themselves_trusts_no_proxy() {
    let exposed = json!({ "type": "LoadBalancer" });
    for (values, trusted) in [
        (json!({}), r#"["private"]"#),
        (json!({ "trustedProxies": [] }), "[]"),
        (json!({ "trustedProxies": "10.1.0.0/16" }), r#"["10.1.0.0/16"]"#),
        (json!({ "trustedProxies": "10.1.0.0/16, cloudflare" }), r#"["10.1.0.0/16","cloudflare"]"#),
        (json!({ "service": exposed }), "[]"),
        (json!({ "service": exposed, "trustedProxies": ["cloudflare"] }), r#"["cloudflare"]"#),
    ] {
        let Some(objects) = render(values) else { return };
        let config = find(&objects, "ConfigMap")["data"]["doorward.toml"].as_str().unwrap();
        assert!(config.contains(&format!("trusted_proxies = {trusted}\n")), "{config}");
    }
}

#[tokio::test]
async fn treatments_alone_need_no_policy() {
    let treatment = "[[treatment]]\ncategory = 'training-crawler'\naction = 'refuse'";
    let Some(objects) = render(json!({ "policy": null, "extraConfig": treatment })) else { return };
    assert_passes_check(&mount(&objects).path().join("doorward.toml")).await;
}

#[test]
fn a_claim_that_one_pod_holds_is_freed_before_the_next_starts() {
    for (shared, strategy) in [(false, "Recreate"), (true, "RollingUpdate")] {
        let Some(objects) = render(json!({ "state": { "existingClaim": "a", "shared": shared } })) else {
            return;
        };
        assert_eq!(find(&objects, "Deployment")["spec"]["strategy"]["type"], strategy);
    }
}

#[test]
fn every_manifest_fits_the_schemas_of_kubernetes() {
    let validate = |objects: &[Value]| {
        let file = tempfile::NamedTempFile::with_suffix(".yaml").unwrap();
        std::fs::write(&file, objects.iter().map(|object| format!("---\n{object}\n")).collect::<String>())
            .unwrap();
        Some(outcome(tool("kubernetes-validate")?.arg("--strict").arg(file.path())))
    };
    let mut objects: Vec<Value> =
        serde_saphyr::from_multiple(&read("deploy/kubernetes/sidecar.yaml")).unwrap();
    let alone = json!({ "service": { "type": "LoadBalancer" }, "state": { "existingClaim": "a" } });
    objects.extend([fleet(), alone].into_iter().filter_map(render).flatten());
    // Its schema is the Prometheus operator's.
    objects.retain(|object| object["kind"] != "ServiceMonitor");
    let Some(validated) = validate(&objects) else { return };
    assert_eq!(validated.unwrap().matches("passed for resource").count(), objects.len());

    let mut misspelt = find(&objects, "Deployment").clone();
    misspelt["spec"]["replica"] = json!(1);
    assert!(validate(&[misspelt]).unwrap().is_err());
}

#[test]
fn the_chart_has_the_crates_version() {
    let chart: Value = serde_saphyr::from_str(&read("deploy/helm/doorward/Chart.yaml")).unwrap();
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[tokio::test]
async fn the_sidecar_has_a_valid_config_and_gets_the_services_traffic() {
    let objects: Vec<Value> = serde_saphyr::from_multiple(&read("deploy/kubernetes/sidecar.yaml")).unwrap();
    assert_passes_check(&mount(&objects).path().join("doorward.toml")).await;

    let config = find(&objects, "ConfigMap")["data"]["doorward.toml"].as_str().unwrap();
    let port = &find(&objects, "Service")["spec"]["ports"][0]["targetPort"];
    assert!(config.starts_with(&format!("listen = \"0.0.0.0:{port}\"")));
}

const LLMS_TXT: &str =
    "# Shop\n\n> We sell \"tea\".\n\n## Pages\n\n- [Teas](https://shop.example/teas): all of them\n";

fn fleet() -> Value {
    json!({
        "upstream": ["http://127.0.0.1:3000", "http://127.0.0.1:3001"],
        "healthCheck": "/healthz",
        "accessLog": "combined",
        "proxyProtocol": true,
        "autoscaling": { "enabled": true },
        "redis": { "url": "redis://:hunter2@valkey:6379" },
        "adminToken": { "existingSecret": "admin" },
        "serviceMonitor": { "enabled": true, "labels": { "release": "prometheus" } },
        "state": { "existingClaim": "state", "shared": true },
        "tolerations": [{ "operator": "Exists" }],
        "extraEnv": [{ "name": "DOORWARD_LOG_FORMAT", "value": "json" }],
        "policy": read("policies/shop.json"),
        "extraConfig": "[timeouts]\norigin = '30s'",
        "extraSiteConfig": "open = ['/api/']\n[[site.route]]\npath = '/buy'\nelement = '<form id=checkout>'",
    })
}

/// Runs helm on the chart, with `values` over the required ones. It needs no cluster for this.
fn helm(arguments: &[&str], mut values: Value) -> Option<Result<String, String>> {
    let mut helm = tool("helm")?;
    let required = [
        ("upstream", json!("http://shop:3000")),
        ("policy", policy(&[deny("follow_link", "a[href^='/account']")])),
    ];
    for (key, value) in required {
        values.as_object_mut().unwrap().entry(key).or_insert(value);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, values.to_string()).unwrap();
    Some(outcome(helm.args(arguments).args(["deploy/helm/doorward", "--values"]).arg(file.path())))
}

fn render(values: Value) -> Option<Vec<Value>> {
    Some(serde_saphyr::from_multiple(&helm(&["template"], values)?.unwrap()).unwrap())
}

fn find<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or_else(|| panic!("there is no {kind}"))
}

/// The ConfigMap's files in a folder.
fn mount(objects: &[Value]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, content) in find(objects, "ConfigMap")["data"].as_object().unwrap() {
        std::fs::write(folder.path().join(name), content.as_str().unwrap()).unwrap();
    }
    folder
}
