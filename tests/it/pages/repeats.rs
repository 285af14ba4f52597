//! Withheld text that a page carries a second time is masked, and the data around it keeps working.

use doorward::data::letters;
use doorward::page::RewriteOptions;
use serde_json::json;

use super::*;
use crate::support::{allow, deny};

/// The copy of a body, which is the same whole and streamed.
fn paywalled(body: &str) -> String {
    let rules = [deny("read_content", ".paywall")];
    let streamed = stream(&rewriter(&rules), &RewriteOptions::html(), page(body).as_bytes(), 5).unwrap();
    assert_eq!(text(streamed), copy(&rules, &page(body)));
    body_copy(&rules, body).replace(" data-agent-deny=\"read_content\"", "")
}

/// What becomes of a script on a page that withholds `markup`. It keeps its length.
fn script_beside(markup: &str, script: &str) -> String {
    let copy = paywalled(&format!("<script>{script}</script><div class=paywall>{markup}</div>"));
    let masked = copy.strip_prefix("<script>").unwrap().split_once("</script>").unwrap().0;
    assert_eq!(masked.len(), script.len(), "{masked}");
    masked.to_owned()
}

/// `_` for each run of several spaces.
fn squeezed(text: &str) -> String {
    let parts: Vec<_> = text.split("  ").map(str::trim).filter(|part| !part.is_empty()).collect();
    parts.join("_")
}

#[test]
fn a_repeat_is_masked_however_it_is_escaped() {
    let escaped = |escape: fn(char) -> String| SECRET.chars().map(escape).collect::<String>();
    let markup = SECRET.replace('é', "&eacute;").replace(" kept ", "\n  kept ");
    for repeated in [
        SECRET.to_owned(),
        SECRET.to_uppercase(),
        SECRET.replace('\'', "\\'").replace('é', "\\xe9").replace(' ', "\\n"),
        SECRET.replace('\'', "\\u0026#39;").replace('é', "&amp;eacute;").replace(' ', "&nbsp;"),
        escaped(|letter| format!("\\u{:04x}", letter as u32)),
        escaped(|letter| format!("\\\\u{:04X}", letter as u32)),
        escaped(|letter| format!("\\u{{{:x}}}", letter as u32)),
        SECRET.bytes().map(|byte| format!("%{byte:02X}")).collect(),
    ] {
        let masked = script_beside(&markup, &format!("start('the menu', \"{repeated}\", next)"));
        assert_eq!(letters(&masked), "startthemenunext", "{masked}");
    }
    assert_eq!(squeezed(&script_beside(SECRET, &format!("f(\"{SECRET}\")"))), "f(\"_.\")");
    assert!(!script_beside(SECRET, &format!("f(\"{}\")", &SECRET[14..58])).contains("kept under the"));
    assert_eq!(squeezed(&script_beside("金庫の番号は砂糖の後ろ", "f('金庫の番号は砂糖の後ろ')")), "f('_')");
    assert_eq!(script_beside("Read more", "f('Read more')"), "f('Read more')");
}

#[test]
fn json_stays_json_and_its_strings_keep_their_length_in_bytes() {
    let markup = "Le café coûte <b>4711</b> € 🙂 𝒳 au comptoir, et 金庫 pas un centime de plus";
    let parts = r#"["Le caf\u00e9 co\u00fbte ",4711," € \ud83d\ude42 \ud835\udcb3 au comptoir, et \u91d1庫 pas un centime de plus"]"#;
    let masked = script_beside(markup, parts);
    let lengths = |json: &str| {
        let parts: Vec<Value> = serde_json::from_str(json).unwrap();
        parts.iter().map(|part| part.as_str().map(str::len)).collect::<Vec<_>>()
    };
    assert_eq!((letters(&masked), lengths(&masked)), ("0".to_owned(), lengths(parts)));
}

#[test]
fn text_that_inline_tags_break_up_is_found_as_one() {
    let by_word: String = SECRET.split(' ').map(|word| format!("<span>{word}</span> ")).collect();
    for (markup, plain) in [
        (&*by_word, SECRET),
        ("Code word: <b>marzipan</b>", "Code word: marzipan"),
        ("Dear <!-- -->Annabel<!-- -->,<br>it is <a href=/a>4711</a>", "Dear Annabel,\\nit is 4711"),
    ] {
        assert_eq!(letters(&script_beside(markup, &format!("f('{plain}')"))), "f");
    }
}

#[test]
fn short_texts_beside_a_repeat_go_with_it() {
    let markup = format!("<h2>Step 1</h2><p>{SECRET} <em>em</em> <b>4711</b></p><ul><li>Left<li>$9.50</ul>");
    for (data, left) in [
        (
            format!(r#"{{"html":"<h2>Step 1<\/h2><p>{SECRET} <em>em<\/em> <b>4711<\/b>","Left":"left"}}"#),
            r#"{"html":"<h2>_<\/h2><p>_. <em>_<\/em> <b>_<\/b>","Left":"left"}"#,
        ),
        (
            format!(r#"["{SECRET}",["$","em",null,{{"children":"em"}}],"Left","$$9.50","$4711"]"#),
            r#"["_.",["$","em",null,{"children":"_"}],"_","$$_","$4711"]"#,
        ),
        (format!(r#""Step 1\n{SECRET} **4711** [Left](/left)""#), r#""_\n_. **_** [_](/left)""#),
    ] {
        assert_eq!(squeezed(&script_beside(&markup, &data)), left);
    }
    let far = format!("['{SECRET}', '{}', 'Left']", "filler ".repeat(100));
    assert!(script_beside(&markup, &far).ends_with("'Left']"));
}

#[test]
fn code_with_the_same_letters_is_left_alone() {
    let withheld = format!("<h2>Related articles</h2><p>Advertisement</p><h3>{SECRET}</h3>");
    let slug = SECRET.replace([' ', '\'', ','], "-").replace('é', "e");
    let code = format!(
        "relatedArticles(advertisementSlot, new Advertisement(), {{related, articles}}, 'advertisement'); \
         related_articles = {{\"Advertisement\": 'related-articles', url: '/news/{slug}'}}"
    );
    assert_eq!(script_beside(&withheld, &code), code);
    for (repeat, left) in
        [("Advertisement", "_"), ("related articles", "_"), ("NewsRelated articlesMore", "News_More")]
    {
        assert_eq!(squeezed(&script_beside(&withheld, &format!("f('{repeat}')"))), format!("f('{left}')"));
    }
}

#[test]
fn what_the_page_also_shows_stays_in_its_data() {
    let teaser = "Everyone may read how this story begins, up to here.";
    let data =
        json!({ "menu": ["Home", "Documentation"], "teaser": teaser, "body": SECRET, "legal": "Imprint" });
    let copy = paywalled(&format!(
        "<nav><a>Home</a><a>Documentation</a></nav><p>{teaser}</p><script type=application/json>{data}</script>\
         <footer class=paywall><p>Home<p>Documentation<p>Imprint<p>{teaser}<p>{SECRET}</footer>"
    ));
    let left = format!(r#"{{"menu":["Home","Documentation"],"teaser":"{teaser}","body":"_.","legal":"_"}}"#);
    assert!(squeezed(&copy).contains(&left), "{copy}");
}

#[test]
fn nothing_that_a_browser_hides_repeats_a_passage() {
    for (hidden, left) in [
        ("<!-- was: Code word: marzipan -->", "<!-- was:_-->"),
        (
            "<template><p>Code word: marzipan</p><p>Another sentence</p></template>",
            "<template><p>_</p><p>Another sentence</p></template>",
        ),
        (
            "<i data-x='code word marzipan' data-y='something other'></i>",
            "<i data-x='_' data-y='something other'></i>",
        ),
        ("<i\nDATA-X = code%20word%20marzipan></i>", "<i></i>"),
        ("<iframe srcdoc='<b>Code word: marzipan'></iframe>", "<iframe srcdoc='<b>_'></iframe>"),
        ("<meta property=og:title content='Code word: marzipan'>", "<meta property=og:title content='_'>"),
        (
            "<div data-page=\"{&quot;body&quot;:&quot;Code word: marzipan&quot;}\"></div>",
            "<div data-page=\"{&quot;body&quot;:&quot;_&quot;}\"></div>",
        ),
    ] {
        let around =
            |text| format!("{hidden}<p class=paywall>{text}<!-- Code word: marzipan --></p>{hidden}");
        assert_eq!(
            squeezed(&paywalled(&around("Code word: marzipan"))),
            format!("{left}<p class=paywall></p>{left}")
        );
        assert_eq!(paywalled(&around("Something else")), format!("{hidden}<p class=paywall></p>{hidden}"));
    }
}

#[test]
fn what_a_served_element_needs_stays_though_it_repeats_a_passage() {
    let needed = "<a title='United Kingdom' data-url=/United%20Kingdom></a><input type=radio value='United Kingdom'>\
        <meta name=robots content='United Kingdom'>";
    assert_eq!(
        paywalled(&format!("{needed}<p class=paywall>United Kingdom</p>")),
        format!("{needed}<p class=paywall></p>")
    );
}

#[test]
fn a_page_in_another_charset_is_masked_in_that_charset() {
    let rewriter = rewriter(&[deny("read_content", ".paywall")]);
    // In Shift_JIS, the second byte of 表 is a backslash.
    for (charset, secret) in
        [(encoding_rs::SHIFT_JIS, "金庫の番号は表の砂糖の後ろ"), (encoding_rs::WINDOWS_1252, SECRET)]
    {
        let kept = if charset == encoding_rs::SHIFT_JIS { "表示" } else { "Größe" };
        let original = page(&format!("<script>f('{kept}', '{secret}')</script><p class=paywall>{secret}"));
        let content_type = &format!("text/html; charset={}", charset.name());
        let options = RewriteOptions { content_type, ..RewriteOptions::html() };
        let copy = rewrite(&rewriter, &options, charset.encode(&original).0).unwrap();
        let copy = squeezed(&charset.decode(&copy).0).replace("_.", "_");
        assert!(copy.contains(&format!("f('{kept}', '_')")), "{copy}");
    }
}

#[test]
fn an_article_body_goes_if_its_selector_names_what_is_withheld() {
    let left = |rule: &str, named: Value| {
        let article = json!({ "headline": "Open", "articleBody": "Not \"in\" the page", "hasPart": [{ "cssSelector": named }] });
        body_copy(
            &[deny("read_content", rule)],
            &format!("<script type=application/ld+json>{article}</script>"),
        )
    };
    for (rule, named) in
        [(".paywall", json!(".paywall")), ("article div.paywall", json!([".intro", ".paywall"]))]
    {
        assert!(squeezed(&left(rule, named)).contains(r#"{"headline":"Open","articleBody":"_","hasPart""#));
    }
    assert!(left(".comments", json!(".paywall")).contains("the page"));
}

/// As Next.js writes a payload into a page, in pieces of `size` bytes.
fn inline_payload(payload: &str, size: usize) -> String {
    let piece = |piece| {
        format!("<script>self.__next_f.push({})</script>", json!([1, str::from_utf8(piece).unwrap()]))
    };
    payload.as_bytes().chunks(size).map(piece).collect()
}

fn payload_in(copy: &str) -> String {
    let pieces =
        copy.split("self.__next_f.push(").skip(1).map(|rest| rest.split_once(")</script>").unwrap().0);
    pieces.map(|piece| serde_json::from_str::<(u8, String)>(piece).unwrap().1).collect()
}

#[test]
fn reacts_payload_is_masked_wherever_its_scripts_cut_it() {
    let secret = SECRET.replace('é', "e");
    let payload = format!(
        "1:I[7,[],\"Article\"]\n2:T{:x},{secret}0:[\"$\",\"$L1\",null,{{\"body\":\"$2\"}}]\n",
        secret.len()
    );
    let masked = payload.replace(&secret[..secret.len() - 1], &" ".repeat(secret.len() - 1));
    for size in [7, 40, 1000] {
        let copy = paywalled(&format!("<p class=paywall>{secret}</p>{}", inline_payload(&payload, size)));
        assert_eq!(payload_in(&copy), masked);
    }
}

#[test]
fn the_rules_apply_to_elements_that_only_reacts_payload_has() {
    let payload = r#"3:T6,"Long"4:["$","b",null,{"children":[4711,"Tab\n\"2\"","$3","$undefined"]}]
0:["$","$L1",null,{"tab":["$","div",null,{"className":"wide paywall","children":["$L4",["$","a",null,{"href":"/a","className":"free","children":"Open"}]]}],"children":"Shown"}]
"#;
    let rules = [deny("read_content", ".paywall"), allow("read_content", ".paywall .free")];
    let masked = payload
        .replace("Long", "    ")
        .replace("4711", "0   ")
        .replace("Tab", "   ")
        .replace(r#""2\"#, r#"" \"#);
    assert_eq!(payload_in(&copy(&rules, &page(&inline_payload(payload, 50)))), masked);
}

#[test]
fn what_react_sends_late_is_withheld_with_its_placeholder() {
    let with = |id: &str| {
        paywalled(&format!(
            "<div class=paywall><!--$?--><template id=\"{id}\"></template>Loading<!--/$--></div><template id=B:1></template>\
             <div hidden id=S:0><p>{SECRET}</p><template id=P:2></template></div><div hidden id=S:1>Free</div>\
             <table hidden><tbody id=S:2><tr><td>Nested</table><script>self.__next_f.push([1,\"{SECRET}\"])</script>"
        ))
    };
    let shown = |copy: String| ["vault", "Nested", "Free", "<!--$?-->"].map(|word| copy.contains(word));
    assert_eq!(shown(with("B:0")), [false, false, true, true]);
    assert_eq!(shown(with("B:7")), [true, true, true, true]);
}
