//! Decides where the surface gets knots: at the measured rows, and in the holes and wide gaps of
//! their grid.

use crate::points::Shapes;
use kernelcast_features::math::distinct;
use kernelcast_features::{Size, Workload, Zero};
use std::ops::Range;

/// Whole curves are filled in only while the full grid has no more knots than this.
const MOST_COMPLETED_KNOTS: usize = 16_000;
/// Holes in curves are filled only while that makes no more knots than this many for each row.
const KNOTS_PER_ROW: [usize; 2] = [4, 24];
const MOST_KNOTS: usize = 400_000;

pub(crate) struct Lattice {
    /// Sorted as the rows are.
    pub knots: Shapes,
    /// For each knot, the row that measured it.
    pub rows: Vec<Option<usize>>,
    pub gridded: bool,
    /// For each size, its measured magnitudes.
    pub measured_lines: Vec<Vec<f64>>,
}

/// A curve to be: its variant, its magnitudes but for the size axis, and its rows.
struct Track {
    variant: u32,
    magnitudes: Vec<f64>,
    rows: Range<usize>,
    /// The magnitude of its last knot.
    end: f64,
}

impl Lattice {
    pub fn around(rows: &Shapes, workload: &Workload) -> Self {
        let axis = workload.size_axis();
        let measured_lines: Vec<Vec<f64>> = (0..=axis).map(|size| rows.lines(workload, size)).collect();
        let lines: Vec<Vec<f64>> =
            measured_lines.iter().zip(&workload.sizes).map(|(lines, size)| with_octaves(lines, size)).collect();
        let along = |row: usize| workload.sizes[axis].magnitude(rows.sizes(row)[axis]);
        let track = |run: Range<usize>| Track {
            variant: rows.variants[run.start],
            magnitudes: workload.sizes[..axis]
                .iter()
                .zip(rows.sizes(run.start))
                .map(|(size, &value)| size.magnitude(value))
                .collect(),
            end: along(run.end - 1),
            rows: run,
        };
        let mut tracks: Vec<Track> = rows.curves().into_iter().map(track).collect();
        let gridded = is_gridded(&tracks, &measured_lines[axis], along);

        let budget = (KNOTS_PER_ROW[usize::from(!gridded)] * rows.len())
            .clamp(MOST_COMPLETED_KNOTS, MOST_KNOTS.max(rows.len() * 3 / 2));
        let fill = tracks.len() * lines[axis].len() <= budget;
        if fill {
            complete(&mut tracks, &lines, workload, gridded);
        } else if !gridded {
            // Scattered rows speak for their whole bounding box.
            tracks.iter_mut().for_each(|track| track.end = lines[axis][lines[axis].len() - 1]);
        }

        let mut lattice = Self { knots: Shapes::new(axis + 1), rows: Vec::new(), gridded, measured_lines };
        for track in &tracks {
            let mut sizes: Vec<f64> = workload
                .sizes
                .iter()
                .zip(track.magnitudes.iter().chain([&1.0]))
                .map(|(size, &m)| size.value(m))
                .collect();
            let filled = lines[axis].iter().copied().take_while(|&line| fill && line < track.end);
            let mut measured = track.rows.clone().peekable();
            for magnitude in distinct(filled.chain(track.rows.clone().map(along)).chain([track.end])) {
                let row = measured.next_if(|&row| along(row) == magnitude);
                sizes[axis] = workload.sizes[axis].value(magnitude);
                lattice.knots.push(track.variant, &sizes);
                lattice.rows.push(row);
            }
        }
        lattice
    }
}

/// The lines, with about one more for each doubling in the gaps that are much wider than that.
fn with_octaves(lines: &[f64], size: &Size) -> Vec<f64> {
    const MOST_IN_A_GAP: f64 = 6.0;
    let gaps = lines.array_windows().filter(|_| size.zero != Zero::Unlimited);
    let added = gaps.flat_map(|&[low, high]| {
        let parts = (high / low).log2().round().min(MOST_IN_A_GAP);
        (1..parts as usize)
            .map(move |part| low * (high / low).powf(part as f64 / parts))
            .map(|line| if size.whole { line.round() } else { line })
    });
    distinct(lines.iter().copied().chain(added))
}

/// Whether the rows were swept along curves. A thin sample of a grid was not.
fn is_gridded(tracks: &[Track], lines: &[f64], along: impl Fn(usize) -> f64) -> bool {
    let rows = tracks.last().map_or(0, |track| track.rows.end);
    let line = |row: usize| lines.partition_point(|&line| line < along(row));
    let steps = tracks.iter().flat_map(|track| track.rows.clone().skip(1));
    let unbroken = steps.filter(|&row| line(row) == line(row - 1) + 1).count();
    let thinned = rows >= 5 * lines.len() && unbroken * 10 < (rows - tracks.len()) * 3;
    rows * 2 >= tracks.len() * 5 && !thinned
}

/// Adds the curves that the grid lacks, if it is small, and in a thin sample runs every curve as
/// far as any curve of larger sizes goes.
fn complete(tracks: &mut Vec<Track>, lines: &[Vec<f64>], workload: &Workload, gridded: bool) {
    let mut by_end: Vec<(u32, Vec<f64>, f64)> =
        tracks.iter().map(|track| (track.variant, track.magnitudes.clone(), track.end)).collect();
    by_end.sort_by(|a, b| b.2.total_cmp(&a.2));
    let covering = |variant: u32, magnitudes: &[f64]| {
        let covers = |other: &&(u32, Vec<f64>, f64)| {
            (!gridded || other.0 == variant) && other.1.iter().zip(magnitudes).all(|(a, b)| a >= b)
        };
        by_end.iter().filter(covers).map(|other| (other.1.iter().product::<f64>(), other.2)).collect::<Vec<_>>()
    };
    let end_for = |variant: u32, magnitudes: &[f64]| {
        let covering = covering(variant, magnitudes);
        // On a grid, a missing curve ends where the next larger one does.
        let chosen = if gridded { covering.iter().min_by(|a, b| a.0.total_cmp(&b.0)) } else { covering.first() };
        chosen.map(|other| other.1)
    };
    if !gridded {
        tracks.iter_mut().for_each(|track| track.end = end_for(track.variant, &track.magnitudes).unwrap_or(track.end));
    }

    let variants = tracks.last().map_or(0, |track| track.variant + 1);
    if lines
        .iter()
        .try_fold(variants as usize, |knots, lines| knots.checked_mul(lines.len()))
        .is_none_or(|knots| knots > MOST_COMPLETED_KNOTS)
    {
        return;
    }
    let outer = &lines[..lines.len() - 1];
    let combinations = outer.iter().fold(vec![Vec::new()], |so_far: Vec<Vec<f64>>, lines| {
        so_far.iter().flat_map(|start| lines.iter().map(move |&line| [start.as_slice(), &[line]].concat())).collect()
    });
    let possible = |magnitudes: &&Vec<f64>| workload.broken_rule(&[magnitudes.as_slice(), &[1.0]].concat()).is_none();
    let mut measured = std::mem::take(tracks).into_iter().peekable();
    for variant in 0..variants {
        for magnitudes in &combinations {
            let own = measured.next_if(|track| track.variant == variant && track.magnitudes == *magnitudes);
            let end = || Some(magnitudes).filter(possible).and_then(|magnitudes| end_for(variant, magnitudes));
            tracks.extend(
                own.or_else(|| Some(Track { variant, magnitudes: magnitudes.clone(), rows: 0..0, end: end()? })),
            );
        }
    }
}
