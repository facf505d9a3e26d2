//! Arithmetic on `f64` and on SIMD lanes, bounds on rounding, and small convex solvers.

mod extragradient;
pub mod feasible;
mod least_squares;
pub(crate) mod logistic;
mod quadratic;
mod real;
pub mod rounding;
pub mod saddle;
pub(crate) mod unroll;
pub mod vector;

pub use least_squares::Solution;
pub(crate) use least_squares::{LeastSquares, Penalty};
pub use real::Real;
