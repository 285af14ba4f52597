//! The built-in catalogue against real `User-Agent` strings.

use std::path::Path;

use doorward::identity::{Agent, AgentList, Catalogue, Evidence, Identifier, Visitor};
use jiff::Timestamp;

use super::identifier;
use crate::support::corpus;

fn built_in() -> impl Fn(&str) -> Option<Agent> {
    let identifier = identifier("", Path::new("."), &Evidence::default());
    move |text| identify(&identifier, text).agent().cloned()
}

fn identify(identifier: &Identifier, text: &str) -> Visitor {
    identifier.identify_name(text.as_bytes(), None, Timestamp::UNIX_EPOCH)
}

fn read(name: &str) -> Option<String> {
    corpus(&format!("user-agents/{name}")).map(|path| std::fs::read_to_string(path).unwrap())
}

#[test]
fn every_ai_string_is_an_agent_of_its_category() {
    let (Some(table), identify) = (read("ai-agents.tsv"), built_in()) else { return };
    let rows: Vec<Vec<_>> = table.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    let wrong: Vec<_> = rows
        .iter()
        .filter(|row| identify(row[0]).map(|agent| agent.category.name()) != Some(row[3]))
        .collect();
    assert!(rows.len() > 100 && wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn no_person_and_no_other_bot_is_an_agent() {
    let identify = built_in();
    for file in ["humans.txt", "other-bots.txt"] {
        let Some(strings) = read(file) else { return };
        let caught: Vec<_> = strings.lines().filter(|text| identify(text).is_some()).collect();
        assert!(strings.lines().count() > 1000 && caught.is_empty(), "{file}: {caught:#?}");
    }
}

#[test]
fn no_person_is_automation_even_with_a_list_that_names_every_product_of_theirs() {
    let (Some(people), Some(robots)) = (read("humans.txt"), read("robots.json")) else { return };
    let mut catalogue = Catalogue::new(&[], &[]).unwrap();
    catalogue.add_list(&AgentList::parse(&robots).unwrap());
    let browsers =
        people.lines().filter(|text| text.starts_with("Mozilla/")).flat_map(|text| text.split(' '));
    let products: std::collections::BTreeSet<_> =
        browsers.filter_map(|word| Some(word.split_once('/')?.0)).collect();
    for some in Vec::from_iter(products).chunks(1000) {
        let list = some.iter().map(|&name| (name, serde_json::json!({ "function": "" })));
        catalogue.add_list(&AgentList::parse(&serde_json::Value::from_iter(list).to_string()).unwrap());
    }
    let listed = Identifier::for_catalogue(catalogue, Path::new("."), &Evidence::default()).unwrap();
    let plain = identifier("", Path::new("."), &Evidence::default());
    let is_caught = |text: &&str| {
        identify(&plain, text) != Visitor::Person
            || text.starts_with("Mozilla/") && identify(&listed, text) != Visitor::Person
    };
    let caught: Vec<_> = people.lines().filter(is_caught).collect();
    assert!(caught.is_empty(), "{caught:#?}");
}

#[test]
fn general_rules_catch_nine_in_ten_ai_strings_without_the_catalogue() {
    let Some(table) = read("ai-agents.tsv") else { return };
    let catalogue = Catalogue::new(&[], &[]).unwrap();
    let ai = catalogue.entries().iter().filter(|entry| entry.category.is_some());
    let forgotten: String =
        ai.map(|entry| format!("[[agent]]\nname = {:?}\ntokens = []\n", entry.name)).collect();
    let identifier = identifier(&forgotten, Path::new("."), &Evidence::default());
    let names: Vec<_> = table.lines().skip(1).map(|row| row.split('\t').next().unwrap()).collect();
    let missed: Vec<_> = (names.iter())
        .filter(|name| match identify(&identifier, name) {
            Visitor::Undeclared(found) => !matches!(found.signal.category().name(), "robot" | "tool"),
            _ => true,
        })
        .collect();
    println!("{} of {} are missed", missed.len(), names.len());
    assert!(missed.len() * 10 <= names.len(), "{missed:#?}");
}

#[test]
fn no_app_that_a_person_may_be_driving_is_an_agent() {
    let (Some(table), identify) = (read("disputed.tsv"), built_in()) else { return };
    let apps: Vec<_> =
        table.lines().filter(|row| row.contains("a person or an agent may be driving")).collect();
    assert!(!apps.is_empty());
    for row in apps {
        assert_eq!(identify(row.split('\t').next().unwrap()), None, "{row}");
    }
}

#[test]
fn every_token_names_its_own_entry() {
    let identifier = identifier("", Path::new("."), &Evidence::default());
    let (catalogue, identify) = (identifier.catalogue(), built_in());
    for (index, entry) in catalogue.entries().iter().enumerate() {
        for token in catalogue.tokens_of(index) {
            let text =
                format!("Mozilla/5.0 (compatible; {}/1.0)", token.trim_end_matches('/').replace('*', "x"));
            let expected = entry.category.map(|_| entry.name.clone());
            assert_eq!(identify(&text.to_uppercase()).map(|agent| agent.name), expected, "{text}");
        }
    }
}
