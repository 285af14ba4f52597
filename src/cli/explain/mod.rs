//! `doorward explain`

mod contest;
mod element;

use std::fmt::Write as _;
use std::net::IpAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, REFERER, USER_AGENT};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method, Uri};
use jiff::Timestamp;

use crate::action::{Learned, Preset};
use crate::audit::Page;
use crate::config::{CompiledPolicy, Config, Mode};
use crate::gate::{Body, MAX_APPROVED_BODY, MAX_HELD_BODY, Request};
use crate::identity::{Handling, Undeclared, Visitor};
use crate::page::{self, RewriteOptions};
use crate::pipeline::{Admission, admit, needs_body};
use crate::policy::Policy;

/// Show how one request would be judged, and why
#[derive(clap::Args)]
pub struct Args {
    /// Such as GET or POST
    #[arg(value_parser = parse_method)]
    method: Method,
    /// A URL, or a path and query
    #[arg(value_parser = parse_url)]
    url: Uri,
    /// The agent-permissions.json to apply
    #[arg(long, env = "DOORWARD_POLICY", value_name = "FILE", required_unless_present = "config")]
    policy: Option<PathBuf>,
    /// A config file, for its routes, agents and treatments too
    #[arg(long, short, env = "DOORWARD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The routes of a known application, such as wordpress
    #[arg(long, env = "DOORWARD_PRESET", value_name = "NAME", value_delimiter = ',')]
    preset: Vec<Preset>,
    /// The visitor's User-Agent
    #[arg(
        long,
        short = 'A',
        env = "DOORWARD_USER_AGENT",
        value_name = "UA",
        default_value = "ChatGPT-User/1.0"
    )]
    user_agent: HeaderValue,
    /// The visitor's address
    #[arg(long, env = "DOORWARD_ADDRESS", value_name = "IP")]
    address: Option<IpAddr>,
    /// A further request header
    #[arg(long, short = 'H', env = "DOORWARD_HEADER", value_name = "NAME: VALUE", value_parser = parse_header)]
    header: Vec<(HeaderName, HeaderValue)>,
    /// The request's body, as form fields or JSON; @FILE reads it from a file
    #[arg(long, short = 'd', visible_alias = "data", env = "DOORWARD_BODY", value_name = "TEXT")]
    body: Option<String>,
    /// An HTML file that the agent has been served before
    #[arg(long, env = "DOORWARD_PAGE", value_name = "FILE")]
    page: Option<PathBuf>,
    /// Where that page was served [default: the Referer; else / for a read, and the request's URL for a write]
    #[arg(long, env = "DOORWARD_PAGE_URL", value_name = "URL", requires = "page")]
    page_url: Option<String>,
    /// When the request is sent, such as 2027-01-02T23:00:00Z [default: now]
    #[arg(long, env = "DOORWARD_AT", value_name = "TIME")]
    at: Option<Timestamp>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let config = Config::for_judging(self.config.as_deref(), self.policy.as_deref(), &self.preset)?;
        super::output::print(self.explain(&config)?)?;
        Ok(ExitCode::SUCCESS)
    }

    fn explain(&self, config: &Config) -> anyhow::Result<String> {
        let now = self.at.unwrap_or_else(Timestamp::now);
        let body = self.body()?;
        let mut head = self.head(&body)?;
        let host = self.host(&head, config);
        head.headers.insert(HOST, host.parse()?);
        let site =
            config.site_for(&host).with_context(|| format!("no site answers for the host `{host}`"))?;
        let scheme = self.url.scheme_str().unwrap_or("https");

        let mut out = format!("Request    {} {}\n", self.method, self.url);
        // Headers that were not typed are no evidence against a browser's name.
        let visitor = match self.header.is_empty() {
            true => config.identifier.identify_name(self.user_agent.as_bytes(), self.address, now),
            false => config.identifier.identify(&head, &host, scheme, self.address, now),
        };
        if let Visitor::Undeclared(Undeclared { signal, .. }) = visitor {
            writeln!(
                out,
                "Evidence   {}, {}: {}",
                signal.category().name(),
                signal.name(),
                signal.evidence()
            )?;
        }
        let visitor = site.enlist(visitor, head.uri.path());
        let treatment = site.treatment(&visitor, head.uri.path());
        let compiled = site.policy(treatment.handling);
        let (learned, page) = self.learn_page(compiled, &head, &host, scheme, now)?;
        let limit =
            if compiled.gate.may_ask_approval_of(&head, &host) { MAX_APPROVED_BODY } else { MAX_HELD_BODY };
        let held = body.get(..=limit).map_or(Body::Whole(&body), Body::Start);
        let body = if needs_body(site, &visitor, &head, &host) { held } else { Body::Absent };
        let request = Request { head: &head, host: &host, body };
        let admission = admit(site, &visitor, &request, &learned, now);

        let Some(agent) = visitor.agent() else {
            let verdict = match admission {
                Admission::Challenge => CHALLENGED,
                _ => "allowed: only agents are held to the policy",
            };
            return Ok(format!("{out}Visitor    not an agent\nVerdict    {verdict}\n"));
        };
        writeln!(out, "Visitor    {}: {}, {}", agent.name, agent.category.name(), agent.trust.name())?;
        let ceiling = treatment.ceiling.map(|ceiling| ceiling.limit).map_or_else(String::new, |limit| {
            format!(", under a ceiling of {} per {} s", limit.max_requests, limit.window_seconds)
        });
        let is_judged = matches!(treatment.handling, Handling::Govern | Handling::Policy(_))
            && !matches!(admission, Admission::Answer(_));
        match treatment.handling {
            Handling::Exempt => writeln!(out, "Treatment  exempt{ceiling}")?,
            Handling::Refuse => writeln!(out, "Treatment  refused")?,
            _ => writeln!(out, "Treatment  governed by {}{ceiling}", compiled.name)?,
        }
        if is_judged {
            for step in &compiled.gate.explain(&request, agent, &learned, now).1 {
                out += &contest::describe(&compiled.policy, step, page.as_ref(), &head.uri);
                out.extend(step.decision.rule.map(|rule| contest::label(&compiled.gate, rule)));
            }
            out.push('\n');
        }
        writeln!(out, "Verdict    {}", describe_verdict(&compiled.policy, &admission))?;
        let inferred = compiled.policy.rules().filter(|(id, _)| compiled.gate.needs_page(*id));
        let numbers: Vec<_> = inferred.map(|(id, _)| (id.index() + 1).to_string()).collect();
        let is_open = matches!(&admission, Admission::Charge(pass) if pass.ungoverned);
        if is_judged && !is_open && page.is_none() && !numbers.is_empty() {
            writeln!(
                out,
                "Note       these rules hold once their page is known; try --page: {}",
                numbers.join(", ")
            )?;
        }
        if site.mode == Mode::Shadow {
            out += "Note       the site is in shadow mode, so the verdict is logged and not applied\n";
        }
        Ok(out)
    }

    /// What `--page` teaches, and the page itself.
    fn learn_page(
        &self,
        compiled: &CompiledPolicy,
        head: &Parts,
        host: &str,
        scheme: &str,
        now: Timestamp,
    ) -> anyhow::Result<(Learned, Option<Page>)> {
        let learned = Learned::default();
        let Some(path) = &self.page else { return Ok((learned, None)) };
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?.into();
        let url = self.page_url(head, host, scheme)?;
        let copy = compiled
            .rewriter
            .rewrite(&RewriteOptions { url: url.as_str(), ..RewriteOptions::html() }, &bytes);
        learned.record(&copy.with_context(|| format!("cannot learn {}", path.display()))?.actions, now);
        Ok((learned, Some(Page::new(&page::text(&bytes, "text/html"), url))))
    }

    fn body(&self) -> anyhow::Result<Vec<u8>> {
        let text = self.body.as_deref().unwrap_or_default();
        match text.strip_prefix('@') {
            Some(path) => std::fs::read(path).with_context(|| format!("cannot read {path}")),
            None => Ok(text.into()),
        }
    }

    fn head(&self, body: &[u8]) -> anyhow::Result<Parts> {
        let local = self.url.path_and_query().map_or("/", |local| local.as_str());
        let mut head = http::Request::builder().method(&self.method).uri(local).body(())?.into_parts().0;
        head.headers.extend(self.header.iter().cloned());
        head.headers.entry(USER_AGENT).or_insert(self.user_agent.clone());
        if !body.is_empty() {
            let json = matches!(body.trim_ascii_start().first(), Some(b'{' | b'['));
            let declared = if json { "application/json" } else { "application/x-www-form-urlencoded" };
            head.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(declared));
            head.headers.insert(CONTENT_LENGTH, body.len().into());
        }
        Ok(head)
    }

    /// For a bare path, the first site's first host.
    fn host(&self, head: &Parts, config: &Config) -> String {
        let sent = head.headers.get(HOST).and_then(|host| host.to_str().ok());
        let first =
            config.sites.first().and_then(|site| site.hosts.first()).map(|host| host.replace('*', "www"));
        let named = sent.or(self.url.authority().map(|authority| authority.as_str()));
        named.map(str::to_owned).or(first).unwrap_or_else(|| "localhost".to_owned())
    }

    fn page_url(&self, head: &Parts, host: &str, scheme: &str) -> anyhow::Result<url::Url> {
        let own = url::Url::parse(&format!("{scheme}://{}{}", host, head.uri))?;
        let referer = head.headers.get(REFERER).and_then(|referer| referer.to_str().ok());
        let written =
            self.page_url.as_deref().or(referer).unwrap_or(if self.method.is_safe() { "/" } else { "" });
        own.join(written).with_context(|| format!("`{written}` is not a URL"))
    }
}

fn describe_verdict(policy: &Policy, admission: &Admission) -> String {
    let pass = match admission {
        Admission::Relay => return "allowed: the policy does not apply".to_owned(),
        Admission::Challenge => return CHALLENGED.to_owned(),
        Admission::Answer(_) => return "allowed: doorward answers this itself".to_owned(),
        Admission::Charge(pass) => pass,
        Admission::Refuse(refusal) => {
            let wait = refusal.retry_after.map(|wait| format!("; retry after {} s", wait.as_secs()));
            let detail = refusal.detail.as_ref().map(|detail| format!("\n           {detail}"));
            let (status, reason) = (refusal.reason.status().as_u16(), refusal.reason.name());
            return format!(
                "{status} {reason} ({}){}{}",
                refusal.verb,
                wait.unwrap_or_default(),
                detail.unwrap_or_default()
            );
        }
    };
    let verdict = match &pass.approval {
        Some(submission) => format!("428 approval_required ({}), until a person approves", submission.verb),
        None if pass.ungoverned => "allowed: this request is open, outside the policy".to_owned(),
        None => "allowed".to_owned(),
    };
    pass.charges.iter().fold(verdict, |text, &rule| {
        format!("{text}\n           counts against rule {}: {}", rule.index() + 1, policy[rule].modifiers)
    })
}

fn parse_method(text: &str) -> Result<Method, &'static str> {
    text.to_ascii_uppercase().parse().map_err(|_| "expected a method such as GET or POST, then the URL")
}

/// A path is kept as typed, since its spelling may be the point.
fn parse_url(text: &str) -> Result<Uri, http::uri::InvalidUri> {
    const ILLEGAL: &percent_encoding::AsciiSet =
        &percent_encoding::CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>');
    let scheme = if text.starts_with('/') || text.contains("://") { "" } else { "https://" };
    format!("{scheme}{}", percent_encoding::utf8_percent_encode(text.trim(), ILLEGAL)).parse()
}

fn parse_header(text: &str) -> anyhow::Result<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':').context("expected `Name: value`")?;
    Ok((name.trim().parse()?, value.trim().parse()?))
}

const CHALLENGED: &str = "403 challenge, unless it has a pass";
