//! The columns of a configuration: sizes, which are numbers, and categories, which are text.

use crate::fast_math::is_whole;

/// Whole numbers are exact in an `f64` up to here.
pub const MAX_SIZE: f64 = 9_007_199_254_740_992.0;
/// The category that names the code that ran.
pub const KERNEL: &str = "kernel_source";

#[derive(Clone, Debug, PartialEq)]
pub struct Category {
    pub name: String,
    /// What a table without the column means.
    pub default: Option<String>,
}

/// One value of a category.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CategoryValue {
    /// The form in which it is compared: see [`value_key`](crate::names::value_key).
    pub key: String,
    /// As the table wrote it.
    pub spelling: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Size {
    pub name: String,
    pub kind: SizeKind,
    /// What a table without the column means.
    pub default: Option<f64>,
    pub zero: Zero,
    pub whole: bool,
}

/// What a size counts. Code outside the ops goes by this, never by a column's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SizeKind {
    /// Items that don't interact, such as sequences or the rows of a matrix product.
    Batch,
    /// The tokens of one sequence. It may differ between the sequences of a batch.
    Length,
    /// The attention heads on one GPU.
    Heads,
    /// A dimension of the layer, which stays the same from one request to the next.
    Shape,
    /// The GPUs that share the work.
    Gpus,
}

/// What a size of 0 means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Zero {
    Impossible,
    Nothing,
    /// No limit, as for a sliding window. On a log scale it stands at this magnitude.
    Unlimited {
        magnitude: f64,
    },
}

/// Sizes in a form that can be hashed and ordered, for the key of a map.
pub fn size_bits(sizes: &[f64]) -> Vec<u64> {
    sizes.iter().map(|size| size.to_bits()).collect()
}

impl Size {
    /// A whole number from 1 up, which every table must give.
    pub(crate) fn new(name: &str, kind: SizeKind) -> Self {
        Self { name: name.to_owned(), kind, default: None, zero: Zero::Impossible, whole: true }
    }

    /// A positive number that grows with the work. Distances are measured on its logarithm.
    #[inline(always)]
    pub fn magnitude(&self, value: f64) -> f64 {
        match self.zero {
            Zero::Nothing => value + 1.0,
            Zero::Unlimited { magnitude } if value == 0.0 => magnitude,
            _ => value,
        }
    }

    /// The value that has this magnitude.
    #[inline(always)]
    pub fn value(&self, magnitude: f64) -> f64 {
        match self.zero {
            Zero::Nothing => magnitude - 1.0,
            Zero::Unlimited { magnitude: unlimited } if magnitude == unlimited => 0.0,
            _ => magnitude,
        }
    }

    #[inline(always)]
    pub fn accepts(&self, value: f64) -> bool {
        let in_range = (1e-12..=MAX_SIZE).contains(&value) || (value == 0.0 && self.zero != Zero::Impossible);
        in_range && (!self.whole || is_whole(value))
    }

    /// What `accepts` wants, for a message.
    pub fn expectation(&self) -> &'static str {
        match (self.whole, self.zero) {
            (true, Zero::Impossible) => "a whole number from 1 to 2^53",
            (true, _) => "a whole number from 0 to 2^53",
            (false, Zero::Impossible) => "a number above 0, up to 2^53",
            (false, _) => "a number from 0 to 2^53",
        }
    }
}
