//! What the session adds to every task's result: this run's figures, and each window's.

use regretta::Guarantee;
use regretta::tasks::{Task, Window};
use regretta_report::{Axis, Figure, Section, Series, Stroke};
use serde::Serialize;

use crate::attention::Attention;
use crate::text::{self, Fact, fact};

/// The windows that a report's table lists, from the latest back. Its figure shows all.
const LISTED: usize = 20;

/// The heading of the windows' bounds. A measure with this label is drawn, and not listed a second time.
pub(crate) const BOUND: &str = "regret at most";

/// Where a run's rows came from.
#[derive(Debug)]
pub(crate) struct Origin {
    pub(crate) name: String,
    pub(crate) hash: Option<String>,
}

impl From<&regretta_data::Input<'_>> for Origin {
    fn from(input: &regretta_data::Input<'_>) -> Self {
        Self { name: input.name().to_owned(), hash: input.hash() }
    }
}

/// A line in the figure of the windows: its label, and its value in a window.
pub(crate) type Measure<'a, R> = (&'a str, &'a dyn Fn(&R) -> f64);

/// The session's part of a result. Flatten it into the command's.
#[derive(Debug, Serialize)]
#[serde(bound = "")]
pub(crate) struct Recap<T: Task> {
    pub(crate) this_run: Window<T::Report>,
    pub(crate) windows: Vec<Window<T::Report>>,
    /// The decisions whose outcome has not come. No figure has their loss.
    pub(crate) unscored: u64,
    /// The rows of this run that `--on-bad-row skip` left out.
    pub(crate) bad_rows: u64,
    /// The session's findings, to which the command adds its own.
    pub(crate) attention: Attention,
    /// Whether this is a run on a table that keeps no state, and so is of no use without a round.
    #[serde(skip)]
    pub(crate) is_stateless: bool,
    /// The decisions of the state that a service has made.
    #[serde(skip)]
    pub(crate) asked: u64,
    #[serde(skip)]
    pub(crate) lifetime: T::Report,
    #[serde(skip)]
    pub(crate) origin: Origin,
    #[serde(skip)]
    pub(crate) dates: super::Dates,
}

impl<T: Task> Recap<T> {
    /// Refuses a run that keeps no state and has had no round, with the `problem` of its input.
    pub(crate) fn require(&self, rounds: u64, problem: &str) -> Result<(), crate::Error> {
        if rounds == 0 && self.is_stateless {
            Err(crate::Error::input(format!("{}: {problem}", self.origin.name)))
        } else {
            Ok(())
        }
    }

    /// A line on this run, if earlier runs had rounds too.
    pub(crate) fn this_run_fact(&self, measure: impl Fn(&T::Report) -> String) -> Option<Fact> {
        let Window { first_round, rounds, report, .. } = &self.this_run;
        let text = if *rounds == 0 {
            "no rounds".to_owned()
        } else {
            format!("{rounds} round{}, with {}", if *rounds == 1 { "" } else { "s" }, measure(report))
        };
        (*first_round > 1).then(|| fact("this run", text))
    }

    /// The windows that hold a decision of this run.
    pub(crate) fn windows_of_this_run(&self) -> &[Window<T::Report>] {
        &self.windows[self.windows.partition_point(|window| window.last_round < self.this_run.first_round)..]
    }

    /// The last window, or the one before it while the last has under half as many rounds.
    pub(crate) fn latest_window(&self) -> Option<&Window<T::Report>> {
        match &self.windows[..] {
            [.., before, last] if 2 * last.rounds < before.rounds => Some(before),
            windows => windows.last(),
        }
    }

    /// This run, if it lies inside the last window, and otherwise the [latest](Self::latest_window).
    pub(crate) fn lately(&self) -> Option<&Window<T::Report>> {
        let is_inside =
            self.this_run.rounds > 0 && self.this_run.first_round > self.windows.last()?.first_round;
        if is_inside { Some(&self.this_run) } else { self.latest_window() }
    }

    /// The first paragraph of a summary or a report: the task's headline, and what needs attention.
    pub(crate) fn paragraph(&self, headline: String) -> String {
        format!("{headline} {}", self.attention.sentence())
    }

    /// The windows as a figure and a table, if there are several. The first measure is the task's own.
    pub(crate) fn section(
        &self,
        unit: &str,
        measures: &[Measure<'_, T::Report>],
        certificate: impl Fn(&T::Report) -> &Guarantee,
    ) -> Option<Section> {
        if self.windows.len() < 2 {
            return None;
        }
        let is_dated = self.windows.iter().all(|window| window.time.is_some())
            && self.windows.is_sorted_by(|earlier, later| earlier.time < later.time);
        let start =
            |window: &Window<_>| window.time.filter(|_| is_dated).unwrap_or(window.first_round as f64);
        let series = measures.iter().enumerate().map(|(colour, (label, value))| {
            let stroke = if colour == 0 { Stroke::Marked } else { Stroke::Thin };
            let points = self.windows.iter().map(|window| (start(window), value(&window.report)));
            Series::new(*label, stroke, colour, points)
        });
        let unusual = || self.windows.iter().filter(|window| !window.incidents.is_empty());
        let marks = measures.first().filter(|_| unusual().next().is_some()).map(|(_, value)| {
            let points = unusual().map(|window| (start(window), value(&window.report)));
            Series::new("unusual rows", Stroke::Flagged, 0, points)
        });
        let series = series.chain(marks);
        let x = if is_dated {
            Axis::time("start of the window")
        } else {
            Axis::linear("first round of the window")
        };
        let listed = || measures.iter().filter(|(label, _)| *label != BOUND);
        let labels = listed().map(|(label, _)| *label);
        let header: Vec<&str> =
            is_dated.then_some("from").into_iter().chain(["rounds"]).chain(labels).chain([BOUND]).collect();
        let row = |window: &Window<T::Report>| {
            let values = listed().map(|(_, value)| text::number(value(&window.report)));
            let certificate = certificate(&window.report);
            let bound = certificate.value.map_or("none".to_owned(), |value| {
                format!("{} {}", text::upper_bound(value), text::confidence(certificate))
            });
            let from = window.time.filter(|_| is_dated).map(regretta_data::date_text);
            from.into_iter().chain([rounds_of(window)]).chain(values).chain([bound]).collect()
        };
        let values =
            measures.iter().flat_map(|(_, value)| self.windows.iter().map(|window| value(&window.report)));
        let figure = Figure::new("Each window on its own", x, Axis::fitting(unit, values), series);
        let incident = |window: &Window<T::Report>| vec![rounds_of(window), window.incidents.join("; ")];
        let mut section = Section::new("Window by window").figure(figure);
        if unusual().next().is_some() {
            section =
                section.table(&["rounds", "what was unusual"], unusual().rev().take(LISTED).map(incident));
        }
        let section = section
            .text("The latest windows follow. Each one's regret is against the best fixed decision for that window.")
            .table(&header, self.windows.iter().rev().take(LISTED).map(row));
        Some(section)
    }

    /// The settings in force and the data's fingerprint, for a report.
    pub(crate) fn provenance(&self, settings: &impl Serialize) -> Section {
        text::provenance(settings, &self.origin.name, self.origin.hash.as_deref())
    }
}

/// A window's rounds, such as "1001 to 2000".
pub(crate) fn rounds_of<R>(window: &Window<R>) -> String {
    format!("{} to {}", window.first_round, window.last_round)
}
