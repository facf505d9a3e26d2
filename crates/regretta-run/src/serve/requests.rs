//! The ids of a service's decisions.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::num::NonZeroU32;

use regretta::tasks::Task;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::driver::Issued;

/// Enough for a day at one decision a second.
const DEFAULT_MAX_PENDING: usize = 100_000;
/// The ended ids that are remembered, so that a client's retry is not taken for a new round.
const REMEMBERED: usize = 100_000;

fn digest(id: &str) -> u64 {
    Sha256::digest(id)[..8].iter().fold(0, |digest, &byte| digest << 8 | u64::from(byte))
}

/// The decisions that await an outcome, and the ids that have lately had one.
#[derive(Serialize, Deserialize)]
#[serde(default, bound = "")]
pub(crate) struct Requests<T: Task> {
    /// The command's flags while a service is running, for whoever plays its journal.
    pub(super) flags: Option<serde_json::Value>,
    pub(super) max_pending: Option<NonZeroU32>,
    asked: u64,
    /// By the order of asking.
    pending: BTreeMap<u64, (String, Issued<T>)>,
    /// Digests, oldest first.
    ended: VecDeque<u64>,
    #[serde(skip)]
    positions: HashMap<String, u64>,
    #[serde(skip)]
    is_ended: HashSet<u64>,
}

impl<T: Task> Default for Requests<T> {
    fn default() -> Self {
        Self {
            flags: None,
            max_pending: None,
            asked: 0,
            pending: BTreeMap::new(),
            ended: VecDeque::new(),
            positions: HashMap::new(),
            is_ended: HashSet::new(),
        }
    }
}

impl<T: Task> Requests<T> {
    /// Builds the look-ups, which are not stored.
    pub(super) fn index(&mut self) {
        self.positions = self.pending.iter().map(|(&position, (id, _))| (id.clone(), position)).collect();
        self.is_ended = self.ended.iter().copied().collect();
    }

    pub(crate) fn pending(&self) -> impl Iterator<Item = &Issued<T>> {
        self.pending.values().map(|(_, issued)| issued)
    }

    pub(super) fn find(&self, id: &str) -> Option<&Issued<T>> {
        self.positions.get(id).and_then(|position| self.pending.get(position)).map(|(_, issued)| issued)
    }

    pub(super) fn has_ended(&self, id: &str) -> bool {
        self.is_ended.contains(&digest(id))
    }

    /// Adds a decision. Returns the id of the oldest if that had to be given up for it.
    pub(super) fn insert(&mut self, id: String, issued: Issued<T>) -> Option<String> {
        self.asked += 1;
        self.positions.insert(id.clone(), self.asked);
        self.pending.insert(self.asked, (id, issued));
        let limit = self.max_pending.map_or(DEFAULT_MAX_PENDING, |limit| limit.get() as usize);
        let (_, (oldest, _)) = self.pending.first_key_value().filter(|_| self.pending.len() > limit)?;
        let oldest = oldest.clone();
        self.end(&oldest).and(Some(oldest))
    }

    pub(super) fn end(&mut self, id: &str) -> Option<Issued<T>> {
        let (_, issued) = self.pending.remove(&self.positions.remove(id)?)?;
        if self.ended.len() >= REMEMBERED
            && let Some(oldest) = self.ended.pop_front()
        {
            self.is_ended.remove(&oldest);
        }
        let digest = digest(id);
        self.ended.push_back(digest);
        self.is_ended.insert(digest);
        Some(issued)
    }
}
