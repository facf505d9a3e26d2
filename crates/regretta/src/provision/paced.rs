//! The default policy. A limit's multiplier is not climbed to but read off: it is the price at which the past
//! errors would have spent exactly this round's allowance.

use serde::{Deserialize, Serialize};

use super::Terms;
use super::budgets::{Kept, Limit};
use super::forecast::{Forecast, MAX_GUESSES, Outlook};
use super::record::{Aim, Record};
use super::silence::Silence;
use crate::Error;
use crate::numerics::vector::check_length;

/// Past this many rounds one more hardly moves the records, so they are read only in every eighth.
const YOUNG: f64 = 256.0;
/// Weights grow without end, and are scaled back at this size.
const HEAVIEST: f64 = 1e30;

/// A kind of guess, and the headroom to add to it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Choice {
    guess: usize,
    headroom: f64,
}

/// What was foreseen for one round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Draft {
    outlook: Outlook,
    silence: Option<usize>,
    /// The capacity that each limit asks for.
    pub(super) needs: [f64; 2],
}

impl Draft {
    pub(super) fn forecast(&self) -> f64 {
        self.outlook.value
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Paced {
    pub(super) forecast: Forecast,
    records: Vec<Record>,
    /// The newest round's weight in the records. It grows as the square of the rounds, to forget old regimes.
    weight: f64,
    silence: Silence,
    /// The least demand since one that was far above its capacity: the level may have shifted to there.
    shock: f64,
    /// For each limit.
    choices: [Option<Choice>; 2],
    is_stale: bool,
}

impl Paced {
    pub(super) fn new(terms: &Terms) -> Self {
        let forecast = Forecast::new(terms);
        Self {
            records: vec![Record::new(); forecast.guesses()],
            forecast,
            weight: 1.0,
            silence: Silence::default(),
            shock: 0.0,
            choices: [None; 2],
            is_stale: true,
        }
    }

    pub(super) fn validate(&self, terms: &Terms) -> Result<(), Error> {
        self.forecast.validate(terms)?;
        check_length("the records of errors", self.records.len(), self.forecast.guesses())?;
        if self.choices.iter().flatten().any(|choice| choice.guess >= MAX_GUESSES) {
            return Err(Error::invalid("the chosen forecast", "does not exist"));
        }
        self.records.iter().try_for_each(Record::validate)
    }

    pub(super) fn observe(&mut self, terms: &Terms, position: i64, draft: Option<&Draft>, demand: f64) {
        let far = 3.0 * self.forecast.typical_error();
        let demand = self.forecast.observe(position, draft.map(|draft| &draft.outlook), demand);
        let is_shock = draft.is_some_and(|draft| demand > draft.needs[0].max(draft.needs[1]) + far);
        self.shock = if is_shock { demand } else { self.shock.min(demand) };
        let rounds = self.forecast.rounds;
        self.is_stale |= is_shock || rounds < YOUNG || (rounds as u64).is_multiple_of(8);
        self.grow_weight();
        self.silence.add(self.weight, draft.and_then(|draft| draft.silence), demand);
        // The first guesses have no scale yet.
        let Some(draft) = draft.filter(|_| rounds > 5.0 + terms.lead as f64) else { return };
        for (record, guess) in self.records.iter_mut().zip(draft.outlook.guesses) {
            guess.into_iter().for_each(|guess| record.add(self.weight, guess, demand));
        }
    }

    pub(super) fn pass(&mut self, position: i64, draft: &Draft) {
        self.forecast.pass(position, &draft.outlook);
    }

    fn grow_weight(&mut self) {
        self.weight *= 1.0 + 2.0 / self.forecast.span();
        if self.weight > HEAVIEST {
            self.records.iter_mut().for_each(|record| record.scale_weights(1.0 / self.weight));
            self.silence.scale_weights(1.0 / self.weight);
            self.weight = 1.0;
        }
    }

    fn aim(&self, terms: &Terms, kept: &Kept) -> Aim {
        // A deep debt cannot be paid soon at any price, so the allowance stops at a fifth of the limit.
        let pace = kept.pace(terms.period, self.forecast.mean_demand).clamp(0.2, 2.0);
        let rate = kept.budget.rate();
        Aim {
            limit: kept.limit,
            allowance: rate * pace,
            rare_share: 0.5 * rate.min(0.01) * pace,
            weight: self.weight,
            span: self.forecast.span(),
        }
    }

    /// The guess that would have kept to the aim at the least cost.
    fn choose(&self, aim: Aim, outlook: &Outlook) -> Option<Choice> {
        let usable = self.records.iter().enumerate().filter(|&(guess, _)| outlook.guesses[guess].is_some());
        let offers = usable.filter_map(|(guess, record)| Some((guess, record.offer(aim)?)));
        let (guess, (headroom, _)) = offers.min_by(|(_, (_, a)), (_, (_, b))| a.total_cmp(b))?;
        Some(Choice { guess, headroom })
    }

    /// What each limit asks for in the round at `position`; `None` before any demand.
    pub(super) fn draft(&mut self, terms: &Terms, position: i64, limits: &[Kept]) -> Option<Draft> {
        let outlook = self.forecast.outlook(position)?;
        let silence = self.silence.class(outlook.usual);
        let typical = self.forecast.typical_error();
        let mut needs = [0.0; 2];
        for (index, kept) in limits.iter().enumerate() {
            let is_gone = |choice: Choice| outlook.guesses[choice.guess].is_none();
            if self.is_stale || self.choices[index].is_some_and(is_gone) {
                self.choices[index] = self.choose(self.aim(terms, kept), &outlook);
            }
            let may_sleep =
                |class| self.silence.may_sleep(class, kept.limit, self.aim(terms, kept).allowance);
            if silence.is_some_and(may_sleep) {
                continue;
            }
            let chosen = |choice: Choice| {
                outlook.guesses[choice.guess].map(|guess| guess.centre + choice.headroom * guess.scale)
            };
            let mut need = self.choices[index].and_then(chosen).unwrap_or(outlook.ceiling);
            if self.shock > outlook.value + typical {
                // A count is charged for the smallest miss, so it needs room above the new level.
                need =
                    need.max(self.shock + if kept.limit == Limit::ShortRounds { 2.0 * typical } else { 0.0 });
            }
            needs[index] = need.min(outlook.ceiling).max(0.0);
        }
        self.is_stale = false;
        Some(Draft { outlook, silence, needs })
    }
}
