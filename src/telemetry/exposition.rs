//! One scrape's worth of samples.
//!
//! The prometheus crate's labelled vectors are not used: they hash label values without a separator,
//! so that `["ab", "c"]` and `["a", "bc"]` share a series, and they take a lock on every use.

use std::collections::BTreeMap;

use prometheus::TextEncoder;
use prometheus::core::Collector;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

#[derive(Default)]
pub struct Exposition {
    families: BTreeMap<String, MetricFamily>,
}

impl Exposition {
    pub fn counter(&mut self, name: &str, help: &str) -> Family<'_> {
        self.family(name, help, MetricType::COUNTER)
    }

    pub fn gauge(&mut self, name: &str, help: &str) -> Family<'_> {
        self.family(name, help, MetricType::GAUGE)
    }

    pub(super) fn collect(&mut self, collector: &dyn Collector) {
        for mut found in collector.collect() {
            let samples = found.take_metric();
            self.family(found.name(), found.help(), found.get_field_type()).0.mut_metric().extend(samples);
        }
    }

    /// Prometheus's text format.
    pub fn encode(self) -> prometheus::Result<String> {
        // The encoder rejects a family without samples.
        let filled = self.families.into_values().filter(|family| !family.get_metric().is_empty());
        TextEncoder::new().encode_to_string(&filled.collect::<Vec<_>>())
    }

    fn family(&mut self, name: &str, help: &str, kind: MetricType) -> Family<'_> {
        Family(self.families.entry(name.to_owned()).or_insert_with(|| {
            let mut family = MetricFamily::default();
            family.set_name(name.to_owned());
            family.set_help(help.to_owned());
            family.set_field_type(kind);
            family
        }))
    }
}

/// The samples of one metric.
pub struct Family<'a>(&'a mut MetricFamily);

impl Family<'_> {
    pub fn add(&mut self, labels: &[(&str, &str)], value: f64) -> &mut Self {
        let pairs = labels.iter().map(|&(name, value)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.to_owned());
            pair.set_value(value.to_owned());
            pair
        });
        let mut sample = Metric::from_label(pairs.collect());
        if self.0.get_field_type() == MetricType::COUNTER {
            let mut counter = Counter::default();
            counter.set_value(value);
            sample.set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            sample.set_gauge(gauge);
        }
        self.0.mut_metric().push(sample);
        self
    }
}
