//! The default policy. A limit's multiplier is not climbed to but read off: it is the price at which the past
//! errors would have spent exactly this round's allowance.

use serde::{Deserialize, Serialize};

use super::Terms;
use super::budgets::{Kept, Limit};
use super::forecast::{CEILING, Forecast, GUESSES, Outlook};
use super::record::{Aim, Record};
use super::risk::Surprises;
use super::silence::Silence;
use crate::Error;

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
    records: [Record; GUESSES],
    /// The newest round's weight in the records. It grows as the square of the rounds, to forget old regimes.
    weight: f64,
    silence: Silence,
    surprises: Surprises,
    /// The least demand since one that was far above its capacity: the level may have shifted to there.
    shock: f64,
    /// For each limit.
    choices: [Option<Choice>; 2],
    is_stale: bool,
}

impl Paced {
    pub(super) fn new(terms: &Terms) -> Self {
        Self {
            forecast: Forecast::new(terms),
            records: std::array::from_fn(|_| Record::new()),
            surprises: Surprises::default(),
            weight: 1.0,
            silence: Silence::default(),
            shock: 0.0,
            choices: [None; 2],
            is_stale: true,
        }
    }

    pub(super) fn validate(&self, terms: &Terms) -> Result<(), Error> {
        self.forecast.validate(terms)?;
        if self.choices.iter().flatten().any(|choice| choice.guess >= GUESSES) {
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
        // The first cycle is all surprises, and has nothing usual.
        let known = GUESSES - usize::from(draft.outlook.is_first_cycle);
        for (record, guess) in self.records[..known].iter_mut().zip(draft.outlook.guesses) {
            record.add(self.weight, guess, demand);
        }
        if !draft.outlook.is_first_cycle {
            self.surprises.add(demand - draft.outlook.foreseen(), rounds, rounds - self.forecast.span());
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
        // A deep debt cannot be paid soon at any price, so the allowance stops at a quarter of the limit.
        let pace =
            kept.pace(terms.period, self.forecast.mean_demand, self.surprises.largest()).clamp(0.25, 2.0);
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
    fn choose(&self, aim: Aim) -> Option<Choice> {
        let offers =
            self.records.iter().enumerate().filter_map(|(guess, record)| Some((guess, record.offer(aim)?)));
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
            if self.is_stale {
                self.choices[index] = self.choose(self.aim(terms, kept));
            }
            let may_sleep =
                |class| self.silence.may_sleep(class, kept.limit, self.aim(terms, kept).allowance);
            if silence.is_some_and(may_sleep) {
                continue;
            }
            let chosen = |choice: Choice| {
                let guess = outlook.guesses[choice.guess];
                guess.centre + choice.headroom * guess.scale
            };
            let mut need = self.choices[index].map_or(f64::INFINITY, chosen);
            if self.shock > outlook.value + typical {
                // A count is charged for the smallest miss, so it needs room above the new level.
                need =
                    need.max(self.shock + if kept.limit == Limit::ShortRounds { 2.0 * typical } else { 0.0 });
            }
            if kept.limit == Limit::Shortfall {
                // The records remember too few spikes to place them, so the worst are kept from the budget outright.
                let floor =
                    self.surprises.floor(need.min(outlook.foreseen()), self.forecast.peak, &kept.budget);
                // A surge that is due may come in every cycle, so it gets only a fifth of what is left.
                need = need.max(floor).max(outlook.surge - 0.2 * kept.budget.left().max(0.0));
            }
            // A peak that has stood for many times the rounds between two misses is seldom passed by much.
            let room = (2.0 / (self.forecast.span() * kept.budget.rate())).min(1.0);
            let ceiling = outlook.peak * (1.0 + (CEILING - 1.0) * room);
            needs[index] =
                need.min(ceiling.max(outlook.value + 4.0 * typical).min(CEILING * outlook.peak)).max(0.0);
        }
        self.is_stale = false;
        Some(Draft { outlook, silence, needs })
    }
}
