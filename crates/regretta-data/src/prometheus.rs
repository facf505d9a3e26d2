//! The answer to a range query of Prometheus, as a frame with a row for each sample, oldest first.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, Int32Array, StringArray, TimestampMillisecondArray};
use memchr::memmem;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::lines::Lines;
use crate::{Column, Error, Frame, MAX_ROW_BYTES, find_name};

#[derive(Deserialize)]
struct Answer {
    data: Option<Data>,
    error: Option<String>,
    #[serde(default)]
    warnings: Vec<String>,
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
    #[serde(default)]
    values: Vec<(f64, String)>,
    #[serde(default)]
    histograms: Vec<IgnoredAny>,
}

/// An answer as a table.
pub(crate) struct Samples {
    pub(crate) frame: Frame,
    /// How many of the frame's columns are shown. Each of the others is a label, and is shown once it is asked for.
    pub(crate) shown: usize,
    pub(crate) warnings: Vec<String>,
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

fn parse(name: &str, lines: Lines<'_>) -> Result<(Vec<Series>, Vec<String>), Error> {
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
        (None, Some(data)) if !data.result.is_empty() => Ok((data.result, answer.warnings)),
        (None, _) => Err(Error::file(name, "the query matched no series")),
    }
}

/// The samples have no name of their own, so their column takes `wanted`, the name that is asked for.
pub(crate) fn read(lines: Lines<'_>, wanted: Option<&str>) -> Result<Samples, Error> {
    let name = lines.name.clone();
    let (all, warnings) = parse(&name, lines)?;
    let mut warnings: Vec<_> =
        warnings.iter().map(|warning| format!("Prometheus warned: {warning:?}")).collect();
    let mut samples = Vec::new();
    for (position, series) in (0..).zip(&all) {
        samples.extend(series.values.iter().map(|(seconds, value)| (*seconds, position, value)));
    }
    let histograms: usize = all.iter().map(|series| series.histograms.len()).sum();
    let advice = "ask for a number, as with histogram_count() or histogram_quantile()";
    if samples.is_empty() {
        let problem = if histograms > 0 {
            format!("the samples are histograms; {advice}")
        } else {
            "the answer has no range of samples; ask /api/v1/query_range".to_owned()
        };
        return Err(Error::file(&name, problem));
    } else if histograms > 0 {
        warnings.push(format!("left out {histograms} sample(s) that are histograms; {advice}"));
    }
    samples.sort_by(|a, b| a.0.total_cmp(&b.0));
    let column = |array: ArrayRef| Column::Arrow(vec![array]);
    let times = samples.iter().map(|&(seconds, ..)| (seconds * 1e3).round() as i64);
    let mut columns =
        vec![("time".to_owned(), column(Arc::new(TimestampMillisecondArray::from_iter_values(times))))];
    let positions = Int32Array::from_iter_values(samples.iter().map(|&(_, position, _)| position));
    let by_series = |cells: Vec<String>| {
        column(Arc::new(DictionaryArray::new(positions.clone(), Arc::new(StringArray::from(cells)))))
    };
    if all.len() > 1 {
        let (label, names) = series_names(&all);
        columns.push((label, by_series(names)));
    }
    let labels: BTreeSet<&String> = all.iter().flat_map(|series| series.metric.keys()).collect();
    let taken: Vec<&str> = columns.iter().map(|(name, _)| name.as_str()).collect();
    let value_name = wanted.filter(|wanted| find_name(&taken, wanted).is_none()).unwrap_or("value");
    let values = StringArray::from_iter_values(samples.iter().map(|&(.., value)| value));
    columns.insert(1, (value_name.to_owned(), column(Arc::new(values))));
    let shown = columns.len();
    for label in labels {
        let cells = all.iter().map(|series| series.metric.get(label).cloned().unwrap_or_default());
        columns.push((label.clone(), by_series(cells.collect())));
    }
    Ok(Samples { frame: Frame { name, columns, ..Frame::default() }, shown, warnings })
}
