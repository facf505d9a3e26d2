//! Arithmetic and small solvers shared by the workspace. Not part of the stable interface.

mod extragradient;
pub mod feasible;
mod least_squares;
pub(crate) mod logistic;
mod quadratic;
mod real;
pub mod rounding;
pub mod saddle;
mod simplex_qp;
pub(crate) mod unroll;
pub mod vector;

pub use least_squares::{LeastSquares, Penalty, Solution};
pub use real::Real;
pub use simplex_qp::SimplexQp;
