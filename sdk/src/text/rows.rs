//! Many short texts in one allocation.

/// Rows of cells.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rows {
    text: String,
    cell_lengths: Vec<u32>,
    /// Where each row ends in `text` and in `cell_lengths`.
    row_ends: Vec<(usize, usize)>,
}

impl Rows {
    pub fn push_cell(&mut self, cell: &str) {
        if let Ok(length) = cell.len().try_into() {
            self.text.push_str(cell);
            self.cell_lengths.push(length);
        }
    }

    pub fn end_row(&mut self) {
        self.row_ends
            .push((self.text.len(), self.cell_lengths.len()));
    }

    pub fn row(&self, at: usize) -> impl ExactSizeIterator<Item = &str> {
        let (start, first) = at
            .checked_sub(1)
            .map_or((0, 0), |above| self.row_ends[above]);
        let mut rest = &self.text[start..];
        self.cell_lengths[first..self.row_ends[at].1]
            .iter()
            .map(move |&length| {
                let cell;
                (cell, rest) = rest.split_at(length as usize);
                cell
            })
    }

    pub fn has_cells(&self, at: usize) -> bool {
        self.row(at).len() > 0
    }

    pub fn iter(&self) -> impl Iterator<Item = impl Iterator<Item = &str>> {
        (0..self.row_ends.len()).map(|at| self.row(at))
    }
}
