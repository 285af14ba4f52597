//! Input: a request target. However a denied path is spelled, it is denied.
#![no_main]

use std::sync::LazyLock;

use doorward::action::Target;
use doorward::gate::Body;
use doorward_fuzz::{HOST, Site, head, lines};
use url::Url;

static SITE: LazyLock<Site> = LazyLock::new(|| {
    let denied = [("follow_link", "a[href^='/account']"), ("follow_link", ".private")];
    Site::new(&denied, "<p class=private><a href='/reports/q1'>Figures</a>")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [target, _] = lines(input);
    let (Some(head), Ok(text)) = (head("GET", target, &[]), str::from_utf8(target)) else { return };

    let normal = Target::new(text).normal_path().to_owned();
    assert!(normal.starts_with('/') && !normal.contains("//"), "{normal}");
    assert!(normal.split('/').all(|segment| segment != "." && segment != ".."), "{normal}");

    // An independent reading: the URL Standard's.
    let Ok(url) = Url::parse(&format!("https://{HOST}{text}")) else { return };
    let denied = url.path().starts_with("/account") || url.path() == "/reports/q1" && url.query().is_none();
    let allowed = SITE.allows(&head, Body::Absent);
    assert!(!(denied && allowed), "{text} leads to {url}");

    let plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'/');
    let unrelated = !["account", "reports"].iter().any(|word| text.to_ascii_lowercase().contains(word));
    assert!(allowed || !(plain && unrelated), "{text} is refused for nothing");
});
