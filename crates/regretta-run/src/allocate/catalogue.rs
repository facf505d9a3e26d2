//! The actions' own features, from a file or from a request, and the actions that a request offers.

use std::collections::BTreeMap;

use regretta::models::Feature;
use regretta::tasks::allocate::MAX_ACTIONS;
use regretta_data::{Cell, Table, object_keys};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Flags;
use super::roster::Roster;
use super::state::Allocation;
use crate::features::{Binding, Choice, Schema};
use crate::session::{Caller, table};
use crate::state::digest;
use crate::{Error, Reading, Unwatched};

/// The key of a request that says which actions are available.
pub(super) const ACTIONS: &str = "actions";

/// An action's name, and its features as a JSON object.
pub(super) type Description = (String, String);

impl Flags {
    pub(super) fn read_features(&mut self, caller: &Caller<'_>) -> Result<(), Error> {
        let Some(path) = &self.action_features else { return Ok(()) };
        let keep_waiting = || caller.monitor.keep_waiting();
        let mut input = Reading::default().open(path, Some("action"), caller.monitor, &keep_waiting)?;
        let action = table(&input)?.find("action")?;
        while input.advance()? && self.described.len() <= MAX_ACTIONS {
            let (table, mut cells) = (table(&input)?, serde_json::Map::new());
            for column in
                (0..table.names().len()).filter(|&column| column != action && !table.is_unnamed(column))
            {
                let cell = match table.cell(column)? {
                    Cell::Missing => Value::Null,
                    Cell::Number(number) => number.into(),
                    _ => table.text(column).into(),
                };
                cells.insert(table.names()[column].clone(), cell);
            }
            self.described.push((table.text(action).to_owned(), Value::from(cells).to_string()));
        }
        let names: Vec<String> = self.described.iter().map(|(name, _)| name.clone()).collect();
        match Roster::new(&names) {
            Err(error) => Err(Error::input(format!("{}: {error}", input.name()))),
            _ if names.is_empty() => {
                Err(Error::input(format!("{}: there is no action under the header", input.name())))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Catalogue {
    schema: Schema,
    /// Of each action's latest description. What has not changed is not read again.
    digests: Vec<u64>,
    /// What the latest file held.
    pub(super) file: Vec<Description>,
}

/// The actions of one request. Nothing of it is in the state until it is [taken](Allocation::take).
#[derive(Default)]
pub(super) struct Offer {
    /// The roster, if actions join it, and the schema, if it has read any features.
    roster: Option<Roster>,
    schema: Option<Schema>,
    actions: Vec<usize>,
    features: Vec<(usize, u64, Vec<Feature>)>,
}

impl Catalogue {
    pub(super) fn validate(&self) -> Result<(), regretta::Error> {
        self.schema.validate()
    }

    /// Reads the descriptions that have changed. Each comes with its action's number and name.
    fn read(&self, described: &[(usize, &str, &str)], offer: &mut Offer) -> Result<(), Error> {
        let has_changed =
            |&&(action, _, object): &&(usize, &str, &str)| self.digests.get(action) != Some(&digest(object));
        let changed: Vec<_> = described.iter().filter(has_changed).collect();
        if changed.is_empty() {
            return Ok(());
        }
        let schema = offer.schema.insert(self.schema.clone());
        let refusal = |name: &str, problem: &dyn std::fmt::Display| {
            Error::input(format!("in the features of the action {name:.60?}: {problem}"))
        };
        let mut table =
            Reading::default().objects(ACTIONS, schema.names().into_iter().map(String::from).collect())?;
        for &&(_, name, object) in &changed {
            table.allow_keys(object_keys(object).map_err(|problem| refusal(name, &problem))?);
        }
        let choice = Choice { reserved: &[], drop: &[], categorical: &[], grows: true, is_strict: false };
        let mut binding = Binding::new(&table, schema, &choice, &Unwatched)?;
        for (line, &(action, name, object)) in (1..).zip(changed) {
            let mut row = Vec::new();
            let read = table
                .load_object(line, object)
                .and_then(|()| binding.read(&table, schema, &mut row, &Unwatched));
            read.map_err(|error| refusal(name, &error))?;
            offer.features.push((action, digest(object), row));
        }
        Ok(())
    }
}

impl Allocation {
    /// Takes the features of a file. Rows of other actions are passed over.
    pub(super) fn describe(&mut self, described: &[Description]) -> Result<(), Error> {
        let listed = described.iter().filter_map(|(name, object)| {
            Some((self.roster.find(name.trim())?, name.as_str(), object.as_str()))
        });
        let (mut listed, mut offer): (Vec<_>, _) = (listed.collect(), Offer::default());
        if described.is_empty() {
            return Ok(());
        }
        let is_known = |action: &usize| {
            self.allocator.settings().retired.contains(action)
                || listed.iter().any(|entry| entry.0 == *action)
        };
        if let Some(action) = (0..self.roster.names().len()).find(|action| !is_known(action)) {
            return Err(Error::input(format!(
                "--action-features lacks the action {:.60?}",
                self.roster.names()[action]
            )));
        }
        // A request may have described an action since.
        let (digests, is_new) = (&self.catalogue.digests, described != self.catalogue.file);
        listed.retain(|entry| is_new || digests.get(entry.0).is_none_or(|&digest| digest == 0));
        self.catalogue.read(&listed, &mut offer)?;
        self.catalogue.file = described.to_vec();
        self.take(offer).map(drop)
    }

    /// Reads a request's actions: a list of names, or an object with the features of each.
    pub(super) fn offer(&self, table: &Table<'_>, column: usize) -> Result<Option<Offer>, Error> {
        let json = table.text(column);
        if matches!(table.cell(column), Ok(Cell::Missing)) {
            return Ok(None);
        }
        let refusal = |problem: &str| Error::from(table.error(column, problem));
        let name = |value: Value| match value {
            Value::String(name) => Some(name),
            value => value.is_number().then(|| value.to_string()),
        };
        let objects: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
        let listed: Vec<Value> = serde_json::from_str(json).unwrap_or_default();
        let names: Option<Vec<String>> =
            listed.into_iter().map(name).chain(objects.keys().cloned().map(Some)).collect();
        let names = names.filter(|names| !names.is_empty());
        let names = names.ok_or_else(|| refusal("give the actions that are available: a list of at least one name, or an object with the features of each"))?;
        let mut offer = Offer::default();
        offer.actions = match names.iter().map(|name| self.roster.find(name.trim()).ok_or(name)).collect() {
            Ok(actions) => actions,
            Err(name) if self.allocator.settings().costs.is_some() => {
                return Err(refusal(&format!(
                    "{}, and a new one needs its cost in --costs",
                    self.roster.unknown(name)
                )));
            }
            Err(_) => offer.roster.insert(self.roster.clone()).join(names.iter().map(String::as_str))?,
        };
        let described = offer
            .actions
            .iter()
            .zip(&objects)
            .map(|(&action, (name, object))| (action, name.as_str(), object.get()));
        let described: Vec<_> = described.filter(|&(.., object)| object != "null").collect();
        self.catalogue.read(&described, &mut offer).and(Ok(Some(offer)))
    }

    /// Takes in an offer's new actions and features. Returns the actions that it lacks.
    pub(super) fn take(&mut self, offer: Offer) -> Result<Vec<usize>, Error> {
        if let Some(roster) = offer.roster {
            self.roster = roster;
        }
        if !offer.actions.is_empty() {
            self.follow_roster(false)?;
        }
        if let Some(schema) = offer.schema {
            self.catalogue.schema = schema;
        }
        for (action, digest, features) in offer.features {
            self.catalogue.digests.resize(self.roster.names().len(), 0);
            self.catalogue.digests[action] = digest;
            self.allocator.describe(action, features)?;
        }
        let mut is_offered = vec![false; self.roster.names().len()];
        offer.actions.iter().for_each(|&action| is_offered[action] = true);
        Ok((0..self.allocator.actions()).filter(|&action| is_offered.get(action) != Some(&true)).collect())
    }
}
