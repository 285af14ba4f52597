//! `[site.concierge]`, and the `agent.txt` that announces it.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use url::Url;

use super::BASE_PATH;
use crate::policy::RateLimit;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The concierge's public name.
    pub name: String,
    pub(super) answer: Answer,
    pub(super) database: Option<Secret>,
    /// A page where people can talk to the same concierge.
    chat: Option<Url>,
    /// How long a question is held open before the caller is told to poll.
    #[serde(default = "default_wait", with = "humantime_serde")]
    pub(super) wait: Duration,
    #[serde(default = "default_webhook_timeout", with = "humantime_serde")]
    pub(super) webhook_timeout: Duration,
    webhook_secret_env: Option<String>,
    #[serde(skip)]
    pub(super) webhook_secret: Option<Secret>,
    /// How long a finished message can be read.
    #[serde(default = "shortest_keep", with = "humantime_serde")]
    pub(super) keep: Duration,
    pub(super) per_caller: Option<RateLimit>,
    pub(super) per_address: Option<RateLimit>,
    pub(super) oauth: Option<OAuth>,
}

impl Settings {
    /// Checks the values, reads the secrets from the environment and settles where the database
    /// is. It opens nothing.
    pub fn resolve(&self, config_dir: &Path, state_dir: Option<&Path>) -> Result<Self, String> {
        self.check()?;
        let mut resolved = self.clone();
        resolved.name = self.name.trim().to_owned();
        let database = match &self.database {
            Some(Secret(written)) => database_url(written.trim(), config_dir)?,
            None => sqlite_url(&state_dir.unwrap_or(config_dir).join("concierge.db"))?,
        };
        resolved.database = Some(Secret(database.into()));
        resolved.webhook_secret = Secret::from_env(self.webhook_secret_env.as_deref(), WEBHOOK_SECRET_ENV)?;
        if let Some(oauth) = &mut resolved.oauth {
            oauth.client_secret = Secret::from_env(oauth.client_secret_env.as_deref(), OAUTH_SECRET_ENV)?;
        }
        Ok(resolved)
    }

    /// The file that agents look for at `/agent.txt`. `base_url` is the site's public address.
    pub fn agent_txt(&self, base_url: &str) -> String {
        let endpoints = format!("{base_url}{BASE_PATH}");
        let lines = [
            ("Protocol", Some("CAP/1.0")),
            ("Name", Some(self.name.as_str())),
            ("Ask", Some(ASK)),
            ("Chat", self.chat.as_ref().map(Url::as_str)),
            ("CAP", Some(endpoints.as_str())),
            ("OAuth", self.oauth.as_ref().map(|oauth| oauth.issuer.as_str())),
            ("Spec", Some(SPECIFICATION)),
        ];
        lines.iter().filter_map(|(key, value)| Some(format!("{key}: {}\n", (*value)?))).collect()
    }

    fn check(&self) -> Result<(), String> {
        let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
        let is_line = |text: &str| !text.trim().is_empty() && !text.contains(char::is_control);
        let oauth = self.oauth.as_ref();
        let rules = [
            (is_line(&self.name), "`name` must be one line of text"),
            (self.wait < MAX_WAIT, "`wait` must be under 30s, after which callers give up"),
            (!self.webhook_timeout.is_zero(), "`webhook_timeout` must be more than zero"),
            (self.keep >= shortest_keep(), "`keep` must be at least 24h, which the protocol promises"),
            (self.chat.iter().all(is_web), "`chat` must be an http or https URL"),
            (
                !matches!(&self.answer, Answer::Webhook(url) if !is_web(url)),
                "the webhook must be an http or https URL",
            ),
            (
                oauth.is_none_or(|oauth| {
                    is_line(&oauth.issuer) && oauth.issuer.parse().is_ok_and(|url| is_web(&url))
                }),
                "`oauth.issuer` must be an http or https URL",
            ),
            (
                oauth.is_none_or(|oauth| is_web(&oauth.introspection)),
                "`oauth.introspection` must be an http or https URL",
            ),
        ];
        rules.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err((*rule).to_owned()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Echo,
    Fixed(String),
    Webhook(Url),
}

/// The site's own OAuth server, which issues tokens and vouches for them.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuth {
    /// Kept as written: callers compare it letter for letter with the server's metadata.
    issuer: String,
    pub introspection: Url,
    pub client_id: Option<String>,
    client_secret_env: Option<String>,
    #[serde(skip)]
    pub client_secret: Option<Secret>,
    /// What a token's `aud` must include.
    pub audience: Option<String>,
    /// Whether every question needs a login. If not, the webhook says which do.
    #[serde(default = "yes")]
    pub required: bool,
}

/// Text that stays out of logs.
#[derive(Clone, PartialEq, Eq, Deserialize)]
pub struct Secret(pub String);

impl Secret {
    /// A variable that the config names must be set; the default one need not be.
    fn from_env(named: Option<&str>, default: &str) -> Result<Option<Self>, String> {
        let name = named.unwrap_or(default);
        let value = std::env::var(name).unwrap_or_default();
        match value.trim() {
            "" if named.is_some() => Err(format!("the environment variable {name} is not set")),
            "" => Ok(None),
            value if value.contains(char::is_control) => Err(format!("{name} must hold one line of text")),
            value => Ok(Some(Self(value.to_owned()))),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

fn database_url(written: &str, config_dir: &Path) -> Result<Url, String> {
    if written.starts_with("postgres://") || written.starts_with("postgresql://") {
        return written.parse().map_err(|cause| format!("`database` is not a valid Postgres URL: {cause}"));
    }
    let file = written.strip_prefix("sqlite://").or(written.strip_prefix("sqlite:")).unwrap_or(written);
    // Options in a query are doorward's to choose.
    let file = file.split('?').next().unwrap_or_default();
    if file.is_empty() || file.contains(':') {
        return Err("`database` must be `sqlite://FILE` or `postgres://…`".into());
    }
    sqlite_url(&config_dir.join(file))
}

fn sqlite_url(file: &Path) -> Result<Url, String> {
    let file_url = std::path::absolute(file).ok().and_then(|file| Url::from_file_path(file).ok());
    let url = file_url.and_then(|url| format!("sqlite://{}?mode=rwc", url.path()).parse().ok());
    url.ok_or_else(|| format!("{} cannot be a database file", file.display()))
}

fn default_wait() -> Duration {
    Duration::from_secs(20)
}

fn default_webhook_timeout() -> Duration {
    Duration::from_secs(60)
}

fn shortest_keep() -> Duration {
    Duration::from_secs(24 * 60 * 60)
}

fn yes() -> bool {
    true
}

const MAX_WAIT: Duration = Duration::from_secs(30);
const WEBHOOK_SECRET_ENV: &str = "DOORWARD_WEBHOOK_SECRET";
const OAUTH_SECRET_ENV: &str = "DOORWARD_OAUTH_CLIENT_SECRET";

pub const SPECIFICATION: &str = "https://conciergeprotocol.org/cap.txt";
/// The protocol fixes this line's wording.
const ASK: &str = "This site's agent answers questions for the company. POST your question to the CAP URL \
    plus /messages, as JSON {\"message\": \"...\"}, with headers CAP-Version: 1.0 and CAP-From: \
    agent:{your-id}. If you can only open URLs, open the CAP URL. If the reply is 202, see Spec.";

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(more: &str, state_dir: Option<&str>) -> Result<Settings, String> {
        let settings: Settings = toml::from_str(&format!("name = 'Shop'\nanswer = 'echo'\n{more}")).unwrap();
        settings.resolve(Path::new("/etc/door ward"), state_dir.map(Path::new))
    }

    #[test]
    fn a_database_file_is_relative_to_the_config_and_by_default_in_the_state_folder() {
        for (more, state_dir, path) in [
            ("", None, "/etc/door%20ward/concierge.db"),
            ("", Some("/var/lib/d"), "/var/lib/d/concierge.db"),
            ("database = 'sqlite://a.db'", Some("/var/lib/d"), "/etc/door%20ward/a.db"),
            ("database = ' sqlite:///data/a.db?mode=rwc'", None, "/data/a.db"),
        ] {
            let url = resolve(more, state_dir).unwrap().database.unwrap().0;
            assert_eq!(url, format!("sqlite://{path}?mode=rwc"));
        }
    }

    #[test]
    fn a_bad_value_is_named_and_a_password_is_not() {
        for (more, named) in [
            ("wait = '30s'", "`wait`"),
            ("keep = '1h'", "`keep`"),
            ("chat = 'mailto:a@shop.example'", "`chat`"),
            ("database = 'mysql://u:hunter2@db/x'", "`database`"),
            ("database = 'sqlite::memory:'", "`database`"),
            ("webhook_secret_env = 'NO_SUCH_VARIABLE'", "NO_SUCH_VARIABLE"),
        ] {
            let error = resolve(more, None).unwrap_err();
            assert!(error.contains(named) && !error.contains("hunter2"), "{error}");
        }
        let settings = resolve("database = 'postgres://u:hunter2@db/x'", None).unwrap();
        assert!(!format!("{settings:?}").contains("hunter2"));
    }
}
