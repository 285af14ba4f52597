//! One event, and its two spellings. Neither lets a value start a line of its own.

use std::fmt::{self, Write};

use jiff::Timestamp;
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level};

use crate::telemetry::clip;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    /// A message, then `name=value` pairs
    #[default]
    Text,
    /// One JSON object a line
    Json,
}

pub(super) struct LogLine {
    time: Timestamp,
    level: Level,
    message: String,
    fields: Vec<(&'static str, Value)>,
    from_library: bool,
}

impl LogLine {
    pub(super) fn new(level: Level, message: String) -> Self {
        Self { time: Timestamp::now(), level, message, fields: Vec::new(), from_library: false }
    }

    pub(super) fn of(event: &Event<'_>) -> Self {
        let metadata = event.metadata();
        let mut line = Self::new(*metadata.level(), String::new());
        line.from_library = !metadata.target().starts_with(env!("CARGO_CRATE_NAME"));
        line.fields.reserve(metadata.fields().len());
        event.record(&mut line);
        line
    }

    pub(super) fn write(self, format: LogFormat, output: &mut String) -> fmt::Result {
        match format {
            LogFormat::Text => self.write_text(output),
            LogFormat::Json => self.write_json(output),
        }
    }

    fn write_text(self, output: &mut String) -> fmt::Result {
        write!(output, "{:.3} {:5} ", self.time, self.level)?;
        for character in self.message.trim_end().chars() {
            match character {
                // An excerpt of a faulty file stays readable, behind a margin that no entry starts with.
                '\n' if !self.from_library => output.push_str("\n  > "),
                ' '..='~' => output.push(character),
                _ => output.extend(character.escape_debug()),
            }
        }
        for (name, value) in &self.fields {
            match value {
                Value::String(text) if is_bare_word(text) => write!(output, " {name}={text}")?,
                Value::String(text) => write!(output, " {name}={text:?}")?,
                other => write!(output, " {name}={other}")?,
            }
        }
        writeln!(output)
    }

    fn write_json(self, output: &mut String) -> fmt::Result {
        let head = [
            ("time", format!("{:.3}", self.time).into()),
            ("level", self.level.as_str().to_lowercase().into()),
            ("message", self.message.into()),
        ];
        let members = head.into_iter().chain(self.fields).map(|(name, value)| (name.to_owned(), value));
        writeln!(output, "{}", Value::Object(members.collect::<Map<_, _>>()))
    }
}

impl Visit for LogLine {
    fn record_str(&mut self, field: &Field, text: &str) {
        let kept = |limit| match self.from_library {
            true => without_quoted_requests(clip(text, MAX_VALUE_BYTES)),
            false => clip(text, limit).to_owned(),
        };
        match field.name() {
            "message" => self.message = kept(MAX_MESSAGE_BYTES),
            // The bridge from `log` adds these.
            "log.target" => self.fields.push(("source", text.into())),
            "log.module_path" | "log.file" => {}
            name => self.fields.push((name, kept(MAX_VALUE_BYTES).into())),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        if field.name() != "log.line" {
            self.fields.push((field.name(), value.into()));
        }
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.fields.push((field.name(), value.into()));
    }
}

fn is_bare_word(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'=' | b'\\'))
}

/// Libraries quote URLs whole, and Pingora quotes a header that it cannot parse, cookies and all.
fn without_quoted_requests(text: &str) -> String {
    let before_header = text.split("buf: ").next().unwrap_or_default();
    let words = before_header.split(' ').map(|word| word.split('?').next().unwrap_or_default());
    words.collect::<Vec<_>>().join(" ")
}

const MAX_MESSAGE_BYTES: usize = 16 << 10;
const MAX_VALUE_BYTES: usize = 1 << 10;
