//! An allocator's round: the draw, and what follows from its reward.

use std::iter::zip;

use rand::Rng;

use super::holdout::{self, Trial};
use super::learner::LEAST_PROBABILITY;
use super::{
    Allocator, Baseline, Context, MAX_ACTIONS, MAX_GROUPS, Report, Rewards, Score, Scorecard, Ticket,
};
use crate::certificates::{Draw, Outlook};
use crate::models::check_row;
use crate::tasks::{Scorecard as _, Stretch, Task};
use crate::{Error, check};

fn sample(probabilities: &[f64], random: &mut impl Rng) -> usize {
    let mut left: f64 = random.random();
    let reaches = |probability: &f64| {
        left -= probability;
        left < 0.0
    };
    // Rounding can leave the sum just under 1.
    let last = || probabilities.iter().rposition(|&probability| probability > 0.0);
    probabilities.iter().position(reaches).or_else(last).unwrap_or(0)
}

impl Allocator {
    /// Checks a context, and gives the actions that it lacks.
    pub(super) fn absent(&self, context: &Context) -> Result<Vec<usize>, Error> {
        check_row(&context.features)?;
        let absent = context.absent.as_ref().unwrap_or(&self.settings.retired);
        if context.group >= MAX_GROUPS {
            Err(Error::invalid("the number of groups", format!("must be at most {MAX_GROUPS}")))
        } else if !absent.is_sorted_by(|a, b| a < b)
            || absent.last().copied().max(context.logged.map(|logged| logged.0)) >= Some(self.actions())
        {
            Err(Error::invalid("a round's actions", "must be known, and in rising order"))
        } else if absent.len() == self.actions() {
            Err(Error::invalid("a round", "needs an action that is available"))
        } else {
            Ok(absent.clone())
        }
    }

    /// Draws an action: the baseline's in a round of the holdout, if the budget allows it, and else the learner's.
    /// `latest` has the learner's probabilities, and gets those of the whole draw.
    fn draw(&mut self, absent: &[usize]) -> (usize, Option<Trial>) {
        let Self { settings, random, learner, latest, .. } = self;
        let own = sample(latest, random);
        let shares =
            settings.baseline.map_or(Vec::new(), |baseline| holdout::shares(settings, baseline, absent));
        if shares.is_empty() {
            return (own, None);
        }
        let affords = |action: usize| learner.spending.iter().all(|spending| spending.affords(action));
        let held =
            |action: usize| if shares[action] > 0.0 && affords(action) { settings.holdout } else { 0.0 };
        let named = sample(&shares, random);
        let action = if random.random::<f64>() < held(named) { named } else { own };
        let held: Vec<f64> = shares.iter().enumerate().map(|(action, share)| share * held(action)).collect();
        let rest = 1.0 - held.iter().sum::<f64>();
        zip(&mut *latest, held)
            .for_each(|(probability, held)| *probability = (rest * *probability + held).min(1.0));
        let mut trial = Trial { least: 1.0, guess: 0.0, weight: shares[action] / latest[action] };
        for (action, &share) in shares.iter().enumerate().filter(|(_, share)| **share > 0.0) {
            trial.least = trial.least.min(self.latest[action] / share);
            trial.guess += share * self.guess(action);
        }
        (action, Some(trial))
    }

    /// An action of the random baseline, for a round of another system's log.
    pub fn pick_at_random(&mut self) -> usize {
        // The log may be the draws of an allocator with this very seed, which the baseline must not follow.
        self.random.set_stream(1);
        let action = sample(
            &holdout::shares(&self.settings, Baseline::Random, &self.settings.retired),
            &mut self.random,
        );
        self.random.set_stream(0);
        action
    }

    fn guess(&self, action: usize) -> f64 {
        let [low, high] = self.settings.range.ends();
        self.learner.forecast.guesses[action].max(low).min(high)
    }

    /// Learns the rounds that no longer wait for an earlier one.
    pub(super) fn take_lessons(&mut self) {
        while let Some(entry) = self.lessons.first_entry().filter(|entry| *entry.key() <= self.next_lesson) {
            self.next_lesson = self.next_lesson.max(entry.key() + 1);
            if let Some((lesson, reward, outcomes)) = entry.remove() {
                self.learner.learn(&lesson, reward, &outcomes);
                self.settled.push_back(reward);
            }
        }
    }

    /// Ends a round, with its reward and the outcomes that have limits, or with none for good.
    fn end(&mut self, ticket: &Ticket, told: Option<(f64, Vec<f64>)>) {
        for (index, (limit, &expected)) in zip(&mut self.learner.limits, &ticket.expected).enumerate() {
            limit.end(expected, told.as_ref().map(|(_, outcomes)| outcomes[index]));
        }
        if let (Some(holdout), Some(number), Some(trial)) = (&mut self.holdout, ticket.number, ticket.trial) {
            holdout.end(number, trial, told.as_ref().map(|&(reward, _)| reward));
        }
        if let Some(number) = ticket.number.filter(|_| self.settings.learns_in_order) {
            self.lessons
                .insert(number, told.map(|(reward, outcomes)| (ticket.lesson.clone(), reward, outcomes)));
            self.take_lessons();
        } else if let Some((reward, outcomes)) = told {
            self.learner.learn(&ticket.lesson, reward, &outcomes);
        }
    }

    /// Says that a round's reward will never come, so that the later rounds need not wait for it.
    pub fn give_up(&mut self, ticket: &Ticket) {
        self.end(ticket, None);
    }

    /// Refuses rewards that do not fit a ticket, and says how those that they show leave the range, if they do.
    fn inspect(&self, ticket: &Ticket, rewards: &Rewards) -> Result<Option<String>, Error> {
        let (range, reward) = (self.settings.range, rewards.of(ticket));
        let breach = match rewards {
            Rewards::Drawn(_) => check::number("the reward", reward).and(Ok(None))?,
            Rewards::All(rewards) => {
                check::vector("the rewards", rewards, rewards.len().clamp(ticket.actions, self.actions()))?;
                let shown = rewards.iter().enumerate().filter(|&(action, _)| ticket.had(action));
                shown.into_iter().find_map(|(_, &reward)| range.breach(reward))
            }
            &Rewards::Label(label)
                if label < if self.settings.is_open { MAX_ACTIONS } else { self.actions() } =>
            {
                range.breach(0.0).or_else(|| range.breach(1.0))
            }
            _ => return Err(Error::invalid("the label", "must name an action")),
        };
        Ok(range.breach(reward).or(breach))
    }
}

impl Task for Allocator {
    type Context = Context;
    type Ticket = Ticket;
    type Outcome = Rewards;
    type Score = Score;
    type Scorecard = Scorecard;
    type Report = Report;

    fn books(&mut self) -> &mut Scorecard {
        &mut self.scorecard
    }

    fn decide_step(&mut self, context: Context) -> Result<Ticket, Error> {
        let (absent, actions) = (self.absent(&context)?, self.actions());
        let terms = self.learner.assess(&context.features, &absent, true);
        let ticket = |action, lesson| Ticket {
            action,
            probability: 1.0,
            number: None,
            cost: 0.0,
            lesson,
            draw: Draw::default(),
            actions,
            absent: Ticket::mask(&absent),
            expected: Vec::new(),
            trial: None,
            tariff: None,
        };
        if let Some((action, probability)) = context.logged {
            return Ok(Ticket { probability, ..ticket(action, self.learner.lesson(terms, action)) });
        }
        self.switch_accounts(false)?;
        // The guesses are settled before the draw, and the probabilities are those that the limits have left.
        self.learner.charge(context.group, true);
        self.learner.probabilities(self.settings.explore, actions - absent.len(), &mut self.latest);
        let (own, mut trial) = self.draw(&absent);
        let answered = context.answered.filter(|&(action, probability)| {
            action < actions && !absent.contains(&action) && (LEAST_PROBABILITY..=1.0).contains(&probability)
        });
        self.is_converted &= answered.is_some();
        let foreign = answered.filter(|&answered| self.is_converted || answered != (own, self.latest[own]));
        let (action, probability) = foreign.unwrap_or((own, self.latest[own]));
        let mut ticket = ticket(action, self.learner.lesson(terms, action));
        if foreign.is_some() {
            // The other actions' probabilities were not recorded.
            ticket.draw.drawn(action, Outlook::BLIND, probability);
            trial = trial.map(|trial| Trial { least: 0.0, weight: 0.0, ..trial });
        } else {
            (0..actions).for_each(|action| self.learner.forecast.guesses[action] = self.guess(action));
            ticket.draw = Draw::of_actions(&self.latest, &self.learner.forecast.guesses, action);
            ticket.draw.leave_out(&absent);
        }
        self.holdout.iter_mut().for_each(|holdout| holdout.issue(trial));
        (ticket.probability, ticket.number, ticket.trial) = (probability, Some(self.decisions), trial);
        ticket.cost =
            self.learner.spending.as_mut().map_or(0.0, |spending| spending.pay(context.group, action));
        ticket.expected.extend(self.learner.limits.iter_mut().map(|limit| limit.hold(action)));
        if std::mem::take(&mut self.has_new_tariff) {
            ticket.tariff = Some(Box::new(self.scorecard.tariff.clone()));
        }
        self.draws[action] += 1;
        self.decisions += 1;
        Ok(ticket)
    }

    fn step(&mut self, ticket: &Ticket, told: &Rewards) -> Result<Score, Error> {
        self.validate_ticket(ticket)?;
        let (rewards, outcomes) = told.parts();
        let (reward, breach) = (rewards.of(ticket), self.inspect(ticket, rewards)?);
        let outcomes: Vec<f64> = outcomes.iter().map(|outcome| outcome.of(ticket)).collect();
        if !(outcomes.is_empty() && self.settings.limits.is_empty()) {
            check::vector("the outcomes that have limits", &outcomes, self.settings.limits.len())?;
        }
        if let &Rewards::Label(label) = rewards
            && label >= self.actions()
        {
            self.extend_to(label + 1);
        }
        if ticket.number.is_some() {
            self.breach = self.breach.take().or_else(|| breach.clone());
            self.scored += 1;
        }
        self.end(ticket, Some((reward, outcomes)));
        let settled = if self.settings.learns_in_order { self.settled.pop_front() } else { Some(reward) };
        Ok(Score { reward, settled, rewards: rewards.clone(), actions: self.actions(), breach })
    }

    fn is_scored(ticket: &Ticket) -> bool {
        ticket.number.is_some()
    }

    fn trim(ticket: &mut Ticket) {
        ticket.draw.trim();
    }

    fn validate_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        if ticket.actions <= self.actions()
            && ticket.had(ticket.action)
            && ticket.expected.len() <= self.settings.limits.len()
            && self.learner.accepts(&ticket.lesson)
        {
            ticket.trial.map_or(Ok(()), Trial::validate)?;
            return ticket.draw.validate(ticket.actions);
        }
        Err(Error::invalid("the ticket", "must be one of this allocator's"))
    }

    fn rounds(&self) -> u64 {
        self.scored
    }

    fn report(&self) -> Report {
        self.scorecard.report()
    }

    fn scorecard(&self, stretch: Stretch) -> Scorecard {
        let mut certifier =
            self.scorecard.certifier.fresh(self.settings.delta * stretch.share, self.breach());
        certifier.grow(self.actions());
        Scorecard::new(&self.settings, self.scorecard.tariff.clone(), certifier)
    }
}
