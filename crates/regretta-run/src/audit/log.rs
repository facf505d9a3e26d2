//! Reads a log from a file.

use std::path::Path;

use regretta::learners::Constrained;
use regretta::sets::AnySet;
use regretta_data::{Table, find_name};

use super::{Audit, Outcome, Settings};
use crate::monitor::pulse;
use crate::{Error, Monitor, Reading};

/// Which columns hold what.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Columns {
    /// The decision's columns [default: x1, x2, ..]
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    decisions: Vec<String>,
    /// The gradient's columns [default: g1, g2, ..]
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    gradients: Vec<String>,
    /// The constraints' values [default: q1, q2, ..]; the gradient of COL is in COL_g1, COL_g2, ..
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    constraints: Vec<String>,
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
        None if found.is_empty() => Ok(find_name(table.names(), prefix).into_iter().collect()),
        None => Ok(found.into_iter().map(|(_, column)| column).collect()),
    }
}

/// Audits a file.
pub fn run(
    path: &Path,
    settings: Settings,
    columns: &Columns,
    mut reading: Reading,
    monitor: &dyn Monitor,
) -> Result<Outcome, Error> {
    let (keep_waiting, known) =
        (|| monitor.keep_waiting(), columns.decisions.first().map_or("x1", String::as_str));
    let mut table = reading.open(path, Some(known), monitor, &keep_waiting)?.into_table()?;
    let (mut decisions, mut gradients) =
        (numbered(&table, &columns.decisions, "x")?, numbered(&table, &columns.gradients, "g")?);
    if decisions.is_empty() && gradients.is_empty() && table.names()[0] == "1" && table.names().len() % 2 == 0
    {
        // With no header, the decision comes first and the gradient after it.
        decisions = (0..table.names().len()).collect();
        gradients = decisions.split_off(decisions.len() / 2);
    }
    let dimension = decisions.len();
    let complete = |found: Vec<usize>, what: &str| {
        let problem = format!(
            "{}: found {dimension} decision columns (x1, x2, ..) and {} of {what}; see --decisions and --gradients",
            table.name(),
            found.len()
        );
        if dimension > 0 && found.len() == dimension { Ok(found) } else { Err(Error::input(problem)) }
    };
    let values = numbered(&table, &columns.constraints, "q")?;
    let mut order = [decisions, complete(gradients, "the gradient (g1, g2, ..)")?, values.clone()].concat();
    for name in values.iter().map(|&column| &table.names()[column]) {
        order.extend(complete(
            numbered(&table, &[], &format!("{name}_g"))?,
            &format!("the gradient of {name} ({name}_g1, ..)"),
        )?);
    }
    let set = AnySet::parse(&settings.set, dimension)?;
    let (mut audit, mut row) = (Audit::new(settings, set, values.len(), reading.hash)?, Vec::new());
    while table.advance()? {
        pulse(monitor, audit.certifier.rounds())?;
        row.clear();
        order.iter().try_for_each(|&column| table.number(column).map(|value| row.push(value)))?;
        let (decision, rest) = row.split_at(dimension);
        let (gradient, rest) = rest.split_at(dimension);
        let (values, slopes) = rest.split_at(values.len());
        audit.record(decision, Constrained::new(gradient, values, slopes), || table.place(table.line()))?;
    }
    if audit.certifier.rounds() == 0 {
        return Err(Error::input(format!("{}: there are no rows under the header", table.name())));
    }
    Ok(audit.finish(table.name(), table.hash()))
}
