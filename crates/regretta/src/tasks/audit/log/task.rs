//! A log's round: how it bears on each policy, and what follows from its reward.

use super::{LAST_DIGITS, LogAuditor, Logged, Report, Scorecard, Tally, Ticket};
use crate::certificates::{Draw, Outlook};
use crate::models::check_row;
use crate::numerics::vector::check_length;
use crate::tasks::allocate::MAX_ACTIONS;
use crate::tasks::{Scorecard as _, Stretch, Task};
use crate::{Error, check};

/// After its first draws, an action's guess is renewed once in this many, as each renewal takes time.
const RENEWAL: u64 = 32;

impl LogAuditor {
    fn check(&self, logged: &Logged) -> Result<(), Error> {
        let settings = self.settings();
        check::fraction("the logged probability", logged.probability)?;
        check_length("the list of choices", logged.choices.len(), settings.named)?;
        check::vector("the list of target probabilities", &logged.targets, settings.randomised)?;
        if let Some(target) = logged.targets.iter().find(|target| !(0.0..=1.0).contains(*target)) {
            return Err(Error::invalid("a target probability", format!("must be from 0 to 1, got {target}")));
        }
        let known = self.tallies.len() - settings.first_action();
        settings.check_round(logged)?;
        check_row(&logged.features)?;
        if logged.baseline.is_some_and(|action| action >= known || !self.queue.allows(settings, action)) {
            return Err(Error::invalid("the baseline", "must be an action that is known, and stay the same"));
        }
        let most = settings.arms().filter(|_| settings.design.has_totals).unwrap_or(MAX_ACTIONS);
        let allowed = if settings.actions.is_some() { known } else { most.min(known + 1) };
        match logged.action {
            Some(action) if action < allowed => Ok(()),
            None if settings.actions == Some(0) => Ok(()),
            _ => Err(Error::invalid("the logged action", format!("must be one of the first {allowed}"))),
        }
    }

    #[inline]
    fn end(&mut self, ticket: &Ticket, reward: Option<f64>) -> Option<f64> {
        self.ended += 1;
        if let Some(number) = ticket.number {
            let settings = &self.scorecard.settings;
            self.queue.end(settings, number, reward.map(|reward| settings.range.place(reward)));
        }
        let reward = reward?;
        if self.breach.is_none() {
            self.breach = self.settings().range.breach(reward);
        }
        for (policy, weight) in ticket.draw.weights(ticket.probability) {
            self.tallies[policy].weight += weight;
            self.tallies[policy].weighted_reward += weight * reward;
        }
        Some(reward)
    }

    /// A guess from the rewards that were told before this draw.
    fn guess(&self, policy: usize, common: f64) -> f64 {
        let overall = self.settings().range.at(common);
        self.tallies.get(policy).map_or(overall, |tally| tally.guess(overall))
    }

    /// How the round bears on each policy.
    fn draw(&mut self, logged: &Logged, common: f64) -> Draw {
        let settings = &self.scorecard.settings;
        let (named, first_action, varies) = (settings.named, settings.first_action(), settings.varies());
        let outlook = |action: usize| {
            let (least, guess) = self.queue.prospect(settings, logged, common, action);
            Outlook::new(least, settings.range.at(guess))
        };
        let mut draw = Draw::default();
        for (policy, target) in (named..).zip(&logged.targets) {
            draw.weighted(policy, self.guess(policy, common), target / logged.probability);
        }
        let known = self.tallies.len() - first_action;
        for (policy, &choice) in logged.choices.iter().enumerate() {
            // The least probability says nothing of an action that the log may be unable to draw.
            let own = match choice.filter(|&action| action < known) {
                Some(action) if varies => outlook(action),
                Some(action) if settings.least(action) > 0.0 => {
                    Outlook::new(settings.least(action), self.guess(policy, common))
                }
                _ => Outlook::BLIND,
            };
            if choice.is_some() && choice == logged.action {
                draw.drawn(policy, own, logged.probability);
            } else if own != Outlook::BLIND {
                draw.passed(policy, own);
            }
        }
        let Some(action) = logged.action else { return draw };
        let policy = first_action + action;
        for other in (0..if varies { known } else { 0 }).filter(|&other| other != action) {
            draw.passed(first_action + other, outlook(other));
        }
        let least_probability = if varies { 0.0 } else { settings.least(action) };
        match self.tallies.get(policy) {
            Some(_) if varies => draw.drawn(policy, outlook(action), logged.probability),
            Some(tally) => draw.drawn(policy, tally.standing, logged.probability),
            None => {
                // This very draw named the action, so no bet is placed on it.
                draw.drawn(policy, Outlook::BLIND, 1.0);
                self.tallies.push(Tally::default());
            }
        }
        let Tally { draws, standing, .. } = self.tallies[policy];
        if least_probability > 0.0
            && (draws < RENEWAL || draws.is_multiple_of(RENEWAL) || standing == Outlook::BLIND)
        {
            self.tallies[policy].standing = Outlook::new(least_probability, self.guess(policy, common));
            draw.stand(policy, self.tallies[policy].standing);
        }
        draw
    }
}

impl Task for LogAuditor {
    type Context = Logged;
    type Ticket = Ticket;
    /// The reward; `None` if it will never come.
    type Outcome = Option<f64>;
    type Score = Option<f64>;
    type Scorecard = Scorecard;
    type Report = Report;

    fn books(&mut self) -> &mut Scorecard {
        &mut self.scorecard
    }

    fn decide_step(&mut self, mut logged: Logged) -> Result<Ticket, Error> {
        self.check(&logged)?;
        let least = self.settings().least_probability.max(self.settings().stated(&logged).unwrap_or(0.0));
        if logged.probability >= least * (1.0 - LAST_DIGITS) {
            logged.probability = logged.probability.max(least);
        }
        let (known, common) =
            (self.tallies.len() - self.settings().first_action(), self.queue.common(&logged));
        let (draw, probability) = (self.draw(&logged, common), logged.probability);
        draw.weights(probability).for_each(|(policy, _)| self.tallies[policy].draws += logged.count);
        // For totals this test is not read, but it keeps the list of the actions.
        self.test.record((logged.action, probability), &logged.earlier, draw.weights(probability));
        let count = self.settings().design.has_totals.then_some(logged.count);
        let number = Some(self.queue.issue(&self.scorecard.settings, &mut logged, known, common));
        if self.breach.is_none() {
            self.breach = self.settings().breach(probability, self.tallies.len());
        }
        Ok(Ticket { draw, probability, number, count })
    }

    fn step(&mut self, ticket: &Ticket, &reward: &Option<f64>) -> Result<Option<f64>, Error> {
        self.validate_ticket(ticket)?;
        reward.map(|reward| check::number("the reward", reward)).transpose()?;
        Ok(self.end(ticket, reward))
    }

    /// A ticket that has just been made needs no check.
    fn play_step<'a>(
        &mut self,
        logged: Logged,
        &reward: &Option<f64>,
        place: &'a mut Option<Ticket>,
    ) -> Result<(&'a mut Ticket, Option<f64>), Error> {
        reward.map(|reward| check::number("the reward", reward)).transpose()?;
        let ticket = place.insert(self.decide_step(logged)?);
        self.end(ticket, reward);
        Ok((ticket, reward))
    }

    fn trim(ticket: &mut Ticket) {
        ticket.draw.trim();
    }

    fn validate_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        check::fraction("the logged probability", ticket.probability)?;
        ticket.draw.validate(self.tallies.len())
    }

    fn rounds(&self) -> u64 {
        self.ended
    }

    fn report(&self) -> Report {
        let mut report = self.scorecard.report();
        let queue = self.queue.settled(self.settings());
        if let Some(totals) = &queue.totals {
            let certificate = self.scorecard.certificate_of(&totals.certifier);
            report.certificate = self.breach.iter().fold(certificate, crate::Guarantee::withdraw);
            report.mean_reward = totals.certifier.mean_reward();
            report.missing_rewards = queue.ledger.unknown;
        }
        if self.refutation().is_some() {
            report.certificate =
                report.certificate.withdraw("the draws contradict their logged probabilities");
        }
        report
    }

    fn scorecard(&self, stretch: Stretch) -> Scorecard {
        let mut certifier =
            self.scorecard.certifier.fresh(self.settings().delta * stretch.share, self.breach());
        for (policy, tally) in self.tallies.iter().enumerate() {
            certifier.stand(policy, tally.standing);
        }
        Scorecard::new(self.settings(), certifier)
    }
}
