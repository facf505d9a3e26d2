//! `--by`: a task of its own for each key, in one state.
//!
//! Each key is an ordinary run or service that sees only its own rows, without the key's columns. What is about the
//! files or the ids of requests is kept once for all.

mod flag;
mod live;
mod outcome;
mod page;
mod roster;
mod stored;
mod table;
mod totals;
mod workers;

pub(crate) use flag::Keys;
pub(crate) use live::KeyedLive;
pub use outcome::merge;
pub(crate) use roster::{Found, Roster, spelling};
pub(crate) use stored::Fleet;
pub(crate) use table::open;
pub(crate) use workers::Remarks;

/// Some gigabytes of small models. More keys than this are more likely the rows' ids.
const MAX_KEYS: usize = 50_000;

fn refuse_more_keys(count: usize) -> Result<(), String> {
    let remedy = "if --by names the right columns, share the keys among several runs";
    (count < MAX_KEYS)
        .then_some(())
        .ok_or_else(|| format!("there are more keys than the limit of {MAX_KEYS}; {remedy}"))
}
