//! Many short texts in one allocation.

/// Rows of cells.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rows {
    text: String,
    /// Where each cell ends in `text`.
    cell_ends: Vec<usize>,
    /// Where each row ends in `cell_ends`.
    row_ends: Vec<usize>,
}

impl Rows {
    pub fn push(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        cells
            .into_iter()
            .for_each(|cell| self.push_cell(cell.as_ref()));
        self.end_row();
    }

    pub fn push_cell(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.cell_ends.push(self.text.len());
    }

    pub fn end_row(&mut self) {
        self.row_ends.push(self.cell_ends.len());
    }

    pub fn len(&self) -> usize {
        self.row_ends.len()
    }

    /// A row past the end has no cells.
    pub fn row(&self, at: usize) -> impl ExactSizeIterator<Item = &str> {
        let span = |ends: &[usize], at: usize| {
            let end = *ends.get(at)?;
            Some(at.checked_sub(1).map_or(0, |before| ends[before])..end)
        };
        let cells = span(&self.row_ends, at).unwrap_or_default();
        cells.map(move |cell| &self.text[span(&self.cell_ends, cell).unwrap_or_default()])
    }

    pub fn has_cells(&self, at: usize) -> bool {
        self.row(at).len() > 0
    }

    pub fn iter(&self) -> impl Iterator<Item = impl Iterator<Item = &str>> {
        (0..self.len()).map(|at| self.row(at))
    }
}
