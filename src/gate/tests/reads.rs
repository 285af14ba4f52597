use http::{HeaderMap, StatusCode};

use super::*;
use crate::diagnostic::Source;
use crate::discovery::{Cors, Discovery};
use crate::policy::Api;

impl TestSite {
    /// The verdict on a GET, then on a response with these headers.
    fn fetch(&self, target: &str, content_type: &str, disposition: &str) -> [&'static str; 2] {
        let sent = Sending::new("GET", target);
        let verdict = self.judge(&sent);
        let Ok(pass) = &verdict else { return [word(&verdict), "-"] };
        let mut headers = HeaderMap::new();
        headers.insert("content-type", content_type.parse().unwrap());
        headers.insert("content-disposition", disposition.parse().unwrap());
        let settled =
            self.gate.judge_response(&sent.request(), pass, StatusCode::OK, &headers, &self.learned, noon());
        let second = match settled {
            Ok(Settlement::Keep) => "keep",
            Ok(Settlement::Refund) => "refund",
            Ok(Settlement::Due(due)) => word(&Ok(*due)),
            Err(refusal) => word(&Err(refusal)),
        };
        [word(&verdict), second]
    }
}

#[test]
fn a_page_is_refused_only_if_no_rule_could_allow_any_of_it() {
    for (rules, expected) in [
        ("strict", "read_content"),
        ("deny read_content *", "read_content"),
        ("deny read_content body", "read_content"),
        ("deny read_content *; allow all article", "read_content"),
        ("deny read_content *; allow read_content article", "ok"),
        ("strict; allow all article", "ok"),
        ("strict; allow read_metadata *", "ok"),
        ("deny read_content .paywall", "ok"),
        ("limit read_content html", "limited"),
        ("limit read_content .metered", "ok"),
    ] {
        assert_eq!(TestSite::new(rules).get("/x"), expected, "{rules}");
        assert_eq!(TestSite::new(rules).verdict(Sending::new("HEAD", "/x")), expected, "{rules}");
    }
    let site = TestSite::new("deny read_content *; allow read_content article");
    assert_eq!(site.fetch("/x", "text/html", ""), ["ok", "keep"]);
    // Whatever passes here must be a page to the rewriter too.
    assert_eq!(site.fetch("/x", "text/html mangled", ""), ["ok", "keep"]);
    assert_eq!(site.fetch("/x", "text/htmlish", ""), ["ok", "read_content"]);
    assert_eq!(site.fetch("/x.json", "application/json", ""), ["ok", "read_content"]);
}

#[test]
fn assets_are_free_unless_a_deny_singles_them_out() {
    let site = TestSite::new("limit read_content *");
    assert_eq!(site.fetch("/a.CSS?v=1", "text/css; charset=utf-8", ""), ["ok", "keep"]);
    assert_eq!(site.fetch("/a.woff2", "application/octet-stream", ""), ["ok", "keep"]);
    assert_eq!(site.fetch("/article/a.css", "text/html", ""), ["ok", "limited"]);
    assert_eq!(site.fetch("/thumbnail?id=1", "image/webp", ""), ["limited", "refund"]);
    assert_eq!(site.fetch("/article;a.css", "text/html", ""), ["limited", "keep"]);

    let site = TestSite::new("strict; deny follow_link a[href^='/private/']");
    assert_eq!(site.follow("/logo.png"), "ok");
    assert_eq!(site.fetch("/logo.png", "text/html", ""), ["ok", "read_content"]);
    assert_eq!(site.get("/private/logo.png"), "follow_link");
}

#[test]
fn any_attachment_is_a_download() {
    let site = TestSite::new("deny download_file *; allow download_file .free")
        .showing("<a class=free href=/f>f</a>");
    assert_eq!(site.fetch("/export", "text/csv", "Attachment; filename=a.csv"), ["ok", "download_file"]);
    assert_eq!(site.fetch("/a.png", "image/png", "attachment"), ["ok", "download_file"]);
    assert_eq!(site.fetch("/export", "text/csv", "inline; filename=attachment"), ["ok", "keep"]);
    assert_eq!(site.fetch("/f", "text/csv", "attachment"), ["ok", "keep"]);

    assert_eq!(
        TestSite::new("limit download_file *").fetch("/x", "text/csv", "attachment"),
        ["ok", "limited"]
    );
    assert_eq!(TestSite::new("limit all *").fetch("/x", "text/csv", "attachment"), ["limited", "keep"]);
}

#[test]
fn a_prefetch_is_declined_under_a_limit() {
    let prefetch = |target| Sending::new("GET", target).header("sec-purpose", "prefetch;prerender");
    for rule in ["limit read_content *", "limit follow_link *"] {
        let site = TestSite::new(rule);
        assert_eq!(
            (site.verdict(prefetch("/x")), site.verdict(prefetch("/x.js"))),
            ("prefetch_declined", "ok")
        );
    }
    assert_eq!(TestSite::new("limit submit_form *").verdict(prefetch("/x")), "ok");
}

#[test]
fn a_narrow_read_rule_is_charged_or_withheld() {
    let site =
        TestSite::new("limit read_content *; limit read_content .a; confirm all .b; nights read_content .c");
    let rules: Vec<_> = site.gate.policy().rules().map(|(id, _)| id).collect();
    assert_eq!(site.gate.narrow_read_rules(), &rules[1..]);
    let narrow = site.gate.narrow_reads(&rules, noon());
    assert_eq!((&*narrow.charge, &*narrow.withhold), (&rules[1..2], &rules[2..]));
}

#[test]
fn open_requests_are_exactly_those_named() {
    let mut policy = Arc::into_inner(policy("strict")).unwrap();
    let api =
        |url: &str| Api { kind: "mcp".into(), endpoint: url.into(), description: String::new(), docs: None };
    policy.api = ["https://shop.example/mcp", "https://other.example/rpc", "/a2a?v=1"].map(api).into();
    let config =
        "hosts = ['shop.example']\nopen = ['/api']\nroute = [{ path = '/api/buy', element = '<button>' }]";
    let site = TestSite::of(Arc::new(policy), config, Resources::default());
    let is_open = |sent: Sending| site.judge(&sent).is_ok_and(|pass| pass.ungoverned);

    for target in
        ["/robots.txt", "/.well-known/agent-permissions.json", "/llms.txt", "/mcp", "/a2a?v=1", "/api/x"]
    {
        assert!(is_open(Sending::new("GET", target)), "{target}");
    }
    for target in
        ["/robots.txt?p=1", "/mcp/x", "/mcp?x", "/rpc", "/apiary", "/api/../x", "/api/..%2Fx", "/api/buy"]
    {
        assert!(site.judge(&Sending::new("GET", target)).is_err(), "{target}");
    }
    assert!(is_open(Sending::json("/mcp", "{}")) && !is_open(Sending::json("/robots.txt", "{}")));
    let options = || Sending::new("OPTIONS", "/api/buy").header("origin", "https://a.example");
    assert!(is_open(options().header("access-control-request-method", "POST")) && !is_open(options()));
}

#[test]
fn agenticweb_permissions_hold_by_path_prefix() {
    let text = "---\nagenticweb: \"1\"\ndescription: A shop\nlinks:\n\
        - { name: a, url: 'https://shop.example/secret', permissions: { read: false } }\n\
        - { name: b, url: 'https://shop.example/blog', permissions: { train: false, execute: false } }\n\
        capabilities:\n\
        - { kind: commerce, id: c, description: Pay, url: 'https://shop.example/api/pay', requires_user_confirmation: true }\n\
        ---\n";
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("agenticweb.md"), text).unwrap();
    let discovery =
        Discovery::load(&Source::new("policy", "{}"), Some(folder.path()), &[HOST], Cors::default());
    let site = TestSite::of(policy(""), "open = ['/api/']", discovery.unwrap().resources);
    assert_eq!((site.get("/x/../%73ecret/a.png"), site.get("/secretary")), ("read_content", "ok"));
    assert_eq!((site.get("/blog/1"), site.post("/blog/1", "")), ("ok", "submit_form"));
    assert_eq!((site.get("/api/pay"), site.post("/api/pay", "n=1")), ("ok", "approval"));

    let crawler = Agent { category: Category::TrainingCrawler, ..agent() };
    assert!(
        site.gate.judge(&Sending::new("GET", "/blog/1").request(), &crawler, &site.learned, noon()).is_err()
    );
}
