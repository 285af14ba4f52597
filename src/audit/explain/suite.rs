//! A file of cases, each with the verdict that it should get.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::case::{DEFAULT_AGENT, RequestCase, parse_header, parse_method, parse_url};
use super::explanation::Explanation;
use crate::audit::words::{counted, printable};
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Report, Source};

/// The results. Displays as text.
#[derive(Default, Serialize)]
pub struct Suite {
    passed: usize,
    pub failed: usize,
    cases: Vec<CaseResult>,
}

#[derive(Serialize)]
struct CaseResult {
    file: String,
    line: usize,
    name: Option<String>,
    expect: String,
    passed: bool,
    #[serde(flatten)]
    explanation: Explanation,
}

impl Suite {
    /// Judges each case of a file on its own: none spends another's budget, or learns from its page.
    pub fn run(&mut self, path: &Path, config: &Config, now: Timestamp) -> anyhow::Result<()> {
        let file = Source::read(path)?;
        let written: CasesFile =
            toml::from_str(&file.text).map_err(|error| Report::from_toml(&file, &error))?;
        ensure!(!written.case.is_empty(), "{} has no `[[case]]`", file.name);
        let line_ends: Vec<_> = memchr::memchr_iter(b'\n', file.text.as_bytes()).collect();
        for written in written.case {
            let (span, folder) = (written.request.span(), path.parent().unwrap_or(Path::new("")));
            let explanation =
                written.case(now).and_then(|case| case.explain(config, folder)).map_err(|error| {
                    Report::new(&file, vec![Diagnostic::error(format!("{error:#}")).at(span.clone())])
                })?;
            let (name, expect) = (written.name, written.expect.trim().to_lowercase());
            let passed = explanation.verdict.verdict == expect;
            *if passed { &mut self.passed } else { &mut self.failed } += 1;
            let line = line_ends.partition_point(|end| *end < span.start) + 1;
            self.cases.push(CaseResult { file: file.name.clone(), line, name, expect, passed, explanation });
        }
        Ok(())
    }
}

impl fmt::Display for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for CaseResult { file, line, name, expect, explanation, .. } in
            self.cases.iter().filter(|case| !case.passed)
        {
            let (name, got) = (name.as_ref().unwrap_or(&explanation.request), explanation.verdict.verdict);
            writeln!(f, "{}", printable(&format!("{file}:{line}: {name}: expected {expect}, got {got}")))?;
            let text = explanation.to_string();
            text.lines()
                .filter(|line| !line.is_empty())
                .try_for_each(|line| writeln!(f, "  {}", printable(line)))?;
            writeln!(f)?;
        }
        writeln!(f, "{}: {} passed, {} failed.", counted(self.cases.len(), "case"), self.passed, self.failed)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CasesFile {
    #[serde(default)]
    case: Vec<CaseTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseTable {
    name: Option<String>,
    request: Spanned<String>,
    expect: String,
    agent: Option<String>,
    address: Option<IpAddr>,
    headers: Option<Headers>,
    #[serde(default)]
    body: String,
    page: Option<PathBuf>,
    page_url: Option<String>,
    /// TOML's own kind of time, or text.
    at: Option<toml::Value>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a table such as { Referer = \"/cart\" }, or a list of \"Name: value\""
)]
enum Headers {
    Table(BTreeMap<String, String>),
    Lines(Vec<String>),
}

impl CaseTable {
    fn case(&self, now: Timestamp) -> anyhow::Result<RequestCase> {
        let request = self.request.get_ref().trim().split_once(char::is_whitespace);
        let (method, url) = request.context("a request is a method and a URL, such as \"POST /checkout\"")?;
        let headers = match &self.headers {
            Some(Headers::Table(table)) => {
                table.iter().map(|(name, value)| format!("{name}: {value}")).collect()
            }
            Some(Headers::Lines(lines)) => lines.clone(),
            None => Vec::new(),
        };
        let at = self
            .at
            .as_ref()
            .map(|at| at.as_str().map_or_else(|| at.to_string(), str::to_owned).trim().parse());
        Ok(RequestCase {
            method: parse_method(method).map_err(anyhow::Error::msg)?,
            url: parse_url(url.trim()).context("the URL is not valid")?,
            user_agent: self
                .agent
                .as_deref()
                .unwrap_or(DEFAULT_AGENT)
                .parse()
                .context("`agent` is not valid")?,
            address: self.address,
            headers: headers
                .iter()
                .map(|line| parse_header(line))
                .collect::<Result<_, _>>()
                .context("`headers`")?,
            body: self.body.clone(),
            page: self.page.clone(),
            page_url: self.page_url.clone(),
            at: at.transpose().context("`at` is a time such as 2027-01-02T23:00:00Z")?.unwrap_or(now),
        })
    }
}
