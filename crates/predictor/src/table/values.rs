//! The values that one size takes in a table.

use kernelcast_features::fast_math::is_whole;

/// Where a kernel is faster at the multiples of some number, those get a table of their own, and the rest another.
/// Each is then smooth between the tiles' edges.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Values {
    Real,
    Whole,
    MultiplesOf(f64),
    /// The other whole numbers.
    NoMultiplesOf(f64),
}

impl Values {
    #[inline(always)]
    pub fn contains(self, value: f64) -> bool {
        match self {
            Self::Real => true,
            Self::Whole => is_whole(value),
            Self::MultiplesOf(width) => is_whole(value / width),
            Self::NoMultiplesOf(width) => is_whole(value) && !is_whole(value / width),
        }
    }

    /// The greatest that is not above `value`.
    pub fn floor(self, value: f64) -> f64 {
        match self {
            Self::Real => value,
            Self::MultiplesOf(width) => (value / width).floor() * width,
            _ if self.contains(value.floor()) => value.floor(),
            _ => value.floor() - 1.0,
        }
    }

    /// The least that is above `value`. Real numbers have none, and stay at `value`.
    pub fn above(self, value: f64) -> f64 {
        match self {
            Self::Real => value,
            Self::MultiplesOf(width) => self.floor(value) + width,
            _ if self.contains(value.floor() + 1.0) => value.floor() + 1.0,
            _ => value.floor() + 2.0,
        }
    }

    /// The greatest that is below a value that can be asked for.
    pub fn below(self, value: f64) -> f64 {
        if self == Self::Real { value } else { self.floor(value - 1.0) }
    }
}

#[test]
fn neighbours_are_those_of_a_plain_search() {
    for values in [Values::Whole, Values::MultiplesOf(8.0), Values::NoMultiplesOf(8.0), Values::NoMultiplesOf(2.0)] {
        let all = || (-20..60).map(f64::from).filter(|&power| values.contains(power));
        for value in (0..40).map(f64::from) {
            assert_eq!(Some(values.floor(value + 0.5)), all().rfind(|&power| power <= value));
            assert_eq!(Some(values.below(value)), all().rfind(|&power| power < value));
            assert_eq!(Some(values.above(value)), all().find(|&power| power > value));
        }
    }
}
