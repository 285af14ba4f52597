use std::io::{self, BufRead, BufReader, Write};
use std::sync::mpsc;

use serde_json::Value;

use super::writer::MAX_QUEUED_LINES;
use super::*;

fn log_to(output: impl Write + Send + 'static, format: LogFormat, events: impl FnOnce()) {
    let layer = RateLimitedLayer::new(LogWriter::spawn(output, format).unwrap());
    tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), events);
}

/// The lines written for `events`, without reports of what other tests have dropped.
fn logged(format: LogFormat, events: impl FnOnce()) -> Vec<String> {
    let (reader, writer) = io::pipe().unwrap();
    log_to(writer, format, events);
    BufReader::new(reader).lines().map(Result::unwrap).filter(|line| !line.contains("were dropped")).collect()
}

const FORGERY: &str = "x\" a=b\r\n2027-01-02T00:00:00.000Z INFO  forged\u{1b}[2J\u{2028}\u{202e}";

#[test]
fn a_value_stays_one_quoted_value() {
    let lines =
        logged(LogFormat::Text, || tracing::info!(plain = "/a", path = FORGERY, count = 3, "refused"));
    let expected = r#"INFO  refused plain=/a path="x\" a=b\r\n2027-01-02T00:00:00.000Z INFO  forged\u{1b}[2J\u{2028}\u{202e}" count=3"#;
    assert_eq!(lines.len(), 1);
    assert_eq!(lines[0].split_once(' ').unwrap().1, expected);
}

#[test]
fn json_carries_values_exactly() {
    let lines = logged(LogFormat::Json, || tracing::warn!(path = FORGERY, count = 3, "two\nlines"));
    let [line] = &lines[..] else { panic!("{lines:?}") };
    let line: Value = serde_json::from_str(line).unwrap();
    assert_eq!((&line["path"], &line["count"]), (&FORGERY.into(), &3.into()));
    assert_eq!((&line["level"], &line["message"]), (&"warn".into(), &"two\nlines".into()));
    assert!(line["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
}

#[test]
fn a_message_cannot_start_an_entry() {
    let own = logged(LogFormat::Text, || tracing::warn!("{FORGERY}"));
    assert!(own[1].starts_with("  > 2027") && own.len() == 2, "{own:?}");
    assert_eq!(logged(LogFormat::Text, || tracing::warn!(target: "h2", "{FORGERY}")).len(), 1);
}

#[test]
fn what_libraries_quote_of_a_request_is_left_out() {
    let lines = logged(LogFormat::Text, || {
        tracing::error!(target: "pingora", "GET /reset?token=secret failed: buf: GET /\\r\\nCookie: secret");
    });
    assert!(lines[0].ends_with("ERROR GET /reset failed:"), "{lines:?}");
}

#[test]
fn a_flood_of_one_message_leaves_room_for_others() {
    let lines = logged(LogFormat::Text, || {
        (0..100_000).for_each(|_| tracing::error!("the origin is down"));
        tracing::error!("the reload failed");
    });
    assert!((1_000..50_000).contains(&lines.len()), "{}", lines.len());
    assert!(lines.last().unwrap().ends_with("the reload failed"));
}

#[test]
fn a_blocked_output_blocks_nobody_and_the_loss_is_counted() {
    let (reader, writer) = io::pipe().unwrap();
    let (before, sent) = (dropped(), 2 * MAX_QUEUED_LINES);
    log_to(writer, LogFormat::Text, || (0..sent).for_each(|_| tracing::info!(target: VERDICTS, "a verdict")));
    let written = io::read_to_string(reader).unwrap().matches("a verdict").count();
    assert!((MAX_QUEUED_LINES..sent).contains(&written), "{written}");
    assert!(dropped() - before >= (sent - written) as u64);
}

#[test]
fn logging_resumes_on_a_new_line_after_a_full_disk() {
    struct FullOnce(Option<mpsc::Sender<()>>, io::PipeWriter);
    impl Write for FullOnce {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0
                .take()
                .map_or_else(|| self.1.write(bytes), |_failed| Err(io::ErrorKind::StorageFull.into()))
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let ((failing, failed), (reader, writer)) = (mpsc::channel(), io::pipe().unwrap());
    log_to(FullOnce(Some(failing), writer), LogFormat::Text, || {
        tracing::info!("lost");
        failed.recv().unwrap_err();
        tracing::info!("kept");
    });
    let text = io::read_to_string(reader).unwrap();
    assert!(text.starts_with('\n') && text.contains("INFO  kept\n") && !text.contains("lost"), "{text}");
}
