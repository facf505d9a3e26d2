/// The cells of one row, as text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    pub(crate) text: String,
    /// Where each cell ends in `text`; one byte separates it from the next.
    pub(crate) ends: Vec<usize>,
    /// The line on which the row starts, from 1.
    pub(crate) line: u64,
}

impl Record {
    pub(crate) fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }

    pub(crate) fn push(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.ends.push(self.text.len());
        self.text.push(',');
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    /// A cell as it stands, with any space around it.
    #[inline]
    pub(crate) fn raw(&self, index: usize) -> &str {
        &self.text[index.checked_sub(1).map_or(0, |before| self.ends[before] + 1)..self.ends[index]]
    }

    pub(crate) fn cells(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..self.len()).map(|index| crate::text::trim(self.raw(index)))
    }

    /// Whether it holds no data: only separators and spaces, or the fence of a Markdown code block.
    #[inline]
    pub(crate) fn is_blank(&self) -> bool {
        !self.text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && (self.cells().all(str::is_empty) || (self.len() == 1 && self.text.starts_with("```")))
    }
}
