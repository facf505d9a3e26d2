//! Numbers and guarantees in words, the same for every summary and report.

use regretta::Guarantee;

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

/// A probability as a percentage, with digits enough that 1 - 1e-6 does not read as 100%.
pub fn percent(probability: f64) -> String {
    if probability < 0.999 || probability == 1.0 {
        format!("{}%", number(100.0 * probability))
    } else {
        let fixed = format!("{:.12}", 100.0 * probability);
        format!("{}%", fixed.trim_end_matches('0').trim_end_matches('.'))
    }
}

/// What a guarantee says, in one line, such as "at most 12.3 with probability 95% (C1)".
pub fn claim(guarantee: &Guarantee) -> String {
    let name = &guarantee.name;
    let Some(value) = guarantee.value else {
        return format!("none ({name}): {}", guarantee.reason.as_deref().unwrap_or_default());
    };
    let confidence = if guarantee.confidence == 1.0 {
        "with certainty".to_owned()
    } else {
        format!("with probability {}", percent(guarantee.confidence))
    };
    let trivial = match guarantee.trivial {
        Some(_) if guarantee.capped => "; this is the trivial bound, the formula is no better".to_owned(),
        Some(trivial) => format!("; the trivial bound is {}", number(trivial)),
        None => String::new(),
    };
    format!("at most {} {confidence} ({name}){trivial}", number(value))
}

/// The comparator and the assumptions of a guarantee, one indented line each; empty if it is withdrawn.
pub fn conditions(guarantee: &Guarantee) -> String {
    if guarantee.value.is_none() {
        return String::new();
    }
    let assumptions = guarantee.assumptions.iter().map(|a| format!("    {:<9} {}\n", a.status, a.statement));
    format!("    {:<9} {}\n{}", "against", guarantee.comparator, assumptions.collect::<String>())
}
