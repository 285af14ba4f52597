//! Agents' requests over time, as stacked bars.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::traffic::{ranked, verdict};
use crate::telemetry::{Interval, Series};

#[derive(Serialize)]
pub(super) struct Chart {
    /// The name of each layer, from the bottom up.
    layers: Vec<String>,
    bars: Vec<Bar>,
    /// The top of the scale, which has whole numbers at its quarters.
    top: u64,
}

impl Chart {
    pub(super) fn of(history: &[Interval], split: Split, shadow: bool) -> Self {
        let ranking = ranked(history, |series| Some(split.layer_of(series, shadow)));
        let mut layers: Vec<_> =
            ranking.iter().take(MAX_LAYERS).map(|(name, _)| (*name).to_owned()).collect();
        if ranking.len() > MAX_LAYERS {
            layers[MAX_LAYERS - 1] = "others".to_owned();
        }
        let bar = |interval: &Interval| {
            let mut counts = vec![0; layers.len()];
            for (series, count) in &interval.agents {
                let layer = layers.iter().position(|name| name == split.layer_of(series, shadow));
                counts[layer.unwrap_or(MAX_LAYERS - 1)] += count;
            }
            let start = Timestamp::from_second(interval.start).unwrap_or_default();
            Bar { clock: start.strftime("%T").to_string(), total: counts.iter().sum(), counts }
        };
        let bars: Vec<_> = history.iter().map(bar).collect();
        let top = round_up(bars.iter().map(|bar| bar.total).max().unwrap_or_default());
        Self { layers, bars, top }
    }
}

#[derive(Serialize)]
struct Bar {
    clock: String,
    total: u64,
    /// By layer.
    counts: Vec<u64>,
}

/// What the layers of a bar stand for.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Split {
    #[default]
    Agent,
    Trust,
    Verdict,
}

impl Split {
    fn layer_of(self, series: &Series, shadow: bool) -> &str {
        match self {
            Self::Agent => &series.agent,
            Self::Trust => series.outcome.trust.name(),
            Self::Verdict => verdict(series, shadow),
        }
    }
}

fn round_up(highest: u64) -> u64 {
    let quarter = highest.div_ceil(4).max(1);
    let unit = 10_u64.pow(quarter.ilog10());
    4 * quarter.next_multiple_of(if quarter < 3 * unit && unit > 1 { unit / 2 } else { unit })
}

/// The stylesheet has this many colours.
const MAX_LAYERS: usize = 7;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::identity::{Category, Trust};
    use crate::telemetry::RequestOutcome;

    #[test]
    fn the_scale_is_round_and_just_above_the_highest_bar() {
        assert_eq!([0, 4, 5, 41, 100, 130, 1_234].map(round_up), [4, 4, 8, 60, 100, 160, 1_600]);
    }

    #[test]
    fn the_quietest_agents_share_a_layer() {
        let (category, trust) = (Category::Assistant, Trust::Claimed);
        let outcome =
            RequestOutcome { category, trust, verb: None, refusal: None, shadow: false, rule: None };
        let agents = (1..=9).map(|count| (Series { agent: format!("Bot{count}").into(), outcome }, count));
        let chart =
            Chart::of(&[Interval { agents: agents.collect(), ..Interval::default() }], Split::Agent, false);
        assert_eq!(chart.layers, ["Bot9", "Bot8", "Bot7", "Bot6", "Bot5", "Bot4", "others"]);
        assert_eq!(chart.bars[0].counts, [9, 8, 7, 6, 5, 4, 3 + 2 + 1]);
    }
}
