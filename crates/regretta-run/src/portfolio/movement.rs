//! Whether a table's numbers are prices or relatives.

use libm::log;

use super::settings::Quotes;

/// With fewer rows than this, how the numbers move says too little.
const EVIDENCE: u64 = 8;

/// Sums over one column's logarithms.
#[derive(Clone, Copy, Default)]
struct Sums {
    rows: u64,
    values: f64,
    squares: f64,
    squared_steps: f64,
    last: f64,
}

/// Tells prices from relatives. Relatives scatter afresh about 1 in every row, so their steps are larger than their
/// distance from 1. Prices wander, so their steps are far smaller.
pub(super) struct Movement {
    rows: u64,
    starts_at_one: bool,
    columns: Vec<Sums>,
}

/// Why the numbers seem to be of the other kind, and whether there are enough rows to be sure.
pub(super) struct Mismatch {
    pub(super) problem: String,
    pub(super) is_firm: bool,
}

impl Movement {
    pub(super) fn new(assets: usize) -> Self {
        Self { rows: 0, starts_at_one: false, columns: vec![Sums::default(); assets] }
    }

    pub(super) fn record(&mut self, quotes: &[Option<f64>]) {
        self.starts_at_one |= self.rows == 0 && quotes.iter().flatten().all(|&quote| quote == 1.0);
        for (sums, quote) in self.columns.iter_mut().zip(quotes) {
            let Some(value) = quote.map(log) else { continue };
            let step = if sums.rows == 0 { 0.0 } else { value - sums.last };
            sums.values += value;
            sums.squares += value * value;
            sums.squared_steps += step * step;
            sums.last = value;
            sums.rows += 1;
        }
        self.rows += 1;
    }

    /// `stated` is what the user said that the numbers are.
    pub(super) fn mismatch(&self, stated: Option<Quotes>, assets: &[String]) -> Option<Mismatch> {
        if self.rows < 2 {
            return None;
        }
        let has_evidence = self.rows >= EVIDENCE;
        let mean = |sums: &Sums| sums.values / sums.rows.max(1) as f64;
        let square = |sums: &Sums| sums.squares / sums.rows.max(1) as f64;
        let steps = |sums: &Sums| sums.squared_steps / (sums.rows.max(2) - 1) as f64;
        if stated == Some(Quotes::Relatives) {
            let wanders =
                |sums: &Sums| sums.rows >= EVIDENCE && steps(sums) > 0.0 && steps(sums) < 0.05 * square(sums);
            let is_price = |sums: &Sums| mean(sums).abs() > 1.5 || (square(sums) > 0.01 && wanders(sums));
            let all_wander = self.columns.iter().all(|sums| sums.rows < EVIDENCE || wanders(sums));
            let wanderer = self.columns.iter().position(wanders).filter(|_| all_wander);
            let column = self.columns.iter().position(is_price).or(wanderer)?;
            let problem =
                format!("column {:?} looks like prices, not relatives; pass --input prices", assets[column]);
            return Some(Mismatch { problem, is_firm: true });
        }
        let scatters = self.columns.iter().map(steps).sum::<f64>() > self.columns.iter().map(square).sum();
        let is_near_one = self.columns.iter().all(|sums| mean(sums).abs() < 0.1);
        // Prices that were rebased to 1 look like relatives at first.
        let may_be_rebased = self.starts_at_one && self.rows < 4 * EVIDENCE;
        (is_near_one && scatters && !may_be_rebased).then(|| Mismatch {
            problem: "the numbers scatter about 1, like relatives and unlike prices; pass --input relatives"
                .to_owned(),
            is_firm: has_evidence || stated.is_none(),
        })
    }
}
