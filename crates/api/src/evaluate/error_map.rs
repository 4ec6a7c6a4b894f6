//! Where the errors are: by each column's values, and by those and the size axis together.

use super::score::{WorstRow, coverage, mean_error, worst_rows};
use super::scorer::ScoredRow;
use kernelcast_features::distinct;
use kernelcast_sweep::Sweep;
use serde::Serialize;
use std::collections::BTreeSet;

const WORST_ROWS: usize = 25;
/// A size with more values is shown in this many bands.
const MAX_BANDS: usize = 16;
/// A log's counts take any value, so its bands would be thin.
const MAX_BANDS_OF_STEPS: usize = 6;

#[derive(Debug, Default, Serialize)]
pub struct ErrorMap {
    /// Categories, then sizes. The last is the size axis.
    pub by_column: Vec<ColumnErrors>,
    /// Over all the splits.
    pub worst: Vec<WorstRow>,
}

#[derive(Debug, Serialize)]
pub struct ColumnErrors {
    pub column: String,
    pub values: Vec<ValueErrors>,
}

#[derive(Debug, Serialize)]
pub struct ValueErrors {
    /// For a band, its first and last with a dash between.
    pub value: String,
    pub rows: usize,
    pub mean: f64,
    pub coverage: f64,
    /// How many of the worst rows have it.
    pub worst: usize,
    /// For each band of the size axis: its rows, their mean error, and how many of them are among the worst.
    pub along_axis: Vec<(usize, f32, usize)>,
}

/// A column's labels, and the index of each scored row's.
struct Bands {
    column: String,
    labels: Vec<String>,
    of_rows: Vec<usize>,
}

impl ErrorMap {
    /// `rows` are the held-out ones of every split.
    pub(super) fn new(sweep: &Sweep, rows: &[ScoredRow]) -> Self {
        let mut by_error: Vec<usize> = (0..rows.len()).collect();
        by_error.sort_by(|&a, &b| rows[b].error().total_cmp(&rows[a].error()));
        let mut seen = BTreeSet::new();
        // Among a handful of rows, most would be among the worst.
        let worst: Vec<usize> = by_error
            .into_iter()
            .filter(|&index| seen.insert(rows[index].row))
            .take(WORST_ROWS.min(rows.len().div_ceil(4)))
            .collect();

        let workload = &sweep.workload;
        let axis = size_bands(sweep, rows, workload.size_axis());
        let categories = (0..workload.categories.len()).map(|category| category_bands(sweep, rows, category));
        let sizes = (0..workload.sizes.len()).filter(|&size| !sweep.is_log() || workload.sizes[size].whole);
        let mut by_column = Vec::new();
        for bands in categories.chain(sizes.map(|size| size_bands(sweep, rows, size))) {
            if bands.labels.len() > 1 || bands.column == axis.column {
                by_column.push(column_errors(bands, &axis, rows, &worst));
            }
        }
        let worst: Vec<ScoredRow> = worst.iter().map(|&index| rows[index].clone()).collect();
        Self { by_column, worst: worst_rows(sweep, &worst, WORST_ROWS) }
    }
}

fn category_bands(sweep: &Sweep, rows: &[ScoredRow], category: usize) -> Bands {
    Bands {
        column: sweep.workload.categories[category].name.clone(),
        labels: sweep.category_values[category].iter().map(|value| value.spelling.clone()).collect(),
        of_rows: rows.iter().map(|row| sweep.variants[sweep.rows[row.row].variant as usize][category].into()).collect(),
    }
}

fn size_bands(sweep: &Sweep, rows: &[ScoredRow], size: usize) -> Bands {
    let values = distinct(rows.iter().map(|row| sweep.sizes(row.row)[size]));
    let width = values.len().div_ceil(if sweep.is_log() { MAX_BANDS_OF_STEPS } else { MAX_BANDS }).max(1);
    let label =
        |band: &[f64]| if let [first, .., last] = band { format!("{first}-{last}") } else { band[0].to_string() };
    Bands {
        column: sweep.workload.sizes[size].name.clone(),
        labels: values.chunks(width).map(label).collect(),
        of_rows: rows
            .iter()
            .map(|row| values.partition_point(|&value| value < sweep.sizes(row.row)[size]) / width)
            .collect(),
    }
}

fn column_errors(bands: Bands, axis: &Bands, rows: &[ScoredRow], worst: &[usize]) -> ColumnErrors {
    let mut members = vec![Vec::new(); bands.labels.len()];
    bands.of_rows.iter().enumerate().for_each(|(index, &band)| members[band].push(index));
    let mut values = Vec::new();
    for (band, (value, members)) in
        bands.labels.into_iter().zip(members).enumerate().filter(|(_, (_, rows))| !rows.is_empty())
    {
        let own_worst = || worst.iter().filter(|&&index| bands.of_rows[index] == band);
        let mut cells = vec![(0, 0.0, 0); axis.labels.len()];
        for &index in &members {
            let (count, sum, _) = &mut cells[axis.of_rows[index]];
            (*count, *sum) = (*count + 1, *sum + rows[index].error() as f32);
        }
        own_worst().for_each(|&index| cells[axis.of_rows[index]].2 += 1);
        let scored = || members.iter().map(|&index| &rows[index]);
        values.push(ValueErrors {
            value,
            rows: members.len(),
            mean: mean_error(scored()),
            coverage: coverage(scored()),
            worst: own_worst().count(),
            along_axis: cells
                .into_iter()
                .map(|(count, sum, worst)| (count, sum / count.max(1) as f32, worst))
                .collect(),
        });
    }
    ColumnErrors { column: bands.column, values }
}
