//! The parts of one log, audited apart and added up. The proof is in `docs/proofs/lift.md`.

use super::{LogAuditor, Tally};
use crate::Error;
use crate::tasks::Scorecard as _;
use crate::tasks::allocate::MAX_ACTIONS;

impl LogAuditor {
    /// Adds the rounds of the next part of the same log. `numbers` has the number here of each of that part's actions;
    /// those that are new follow the known ones, in their order there.
    ///
    /// What it then says holds if the parts together are all of the log's first rounds, and the way in which they were
    /// cut does not depend on the draws or the rewards. The sum is for reading and merging, and takes no more rounds.
    pub fn merge(&mut self, other: &Self, numbers: &[usize]) -> Result<(), Error> {
        let settings = self.settings().clone();
        let (first_action, refusal) =
            (settings.first_action(), |problem| Err(Error::invalid("the parts of a log", problem)));
        let known = self.policies() - first_action;
        let actions = known + numbers.iter().filter(|&&number| number >= known).count();
        let mut sources = vec![None; actions.max(settings.arms().unwrap_or(0))];
        let is_numbering = numbers
            .iter()
            .enumerate()
            .all(|(action, &number)| number < actions && sources[number].replace(action).is_none());
        if settings != *other.settings() {
            return refusal("must be audited with the same settings");
        } else if !is_numbering || numbers.len() != other.policies() - first_action || actions > MAX_ACTIONS {
            return refusal("must have up to 1000 actions in all, each with a number of its own");
        } else if !(self.queue.is_whole() && other.queue.is_whole()) {
            return refusal("must be rows, not totals, with every round ended and in the lifts");
        }
        self.queue.ledger.merge(&settings, &other.queue.ledger, &sources, numbers.len())?;
        sources.truncate(actions);
        self.test.merge(&other.test, &sources);
        let policies: Vec<Option<usize>> = (0..first_action)
            .map(Some)
            .chain(sources.iter().map(|source| source.map(|action| first_action + action)))
            .collect();
        self.tallies.resize_with(policies.len(), Tally::default);
        for (own, other) in self
            .tallies
            .iter_mut()
            .zip(&policies)
            .filter_map(|(own, source)| Some((own, &other.tallies[(*source)?])))
        {
            own.draws += other.draws;
            own.weight += other.weight;
            own.weighted_reward += other.weighted_reward;
        }
        let mut books = other.scorecard.clone();
        books.certifier.renumber(&policies);
        self.scorecard.merge(&books);
        // Each part may keep to an even split, and all of them together not.
        let excess = settings.breach(settings.least_probability, policies.len());
        excess.iter().for_each(|reason| self.scorecard.certifier.withdraw(reason.clone()));
        self.breach = self.breach.take().or_else(|| other.breach.clone()).or(excess);
        self.ended += other.ended;
        Ok(())
    }
}
