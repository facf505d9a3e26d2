//! Colours, and what each means on a page.

use std::collections::HashMap;

use crate::{Figure, Series, Stroke};

/// Okabe and Ito's colours and then three of Tol's, which colour-blind readers can tell apart.
const PALETTE: [&str; 10] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#882255", "#999933",
    "#332288",
];

impl Series {
    pub(crate) fn ink(&self) -> &'static str {
        match self.colour {
            _ if self.stroke == Stroke::Flagged => "#d7191c",
            Some(colour) => PALETTE[colour % PALETTE.len()],
            None => "#6b6b6b",
        }
    }

    /// The style of its sample in a legend. A notebook shows a page without the style sheet.
    pub(crate) fn swatch(&self) -> String {
        let ink = self.ink();
        let shade =
            if self.intervals.is_empty() { String::new() } else { format!(";box-shadow:0 0 0 4px {ink}38") };
        let shape = match self.stroke {
            Stroke::Solid | Stroke::Marked => format!("width:22px;border-top:3px solid {ink}{shade}"),
            Stroke::Thin => format!("width:22px;border-top:2px solid {ink}"),
            Stroke::Dashed => format!("width:22px;border-top:2px dashed {ink}"),
            Stroke::Dotted => format!("width:22px;border-top:2px dotted {ink}"),
            Stroke::Scatter => format!("width:7px;height:7px;border-radius:50%;background:{ink}"),
            Stroke::Flagged => format!("width:8px;height:8px;rotate:45deg;background:{ink}"),
            Stroke::Band => format!("width:22px;height:12px;background:{ink}38"),
        };
        format!("display:inline-block;vertical-align:middle;{shape}")
    }
}

/// Gives each label one colour in all the figures, and a new label a new colour while the palette has one. Series
/// that share a colour in a figure still do, and those that do not still do not. A remark in brackets is no part of a label.
pub(crate) fn harmonise<'a>(figures: impl Iterator<Item = &'a mut Figure>) {
    let mut known: HashMap<String, usize> = HashMap::new();
    for figure in figures {
        let mut series: Vec<(&str, &mut usize)> = (figure.series.iter_mut())
            .filter(|series| series.stroke != Stroke::Flagged)
            .filter_map(|series| Some((series.label.split(" (").next()?, series.colour.as_mut()?)))
            .collect();
        // Known labels choose first.
        series.sort_by_key(|(label, _)| !known.contains_key(*label));
        let mut given: HashMap<usize, usize> = HashMap::new();
        for (label, colour) in series {
            let is_free = |colour: &usize| given.values().all(|taken| taken != colour);
            let unused = (0..PALETTE.len()).filter(|colour| known.values().all(|taken| taken != colour));
            let mut choices = known.get(label).copied().into_iter().chain(unused).chain(0..PALETTE.len());
            let chosen = given.get(colour).copied().or(choices.find(is_free)).unwrap_or(*colour);
            given.insert(*colour, chosen);
            known.entry(label.to_owned()).or_insert(chosen);
            *colour = chosen;
        }
    }
}
