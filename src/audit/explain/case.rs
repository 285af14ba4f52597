//! One request, and what is known beside it.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::Context;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, REFERER, USER_AGENT};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method, Uri};
use jiff::Timestamp;

use super::contest::StepReport;
use super::explanation::{Explanation, VerdictReport, VisitorReport};
use crate::action::Learned;
use crate::audit::site::ParsedPage;
use crate::config::{CompiledPolicy, Config, Mode};
use crate::gate::{Body, MAX_APPROVED_BODY, MAX_HELD_BODY, Request};
use crate::identity::Handling;
use crate::page::{self, RewriteOptions};
use crate::pipeline::{Admission, admit, needs_body};

pub struct RequestCase {
    pub method: Method,
    pub url: Uri,
    pub user_agent: HeaderValue,
    pub address: Option<IpAddr>,
    pub headers: Vec<(HeaderName, HeaderValue)>,
    /// Form fields, JSON, or `@FILE`.
    pub body: String,
    /// An HTML file that the agent has been served before.
    pub page: Option<PathBuf>,
    pub page_url: Option<String>,
    pub at: Timestamp,
}

impl RequestCase {
    /// The files that it names are relative to `folder`.
    pub fn explain(&self, config: &Config, folder: &Path) -> anyhow::Result<Explanation> {
        let read = |path: &Path| {
            std::fs::read(folder.join(path))
                .with_context(|| format!("cannot read {}", folder.join(path).display()))
        };
        let body =
            self.body.strip_prefix('@').map_or(Ok(self.body.clone().into()), |path| read(path.as_ref()))?;
        let (head, host) = self.head(&body, config)?;
        let site =
            config.site_for(&host).with_context(|| format!("no site answers for the host `{host}`"))?;

        // Headers that were not typed are no evidence against a browser's name.
        let visitor = match self.headers.is_empty() {
            true => config.identifier.identify_name(self.user_agent.as_bytes(), self.address, self.at),
            false => config.identifier.identify(
                &head,
                &host,
                self.scheme(),
                self.scheme() == "https",
                self.address,
                self.at,
            ),
        };
        let signal = visitor.signal();
        let visitor = site.enlist(visitor, head.uri.path());
        let treatment = site.treatment(&visitor, head.uri.path());
        let compiled = site.policy(treatment.handling);

        let learned = Learned::default();
        let page = self.page.as_deref().map(|path| self.learn(read(path)?, compiled, &head, &host, &learned));
        let page = page.transpose()?;
        let limit =
            if compiled.gate.may_ask_approval_of(&head, &host) { MAX_APPROVED_BODY } else { MAX_HELD_BODY };
        let held = body.get(..=limit).map_or(Body::Whole(&body), Body::Start);
        let body = if needs_body(site, &visitor, &head, &host) { held } else { Body::Absent };
        let request = Request { head: &head, host: &host, body };
        let admission = admit(site, &visitor, &request, &learned, self.at);

        let is_governed = matches!(treatment.handling, Handling::Govern | Handling::Policy(_));
        let judged = visitor.agent().filter(|_| is_governed && !matches!(admission, Admission::Answer(_)));
        let steps = judged.map(|agent| compiled.gate.explain(&request, agent, &learned, self.at).1);
        let describe = |step| StepReport::of(&compiled.gate, step, page.as_ref(), &head.uri);
        let is_open = matches!(&admission, Admission::Charge(pass) if pass.ungoverned);
        let notes = [
            awaiting_pages(compiled).filter(|_| judged.is_some() && !is_open && page.is_none()),
            (judged.is_some() && site.enforce_robots && site.origin_robots.load().is_none()).then(|| {
                "the site enforces its robots.txt, which is not known here; try --robots".to_owned()
            }),
            (visitor.agent().is_some() && site.mode == Mode::Shadow)
                .then(|| "the site is in shadow mode, so the verdict is logged and not applied".to_owned()),
        ];
        Ok(Explanation {
            request: format!("{} {}", self.method, self.url),
            site: site.name.clone(),
            visitor: VisitorReport::of(&visitor, signal, treatment, &compiled.name),
            steps: steps.iter().flatten().map(describe).collect(),
            verdict: VerdictReport::of(&compiled.policy, admission),
            notes: notes.into_iter().flatten().collect(),
        })
    }

    fn scheme(&self) -> &str {
        self.url.scheme_str().unwrap_or("https")
    }

    /// With its host, which for a bare path is the first site's first.
    fn head(&self, body: &[u8], config: &Config) -> anyhow::Result<(Parts, String)> {
        let local = self.url.path_and_query().map_or("/", |local| local.as_str());
        let mut head = http::Request::builder().method(&self.method).uri(local).body(())?.into_parts().0;
        head.headers.extend(self.headers.iter().cloned());
        head.headers.entry(USER_AGENT).or_insert(self.user_agent.clone());
        if !body.is_empty() {
            let json = matches!(body.trim_ascii_start().first(), Some(b'{' | b'['));
            let declared = if json { "application/json" } else { "application/x-www-form-urlencoded" };
            head.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(declared));
            head.headers.insert(CONTENT_LENGTH, body.len().into());
        }
        let sent = head.headers.get(HOST).and_then(|host| host.to_str().ok());
        let first =
            config.sites.first().and_then(|site| site.hosts.first()).map(|host| host.replace('*', "www"));
        let named = sent.or(self.url.authority().map(|authority| authority.as_str()));
        let host = named.map(str::to_owned).or(first).unwrap_or_else(|| "localhost".to_owned());
        head.headers.insert(HOST, host.parse()?);
        Ok((head, host))
    }

    fn learn(
        &self,
        html: Vec<u8>,
        compiled: &CompiledPolicy,
        head: &Parts,
        host: &str,
        learned: &Learned,
    ) -> anyhow::Result<ParsedPage> {
        let own = url::Url::parse(&format!("{}://{host}{}", self.scheme(), head.uri))?;
        let referer = head.headers.get(REFERER).and_then(|referer| referer.to_str().ok());
        let written =
            self.page_url.as_deref().or(referer).unwrap_or(if self.method.is_safe() { "/" } else { "" });
        let (url, html) =
            (own.join(written).with_context(|| format!("`{written}` is not a URL"))?, html.into());
        let copy =
            compiled.rewriter.rewrite(&RewriteOptions { url: url.as_str(), ..RewriteOptions::html() }, &html);
        learned.record(&copy.context("cannot learn the page")?.actions, self.at);
        Ok(ParsedPage::new(&page::text(&html, "text/html"), url))
    }
}

fn awaiting_pages(compiled: &CompiledPolicy) -> Option<String> {
    let inferred = compiled.policy.rules().filter(|(id, _)| compiled.gate.needs_page(*id));
    let numbers: Vec<_> = inferred.map(|(id, _)| (id.index() + 1).to_string()).collect();
    (!numbers.is_empty())
        .then(|| format!("these rules hold once their page is known; try --page: {}", numbers.join(", ")))
}

pub fn parse_method(text: &str) -> Result<Method, &'static str> {
    text.to_ascii_uppercase().parse().map_err(|_| "expected a method such as GET or POST, then the URL")
}

/// A path is kept as typed, since its spelling may be the point.
pub fn parse_url(text: &str) -> Result<Uri, http::uri::InvalidUri> {
    const ILLEGAL: &percent_encoding::AsciiSet =
        &percent_encoding::CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>');
    let scheme = if text.starts_with('/') || text.contains("://") { "" } else { "https://" };
    format!("{scheme}{}", percent_encoding::utf8_percent_encode(text.trim(), ILLEGAL)).parse()
}

pub fn parse_header(text: &str) -> anyhow::Result<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':').context("expected `Name: value`")?;
    Ok((name.trim().parse()?, value.trim().parse()?))
}

pub const DEFAULT_AGENT: &str = "ChatGPT-User/1.0";
