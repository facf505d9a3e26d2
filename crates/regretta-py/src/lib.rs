//! `regretta._native`. Settings and results cross as JSON, and numbers in bulk as arrays of float64.

mod allocator;
mod bridge;
mod frame;
mod jobs;
mod learner;
mod set;
mod simulation;
mod stream;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        allocator::Allocator,
        jobs::{Report, bound, describe, run},
        learner::Learner,
        set::Set,
        simulation::Simulation,
        stream::Stream,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| regretta_cli::main(arguments))
    }
}
