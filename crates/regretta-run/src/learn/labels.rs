//! From a target's cell to a number.

use regretta::models::Loss;
use regretta_data::{Cell, fold};
use serde::{Deserialize, Serialize};

/// The labels met so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Labels {
    /// The first spelling of label 0 and of label 1.
    pub(super) seen: [Option<String>; 2],
}

#[inline]
fn truth(cell: Cell<'_>) -> Option<bool> {
    match cell {
        Cell::Number(value) => ((value == 0.0) | (value.abs() == 1.0)).then_some(value > 0.0),
        Cell::Text(text) => match fold(text).as_str() {
            "true" | "yes" => Some(true),
            "false" | "no" => Some(false),
            _ => None,
        },
        _ => None,
    }
}

impl Labels {
    /// The target in a cell that is written as `text`; `None` if it is missing.
    #[inline]
    pub(super) fn read<'t>(
        &self,
        loss: Loss,
        positive: Option<&str>,
        cell: Cell<'_>,
        text: impl Fn() -> &'t str,
    ) -> Result<Option<f64>, String> {
        let is_positive = match (loss, positive, cell) {
            (_, Some(positive), Cell::Missing) if text() == positive => true,
            (_, _, Cell::Missing) => return Ok(None),
            (Loss::Squared, _, Cell::Number(value)) => return Ok(Some(value)),
            (Loss::Squared, ..) => {
                return Err(format!(
                    "the target {:?} is not a number; for labels, pass --loss logistic --positive LABEL",
                    text()
                ));
            }
            (_, Some(positive), Cell::Number(value)) => positive.parse() == Ok(value),
            (_, Some(positive), _) => text() == positive || fold(text()) == fold(positive),
            (_, None, _) => truth(cell).ok_or_else(|| {
                format!(
                    "the label {:?} is not 0/1, -1/1, true/false or yes/no; pass --positive LABEL",
                    text()
                )
            })?,
        };
        // Of the spellings of label 0, only -1 has that digit.
        let is_minus = matches!(cell, Cell::Number(value) if value < 0.0);
        match &self.seen[0] {
            Some(other)
                if positive.is_none()
                    & !is_positive
                    & (other.bytes().any(|digit| digit == b'1') != is_minus) =>
            {
                Err(format!("{:?} is a third label beside {other:?} and 1; pass --positive LABEL", text()))
            }
            _ => Ok(Some(f64::from(is_positive))),
        }
    }

    #[inline]
    pub(super) fn note<'t>(&mut self, target: f64, text: impl Fn() -> &'t str) {
        self.seen[usize::from(target == 1.0)].get_or_insert_with(|| text().to_owned());
    }
}
