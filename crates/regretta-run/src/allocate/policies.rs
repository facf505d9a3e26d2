//! The policies' intervals and the certificate in words, tables and figures, for `allocate` and for `audit`.

use std::cmp::Reverse;

use regretta::Guarantee;
use regretta_report::{Figure, Section, Series};
use serde::Serialize;

use crate::text::{self, lower_bound, number, upper_bound};

/// The policies that a summary lists. The JSON and the report have all.
pub(crate) const LISTED: usize = 12;
/// The policies that a figure tells apart by colour.
pub(crate) const DRAWN: usize = 6;
/// The headings of the names and of the intervals, in a table of policies.
pub(crate) const POLICIES: [&str; 2] = ["policy", "mean reward if always taken"];
/// A trace has from this many snapshots to twice as many.
const SNAPSHOTS: usize = 20;

/// How one policy stands.
#[derive(Debug, Serialize)]
pub(crate) struct Policy {
    pub(crate) name: String,
    /// The interval for its mean reward, unless the certificate is withdrawn.
    pub(crate) lower: Option<f64>,
    pub(crate) upper: Option<f64>,
    /// The rounds in which its action was drawn.
    pub(crate) draws: u64,
    /// Its mean reward, where every round showed every action's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) mean_reward: Option<f64>,
    /// An estimate of that, which guarantees nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) estimate: Option<f64>,
}

impl Policy {
    pub(crate) fn new(name: &str, draws: u64, interval: Option<[f64; 2]>) -> Self {
        let [lower, upper] = [0, 1].map(|end| interval.map(|interval| interval[end]));
        Self { name: name.to_owned(), lower, upper, draws, mean_reward: None, estimate: None }
    }

    fn row(&self) -> Vec<String> {
        let ends = self.lower.zip(self.upper);
        let interval = ends.map(|(lower, upper)| format!("{} to {}", lower_bound(lower), upper_bound(upper)));
        let point = self.mean_reward.or(self.estimate).map(number);
        vec![
            self.name.clone(),
            self.draws.to_string(),
            interval.unwrap_or("withdrawn".to_owned()),
            point.unwrap_or_default(),
        ]
    }
}

fn header<'a>([subject, mean]: [&'a str; 2], policies: &[Policy]) -> [&'a str; 4] {
    let point = match policies.iter().find(|policy| policy.mean_reward.or(policy.estimate).is_some()) {
        Some(Policy { mean_reward: Some(_), .. }) => "true mean",
        Some(_) => "estimate",
        None => "",
    };
    [subject, "draws", mean, point]
}

/// The positions of at most `count` policies, in order: the `named` first ones, and then the most drawn.
pub(crate) fn foremost(policies: &[Policy], named: usize, count: usize) -> Vec<usize> {
    let mut positions: Vec<usize> = (0..policies.len()).collect();
    positions.sort_by_key(|&position| (position.min(named), Reverse(policies[position].draws)));
    positions.truncate(count);
    positions.sort_unstable();
    positions
}

/// A summary's table.
pub(crate) fn listing(subject: [&str; 2], policies: &[Policy], named: usize) -> String {
    let rows = foremost(policies, named, LISTED).into_iter().map(|position| policies[position].row());
    text::table(&header(subject, policies), rows) + &unlisted(policies.len())
}

/// The line under a summary's table of this many things, if it lacks some.
pub(crate) fn unlisted(count: usize) -> String {
    if count > LISTED {
        format!("and {} more, in --json and in the report\n", count - LISTED)
    } else {
        String::new()
    }
}

/// A report's table, under its figure.
pub(crate) fn section(
    subject: [&str; 2],
    policies: &[Policy],
    certificate: &Guarantee,
    figure: Option<Figure>,
) -> Section {
    let section = Section::new("Mean rewards");
    let holding =
        format!("All the intervals hold together, at every round, {}.", text::confidence(certificate));
    let section = if certificate.value.is_some() {
        figure.into_iter().fold(section.text(holding), Section::figure)
    } else {
        section
    };
    section.table(&header(subject, policies), policies.iter().map(Policy::row))
}

/// The intervals of the `shown` policies over the rounds.
pub(crate) fn narrowing(
    policies: &[Policy],
    shown: &[usize],
    trace: &[(f64, &[Option<[f64; 2]>])],
) -> Figure {
    // The first intervals are as wide as the range, and would flatten the rest.
    let trace = &trace[trace.len() / 12..];
    let series = shown.iter().enumerate().map(|(colour, &policy)| {
        let points = trace.iter().filter_map(|&(round, intervals)| Some((round, (*intervals.get(policy)?)?)));
        Series::band(&policies[policy].name, colour, points)
    });
    text::by_round("The intervals as they narrow", "mean reward", series)
}

/// What the certificate says of a round, as a sentence about `subject`.
pub(crate) fn sentence(subject: &str, certificate: &Guarantee, rounds: u64) -> String {
    let Guarantee { value, comparator, .. } = certificate;
    let Some(total) = *value else { return "Nothing is certified.".to_owned() };
    let behind = (total / rounds.max(1) as f64).next_up();
    let standing = match behind < 0.0 {
        true => format!("at least {} a round more", lower_bound(-behind)),
        false => format!("at most {} a round less", upper_bound(behind)),
    };
    format!(
        "Over {rounds} rounds {subject} earned {standing} than {comparator}, {}.",
        text::confidence(certificate)
    )
}

/// A mean reward, which does not pass for that of all the rounds if only some had one.
pub(crate) fn mean_reward(mean: Option<f64>, known: u64, rounds: u64) -> String {
    match mean {
        Some(mean) if known >= rounds => number(mean),
        Some(mean) => format!("{}, over the {known} of {rounds} rewards that are known", number(mean)),
        None => format!("unknown, as only {known} of {rounds} rewards are known"),
    }
}

/// Snapshots at even steps. The step doubles as the rounds grow, so their number is bounded.
pub(crate) struct Trace<T> {
    snapshots: Vec<T>,
    step: u64,
    rounds: u64,
}

impl<T: Clone> Trace<T> {
    /// `rounds` are those to come, or 0 if that is not known. It saves the snapshots that would be dropped.
    pub(crate) fn new(first: T, rounds: usize) -> Self {
        Self { snapshots: vec![first], step: 1 << (rounds / SNAPSHOTS).max(1).ilog2(), rounds: 0 }
    }

    /// Counts a round, and returns whether a snapshot is due. One costs time for each of the policies.
    pub(crate) fn is_due(&mut self, policies: usize) -> bool {
        if self.snapshots.len() > 2 * SNAPSHOTS || 8 * self.step < policies as u64 {
            self.snapshots = std::mem::take(&mut self.snapshots).into_iter().step_by(2).collect();
            self.step *= 2;
        }
        self.rounds += 1;
        // The step is a power of two.
        self.rounds & (self.step - 1) == 0
    }

    pub(crate) fn push(&mut self, snapshot: T) {
        self.snapshots.push(snapshot);
    }

    /// The snapshots, with `last` in the place of the latest, so that no step is short.
    pub(crate) fn ending(&self, last: T) -> Vec<T> {
        let kept = (self.snapshots.len() - 1).max(1);
        self.snapshots[..kept].iter().cloned().chain([last]).collect()
    }
}
