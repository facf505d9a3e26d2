//! Random streams, one for each lane.

mod supply;

use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regretta::numerics::{Real, vector};
pub(crate) use supply::{Streams, Supply};

use crate::deep::Tape;
use crate::lanes::{Lanes, Register, TABLE, WIDEST, Words};
use crate::scenario::Law;
use crate::ziggurat::{ZIGGURAT, Ziggurat};

/// The streams that all trials share; no trial has an index this high.
pub(crate) const COST_STREAM: u64 = u64::MAX;
pub(crate) const CONSTRAINT_STREAM: u64 = u64::MAX - 1;
/// The bit that marks the streams of a deep tail's chains.
pub(crate) const DEEP_STREAMS: u64 = 1 << 63;

/// The draws made in one go: enough to keep a generator in registers for a while, and few enough to stay in the
/// first-level cache beside the ziggurat.
const BATCH: usize = 32;

/// Only the ziggurat's spare slots give a width, or a draw, below this.
const VANISHING: f64 = 1e-100;

/// A number in (-1, 1) from random bits. It is an odd multiple of 2^-51, so symmetric, and never 0.
#[inline(always)]
fn signed<R: Register>(bits: R) -> R {
    bits.high_bits() - R::splat(3.0)
}

#[derive(Clone)]
pub(crate) struct Stream<L: Lanes> {
    /// A generator for each register.
    states: Vec<[<L::Register as Register>::Words; 4]>,
    /// A second generator for each lane, so that one lane's slow path does not move the others.
    spares: Vec<[u64; 4]>,
    ziggurat: &'static Ziggurat,
    /// In a deep tail, the draws are small changes of those on the tape.
    tape: Option<Tape<L>>,
}

impl<L: Lanes> Stream<L> {
    /// `N` independent streams for each of the trials from `first` on. ChaCha keeps neighbouring seeds and
    /// trials unrelated.
    pub(crate) fn for_trials<const N: usize>(seed: u64, first: u64) -> [Self; N] {
        let keyed = ChaCha8Rng::seed_from_u64(seed);
        let mut seeds = [([[0; WIDEST]; 4], [[0; 4]; WIDEST]); N];
        for lane in 0..L::LANES {
            let mut source = keyed.clone();
            source.set_stream(first.wrapping_add(lane as u64));
            for (state, spares) in &mut seeds {
                state.iter_mut().for_each(|words| words[lane] = source.next_u64());
                spares[lane].fill_with(|| source.next_u64());
            }
        }
        let starts = (0..L::LANES).step_by(L::Register::LANES);
        seeds.map(|(state, spares)| Self {
            states: starts
                .clone()
                .map(|lane| state.each_ref().map(|words| Words::load(&words[lane..])))
                .collect(),
            spares: spares[..L::LANES].to_vec(),
            ziggurat: &ZIGGURAT,
            tape: None,
        })
    }

    /// Fills `draws` with random bits, one register at a time.
    #[inline(always)]
    fn bits(&mut self, draws: &mut [L]) {
        for (register, held) in self.states.iter_mut().enumerate().take(L::REGISTERS) {
            let mut state = *held;
            for draw in draws.iter_mut() {
                draw.registers()[register] = Register::from_bits(Words::next(&mut state));
            }
            *held = state;
        }
    }

    /// Fills `draws` with independent standard normal numbers.
    #[inline(always)]
    fn normals(&mut self, draws: &mut [L]) {
        let widths: &[f64; TABLE] = &self.ziggurat.widths;
        for batch in draws.chunks_mut(BATCH) {
            self.bits(batch);
            // The slow path waits until the batch is done, so that this loop has no branch to mispredict.
            let mut missed = 0_u64;
            for (index, draw) in batch.iter_mut().enumerate() {
                let mut narrowest = L::Register::splat(1.0);
                for bits in draw.registers() {
                    let width = bits.look_up(widths);
                    (*bits, narrowest) = (width * signed(*bits), narrowest.at_most(width));
                }
                missed |=
                    u64::from(L::Register::any(L::Register::splat(VANISHING).above(narrowest))) << index;
            }
            while missed != 0 {
                self.redraw(&mut batch[missed.trailing_zeros() as usize]);
                missed &= missed - 1;
            }
        }
    }

    /// Replaces what the fast path left in the lanes that it missed: a zero with a fair sign.
    #[inline(always)]
    fn redraw(&mut self, draw: &mut L) {
        let mut lanes = 0;
        for (index, register) in draw.registers().iter().enumerate() {
            let size = register.magnitude();
            let vanishes = L::Register::mask_bits(L::Register::splat(VANISHING).above(size));
            lanes |= u64::from(vanishes) << (index * L::Register::LANES);
        }
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            let size = leftover(self.ziggurat, &mut self.spares[lane]);
            draw.set_lane(lane, size.copysign(draw.lane(lane)));
            lanes &= lanes - 1;
        }
    }

    /// Fills `draws` with -1 or 1. Doubling a uniform number, exactly, brings up one fair bit after another.
    #[inline(always)]
    fn signs(&mut self, draws: &mut [L]) {
        for batch in draws.chunks_mut(BATCH) {
            let mut rest = [L::zero()];
            self.bits(&mut rest);
            let [mut rest] = rest;
            for bits in rest.registers() {
                *bits = signed(*bits);
            }
            for draw in batch {
                *draw = L::select(rest.above(L::zero()), L::splat(1.0), L::splat(-1.0));
                rest = rest + rest - *draw;
            }
        }
    }

    /// Fills `draws` with independent numbers of mean 0 and variance 1.
    #[inline(always)]
    pub(crate) fn fill(&mut self, law: Law, draws: &mut [L]) {
        if law == Law::Gaussian { self.gaussian(draws) } else { self.other_law(law, draws) }
    }

    #[inline(always)]
    fn gaussian(&mut self, draws: &mut [L]) {
        L::outlined(
            #[inline(always)]
            || {
                self.normals(draws);
                if let Some(tape) = &mut self.tape {
                    tape.propose(draws);
                }
            },
        );
    }

    #[inline(always)]
    fn other_law(&mut self, law: Law, draws: &mut [L]) {
        L::outlined(
            #[inline(always)]
            || match law {
                _ if self.tape.is_some() => {
                    let parts = &mut [L::zero(); 3][..Tape::<L>::normals_per_draw(law)];
                    for draw in draws {
                        self.gaussian(parts);
                        *draw = Tape::convert(law, parts);
                    }
                }
                Law::Gaussian => self.gaussian(draws),
                Law::Rademacher => self.signs(draws),
                Law::Uniform => {
                    self.bits(draws);
                    for draw in draws {
                        for bits in draw.registers() {
                            *bits = signed(*bits).times(3.0_f64.sqrt());
                        }
                    }
                }
                Law::Student => {
                    let mut parts = [L::zero(); 4];
                    for draw in draws {
                        self.gaussian(&mut parts);
                        *draw = parts[0] / vector::dot(&parts[1..], &parts[1..]).sqrt();
                    }
                }
            },
        );
    }

    /// Fills `point` uniformly on the sphere of this radius.
    #[inline(always)]
    pub(crate) fn sphere(&mut self, radius: f64, point: &mut [L]) {
        self.fill(Law::Gaussian, point);
        vector::set_length(point, radius);
    }
}

#[inline(never)]
fn leftover(ziggurat: &Ziggurat, spare: &mut [u64; 4]) -> f64 {
    ziggurat.leftover(|| ((Words::next(spare) >> 11) + 1) as f64 / (1_u64 << 53) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lanes::{Job, Level};

    #[test]
    fn the_generator_is_xoshiro256_plus_plus() {
        let mut state = [1, 2, 3, 0xdead_beef_u64];
        let bytes = std::array::from_fn(|index| state[index / 8].to_le_bytes()[index % 8]);
        let mut oracle = rand_xoshiro::Xoshiro256PlusPlus::from_seed(bytes);
        assert!((0..1000).all(|_| Words::next(&mut state) == oracle.next_u64()));
    }

    #[test]
    fn signs_are_fair_and_unrelated_at_every_lag() {
        let ([mut stream], mut signs) = (Stream::<f64>::for_trials(3, 0), vec![0.0; 1 << 16]);
        stream.signs(&mut signs);
        assert!(signs.iter().all(|sign| sign.abs() == 1.0) && signs.iter().sum::<f64>().abs() < 4.0 * 256.0);
        assert!((1..=2 * BATCH).all(|lag| vector::dot(&signs, &signs[lag..]).abs() < 4.0 * 256.0));
    }

    /// Counts the draws above each edge.
    struct Exceedances<'a>(&'a [f64], u64);

    impl Job for Exceedances<'_> {
        type Output = Vec<f64>;

        #[inline(always)]
        fn run<L: Lanes>(self) -> Vec<f64> {
            let [mut stream] = Stream::<L>::for_trials(5, 0);
            let (mut draws, mut counts) = ([L::zero(); 32], vec![L::zero(); self.0.len()]);
            L::outlined(
                #[inline(always)]
                || {
                    for _ in 0..self.1 / (32 * L::LANES as u64) {
                        stream.fill(Law::Gaussian, &mut draws);
                        for (count, &edge) in counts.iter_mut().zip(self.0) {
                            for draw in draws {
                                *count += L::select(draw.above(L::splat(edge)), L::splat(1.0), L::zero());
                            }
                        }
                    }
                },
            );
            counts.iter().map(|count| (0..L::LANES).map(|lane| count.lane(lane)).sum()).collect()
        }
    }

    fn assert_normal(edges: &[f64], draws: u64) {
        for (edge, count) in edges.iter().zip(Level::best().dispatch(Exceedances(edges, draws))) {
            let share = libm::erfc(edge / std::f64::consts::SQRT_2) / 2.0;
            let expected = share * draws as f64;
            assert!(
                (count - expected).abs() < 4.0 * (expected * (1.0 - share)).sqrt(),
                "{edge}: {count}, {expected}"
            );
        }
    }

    #[test]
    fn normal_draws_have_the_right_body() {
        assert_normal(
            &(-16..=16).map(|step| f64::from(step) / 4.0).chain([0.01, 0.1, -0.1]).collect::<Vec<_>>(),
            1 << 26,
        );
    }

    #[test]
    fn normal_draws_have_the_right_tails_beyond_five_sigma() {
        assert_normal(&[-5.5, -5.0, 4.5, 5.0, 5.5], 1 << 31);
    }
}
