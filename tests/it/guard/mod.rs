//! Rules in the live page, in a real browser.

mod calls;
mod cascade;
mod claims;
mod content;
mod events;
mod journeys;
mod loading;

use serde_json::Value;

use crate::browser::Browser;
use crate::support::{AGENT, Doorward, Origin, PATIENCE, eventually, policy};

/// An agent's browser on an empty page, which the test's own scripts fill.
struct LivePage {
    origin: Origin,
    _doorward: Doorward,
    browser: Browser,
}

impl LivePage {
    async fn open(rules: &[Value]) -> Self {
        Self::at(Origin::serving(&[("/", SHELL)]).await, rules).await
    }

    async fn at(origin: Origin, rules: &[Value]) -> Self {
        let policy = policy(rules);
        let (doorward, browser) = tokio::join!(Doorward::start(&origin, &policy), Browser::agent(AGENT));
        browser.visit(&doorward.url("/")).await;
        Self { origin, _doorward: doorward, browser }
    }

    async fn build(&self, html: &str) {
        self.browser.execute("document.body.innerHTML = arguments[0]", vec![html.into()]).await.unwrap();
    }

    /// The paths and queries of the writes that reached the origin.
    fn writes(&self) -> Vec<String> {
        self.origin.seen().into_iter().filter(|seen| !seen.method.is_safe()).map(|seen| seen.target).collect()
    }
}

impl Browser {
    /// Runs the body of an async function.
    async fn run(&self, script: &str) -> Value {
        let script = format!("return (async () => {{ {script} }})()");
        tokio::time::timeout(PATIENCE, self.execute(&script, Vec::new())).await.unwrap().unwrap()
    }

    pub async fn until(&self, expression: &str) {
        eventually(expression, async || self.run(&format!("return !!({expression})")).await == true).await;
    }

    pub async fn click(&self, selector: &str) {
        self.element(selector).await.click().await.unwrap();
    }

    /// The guard's notice, once it has these words on the screen.
    pub async fn notice(&self, words: &str) -> String {
        self.until(&format!("document.querySelector('#doorward-notice')?.innerText.includes({words:?})"))
            .await;
        self.text("#doorward-notice[role=alert]").await
    }

    async fn approval_url(&self) -> String {
        self.notice("Approval URL").await.rsplit(' ').next().unwrap().to_owned()
    }

    /// Presses `#approve` or `#decline` for what is on the `agent`'s screen.
    async fn decide(&self, agent: &Self, button: &str) {
        self.visit(&agent.approval_url().await).await;
        self.press(button).await;
    }
}

const SHELL: &str = "<!doctype html><html><head><title>Shell</title></head><body></body></html>";
