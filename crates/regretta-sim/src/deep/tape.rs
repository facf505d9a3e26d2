//! The normal draws behind a trial, kept so that the next trial can be a small change of it.

use regretta::numerics::Real;

use crate::scenario::Law;

/// The draws of one random stream, for one Markov chain in each lane.
#[derive(Clone)]
pub(crate) struct Tape<R: Real> {
    /// The state before the last move.
    held: Vec<R>,
    /// What the last move proposed.
    proposed: Vec<R>,
    /// 1 in the lanes that accepted it. They copy it on the next pass, which saves a pass of its own.
    accepted: R,
    /// The weight of the fresh draws in the coming move.
    step: f64,
    position: usize,
}

impl<R: Real> Tape<R> {
    pub(crate) fn new() -> Self {
        Self { held: Vec::new(), proposed: Vec::new(), accepted: R::zero(), step: 1.0, position: 0 }
    }

    pub(crate) fn normals_per_draw(law: Law) -> usize {
        match law {
            Law::Gaussian | Law::Rademacher => 1,
            Law::Student => 2,
            Law::Uniform => 3,
        }
    }

    /// A draw of the law from its standard normal numbers. It is large only where they are, so chains can climb.
    #[inline(always)]
    pub(crate) fn convert(law: Law, normals: &[R]) -> R {
        let first = normals[0];
        let square = regretta::numerics::vector::dot(normals, normals);
        match law {
            Law::Gaussian => first,
            Law::Rademacher => R::select(first.above(R::zero()), R::splat(1.0), R::splat(-1.0)),
            // One coordinate of a point on the sphere in three dimensions is uniform.
            Law::Uniform => first * (R::splat(3.0) / square).sqrt(),
            // Bailey's polar method, over the standard deviation.
            Law::Student => first * (square.map(|square| libm::expm1(square / 3.0)) / square).sqrt(),
        }
    }

    /// Turns fresh normal draws into the next ones of the proposal. The move keeps the normal law.
    #[inline(always)]
    pub(crate) fn propose(&mut self, draws: &mut [R]) {
        let start = self.position;
        self.position += draws.len();
        if self.held.len() < self.position {
            self.held.resize(self.position, R::zero());
            self.proposed.resize(self.position, R::zero());
        }
        let step = self.step;
        let kept = (1.0 - step * step).sqrt();
        for ((draw, held), proposed) in
            draws.iter_mut().zip(&mut self.held[start..]).zip(&mut self.proposed[start..])
        {
            for part in 0..R::REGISTERS {
                let accepted = self.accepted.register(part).above(Real::zero());
                let state = Real::select(accepted, proposed.register(part), held.register(part));
                let moved = R::Register::times(state, kept) + draw.register(part).times(step);
                *held.register_mut(part) = state;
                *proposed.register_mut(part) = moved;
                *draw.register_mut(part) = moved;
            }
        }
    }

    pub(super) fn begin_move(&mut self, step: f64) {
        self.step = step;
        self.position = 0;
    }

    pub(super) fn end_move(&mut self, lane: usize, accepted: bool) {
        self.accepted.set_lane(lane, f64::from(accepted));
    }

    /// Appends one lane's state to `state`.
    pub(super) fn save(&self, lane: usize, state: &mut Vec<f64>) {
        let current = if self.accepted.lane(lane) > 0.0 { &self.proposed } else { &self.held };
        state.extend(current.iter().map(|draw| draw.lane(lane)));
    }

    /// Takes each lane's state from the front of its slice, and leaves the rest.
    pub(super) fn load(&mut self, states: &mut [&[f64]]) {
        for (position, draw) in self.held.iter_mut().enumerate() {
            for (lane, state) in states.iter().enumerate() {
                draw.set_lane(lane, state[position]);
            }
        }
        states.iter_mut().for_each(|state| *state = &state[self.held.len()..]);
        self.accepted = R::zero();
    }
}
