//! From a model's features back to the names of its columns.

use regretta::models::Feature;

use super::Schema;
use super::column::{Column, Kind};

impl Schema {
    /// Each model's intercept on the raw columns, and its weights by name. Features that no column has, as in
    /// sparse rows, are named by their index.
    pub(crate) fn name_models(&self, models: Vec<(f64, Vec<Feature>)>) -> Vec<(f64, Vec<(String, f64)>)> {
        let mut names = vec![String::new(); self.features as usize];
        let mut origins = vec![0.0; names.len()];
        for Column { name, kind, .. } in &self.columns {
            match kind {
                &Kind::Scalar { feature, origin, .. } => {
                    names[feature as usize].clone_from(name);
                    origins[feature as usize] = origin;
                }
                Kind::Text { levels, .. } => {
                    for (level, &feature) in levels {
                        names[feature as usize] = [name, " = ", level].concat();
                    }
                }
                Kind::Unseen { .. } | Kind::Words => {}
            }
        }
        self.derived.add_names(&self.columns, &mut names);
        let name_model = |(mut intercept, weights): (f64, Vec<Feature>)| {
            let name = |(feature, weight): Feature| {
                intercept -= weight * origins.get(feature as usize).unwrap_or(&0.0);
                (names.get(feature as usize).cloned().unwrap_or_else(|| feature.to_string()), weight)
            };
            let weights = weights.into_iter().map(name).collect();
            (intercept, weights)
        };
        models.into_iter().map(name_model).collect()
    }

    /// The same for one model.
    pub(crate) fn name_weights(&self, model: (f64, Vec<Feature>)) -> (f64, Vec<(String, f64)>) {
        self.name_models(vec![model]).remove(0)
    }
}
