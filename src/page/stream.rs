//! The copy of a page that is too slow or too long to wait for.
//!
//! It is what the whole page would give, wherever the network cut it. To that end, output is held back
//! from an open form, which must be learned first, and from a script, comment or attribute, which may
//! repeat text that is withheld further on.

use std::cell::Cell;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use encoding_rs::Encoding;

use super::charset::{self, Transcoder};
use super::coding::Encoder;
use super::edit::Window;
use super::input::{Input, Patience, READ_BYTES, StreamEvent};
use super::plan::Planner;
use super::rules::READS;
use super::{Coding, MAX_PAGE_BYTES, PageError, PageFormat, RewriteOptions, Rewriter, json, sniff};
use crate::action::PageActions;
use crate::action::elements::Extent;
use crate::dom::{Parser, Syntax};
use crate::policy::RuleId;

/// Past this much, nothing more is held back for a script's or a form's sake.
const MAX_HELD_BYTES: usize = 1 << 20;

/// The next part of a copy.
pub struct Piece {
    /// In the coding that is wanted.
    pub bytes: Bytes,
    /// To be recorded before the bytes are sent.
    pub actions: Option<Arc<PageActions>>,
    /// The narrow read rules that first decide something here.
    pub narrow_reads: Vec<RuleId>,
}

impl Rewriter {
    /// Rewrites a page as it arrives, always to HTML. Blocks whenever `next` or `send` does.
    pub fn stream(
        &self,
        options: &RewriteOptions,
        next: impl FnMut() -> StreamEvent,
        mut send: impl FnMut(Piece) -> io::Result<()>,
    ) -> Result<(), PageError> {
        let options = &RewriteOptions { format: PageFormat::Html, ..*options };
        let patience = &Cell::new(Patience::Everything);
        let mut input = Input::new(next, options.coding, patience)?;

        let looking_ahead: Vec<_> =
            self.rules.policy.matcher().for_any_page().rules_looking_ahead().collect();
        let start = self.read_start(options, &mut input, &looking_ahead)?;
        if input.ended {
            let options = RewriteOptions { coding: Coding::Identity, ..*options };
            let copy = self.rewrite(&options, &start.into())?;
            return Ok(send(Piece {
                bytes: copy.body,
                actions: Some(copy.actions),
                narrow_reads: copy.narrow_reads,
            })?);
        }

        let mut stream =
            Stream::new(self, options, charset::of(&start, options.content_type), &looking_ahead);
        let mut encoder = Encoder::new(options.wanted)?;
        stream.read(&start)?;
        while !input.ended {
            let (bytes, mut piece) = stream.take(patience.get())?;
            if !bytes.is_empty() {
                piece.bytes = encoder.push(bytes)?.into();
            }
            if !piece.bytes.is_empty() || piece.actions.is_some() || !piece.narrow_reads.is_empty() {
                send(piece)?;
            }
            stream.read(input.read()?)?;
        }
        let (bytes, piece) = stream.finish()?;
        Ok(send(Piece { bytes: encoder.finish(&bytes)?.into(), ..piece })?)
    }

    /// Reads as much as it takes to begin, which may be the whole page.
    fn read_start(
        &self,
        options: &RewriteOptions,
        input: &mut Input,
        looking_ahead: &[RuleId],
    ) -> Result<Vec<u8>, PageError> {
        let about_reading =
            |&rule: &RuleId| READS.iter().any(|&verb| self.rules.policy[rule].verb.covers(verb));
        // Only the whole page shows what `:has()` matches, and that all of it is really UTF-16, or JSON.
        let needs_whole = |start: &[u8]| {
            json::may_start(start)
                || self.may_withhold(options.withhold)
                    && (looking_ahead.iter().any(about_reading)
                        || charset::is_utf16(charset::of(start, options.content_type)))
        };
        let (mut start, mut waits) = (Vec::new(), false);
        while !input.ended {
            let enough = match looking_ahead {
                _ if input.patience.get() < Patience::Everything && start.len() > 3 => true,
                [] => settles_charset(&start, options),
                _ => start.len() > MAX_HELD_BYTES,
            };
            waits = waits || enough && needs_whole(&start);
            if enough && !waits {
                break;
            } else if start.len() > MAX_PAGE_BYTES {
                return Err(PageError::TooLarge);
            }
            start.extend_from_slice(input.read()?);
        }
        Ok(start)
    }
}

fn settles_charset(start: &[u8], options: &RewriteOptions) -> bool {
    let past_head = || start.windows(5).any(|tag| tag.eq_ignore_ascii_case(b"<body"));
    start.len() >= charset::PRESCAN_BYTES
        || start.len() > 3 && (charset::declared(start, options.content_type).is_some() || past_head())
}

struct Stream<'r> {
    rewriter: &'r Rewriter,
    options: &'r RewriteOptions<'r>,
    charset: &'static Encoding,
    transcoder: Option<Transcoder>,
    /// `None` once the page has proved too complex, and the rest is passed on untagged.
    parser: Option<Parser<'static>>,
    planner: Planner<'r>,
    /// The page from `sent` on.
    held: Vec<u8>,
    sent: usize,
    /// Its first bytes, which show whether it is text.
    opening: Vec<u8>,
    patience: Patience,
    /// Where the prose begins that output waits at, once nothing else is waited for.
    prose_start: Option<usize>,
    /// Some rule could not be matched, so a form might be learned as more open than it is.
    partial_policy: bool,
    reported_reads: Vec<RuleId>,
}

impl<'r> Stream<'r> {
    fn new(
        rewriter: &'r Rewriter,
        options: &'r RewriteOptions,
        charset: &'static Encoding,
        skipped: &[RuleId],
    ) -> Self {
        let encoding = charset::edited_in(charset);
        let matcher = rewriter.rules.policy.matcher().for_start_tags();
        let mut planner = Planner::new(&rewriter.rules, matcher, options, encoding);
        planner.waits_for_buttons = true;
        Self {
            rewriter,
            options,
            charset,
            transcoder: Transcoder::new(charset),
            parser: Some(Parser::new(Syntax { encoding, xml: options.is_xhtml() })),
            planner,
            held: Vec::new(),
            sent: 0,
            opening: Vec::new(),
            patience: Patience::Everything,
            prose_start: None,
            partial_policy: !skipped.is_empty(),
            reported_reads: Vec::new(),
        }
    }

    fn read(&mut self, bytes: &[u8]) -> Result<(), PageError> {
        let known = self.held.len();
        match &mut self.transcoder {
            Some(transcoder) => self.held.extend(transcoder.decode(bytes, false)),
            None => self.held.extend_from_slice(bytes),
        }
        self.opening.extend(self.held[known..].iter().take(sniff::SNIFFED_BYTES - self.opening.len()));
        match self.parse() {
            Err(PageError::TooComplex | PageError::NotText)
                if !self.rewriter.may_withhold(self.options.withhold) =>
            {
                self.parser = None
            }
            outcome => outcome?,
        }
        Ok(())
    }

    fn parse(&mut self) -> Result<(), PageError> {
        let Some(parser) = &mut self.parser else { return Ok(()) };
        if sniff::looks_binary(&self.opening) {
            return Err(PageError::NotText);
        }
        self.planner.follow(parser, Window { start: self.sent, bytes: &self.held }, false)
    }

    /// What can be sent now, and the rest of its piece.
    fn take(&mut self, patience: Patience) -> Result<(Vec<u8>, Piece), PageError> {
        let has_room = self.held.len() <= MAX_HELD_BYTES;
        self.patience = self.patience.min(if has_room { patience } else { Patience::Nothing });
        let window = Window { start: self.sent, bytes: &self.held };
        let Some(parser) = &mut self.parser else {
            let (end, piece) = (window.end(), self.piece()?);
            return Ok((self.release(end, false), piece));
        };
        if !parser.tree().fresh.is_empty() {
            if self.patience == Patience::Everything {
                return Ok((Vec::new(), self.piece()?));
            }
            self.planner.waits_for_buttons = false;
            self.planner.follow(parser, window, false)?;
        }
        self.planner.prune(parser);
        let finished = match parser.unfinished_text() {
            Some((parent, end)) if self.planner.passes_text(parser.tree(), parent) => end,
            _ => parser.unfinished_from().max(self.sent),
        };
        let awaited = match self.patience {
            Patience::Everything => {
                self.planner.undecided_from().into_iter().chain(self.planner.learner.open_form_start()).min()
            }
            Patience::Prose => {
                self.prose_start = self.prose_start.or_else(|| self.planner.decide_up_to_prose(window));
                self.prose_start
            }
            Patience::Nothing => {
                self.planner.decide_early(window);
                None
            }
        };
        let end = awaited.map_or(finished, |start| start.min(finished));
        // What is awaited may be the value of an attribute that goes whole.
        let straddling =
            self.planner.edits.iter().find(|edit| edit.range.start < end && end < edit.range.end);
        let end = straddling.map_or(end, |edit| edit.range.start);
        if window.end() - end > MAX_PAGE_BYTES {
            return Err(PageError::TooLarge);
        }
        let piece = self.piece()?;
        Ok((self.release(end, false), piece))
    }

    fn finish(mut self) -> Result<(Vec<u8>, Piece), PageError> {
        let window = Window { start: self.sent, bytes: &self.held };
        if let Some(parser) = &mut self.parser {
            self.planner.follow(parser, window, true)?;
            self.planner.finish(window);
        }
        let (end, piece) = (window.end(), self.piece()?);
        Ok((self.release(end, true), piece))
    }

    /// A piece without its bytes.
    fn piece(&mut self) -> Result<Piece, PageError> {
        let mut elements = self.planner.learner.take();
        elements.encoding = Some(self.charset);
        if self.partial_policy {
            elements.forms.clear();
            elements.extent = Extent::Piece;
        }
        let is_empty = elements.links.is_empty() && elements.forms.is_empty() && elements.media.is_empty();
        let is_news = !is_empty || elements.extent != Extent::Piece;
        let mut narrow_reads = self.planner.narrow_reads.clone();
        narrow_reads.retain(|rule| !self.reported_reads.contains(rule));
        self.reported_reads.extend(&narrow_reads);
        let actions = is_news.then(|| self.rewriter.actions(&elements, self.options)).transpose()?;
        Ok(Piece { bytes: Bytes::new(), actions, narrow_reads })
    }

    /// The copy of the page up to `end`, which is then forgotten.
    fn release(&mut self, end: usize, last: bool) -> Vec<u8> {
        if end == self.sent && !last {
            return Vec::new();
        }
        self.planner.sort_edits();
        let ready = self.planner.edits.partition_point(|edit| edit.range.end <= end);
        let copy = Window { start: self.sent, bytes: &self.held }.apply(&self.planner.edits[..ready], end);
        self.planner.edits.drain(..ready);
        self.planner.note_sent(&copy);
        self.held.drain(..end - self.sent);
        self.held.shrink_to(2 * self.held.len().max(READ_BYTES));
        self.sent = end;
        match &mut self.transcoder {
            Some(transcoder) => transcoder.encode(&copy, last),
            None => copy,
        }
    }
}
