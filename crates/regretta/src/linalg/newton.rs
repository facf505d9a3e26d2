//! The loop of a damped Newton's method.

use super::Work;
use super::kernels::add_scaled;

/// Quartering a step this often leaves nothing of it.
const MOST_FAILURES: usize = 30;

/// A convex function to minimise.
pub(crate) trait Newton {
    /// A step is still taken if it raises the value by this share, as rounding may hide a last gain.
    const TOLERATED_RISE: f64 = 0.0;

    /// The value at a point. `None` ends the search, as when `work` is spent.
    fn value(&mut self, point: &[f64], work: &mut Work) -> Option<f64>;

    /// What to add to `point`, which is the best so far and the one last valued. `None` ends the search.
    fn step(&mut self, point: &[f64], value: f64, work: &mut Work) -> Option<Vec<f64>>;
}

/// Moves `point` downhill, shortening each step until it helps. Returns its value, or infinity if it has none.
pub(crate) fn minimise<N: Newton>(
    function: &mut N,
    point: &mut Vec<f64>,
    most_steps: usize,
    work: &mut Work,
) -> f64 {
    let Some(mut value) = function.value(point, work) else { return f64::INFINITY };
    for _ in 0..most_steps {
        let Some(step) = function.step(point, value, work) else { break };
        let mut length = 1.0;
        for failures in 0.. {
            let mut candidate = point.clone();
            add_scaled(&mut candidate, length, &step);
            match function.value(&candidate, work) {
                Some(found) if found < value + N::TOLERATED_RISE * value.abs() => {
                    (*point, value) = (candidate, found);
                    break;
                }
                Some(_) if failures < MOST_FAILURES => length /= 4.0,
                _ => return value,
            }
        }
    }
    value
}
