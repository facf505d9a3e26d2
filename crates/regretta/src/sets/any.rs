use serde::{Deserialize, Serialize};

use super::{Ball, BoxSet, CappedSimplex, L1Ball, Polytope, Set, Simplex};
use crate::Error;
use crate::numerics::Real;

macro_rules! any_set {
    ($($kind:ident),*) => {
        /// Any of the built-in sets, chosen at run time. Make one with `into()`.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum AnySet {
            $(#[doc = concat!("A [`", stringify!($kind), "`].")] $kind($kind),)*
        }

        $(impl From<$kind> for AnySet {
            fn from(set: $kind) -> Self {
                Self::$kind(set)
            }
        })*

        impl AnySet {
            fn inner(&self) -> &dyn Set {
                match self { $(Self::$kind(set) => set,)* }
            }

            #[inline(always)]
            fn project_inner<R: Real>(&self, point: &mut [R]) {
                match self { $(Self::$kind(set) => set.project_lanes(point),)* }
            }
        }
    };
}

any_set!(Ball, BoxSet, Simplex, CappedSimplex, L1Ball, Polytope);

impl Set for AnySet {
    fn dimension(&self) -> usize {
        self.inner().dimension()
    }

    fn project(&self, point: &mut [f64]) {
        self.inner().project(point);
    }

    #[inline(always)]
    fn project_lanes<R: Real>(&self, point: &mut [R]) {
        self.project_inner(point);
    }

    fn minimise_linear(&self, direction: &[f64], minimiser: &mut [f64]) -> f64 {
        self.inner().minimise_linear(direction, minimiser)
    }

    fn diameter(&self) -> f64 {
        self.inner().diameter()
    }

    fn enclosing_ball(&self) -> Ball {
        self.inner().enclosing_ball()
    }

    fn inner_ball(&self) -> Option<Ball> {
        self.inner().inner_ball()
    }

    fn has_fixed_sum(&self) -> bool {
        self.inner().has_fixed_sum()
    }

    fn distance(&self, point: &[f64]) -> f64 {
        self.inner().distance(point)
    }

    fn projection_cost(&self) -> f64 {
        self.inner().projection_cost()
    }

    fn validate(&self) -> Result<(), Error> {
        self.inner().validate()
    }
}
