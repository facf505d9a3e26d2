//! One batch of rows: each key's on some core, and then the decisions in the order of the input.

use std::time::{Duration, Instant};

use regretta_data::{ErrorKind, Input};

use super::{Keyed, Member, blame, twin};
use crate::keys::workers;
use crate::session::{Cells, Sink};
use crate::{Error, Monitor};

pub(super) const FIRST_ROOM: usize = 1024;
/// With thousands of keys, a batch of this size has enough rows of each to pay for fetching its model from memory.
const MAX_BYTES: usize = 96 << 20;
/// A signal waits for the batch, so that grows only while it takes less than this. No result depends on its size.
const QUICK: Duration = Duration::from_millis(250);
/// The rows that a key is shown at a time, which stay in the nearest cache.
const SHOWN: usize = 64;

enum Event {
    Decided(u64, Cells),
    Skipped(regretta_data::Error),
    Failed(Error),
}

/// What became of one thread's rows.
struct Log {
    wants_cells: bool,
    wants_decisions: bool,
    skips_bad_rows: bool,
    row: u32,
    cells: Cells,
    events: Vec<(u32, Event)>,
}

impl Sink for Log {
    fn cells(&mut self) -> Option<&mut Cells> {
        self.wants_cells.then_some(&mut self.cells)
    }

    fn decided(&mut self, round: u64) -> Result<(), Error> {
        if self.wants_decisions {
            self.events.push((self.row, Event::Decided(round, std::mem::take(&mut self.cells))));
        }
        Ok(())
    }

    fn skips_bad_rows(&self) -> bool {
        self.skips_bad_rows
    }

    fn skip(&mut self, error: regretta_data::Error) -> Result<(), Error> {
        if !self.skips_bad_rows || error.kind != ErrorKind::Row {
            return Err(error.into());
        }
        self.events.push((self.row, Event::Skipped(error)));
        Ok(())
    }
}

/// The rows' numbers, sorted by their keys, and where each key's end.
fn sorted(pending: &[u32], keys: usize) -> (Vec<u32>, Vec<usize>) {
    let (mut rows, mut ends, mut start) = (vec![0; pending.len()], vec![0; keys], 0);
    pending.iter().for_each(|&key| ends[key as usize] += 1);
    ends.iter_mut().for_each(|count| start += std::mem::replace(count, start));
    for (row, &key) in pending.iter().enumerate() {
        rows[ends[key as usize]] = row as u32;
        ends[key as usize] += 1;
    }
    (rows, ends)
}

impl Keyed<'_> {
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.pending.len() >= self.room || self.batch.bytes() >= MAX_BYTES
    }

    pub(super) fn play_batch(&mut self, sink: &mut dyn Sink, monitor: &dyn Monitor) -> Result<(), Error> {
        let (started, (rows, ends)) = (Instant::now(), sorted(&self.pending, self.members.len()));
        let own_rows = |key: usize| &rows[key.checked_sub(1).map_or(0, |before| ends[before])..ends[key]];
        let turns = self.members.iter_mut().enumerate().filter(|(key, _)| !own_rows(*key).is_empty());
        let mut turns: Vec<_> =
            turns.filter_map(|(key, member)| Some((member.as_mut()?, own_rows(key)))).collect();
        // So that no core is left alone with the longest.
        turns.sort_by_key(|(_, rows)| std::cmp::Reverse(rows.len().ilog2()));

        let (wants_cells, skips_bad_rows, batch) =
            (sink.cells().is_some(), sink.skips_bad_rows(), &self.batch);
        let wants_decisions = wants_cells || self.order.is_some();
        let room = || {
            let (cells, events) = Default::default();
            (twin(&self.front), Log { wants_cells, wants_decisions, skips_bad_rows, row: 0, cells, events })
        };
        let play = |(member, rows): (&mut Member, &[u32]),
                    (input, log): &mut (Input<'_>, Log),
                    monitor: &dyn Monitor| {
            let mut take = |(place, &row): (usize, &u32)| {
                if let (Input::Table(table), true) = (&mut *input, place.is_multiple_of(SHOWN)) {
                    batch.show(&rows[place..rows.len().min(place + SHOWN)], table);
                }
                log.row = row;
                input.advance()?;
                member.take(input, log, monitor)
            };
            if let Err(error) = rows.iter().enumerate().try_for_each(&mut take) {
                log.events.push((log.row, Event::Failed(error)));
            }
        };
        let mut events = Vec::new();
        for (input, log) in workers::share(turns, room, play, &mut self.remarks, monitor) {
            if let (Input::Table(front), Input::Table(twin)) = (&mut self.front, &input) {
                front.hear_from(twin);
            }
            events.extend(log.events);
        }
        events.sort_by_key(|(row, _)| *row);
        let passed = events.into_iter().try_for_each(|(row, event)| self.pass_on(row, event, sink));
        if self.pending.len() >= self.room && started.elapsed() < QUICK {
            self.room *= 2;
        }
        self.pending.clear();
        self.batch.clear();
        passed
    }

    fn pass_on(&mut self, row: u32, event: Event, sink: &mut dyn Sink) -> Result<(), Error> {
        let key = self.pending[row as usize];
        match event {
            Event::Decided(round, own) => {
                if let Some(cells) = sink.cells() {
                    cells.texts.extend(self.roster.cells(key as usize).iter().cloned().chain(own.texts));
                    cells.numbers.extend(own.numbers);
                }
                self.order.iter_mut().for_each(|order| order.push(key));
                sink.decided(round)
            }
            Event::Skipped(error) => sink.skip(error),
            Event::Failed(error) => Err(blame(&self.roster, key as usize, error)),
        }
    }
}
