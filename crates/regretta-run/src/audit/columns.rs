//! Which columns of a log hold what.

use regretta_data::Table;
use serde::{Deserialize, Serialize};

use crate::Error;

/// The columns that the user names.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub(super) struct Named {
    /// The decision's columns [default: x1, x2, ..]
    #[arg(long, value_delimiter = ',', value_name = "COL,..", hide_short_help = true)]
    pub(super) decisions: Vec<String>,
    /// The gradient's columns [default: g1, g2, ..]
    #[arg(long, value_delimiter = ',', value_name = "COL,..", hide_short_help = true)]
    gradients: Vec<String>,
    /// The constraints' values [default: q1, q2, ..]; the gradient of COL is in COL_g1, COL_g2, ..
    #[arg(long, value_delimiter = ',', value_name = "COL,..", hide_short_help = true)]
    constraints: Vec<String>,
}

/// The names of a log's columns, which a state keeps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Layout {
    pub(super) decisions: Vec<String>,
    /// The gradient, the constraints' values, and then their gradients.
    pub(super) feedback: Vec<String>,
}

/// The columns given, or else those named `prefix` and a number, from 1 or from 0.
fn numbered(table: &Table<'_>, given: &[String], prefix: &str) -> Result<Vec<usize>, Error> {
    if !given.is_empty() {
        return Ok(given.iter().map(|name| table.find(name)).collect::<Result<_, _>>()?);
    }
    let letters =
        |name: &str| regretta_data::fold(name).replace(|character: char| !character.is_alphanumeric(), "");
    let index_of = |name: &String| letters(name).strip_prefix(&letters(prefix))?.parse::<usize>().ok();
    let mut found: Vec<(usize, usize)> = table
        .names()
        .iter()
        .enumerate()
        .filter_map(|(column, name)| Some((index_of(name)?, column)))
        .collect();
    found.sort_unstable();
    let first = found.first().map_or(1, |&(index, _)| index.min(1));
    match (first..).zip(&found).find(|(expected, (index, _))| index != expected) {
        Some((expected, _)) => Err(Error::input(format!(
            "{}: column {prefix}{expected} is missing, or one before it is there twice",
            table.name()
        ))),
        None if found.is_empty() => Ok(table.position(prefix).into_iter().collect()),
        None => Ok(found.into_iter().map(|(_, column)| column).collect()),
    }
}

fn names(table: &Table<'_>, columns: &[usize]) -> Vec<String> {
    columns.iter().map(|&column| table.names()[column].clone()).collect()
}

impl Layout {
    /// The layout of a table that has the decisions and their feedback.
    pub(super) fn of_log(table: &Table<'_>, named: &Named) -> Result<Self, Error> {
        let mut decisions = numbered(table, &named.decisions, "x")?;
        let mut gradients = numbered(table, &named.gradients, "g")?;
        let width = table.names().len();
        if decisions.is_empty() && gradients.is_empty() && table.names()[0] == "1" && width.is_multiple_of(2)
        {
            // With no header, the decision comes first and the gradient after it.
            decisions = (0..width).collect();
            gradients = decisions.split_off(width / 2);
        }
        let dimension = decisions.len();
        let complete = |found: Vec<usize>, what: &str| {
            let problem = format!(
                "{}: found {dimension} decision columns (x1, x2, ..) and {} of {what}; see --decisions and --gradients, or for a bandit or A/B log --action, --probability and --reward",
                table.name(),
                found.len()
            );
            if dimension > 0 && found.len() == dimension { Ok(found) } else { Err(Error::input(problem)) }
        };
        let values = numbered(table, &named.constraints, "q")?;
        let mut feedback = [complete(gradients, "the gradient (g1, g2, ..)")?, values.clone()].concat();
        for name in names(table, &values) {
            let found = numbered(table, &[], &format!("{name}_g"))?;
            feedback.extend(complete(found, &format!("the gradient of {name} ({name}_g1, ..)"))?);
        }
        Ok(Self { decisions: names(table, &decisions), feedback: names(table, &feedback) })
    }

    /// The layout of a service, whose first request has a decision alone.
    pub(super) fn of_request(table: &Table<'_>, named: &Named) -> Result<Self, Error> {
        let decisions = names(table, &numbered(table, &named.decisions, "x")?);
        let series = |prefix: String| (1..=decisions.len()).map(move |index| format!("{prefix}{index}"));
        let gradients = if named.gradients.is_empty() {
            series("g".to_owned()).collect()
        } else {
            named.gradients.clone()
        };
        if decisions.is_empty() || gradients.len() != decisions.len() {
            return Err(Error::input(
                "a request has the decision as x1, x2, .., and the gradient has as many entries",
            ));
        }
        let slopes = named.constraints.iter().flat_map(|name| series(format!("{name}_g")));
        let feedback = gradients.into_iter().chain(named.constraints.iter().cloned()).chain(slopes).collect();
        Ok(Self { decisions, feedback })
    }

    pub(super) fn constraints(&self) -> usize {
        self.feedback.len().saturating_sub(self.decisions.len()) / (self.decisions.len() + 1)
    }
}
