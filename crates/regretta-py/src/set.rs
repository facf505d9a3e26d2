//! Decision sets.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use regretta::check;
use regretta::sets::{AnySet, Ball, BoxSet, CappedSimplex, L1Ball, Polytope, Set as _, Simplex};
use serde::Deserialize;

use crate::bridge::{flat, parse, raise};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Recipe {
    Text { description: String, dimension: usize },
    Ball { dimension: usize, radius: f64, centre: Option<Vec<f64>> },
    Box { lower: Vec<f64>, upper: Vec<f64> },
    Simplex { dimension: usize },
    CappedSimplex { dimension: usize, cap: f64 },
    L1Ball { dimension: usize, radius: f64 },
    Polytope { lower: Vec<f64>, upper: Vec<f64>, half_spaces: Vec<(Vec<f64>, f64)> },
}

impl Recipe {
    fn make(self) -> Result<AnySet, regretta::Error> {
        Ok(match self {
            Self::Text { description, dimension } => AnySet::parse(&description, dimension)?,
            Self::Ball { dimension, radius, centre: None } => Ball::new(dimension, radius)?.into(),
            Self::Ball { dimension, radius, centre: Some(centre) } => {
                check::vector("centre", &centre, dimension)?;
                Ball::centred(centre, radius)?.into()
            }
            Self::Box { lower, upper } => BoxSet::new(lower, upper)?.into(),
            Self::Simplex { dimension } => Simplex::new(dimension)?.into(),
            Self::CappedSimplex { dimension, cap } => CappedSimplex::new(dimension, cap)?.into(),
            Self::L1Ball { dimension, radius } => L1Ball::new(dimension, radius)?.into(),
            Self::Polytope { lower, upper, half_spaces } => {
                Polytope::new(BoxSet::new(lower, upper)?, &half_spaces)?.into()
            }
        })
    }
}

#[pyclass(frozen, module = "regretta._native")]
pub(crate) struct Set(pub(crate) AnySet);

impl Set {
    /// A set takes any finite vector, also one beyond the limit on feedback.
    fn check(&self, name: &'static str, values: &[f64]) -> PyResult<()> {
        if values.len() == self.0.dimension() && values.iter().all(|value| value.is_finite()) {
            return Ok(());
        }
        let finite: Vec<f64> =
            values.iter().map(|&value| if value.is_finite() { 0.0 } else { value }).collect();
        check::vector(name, &finite, self.0.dimension()).map_err(raise)
    }

    fn vector(&self, name: &'static str, array: PyReadonlyArray1<'_, f64>) -> PyResult<Vec<f64>> {
        let values = flat(array.as_array()).into_owned();
        self.check(name, &values).and(Ok(values))
    }
}

#[pymethods]
impl Set {
    #[new]
    fn new(recipe: &str) -> PyResult<Self> {
        parse::<Recipe>(recipe)?.make().map(Self).map_err(raise)
    }

    fn dimension(&self) -> usize {
        self.0.dimension()
    }

    fn diameter(&self) -> f64 {
        self.0.diameter()
    }

    fn contains(&self, point: PyReadonlyArray1<'_, f64>) -> PyResult<bool> {
        Ok(self.0.contains(&self.vector("point", point)?))
    }

    /// `point` may be several, one after another.
    fn project<'py>(&self, point: PyReadonlyArray1<'py, f64>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let mut points = flat(point.as_array()).into_owned();
        for point in points.chunks_mut(self.0.dimension()) {
            self.check("point", point)?;
            self.0.project(point);
        }
        Ok(PyArray1::from_vec(point.py(), points))
    }

    fn minimise_linear<'py>(
        &self,
        direction: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let py = direction.py();
        let mut minimiser = vec![0.0; self.0.dimension()];
        self.0.minimise_linear(&self.vector("direction", direction)?, &mut minimiser);
        Ok(PyArray1::from_vec(py, minimiser))
    }
}
