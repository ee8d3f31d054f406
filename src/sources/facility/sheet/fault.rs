//! A mistake in one cell of a column.

pub struct Fault {
    /// The cell's place among those that were read.
    pub index: usize,
    pub cause: String,
    pub mend: &'static str,
}
