//! What `learn` learns, and the loss that its names stand for.

use regretta::models::{Loss, Method, Objective};
use regretta_data::Duration;
use serde::{Deserialize, Serialize};

use super::Recipe;
use crate::session::Horizon;
use crate::{Error, named};

const LOSSES: &str = "squared, logistic, huber, huber:THRESHOLD, quantile, poisson or multiclass";

/// What is learnt. A state file keeps these, and refuses others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The column to predict (svmlight files need none)
    #[arg(long, value_name = "COL")]
    pub target: Option<String>,
    /// The loss's name.
    #[arg(long, help = format!("{LOSSES} [default: squared, or the one that another flag is for]"))]
    pub loss: Option<String>,
    /// The level of the quantile loss, such as 0.9 [default: 0.5]
    #[arg(long, value_name = "Q")]
    pub quantile: Option<f64>,
    /// All the classes of the multiclass loss [default: new ones may come at any time]
    #[arg(
        long,
        value_delimiter = ',',
        value_name = "A,B,..",
        allow_hyphen_values = true,
        hide_short_help = true
    )]
    pub classes: Vec<String>,
    /// The column that says how many times each row's loss counts
    #[arg(long, value_name = "COL", hide_short_help = true)]
    pub weight: Option<String>,
    /// Give intervals that hold this share of the targets, such as 0.9
    #[arg(long, value_name = "LEVEL", value_parser = crate::interval::level)]
    pub interval: Option<f64>,
    #[command(flatten)]
    #[serde(flatten)]
    pub(super) horizon: Horizon,
    /// The length of a cycle, such as 1w, 12mo or 24 rows: mix in forecasts from the earlier cycles
    #[arg(long, value_name = "DURATION")]
    pub(super) period: Option<Duration>,
    /// The label that counts as 1; not needed for 0/1, -1/1, true/false or yes/no
    #[arg(long, value_name = "LABEL", allow_hyphen_values = true, hide_short_help = true)]
    pub positive: Option<String>,
    /// Columns to leave out
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    pub(super) drop: Vec<String>,
    /// Columns whose every value is a category, even a number
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    pub(super) categorical: Vec<String>,
    /// Crosses, words and calendars.
    #[command(flatten)]
    #[serde(flatten)]
    pub recipe: Recipe,
    /// auto (linear, follows drift), trees (adds curves and interactions), newton (weighs all rows alike) or ogd (the paper's; needs --ridge or --radius)
    #[arg(long, value_parser = named::<Method>)]
    pub learner: Option<Method>,
    /// Each round also costs RIDGE |weights|^2 / 2, on the raw columns and the intercept
    #[arg(long, hide_short_help = true)]
    pub ridge: Option<f64>,
    /// The largest norm of those weights
    #[arg(long, hide_short_help = true)]
    pub radius: Option<f64>,
}

impl Settings {
    /// The loss, whose name and parameter it fills in.
    fn resolve_loss(&mut self) -> Result<Loss, Error> {
        let owners = [
            ("--positive", self.positive.is_some(), "logistic"),
            ("--quantile", self.quantile.is_some(), "quantile"),
            ("--classes", !self.classes.is_empty(), "multiclass"),
        ];
        let mut given = owners.into_iter().filter(|&(_, is_given, _)| is_given);
        let implied = given.clone().next().map_or("squared", |(.., owner)| owner);
        let name = self.loss.insert(self.loss.as_deref().unwrap_or(implied).to_lowercase());
        let loss = match name.as_str() {
            "squared" => Loss::Squared,
            "logistic" => Loss::Logistic,
            "quantile" => Loss::quantile(*self.quantile.get_or_insert(0.5))?,
            "poisson" => Loss::Poisson,
            "multiclass" => Loss::Multiclass,
            "huber" => Loss::huber(1.0)?,
            other => match other.strip_prefix("huber:").map(str::parse) {
                Some(Ok(threshold)) => Loss::huber(threshold)?,
                _ => return Err(Error::input(format!("--loss must be {LOSSES}, got {other:?}"))),
            },
        };
        match given.find(|(.., owner)| owner != name) {
            Some((flag, _, owner)) => Err(Error::input(format!("{flag} is for --loss {owner}"))),
            None => Ok(loss),
        }
    }

    /// Whether resampling has a bound on this loss's gradients.
    pub(super) fn can_resample(&self) -> bool {
        // An error is left for the run to report.
        self.weight.is_none()
            && self.period.is_none()
            && self.horizon == Horizon::default()
            && matches!(self.clone().resolve_loss(), Ok(Loss::Squared | Loss::Logistic) | Err(_))
    }

    /// Fills in the defaults.
    pub(super) fn resolve(&mut self) -> Result<Objective, Error> {
        let loss = self.resolve_loss()?;
        self.learner.get_or_insert_default();
        Ok(Objective::new(loss, *self.ridge.get_or_insert(0.0), self.radius)?)
    }
}
