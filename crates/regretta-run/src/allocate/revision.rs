//! From the flags to the allocator's settings, for a new state and for one that goes on under others.

use hashbrown::HashSet;
use regretta::tasks::allocate::{self, Allocator, Baseline, MAX_ACTIONS};
use regretta_data::{chain_digests, fold};

use super::catalogue::Catalogue;
use super::roster::Roster;
use super::state::Allocation;
use super::{Flags, Settings};
use crate::audit::log::{RANDOM, reward_range};
use crate::features::Schema;
use crate::{DEFAULT_DELTA, Error, Monitor, state};

/// The entries of a flag that takes `NAME=NUMBER`.
fn entries(flag: &str, example: &str, list: &[String]) -> Result<Vec<(String, f64)>, Error> {
    let mut parsed: Vec<(String, f64)> = Vec::new();
    for entry in list.iter().take(MAX_ACTIONS + 1) {
        let pair =
            entry.rsplit_once('=').and_then(|(name, value)| Some((name.trim(), value.trim().parse().ok()?)));
        match pair.filter(|(name, _)| !name.is_empty()) {
            None => {
                return Err(Error::input(format!(
                    "{flag} takes entries such as {example}, got {entry:.60?}"
                )));
            }
            Some((name, _)) if parsed.iter().any(|(earlier, _)| earlier == name) => {
                return Err(Error::input(format!("{flag} has {name:.60?} twice")));
            }
            Some((name, value)) => parsed.push((name.to_owned(), value)),
        }
    }
    Ok(parsed)
}

fn name_in(entry: &str) -> &str {
    entry.rsplit_once('=').map_or(entry, |(name, _)| name).trim()
}

impl Settings {
    /// Gives a new live state a seed from the system. With one default seed, two services that meet the same cases
    /// would draw alike, and each would take the other's effect for its own.
    pub(super) fn seeded(mut self) -> Result<Self, Error> {
        if self.seed.is_none() {
            let refusal =
                |error| Error::input(format!("the system has no random seed ({error}); pass --seed"));
            // Any reader of JSON holds 53 bits.
            self.seed = Some(getrandom::u64().map_err(refusal)? >> 11);
        }
        Ok(self)
    }

    /// Takes what a later run may change, but for the actions. A cost that is not given again stays.
    fn take_changes(&mut self, given: &Self) {
        self.budget = given.budget.or(self.budget);
        self.baseline = given.baseline.clone().or(self.baseline.take());
        self.holdout = given.holdout.or(self.holdout);
        self.default_reward = given.default_reward.or(self.default_reward);
        self.wait = given.wait.or(self.wait);
        let restated: HashSet<&str> = given.costs.iter().map(|entry| name_in(entry)).collect();
        self.costs.retain(|entry| !restated.contains(name_in(entry)));
        self.costs.extend_from_slice(&given.costs);
    }

    fn check(&self) -> Result<(), Error> {
        let problem = if self.max_gap.is_some() && self.group.is_none() {
            "--max-gap needs --group to name the column of groups"
        } else if self.costs.is_empty() && (self.budget.is_some() || self.group.is_some()) {
            "--budget and --group are about spending, so they need --costs A=1,B=0"
        } else if self.holdout.is_some() && self.baseline.is_none() {
            "--holdout is the share that is left to a baseline, so it needs --baseline ACTION"
        } else if self.wait.is_some() && self.default_reward.is_none() {
            "--wait needs --default-reward, the reward of a decision that has waited that long"
        } else {
            return Ok(());
        };
        Err(Error::input(problem))
    }

    /// Gives the allocator's settings the actions of `roster`, and all else that may change between runs.
    fn apply(&self, roster: &Roster, known: &mut allocate::Settings) -> Result<(), Error> {
        self.check()?;
        reward_range(Some(known.range), None, self.default_reward)?;
        let find = |name: &String| {
            roster
                .find(name.trim())
                .ok_or_else(|| Error::input(format!("in --baseline {}", roster.unknown(name))))
        };
        // An open list starts with the first label.
        (known.actions, known.is_open) = (roster.names().len().max(1), roster.is_open());
        let costs = entries("--costs", "A=1,B=0", &self.costs)?;
        let costs = (!costs.is_empty()).then(|| roster.arrange("--costs", costs, &[])).transpose()?;
        known.costs = costs.map(|costs| costs.into_iter().flatten().collect());
        known.baseline = match &self.baseline {
            Some(name) if is_random(roster, name) => Some(Baseline::Random),
            name => name.as_ref().map(find).transpose()?.map(Baseline::Action),
        };
        known.holdout = self.holdout.unwrap_or(known.holdout);
        (known.budget, known.learns_in_order) = (self.budget, self.wait.is_some());
        Ok(())
    }
}

/// Whether a baseline's name is that of the random one, and no action's.
pub(super) fn is_random(roster: &Roster, name: &str) -> bool {
    fold(name) == RANDOM && roster.find(name).is_none()
}

impl Flags {
    /// Those of a key that joins a state in which `sibling` is.
    pub(super) fn joining(&self, sibling: &Allocation) -> Self {
        let mut flags = Self { settings: sibling.settings.clone(), ..self.clone() };
        flags.settings.take_changes(&self.settings);
        if self.source.columns().next().is_none() {
            flags.source = sibling.source.clone();
        }
        if self.described.is_empty() {
            flags.described.clone_from(&sibling.catalogue.file);
        }
        flags.settings.actions =
            Some(self.actions()).filter(|named| !named.is_empty()).unwrap_or(flags.settings.actions);
        let Settings { actions, costs, .. } = &mut flags.settings;
        let has_retired =
            |action: usize| !actions.iter().any(|name| sibling.roster.find(name.trim()) == Some(action));
        costs.retain(|entry| !sibling.roster.find(name_in(entry)).is_some_and(has_retired));
        flags
    }

    /// The actions that these flags name, in their order.
    fn actions(&self) -> Vec<String> {
        let described = self.described.iter().map(|(name, _)| name.clone()).collect();
        let lists = [&self.settings.actions, &self.source.rewards, &described];
        lists.into_iter().find(|names| !names.is_empty()).cloned().unwrap_or_default()
    }
}

impl Allocation {
    /// `settings` are those of the flags, with their seed and their delta. Each `key` has draws of its own.
    pub(super) fn new(mut settings: Settings, flags: &Flags, key: Option<&str>) -> Result<Self, Error> {
        settings.check()?;
        settings.actions = flags.actions();
        if settings.actions.is_empty() {
            settings.actions =
                entries("--costs", "A=1,B=0", &settings.costs)?.into_iter().map(|cost| cost.0).collect();
        }
        let mut roster = Roster::new(&settings.actions)?;
        if roster.is_open() && flags.source.label.is_none() && !flags.source.is_log() {
            return Err(Error::input(
                "name the actions: for a table with --label COL or --rewards COL,.. and for a service with --actions A,B,..",
            ));
        }
        if let Some(name) =
            settings.baseline.as_ref().filter(|name| roster.is_open() && !is_random(&roster, name))
        {
            roster.admit(0, name.trim());
        }
        let mut known = allocate::Settings::new(1);
        known.range = reward_range(settings.reward_range, settings.cap, settings.default_reward)?;
        settings.reward_range.get_or_insert(known.range);
        let seed = *settings.seed.get_or_insert_default();
        known.seed =
            key.map_or(seed, |key| chain_digests(state::digest(seed.to_le_bytes()), state::digest(key)));
        known.delta = *settings.delta.get_or_insert(DEFAULT_DELTA);
        (known.explore, known.max_gap) = (settings.explore, settings.max_gap);
        known.limits = entries("--limit", "returns=0.05", &settings.limit)?;
        if known.limits.iter().any(|(name, _)| fold(name) == "reward") {
            return Err(Error::input("--limit names an outcome beside the reward, so it needs another name"));
        }
        settings.apply(&roster, &mut known)?;
        Ok(Self {
            schema: Schema::new(&settings.recipe)?,
            allocator: Allocator::new(known)?,
            settings,
            source: flags.source.clone(),
            roster,
            groups: Vec::new(),
            breach: None,
            catalogue: Catalogue::default(),
            trial: None,
        })
    }

    /// Takes what a later run may change, and refuses any other difference. Named actions that it lacks join, and
    /// those that are not named retire.
    pub(super) fn revise(
        &mut self,
        given: &Settings,
        flags: &Flags,
        draws_live: bool,
        monitor: &dyn Monitor,
    ) -> Result<(), Error> {
        let (own, named) = (&mut self.settings, flags.actions());
        let mut fixed = given.clone();
        (fixed.actions, fixed.costs, fixed.budget, fixed.baseline) = Default::default();
        (fixed.holdout, fixed.wait) = Default::default();
        fixed.default_reward = given.default_reward.filter(|_| own.default_reward.is_some());
        state::agree(own, &fixed)?;
        let counting = (own.default_reward, own.wait);
        own.take_changes(given);
        let counts_anew = counting != (own.default_reward, own.wait);
        if flags.source.columns().next().is_some() || flags.source.is_log() {
            self.source = flags.source.clone();
        }
        let mut known = self.allocator.settings().clone();
        if !named.is_empty() {
            Roster::new(&named)?;
            let joined = self.roster.join(named.iter().map(String::as_str))?;
            let retired: Vec<usize> =
                (0..self.roster.names().len()).filter(|action| !joined.contains(action)).collect();
            let changes = [
                ("join", (known.actions..self.roster.names().len()).collect::<Vec<_>>()),
                (
                    "retire",
                    retired.iter().copied().filter(|action| !known.retired.contains(action)).collect(),
                ),
            ];
            for (verb, actions) in changes.iter().filter(|change| !change.1.is_empty()) {
                let names: Vec<String> =
                    actions.iter().map(|&action| format!("{:.60?}", self.roster.names()[action])).collect();
                monitor.note(&format!("these actions {verb}: {}", names.join(", ")));
            }
            (known.retired, own.actions) = (retired, named);
        }
        // The actions that a log has shown are all that its own draws can have.
        if self.allocator.decisions() == 0 && (draws_live || !self.source.rewards.is_empty()) {
            self.roster.close();
        }
        own.apply(&self.roster, &mut known)?;
        // A label whose outcome is held back has not joined yet.
        if self.roster.is_open() && flags.actions().is_empty() {
            known.actions = self.allocator.actions();
        }
        self.allocator.change(known)?;
        if counts_anew {
            self.allocator.restart_lift()?;
        }
        Ok(())
    }

    /// Gives the allocator the actions that the roster has gained. Unless they are `lasting`, a round has them only
    /// if it says so.
    pub(super) fn follow_roster(&mut self, lasting: bool) -> Result<(), regretta::Error> {
        let (known, actions) = (self.allocator.actions(), self.roster.names().len());
        if actions <= known {
            return Ok(());
        }
        let mut settings = self.allocator.settings().clone();
        settings.actions = actions;
        settings.retired.extend((known..actions).filter(|_| !lasting));
        self.allocator.change(settings)
    }
}
