//! The report of `allocate`, and what it keeps of the rounds.

use regretta::Guarantee;
use regretta::tasks::Task;
use regretta::tasks::allocate::{Report, Score, Ticket};
use regretta_report::{Figure, Page, Section, Series, Stroke};

use super::lifts::Lifts;
use super::outcome::Outcome;
use super::policies::{self, DRAWN};
use super::state::Allocation;
use crate::attention::Attention;
use crate::figures::Figures;
use crate::text;

/// The scored rounds of one run.
#[derive(Debug, Default)]
pub(super) struct Rounds {
    actions: Vec<f64>,
    probabilities: Vec<f64>,
    rewards: Vec<f64>,
}

impl Rounds {
    pub(super) fn push(&mut self, ticket: &Ticket, score: &Score) {
        self.actions.push(ticket.action as f64);
        self.probabilities.push(ticket.probability);
        self.rewards.push(score.reward);
    }
}

/// How an allocator stood after a round.
#[derive(Clone, Debug)]
pub(super) struct Snapshot {
    round: f64,
    draws: Vec<u64>,
    intervals: Vec<Option<[f64; 2]>>,
    certificate: Option<f64>,
    regret: Option<f64>,
    spend: Option<f64>,
    group_spends: Vec<Option<f64>>,
    lifts: Lifts,
}

impl Snapshot {
    pub(super) fn of(allocation: &Allocation) -> Self {
        let allocator = &allocation.allocator;
        let Report { certificate, regret, spend, .. } = allocator.report();
        let (draws, intervals) =
            allocator.standings().iter().map(|action| (action.draws, action.interval)).unzip();
        Self {
            round: allocator.decisions() as f64,
            draws,
            lifts: allocation.lifts(),
            intervals,
            certificate: certificate.value,
            regret,
            spend: spend.filter(|_| allocator.decisions() > 0),
            group_spends: allocator.groups().into_iter().map(|(_, spend)| spend).collect(),
        }
    }
}

impl Outcome {
    fn points(&self, value: impl Fn(&Snapshot) -> Option<f64>) -> Vec<(f64, f64)> {
        self.trace.iter().filter_map(|snapshot| Some((snapshot.round, value(snapshot)?))).collect()
    }

    fn shares(&self, shown: &[usize]) -> Figure {
        let share = |is_counted: &dyn Fn(usize) -> bool| -> Vec<(f64, f64)> {
            let draws = |snapshot: &Snapshot| -> f64 {
                let counted = snapshot.draws.iter().enumerate().filter(|&(action, _)| is_counted(action));
                counted.map(|(_, &draws)| draws as f64).sum()
            };
            let steps = self.trace.windows(2).filter(|pair| pair[1].round > pair[0].round);
            let percent = |pair: &[Snapshot]| {
                100.0 * (draws(&pair[1]) - draws(&pair[0])) / (pair[1].round - pair[0].round)
            };
            steps.map(|pair| (pair[1].round, percent(pair))).collect()
        };
        let own = shown.iter().enumerate().map(|(colour, &action)| {
            Series::new(&self.policies[action].name, Stroke::Solid, colour, share(&|other| other == action))
        });
        let others = (shown.len() < self.policies.len()).then(|| {
            Series::reference("all others", Stroke::Dotted, share(&|action| !shown.contains(&action)))
        });
        text::by_round("Each action's share", "% of the latest draws", own.chain(others))
    }

    fn regrets(&self) -> Figure {
        let series = [
            Series::new("certificate", Stroke::Dashed, 0, self.points(|snapshot| snapshot.certificate)),
            Series::new("true regret", Stroke::Solid, 1, self.points(|snapshot| snapshot.regret)),
        ];
        let known = series.into_iter().filter(|series| !series.points.is_empty());
        text::by_round("Regret", "total reward", known)
    }

    fn spending(&self) -> Figure {
        let mut series =
            vec![Series::new("regretta", Stroke::Solid, 0, self.points(|snapshot| snapshot.spend))];
        series.extend(self.groups.iter().take(DRAWN - 1).enumerate().map(|(index, group)| {
            Series::new(
                &group.name,
                Stroke::Thin,
                index + 1,
                self.points(|snapshot| *snapshot.group_spends.get(index)?),
            )
        }));
        series.extend(
            self.settings
                .budget
                .map(|budget| Series::reference("budget", Stroke::Dashed, self.points(|_| Some(budget)))),
        );
        text::by_round("Spending", "mean cost so far", series)
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        let date = |round| self.recap.dates.of(round);
        let shown = policies::foremost(&self.policies, 0, DRAWN);
        let intervals: Vec<_> =
            self.trace.iter().map(|snapshot| (snapshot.round, &snapshot.intervals[..])).collect();
        let narrowing = policies::narrowing(&self.policies, &shown, &intervals).dated(date);
        let figures = [self.shares(&shown), self.regrets()]
            .into_iter()
            .chain(self.spend.map(|_| self.spending()))
            .map(|figure| figure.dated(date));
        let mut sections =
            vec![Section::new("Result").text(self.recap.paragraph(self.headline())).facts(self.facts())];
        let lifts: Vec<&Lifts> = self.trace.iter().map(|snapshot| &snapshot.lifts).collect();
        sections.extend(self.lifts.section(&self.lift_terms(), None, &lifts, &self.recap.dates));
        if !self.is_of_log {
            sections.push(figures.fold(Section::new("Over time"), Section::figure));
        }
        let narrowing = (!self.is_of_log).then_some(narrowing);
        sections.push(policies::section(self.subject(), &self.policies, &self.certificate, narrowing));
        sections.extend(crate::limits::section(&self.limits));
        let reward = |report: &Report| report.mean_reward.unwrap_or(f64::NAN);
        sections.extend(
            self.recap.section("mean reward", &[("mean reward", &reward)], |report| &report.certificate),
        );
        sections.push(text::guarantee_section("Certificate", &self.certificate));
        sections.push(self.recap.provenance(&self.settings));
        Page::new("regretta allocate", sections)
    }

    fn figures(&self) -> Figures {
        Figures {
            headline: self.headline(),
            rounds: self.rounds,
            unscored: self.recap.unscored,
            mean_reward: self.mean_reward,
            certificate: (&self.certificate).into(),
            recent_mean_reward: self.recap.latest_window().and_then(|window| window.report.mean_reward),
            regret: self.regret,
            lifts: self.lifts.lifts.clone(),
            limit_met: self.limit_met,
            limits: self.limits.clone(),
            ..Figures::default()
        }
    }

    fn attention(&self) -> Option<&Attention> {
        Some(&self.recap.attention)
    }

    fn guarantees(&self) -> Vec<(&str, &Guarantee)> {
        vec![("The regret", &self.certificate)]
    }

    fn arrays(&self) -> Vec<(&str, &[f64])> {
        let Rounds { actions, probabilities, rewards } = &self.history;
        vec![("action", actions), ("probability", probabilities), ("reward", rewards)]
    }
}
