//! The manual: the guide's recipes are run as they are written, and every link leads somewhere.
//!
//! A block with a `title` is a file. In a `console` block a command must succeed and print the lines below it,
//! where `…` stands for anything.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use axum::Router;
use axum::response::Html;
use axum::routing::{get, post};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::deploy::tool;
use crate::support::{App, Doorward, Origin, command};

#[tokio::test]
async fn the_recipes_work_on_a_plain_site() {
    let plain = sections().filter(|section| ![NEXT, KUBERNETES].iter().any(|own| section.starts_with(own)));
    for section in plain {
        let origin = Origin::start(shop()).await;
        follow(section, &origin.url()).await;
    }
}

#[tokio::test]
async fn the_next_js_recipe_works_on_next_js() {
    let app = App::next().await;
    follow(sections().find(|section| section.starts_with(NEXT)).unwrap(), &app.url).await;
}

#[tokio::test]
async fn the_kubernetes_recipe_renders() {
    if tool("helm").is_some() {
        follow(sections().find(|section| section.starts_with(KUBERNETES)).unwrap(), ORIGIN).await;
    }
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let pages = ["", "docs"].into_iter().flat_map(|folder| repository(folder).read_dir().unwrap());
    let pages = pages.map(|entry| entry.unwrap().path());
    let (mut checked, mut broken) = (0, Vec::new());
    for page in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let text = prose(&page);
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            if !target.exists() || !(anchor.is_empty() || has_anchor(&target, anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
            checked += 1;
        }
    }
    assert!(checked > 0 && broken.is_empty(), "{broken:#?}");
}

/// Each starts with its heading.
fn sections() -> impl Iterator<Item = &'static str> {
    include_str!("../../docs/guide.md").split("\n## ").skip(1)
}

async fn follow(section: &str, origin: &str) {
    let mut terminal = Terminal::open();
    let section = section.replace(ORIGIN, origin);
    assert!(section.contains("```console\n$ "), "nothing to run in {section}");
    for block in section.split("```").skip(1).step_by(2) {
        let (kind, content) = block.split_once('\n').unwrap();
        if let Some((_, name)) = kind.split_once(" title=") {
            std::fs::write(terminal.folder.path().join(name), content).unwrap();
            continue;
        }
        assert_eq!(kind, "console", "neither a file nor commands: {block}");
        for step in content.strip_prefix("$ ").unwrap().split("\n$ ") {
            let (line, expected) = step.split_once('\n').unwrap_or((step, ""));
            let printed = terminal.run(line).await;
            let rest = expected
                .split(['…', '\n'])
                .try_fold(printed.as_str(), |rest, part| rest.split_once(part).map(|(_, after)| after));
            assert!(rest.is_some(), "{line}\nshould print\n{expected}\nbut printed\n{printed}");
        }
    }
}

/// A folder that stands in for a checkout, and the doorward that was started in it.
struct Terminal {
    doorward: Option<Doorward>,
    folder: TempDir,
}

impl Terminal {
    fn open() -> Self {
        let folder = TempDir::new().unwrap();
        for name in ["deploy", "policies"] {
            std::os::unix::fs::symlink(repository(name), folder.path().join(name)).unwrap();
        }
        Self { doorward: None, folder }
    }

    /// Returns what the line printed. The guide's ports are swapped for free ones.
    async fn run(&mut self, line: &str) -> String {
        if let Some(arguments) = line.strip_prefix("doorward ").and_then(|rest| rest.strip_suffix(" &")) {
            let mut serve = command();
            serve.args(arguments.split(' ')).current_dir(self.folder.path());
            serve.envs([("DOORWARD_LISTEN", "127.0.0.1:0"), ("DOORWARD_ADMIN_LISTEN", "127.0.0.1:0")]);
            self.doorward = Some(Doorward::spawn(serve).await);
            return String::new();
        }
        let mut script = format!("doorward() {{ \"$0\" \"$@\"; }}; {line}");
        if let Some(doorward) = &self.doorward {
            script = script.replace("127.0.0.1:8080", &doorward.address);
            script = script.replace("127.0.0.1:9090", &doorward.admin_address);
        }
        let mut shell = Command::new("sh");
        shell.args(["-c", script.as_str(), env!("CARGO_BIN_EXE_doorward")]).stdin(Stdio::null());
        shell.current_dir(self.folder.path()).env_clear().env("DOORWARD_OFFLINE", "true");
        shell.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        let output = tokio::task::spawn_blocking(move || shell.output()).await.unwrap().unwrap();
        assert!(output.status.success(), "{line}\n{output:?}");
        if line.starts_with("kill -USR2") {
            // Whatever answers after this is the successor.
            assert!(self.doorward.as_mut().unwrap().process.exit().await.success());
        }
        String::from_utf8_lossy(&output.stdout).into_owned()
    }
}

impl Drop for Terminal {
    /// A successor is not the test's child, so nothing else would end it.
    fn drop(&mut self) {
        let named = std::fs::read_to_string(self.folder.path().join("doorward.pid")).unwrap_or_default();
        if let Some(pid) = named.trim().parse().ok().and_then(Pid::from_raw) {
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}

fn shop() -> Router {
    let writes = Router::new().route("/checkout", post("ok")).route("/contact", post("ok"));
    PAGES.iter().fold(writes, |shop, &(path, html)| shop.route(path, get(Html(html)).post("ok")))
}

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A Markdown file without its fenced blocks.
fn prose(page: &Path) -> String {
    std::fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// Whether a heading has this anchor, as GitHub derives them.
fn has_anchor(page: &Path, anchor: &str) -> bool {
    prose(page).lines().filter(|line| line.starts_with('#')).any(|line| {
        let heading = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        heading.chars().filter(|&c| c.is_alphanumeric() || c == '-' || c == '_').eq(anchor.chars())
    })
}

const ORIGIN: &str = "http://127.0.0.1:3000";
const NEXT: &str = "A Next.js site";
const KUBERNETES: &str = "Kubernetes";

const PAGES: &[(&str, &str)] = &[
    ("/", "<!doctype html><title>Shop</title><a href=/article>News</a><a href=/login>Members</a>"),
    ("/admin", "<!doctype html><title>Staff only</title>"),
    ("/administration", "<!doctype html><title>Who runs the shop</title>"),
    (
        "/article",
        r#"<!doctype html><title>News</title><p>Everyone may read this.</p>
        <div class="paywall">Only subscribers learn where the hidden valley is.</div>"#,
    ),
    (
        "/login",
        "<!doctype html><title>Members</title><form id=login method=post action=/login>\
         <input name=user><input name=password type=password><button>Sign in</button></form>",
    ),
    (
        "/cart",
        "<!doctype html><title>Cart</title>\
         <form id=checkout method=post action=/checkout><input name=card><button>Pay</button></form>\
         <form id=contact method=post action=/contact><textarea name=message></textarea></form>",
    ),
];
