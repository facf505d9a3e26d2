//! Numbers and guarantees in words, the same for every summary and report.

use regretta::Guarantee;
use regretta_report::{Axis, Figure, Section, Series};

/// A number to five significant digits, with an exponent only when it is very large or small.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if size == 0.0 {
        "0".to_owned()
    } else if (1e-4..1e9).contains(&size) {
        let decimals = (4.0 - size.log10().floor()).max(0.0) as usize;
        let fixed = format!("{value:.decimals$}");
        if decimals == 0 { fixed } else { fixed.trim_end_matches('0').trim_end_matches('.').to_owned() }
    } else {
        format!("{value:.4e}")
    }
}

/// As [`number`], but never below the value.
pub(crate) fn upper_bound(value: f64) -> String {
    rounded_towards(value, 1.0)
}

/// As [`number`], but never above the value.
pub(crate) fn lower_bound(value: f64) -> String {
    rounded_towards(value, -1.0)
}

fn rounded_towards(value: f64, side: f64) -> String {
    let nearest = number(value);
    let Some(shown) = nearest.parse::<f64>().ok().filter(|shown| side * shown < side * value) else {
        return nearest;
    };
    // The value's own exponent: that of `shown` is one more if it was rounded to a power of ten.
    let exponent = format!("{value:e}").split_once('e').and_then(|(_, digits)| digits.parse::<i32>().ok());
    let place = exponent.unwrap_or_default() - 4;
    let place = if value.abs() < 1e9 { place.min(0) } else { place };
    let last_digit = format!("1e{place}").parse().unwrap_or(0.0_f64).max(f64::MIN_POSITIVE);
    number(shown + side * last_digit)
}

/// A probability as a percentage, with digits enough that 1 - 1e-6 does not read as 100%.
pub(crate) fn percent(probability: f64) -> String {
    if (0.999..1.0).contains(&probability) {
        percent_at_least(probability)
    } else {
        format!("{}%", number(100.0 * probability))
    }
}

/// A confidence as a percentage, rounded down. Only 1 is 100%.
pub(crate) fn percent_at_least(probability: f64) -> String {
    // Moving the point in the text is exact, which a product with 100 is not.
    let text = probability.to_string();
    let Some(digits) = text.strip_prefix("0.").filter(|_| probability >= 0.1) else {
        return format!("{}%", lower_bound(format!("{text}e2").parse().unwrap_or(f64::NAN)));
    };
    let nines = digits.len() - digits.trim_start_matches('9').len();
    let kept = format!("{digits:0<2.*}", (nines + 3).max(5));
    let (whole, decimals) = kept.split_at(2);
    format!("{}%", format!("{whole}.{decimals}").trim_end_matches('0').trim_end_matches('.'))
}

/// How a loss stands to another, such as "12% below".
pub(crate) fn relative(loss: f64, other: f64) -> String {
    let share = 100.0 * (loss / other - 1.0);
    match share {
        _ if loss == other || share.abs() < 0.5 => "about the same as".to_owned(),
        ..0.0 => format!("{:.0}% below", (-share).min(99.0)),
        ..1000.0 => format!("{share:.0}% above"),
        _ => "far above".to_owned(),
    }
}

/// What a guarantee says, for a summary: "at most 12.3 with probability 95%".
pub(crate) fn claim(guarantee: &Guarantee) -> String {
    let Some(value) = guarantee.value else {
        return format!("not certified: {}", guarantee.reason.as_deref().unwrap_or_default());
    };
    let crude = if guarantee.capped { " (a crude bound)" } else { "" };
    format!("at most {} {}{crude}", upper_bound(value), confidence(guarantee))
}

/// As [`claim`], with the name of its proof and the trivial bound, for those who ask for details.
pub(crate) fn full_claim(guarantee: &Guarantee) -> String {
    let name = &guarantee.name;
    let Some(value) = guarantee.value else {
        let reference = guarantee
            .reference
            .map_or(String::new(), |value| format!("; the formula gives {}", number(value)));
        return format!(
            "no guarantee ({name}): {}{reference}",
            guarantee.reason.as_deref().unwrap_or_default()
        );
    };
    let trivial = match guarantee.trivial {
        Some(_) if guarantee.capped => "; this is the trivial bound, the analysis is no better".to_owned(),
        Some(trivial) => format!("; the trivial bound is {}", upper_bound(trivial)),
        None => String::new(),
    };
    format!("at most {} {} ({name}){trivial}", upper_bound(value), confidence(guarantee))
}

/// As [`full_claim`], for a simulation. There a certificate has a `median` over the trials, which bounds nothing.
pub fn simulated_claim(guarantee: &Guarantee, median: Option<f64>) -> String {
    let Some(median) = median else { return full_claim(guarantee) };
    format!(
        "each trial's own {} holds {}; their median, {}, is no bound",
        guarantee.name,
        confidence(guarantee),
        number(median)
    )
}

/// How likely a guarantee is to hold, such as "with certainty".
pub(crate) fn confidence(guarantee: &Guarantee) -> String {
    if guarantee.confidence == 1.0 {
        "with certainty".to_owned()
    } else {
        format!("with probability {}", percent_at_least(guarantee.confidence))
    }
}

/// The comparator and the assumptions of a guarantee, one indented line each; empty if it is withdrawn.
pub fn conditions(guarantee: &Guarantee) -> String {
    if guarantee.value.is_none() {
        return String::new();
    }
    let assumptions = guarantee.assumptions.iter().map(|a| format!("    {:<9} {}\n", a.status, a.statement));
    format!("    {:<9} {}\n{}", "against", guarantee.comparator, assumptions.collect::<String>())
}

/// A line of a summary: a name and its value.
pub(crate) type Fact = (String, String);

pub(crate) fn fact(name: &str, value: impl ToString) -> Fact {
    (name.to_owned(), value.to_string())
}

/// A paragraph in lines that fit a terminal.
pub(crate) fn wrapped(paragraph: &str) -> String {
    const WIDTH: usize = 100;
    let mut lines: Vec<String> = Vec::new();
    for word in paragraph.split(|character: char| character == ' ' || character.is_control()) {
        match lines.last_mut().filter(|line| line.chars().count() + word.chars().count() < WIDTH) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word.to_owned()),
        }
    }
    lines.join("\n")
}

/// Facts as lines with their values in one column.
pub(crate) fn aligned(facts: &[Fact]) -> String {
    columns(&facts.iter().map(|(name, value)| vec![name.clone(), value.clone()]).collect::<Vec<_>>())
}

/// Rows as lines with their cells in columns. Control characters in users' text never reach the terminal.
pub(crate) fn columns(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter()
            .filter(|row| column + 1 < row.len())
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:<0$}  ", width(column)));
        cells.collect::<String>().trim_end().replace(char::is_control, " ") + "\n"
    };
    rows.iter().map(line).collect()
}

/// A table as lines of text.
pub(crate) fn table(header: &[impl AsRef<str>], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let header = header.iter().map(|name| name.as_ref().to_owned()).collect();
    columns(&Vec::from_iter([header].into_iter().chain(rows)))
}

/// A figure of some lines over the rounds.
pub(crate) fn by_round(
    title: impl Into<String>,
    unit: &str,
    series: impl IntoIterator<Item = Series>,
) -> Figure {
    Figure::new(title, Axis::linear("round"), Axis::linear(unit), series)
}

pub(crate) fn interval([low, high]: [f64; 2]) -> String {
    format!("{} to {}", number(low), number(high))
}

/// A guarantee with its conditions, for a report.
pub(crate) fn guarantee_section(heading: &str, guarantee: &Guarantee) -> Section {
    statement_section(heading, &full_claim(guarantee), guarantee)
}

/// A statement with the conditions of the guarantee behind it.
pub(crate) fn statement_section(heading: &str, statement: &str, guarantee: &Guarantee) -> Section {
    let section =
        Section::new(heading).facts([fact("statement", statement), fact("against", &guarantee.comparator)]);
    let rows = guarantee
        .assumptions
        .iter()
        .map(|assumption| vec![assumption.statement.clone(), assumption.status.to_string()]);
    if guarantee.value.is_some() { section.table(&["Assumption", "Status"], rows) } else { section }
}

/// The settings that are in force and the data's fingerprint, for a report.
pub(crate) fn provenance(settings: &impl serde::Serialize, source: &str, hash: Option<&str>) -> Section {
    let mut facts = vec![fact("data", source)];
    facts.extend(hash.map(|hash| fact("SHA-256", hash)));
    facts.extend(crate::state::stated(settings).map(|(name, value)| {
        (name.replace('_', " "), value.as_str().map_or(value.to_string(), str::to_owned))
    }));
    facts.push(fact("regretta", env!("CARGO_PKG_VERSION")));
    Section::new("Settings and data").facts(facts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_are_rounded_outwards_by_less_than_their_last_digit() {
        for (value, lower, upper) in [
            (85385.33, "85385", "85386"),
            (123456.5, "123456", "123457"),
            (0.01, "0.01", "0.01"),
            (1.0 + f64::EPSILON, "1", "1.0001"),
            (-9.99996, "-10", "-9.9999"),
            (9.99994, "9.9999", "10"),
            (1.23456e-7, "1.2345e-7", "1.2346e-7"),
            (0.0, "0", "0"),
        ] {
            assert_eq!([lower_bound(value), upper_bound(value)], [lower, upper]);
        }
        for exponent in -300..300 {
            for digits in ["1", "1.000001", "-3.141592", "9.999949", "9.999951", "-9.99999999999999"] {
                let value: f64 = format!("{digits}e{exponent}").parse().unwrap();
                let [lower, upper] =
                    [lower_bound(value), upper_bound(value)].map(|text| text.parse::<f64>().unwrap());
                assert!(
                    lower <= value && value <= upper && upper - lower <= 1.01e-4 * value.abs(),
                    "{value}"
                );
            }
        }
    }

    #[test]
    fn a_confidence_is_rounded_down_and_certain_only_without_a_delta() {
        for (delta, words) in [
            (0.0, "with certainty"),
            (0.05, "with probability 95%"),
            (0.07, "with probability 93%"),
            (0.5, "with probability 50%"),
            (0.93, "with probability 7%"),
            (1.0 / 3.0, "with probability 66.666%"),
            (1e-9, "with probability 99.9999999%"),
            (1e-17, "with probability 99.99999999999999%"),
            (1e-60, "with probability 99.99999999999999%"),
        ] {
            assert_eq!(confidence(&Guarantee::new("C1", 1.0, delta, "")), words);
        }
    }
}
