use serde_json::{Value, json};

use super::*;

fn posted(body: Value) -> Graphql {
    Graphql::of(Body::Whole(body.to_string().as_bytes()).fields(&Default::default()).unwrap().iter())
}

fn selects(pattern: &str, query: &str) -> bool {
    FieldPattern::parse(pattern).unwrap().is_in(&posted(json!({ "query": query })))
}

#[test]
fn a_field_is_found_however_it_is_written() {
    for query in [
        "mutation { checkout }",
        "# query\n, mutation Look($a: Int) { like, look: checkout(card: $a) @include(if: true) { id } }",
        "mutation { ...A } fragment A on Mutation { ... on Mutation { ...B } } fragment B on Mutation { checkout }",
        "query One { a } mutation Two { checkout }",
    ] {
        assert!(selects("mutation checkout", query) && selects("mutation *", query), "{query}");
    }
    for query in [
        "{ checkout }",
        "mutation checkout { like }",
        "mutation { checkout: like }",
        "mutation { a { checkout } }",
    ] {
        assert!(!selects("mutation checkout", query), "{query}");
    }
    assert!(selects("query post.body", "mutation { like { post { text: body } } }"));
    assert!(!selects("query post.body", "{ post { comment { body } } }"));
}

#[test]
fn only_a_request_that_is_plainly_a_query_is_a_read() {
    let hash = "5aa5ac8a2bb0ed1c0b4f8f4ef0e5e2b8ac2ac4f4a2b5f4f4b5e5b8c2ac4f4a2b";
    let own_hash: String =
        digest(&SHA256, b"{a}").as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    let persisted = |hash: &str| json!({ "persistedQuery": { "version": 1, "sha256Hash": hash } });
    for body in [
        json!({ "query": "{a}", "variables": { "id": 1, "query": "mutation{b}" }, "operationName": null }),
        json!([{ "query": "{a}" }, { "query": "subscription { b }" }]),
        json!({ "query": "{a}", "extensions": persisted(&own_hash) }),
    ] {
        assert!(posted(body.clone()).is_read(), "{body}");
    }
    let bomb: String = (0..40).map(|n| format!("fragment F{n} on T {{ ...F{0} ...F{0} }}", n + 1)).collect();
    for body in [
        json!([{ "query": "{a}" }, { "query": "mutation { b }" }]),
        json!([{ "query": "{a}" }, { "extensions": persisted(hash) }]),
        json!({ "query": "{a}", "documentId": "checkout" }),
        json!({ "query": "{a}", "card": "4242" }),
        json!({ "query": "brass lantern" }),
        json!({ "query": "{ ...A } fragment A on T { ...A }" }),
        json!({ "query": format!("{{ ...F0 }} {bomb} fragment F40 on T {{ a }}") }),
        json!({ "query": "{a".repeat(5000) + &"}".repeat(5000) }),
        json!({}),
    ] {
        assert!(!posted(body.clone()).is_read(), "{body}");
    }
}

#[test]
fn a_query_string_and_an_upload_are_read_too() {
    let sent = |encoded: &str| Graphql::of(Field::parse_all(encoded.as_bytes()).collect::<Vec<_>>().iter());
    for encoded in ["query=mutation%7Bbuy%7D", r#"operations={"query":"mutation{buy}"}&map={}"#] {
        assert_eq!(sent(encoded).mutations().collect::<Vec<_>>(), ["buy"]);
    }
    assert!(sent(r#"extensions={"persistedQuery":{"sha256Hash":"ab"}}"#).has_bare_hash);
}

#[test]
fn the_json_within_fields_shares_one_limit() {
    let part = json!({ "variables": vec![0; 6000] }).to_string();
    assert!(posted(json!({ "query": "{ a }", "extensions": [part] })).is_read());
    assert!(posted(json!({ "query": "{ a }", "extensions": [part, part] })).is_opaque);
}
