//! The answer to a range query of Prometheus, as a frame with a row for each sample, oldest first.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use memchr::memmem;
use serde::Deserialize;

use crate::lines::Lines;
use crate::{Column, Error, Frame, MAX_ROW_BYTES, days_of_count, find_name};

#[derive(Deserialize)]
struct Answer {
    data: Option<Data>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    #[serde(default)]
    metric: BTreeMap<String, String>,
    /// Seconds since 1970, and a number as text.
    values: Vec<(f64, String)>,
}

pub(crate) fn recognises(head: &[u8]) -> bool {
    /// The keys below come first in an answer, however it is indented.
    const REACH: usize = 200;
    let start = head[..head.len().min(REACH)].trim_ascii_start();
    let has = |key: &[u8]| memmem::find(start, key).is_some();
    let is_failure = has(b"\"errorType\"") && has(b"\"status\"") && has(b"\"error\"");
    // Keys that were sorted, as by jq, put `resultType` after the samples.
    let is_success =
        has(b"\"data\"") && (has(b"\"resultType\"") || (has(b"\"result\"") && has(b"\"metric\"")));
    start.starts_with(b"{") && (is_success || is_failure)
}

/// The name of the column that tells the series apart, and each one's cell in it. That is the label in which
/// they differ, if there is just one.
fn series_names(all: &[Series]) -> (String, Vec<String>) {
    let labels: BTreeSet<&String> = all.iter().flat_map(|series| series.metric.keys()).collect();
    let differs =
        |label: &&String| all.iter().any(|series| series.metric.get(*label) != all[0].metric.get(*label));
    let differing: Vec<&String> = labels.into_iter().filter(differs).collect();
    let value = |series: &Series, label: &String| series.metric.get(label).cloned().unwrap_or_default();
    if let [label] = differing[..]
        && !["__name__", "time", "value"].contains(&label.as_str())
    {
        return (label.clone(), all.iter().map(|series| value(series, label)).collect());
    }
    let name = |series: &Series| {
        let pairs: Vec<_> =
            differing.iter().map(|label| format!("{label}={}", value(series, label))).collect();
        pairs.join(" ")
    };
    ("series".to_owned(), all.iter().map(name).collect())
}

fn parse(name: &str, lines: Lines<'_>) -> Result<Vec<Series>, Error> {
    let mut text = Vec::new();
    let mut reader = lines.into_reader().take(MAX_ROW_BYTES as u64 + 1);
    if reader.read_to_end(&mut text).map_err(|error| Error::io(name, &error))? > MAX_ROW_BYTES {
        return Err(Error::file(
            name,
            format!("the answer is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20),
        ));
    }
    let answer: Answer = serde_json::from_slice(&text).map_err(|error| {
        Error::file(name, format!("this is not Prometheus's answer to /api/v1/query_range ({error})"))
    })?;
    match (answer.error, answer.data) {
        (Some(error), _) => Err(Error::file(name, format!("Prometheus answered with the error {error:?}"))),
        (None, Some(data)) if !data.result.is_empty() => Ok(data.result),
        (None, _) => Err(Error::file(name, "the query matched no series")),
    }
}

/// The samples have no name of their own, so their column takes `wanted`, the name that is asked for.
pub(crate) fn frame(lines: Lines<'_>, wanted: Option<&str>) -> Result<Frame, Error> {
    let name = lines.name.clone();
    let all = parse(&name, lines)?;
    let mut samples = Vec::new();
    for (position, series) in all.iter().enumerate() {
        samples.extend(series.values.iter().map(|(seconds, value)| (*seconds, position, value)));
    }
    samples.sort_by(|a, b| a.0.total_cmp(&b.0));
    let days = samples.iter().map(|&(seconds, ..)| days_of_count((seconds * 1e3).round() as i64, 1000));
    let mut columns = vec![("time".to_owned(), Column::Times(days.collect()))];
    if all.len() > 1 {
        let (label, names) = series_names(&all);
        let cells = samples.iter().map(|&(_, position, _)| Some(names[position].clone()));
        columns.push((label, Column::Texts(cells.collect())));
    }
    let taken: Vec<&str> = columns.iter().map(|(name, _)| name.as_str()).collect();
    let value_name = wanted.filter(|wanted| find_name(&taken, wanted).is_none()).unwrap_or("value");
    let values = samples.iter().map(|&(.., value)| Some(value.clone()));
    columns.insert(1, (value_name.to_owned(), Column::Texts(values.collect())));
    Ok(Frame { name, columns, index: Vec::new() })
}
