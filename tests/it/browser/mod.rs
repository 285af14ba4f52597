//! A real, headless Chromium, driven through ChromeDriver.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::json;
use tempfile::TempDir;

/// One browser with its own cookies. It derefs to the WebDriver client, and ends when dropped.
pub struct Browser {
    client: Client,
    _driver: Driver,
}

#[derive(Default)]
pub struct Options<'a> {
    /// In place of Chromium's own.
    pub user_agent: Option<&'a str>,
    /// Parses pages as a browser without scripts does. `execute` still works.
    pub no_scripts: bool,
    pub no_cookies: bool,
    pub dark: bool,
}

impl Browser {
    pub async fn person() -> Self {
        Self::start(Options::default()).await
    }

    pub async fn agent(user_agent: &str) -> Self {
        Self::start(Options { user_agent: Some(user_agent), ..Options::default() }).await
    }

    pub async fn start(options: Options<'_>) -> Self {
        let driver = tokio::task::spawn_blocking(Driver::start).await.unwrap();
        let mut args: Vec<String> = QUIET_AND_OFFLINE.iter().map(ToString::to_string).collect();
        args.push(format!("--user-data-dir={}", driver.scratch.path().join("profile").display()));
        args.push(format!("--blink-settings=preferredColorScheme={}", u8::from(!options.dark)));
        args.extend(options.user_agent.map(|user_agent| format!("--user-agent={user_agent}")));
        // Chromium will not start as root with its sandbox on.
        let root = driver.scratch.path().metadata().unwrap().uid() == 0;
        args.extend(root.then(|| "--no-sandbox".to_owned()));

        let scripts = if options.no_scripts { 2 } else { 1 };
        let chrome = json!({
            "binary": find_program(&["chromium", "chromium-browser", "google-chrome"]),
            "args": args,
            "prefs": { "profile.managed_default_content_settings.javascript": scripts,
                "profile.default_content_setting_values.cookies": if options.no_cookies { 2 } else { 1 },
            },
        });
        let client = ClientBuilder::new(HttpConnector::new())
            .capabilities([("goog:chromeOptions".to_owned(), chrome)].into_iter().collect())
            .connect(&format!("http://127.0.0.1:{}", driver.port))
            .await
            .expect("Chromium starts");
        Self { client, _driver: driver }
    }

    pub async fn visit(&self, url: &str) {
        self.goto(url).await.unwrap_or_else(|error| panic!("cannot open {url}: {error}"));
    }

    /// The first element that matches, once there is one.
    pub async fn element(&self, selector: &str) -> Element {
        match self.wait().at_most(PATIENCE).for_element(Locator::Css(selector)).await {
            Ok(element) => element,
            Err(error) => panic!("no `{selector}` ({error}) in {:?}", self.source().await),
        }
    }

    /// The visible text of the first element that matches.
    pub async fn text(&self, selector: &str) -> String {
        self.element(selector).await.text().await.unwrap()
    }

    pub async fn fill(&self, selector: &str, text: &str) {
        let field = self.element(selector).await;
        field.clear().await.unwrap();
        field.send_keys(text).await.unwrap();
    }

    /// Clicks a link or a submit button, and waits for the next page.
    pub async fn press(&self, selector: &str) {
        let page = self.element("html").await;
        self.element(selector).await.click().await.unwrap();
        let replaced = async {
            while page.tag_name().await.is_ok() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(PATIENCE, replaced).await.expect("the click leads to another page");
    }
}

impl Deref for Browser {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// ChromeDriver, leading a process group that the browser joins.
struct Driver {
    process: Child,
    port: u16,
    scratch: TempDir,
}

impl Driver {
    fn start() -> Self {
        let scratch = TempDir::new().unwrap();
        let mut process = Command::new(find_program(&["chromedriver"]))
            .arg("--port=0")
            .env("TMPDIR", scratch.path())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines.find_map(|line| {
            line.split_once("started successfully on port ")?.1.trim_end_matches('.').parse().ok()
        });
        // Whatever it prints later must not meet a closed pipe.
        std::thread::spawn(|| lines.count());
        Self { process, port: port.expect("ChromeDriver names its port"), scratch }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let kill_group = format!("kill -s KILL -- -{}", self.process.id());
        let _ = Command::new("sh").args(["-c", &kill_group]).status();
        let _ = self.process.wait();
    }
}

fn find_program(names: &[&str]) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut places =
        names.iter().flat_map(|name| std::env::split_paths(&path).map(move |dir| dir.join(name)));
    places.find(|place| Path::is_file(place)).unwrap_or_else(|| panic!("{} is not on PATH", names[0]))
}

const PATIENCE: Duration = Duration::from_secs(60);

const QUIET_AND_OFFLINE: [&str; 11] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    // Saved pages name outside hosts, which must not be contacted.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--window-size=1280,900",
];
