//! `doorward explain`

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use http::{HeaderName, HeaderValue, Method, Uri};
use jiff::Timestamp;

use super::judging::JudgingArgs;
use super::output::OutputFormat;
use crate::audit::explain::{DEFAULT_AGENT, RequestCase, parse_header, parse_method, parse_url};

/// Show how one request would be judged, and why
#[derive(clap::Args)]
#[command(group = JudgingArgs::rules_file(true))]
pub struct ExplainArgs {
    /// Such as GET or POST
    #[arg(value_parser = parse_method)]
    method: Method,
    /// A URL, or a path and query
    #[arg(value_parser = parse_url)]
    url: Uri,
    #[command(flatten)]
    judging: JudgingArgs,
    /// The visitor's User-Agent
    #[arg(
        long,
        short = 'A',
        env = "DOORWARD_USER_AGENT",
        value_name = "UA",
        default_value = DEFAULT_AGENT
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
    /// How to print the result
    #[arg(long, env = "DOORWARD_FORMAT", default_value = "text", ignore_case = true)]
    format: OutputFormat,
}

impl ExplainArgs {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Self {
            method,
            url,
            judging,
            user_agent,
            address,
            header: headers,
            body,
            page,
            page_url,
            at,
            format,
        } = self;
        let (body, at) = (body.unwrap_or_default(), at.unwrap_or_else(Timestamp::now));
        let case = RequestCase { method, url, user_agent, address, headers, body, page, page_url, at };
        format.print(&case.explain(&judging.config()?, Path::new(""))?, ToString::to_string)?;
        Ok(ExitCode::SUCCESS)
    }
}
