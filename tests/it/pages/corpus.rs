//! Real pages under the format's own example policies.

use super::*;

const LINK: &str = "<link rel=\"agent-permissions\" href=\"/p\">";

fn without_tags(copy: &str) -> String {
    let mut parts = copy.split(" data-agent-");
    let first = parts.next().unwrap();
    parts.fold(first.to_owned(), |page, part| page + part.splitn(3, '"').nth(2).unwrap())
}

#[test]
fn real_pages_gain_tags_and_a_link_and_nothing_else_at_any_split() {
    for (example, root_tags) in [
        ("spec-example.json", " data-agent-allow=\"read_content\">"),
        ("article-example.json", " data-agent-allow=\"read_content\" data-agent-deny=\"execute_script\">"),
    ] {
        let Some(path) = corpus(&format!("formats/agent-permissions/{example}")) else { return };
        let rewriter = rewriter_for(&std::fs::read_to_string(path).unwrap(), LINK);
        for (name, page) in real_pages() {
            let copy = text(rewrite(&rewriter, &RewriteOptions::html(), &page).unwrap());
            assert_eq!((copy.matches(root_tags).count(), copy.matches(LINK).count()), (1, 1), "{name}");
            assert!(without_tags(&copy).replace(LINK, "") == page, "{name} was changed");
            for size in [if page.len() < 70_000 { 1 } else { 1021 }, 16_384] {
                let streamed = stream(&rewriter, &RewriteOptions::html(), page.as_bytes(), size).unwrap();
                assert!(streamed == copy.as_bytes(), "{name} differs at chunk size {size}");
            }
        }
    }
}
