//! Long-run limits: a [`Budget`] keeps one, and a [`Standing`] reports it.
//!
//! A limit is *sure* if a round that could overdraw its budget is given a fallback that cannot. It is *paced*
//! if each round aims at an allowance: it is then met on most data, and nothing is promised.
//!
//! ```
//! use regretta::limits::{Budget, Kind};
//! // At most one round in ten may be a miss, though every round that may miss does.
//! let mut misses = Budget::new(0.1)?;
//! for _ in 0..100 {
//!     let may_miss = misses.affords(1.0, 1.0);
//!     if !may_miss {
//!         misses.force();
//!     }
//!     misses.spend(1.0, f64::from(may_miss));
//! }
//! let standing = misses.standing("misses", Kind::Sure);
//! assert!(standing.met && standing.used == 0.1 && standing.forced_rounds == 90);
//! # Ok::<(), regretta::Error>(())
//! ```

mod budget;
mod standing;

pub use budget::Budget;
pub use standing::{Cost, Kind, Standing};
