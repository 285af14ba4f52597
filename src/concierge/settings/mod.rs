//! `[site.concierge]`.

mod database;
mod login;
mod secret;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use url::Url;

use self::database::{database_url, sqlite_url};
pub use self::login::{LoginSettings, OAuth};
use self::secret::Secret;
use crate::discovery::DiscoveryFile;
use crate::policy::RateLimit;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConciergeSettings {
    /// The concierge's public name.
    pub name: String,
    pub(super) answer: AnswerSource,
    pub(super) database: Option<Secret>,
    /// With `answer = "site"`: gets each question first, and leaves to the index those it sends no reply to.
    webhook: Option<Url>,
    #[serde(default)]
    pub(super) index: IndexSettings,
    #[serde(default = "own_chat")]
    pub(super) chat: Chat,
    #[serde(default = "yes")]
    pub(super) mcp: bool,
    #[serde(default = "yes")]
    pub(super) a2a: bool,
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
    pub(super) login: Option<LoginSettings>,
}

impl ConciergeSettings {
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
        resolved.index.folder = state_dir.map(Path::to_owned);
        resolved.webhook_secret = Secret::from_env(self.webhook_secret_env.as_deref(), WEBHOOK_SECRET_ENV)?;
        if let Some(oauth) = &mut resolved.oauth {
            oauth.client_secret = Secret::from_env(oauth.client_secret_env.as_deref(), OAUTH_SECRET_ENV)?;
        }
        Ok(resolved)
    }

    /// The discovery files that the concierge writes, whose text depends on the address that it is reached at.
    pub fn generated_files(&self) -> impl Iterator<Item = DiscoveryFile> {
        [DiscoveryFile::AgentTxt].into_iter().chain(self.a2a.then_some(DiscoveryFile::AgentCard))
    }

    /// The setting that needs the site's upstream, if any does.
    pub fn needs_upstream(&self) -> Option<&'static str> {
        (self.answer == AnswerSource::Site)
            .then_some("`answer = \"site\"`")
            .or(self.login.as_ref().map(|_| "`login`"))
    }

    /// The OAuth server, if it is not the concierge's own.
    pub fn outside_issuer(&self) -> Option<&str> {
        self.oauth.as_ref().map(|oauth| oauth.issuer.as_str())
    }

    pub(super) fn webhook(&self) -> Option<&Url> {
        match &self.answer {
            AnswerSource::Webhook(url) => Some(url),
            _ => self.webhook.as_ref(),
        }
    }

    /// Only a webhook can change anything.
    pub(super) fn scopes(&self) -> &[&str] {
        if self.webhook().is_some() { &["read", "write"] } else { &["read"] }
    }

    pub(super) fn serves_chat(&self) -> bool {
        self.chat == Chat::Own(true)
    }

    pub(super) fn has_logins(&self) -> bool {
        self.login.is_some() || self.oauth.is_some()
    }

    /// Beside another OAuth server, `login` only says who is at the chat and confirmation pages.
    pub(super) fn issues_tokens(&self) -> bool {
        self.login.is_some() && self.oauth.is_none()
    }

    /// Whether even a public question needs a login.
    pub(super) fn requires_login(&self) -> bool {
        self.oauth.as_ref().is_some_and(|oauth| oauth.required)
            || self.login.as_ref().is_some_and(|login| login.required)
    }

    fn check(&self) -> Result<(), String> {
        let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
        let is_line = |text: &str| !text.trim().is_empty() && !text.contains(char::is_control);
        let is_path = |text: &str| is_line(text) && text.starts_with('/') && !text.starts_with("//");
        let (oauth, login) = (self.oauth.as_ref(), self.login.as_ref());
        let rules = [
            (is_line(&self.name), "`name` must be one line of text"),
            (self.wait < MAX_WAIT, "`wait` must be under 30s, after which callers give up"),
            (!self.webhook_timeout.is_zero(), "`webhook_timeout` must be more than zero"),
            (self.keep >= shortest_keep(), "`keep` must be at least 24h, which the protocol promises"),
            (
                !matches!(&self.chat, Chat::Elsewhere(url) if !is_web(url)),
                "`chat` must be an http or https URL",
            ),
            (self.webhook().is_none_or(is_web), "the webhook must be an http or https URL"),
            (
                self.webhook.is_none() || self.answer == AnswerSource::Site,
                "`webhook` goes with `answer = \"site\"`; otherwise write `answer = { webhook = \"…\" }`",
            ),
            (
                self.index.start.iter().all(|path| is_path(path)),
                "`index.start` must list paths such as `/docs/`",
            ),
            (!self.index.refresh.is_zero(), "`index.refresh` must be more than zero"),
            (
                (1..=MAX_INDEXED_PAGES).contains(&self.index.max_pages),
                "`index.max_pages` must be from 1 to 200,000",
            ),
            (
                login.is_none_or(|login| is_path(&login.whoami)),
                "`login.whoami` must be a path such as `/api/me`",
            ),
            (
                login.is_none_or(|login| {
                    let sign_in = &login.sign_in;
                    is_path(sign_in) || is_line(sign_in) && sign_in.parse().is_ok_and(|url| is_web(&url))
                }),
                "`login.sign_in` must be a path or an http or https URL, such as `/login?next={return}`",
            ),
            (login.is_none_or(|login| !login.lifetime.is_zero()), "`login.lifetime` must be more than zero"),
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
pub enum AnswerSource {
    Echo,
    Fixed(String),
    Webhook(Url),
    /// In passages of the site's own pages.
    Site,
}

/// The page where people talk to the concierge.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(untagged, expecting = "`chat` must be true, false or an http or https URL")]
pub enum Chat {
    Own(bool),
    Elsewhere(Url),
}

/// How the site is read for `answer = "site"`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IndexSettings {
    /// Where to start, besides the home page and the sitemaps.
    pub start: Vec<String>,
    pub max_pages: usize,
    /// The least time between two requests to the origin.
    #[serde(with = "humantime_serde")]
    pub pause: Duration,
    /// The time from the end of one reading to the start of the next.
    #[serde(with = "humantime_serde")]
    pub refresh: Duration,
    /// `None` for a temporary file.
    #[serde(skip)]
    pub folder: Option<PathBuf>,
}

impl Default for IndexSettings {
    fn default() -> Self {
        let (pause, refresh) = (Duration::from_millis(100), Duration::from_secs(6 * 3600));
        Self { start: Vec::new(), max_pages: 20_000, pause, refresh, folder: None }
    }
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

fn own_chat() -> Chat {
    Chat::Own(true)
}

fn yes() -> bool {
    true
}

const MAX_WAIT: Duration = Duration::from_secs(30);
const MAX_INDEXED_PAGES: usize = 200_000;
const WEBHOOK_SECRET_ENV: &str = "DOORWARD_WEBHOOK_SECRET";
const OAUTH_SECRET_ENV: &str = "DOORWARD_OAUTH_CLIENT_SECRET";

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(more: &str, state_dir: Option<&str>) -> Result<ConciergeSettings, String> {
        let settings: ConciergeSettings =
            toml::from_str(&format!("name = 'Shop'\nanswer = 'echo'\n{more}")).unwrap();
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
            ("webhook = 'https://shop.example/hook'", "`webhook`"),
            ("index = { start = ['docs'] }", "`index.start`"),
            (
                "login = { whoami = 'https://a.example/me', account = '$.id', sign_in = '/in' }",
                "`login.whoami`",
            ),
            ("login = { whoami = '/me', account = '$.id', sign_in = 'login' }", "`login.sign_in`"),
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
