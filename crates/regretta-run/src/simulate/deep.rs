//! A deep tail as JSON, as a table and as a curve.

use regretta_report::Series;
use regretta_sim::deep::Tail;
use regretta_sim::statistics::Distribution;
use regretta_sim::{Metric, Plan};
use serde::Serialize;

use super::single::words;
use crate::text::{interval, number};

pub(super) const NOTE: &str = "Where subset simulation gives one, the quantile is its estimate.";
pub(super) const HEADER: [&str; 5] =
    ["delta", "quantile", "approximate 95% interval", "plain trials", "their 95% interval"];

/// The estimate at one failure probability, beside that of the plain trials.
#[derive(Debug, Serialize)]
struct Depth {
    delta: f64,
    quantile: Option<f64>,
    quantile_interval: Option<[f64; 2]>,
    plain_quantile: Option<f64>,
    plain_interval: Option<[f64; 2]>,
}

#[derive(Debug, Serialize)]
pub(super) struct DeepTail {
    /// Always true, for a reader of the JSON: this is an estimate, and no guarantee.
    approximate: bool,
    /// Whether there is an estimate at every depth.
    mixed: bool,
    /// Why not.
    reason: Option<String>,
    populations: u64,
    /// The trials that the populations may play, in all.
    trials: u64,
    bytes_per_thread: u64,
    quantiles: Vec<Depth>,
}

impl DeepTail {
    pub(super) fn new(plan: &Plan, tail: &Tail, plain: &Distribution) -> Self {
        let scenario = plan.scenario();
        let settings = scenario.deep_tail.unwrap_or_default();
        let deepest = settings.depth.unwrap_or(scenario.delta);
        let decades = (1..=12).map(|decade| 1.0 / libm::pow(10.0, f64::from(decade)));
        let mut deltas: Vec<f64> =
            decades.filter(|&delta| delta > deepest).chain([deepest, scenario.delta]).collect();
        deltas.sort_by(|a, b| b.total_cmp(a));
        deltas.dedup();
        let mut reason = None;
        let depth = |delta| {
            let deep = tail
                .quantile(delta)
                .inspect_err(|obstacle| {
                    _ = reason.get_or_insert(format!("no estimate at delta {delta:e}: {obstacle}"))
                })
                .ok();
            let plain = plain.quantile(delta);
            Depth {
                delta,
                quantile: deep.map(|quantile| quantile.value),
                quantile_interval: deep.map(|quantile| quantile.interval),
                plain_quantile: plain.map(|quantile| quantile.value),
                plain_interval: plain.map(|quantile| quantile.interval),
            }
        };
        let quantiles = deltas.into_iter().map(depth).collect();
        Self {
            approximate: true,
            mixed: reason.is_none(),
            reason,
            populations: settings.populations,
            trials: settings.populations * settings.trials_per_population(),
            bytes_per_thread: plan.deep_tail_bytes() as u64,
            quantiles,
        }
    }

    pub(super) fn warning(&self, metric: Metric) -> Option<String> {
        self.reason.as_ref().map(|reason| format!("the deep tail of the {} has {reason}", words(metric)))
    }

    pub(super) fn heading(&self, metric: Metric) -> String {
        format!(
            "The {} by subset simulation, from {} populations and {} trials, in {} MB a thread. It is an estimate, not a guarantee.{}",
            words(metric),
            self.populations,
            self.trials,
            self.bytes_per_thread.div_ceil(1_000_000),
            self.reason.as_ref().map_or(String::new(), |reason| format!(" There is {reason}."))
        )
    }

    pub(super) fn rows(&self) -> Vec<Vec<String>> {
        let row = |depth: &Depth| {
            vec![
                format!("{:e}", depth.delta),
                depth.quantile.map_or("unresolved".to_owned(), number),
                depth.quantile_interval.map(interval).unwrap_or_default(),
                depth.plain_quantile.map(number).unwrap_or_default(),
                depth.plain_interval.map(interval).unwrap_or_default(),
            ]
        };
        self.quantiles.iter().map(row).collect()
    }

    pub(super) fn series(&self, label: &str, colour: usize) -> Series {
        let point = |depth: &Depth| Some((depth.delta, depth.quantile?, depth.quantile_interval?));
        Series::measured(label, colour, self.quantiles.iter().filter_map(point))
    }
}
