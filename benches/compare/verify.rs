//! Checks that a proxy is doing the job before it is timed for it.

use std::io::Read;
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, StatusCode};
use memchr::memmem;
use tokio::runtime::Runtime;

use crate::load::Request;
use crate::origin::TOKEN_HEADER;
use crate::pages::Page;

pub struct Client {
    runtime: Runtime,
    http: reqwest::Client,
}

impl Client {
    pub fn new() -> Result<Self> {
        Self::keeping(0)
    }

    /// One that keeps so many connections to each server open.
    pub fn keeping(connections: usize) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let http = doorward::fetch::http_client()
            .no_proxy()
            .no_gzip()
            .pool_max_idle_per_host(connections)
            .build()?;
        Ok(Self { runtime, http })
    }

    pub fn send(&self, address: SocketAddr, request: &Request) -> Result<Answer> {
        let Request { method, target, headers, body } = request.instance();
        let builder = self.http.request(method, format!("http://{address}{target}")).body(body);
        let builder = headers.into_iter().fold(builder, |builder, (name, value)| builder.header(name, value));
        let (status, headers, sent) = self.runtime.block_on(async {
            let response = builder.send().await?;
            reqwest::Result::Ok((response.status(), response.headers().clone(), response.bytes().await?))
        })?;

        let gzipped = headers.get(CONTENT_ENCODING).is_some_and(|coding| coding == "gzip");
        let mut body = Vec::new();
        if gzipped {
            GzDecoder::new(&*sent).read_to_end(&mut body).context("the gzip stream is broken")?;
        } else {
            body = sent.into();
        }
        Ok(Answer { status, headers, body, gzipped })
    }

    /// Sends a request that must succeed.
    pub fn fetch(&self, address: SocketAddr, request: &Request) -> Result<Answer> {
        let answer = self.send(address, request)?;
        let start: String = String::from_utf8_lossy(&answer.body).chars().take(400).collect();
        ensure!(answer.status.is_success(), "{} was answered {}: {start}", request.target, answer.status);
        ensure!(answer.gzipped == request.has("Accept-Encoding"), "{} has the wrong coding", request.target);
        Ok(answer)
    }
}

pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Vec<u8>,
    gzipped: bool,
}

impl Answer {
    pub fn is_untouched(&self, page: &Page) -> Result<()> {
        ensure!(self.body == page.html, "{} was changed on its way to a person", page.name);
        Ok(())
    }

    /// Whether this is a whole, current and rewritten copy of `page`.
    pub fn is_agent_copy(&self, page: &Page) -> Result<()> {
        let page_has = |text: &str| memmem::find(&page.html, text.as_bytes()).is_some();
        let name = &page.name;
        ensure!(self.has(r#"rel="agent-permissions""#) || !page_has("</head"), "{name} was not rewritten");
        ensure!(self.has("</html>") || !page_has("</html>"), "{name} was cut short");
        if let Some(token) = self.headers.get(TOKEN_HEADER) {
            ensure!(self.has(token.to_str()?), "{name} came with an earlier request's token");
        }
        Ok(())
    }

    pub fn is_markdown(&self, page: &Page) -> Result<()> {
        let is_labelled =
            self.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/markdown"));
        ensure!(is_labelled && self.has("\npermissions: "), "{} was not converted", page.name);
        Ok(())
    }

    /// For the built-in policy, which has a rule on every form.
    pub fn has_tagged_forms(&self, page: &Page) -> Result<()> {
        let tagged = self.has(r#"data-agent-deny="submit_form"#) || self.has("data-agent-confirm=");
        ensure!(
            tagged || !self.has("<form ") || !self.has("</form>"),
            "the forms of {} were not tagged",
            page.name
        );
        Ok(())
    }

    pub fn has(&self, text: &str) -> bool {
        memmem::find(&self.body, text.as_bytes()).is_some()
    }
}
