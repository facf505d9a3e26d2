//! `regretta._native`. Settings and results cross as JSON, and numbers in bulk as arrays of float64.

mod bridge;
mod cluster;
mod estimator;
mod frame;
mod jobs;
mod learner;
mod rows;
mod session;
mod set;
mod simulation;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        cluster::{find_names, merge_audits, merge_keys, run_share},
        estimator::Estimator,
        jobs::{Report, bound, describe, run},
        learner::Learner,
        session::Session,
        set::Set,
        simulation::Simulation,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn flags_of(command: Vec<String>) -> Vec<(String, String)> {
        regretta_cli::flags_of(&command)
    }

    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| regretta_cli::main(arguments))
    }
}
