//! The gradient learners that can be chosen by name.

use super::Step;
use crate::Error;
use crate::sets::AnySet;

/// What a learner that is chosen by name may know before the run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Setup {
    /// The decision set.
    pub set: AnySet,
    /// The losses' strong convexity; 0 if they are merely convex.
    pub strong_convexity: f64,
    /// The number of rounds, if it is known.
    pub horizon: Option<u64>,
    /// A constant step size, in place of the learner's own rule.
    pub step: Option<f64>,
}

impl Setup {
    /// Convex losses on `set`, of which nothing more is known.
    pub fn new(set: impl Into<AnySet>) -> Self {
        Self { set: set.into(), strong_convexity: 0.0, horizon: None, step: None }
    }

    /// The constant step if there is one, else the paper's under strong convexity, else the adaptive one.
    pub fn step_rule(&self) -> Step {
        match self.step {
            Some(size) => Step::Constant { size },
            None if self.strong_convexity == 0.0 => Step::Adaptive,
            None => Step::Paper { strong_convexity: self.strong_convexity },
        }
    }
}

/// What a learner needs to be in the registry, beside [`Update`](super::Update) and
/// [`Vectorise`](super::Vectorise).
pub(super) trait Registered: Sized {
    fn from_setup(setup: &Setup) -> Result<Self, Error>;

    /// Refuses a stored copy whose lengths or settings do not fit together.
    fn check_stored(&self) -> Result<(), Error>;
}

/// Makes `AnyLearner` from lines of `"name" => Variant(Type)`.
macro_rules! register {
    ($($name:literal => $variant:ident($learner:ty),)*) => {
        /// Any registered gradient learner, chosen at run time.
        ///
        /// ```
        /// use regretta::{Learner, learners::{AnyLearner, Setup}, sets::Simplex};
        /// for name in AnyLearner::NAMES {
        ///     let mut learner = AnyLearner::named(name, &Setup::new(Simplex::new(2)?))?;
        ///     for _ in 0..1000 {
        ///         learner.observe(&[1.0, 0.0])?;
        ///     }
        ///     assert!(learner.decide()[1] > 0.99, "{name}");
        /// }
        /// # Ok::<(), regretta::Error>(())
        /// ```
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum AnyLearner {
            $(#[doc = concat!("`", $name, "`.")] #[serde(rename = $name)] $variant($learner),)*
        }

        impl AnyLearner {
            /// The registered names.
            pub const NAMES: &[&str] = &[$($name),*];

            /// The learner of this name.
            pub fn named(name: &str, setup: &Setup) -> Result<Self, Error> {
                match name {
                    $($name => Registered::from_setup(setup).map(Self::$variant),)*
                    _ => Err(Error::invalid(
                        "the learner",
                        format!("must be one of {}, got {name:?}", Self::NAMES.join(", ")),
                    )),
                }
            }

            /// Refuses a stored copy whose lengths or settings do not fit together.
            pub fn validate(&self) -> Result<(), Error> {
                match self { $(Self::$variant(learner) => learner.check_stored(),)* }
            }
        }

        impl Learner for AnyLearner {
            /// The gradient at the decision.
            type Feedback<'a> = &'a [f64];

            fn decide(&self) -> &[f64] {
                match self { $(Self::$variant(learner) => learner.decide(),)* }
            }

            fn observe(&mut self, gradient: &[f64]) -> Result<(), Error> {
                match self { $(Self::$variant(learner) => learner.observe(gradient),)* }
            }
        }

        impl Vectorise for AnyLearner {
            fn in_lanes<R: Real>(&self) -> impl Update<R> + 'static {
                self.boxed::<R>()
            }

            fn boxed<R: Real>(&self) -> Box<dyn Update<R>> {
                match self { $(Self::$variant(learner) => learner.boxed(),)* }
            }
        }
    };
}

pub(super) use register;
