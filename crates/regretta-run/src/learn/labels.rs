//! From a target's cell to a number.

use regretta::models::{Loss, MAX_CLASSES, TargetKind};
use regretta_data::{Cell, fold};
use serde::{Deserialize, Serialize};

use super::Settings;
use crate::Error;

/// The labels met so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Labels {
    /// The first spelling of label 0 and of label 1.
    pub(super) seen: [Option<String>; 2],
    /// The first spelling of each class.
    pub(super) classes: Vec<String>,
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
    pub(super) fn new(classes: &[String]) -> Result<Self, Error> {
        match classes.iter().enumerate().find(|&(index, class)| classes[..index].contains(class)) {
            Some((_, class)) => Err(Error::input(format!("--classes has {class:?} twice"))),
            None => Ok(Self { classes: classes.to_vec(), ..Self::default() }),
        }
    }

    /// The target in a cell that is written as `text`; `None` if it is missing. A new class has the next number.
    #[inline(always)]
    pub(super) fn read<'t>(
        &self,
        loss: Loss,
        settings: &Settings,
        cell: Cell<'_>,
        text: impl Fn() -> &'t str,
    ) -> Result<Option<f64>, String> {
        match (loss.target_kind(), cell) {
            (TargetKind::Label, _) => self.label(settings.positive.as_deref(), cell, text),
            (TargetKind::Class, _) => self.class(settings.classes.is_empty(), cell, text()),
            (_, Cell::Missing) => Ok(None),
            (TargetKind::Number | TargetKind::Count, Cell::Number(value)) => {
                loss.check(value).map(Some).map_err(|error| error.to_string())
            }
            (TargetKind::Number | TargetKind::Count, _) => Err(format!(
                "the target {:?} is not a number; for labels, pass --loss logistic --positive LABEL, or --loss multiclass",
                text()
            )),
        }
    }

    /// A class is the same whatever its case, and a number however it is written.
    fn class(&self, is_open: bool, cell: Cell<'_>, text: &str) -> Result<Option<f64>, String> {
        let is_same = |class: &String| match cell {
            Cell::Missing => false,
            // Longer numbers share their floats.
            Cell::Number(value) if value.abs() < 1e15 => class.parse() == Ok(value),
            _ => fold(class) == fold(text),
        };
        let written = self.classes.iter().position(|class| class == text);
        match written.or_else(|| self.classes.iter().position(is_same)) {
            Some(class) => Ok(Some(class as f64)),
            None if cell == Cell::Missing => Ok(None),
            None if !is_open => Err(format!("the class {text:?} is not among those of --classes")),
            None if self.classes.len() >= MAX_CLASSES => Err(format!(
                "{text:?} is one class more than the limit of {MAX_CLASSES}; for numbers, pass --loss squared"
            )),
            None => Ok(Some(self.classes.len() as f64)),
        }
    }

    #[inline(always)]
    fn label<'t>(
        &self,
        positive: Option<&str>,
        cell: Cell<'_>,
        text: impl Fn() -> &'t str,
    ) -> Result<Option<f64>, String> {
        let is_positive = match (positive, cell) {
            (Some(positive), Cell::Missing) if text() == positive => true,
            (_, Cell::Missing) => return Ok(None),
            (Some(positive), Cell::Number(value)) => positive.parse() == Ok(value),
            (Some(positive), _) => text() == positive || fold(text()) == fold(positive),
            (None, _) => truth(cell).ok_or_else(|| {
                format!(
                    "the label {:?} is not 0/1, -1/1, true/false or yes/no; pass --positive LABEL, or --loss multiclass",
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

    pub(super) fn note_class<'t>(&mut self, class: f64, text: impl Fn() -> &'t str) {
        if class as usize == self.classes.len() {
            self.classes.push(text().to_owned());
        }
    }

    #[inline(always)]
    pub(super) fn note<'t>(&mut self, target: f64, text: impl Fn() -> &'t str) {
        self.seen[usize::from(target == 1.0)].get_or_insert_with(|| text().to_owned());
    }
}
