//! The type of a column, for the formats that have types.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ColumnType {
    Text,
    Integer,
    Float,
    Boolean,
}

impl ColumnType {
    /// The narrowest type that holds these cells of a column. A version is always text.
    pub fn of<'a>(column: &str, cells: impl Iterator<Item = &'a str> + Clone) -> Self {
        let cells = cells.filter(|cell| !cell.is_empty());
        let fits = |kind: &Self| cells.clone().all(|cell| kind.holds(cell));
        let typed = cells.clone().next().is_some() && !column.to_lowercase().contains("version");
        [Self::Integer, Self::Float, Self::Boolean].into_iter().find(|kind| typed && fits(kind)).unwrap_or(Self::Text)
    }

    pub(super) fn holds(self, cell: &str) -> bool {
        // An id such as 007 would lose its zeros as a number.
        let padded = cell.len() > 1 && cell.starts_with('0') && cell.as_bytes()[1].is_ascii_digit();
        match self {
            Self::Text => true,
            Self::Integer => !padded && cell.parse::<i64>().is_ok(),
            Self::Float => !padded && cell.parse::<f64>().is_ok_and(f64::is_finite),
            Self::Boolean => cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("false"),
        }
    }
}
