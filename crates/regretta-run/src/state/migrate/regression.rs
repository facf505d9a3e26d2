//! The books of `learn`, with the sums of its certificate.

use std::iter::zip;

use serde::Deserialize;
use serde_json::{Map, Value, json};

/// Rows are now padded to a multiple of this many entries.
const LANES: usize = 8;
/// The level of a column that has had several values.
const MANY_VALUES: f64 = 1e300;
/// The rounded sums of version 1 are not trusted with a column whose values differ in size by more than this factor.
const WIDEST_RANGE: f64 = 1e9;
/// Nor with one that has more than this share of steps too fine for that range: chance does not explain it.
const FINE_STEPS: f64 = 0.02;
/// Nor with one of which the others leave less than this share of its square, unless it is an indicator.
const LEAST_PIVOT: f64 = 1e-12;

/// What is damaged is left as it is, and then refused.
pub(super) fn scorecard(scorecard: &mut Value) {
    let Some(fields) = scorecard.as_object_mut() else { return };
    let weight = ["total_weight", "rounds"].into_iter().find_map(|key| fields.get(key)?.as_f64());
    fields.insert("total_weight".to_owned(), json!(weight));
    fields.entry("provenance").or_insert(json!({"outside_rounds": 0, "longest_delay": 0}));
    if let Some(stored) = fields.get_mut("summary")
        && let Some(upgraded) = Summary::deserialize(&*stored).ok().and_then(Summary::upgraded)
    {
        *stored = upgraded;
    }
}

#[derive(Deserialize)]
struct Summary {
    objective: Value,
    rounds: u64,
    tangents: Option<Tangents>,
    exact: Option<(Value, ExactSums)>,
    /// Absent from version 1, which has `narrow` in place of `exact`.
    inherited: Option<Inherited>,
    narrow: Option<(Frame, RoundedSums)>,
}

/// The first rounds, if version 1 summed them.
#[derive(Deserialize)]
struct Inherited {
    rounds: u64,
    is_left_out: bool,
}

impl Inherited {
    fn condition(&self) -> Option<Value> {
        let rounds = Some(self.rounds).filter(|&rounds| rounds > 0)?;
        let (status, statement) = match self.is_left_out {
            true => (
                "enforced",
                format!(
                    "the comparator is charged nothing for the first {rounds} rounds, whose sums version 0.1.0 rounded too coarsely; learn them afresh for a tighter bound"
                ),
            ),
            false => (
                "assumed",
                format!(
                    "the sums that version 0.1.0 stored for the first {rounds} rounds are exact; learn them afresh to do without this"
                ),
            ),
        };
        Some(json!({"status": status, "statement": statement}))
    }
}

#[derive(Default, Deserialize)]
struct Tangents {
    constant: f64,
    intercept: f64,
    slopes: Vec<(u32, f64)>,
    #[serde(default)]
    constant_size: f64,
    #[serde(default)]
    slope_size: f64,
}

impl Summary {
    fn upgraded(self) -> Option<Value> {
        let Self { objective, rounds, mut tangents, exact, inherited, narrow } = self;
        let is_left_out = narrow.as_ref().is_some_and(|(frame, sums)| !frame.trusts(sums));
        if is_left_out {
            tangents = tangents.map(|_| Tangents::default());
        }
        let exact = match (exact, narrow) {
            (Some((slots, sums)), _) => json!([slots, sums.upgraded()?]),
            (None, Some((frame, sums))) => json!([frame.slots, frame.upgraded(sums, is_left_out)?]),
            (None, None) => Value::Null,
        };
        let tangents = tangents.map(|Tangents { constant, intercept, slopes, constant_size, slope_size }| {
            let slopes: Map<_, _> = slopes.iter().map(|(index, slope)| (index.to_string(), json!(slope))).collect();
            let sums = json!({"rows": rounds, "constant": constant, "constant_size": constant_size, "slope_size": slope_size});
            json!({"sums": sums, "intercept": intercept, "slopes": slopes})
        });
        let inherited = inherited.unwrap_or(Inherited { rounds, is_left_out });
        Some(json!({
            "objective": objective, "rounds": rounds, "exact": exact, "tangents": tangents,
            "is_partial": inherited.is_left_out, "conditions": Value::from_iter(inherited.condition()),
        }))
    }
}

/// Rows of equal length, each its target and then its columns.
fn held(rows: &[Vec<f64>]) -> Value {
    let stride = rows.first().map_or(0, |row| row.len().next_multiple_of(LANES));
    let values: Vec<f64> =
        rows.iter().flat_map(|row| row.iter().copied().chain([0.0; LANES]).take(stride)).collect();
    json!({"stride": stride, "values": values, "weights": vec![1.0; rows.len()]})
}

fn squares(count: u64, sums: Vec<Vec<(usize, String)>>, rows: &[Vec<f64>]) -> Value {
    let sums: Vec<Value> = sums.into_iter().map(|long| json!([[], long])).collect();
    json!({"Squares": {"rows": count, "sums": sums, "rounded": [], "held": held(rows)}})
}

fn cells(placement: &Placement, offset_error: f64, cells: Vec<Value>) -> Value {
    let bands = |entry: fn(&Column) -> f64| {
        let mut entries: Vec<f64> = [0.0; 2].into_iter().chain(placement.voters.iter().map(entry)).collect();
        entries.resize(entries.len().next_multiple_of(LANES), 0.0);
        json!(entries.chunks(LANES).collect::<Vec<_>>())
    };
    let placement = json!({
        "count": placement.count,
        "totals": bands(|column| column.total),
        "levels": bands(|column| if column.has_many_values { MANY_VALUES } else { column.level }),
        "log_size": placement.log_size,
    });
    json!({"Cells": {"held": held(&[]), "assessments": [], "placement": placement, "offset_error": offset_error, "cells": cells}})
}

#[derive(Default, Deserialize)]
struct Placement {
    count: f64,
    voters: Vec<Column>,
    log_size: f64,
}

#[derive(Deserialize)]
struct Column {
    total: f64,
    level: f64,
    has_many_values: bool,
}

/// Those of version 2.
#[derive(Deserialize)]
enum ExactSums {
    Squares { rows: u64, sums: Vec<(u16, usize, String)> },
    Cells { placement: Placement, offset_error: f64, cells: Vec<(usize, Offsets)>, sums: CellSums },
}

/// A compensated sum, and that of its terms' magnitudes.
#[derive(Deserialize)]
struct Offsets {
    sum: f64,
    error: f64,
    size: f64,
}

#[derive(Deserialize)]
struct CellSums {
    columns: u16,
    parts: Vec<f64>,
    spilt: Vec<Vec<(u16, String)>>,
}

/// About the value of a positive hexadecimal integer, `p`, and a power of two.
fn approximate(long: &str) -> Option<f64> {
    let (digits, exponent) = long.split_once('p')?;
    let integer =
        digits.chars().try_fold(0.0, |sum, digit| Some(16.0 * sum + f64::from(digit.to_digit(16)?)))?;
    Some(libm::scalbn(integer, exponent.parse().ok()?))
}

impl ExactSums {
    fn upgraded(self) -> Option<Value> {
        match self {
            Self::Squares { rows, sums } => {
                let mut long = vec![Vec::new(); sums.last().map_or(0, |&(row, ..)| usize::from(row) + 1)];
                for (row, column, sum) in sums {
                    long.get_mut(usize::from(row))?.push((column, sum));
                }
                Some(squares(rows, long, &[]))
            }
            Self::Cells {
                placement,
                offset_error,
                cells: keys,
                sums: CellSums { columns, parts, spilt },
            } => {
                let columns = usize::from(columns);
                if spilt.len() != keys.len() || parts.len() != 2 * columns * keys.len() {
                    return None;
                }
                // The offsets were summed with this much rounding.
                let share = 32.0 * f64::EPSILON + ((2.0 * placement.count + 256.0) * f64::EPSILON).powi(2);
                let (mut summing, mut upgraded) = (0.0_f64, Vec::new());
                for (((key, offsets), mut long), parts) in
                    zip(zip(keys, spilt), parts.chunks(2 * columns.max(1)))
                {
                    let (high, low) = parts.split_at(columns);
                    long.sort();
                    let rest = long
                        .first()
                        .filter(|(column, _)| *column == 0)
                        .map_or(Some(0.0), |(_, sum)| approximate(sum))?;
                    summing = summing.max(share * offsets.size / (high[0] + rest));
                    let long: Vec<_> =
                        long.into_iter().map(|(column, sum)| (usize::from(column) + 1, sum)).collect();
                    let parts = [[&[offsets.sum], high].concat(), [&[offsets.error], low].concat()];
                    upgraded.push(json!([key, [parts, long]]));
                }
                Some(cells(&placement, offset_error + summing, upgraded))
            }
        }
    }
}

/// What version 1 knew of each column, which it measured from an origin.
#[derive(Deserialize)]
struct Frame {
    slots: Value,
    origins: Vec<f64>,
    reaches: Vec<f64>,
    /// The last value that was not 0, and how often that changed.
    latest: Vec<f64>,
    steps: Vec<f64>,
    fine_steps: Vec<f64>,
}

#[derive(Deserialize)]
enum RoundedSums {
    /// `residual + sum_i pivot_i (u_i + sum_{k > i} upper_ik u_k - target_i)^2`.
    Squares {
        pivots: Vec<f64>,
        upper: Vec<Vec<f64>>,
        targets: Vec<f64>,
        energies: Vec<f64>,
        residual: f64,
    },
    Cells {
        sums: Vec<Vec<f64>>,
        total: Vec<f64>,
    },
}

impl Frame {
    /// Whether nothing shows that rounding took something that matters.
    fn trusts(&self, sums: &RoundedSums) -> bool {
        let has_fine_steps = zip(&self.fine_steps, &self.steps).any(|(fine, all)| *fine > FINE_STEPS * all);
        let has_far_values =
            zip(&self.reaches, &self.latest).any(|(reach, latest)| *reach > WIDEST_RANGE * latest.abs());
        let has_lost_column = match sums {
            RoundedSums::Squares { pivots, energies, .. } => zip(zip(pivots, energies), &self.steps)
                .any(|((pivot, energy), steps)| *pivot < LEAST_PIVOT * energy && *steps > 1.0),
            RoundedSums::Cells { .. } => false,
        };
        !(has_fine_steps || has_far_values || has_lost_column)
    }

    fn upgraded(&self, sums: RoundedSums, is_left_out: bool) -> Option<Value> {
        let columns = self.slots["blank"].as_array()?.len();
        let are_whole =
            |arrays: &[&Vec<f64>]| arrays.iter().all(|array| array.len() == columns).then_some(());
        are_whole(&[&self.origins, &self.reaches, &self.latest, &self.steps, &self.fine_steps])?;
        Some(match sums {
            RoundedSums::Squares { .. } if is_left_out => squares(0, Vec::new(), &[]),
            RoundedSums::Cells { .. } if is_left_out => cells(&Placement::default(), 0.0, Vec::new()),
            RoundedSums::Squares { pivots, upper, targets, energies, residual } => {
                are_whole(&[&pivots, &targets, &energies])
                    .filter(|()| upper.iter().map(Vec::len).eq((0..columns).rev()))?;
                let mut rows = vec![vec![0.0; columns + 1]; columns + 1];
                for (index, row) in rows.iter_mut().take(columns).enumerate() {
                    (row[0], row[index + 1]) = (targets[index], 1.0);
                    row[index + 2..].copy_from_slice(&upper[index]);
                    // Only the first row has an intercept, through which the origins come back.
                    zip(&mut row[1..], &self.origins)
                        .filter(|_| index == 0)
                        .for_each(|(entry, origin)| *entry += origin);
                    row.iter_mut().for_each(|entry| *entry *= pivots[index].sqrt());
                }
                rows[columns][0] = residual.sqrt();
                squares(rows.len() as u64, vec![Vec::new(); columns + 1], &rows)
            }
            RoundedSums::Cells { sums, total } => {
                are_whole(&[&total])?;
                let count = *total.first()?;
                let column = |index: usize| Column {
                    total: total[index] + count * self.origins[index],
                    level: self.latest[index],
                    has_many_values: self.steps[index] > 1.0,
                };
                let cell = |(key, sums): (usize, Vec<f64>)| {
                    let count = *sums.first()?;
                    let products = self.origins.iter().map(|origin| origin * count).collect();
                    let errors =
                        self.origins.iter().map(|origin| origin.mul_add(count, -origin * count)).collect();
                    let parts = [sums, products, errors].map(|part| [vec![0.0], part].concat());
                    Some(json!([key, [parts, []]]))
                };
                let placement =
                    Placement { count, voters: (1..columns).map(column).collect(), log_size: 0.0 };
                cells(&placement, 0.0, sums.into_iter().enumerate().filter_map(cell).collect())
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use regretta::Status;
    use regretta::hindsight::regression::Summary;
    use regretta::models::{Loss, Objective};

    use super::*;

    #[test]
    fn rounded_sums_of_version_1_are_assumed_exact_or_left_out() {
        // The rows (x, y) = (0, 0), (1, 2), (2, 1), or with a pivot that says that x was taken for a constant.
        let stored = |pivot: f64| {
            let frame = json!({
                "slots": {"lookup": [[0, 1]], "blank": [1, 0], "sets_origin": false},
                "origins": [0, 0], "reaches": [1, 2], "latest": [1, 2], "steps": [1, 2], "fine_steps": [0, 0],
            });
            let squares = json!({"Squares": {
                "pivots": [3, pivot], "upper": [[1], []], "targets": [1, 0.5], "energies": [3, 5], "residual": 1.5,
            }});
            let objective = Objective::from(Loss::Squared);
            let mut books =
                json!({"summary": {"objective": objective, "rounds": 3, "narrow": [frame, squares]}});
            scorecard(&mut books);
            Summary::deserialize(&books["summary"]).unwrap()
        };
        let trusted = stored(2.0).certificate(5.0, "");
        assert!((trusted.value.unwrap() - 3.5).abs() < 1e-9);
        assert_eq!(trusted.assumptions.last().unwrap().status, Status::Assumed);
        let left_out = stored(0.0);
        assert!(left_out.certificate(5.0, "").capped && left_out.exact_fit().is_none());
    }
}
