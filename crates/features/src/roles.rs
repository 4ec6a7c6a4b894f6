//! What each column of a table was taken for. A sweep has this, and its model keeps it.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Target,
    /// It tells one model from another, as the device does.
    Key,
    Size,
    Category,
    /// Another result of the run, such as its power or a second timing.
    Measurement,
    /// Worked out from the latency, as a rate is.
    Derived,
    /// It says how a row was made: an id, a time stamp, a count of samples, a deviation or an op's label.
    Bookkeeping,
    /// By one of the user's options.
    LeftOut,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Roles {
    /// Sorted by name. A column of row numbers is not among them.
    pub columns: Vec<(String, Role)>,
    /// The target's unit, in words.
    pub unit: String,
    /// The sizes that are empty where they don't apply. They are 0 there.
    pub may_be_empty: Vec<String>,
}

impl Role {
    pub const ALL: [Self; 8] = [
        Self::Target,
        Self::Key,
        Self::Size,
        Self::Category,
        Self::Measurement,
        Self::Derived,
        Self::Bookkeeping,
        Self::LeftOut,
    ];

    /// Its name in JSON.
    pub fn code(self) -> &'static str {
        match self {
            Self::Target => "target",
            Self::Key => "key",
            Self::Size => "size",
            Self::Category => "category",
            Self::Measurement => "measurement",
            Self::Derived => "derived",
            Self::Bookkeeping => "bookkeeping",
            Self::LeftOut => "left_out",
        }
    }
}

impl Roles {
    pub fn columns_with(&self, role: Role) -> impl Iterator<Item = &str> {
        self.columns.iter().filter(move |(_, found)| *found == role).map(|(column, _)| column.as_str())
    }

    /// Whether the table had this column, and it changed nothing. A query may carry it.
    pub fn is_passed_over(&self, column: &str) -> bool {
        let has_no_effect = |role| matches!(role, Role::Measurement | Role::Derived | Role::Bookkeeping);
        self.columns.iter().any(|(name, role)| name == column && has_no_effect(*role))
    }
}
