//! From the flags to the design of an experiment: its split, its range of rewards and its baseline.

use regretta::certificates::RewardRange;
use regretta::tasks::allocate::MAX_ACTIONS;
use regretta::tasks::audit::log::{self, Baseline, LAST_DIGITS, Split, check_split};
use regretta_data::find_name;

use super::{LogAudit, LogSettings};
use crate::Error;
use crate::allocate::roster::Roster;

/// A number, or a fraction such as `1/3`.
pub(super) fn fraction(text: &str) -> Option<f64> {
    let (above, below) = text.split_once('/').unwrap_or((text, "1"));
    Some(above.trim().parse::<f64>().ok()? / below.trim().parse::<f64>().ok()?)
        .filter(|share| share.is_finite())
}

/// The actions of a file that `allocate --decisions --with-probabilities` wrote, each with its column.
fn own_columns(columns: &[String]) -> Option<Vec<(String, String)>> {
    let rest = columns.strip_prefix(&["round", "action", "probability", "reward"].map(String::from))?;
    let entry = |column: &String| Some((column.strip_prefix("p_")?.to_owned(), column.clone()));
    rest.iter().map(entry).collect::<Option<Vec<_>>>().filter(|entries| entries.len() > 1)
}

/// The range of the rewards as they are counted.
pub(crate) fn reward_range(
    stated: Option<RewardRange>,
    cap: Option<f64>,
    default: Option<f64>,
) -> Result<RewardRange, Error> {
    let (stated, low) = (stated.unwrap_or_default(), stated.unwrap_or_default().ends()[0]);
    let range = cap.map_or(Ok(stated), |cap| RewardRange::new(low, cap));
    let range = range
        .map_err(|_| Error::input(format!("--cap must be a number above {low}, the bottom of the range")))?;
    match default.filter(|&default| !range.contains(default)) {
        Some(default) => {
            Err(Error::input(format!("--default-reward {default} is outside the range {range}")))
        }
        None => Ok(range),
    }
}

impl LogSettings {
    /// The column of the rewards, or of the costs.
    pub(super) fn measured(&self) -> Option<&String> {
        self.reward.as_ref().or(self.cost.as_ref())
    }

    /// Each action of a split, with its number or its column.
    fn entries(&self, columns: &[String]) -> Result<Vec<(String, String)>, Error> {
        let stated = self.probability.as_deref().unwrap_or_default();
        if columns.iter().any(|column| column == stated) || !stated.contains('=') {
            let is_own = stated == "probability" && self.action.as_deref() == Some("action");
            return Ok(own_columns(columns).filter(|_| is_own).unwrap_or_default());
        } else if self.action.is_none() {
            return Err(Error::input("a split needs --action COL, the column of the drawn actions"));
        }
        let entry = |entry: &str| {
            let refusal =
                || Error::input(format!("--probability takes a split such as A=0.9,B=0.1, got {entry:.60?}"));
            entry
                .rsplit_once('=')
                .map(|(name, share)| (name.trim().to_owned(), share.trim().to_owned()))
                .ok_or_else(refusal)
        };
        stated.split(',').map(entry).collect()
    }

    /// The actions, what is known of their probabilities, and each one's entry if there is a split.
    pub(super) fn split(&self, columns: &[String]) -> Result<(Roster, Split, Vec<String>), Error> {
        let entries = self.entries(columns)?;
        let names: Vec<String> = entries.iter().map(|(name, _)| name.clone()).collect();
        let roster = Roster::new(if self.actions.is_empty() { &names } else { &self.actions })?;
        if !entries.is_empty() {
            let shares: Vec<String> =
                roster.arrange("--probability", entries, &[])?.into_iter().flatten().collect();
            let fixed: Option<Vec<f64>> = shares.iter().map(|share| fraction(share)).collect();
            let Some(fixed) = fixed else { return Ok((roster, Split::Logged, shares)) };
            check_split(&fixed).map_err(|error| Error::input(format!("{error}; write a third as 1/3")))?;
            return Ok((roster, Split::Fixed(fixed), shares));
        }
        let (stated, named) = (self.probability.as_deref().unwrap_or_default(), roster.names().len());
        // A loose match would take 0.5 for the column "05".
        let Some(share) =
            super::rows::constant(stated).filter(|_| !columns.iter().any(|column| column == stated))
        else {
            // If just two could be drawn, the one's probability gives the other's.
            let split = if named == 2 { Split::Logged } else { Split::Unknown };
            return Ok((roster, split, Vec::new()));
        };
        let count = if named > 0 { named as f64 } else { (1.0 / share).round() };
        if count > MAX_ACTIONS as f64 {
            return Ok((roster, Split::Unknown, Vec::new()));
        } else if (count * share - 1.0).abs() > LAST_DIGITS {
            return Err(Error::input(format!(
                "--probability {stated} is an even split, but {count} times that is not 1; write a third as 1/3, and an uneven split as A=0.9,B=0.1"
            )));
        }
        Ok((roster, Split::Even(count as usize), Vec::new()))
    }

    /// The range of the rewards, which for costs is their range with the sign changed.
    pub(super) fn range(&mut self) -> Result<RewardRange, Error> {
        let range = reward_range(self.reward_range, self.cap, self.default_reward)?;
        self.reward_range.get_or_insert(range);
        let [low, high] = range.ends();
        Ok(if self.cost.is_some() { RewardRange::new(0.0 - high, 0.0 - low)? } else { range })
    }

    /// The baseline's number among the policies, if these actions include it.
    pub(crate) fn find_baseline(&self, roster: &Roster) -> Option<usize> {
        let policies: Vec<String> = self.policies().cloned().collect();
        let find =
            |name: &str| find_name(&policies, name).or_else(|| Some(policies.len() + roster.find(name)?));
        match &self.baseline {
            Some(name) => find(name.trim()),
            // Several policies are there to be compared with each other, whichever actions come.
            None if policies.len() > 1 && roster.is_open() => find_name(&policies, "control").or(Some(0)),
            None if policies.len() > 1 || self.action.is_none() => find("control").or(Some(0)),
            None => find("control").or((!roster.names().is_empty()).then_some(policies.len())),
        }
    }

    pub(super) fn design(&self, roster: &Roster, split: Split) -> Result<log::Design, Error> {
        let mut design = log::Design::default();
        design.baseline = match (self.find_baseline(roster), &self.baseline) {
            (Some(policy), _) => Baseline::Policy(policy),
            (None, Some(name)) if !roster.is_open() || self.action.is_none() => {
                return Err(no_baseline(roster, name));
            }
            _ => Baseline::Joining,
        };
        (design.split, design.has_covariates, design.has_totals) =
            (split, !self.covariates.is_empty(), self.count.is_some());
        Ok(design)
    }
}

pub(super) fn no_baseline(roster: &Roster, name: &str) -> Error {
    Error::input(format!("--baseline names no policy, and {}", roster.unknown(name)))
}

impl LogAudit {
    /// Takes the flags that only say how the sums are read, so that a state may be asked other questions.
    pub(super) fn reread(&mut self, given: &LogSettings) -> Result<(), Error> {
        let settings = &mut self.settings;
        settings.margin = given.margin.or(settings.margin);
        if settings.cost.is_none() {
            settings.reward = settings.reward.take().or(given.reward.clone());
        }
        let Some(name) = &given.baseline else { return Ok(()) };
        let asked = LogSettings { baseline: Some(name.clone()), ..settings.clone() };
        let found = asked.find_baseline(&self.roster);
        if settings.policies().next().is_none()
            || (found.is_some() && found == settings.find_baseline(&self.roster))
        {
            if found.is_none() && !self.roster.is_open() {
                return Err(no_baseline(&self.roster, name));
            }
            *settings = asked;
        }
        Ok(())
    }
}
