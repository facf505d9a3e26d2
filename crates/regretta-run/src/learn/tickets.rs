//! Predictions that a library's caller has asked for, and whose targets are to come by id.

use std::collections::BTreeMap;

use regretta::tasks::Task;
use regretta::tasks::learn::{Predictor, Row, Ticket};
use regretta_data::Cell;
use serde::{Deserialize, Serialize};

use super::Stream;
use crate::Error;

/// The most predictions that may wait. Each holds its row.
const MAX_PENDING: usize = 1_000_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tickets {
    issued: u64,
    pending: BTreeMap<u64, Ticket>,
}

impl Tickets {
    pub(super) fn validate(&self, predictor: &Predictor) -> Result<(), regretta::Error> {
        if self.pending.keys().any(|&id| id >= self.issued) {
            return Err(regretta::Error::invalid("the pending ids", "must have been issued"));
        }
        self.pending.values().try_for_each(|ticket| predictor.validate_ticket(ticket))
    }
}

impl Stream {
    /// Refuses to have this many more predictions wait.
    pub fn check_room(&self, more: usize) -> Result<(), Error> {
        if self.tickets.pending.len() + more > MAX_PENDING {
            return Err(Error::input(format!(
                "at most {MAX_PENDING} predictions can wait; tell or forget some"
            )));
        }
        Ok(())
    }

    /// Predicts a row, given as to [`learn`](Self::learn), and keeps the ticket under a new id.
    pub fn ask(&mut self, cells: &[(usize, Cell<'_>)], row: Row) -> Result<(u64, &Ticket), Error> {
        self.check_room(1)?;
        let ticket = self.predictor.decide(row)?;
        self.schema.absorb(cells, self.predictor.rounds(), |_, _| {});
        let id = self.tickets.issued;
        self.tickets.issued += 1;
        Ok((id, self.tickets.pending.entry(id).or_insert(ticket)))
    }

    /// The ids that await a target, oldest first.
    pub fn pending(&self) -> impl Iterator<Item = u64> {
        self.tickets.pending.keys().copied()
    }

    /// The ticket of a pending id.
    pub fn ticket(&self, id: u64) -> Result<&Ticket, Error> {
        let problem =
            if id < self.tickets.issued { "has been told or forgotten" } else { "was never issued" };
        self.tickets.pending.get(&id).ok_or_else(|| Error::input(format!("the id {id} {problem}")))
    }

    /// Scores a pending prediction as it was served, and learns its target. On an error nothing changes.
    pub fn tell(&mut self, id: u64, target: f64, weight: f64) -> Result<(), Error> {
        let asked = self.ticket(id)?;
        let mut row = asked.row().clone();
        row.weight = weight;
        let ticket = asked.clone().with_row(row);
        self.predictor.observe(&ticket, &target)?;
        self.scored(&ticket, target);
        self.forget(id)
    }

    /// Drops a pending prediction, which no figure then includes.
    pub fn forget(&mut self, id: u64) -> Result<(), Error> {
        self.ticket(id)?;
        self.tickets.pending.remove(&id);
        Ok(())
    }
}
