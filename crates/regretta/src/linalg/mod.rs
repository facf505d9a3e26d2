//! Dense linear algebra, Newton's and the simplex method, and the budget of work that every solve has.
//!
//! The kernels use the CPU's widest vectors, and give the same bits on every CPU.

mod cholesky;
pub(crate) mod kernels;
mod newton;
pub(crate) mod simplex;
mod triangle;
mod work;

pub(crate) use cholesky::{Cholesky, least_eigenvalue};
pub(crate) use newton::{Newton, minimise};
pub(crate) use triangle::Triangle;
pub use work::listening;
pub(crate) use work::{Work, patiently};
