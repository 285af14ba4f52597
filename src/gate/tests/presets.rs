//! The other ways in which each application does what a rule names.

use super::*;

fn all_are(preset: &str, rule: &str, expected: &str, requests: &[&str]) {
    let site = TestSite::with(rule, &format!("presets = ['{preset}']"));
    for request in requests {
        let (method, target) = request.split_once(' ').unwrap();
        assert_eq!(site.verdict(Sending::new(method, target)), expected, "{rule}: {request}");
    }
}

#[test]
fn woocommerce_has_many_ways_to_a_cart_and_an_order() {
    let denied = |selector, requests| {
        all_are("woocommerce", &format!("deny submit_form {selector}"), "submit_form", requests);
    };
    denied(
        "form.checkout",
        &[
            "POST /wp-json/batch/v1",
            "POST /?rest_route=/batch/v1",
            "POST /?wc-ajax=check%2500out",
            "POST /?wc-ajax=check%3Cb%3Eout",
            "POST /shop/wp-json/wc/agentic/v1/checkout_sessions/7/complete",
        ],
    );
    denied(
        "form.cart",
        &["GET /checkout-link?products=1", "GET /?checkout-link=true&products=1", "GET /cart/?order_again=4"],
    );
    denied(
        ".woocommerce-cart-form",
        &[
            "DELETE /wp-json/wc/store/v1/cart/items",
            "GET /checkout-link/?products=1",
            "GET /cart/?undo_item=a",
        ],
    );
    denied(
        "form.checkout_coupon",
        &["GET /checkout-link?products=1&coupon=a", "DELETE /wp-json/wc/store/v1/cart/coupons/a"],
    );
    let harmless =
        ["GET /checkout/", "GET /wp-json/wc/store/v1/cart/items", "POST /?wc-ajax=get_cart_totals"];
    all_are("woocommerce", "deny submit_form form", "ok", &harmless);
}

#[test]
fn mediawiki_exports_under_any_name_and_through_its_editors() {
    all_are(
        "mediawiki",
        "deny read_content .secret",
        "read_content",
        &[
            "GET /index.php?title=Special:Export/A",
            "GET /w/index.php?title=spezial:exportieren/A",
            "GET /wiki/Sp%C3%A9cial:Exporter/A",
            "GET /index.php/%E7%89%B9%E6%AE%8A:%E5%AF%BC%E5%87%BA%E9%A1%B5%E9%9D%A2/A",
            "GET /index.php?title=Toiminnot:Vie+sivuja/A",
            "GET /api.php?action=visualeditor&paction=wikitext&page=A",
            "GET /index.php?title=A&action=editredlink",
            "GET /index.php?title=Special:ComparePages&page1=A&page2=B",
            "GET /index.php?title=Special:ExpandTemplates&wpInput=%7B%7B:A%7D%7D",
            "GET /rest.php/localhost/v3/page/html/A",
        ],
    );
    all_are(
        "mediawiki",
        "deny read_content .secret",
        "ok",
        &["GET /wiki/Export", "GET /index.php?title=Special:Random"],
    );
}

#[test]
fn gitea_has_an_archive_under_five_names() {
    let archives = ["archive/main.zip", "zipball/main", "tarball/main", "bundle/main"];
    let requests = archives.map(|archive| format!("GET /api/v1/repos/o/r/{archive}"));
    let requests: Vec<_> = requests.iter().map(String::as_str).chain(["GET /o/r/archive/main.zip"]).collect();
    all_are("gitea", "deny download_file .archive-link", "download_file", &requests);
    all_are(
        "gitea",
        "deny read_content .markup",
        "read_content",
        &["GET /o/r/commit/ab12.patch", "GET /o/r/pulls/1.diff"],
    );
    all_are(
        "gitea",
        "deny submit_form #comment-form",
        "submit_form",
        &["PATCH /api/v1/repos/o/r/issues/comments/1"],
    );
}
