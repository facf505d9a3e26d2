//! The sentence about a certificate, made from its own comparator and loss.

use regretta::models::{Objective, TargetKind};
use regretta::tasks::learn::Report;

use super::Stream;
use crate::accuracy::Accuracy;

/// The fixed models that a stream's certificate compares with.
#[derive(Debug)]
pub(super) struct Comparator {
    objective: Objective,
    late_features: Option<String>,
    /// Whether some predictions came from elsewhere.
    is_served: bool,
    has_trees: bool,
}

impl Comparator {
    pub(super) fn of(stream: &Stream) -> Self {
        Self {
            objective: *stream.predictor.model().objective(),
            late_features: stream.late_features(1),
            is_served: stream.predictor.has_outside_predictions(),
            has_trees: stream.predictor.model().tree_share().is_some(),
        }
    }

    /// What holds these models back, such as "pays the ridge 0.1"; `None` if nothing does.
    fn restrictions(&self) -> Option<String> {
        let Objective { ridge, radius, .. } = self.objective;
        let ridge = (ridge > 0.0).then(|| format!("pays the ridge {ridge}"));
        let radius = radius.map(|radius| format!("has weights of norm at most {radius}"));
        let all: Vec<String> = [ridge, radius, self.late_features.clone()].into_iter().flatten().collect();
        (!all.is_empty()).then(|| all.join(" and "))
    }

    /// What follows the best one's loss in a summary.
    pub(super) fn note(&self) -> String {
        self.restrictions().map_or(String::new(), |restrictions| format!("; it {restrictions}"))
    }

    /// What the certificate of all `rounds` proves. Their weights sum to `weight`.
    pub(super) fn verdict(&self, report: &Report, rounds: u64, weight: f64) -> String {
        let kind = match self.objective.loss.target_kind() {
            TargetKind::Number | TargetKind::Label => "linear model",
            TargetKind::Count => "log-linear model",
            TargetKind::Class => "softmax of linear models",
        };
        let restrictions = self.restrictions();
        let (model, caveat) = match &restrictions {
            Some(restrictions) => (
                format!("fixed {kind} that {restrictions}"),
                " A model that is free of that may do far better.",
            ),
            None => (format!("fixed {kind}"), ""),
        };
        let scope = format!(" The certificate is against the best fixed {kind}, not against other trees.");
        let caveat = [caveat, if self.has_trees { &scope } else { "" }].concat();
        let subject = if self.is_served { "what was served" } else { "it" };
        let ridge = match (self.objective.ridge > 0.0, self.is_served) {
            (false, _) => "",
            (true, false) => ", with the ridge counted on both sides",
            (true, true) => ", though predictions from elsewhere pay no ridge",
        };
        let paid = report.mean_loss + report.mean_ridge;
        // With a ridge in it, a loss has no root that means anything.
        let accuracy = Accuracy(if self.objective.ridge > 0.0 { "" } else { self.objective.loss.title() });
        match report.certificate.value.map(|total| (total / weight).next_up()) {
            Some(excess) if excess < 0.0 => format!(
                "Over all {rounds} rounds {subject} beat every {model}, {}{ridge}.{caveat}",
                accuracy.least_lead(paid, -excess)
            ),
            Some(excess) if excess < paid && !report.certificate.capped => format!(
                "Over all {rounds} rounds the best {model} would have saved {}{ridge}.{caveat}",
                accuracy.greatest_saving(paid, excess)
            ),
            _ => format!("How much the best {model} would have saved is not certified."),
        }
    }
}
