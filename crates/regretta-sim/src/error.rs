/// Why a simulation gave no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting of the scenario or of its learner is out of range.
    #[error(transparent)]
    Setting(#[from] regretta::Error),
    /// The work needs more memory than this machine gives.
    #[error("{work} would take {:.1} GB, which is more memory than there is; {advice}", *bytes / 1e9)]
    Memory {
        /// What needs it.
        work: &'static str,
        /// How much.
        bytes: f64,
        /// What would help.
        advice: &'static str,
    },
    /// A learner of your own chose something that is not a point of the set.
    #[error("the learner's decision in round {round} of trial {trial} is not a point of the set")]
    OutsideSet {
        /// The trial, counted from 0.
        trial: u64,
        /// The round, counted from 1.
        round: u64,
    },
    /// The caller asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// Refuses work that needs this many bytes, unless the system would grant them in one piece.
    pub fn unless_memory(bytes: f64, work: &'static str, advice: &'static str) -> Result<(), Self> {
        let mut probe = Vec::<u8>::new();
        let granted = probe.try_reserve_exact(bytes as usize);
        // An allocation that is never used could be optimised away.
        std::hint::black_box(&probe);
        granted.map_err(|_| Self::Memory { work, bytes, advice })
    }
}
