//! The rounds on their way into the lifts' ledger. They wait until the rewards of all the earlier ones are known.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::mem::take;

use serde::{Deserialize, Serialize};

use super::guesses::Guesses;
use super::ledger::{Detail, Ledger, PAIRED, Prospect, Round};
use super::totals::Totals;
use super::{Baseline, Logged, Settings};
use crate::Error;

/// The most rounds that are held back.
const MOST_HELD: usize = 100_000;

/// Whether the first of some `held` rounds is overdue: a thousand have ended, and a hundred for each that is `waiting`.
#[inline]
pub(in crate::tasks) fn is_overdue(held: usize, waiting: usize) -> bool {
    held - waiting >= (100 * waiting).max(1000)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Held {
    round: Round,
    has_ended: bool,
    /// As a place in the range.
    reward: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Queue {
    pub(super) ledger: Ledger,
    pub(super) totals: Option<Box<Totals>>,
    /// The rounds from before there were lifts, of which the ledger knows nothing.
    pub(super) earlier: u64,
    guesses: Guesses,
    /// What stands for each action in the split form.
    standing: Vec<Prospect>,
    next_renewal: u64,
    /// The baseline's number among the policies, once it is known.
    baseline: Option<usize>,
    issued: u64,
    held: VecDeque<Held>,
    /// The held rounds that have not ended.
    waiting: usize,
    /// By number, the rounds that were entered at their worst, and may yet get a reward.
    overdue: BTreeMap<u64, Round>,
    /// That of a round which has been entered, so that the next need not allocate.
    #[serde(skip)]
    spare: Option<Box<Detail>>,
}

impl Queue {
    pub(super) fn new(settings: &Settings) -> Result<Self, Error> {
        let actions = settings.arms().unwrap_or(0);
        let (ledger, totals) =
            (Ledger::new(settings, actions), || Totals::new(settings, actions).map(Box::new));
        Ok(Self {
            totals: settings.design.has_totals.then(totals).transpose()?,
            earlier: 0,
            guesses: Guesses::new(settings.design.has_covariates)?,
            standing: vec![(0.0, 0.0); actions],
            next_renewal: 0,
            baseline: ledger.baseline,
            ledger,
            issued: 0,
            held: VecDeque::new(),
            waiting: 0,
            overdue: BTreeMap::new(),
            spare: None,
        })
    }

    pub(super) fn is_valid(&self, settings: &Settings, known: usize) -> bool {
        let actions = self.standing.len();
        let mut rounds = self.held.iter().map(|held| &held.round).chain(self.overdue.values());
        actions == known.max(settings.arms().unwrap_or(0))
            && self.ledger.is_valid(settings, actions)
            && self.guesses.is_valid()
            && self.totals.is_some() == settings.design.has_totals
            && self.totals.iter().all(|totals| totals.is_valid(actions))
            && self.baseline.is_none_or(|baseline| baseline < settings.first_action() + actions)
            && self.held.len() as u64 <= self.issued
            && self.waiting == self.held.iter().filter(|held| !held.has_ended).count()
            && rounds.all(|round| round.is_valid(settings, actions))
    }

    /// Whether the ledger has every round.
    pub(super) fn is_whole(&self) -> bool {
        self.held.is_empty() && self.earlier == 0 && self.totals.is_none()
    }

    /// The draws that are not in the ledger yet.
    pub(super) fn held(&self) -> u64 {
        self.held.iter().map(|held| held.round.count).sum()
    }

    /// Whether an action may be named as the baseline.
    pub(super) fn allows(&self, settings: &Settings, action: usize) -> bool {
        let first_action = settings.first_action();
        self.baseline.is_none_or(|baseline| baseline == first_action || baseline == first_action + action)
    }

    /// The guess for all the actions alike, before a round's draw.
    #[inline]
    pub(super) fn common(&self, logged: &Logged) -> f64 {
        self.guesses.common(&logged.features)
    }

    /// An action's prospect before a round's draw.
    #[inline]
    pub(super) fn prospect(
        &self,
        settings: &Settings,
        logged: &Logged,
        common: f64,
        action: usize,
    ) -> Prospect {
        let least = logged.distribution.get(action).copied().unwrap_or_else(|| settings.least(action));
        match self.totals {
            // The totals of this period were not known before its draws.
            Some(_) => (least, self.standing[action].1),
            None if least == 0.0 => (0.0, common),
            None => (least, self.guesses.of(action, common)),
        }
    }

    fn detail(&mut self, settings: &Settings, logged: &mut Logged, known: usize, common: f64) -> Box<Detail> {
        let mut detail = self.spare.take().unwrap_or_default();
        let first_action = settings.first_action();
        if settings.design.baseline == Baseline::Joining && first_action > 0 {
            let action = logged.baseline.or((known > 0 && self.baseline.is_none()).then_some(0));
            self.baseline = action.map(|action| first_action + action).or(self.baseline);
        }
        let prospect = |action| self.prospect(settings, logged, common, action);
        let has_pairs = settings.varies() || self.baseline.is_some_and(|baseline| baseline < first_action);
        let paired = if has_pairs { self.standing.len().min(PAIRED) } else { 0 };
        // An action that the log has not named before this draw might not be drawable.
        detail.choices.clear();
        detail.prospects.clear();
        (0..paired).for_each(|action| detail.prospects.push(prospect(action)));
        for choice in logged.choices.iter().map(|choice| choice.filter(|&action| action < known)) {
            detail.choices.push(choice);
            detail.prospects.push(choice.map_or((0.0, common), prospect));
        }
        let own =
            |policy: usize| (policy, policy.checked_sub(first_action).map(prospect).unwrap_or_default());
        detail.baseline = self.baseline.map(own);
        let least = logged.distribution.iter().copied().reduce(f64::min).unwrap_or_else(|| settings.floor());
        detail.mixed = (least, common);
        (detail.targets, detail.features) = (take(&mut logged.targets), take(&mut logged.features));
        detail
    }

    /// Renews what stands in the split form, if that is due. It depends on no context.
    #[inline]
    fn renewal(&mut self, settings: &Settings, opens_period: bool) -> Vec<Prospect> {
        let is_due = match self.totals {
            Some(_) => opens_period || self.issued == 0,
            None => self.issued >= self.next_renewal,
        };
        if !is_due {
            return Vec::new();
        }
        self.next_renewal = self.issued + (self.issued / 8).clamp(1, 64 * (self.standing.len() as u64 + 4));
        let overall = self.guesses.overall();
        for (action, standing) in self.standing.iter_mut().enumerate() {
            let guess =
                if settings.design.has_covariates { overall } else { self.guesses.of(action, overall) };
            *standing = (settings.least(action), guess);
        }
        self.standing.clone()
    }

    /// Takes a draw, and returns its number. `known` actions had been named before it.
    #[inline]
    pub(super) fn issue(
        &mut self,
        settings: &Settings,
        logged: &mut Logged,
        known: usize,
        common: f64,
    ) -> u64 {
        let Logged { action, probability, count, opens_period, .. } = *logged;
        let renewal = self.renewal(settings, opens_period);
        let has_detail = settings.first_action() > 0 || settings.varies();
        let detail = has_detail.then(|| self.detail(settings, logged, known, common));
        let standing = action.and_then(|action| self.standing.get(action).copied());
        if action == Some(self.standing.len()) {
            self.standing.push((0.0, 0.0));
        }
        let round = Round { action, probability, count, standing, renewal, detail };
        self.held.push_back(Held { round, has_ended: false, reward: None });
        self.waiting += 1;
        self.issued += 1;
        if self.totals.is_some() || self.held.len() > MOST_HELD {
            self.advance(settings);
        }
        self.issued - 1
    }

    /// Ends a round, with its reward as a place in the range, or with none for good.
    #[inline]
    pub(super) fn end(&mut self, settings: &Settings, number: u64, reward: Option<f64>) {
        let mut learn = |round: &Round, reward: f64| {
            let features = round.detail.as_ref().map_or(&[][..], |detail| &detail.features);
            self.guesses.learn(round.action, features, reward, round.count as f64);
        };
        let Some(place) = number.checked_sub(self.issued - self.held.len() as u64) else {
            if let Some((round, reward)) = self.overdue.remove(&number).zip(reward) {
                learn(&round, reward);
                self.ledger.amend(&round, number, reward);
            }
            return;
        };
        let Some(held) = self.held.get_mut(place as usize).filter(|held| !held.has_ended) else { return };
        reward.into_iter().for_each(|reward| learn(&held.round, reward));
        (held.has_ended, held.reward) = (true, reward);
        self.waiting -= 1;
        self.advance(settings);
    }

    #[inline]
    fn advance(&mut self, settings: &Settings) {
        if self.totals.is_some() {
            while let Some(rows) = self.held.iter().skip(1).position(|held| !held.round.renewal.is_empty())
                && self.close_period(settings, rows + 1)
            {}
            return;
        }
        while let Some(Held { round, has_ended, reward }) = self.held.front() {
            if !(*has_ended || is_overdue(self.held.len(), self.waiting) || self.held.len() > MOST_HELD) {
                return;
            }
            self.ledger.enter(settings, round, *reward);
            if !has_ended {
                self.waiting -= 1;
                self.overdue.insert(self.issued - self.held.len() as u64, round.clone());
            }
            self.spare = self.held.pop_front().and_then(|held| held.round.detail);
        }
    }

    /// Enters the first `rows`, which are a period's totals, if they have all ended.
    fn close_period(&mut self, settings: &Settings, rows: usize) -> bool {
        let has_ended = self.held.iter().take(rows).all(|held| held.has_ended);
        let Some(totals) = self.totals.as_mut().filter(|_| has_ended) else { return false };
        for Held { round, reward, .. } in self.held.drain(..rows) {
            self.ledger.enter(settings, &round, reward);
            totals.enter(settings, &round, reward);
        }
        totals.test.look();
        true
    }

    /// Itself with the latest period of totals entered, if that has a row for each action that it could draw.
    pub(super) fn settled(&self, settings: &Settings) -> Cow<'_, Self> {
        let mut queue = Cow::Borrowed(self);
        let Some(last) = self.held.back().filter(|_| self.totals.is_some() && self.waiting == 0) else {
            return queue;
        };
        let is_there = |action: usize| {
            let logged = last.round.detail.as_ref().and_then(|detail| detail.prospects.get(action));
            let is_absent = match settings.design.split {
                super::Split::Fixed(_) => settings.least(action) == 0.0,
                _ => logged.is_some_and(|prospect| prospect.0 == 0.0),
            };
            is_absent || self.held.iter().any(|held| held.round.action == Some(action))
        };
        if (0..self.standing.len()).all(is_there) {
            queue.to_mut().close_period(settings, self.held.len());
        }
        queue
    }
}
