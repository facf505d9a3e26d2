//! `audit` of a bandit or A/B log: actions that were drawn at random, with their probabilities and their rewards.

mod columns;
mod command;
mod decision;
mod design;
mod merge;
mod outcome;
mod review;
mod rows;
mod trial;
mod units;

use std::collections::BTreeMap;
use std::path::Path;

use regretta::certificates::RewardRange;
use regretta::tasks::audit::log::{self, LogAuditor};
use serde::{Deserialize, Serialize};

pub(crate) use columns::Columns;
pub(super) use command::LogAuditing;
pub(crate) use design::reward_range;
pub use merge::merge_audits;
pub(crate) use trial::{LEARNT, RANDOM, Trial};
use units::Units;

use crate::allocate::roster::Roster;
use crate::features::{Recipe, Schema};
use crate::state::{self, State};
use crate::{DEFAULT_DELTA, Error};

const WHY_PROBABILITY: &str = "without the chance that each action had, its reward cannot be told from the luck of the cases that it was given";

/// What a log of drawn actions holds. A state file keeps these, and refuses others.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Options for a bandit or A/B log")]
#[serde(default)]
pub(crate) struct LogSettings {
    /// The column of the action that was drawn
    #[arg(long, value_name = "COL")]
    action: Option<String>,
    /// The column of the probability with which it was drawn; a number such as 1/3, for an even split; or A=0.9,B=0.1 with a number or a column for each action
    #[arg(long, value_name = "COL")]
    probability: Option<String>,
    /// The column of its reward; a blank one has not come, and counts at its worst
    #[arg(long, value_name = "COL")]
    reward: Option<String>,
    /// In place of --reward, a column in which lower is better; the range and the cap are then of the costs
    #[arg(long, value_name = "COL", hide_short_help = true)]
    cost: Option<String>,
    /// The action or the policy that the others are compared with [default: control, or else the first]
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    baseline: Option<String>,
    /// A difference in the mean reward below this does not matter
    #[arg(long, value_name = "M", hide_short_help = true)]
    margin: Option<f64>,
    /// Columns that were known before the draw; they narrow the lifts as far as they predict the reward
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    covariates: Vec<String>,
    /// Count a larger reward as this, which is then the top of the range; fix it before the run
    #[arg(long, value_name = "X", allow_hyphen_values = true, hide_short_help = true)]
    cap: Option<f64>,
    /// Count a blank reward as this
    #[arg(long, value_name = "R", allow_hyphen_values = true, hide_short_help = true)]
    default_reward: Option<f64>,
    /// Each row is a total: this many draws, of which --reward had the reward 1
    #[arg(long, value_name = "COL", hide_short_help = true)]
    count: Option<String>,
    /// The least and the largest reward that any action could have [default: 0:1]
    #[arg(long, value_name = "LO:HI", allow_hyphen_values = true)]
    reward_range: Option<RewardRange>,
    /// A probability that every action had at least, in every round; it narrows the intervals
    #[arg(long, value_name = "P", hide_short_help = true)]
    least_probability: Option<f64>,
    /// Every action that could be drawn [default: those in the log]
    #[arg(
        long,
        value_delimiter = ',',
        value_name = "A,B,..",
        allow_hyphen_values = true,
        hide_short_help = true
    )]
    actions: Vec<String>,
    /// Columns that each name the action of a policy
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    policy: Vec<String>,
    /// Columns that each hold a policy's probability of the action that was drawn
    #[arg(long, value_delimiter = ',', value_name = "COL,..", hide_short_help = true)]
    target_probability: Vec<String>,
    #[arg(skip)]
    delta: Option<f64>,
}

impl LogSettings {
    pub(super) fn is_stated(&self) -> bool {
        state::stated(self).next().is_some()
    }

    fn check(&self) -> Result<(), Error> {
        let problem = match self {
            Self { probability: None, .. } => format!(
                "name the column of each drawn action's probability with --probability COL (or give 0.5 for a fair coin): {WHY_PROBABILITY}"
            ),
            Self { reward: Some(_), cost: Some(_), .. } => "give --reward or --cost, not both".to_owned(),
            Self { count: Some(_), default_reward: Some(default), .. } if *default != 0.0 => {
                "with --count, --default-reward can only be 0".to_owned()
            }
            Self { action: Some(_), .. } => return Ok(()),
            _ if self.target_probability.is_empty()
                || !self.policy.is_empty()
                || !self.actions.is_empty() =>
            {
                "name the column of the drawn actions with --action COL; only --target-probability needs none"
                    .to_owned()
            }
            _ => return Ok(()),
        };
        Err(Error::input(problem))
    }

    /// The policies that are not fixed actions, in the auditor's order.
    pub(crate) fn policies(&self) -> impl Iterator<Item = &String> {
        self.policy.iter().chain(&self.target_probability)
    }
}

/// All that the audit of a log knows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LogAudit {
    settings: LogSettings,
    roster: Roster,
    auditor: LogAuditor,
    /// Where a round first broke an assumption, and how.
    breach: Option<String>,
    /// The bad rows that were ever left out.
    skipped_rows: u64,
    /// `None` until it has seen a table's columns.
    units: Option<Units>,
    /// For each policy that names actions, how often it named each before the log had drawn it.
    undrawn: Vec<BTreeMap<String, u64>>,
    /// Each action's probability as a number or a column, if there is a split.
    split: Vec<String>,
    /// Of the covariates.
    schema: Option<Schema>,
    period: Option<rows::Period>,
    order: Option<rows::Order>,
    /// The first input in which a row that the state held came again with other values.
    restated: Option<String>,
    /// Whether `allocate` learns from the log, and names its policies' actions itself.
    is_trial: bool,
}

impl State for LogAudit {
    const KIND: &'static str = "audit-log";

    fn validate(&self) -> Result<(), regretta::Error> {
        self.auditor.validate()?;
        self.schema.iter().try_for_each(Schema::validate)?;
        let named = self.settings.policies().count() + self.roster.names().len();
        if self.roster.is_valid()
            && named == self.auditor.policies()
            && self.undrawn.len() == self.settings.policy.len()
            && self.units.iter().all(Units::is_valid)
        {
            return Ok(());
        }
        Err(regretta::Error::invalid("the names", "must match the policies"))
    }
}

impl LogAudit {
    /// `columns` are those of the first table, if there is one yet.
    fn new(mut settings: LogSettings, columns: &[String]) -> Result<Self, Error> {
        settings.check()?;
        let (roster, split, shares) = settings.split(columns)?;
        let mut known = log::Settings::default();
        known.named = settings.policy.len();
        known.randomised = settings.target_probability.len();
        known.actions = (settings.action.is_none() || !roster.is_open()).then_some(roster.names().len());
        known.range = settings.range()?;
        known.design = settings.design(&roster, split)?;
        known.least_probability = settings.least_probability.unwrap_or(0.0);
        known.delta = *settings.delta.get_or_insert(DEFAULT_DELTA);
        let (auditor, undrawn) = (LogAuditor::new(&known)?, vec![BTreeMap::new(); known.named]);
        let schema = known.design.has_covariates.then(|| Schema::new(&Recipe::default())).transpose()?;
        let period = known.design.has_totals.then(rows::Period::default);
        Ok(Self {
            settings,
            roster,
            auditor,
            breach: None,
            skipped_rows: 0,
            units: None,
            undrawn,
            split: shares,
            schema,
            period,
            order: None,
            restated: None,
            is_trial: false,
        })
    }
}

/// Whether the file is the state of such an audit. If it cannot be read, loading it will say why.
pub(super) fn is_state(path: &Path) -> bool {
    let bytes = if path.is_file() { std::fs::read(path).unwrap_or_default() } else { Vec::new() };
    crate::state::kind_of(&bytes).as_deref() == Some(LogAudit::KIND)
}
