//! One HTML page that needs no network and no script. The template escapes all text.

use askama::Template;

use crate::{Figure, colour};

#[derive(Clone, Debug)]
enum Block {
    Text(String),
    Figure(Figure),
    Facts(Vec<(String, String)>),
    Table(Vec<String>, Vec<Vec<String>>),
}

/// A heading and what stands under it.
#[derive(Clone, Debug)]
pub struct Section {
    heading: String,
    blocks: Vec<Block>,
    is_urgent: bool,
}

impl Section {
    /// An empty section.
    pub fn new(heading: impl Into<String>) -> Self {
        Self { heading: heading.into(), blocks: Vec::new(), is_urgent: false }
    }

    fn with(mut self, block: Block) -> Self {
        self.blocks.push(block);
        self
    }

    /// Adds a paragraph.
    #[must_use]
    pub fn text(self, text: impl Into<String>) -> Self {
        self.with(Block::Text(text.into()))
    }

    /// Adds a figure.
    #[must_use]
    pub fn figure(self, figure: Figure) -> Self {
        self.with(Block::Figure(figure))
    }

    /// Adds pairs of a name and a value.
    #[must_use]
    pub fn facts(self, facts: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.with(Block::Facts(facts.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }

    /// Adds a table. A column that is empty in every row is left out.
    #[must_use]
    pub fn table(self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        self.with(table(header, rows.into_iter().collect()))
    }
}

fn table(header: &[&str], mut rows: Vec<Vec<String>>) -> Block {
    let mut header: Vec<String> = header.iter().map(|&name| name.to_owned()).collect();
    for column in (0..header.len()).rev() {
        if !rows.is_empty() && rows.iter().all(|row| row.get(column).is_some_and(String::is_empty)) {
            rows.iter_mut().chain([&mut header]).for_each(|row| drop(row.remove(column)));
        }
    }
    Block::Table(header, rows)
}

/// A report. `Display` gives its HTML.
#[derive(Clone, Debug, Template)]
#[template(path = "page.html")]
pub struct Page {
    title: String,
    /// A line under the title, if it is not empty.
    pub subtitle: String,
    sections: Vec<Section>,
}

impl Page {
    /// A page.
    pub fn new(title: impl Into<String>, sections: impl IntoIterator<Item = Section>) -> Self {
        Self { title: title.into(), subtitle: String::new(), sections: sections.into_iter().collect() }
            .harmonised()
    }

    fn harmonised(mut self) -> Self {
        let blocks = self.sections.iter_mut().flat_map(|section| &mut section.blocks);
        colour::harmonise(
            blocks.filter_map(|block| if let Block::Figure(figure) = block { Some(figure) } else { None }),
        );
        self
    }

    /// Puts what needs attention before the other sections, and marks it.
    #[must_use]
    pub fn beginning_with(mut self, section: Option<Section>) -> Self {
        self.sections.splice(..0, section.map(|section| Section { is_urgent: true, ..section }));
        self
    }

    /// Its figures, in order.
    pub fn figures(&self) -> impl Iterator<Item = &Figure> {
        let blocks = self.sections.iter().flat_map(|section| &section.blocks);
        blocks.filter_map(|block| if let Block::Figure(figure) = block { Some(figure) } else { None })
    }

    /// A short cell stays on one line, so that a table scrolls on a narrow screen. A long one wraps.
    fn class_of(cell: &str) -> &'static str {
        if cell.chars().count() > 32 { "long" } else { "short" }
    }
}
