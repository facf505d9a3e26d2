//! `audit`: a certificate for a log of decisions and gradients, whatever made them.

use std::fmt;
use std::path::Path;

use regretta::certificates::{Certifier, ConstraintLaw, Gradients, Limits};
use regretta::learners::Constrained;
use regretta::numerics::vector::squared_distance;
use regretta::sets::{AnySet, Set};
use regretta::{Guarantee, Status, check};
use regretta_data::{Table, find_name};
use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};
use serde::{Deserialize, Serialize};

use crate::monitor::pulse;
use crate::text::{self, Fact, fact, number};
use crate::{DEFAULT_DELTA, Error, Monitor, Reading};

/// What is known of the logged run. All of it must have been known before the run.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// ball:R, box:LO:HI, simplex, capped-simplex:CAP, l1:R or polytope:LO:HI:A1,A2<=B;...
    #[arg(long)]
    set: String,
    /// The losses' strong convexity [default: 0]
    #[arg(long, value_name = "ALPHA")]
    strong_convexity: Option<f64>,
    /// The sub-Gaussian scale of the gradients' noise (C1); 0 says that they are exact (C0)
    #[arg(long, value_name = "SIGMA")]
    noise: Option<f64>,
    /// A sure bound on every logged gradient's norm; without --noise, the noise is unknown (C3)
    #[arg(long, value_name = "G")]
    gradient_bound: Option<f64>,
    /// With --noise: the tighter C2, against one decision fixed before the run
    #[arg(long)]
    one_comparator: bool,
    /// The constraints are independent draws with this noise, and the comparator meets their expectation
    #[arg(long, value_name = "SIGMA")]
    constraint_noise: Option<f64>,
    /// How far outside the set rounding may have put a logged decision [default: 1e-6 of the diameter, times sqrt d]
    #[arg(long, value_name = "DISTANCE")]
    tolerance: Option<f64>,
    /// The probability with which the certificate may fail.
    #[arg(skip)]
    pub delta: Option<f64>,
}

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

/// An audit in progress.
pub struct Audit {
    settings: Settings,
    set: AnySet,
    tolerance: f64,
    certifier: Certifier<AnySet>,
    breach: Option<String>,
    nearest: Vec<f64>,
    trace: Option<Vec<(f64, f64)>>,
}

impl Settings {
    /// The certifier that these settings call for.
    pub fn certifier(&self, set: AnySet, constraints: usize) -> Result<Certifier<AnySet>, Error> {
        let gradients = match (self.noise, self.gradient_bound) {
            (Some(noise), _) if self.one_comparator => Gradients::NoisyOneComparator { noise },
            (Some(noise), _) => Gradients::Noisy { noise },
            (None, Some(gradient_bound)) => Gradients::Bounded { gradient_bound },
            (None, None) => Gradients::Exact,
        };
        let mut certifier = Certifier::new(
            set,
            self.strong_convexity.unwrap_or(0.0),
            gradients,
            self.delta.unwrap_or(DEFAULT_DELTA),
        )?;
        if let Some(bound) = self.gradient_bound {
            certifier = certifier.with_gradient_bound(bound)?;
        }
        if constraints > 0 || self.constraint_noise.is_some() {
            let law = self
                .constraint_noise
                .map_or(ConstraintLaw::Recorded, |noise| ConstraintLaw::Independent { noise });
            certifier = certifier.with_constraints(constraints, law)?;
        }
        Ok(certifier)
    }
}

impl Audit {
    /// An audit of decisions in `set`, under this many constraints. `traced` records what a report needs.
    pub fn new(settings: Settings, set: AnySet, constraints: usize, traced: bool) -> Result<Self, Error> {
        let (certifier, dimension) = (settings.certifier(set.clone(), constraints)?, set.dimension());
        let tolerance =
            settings.tolerance.map_or(Ok(1e-6 * set.diameter() * (dimension as f64).sqrt()), |given| {
                check::non_negative("tolerance", given)
            })?;
        Ok(Self {
            settings,
            set,
            tolerance,
            certifier,
            breach: None,
            nearest: Vec::new(),
            trace: traced.then(Vec::new),
        })
    }

    /// Adds a round. `place` says where it is, should it break an assumption.
    pub fn record(
        &mut self,
        decision: &[f64],
        feedback: Constrained<'_>,
        place: impl Fn() -> String,
    ) -> Result<(), Error> {
        check::vector("decision", decision, self.set.dimension())?;
        decision.clone_into(&mut self.nearest);
        self.set.project(&mut self.nearest);
        let distance = squared_distance(decision, &self.nearest).sqrt();
        self.certifier.record_constrained(
            if distance <= self.tolerance { &self.nearest } else { decision },
            feedback,
        )?;
        if let Some(breach) = self.certifier.breach().filter(|_| self.breach.is_none()) {
            let far =
                if distance > self.tolerance { format!(", by {}", number(distance)) } else { String::new() };
            self.breach = Some(format!("{}: {breach}{far}", place()));
        }
        let round = self.certifier.rounds() as f64;
        if let Some(trace) = self
            .trace
            .as_mut()
            .filter(|trace| self.breach.is_none() && trace.last().is_none_or(|last| round > 1.1 * last.0))
        {
            trace.push((round, self.certifier.certificate().value.unwrap_or(f64::NAN)));
        }
        Ok(())
    }

    /// The result.
    pub fn finish(self, source: &str, hash: Option<String>) -> Outcome {
        let mut certificate = self.certifier.certificate();
        let rounding = format!(
            "a logged decision within {} of the set stands for its nearest point there",
            number(self.tolerance)
        );
        certificate = certificate.assuming(Status::Assumed, rounding);
        certificate.reason = self.breach.or(certificate.reason);
        let (rounds, limits) = (self.certifier.rounds(), self.certifier.limits());
        let mut trace = self.trace.unwrap_or_default();
        trace.extend(certificate.value.map(|value| (rounds as f64, value)));
        let limit_met = limits.as_ref().map(|limits| limits.long_run_violation == 0.0);
        Outcome {
            rounds,
            dimension: self.set.dimension(),
            certificate,
            limits,
            limit_met,
            settings: self.settings,
            trace,
            source: (source.to_owned(), hash),
        }
    }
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

/// What an audit found.
#[derive(Debug, Serialize)]
pub struct Outcome {
    rounds: u64,
    dimension: usize,
    certificate: Guarantee,
    limits: Option<Limits>,
    /// Whether no constraint has a positive total.
    limit_met: Option<bool>,
    settings: Settings,
    #[serde(skip)]
    trace: Vec<(f64, f64)>,
    #[serde(skip)]
    source: (String, Option<String>),
}

impl Outcome {
    fn facts(&self) -> Vec<Fact> {
        let mut facts = vec![fact("rounds", format!("{} in dimension {}", self.rounds, self.dimension))];
        if let Some(limits) = &self.limits {
            let verdict = match self.limit_met {
                _ if limits.infeasible => "INFEASIBLE: no fixed decision meets them all",
                Some(true) => "met in the long run",
                _ => "NOT MET in the long run",
            };
            facts.extend([
                fact("constraints", verdict),
                fact(
                    "their totals",
                    limits.totals.iter().copied().map(number).collect::<Vec<_>>().join(", "),
                ),
                fact("long-run violation", number(limits.long_run_violation)),
                fact("per-round violation", number(limits.per_round_violation)),
                fact("worst round", number(limits.worst_round)),
            ]);
        }
        facts.push(fact("regret", text::claim(&self.certificate)));
        facts
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", text::aligned(&self.facts()), text::conditions(&self.certificate))
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        let series = Series::new("certificate", Stroke::Solid, 0, self.trace.iter().copied());
        let figure = Figure::new(
            "Certified regret",
            Axis::linear("round"),
            Axis::linear("bound on the regret"),
            [series],
        );
        let sections = [
            Section::new("Result").facts(self.facts()).figure(figure),
            text::guarantee_section("Certificate", &self.certificate),
            text::provenance(&self.settings, &self.source.0, self.source.1.as_deref()),
        ];
        Page::new("regretta audit", sections)
    }

    fn limits_met(&self) -> bool {
        self.limit_met != Some(false)
    }
}
