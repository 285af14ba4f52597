//! What commands print: errors, columns of text, and the choice between text and JSON.

use std::io::{self, Write};

use serde::Serialize;

use crate::audit::printable;
use crate::diagnostic::Report;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum OutputFormat {
    Text,
    Json,
}

impl OutputFormat {
    /// Prints `value` as JSON, or else what `text` makes of it.
    pub fn print<T: Serialize>(self, value: &T, text: impl FnOnce(&T) -> String) -> anyhow::Result<()> {
        let output = match self {
            Self::Text => text(value),
            Self::Json => serde_json::to_string_pretty(value)?,
        };
        Ok(print(format!("{}\n", output.trim_end()))?)
    }
}

/// Writes to standard output. A closed pipe is not an error.
pub fn print(output: impl AsRef<[u8]>) -> io::Result<()> {
    match io::stdout().lock().write_all(output.as_ref()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Writes an error to standard error. If that fails too, the exit status is left to tell.
pub fn complain(error: &anyhow::Error) {
    let _ = match error.downcast_ref::<Report>() {
        Some(report) => write!(io::stderr().lock(), "{report}"),
        None => writeln!(io::stderr().lock(), "error: {error:#}"),
    };
}

/// A heading, and whether the cells under it are text or numbers.
#[derive(Clone, Copy)]
pub enum Column {
    Left(&'static str),
    Right(&'static str),
}

/// Cells beyond the last column are left out.
pub fn table<const N: usize>(columns: &[Column], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let headings = columns.iter().map(|(Column::Left(heading) | Column::Right(heading))| heading.to_string());
    let mut lines = vec![headings.collect::<Vec<_>>()];
    lines.extend(rows.into_iter().map(|row| row.map(|cell| printable(&cell)).into()));

    let width = |place: usize| lines.iter().filter_map(|cells| Some(cells.get(place)?.chars().count())).max();
    let widths: Vec<_> = (0..columns.len()).filter_map(width).collect();
    let padded = |cells: &Vec<String>| {
        let cells = cells.iter().zip(columns).zip(&widths).map(|((cell, column), &width)| {
            let padding = " ".repeat(width - cell.chars().count());
            match column {
                Column::Left(_) => format!("{cell}{padding}  "),
                Column::Right(_) => format!("{padding}{cell}  "),
            }
        });
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    lines.iter().map(padded).collect()
}
