//! `agent_lists`: more agents, from files and URLs that others keep up to date.

use serde::Deserialize;
use serde_json::Value;

use super::agent::Category;
use super::settings::{AgentName, AgentSettings, CategorySetting, RangeSource};
use super::tokens::{ProductToken, TokenMatcher};
use super::undeclared::ClientName;
use crate::diagnostic::parse_json;

/// The agents of one list, without any token that a browser or a service sends.
#[derive(Debug, Clone, PartialEq)]
pub struct AgentList(pub(super) Vec<AgentSettings>);

impl AgentList {
    /// Reads ai.robots.txt's `robots.json`, or `[[agent]]` tables.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut agents =
            if text.trim_start().starts_with('{') { from_robots_json(text)? } else { from_toml(text)? };
        if agents.is_empty() {
            return Err("it lists no agents".to_owned());
        }
        agents.retain_mut(|agent| {
            let own_name = || ProductToken::try_from(agent.name.0.to_string()).into_iter().collect();
            let mut tokens = agent.tokens.take().unwrap_or_else(own_name);
            tokens.retain(is_distinctive);
            !agent.tokens.insert(tokens).is_empty()
        });
        Ok(Self(agents))
    }
}

fn from_robots_json(text: &str) -> Result<Vec<AgentSettings>, String> {
    let json = parse_json(text)?;
    let robots = json.as_object().into_iter().flatten();
    check_length(robots.clone().count())?;
    // An error message in JSON is an object too.
    if !robots.clone().all(|(_, robot)| robot.get("operator").or(robot.get("function")).is_some()) {
        return Err("not ai.robots.txt's format, in which each name has an `operator` or a `function`".into());
    }
    let agents = robots.filter_map(|(name, robot)| {
        let field = |key| robot.get(key).and_then(Value::as_str);
        Some(AgentSettings {
            // Some names come with a version.
            name: AgentName::try_from(name.split('/').next()?.to_owned()).ok()?,
            operator: field("operator").and_then(operator_name),
            category: Some(CategorySetting(Some(category_of(field("function").unwrap_or_default())))),
            tokens: None,
            ranges: None,
            complete: None,
            reverse_dns: None,
        })
    });
    Ok(agents.collect())
}

fn from_toml(text: &str) -> Result<Vec<AgentSettings>, String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct AgentTables {
        #[serde(default)]
        agent: Vec<AgentSettings>,
    }
    let AgentTables { agent: agents } = toml::from_str(text).map_err(|error| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        format!("line {line}: {}; a list is `[[agent]]` tables or a robots.json", error.message().trim())
    })?;
    check_length(agents.len())?;
    let tokens: usize = agents.iter().flat_map(|agent| &agent.tokens).map(Vec::len).sum();
    let sources = agents.iter().flat_map(|agent| &agent.ranges).flatten();
    let feeds = sources.filter(|source| matches!(source, RangeSource::Feed(_))).count();
    if tokens > MAX_TOKENS || feeds > MAX_FEEDS {
        return Err(format!("it lists more than {MAX_TOKENS} tokens or {MAX_FEEDS} URLs of ranges"));
    }
    for agent in &agents {
        // Whoever keeps the list gets no file read, and no plain request made inside the operator's network.
        let is_local = |source: &&RangeSource| match source {
            RangeSource::Network(_) => false,
            RangeSource::Feed(url) => url.scheme() != "https",
            RangeSource::File(_) => true,
        };
        if let Some(source) = agent.ranges.iter().flatten().find(is_local) {
            return Err(format!(
                "{}: a list's ranges are addresses or https URLs, unlike {source}",
                agent.name.0
            ));
        }
    }
    Ok(agents)
}

fn check_length(agents: usize) -> Result<(), String> {
    if agents > MAX_AGENTS { Err(format!("it lists more than {MAX_AGENTS} agents")) } else { Ok(()) }
}

/// The field is free text, often a Markdown link.
fn operator_name(text: &str) -> Option<String> {
    let name = text.strip_prefix('[').and_then(|link| link.split(']').next()).unwrap_or(text);
    Some(AgentName::try_from(name.to_owned()).ok()?.0.to_string()).filter(|name| !name.starts_with("Unclear"))
}

/// `function` is free text too, though most entries use one of a few headings.
fn category_of(function: &str) -> Category {
    let function = function.to_lowercase();
    let headings = [
        ("coding", Category::CodingAgent),
        ("train", Category::TrainingCrawler),
        ("data scraper", Category::TrainingCrawler),
        ("assistant", Category::Assistant),
        ("search", Category::SearchCrawler),
        ("undocumented", Category::OtherAi),
        ("ai agent", Category::BrowserAgent),
    ];
    headings.into_iter().find(|(word, _)| function.contains(word)).map_or(Category::OtherAi, |found| found.1)
}

/// Tokens also go into `robots.txt`, so they are held to what a name may be.
fn is_distinctive(token: &ProductToken) -> bool {
    let mut is_a_browsers = false;
    TokenMatcher::new(vec![(token.clone(), ())]).find(BROWSER_WORDS.as_bytes(), |(), _| is_a_browsers = true);
    !is_a_browsers
        && AgentName::try_from(token.as_str().to_owned()).is_ok()
        && !ClientName::new(token.as_str().as_bytes()).is_service()
}

/// Robots borrow the first of these, and the rest are browsers whose names have no platform.
const BROWSER_WORDS: &str = "Mozilla/5.0 (compatible; Windows NT 10.0; Macintosh; X11; Linux; Android; iPhone) \
    AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1 Mobile Safari/1 Version/1 Firefox/1 Edg/1 Opera/9 \
    Lynx/2 Links/2 ELinks/0 w3m/0 Dillo/3 NetSurf/3 Emacs/1";
const MAX_AGENTS: usize = 2_000;
const MAX_TOKENS: usize = 4_000;
const MAX_FEEDS: usize = 500;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn robots_json_gives_names_operators_and_categories() {
        let list = AgentList::parse(
            r#"{"Quux/2.0": {"operator": "[Quux Inc](https://quux.example)", "function": "LLM training."},
                "Zorblax": {"operator": "Unclear at this time.", "function": "AI Assistants"},
                "Chrome": {"function": ""}, "Mo*": {"function": ""}, "QuuxPreview": {"function": ""},
                "Line\nDisallow: /": {"function": ""}}"#,
        );
        let agents = list.unwrap().0;
        let read: Vec<_> =
            agents.iter().map(|agent| (&*agent.name.0, agent.operator.as_deref(), agent.category)).collect();
        assert_eq!(
            read,
            [
                ("Quux", Some("Quux Inc"), Some(CategorySetting(Some(Category::TrainingCrawler)))),
                ("Zorblax", None, Some(CategorySetting(Some(Category::Assistant))))
            ]
        );
    }

    #[test]
    fn what_is_not_a_list_is_refused_with_its_cause() {
        let agent_with = |key: &str, list: &str| format!("[[agent]]\nname = 'Quux'\n{key} = [{list}]");
        for (text, cause) in [
            ("", "lists no agents"),
            ("{}", "lists no agents"),
            (r#"{"message": "Not Found"}"#, "not ai.robots.txt's format"),
            (r#"{"Quux": {"function""#, "not valid JSON"),
            ("<html>", "line 1"),
            ("[[agent]]\nname = 'Quux'\ncategory = 'x'", "line 3: unknown category"),
            ("[[agent]]\nname = 'Quux'\nranges = ['ranges.txt']", "addresses or https URLs"),
            (&"[[agent]]\nname = 'Quux'\n".repeat(MAX_AGENTS + 1), "more than 2000"),
            (&agent_with("tokens", &"'Quux',".repeat(MAX_TOKENS + 1)), "more than 4000 tokens"),
            (&agent_with("ranges", &"'https://quux.example/',".repeat(MAX_FEEDS + 1)), "500 URLs"),
        ] {
            let error = AgentList::parse(text).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
