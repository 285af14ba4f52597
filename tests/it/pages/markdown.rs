//! Pages as Markdown.

use doorward::data::letters;
use doorward::page::{Document, PageFormat};
use serde_json::json;

use super::*;
use crate::support::{allow, deny};

fn markdown(policy: &Value, page: &str) -> String {
    let options = RewriteOptions { format: PageFormat::Markdown, ..RewriteOptions::html() };
    text(rewrite(&rewriter_for(&policy.to_string(), ""), &options, page).unwrap())
}

#[test]
fn structure_survives_and_the_policy_holds() {
    let mut policy =
        policy(&[deny("read_content", ".x"), deny("follow_link", "nav"), allow("follow_link", "a.ok")]);
    policy["api"] = json!([{ "type": "openapi", "endpoint": "/api.json", "description": "Orders" }]);
    policy["action_guidelines"] = json!([{ "directive": "MUST", "description": "Be kind" }]);
    let page = format!(
        "<title>A \"title\":\n two &amp; three</title><style>a{{}}</style><h2>Head</h2><p class=x>{SECRET}</p>\
         <nav><a href=/no>Closed</a> <a class=ok href=/yes>Open</a></nav><ul><li>One<li><b>Two</b></ul>\
         <table><tr><th>K<th>V<tr><td>a<td>1</table><pre><code class=language-rust>let a = 1;</code></pre>\
         <img src='data:image/png;base64,AAAA'><script>boot()</script>"
    );
    assert_eq!(
        markdown(&policy, &page),
        "---\ntitle: \"A \\\"title\\\": two & three\"\npermissions: \"/.well-known/agent-permissions.json\"\n\
         guidelines: \"see action_guidelines in /.well-known/agent-permissions.json\"\napi: \"/api.json (openapi)\"\n\
         ---\n\n## Head\n\nClosed [Open](/yes)\n\n- One\n- **Two**\n\n| K | V |\n| - | - |\n| a | 1 |\n\n\
         ```rust\nlet a = 1;\n```\n"
    );
}

#[test]
fn denied_metadata_is_not_in_the_front_matter() {
    let page = "<title>Title</title><meta name=description content=About>Text";
    assert!(markdown(&policy(&[]), page).contains("title: \"Title\"\ndescription: \"About\"\n"));
    let copy = markdown(&policy(&[deny("read_metadata", "*")]), page);
    assert!(!copy.contains("Title") && !copy.contains("About") && copy.contains("Text"), "{copy}");
}

#[test]
fn a_shadow_root_is_shown_and_a_template_is_not() {
    let page = "<x-a><template shadowrootmode=open><h2>Shadow</h2><p class=x>Gone</p></template>Light</x-a>\
        <template><x-b><template shadowrootmode=open>Unused</template>Unused</x-b></template>";
    let copy = markdown(&policy(&[deny("read_content", ".x")]), page);
    assert!(copy.ends_with("---\n\n## Shadow\n\nLight\n"), "{copy}");
}

#[test]
fn the_deepest_page_that_is_converted_fits_a_small_stack() {
    for nest in ["<blockquote>", "<ul><li>", "<table><tr><td>", "<b><a href=/a><object>"] {
        let convert = move |depth| {
            let options = RewriteOptions { format: PageFormat::Markdown, ..RewriteOptions::html() };
            rewrite(&rewriter(&[]), &options, format!("{}end", nest.repeat(depth)))
        };
        let deepest = std::thread::Builder::new()
            .stack_size(2 << 20)
            .spawn(move || (1..).step_by(3).map(convert).find_map(Result::err));
        assert!(matches!(deepest.unwrap().join().unwrap(), Some(PageError::NoMarkdown)));
    }
}

#[test]
fn real_pages_keep_their_visible_text() {
    for (name, page) in real_pages() {
        let copy = markdown(&policy(&[]), &page);
        assert!(copy.len() < page.len(), "{name}");
        let (copy, document) = (letters(&copy), Document::parse(&page));
        let unseen = ["head", "iframe", "noscript", "script", "style", "template", "title"];
        for element in document.elements() {
            let hidden = [element].into_iter().chain(element.ancestors()).any(|e| unseen.contains(&e.name()));
            for text in element.own_text().filter(|text| !hidden && !text.contains(['\\', '%'])) {
                assert!(copy.contains(&letters(&text)), "{name} lost {text:?}");
            }
        }
    }
}
