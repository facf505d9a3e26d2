//! The bounds as text and as a report.

use std::fmt;

use regretta::Guarantee;
use regretta_report::{Axis, Figure, Page, Section};

use super::Outcome;
use crate::text::{self, number};

const LOWER: &str = "For every learner, on some losses with Gaussian noise, the regret is";

/// What a lower bound says, in one line.
pub(crate) fn lower_claim(bound: &Guarantee) -> String {
    bound.value.map_or_else(
        || text::full_claim(bound),
        |value| {
            format!(
                "at least {} with probability {} or more, against {}, if {} ({})",
                text::lower_bound(value),
                text::percent_at_least(bound.confidence),
                bound.comparator,
                bound.assumptions.first().map_or("", |feedback| &feedback.statement),
                bound.name
            )
        },
    )
}

impl Outcome {
    fn lower_facts(&self) -> Vec<text::Fact> {
        self.lower_bounds.iter().map(|(key, bound)| text::fact(key, lower_claim(bound))).collect()
    }

    fn round_facts(&self) -> Vec<text::Fact> {
        let rounds =
            |rounds: &Option<u64>| rounds.map_or("not within 2^62".to_owned(), |rounds| rounds.to_string());
        self.rounds_needed.iter().map(|(key, needed)| text::fact(key, rounds(needed))).collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let constants: Vec<String> = crate::state::stated(&self.settings)
            .map(|(name, value)| format!("{} {value}", name.replace('_', " ")))
            .collect();
        writeln!(f, "For {}:\n", constants.join(", "))?;
        // Conditions that every bound shares are printed once.
        let valid = || self.bounds.iter().map(|(_, bound)| bound).filter(|bound| bound.value.is_some());
        let is_shared = |statement: &String| {
            valid().all(|bound| bound.assumptions.iter().any(|held| held.statement == *statement))
        };
        for (key, bound) in &self.bounds {
            let mut own = bound.clone();
            own.assumptions.retain(|assumption| !is_shared(&assumption.statement));
            // A formula that guarantees nothing still shows its number.
            let claim = if bound.value.is_some() { text::claim(bound) } else { text::full_claim(bound) };
            write!(f, "{key}: {claim}\n{}", text::conditions(&own))?;
        }
        for assumption in
            valid().take(1).flat_map(|bound| &bound.assumptions).filter(|held| is_shared(&held.statement))
        {
            write!(f, "\nAll assume that {}.", assumption.statement)?;
        }
        if !self.lower_bounds.is_empty() {
            write!(f, "\n\n{LOWER}\n{}", text::aligned(&self.lower_facts()))?;
        }
        if let Some(level) = self.settings.average_regret {
            write!(
                f,
                "\nRounds until the average regret is at most {level}\n{}",
                text::aligned(&self.round_facts())
            )?;
        }
        Ok(())
    }
}

impl crate::Outcome for Outcome {
    fn details(&self) -> Vec<text::Fact> {
        let line = |(key, bound): &(&str, Guarantee)| {
            let terms = bound.terms.iter().map(|(name, &value)| format!("; {name} {}", number(value)));
            text::fact(key, text::full_claim(bound) + &terms.collect::<String>())
        };
        self.bounds.iter().filter(|(_, bound)| bound.value.is_some()).map(line).collect()
    }

    fn page(&self) -> Page {
        let figure = Figure::new(
            "Regret bounds against the horizon",
            Axis::log("rounds"),
            Axis::log("bound"),
            self.curves.clone(),
        );
        let named = || self.bounds.iter().map(|(key, bound)| (key.replace('_', " "), bound));
        let claims = named().map(|(name, bound)| (name, text::claim(bound)));
        let overview =
            Section::new("Overview").text("Under each one's assumptions below, the regret is").facts(claims);
        let mut sections = vec![overview.figure(figure)];
        sections.extend(named().map(|(name, bound)| text::guarantee_section(&name, bound)));
        if !self.lower_bounds.is_empty() {
            sections.push(Section::new("Lower bounds").text(LOWER).facts(self.lower_facts()));
        }
        sections.extend(self.settings.average_regret.map(|level| {
            Section::new(format!("Rounds until the average regret is at most {level}"))
                .facts(self.round_facts())
        }));
        sections.push(text::provenance(&self.settings, "constants", None));
        Page::new("regretta bound", sections)
    }
}
