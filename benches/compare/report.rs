//! Results as Markdown tables, padded so that they also read well in a terminal.

use crate::table::{Measured, Target};

pub fn side_by_side(results: &[Measured]) -> String {
    let mut costs = vec![cells(["Workload", "doorward", "nginx", "Bare Pingora", "Ratio", "Target"])];
    let mut details = vec![cells(["Row", "Requests/s", "p50, ms", "p99, ms", "Peak memory, MB"])];
    for row in results {
        let [doorward, nginx, bare] = [Some(row.doorward), Some(row.nginx), row.bare_pingora]
            .map(|side| side.map_or_else(String::new, |sample| format!("{:.1}", sample.cpu_us)));
        costs.push(vec![row.title.clone(), doorward, nginx, bare, ratio(row), verdict(row)]);

        for (name, sample) in sides(row) {
            details.push(vec![
                format!("`{}`, {name}", row.id),
                format!("{:.0}", sample.requests_per_second),
                format!("{:.2}", sample.p50_us / 1000.0),
                format!("{:.2}", sample.p99_us / 1000.0),
                format!("{:.0}", sample.peak_mb),
            ]);
        }
    }
    format!("CPU time per request, in µs:\n\n{}\nUnder that load:\n\n{}", table(&costs), table(&details))
}

pub fn sides(row: &Measured) -> impl Iterator<Item = (&'static str, crate::lab::Sample)> {
    let peers = [("nginx", Some(row.nginx)), ("bare Pingora", row.bare_pingora)];
    [("doorward", Some(row.doorward))].into_iter().chain(peers).filter_map(|(name, side)| Some((name, side?)))
}

pub fn ratio(row: &Measured) -> String {
    match row.bare_pingora {
        Some(bare) => format!("costs {:.2}× bare Pingora", row.doorward.cpu_us / bare.cpu_us),
        None => format!("nginx costs {:.2}×", row.nginx.cpu_us / row.doorward.cpu_us),
    }
}

fn verdict(row: &Measured) -> String {
    let cost = row.doorward.cpu_us;
    match row.target {
        Target::TimesNginx(times) => format!("≥ {times}×, {}", met(row.nginx.cpu_us >= cost * times)),
        Target::WithinBare(times) => {
            format!("≤ {times}×, {}", met(row.bare_pingora.is_some_and(|bare| cost <= bare.cpu_us * times)))
        }
        Target::None => String::new(),
    }
}

pub fn met(met: bool) -> &'static str {
    if met { "met" } else { "missed" }
}

pub fn cells<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(String::from).into()
}

/// The first row is the heading. The first column is aligned left and the rest right.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let mut text = String::new();
    for (index, row) in rows.iter().enumerate() {
        let padded = row.iter().enumerate().map(|(column, cell)| match column {
            0 => format!("| {cell:<0$} ", width(column)),
            _ => format!("| {cell:>0$} ", width(column)),
        });
        text.extend(padded.chain(["|\n".into()]));
        if index == 0 {
            let rule =
                |column| format!("|-{}{}", "-".repeat(width(column)), if column == 0 { '-' } else { ':' });
            text.extend((0..row.len()).map(rule).chain(["|\n".into()]));
        }
    }
    text
}
