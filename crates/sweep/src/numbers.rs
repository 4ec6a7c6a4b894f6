//! Numbers as spreadsheets and locales write them.

use std::borrow::Cow;

/// How one file writes its numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Numbers {
    /// `None` if nothing in the file shows which mark it uses.
    decimal_mark: Option<char>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NumberFault {
    NotANumber,
    /// As `1,000` is where nothing shows whether a comma marks decimals or thousands.
    Ambiguous,
}

const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

/// Whether a cell in a column of numbers holds none, in one of the ways that tools write that.
#[inline]
pub fn is_blank(cell: &str) -> bool {
    const SPELLINGS: [&str; 9] = ["", "-", "–", "na", "n/a", "#n/a", "nan", "none", "null"];
    !cell.starts_with(|c: char| c.is_ascii_digit())
        && SPELLINGS.iter().any(|spelling| spelling.eq_ignore_ascii_case(cell))
}

impl NumberFault {
    /// What to say was expected in place of such a cell.
    pub fn expectation(self, otherwise: &'static str) -> &'static str {
        match self {
            Self::NotANumber => otherwise,
            Self::Ambiguous => "no thousands separator, since here it could be a decimal mark",
        }
    }
}

impl Numbers {
    pub const PLAIN: Self = Self { decimal_mark: Some('.') };
    pub(crate) const UNKNOWN: Self = Self { decimal_mark: None };

    pub(crate) fn knows_its_mark(self) -> bool {
        self.decimal_mark.is_some()
    }

    pub(crate) fn is_number(self, cell: &str) -> bool {
        self.parse(cell) != Err(NumberFault::NotANumber)
    }

    /// How one column of such a file writes its numbers, if its own cells show that. Where they contradict each other,
    /// the mark is unknown.
    pub(crate) fn shown_by<'a>(self, cells: impl Iterator<Item = &'a str> + Clone) -> Option<Self> {
        if self == Self::PLAIN && !cells.clone().any(|cell| cell.contains(',')) {
            return cells.clone().any(|cell| cell.starts_with("0.")).then_some(self);
        }
        // For the point and for the comma.
        let (mut certain, mut ambiguous, mut has_thousands) = ([false; 2], [false; 2], false);
        for cell in cells.filter(|cell| cell.contains(['.', ','])) {
            match (read_as(cell, '.'), read_as(cell, ',')) {
                (Some(_), Some(_)) => ambiguous[usize::from(cell.contains(','))] = true,
                (None, None) => {}
                (point, _) => {
                    certain[usize::from(point.is_none())] = true;
                    has_thousands |= cell.matches(['.', ',']).count() > 1;
                }
            }
        }
        // Beside `0,108`, a cell `2.148` is in thousands only if another shows that the column sets those off.
        let is_used = |mark: usize| certain[mark] || (ambiguous[mark] && !has_thousands);
        match certain {
            _ if is_used(0) && is_used(1) => Some(Self::UNKNOWN),
            [true, _] => Some(Self::PLAIN),
            [_, true] => Some(Self { decimal_mark: Some(',') }),
            _ => None,
        }
    }

    /// Goes by the cells that can be read in only one way.
    pub(crate) fn sniff<'a>(cells: impl Iterator<Item = &'a str>, separator: u8) -> Self {
        let (mut points, mut commas) = (0, 0);
        for cell in cells.filter(|cell| cell.contains(['.', ','])) {
            match (read_as(cell, '.'), read_as(cell, ',')) {
                (Some(_), None) => points += 1,
                (None, Some(_)) => commas += 1,
                _ => {}
            }
        }
        let unshown = if separator == b',' { Some('.') } else { None };
        Self {
            decimal_mark: if commas > points {
                Some(',')
            } else if points > 0 {
                Some('.')
            } else {
                unshown
            },
        }
    }

    /// Reads a number that may have a fraction.
    pub fn parse(self, cell: &str) -> Result<f64, NumberFault> {
        self.read(cell, false)
    }

    /// Reads a count. `1,024` can then only be 1024.
    pub fn parse_count(self, cell: &str) -> Result<f64, NumberFault> {
        self.read(cell, true)
    }

    fn read(self, cell: &str, whole: bool) -> Result<f64, NumberFault> {
        // Most cells are small whole numbers, which are the quickest to parse.
        if let Ok(number) = cell.parse::<u32>() {
            return Ok(number.into());
        }
        if (self.decimal_mark == Some('.') || !cell.contains('.'))
            && let Ok(number) = cell.parse()
        {
            return Ok(number);
        }
        match (read_as(cell, '.'), read_as(cell, ','), self.decimal_mark) {
            (None, None, _) => Err(NumberFault::NotANumber),
            (Some(number), None, _) | (None, Some(number), _) => Ok(number),
            (Some(number), _, Some('.')) | (_, Some(number), Some(_)) => Ok(number),
            (Some(a), Some(b), None) if a == b || (whole && a.min(b).fract() != 0.0) => Ok(a.max(b)),
            _ => Err(NumberFault::Ambiguous),
        }
    }
}

/// Reads a number with this decimal mark. The other mark and spaces may only set off thousands.
fn read_as(cell: &str, mark: char) -> Option<f64> {
    let cell: Cow<str> =
        if cell.starts_with('\u{2212}') { cell.replacen('\u{2212}', "-", 1).into() } else { cell.into() };
    let (whole, fraction) = cell.split_once(mark).map_or((&*cell, None), |(whole, fraction)| (whole, Some(fraction)));
    let groups: Vec<&str> = whole.split(|c| c == '.' || c == ',' || SPACERS.contains(&c)).collect();
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let first = groups[0].trim_start_matches(['-', '+']);
    let grouped_well = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && groups[1..].iter().all(|g| g.len() == 3 && digits(g));
    if groups.len() > 1 && !grouped_well {
        return None;
    }
    fraction.map_or_else(|| groups.concat(), |fraction| format!("{}.{fraction}", groups.concat())).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_shows_its_decimal_mark() {
        let comma = Numbers::sniff(["0,0915", "1.024"].into_iter(), b';');
        assert_eq!(
            ["1,5", "1.024", "1,024E+03", "1 024", "1.024,5"].map(|cell| comma.parse(cell).unwrap()),
            [1.5, 1024.0, 1024.0, 1024.0, 1024.5]
        );
        let point = Numbers::sniff(["0.0915"].into_iter(), b';');
        assert_eq!(
            ["1.024", "1,024", "1.024E+03", "16,384.0"].map(|cell| point.parse(cell).unwrap()),
            [1.024, 1024.0, 1024.0, 16384.0]
        );
    }

    #[test]
    fn what_could_be_two_numbers_is_refused() {
        let unknown = Numbers::sniff(["12"].into_iter(), b';');
        assert_eq!(unknown.parse("1,024"), Err(NumberFault::Ambiguous));
        assert_eq!(unknown.parse_count("1,024"), Ok(1024.0));
        assert_eq!(unknown.parse_count("1.000"), Err(NumberFault::Ambiguous));
        for cell in ["0.5.10", "1,2,3", "12 34", "", "lots"] {
            assert_eq!(unknown.parse(cell), Err(NumberFault::NotANumber), "{cell}");
        }
    }
}
