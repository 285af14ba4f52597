//! `doorward rewrite`

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use bytes::Bytes;
use clap::builder::BoolishValueParser;

use crate::action::Interest;
use crate::diagnostic::Source;
use crate::discovery::{Cors, Discovery};
use crate::page::{MAX_PAGE_BYTES, PageError, PageFormat, Piece, RewriteOptions, Rewriter, StreamEvent};
use crate::policy::Policy;

/// Print the copy of a page that an agent would be given
#[derive(clap::Args)]
pub struct RewriteArgs {
    /// An HTML file, or - for standard input
    page: PathBuf,
    /// The agent-permissions.json to apply
    #[arg(long, env = "DOORWARD_POLICY", value_name = "FILE")]
    policy: PathBuf,
    /// Print Markdown, as for `Accept: text/markdown`
    #[arg(long, env = "DOORWARD_MARKDOWN", value_parser = BoolishValueParser::new())]
    markdown: bool,
    /// The Content-Type that the origin sends the page with, for its charset or for XHTML
    #[arg(long, env = "DOORWARD_CONTENT_TYPE", value_name = "TYPE", default_value = "text/html")]
    content_type: String,
    /// Link to the discovery files in this folder too
    #[arg(long, env = "DOORWARD_DISCOVERY_DIR", value_name = "DIR")]
    discovery_dir: Option<PathBuf>,
}

impl RewriteArgs {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let source = Source::read(&self.policy)?;
        let policy = Arc::new(Policy::parse(&source)?);
        let discovery = Discovery::load(&source, self.discovery_dir.as_deref(), &[], Cors::default())?;
        let rewriter = Rewriter::new(policy, Interest::default(), &discovery.published.link_markup(""));
        let options = RewriteOptions {
            content_type: &self.content_type,
            format: if self.markdown { PageFormat::Markdown } else { PageFormat::Html },
            ..RewriteOptions::html()
        };
        let (start, rest) =
            open(&self.page).with_context(|| format!("cannot read {}", self.page.display()))?;
        match print(&rewriter, &options, start, rest) {
            Err(PageError::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => {}
            outcome => outcome.with_context(|| format!("cannot rewrite {}", self.page.display()))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// As much of the page as can be rewritten whole, and the rest.
fn open(page: &Path) -> io::Result<(Bytes, Box<dyn Read>)> {
    let mut file: Box<dyn Read> =
        if page == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(page)?) };
    Ok((read(&mut file, MAX_PAGE_BYTES + 1)?, file))
}

fn print(
    rewriter: &Rewriter,
    options: &RewriteOptions,
    start: Bytes,
    mut rest: impl Read,
) -> Result<(), PageError> {
    let mut out = io::stdout().lock();
    match rewriter.rewrite(options, &start) {
        Err(PageError::TooLarge) if options.format == PageFormat::Html => {
            let mut start = Some(start);
            let next = || match start.take().map_or_else(|| read(&mut rest, 1 << 16), Ok) {
                Ok(bytes) if bytes.is_empty() => StreamEvent::End,
                Ok(bytes) => StreamEvent::Bytes(bytes),
                Err(_) => StreamEvent::Broken,
            };
            rewriter.stream(options, next, |piece: Piece| out.write_all(&piece.bytes))?;
        }
        copy => out.write_all(&copy?.body)?,
    }
    Ok(out.flush()?)
}

fn read(file: &mut impl Read, limit: usize) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    file.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
