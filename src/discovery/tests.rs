use super::{DiscoveryDocument, DiscoveryFile, Resources};

/// The resources of a file with these links, each with its permissions.
pub fn resources(hosts: &[&str], links: &[(&str, &str)]) -> Resources {
    let link = |(url, permissions): &(&str, &str)| {
        format!("- {{name: n, url: '{url}', permissions: {{{permissions}}}}}\n")
    };
    let text = format!(
        "---\nagenticweb: '1'\ndescription: d\nlinks:\n{}---\n",
        links.iter().map(link).collect::<String>()
    );
    let mut found = Vec::new();
    match DiscoveryDocument::check(DiscoveryFile::Agenticweb, &text, &mut found) {
        Some(DiscoveryDocument::Agenticweb(file)) => Resources::new(&file, hosts),
        _ => panic!("{found:?}"),
    }
}

#[test]
fn the_longest_prefix_of_whole_segments_decides() {
    let resources = resources(
        &["shop.example"],
        &[
            ("https://www.shop.example/caf%C3%A9/", "read: false"),
            ("https://shop.example/caf%C3%A9/menu", ""),
        ],
    );
    let refused = |path| resources.at("10.0.0.1", path, "").map(|resource| resource.read_refused);
    let found = ["/café", "/café/", "/café/a/b", "/café/menu/1", "/cafés", "/", ""].map(refused);
    assert_eq!(found, [Some(true), Some(true), Some(true), Some(false), None, None, None]);
}

#[test]
fn another_hosts_entry_holds_only_for_requests_that_name_it() {
    let resources = resources(&[], &[("https://partner.example/", "read: false")]);
    assert!(resources.at("shop.example", "/a", "").is_none());
    assert!(resources.at("Partner.example", "/a", "").is_some());
}

#[test]
fn a_url_with_a_query_names_one_page() {
    let resources = resources(&["shop.example"], &[("https://shop.example/?page_id=3", "read: false")]);
    let found = [("/", "a=1&page_id=%33"), ("/", "page_id=4"), ("/a", "page_id=3")];
    assert_eq!(found.map(|(path, query)| resources.at("", path, query).is_some()), [true, false, false]);
}

#[test]
fn defaults_are_stated_but_refuse_nothing_and_the_stricter_of_two_entries_holds() {
    let url = "https://shop.example/a";
    let resources =
        resources(&["shop.example"], &[(url, "summarize: false, cache: true"), (url, "cache: false")]);
    let resource = resources.at("", "/a", "").unwrap();
    assert!(resource.no_store && !resource.training_refused && !resource.writes_refused);
    assert_eq!(resource.content_usage, "train-ai=n, search=y, ai-use=n");
    assert_eq!(resource.content_signal, "ai-train=no, search=yes, ai-input=no");
}

#[test]
fn faults_point_at_whole_characters() {
    for text in ["---\né: 1\n---\n", "---\na: [\n}é\n---\n", "---\na: 'b'é\n---\n"] {
        let mut found = Vec::new();
        assert!(DiscoveryDocument::check(DiscoveryFile::Agenticweb, text, &mut found).is_none());
        for span in found.into_iter().filter_map(|fault| fault.span) {
            assert!(text.get(span.clone()).is_some(), "{text:?} {span:?}");
        }
    }
}
