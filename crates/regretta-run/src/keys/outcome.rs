//! The result of a run with keys: the totals, the keys that need attention, and each key's own result.

use std::fmt;
use std::path::Path;

use hashbrown::HashMap;
use regretta_report::Page;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::roster::{self, Roster};
use super::totals::Totals;
use crate::attention::{Attention, Concern};
use crate::session::Origin;
use crate::text::{self, Fact, fact};
use crate::{Caller, Error, Figures, Finished};

/// The keys that a summary lists, and the different findings that it names.
const LISTED: usize = 12;
const NAMED: usize = 8;

/// What is kept of one key's result.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct KeyResult {
    number: usize,
    pub(super) name: String,
    /// Its JSON object, if that is wanted.
    json: String,
    pub(super) attention: Vec<String>,
    pub(super) has_failed: bool,
    pub(super) figures: Figures,
    #[serde(skip)]
    arrays: Vec<(String, Vec<f64>)>,
}

impl KeyResult {
    pub(super) fn new(roster: &Roster, number: usize, finished: Finished) -> Self {
        let Finished { mut json, attention, has_failed, figures, arrays, .. } = finished;
        let name = roster::name(roster.cells(number));
        if let Some(fields) = json.strip_prefix('{') {
            let cells =
                roster.by.iter().cloned().zip(roster.cells(number).iter().map(|cell| cell.as_str().into()));
            let (name, key, delta) =
                (Value::from(name.as_str()), Value::Object(cells.collect()), roster.delta_of(number));
            json = format!("{{\n  \"name\": {name},\n  \"key\": {key},\n  \"delta\": {delta:?},{fields}")
                .replace('\n', "\n    ");
        }
        Self { number, name, json, attention, has_failed, figures, arrays }
    }
}

/// The results of some keys. As JSON it goes from a worker to the client that merges all.
#[derive(Serialize, Deserialize)]
pub(super) struct Outcome {
    pub(super) kind: String,
    pub(super) by: Vec<String>,
    pub(super) delta: f64,
    pub(super) keys: Vec<KeyResult>,
    /// What is about the input, and no one key.
    findings: Vec<(Concern, String)>,
    bad_rows: u64,
    pub(super) source: String,
    pub(super) hash: Option<String>,
}

/// An outcome with its totals. `Serialize` leaves out the keys.
#[derive(Serialize)]
pub(super) struct Summed<'a> {
    by: &'a [String],
    #[serde(flatten)]
    pub(super) totals: Totals,
    bad_rows: u64,
    attention: Attention,
    #[serde(skip)]
    pub(super) outcome: &'a Outcome,
}

impl Outcome {
    pub(super) fn new(
        kind: &str,
        roster: &Roster,
        keys: Vec<KeyResult>,
        attention: Attention,
        bad_rows: u64,
        Origin { name: source, hash }: Origin,
    ) -> Self {
        let (kind, by, findings) = (kind.to_owned(), roster.by.clone(), attention.into_findings());
        Self { kind, by, delta: roster.delta, keys, findings, bad_rows, source, hash }
    }

    pub(super) fn rounds(&self) -> u64 {
        self.keys.iter().map(|key| key.figures.rounds).sum()
    }

    /// The input's findings and the keys', each different one once. Those of keys that failed come first.
    fn attention(&self) -> Attention {
        let mut attention = Attention::default();
        self.findings.iter().for_each(|(concern, finding)| attention.add(*concern, finding));
        let mut baselines = self.keys.iter().filter_map(|key| Some(&key.figures.lifts.first()?.baseline));
        if let Some((first, other)) =
            baselines.next().and_then(|first| Some((first, baselines.find(|own| *own != first)?)))
        {
            let finding = format!(
                "the keys' lifts are over different baselines, such as {first:.60?} and {other:.60?}, so their signs do not compare; name one with --baseline"
            );
            attention.add(Concern::Input, finding);
        }
        let troubled = |has_failed| self.keys.iter().filter(move |key| key.has_failed == has_failed);
        let mut counts = HashMap::<&str, usize>::new();
        self.keys
            .iter()
            .flat_map(|key| &key.attention)
            .for_each(|finding| *counts.entry(finding).or_default() += 1);
        let (mut named, mut unnamed) = (Vec::new(), 0);
        for key in troubled(true).chain(troubled(false)) {
            for (place, finding) in key.attention.iter().enumerate() {
                if named.len() < NAMED && !named.contains(&finding) {
                    let others = match counts[finding.as_str()] - 1 {
                        0 => String::new(),
                        others => format!(" and {others} more"),
                    };
                    // A key's most urgent finding is its first.
                    let concern =
                        if key.has_failed && place == 0 { Concern::Withdrawn } else { Concern::Input };
                    attention.add(concern, format!("key {:.60?}{others}: {finding}", key.name));
                    named.push(finding);
                }
            }
            unnamed += usize::from(key.attention.iter().any(|finding| !named.contains(&finding)));
        }
        if unnamed > 0 {
            attention.add(
                Concern::Input,
                format!("{unnamed} key(s) have more findings, which the report and the JSON list"),
            );
        }
        attention
    }

    /// The keys' arrays in the order of the decisions, whose keys are `order`. The array `key` has their positions.
    fn arrays(&self, order: &[u32]) -> Vec<(String, Vec<f64>)> {
        let position = |&number: &u32| self.keys.partition_point(|key| key.number < number as usize);
        let (order, mut counts) = (Vec::from_iter(order.iter().map(position)), vec![0; self.keys.len()]);
        order.iter().for_each(|&key| counts[key] += 1);
        let Some(&first) = order.first() else { return Vec::new() };
        let interleaved = |(name, values): &(String, Vec<f64>)| {
            let width = values.len() / counts[first];
            let own = self.keys.iter().zip(&counts).map(|(key, &count)| {
                let values =
                    key.arrays.iter().find(|(own, _)| own == name).map_or(&[][..], |(_, values)| values);
                (values.len() == width * count).then(|| values.chunks(width.max(1)))
            });
            let mut rows = own.collect::<Option<Vec<_>>>()?;
            Some((
                name.clone(),
                order.iter().filter_map(|&key| rows[key].next()).flatten().copied().collect(),
            ))
        };
        let keys = ("key".to_owned(), order.iter().map(|&key| key as f64).collect());
        self.keys[first].arrays.iter().filter_map(interleaved).chain([keys]).collect()
    }

    /// The result for the caller. For a worker with a share of the keys, its JSON is what [`merge`] takes.
    pub(super) fn finish(&self, order: &[u32], caller: &Caller<'_>) -> Result<Finished, Error> {
        let (totals, attention) = (Totals::of(&self.keys, self.delta), self.attention());
        let summed = Summed { by: &self.by, totals, bad_rows: self.bad_rows, attention, outcome: self };
        let mut finished = Finished::new(&summed, caller)?;
        finished.arrays = self.arrays(order);
        if caller.keys.is_some() {
            finished.json = serde_json::to_string(self).map_err(Error::io(Path::new("the result")))?;
        } else {
            let json = &mut finished.json;
            json.truncate(json.len() - "\n}".len());
            json.reserve_exact(self.keys.iter().map(|key| key.json.len() + 6).sum::<usize>() + 32);
            json.push_str(",\n  \"keys\": [");
            for (place, key) in self.keys.iter().filter(|key| !key.json.is_empty()).enumerate() {
                json.extend([if place == 0 { "\n    " } else { ",\n    " }, &key.json]);
            }
            json.push_str("\n  ]\n}");
        }
        Ok(finished)
    }
}

/// The result of a run whose keys were shared among workers, from the JSON of each. See [`Caller::keys`].
pub fn merge(shares: &[String], caller: &Caller<'_>) -> Result<Finished, Error> {
    let read = |share: &String| {
        serde_json::from_str::<Outcome>(share).map_err(Error::io(Path::new("a worker's result")))
    };
    let mut whole = shares.first().map(read).ok_or_else(|| Error::input("there is no usable row"))??;
    for share in shares[1..].iter().map(read) {
        let Outcome { keys, findings, bad_rows, .. } = share?;
        whole.keys.extend(keys);
        whole.findings.extend(findings);
        whole.bad_rows += bad_rows;
    }
    whole.keys.sort_by_key(|key| key.number);
    match whole.keys.windows(2).find(|pair| pair[0].number == pair[1].number) {
        Some(pair) => Err(Error::input(format!(
            "the key {:.60?} is written in several ways, so its rows went to several workers; spell it one way",
            pair[0].name
        ))),
        None if whole.rounds() == 0 => {
            Err(Error::input(format!("{}: no key has a usable row", whole.source)))
        }
        None => whole.finish(&[], caller),
    }
}

/// A name in quotes may have a full stop of its own.
fn first_sentence(text: &str) -> &str {
    let mut ends = text.match_indices(". ").map(|(end, _)| end + 1);
    ends.find(|&end| text[..end].matches('"').count().is_multiple_of(2)).map_or(text, |end| &text[..end])
}

impl Summed<'_> {
    pub(super) fn headline(&self) -> String {
        let Outcome { keys, by, .. } = self.outcome;
        let troubled = match keys.iter().filter(|key| !key.attention.is_empty()).count() {
            0 => String::new(),
            1 => " 1 key needs attention.".to_owned(),
            count => format!(" {count} keys need attention."),
        };
        let columns = by.iter().map(|name| format!("{name:.60?}")).collect::<Vec<_>>().join(" and ");
        let (count, rounds) = (keys.len(), self.totals.rounds);
        let subject = if count == 1 {
            format!("1 key of {columns} has")
        } else {
            format!("{count} keys of {columns} have")
        };
        format!("{subject} had {rounds} rounds in all.{}{troubled}", self.totals.verdict(count))
    }
}

impl fmt::Display for Summed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", text::wrapped(&self.headline()))?;
        match self.attention.findings().next() {
            None => writeln!(f, "{}", self.attention.sentence())?,
            Some(_) => writeln!(f, "\nNeeds attention:")?,
        }
        let item = |text: &str| format!("- {}", text::wrapped(text).replace('\n', "\n  "));
        self.attention.findings().try_for_each(|finding| writeln!(f, "{}", item(finding)))?;
        write!(f, "\n{}", text::aligned(&self.totals.facts()))?;
        let keys = &self.outcome.keys;
        let listed: Vec<_> =
            keys.iter().filter(|key| keys.len() <= LISTED || key.figures.has_verdict()).collect();
        if !listed.is_empty() {
            writeln!(f)?;
        }
        for key in listed.iter().take(LISTED) {
            writeln!(f, "{}", item(&format!("{:.60}: {}", key.name, first_sentence(&key.figures.headline))))?;
        }
        match listed.len().saturating_sub(LISTED) {
            0 => Ok(()),
            more => writeln!(f, "- {more} more with a verdict are in the report and the JSON."),
        }
    }
}

impl crate::Outcome for Summed<'_> {
    fn page(&self) -> Page {
        super::page::page(self)
    }

    fn attention(&self) -> Option<&Attention> {
        Some(&self.attention)
    }

    fn details(&self) -> Vec<Fact> {
        vec![fact("each key's guarantees", "their conditions and their deltas are in the JSON")]
    }
}
