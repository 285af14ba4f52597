//! The side-by-side results as an SVG bar chart.
//!
//! It paints its own background, so it stays readable when the page around it has the other theme.

use crate::report;
use crate::table::Measured;

pub fn draw(results: &[Measured]) -> String {
    let mut marks = String::new();
    let mut y = 84.0;
    for row in results {
        marks += &format!("<text x=\"24\" y=\"{}\" class=\"row\">{}</text>\n", y + 11.0, row.title);
        marks += &format!("<text x=\"24\" y=\"{}\" class=\"note\">{}</text>\n", y + 28.0, report::ratio(row));
        let longest = report::sides(row).map(|(_, sample)| sample.cpu_us).fold(f64::MIN_POSITIVE, f64::max);
        for (name, sample) in report::sides(row) {
            let length = (sample.cpu_us / longest * LONGEST_BAR).max(2.0);
            marks += &format!(
                "<rect x=\"{BARS_START}\" y=\"{y}\" width=\"{length:.1}\" height=\"14\" rx=\"2\" class=\"{name}\"/>\
                 <text x=\"{:.1}\" y=\"{}\">{:.0} µs <tspan class=\"note\">{name}</tspan></text>\n",
                BARS_START + length + 6.0,
                y + 11.0,
                sample.cpu_us,
            );
            y += 17.0;
        }
        y += 16.0;
    }
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="860" height="{y}" viewBox="0 0 860 {y}" role="img">
<title>CPU time per request of doorward, nginx and bare Pingora</title>
<style>{STYLE}</style>
<rect width="100%" height="100%" rx="8" class="card"/>
<text x="24" y="36" class="heading">CPU time per request</text>
<text x="24" y="56" class="note">Shorter is better. One core; each workload has its own scale.</text>
{marks}</svg>
"#
    )
}

const BARS_START: f64 = 370.0;
const LONGEST_BAR: f64 = 345.0;

const STYLE: &str = "
text { font: 12px system-ui, 'Segoe UI', Helvetica, Arial, sans-serif; fill: #1f2328 }
.heading { font-size: 18px; font-weight: 600 }
.row { font-size: 13px; font-weight: 600 }
.note { fill: #59636e }
.card { fill: #f6f8fa }
.doorward { fill: #0f766e }
.nginx { fill: #818b98 }
.bare { fill: #c4ccd6 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc }
  .note { fill: #9198a1 }
  .card { fill: #151b23 }
  .doorward { fill: #2dd4bf }
  .bare { fill: #454d58 }
}
";
