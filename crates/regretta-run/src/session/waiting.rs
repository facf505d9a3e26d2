//! The decisions that await an outcome, by id, and the ids that have had one.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::num::NonZeroU32;

use hashbrown::{HashMap, HashSet};
use regretta::tasks::Task;
use regretta_data::Duration;
use serde::{Deserialize, Serialize};

use crate::attention::{Attention, Concern};
use crate::state::digest;
use crate::{Code, Error};

/// Enough for a day at one decision a second.
const DEFAULT_MAX_PENDING: usize = 100_000;
/// The latest ended ids are all remembered, so that a client's retry is not taken for a new round.
const REMEMBERED: usize = 100_000;
/// Of older ids, those with the least digests are: a sample by which a log that is sent again is noticed.
const SAMPLED: usize = 20_000;

pub(crate) fn ended(id: &str) -> Error {
    Error::Refused(Code::EndedId, format!("the id {id} has had its outcome, or was given up"))
}

/// A decision that awaits its outcome.
#[derive(Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Issued<T: Task> {
    /// Its number among the decisions that count, from 1.
    pub(crate) round: Option<u64>,
    pub(crate) ticket: T::Ticket,
}

#[derive(Serialize, Deserialize)]
#[serde(default, bound(deserialize = "V: Deserialize<'de>"))]
pub(crate) struct Waiting<V> {
    pub(crate) max_pending: Option<NonZeroU32>,
    /// Whether ended ids are forgotten at once, as another store remembers them.
    pub(crate) keeps_no_ended: bool,
    pub(super) asked: u64,
    /// By the order of asking.
    pending: BTreeMap<u64, (String, V)>,
    /// Digests, oldest first.
    ended: VecDeque<u64>,
    older: BTreeSet<u64>,
    /// The most decisions that were asked for between one and its outcome.
    longest_wait: Option<u64>,
    /// The latest time that it was given, in milliseconds since 1970.
    clock: u64,
    /// Each time at which decisions that may still wait were asked for, after the first one's position.
    times: VecDeque<(u64, u64)>,
    #[serde(skip)]
    positions: HashMap<String, u64>,
    #[serde(skip)]
    is_ended: HashSet<u64>,
}

impl<V> Default for Waiting<V> {
    fn default() -> Self {
        Self {
            max_pending: None,
            keeps_no_ended: false,
            clock: 0,
            times: VecDeque::new(),
            asked: 0,
            pending: BTreeMap::new(),
            ended: VecDeque::new(),
            older: BTreeSet::new(),
            longest_wait: None,
            positions: HashMap::new(),
            is_ended: HashSet::new(),
        }
    }
}

impl<V> Waiting<V> {
    /// Builds the look-ups, which are not stored.
    pub(crate) fn index(&mut self) {
        self.positions = self.pending.iter().map(|(&position, (id, _))| (id.clone(), position)).collect();
        self.is_ended = self.ended.iter().copied().collect();
    }

    /// Oldest first.
    pub(crate) fn pending(&self) -> impl Iterator<Item = &(String, V)> {
        self.pending.values()
    }

    pub(crate) fn find(&self, id: &str) -> Option<&V> {
        self.positions.get(id).and_then(|position| self.pending.get(position)).map(|(_, issued)| issued)
    }

    /// What waits under an id, or the reason why nothing does.
    pub(crate) fn get(&self, id: &str) -> Result<&V, Error> {
        let unknown = || Error::Refused(Code::UnknownId, format!("the id {id} is unknown"));
        self.find(id).ok_or_else(|| if self.has_ended(id) { ended(id) } else { unknown() })
    }

    /// Refuses an id that has been asked.
    pub(crate) fn check_unused(&self, id: &str, attention: &mut Attention) -> Result<(), Error> {
        if self.find(id).is_none() && !self.has_ended(id) {
            return Ok(());
        } else if self.older.len() >= SAMPLED && self.older.contains(&digest(id)) {
            let finding = "ids of long ago were asked again, and as most such ids are forgotten, their rounds may now count twice";
            attention.add(Concern::Withdrawn, finding);
        }
        Err(Error::Refused(Code::DuplicateId, format!("the id {id} has been asked before")))
    }

    pub(crate) fn find_mut(&mut self, id: &str) -> Option<&mut V> {
        self.pending.get_mut(self.positions.get(id)?).map(|(_, issued)| issued)
    }

    fn has_ended(&self, id: &str) -> bool {
        let digest = digest(id);
        self.is_ended.contains(&digest) || self.older.contains(&digest)
    }

    /// Adds a decision. Returns the oldest if that had to be given up for it.
    pub(crate) fn insert(&mut self, id: String, issued: V) -> Option<V> {
        self.asked += 1;
        if self.times.back().is_some_and(|&(_, time)| time < self.clock) {
            self.times.push_back((self.asked, self.clock));
        }
        self.positions.insert(id.clone(), self.asked);
        self.pending.insert(self.asked, (id, issued));
        let limit = self.max_pending.map_or(DEFAULT_MAX_PENDING, |limit| limit.get() as usize);
        let (_, (oldest, _)) = self.pending.first_key_value().filter(|_| self.pending.len() > limit)?;
        self.end(&oldest.clone(), false)
    }

    pub(crate) fn end(&mut self, id: &str, is_told: bool) -> Option<V> {
        let position = self.positions.remove(id)?;
        let (_, issued) = self.pending.remove(&position)?;
        self.longest_wait = self.longest_wait.max(is_told.then(|| self.asked.saturating_sub(position)));
        if self.keeps_no_ended {
            return Some(issued);
        }
        if self.ended.len() >= REMEMBERED
            && let Some(oldest) = self.ended.pop_front()
        {
            self.is_ended.remove(&oldest);
            if self.older.len() < SAMPLED
                || self.older.last() > Some(&oldest) && self.older.pop_last().is_some()
            {
                self.older.insert(oldest);
            }
        }
        let digest = digest(id);
        self.ended.push_back(digest);
        self.is_ended.insert(digest);
        Some(issued)
    }

    /// Takes the time. The decisions that were asked for without one count as asked for at the first.
    pub(super) fn set_clock(&mut self, now: u64) {
        self.clock = self.clock.max(now);
        if self.times.is_empty() {
            self.times.push_back((0, self.clock));
        }
    }

    /// The id of the oldest decision, if it has waited this long.
    pub(super) fn expired(&mut self, wait: Duration) -> Option<&String> {
        let (&position, (id, _)) = self.pending.first_key_value()?;
        while self.times.get(1).is_some_and(|&(first, _)| first <= position) {
            self.times.pop_front();
        }
        let is_due = match wait {
            Duration::Rows(rounds) => self.asked.saturating_sub(position) > rounds,
            _ => self.clock.saturating_sub(self.times.front()?.1) as f64 >= 1000.0 * wait.seconds()?,
        };
        is_due.then_some(id)
    }
}

impl<T: Task> Waiting<Issued<T>> {
    /// How many decisions have waited over twice as long as any outcome has taken, and the first one's round.
    pub(super) fn overdue(&self) -> Option<(u64, u64)> {
        let last = self.asked.saturating_sub(self.longest_wait?.saturating_mul(2).saturating_add(20));
        let first = self.pending.range(..last).find_map(|(_, (_, issued))| issued.round)?;
        Some((self.pending.range(..last).count() as u64, first))
    }
}
