//! Random streams, one for each lane.

use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regretta::numerics::vector;

use crate::lanes::{Lanes, WIDEST, Words};
use crate::scenario::Law;
use crate::ziggurat::{ZIGGURAT, Ziggurat};

/// One step of xoshiro256++.
#[inline(always)]
fn next_words<W: Words>(state: &mut [W; 4]) -> W {
    let [a, b, c, d] = *state;
    let (c_a, d_b) = (c.xor(a), d.xor(b));
    *state = [a.xor(d_b), b.xor(c_a), c_a.xor(b.shift_left(17)), d_b.rotate_left(45)];
    a.wrapping_add(d).rotate_left(23).wrapping_add(a)
}

/// A number in [-1, 1).
#[inline(always)]
fn signed<L: Lanes>(words: L::Words) -> L {
    L::from_high_bits(words) - L::splat(3.0)
}

#[derive(Clone)]
pub(crate) struct Stream<L: Lanes> {
    state: [L::Words; 4],
    /// A second generator for each lane, so that one lane's slow path does not move the others.
    spares: Vec<[u64; 4]>,
    ziggurat: &'static Ziggurat,
}

impl<L: Lanes> Stream<L> {
    /// `N` independent streams for each of the trials from `first` on. ChaCha keeps neighbouring seeds and
    /// trials unrelated.
    #[inline(always)]
    pub(crate) fn for_trials<const N: usize>(seed: u64, first: u64) -> [Self; N] {
        let mut source = ChaCha8Rng::seed_from_u64(seed);
        let mut seeds = [([[0; WIDEST]; 4], [[0; 4]; WIDEST]); N];
        for lane in 0..L::LANES {
            source.set_stream(first.wrapping_add(lane as u64));
            source.set_word_pos(0);
            for (state, spares) in &mut seeds {
                state.iter_mut().for_each(|words| words[lane] = source.next_u64());
                spares[lane].fill_with(|| source.next_u64());
            }
        }
        seeds.map(|(state, spares)| Self {
            state: state.map(|words| L::Words::load(&words)),
            spares: spares[..L::LANES].to_vec(),
            ziggurat: &ZIGGURAT,
        })
    }

    /// Fills `draws` with independent standard normal numbers.
    #[inline(always)]
    pub(crate) fn normals(&mut self, draws: &mut [L]) {
        let mut state = self.state;
        for draw in draws {
            let words = next_words(&mut state);
            let width = L::look_up(&self.ziggurat.widths, words);
            *draw = width * signed(words);
            let missed = L::splat(f64::MIN_POSITIVE).above(width);
            if L::any(missed) {
                redraw(self.ziggurat, &mut self.spares, L::mask_bits(missed), draw);
            }
        }
        self.state = state;
    }

    /// Fills `draws` with -1 or 1.
    #[inline(always)]
    pub(crate) fn signs(&mut self, draws: &mut [L]) {
        for draw in draws {
            let negative = L::zero().above(signed(next_words(&mut self.state)));
            *draw = L::select(negative, L::splat(-1.0), L::splat(1.0));
        }
    }

    /// Fills `draws` with independent numbers of mean 0 and variance 1.
    #[inline(always)]
    pub(crate) fn fill(&mut self, law: Law, draws: &mut [L]) {
        match law {
            Law::Gaussian => self.normals(draws),
            Law::Rademacher => self.signs(draws),
            Law::Uniform => {
                for draw in draws {
                    *draw = signed::<L>(next_words(&mut self.state)).times(3.0_f64.sqrt());
                }
            }
            Law::Student => {
                let mut parts = [L::zero(); 4];
                for draw in draws {
                    self.normals(&mut parts);
                    *draw = parts[0] / vector::dot(&parts[1..], &parts[1..]).sqrt();
                }
            }
        }
    }

    /// Fills `point` uniformly on the sphere of this radius.
    #[inline(always)]
    pub(crate) fn sphere(&mut self, radius: f64, point: &mut [L]) {
        self.normals(point);
        vector::set_length(point, radius);
    }
}

#[cold]
#[inline(never)]
fn redraw<L: Lanes>(ziggurat: &Ziggurat, spares: &mut [[u64; 4]], mut lanes: u32, draw: &mut L) {
    while lanes != 0 {
        let lane = lanes.trailing_zeros() as usize;
        let size =
            ziggurat.leftover(|| ((next_words(&mut spares[lane]) >> 11) + 1) as f64 / (1_u64 << 53) as f64);
        // The fast path left a zero with a fair sign.
        draw.set_lane(lane, size.copysign(draw.lane(lane)));
        lanes &= lanes - 1;
    }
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
        assert!((0..1000).all(|_| next_words(&mut state) == oracle.next_u64()));
    }

    /// Counts the draws above each edge.
    struct Exceedances<'a>(&'a [f64], u64);

    impl Job for Exceedances<'_> {
        type Output = Vec<f64>;

        #[inline(always)]
        fn run<L: Lanes>(self) -> Vec<f64> {
            let [mut stream] = Stream::<L>::for_trials(5, 0);
            let (mut draws, mut counts) = ([L::zero(); 32], vec![L::zero(); self.0.len()]);
            for _ in 0..self.1 / (32 * L::LANES as u64) {
                stream.normals(&mut draws);
                for (count, &edge) in counts.iter_mut().zip(self.0) {
                    for draw in draws {
                        *count += L::select(draw.above(L::splat(edge)), L::splat(1.0), L::zero());
                    }
                }
            }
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
