//! Markdown's own syntax: spacing, indentation, marks and escapes.
//!
//! Nothing is written until there is text for it, so an empty element leaves no trace.

use std::borrow::Cow;

/// Spans and indentation can make Markdown far longer than its page.
pub(super) const MAX_MARKDOWN_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct MarkdownWriter {
    text: String,
    /// What is due before the next text.
    gap: Gap,
    /// The open quotes, list items and headings.
    blocks: Vec<Container>,
    /// The open emphases and links, each as its opening and closing. So many of them have been written.
    marks: Vec<(&'static str, Cow<'static, str>)>,
    written_marks: usize,
    /// Where the heading or link began that must stay on one line.
    one_line_from: Option<usize>,
    /// Where the text of the current line begins, after its indentation.
    line_start: usize,
    in_cell: bool,
}

#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    #[default]
    None,
    Space,
    /// A line end that a renderer keeps.
    Break,
    Line,
    Paragraph,
}

struct Container {
    marker: String,
    has_begun: bool,
}

impl MarkdownWriter {
    /// For a cell of a table, which is one line.
    pub fn for_cell() -> Self {
        Self { in_cell: true, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.text.len()
    }

    pub fn finish(self) -> String {
        self.text
    }

    /// Whether what comes next cannot have lines of its own.
    pub fn is_one_line(&self) -> bool {
        self.in_cell || self.one_line_from.is_some()
    }

    pub fn gap(&mut self, gap: Gap) {
        self.gap =
            if (self.gap, gap) == (Gap::Break, Gap::Break) { Gap::Paragraph } else { self.gap.max(gap) };
    }

    /// Between the items of a list, whatever the last one ended with.
    pub fn next_item(&mut self) {
        self.gap = Gap::Line;
    }

    /// `marker` goes before the block's first line.
    pub fn open_block(&mut self, marker: String) {
        self.blocks
            .push(Container { marker, has_begun: self.one_line_from.is_some_and(|from| from < self.len()) });
    }

    pub fn close_block(&mut self) {
        self.blocks.pop();
    }

    pub fn is_marked(&self, opening: &str) -> bool {
        self.marks.iter().any(|mark| mark.0 == opening)
    }

    pub fn open_mark(&mut self, opening: &'static str, closing: impl Into<Cow<'static, str>>) {
        self.marks.push((opening, closing.into()));
    }

    pub fn close_mark(&mut self) {
        if let Some((_, closing)) = self.marks.pop().filter(|_| self.written_marks > self.marks.len()) {
            self.text += &closing;
            self.written_marks -= 1;
        }
    }

    /// Gives what to end it with.
    pub fn begin_one_line(&mut self) -> Option<usize> {
        self.one_line_from.replace(self.one_line_from.unwrap_or(self.text.len()))
    }

    pub fn end_one_line(&mut self, outer: Option<usize>) {
        self.one_line_from = outer;
    }

    /// Text as a browser lays it out, escaped only where Markdown would take it for syntax.
    pub fn text(&mut self, text: &str) {
        for (index, word) in
            text.split(|letter: char| letter.is_ascii_whitespace() || letter == '\u{a0}').enumerate()
        {
            if index > 0 {
                self.gap(Gap::Space);
            }
            if !word.is_empty() {
                self.begin();
                self.word(word);
            }
        }
    }

    /// Markdown that is ready as it is, on one line.
    pub fn verbatim(&mut self, markdown: &str) {
        self.begin();
        self.text += &if self.in_cell { markdown.replace('|', "\\|").into() } else { Cow::from(markdown) };
    }

    /// A block of such lines, which no mark can enclose.
    pub fn lines<'l>(&mut self, lines: impl Iterator<Item = &'l str>) {
        self.gap(Gap::Paragraph);
        self.close_written_marks();
        let marks = std::mem::take(&mut self.marks);
        for line in lines {
            if self.len() > MAX_MARKDOWN_BYTES {
                break;
            }
            self.verbatim(line);
            self.gap(Gap::Line);
        }
        self.marks = marks;
        self.gap(Gap::Paragraph);
    }

    /// Writes all that is due before text.
    fn begin(&mut self) {
        let stays_on_line = self.one_line_from.is_some_and(|from| from < self.text.len());
        match std::mem::take(&mut self.gap) {
            _ if self.text.is_empty() => self.indent(),
            Gap::None => {}
            gap if gap == Gap::Space || stays_on_line => self.text.push(' '),
            gap => {
                self.close_written_marks();
                self.text += if self.in_cell {
                    "<br>"
                } else if gap == Gap::Break {
                    "  \n"
                } else {
                    "\n"
                };
                if gap == Gap::Paragraph && !self.in_cell {
                    self.text.extend(
                        self.blocks.iter().take_while(|block| block.has_begun).map(Container::continuation),
                    );
                    self.text.truncate(self.text.trim_end_matches(' ').len());
                    self.text.push('\n');
                }
                self.indent();
            }
        }
        for (opening, _) in &self.marks[self.written_marks..] {
            // Or the link would be an image.
            if *opening == "[" && self.text.ends_with('!') {
                self.text.insert(self.text.len() - 1, '\\');
            }
            self.text += opening;
        }
        self.written_marks = self.marks.len();
    }

    fn indent(&mut self) {
        for block in &mut self.blocks {
            let has_begun = std::mem::replace(&mut block.has_begun, true);
            self.text += if has_begun { block.continuation() } else { &block.marker };
        }
        self.line_start = self.text.len();
    }

    fn close_written_marks(&mut self) {
        let written = &self.marks[..std::mem::take(&mut self.written_marks)];
        self.text.extend(written.iter().rev().map(|(_, closing)| &**closing));
    }

    fn word(&mut self, word: &str) {
        let starts_line = self.text.len() == self.line_start && !self.in_cell;
        if !starts_line
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b',' || byte == b'.')
        {
            return self.text += word;
        }
        for (at, letter) in word.char_indices() {
            let (before, after) = (&word[..at], &word[at + letter.len_utf8()..]);
            let is_syntax = match letter {
                // A soft hyphen is seen only where a line breaks.
                '\u{ad}' => continue,
                '*' | '`' | '[' | ']' => true,
                '\\' => !after.starts_with(char::is_alphanumeric),
                '_' => !before.ends_with(char::is_alphanumeric) || !after.starts_with(char::is_alphanumeric),
                '~' => after.starts_with('~') || before.ends_with('~'),
                '<' => after.starts_with(|next: char| next.is_ascii_alphabetic() || "/!?".contains(next)),
                '&' => after
                    .trim_start_matches(|next: char| next.is_ascii_alphanumeric() || next == '#')
                    .starts_with(';'),
                '|' => self.in_cell,
                '>' => starts_line && at == 0,
                '#' | '+' | '-' | '=' => starts_line && at == 0 && word.trim_start_matches(letter).is_empty(),
                '.' | ')' => {
                    starts_line
                        && at > 0
                        && after.is_empty()
                        && before.bytes().all(|byte| byte.is_ascii_digit())
                }
                _ => false,
            };
            self.text.extend(is_syntax.then_some('\\').into_iter().chain([letter]));
        }
    }
}

impl Container {
    /// What goes before its later lines.
    fn continuation(&self) -> &str {
        const SPACES: &str = "                        ";
        if self.marker == "> " { "> " } else { &SPACES[..self.marker.len().min(SPACES.len())] }
    }
}
