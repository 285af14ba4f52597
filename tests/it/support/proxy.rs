//! `doorward serve` in a folder of its own, and visitors to it.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use http::Method;
use reqwest::RequestBuilder;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Origin, PATIENCE, Process, command};

pub const AGENT: &str = "Mozilla/5.0 (compatible; ChatGPT-User/1.0; +https://openai.com/bot)";
pub const PERSON: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";

/// The files and environment of a doorward. Starting it twice gives a restart or a replica.
#[derive(Clone)]
pub struct Setup {
    folder: Arc<TempDir>,
    top: String,
    site: String,
    env: Vec<(String, String)>,
}

impl Setup {
    pub fn new(origin: &Origin, policy: &Value) -> Self {
        Self::for_policy(policy).site(&format!("upstream = {:?}", origin.url()))
    }

    /// A site that has no upstream yet.
    pub fn for_policy(policy: &Value) -> Self {
        let folder = Arc::new(TempDir::new().unwrap());
        let setup = Self { folder, top: String::new(), site: String::new(), env: Vec::new() };
        setup.file("policy.json", policy.to_string()).site("policy = 'policy.json'")
    }

    /// Adds TOML before `[[site]]`: plain keys first, then tables.
    pub fn top(mut self, toml: &str) -> Self {
        self.top.extend([toml, "\n"]);
        self
    }

    /// Adds TOML after `[[site]]`: plain keys first, then tables.
    pub fn site(mut self, toml: &str) -> Self {
        self.site.extend([toml, "\n"]);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    /// Replaces a file beside the config in one step.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let (draft, path) = (self.path(".draft"), self.path(name));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&draft, content).unwrap();
        std::fs::rename(draft, path).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes the config file and returns its path.
    pub fn config(&self) -> PathBuf {
        self.write("doorward.toml", format!("{}\n[[site]]\n{}", self.top, self.site));
        self.path("doorward.toml")
    }

    pub fn command(&self) -> Command {
        let mut command = command();
        command.arg("serve").arg("--config").arg(self.config());
        command.envs([("DOORWARD_LISTEN", "127.0.0.1:0"), ("DOORWARD_ADMIN_LISTEN", "127.0.0.1:0")]);
        command.envs(self.env.iter().cloned());
        command
    }

    pub async fn start(&self) -> Doorward {
        Doorward { _folder: Some(self.folder.clone()), ..Doorward::spawn(self.command()).await }
    }
}

pub struct Doorward {
    pub process: Process,
    /// `host:port`
    pub address: String,
    pub admin_address: String,
    _folder: Option<Arc<TempDir>>,
}

impl Doorward {
    pub async fn start(origin: &Origin, policy: &Value) -> Self {
        Setup::new(origin, policy).start().await
    }

    /// Runs any command that serves, and waits until it listens.
    pub async fn spawn(command: Command) -> Self {
        let mut process = Process::spawn(command);
        let admin_address = process.prints("admin on http://").await;
        let address = process.prints("listening on http://").await;
        Self { process, address, admin_address, _folder: None }
    }

    pub fn url(&self, target: &str) -> String {
        format!("http://{}{target}", self.address)
    }

    pub fn person(&self) -> Visitor {
        self.visitor(PERSON)
    }

    pub fn agent(&self) -> Visitor {
        self.visitor(AGENT)
    }

    pub fn visitor(&self, user_agent: &str) -> Visitor {
        Visitor { client: client().user_agent(user_agent).build().unwrap(), base: self.url("") }
    }

    /// A person on the admin listener.
    pub fn operator(&self) -> Visitor {
        Visitor { base: format!("http://{}", self.admin_address), ..self.person() }
    }

    /// The sum of a metric's series that have all of `labels`, each written `name="value"`.
    pub async fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let text = self.operator().text("/metrics").await;
        text.lines()
            .filter(|line| line.strip_prefix(name).is_some_and(|rest| rest.starts_with(['{', ' '])))
            .filter(|line| labels.iter().all(|label| line.contains(label)))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    /// Sends bytes as they are, and returns all that comes back until doorward closes the connection.
    pub async fn raw(&self, request: impl AsRef<[u8]>) -> String {
        let mut stream = TcpStream::connect(&self.address).await.unwrap();
        // A refusal may close the connection before the whole request is written or read.
        let _ = stream.write_all(request.as_ref()).await;
        let mut answer = Vec::new();
        let _ = tokio::time::timeout(PATIENCE, stream.read_to_end(&mut answer)).await.expect("still open");
        String::from_utf8_lossy(&answer).into_owned()
    }
}

#[derive(Clone)]
pub struct Visitor {
    pub client: reqwest::Client,
    pub base: String,
}

impl Visitor {
    pub fn request(&self, method: Method, target: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{target}", self.base))
    }

    pub async fn get(&self, target: &str) -> reqwest::Response {
        self.request(Method::GET, target).send().await.unwrap()
    }

    pub async fn text(&self, target: &str) -> String {
        self.get(target).await.text().await.unwrap()
    }

    pub async fn post_form(&self, target: &str, fields: &[(&str, &str)]) -> reqwest::Response {
        self.request(Method::POST, target).form(fields).send().await.unwrap()
    }
}

/// A client that shows answers as they were sent: no redirect followed, no coding undone.
pub fn client() -> reqwest::ClientBuilder {
    doorward::fetch::plain_http_client()
        .no_proxy()
        .no_gzip()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(PATIENCE)
}
