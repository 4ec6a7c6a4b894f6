//! Gradient boosting of oblivious trees, from histograms.
//!
//! Each tree draws its own thresholds, anywhere in the gaps between the training values. Across a
//! gap the forest then moves in many small steps, where midpoints would make one large jump.

use crate::error::TrainError;
use kernelcast_features::Random;
use kernelcast_predictor::parts::{DEPTH, Forest, GROVE, Grove, LEAVES, TREE_COLUMNS, bin};
use linfa::DatasetBase;
use linfa::traits::Fit;
use ndarray::{Array1, Array2};

const THRESHOLDS: usize = 8;
/// More than the thresholds, and a power of two so that indexing needs no check.
const BUCKETS: usize = 16;
/// A tree picks its questions on this many rows at most, and fits its leaves on all.
const MOST_SEARCHED_ROWS: usize = 12_000;
const COLUMN_SHARE: f64 = 0.5;
/// Rows of zero residual that every leaf is taken to hold.
const SHRINKAGE: f32 = 3.0;

pub(crate) struct Boosting {
    /// Of 32 trees each.
    pub groves: usize,
    pub learning_rate: f32,
}

struct Column {
    bins: Vec<i8>,
    /// The bins that occur, ascending.
    used: Vec<i8>,
}

/// A column's thresholds for one tree, and the bucket between them that each searched row falls in.
struct Candidate {
    column: usize,
    thresholds: Vec<i8>,
    buckets: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    sum: f32,
    count: f32,
}

impl Fit<Array2<f32>, Array1<f32>, TrainError> for Boosting {
    type Object = Forest;

    /// The records run from 0 to 1.
    fn fit(&self, dataset: &DatasetBase<Array2<f32>, Array1<f32>>) -> Result<Forest, TrainError> {
        let columns: Vec<Column> =
            dataset.records.columns().into_iter().take(TREE_COLUMNS).map(|values| Column::new(values.iter())).collect();
        if columns.iter().all(|column| column.used.len() < 2) {
            return Ok(Forest::default());
        }
        let mut residuals = dataset.targets.to_vec();
        let mut random = Random::new(3);
        let (mut groves, mut leaves) = (vec![Grove::default(); self.groves], Vec::new());
        for tree in 0..self.groves * GROVE {
            // Huber's loss, with its knee following the residuals down.
            let knee = 1.5 * residuals.iter().map(|residual| residual.abs()).sum::<f32>() / residuals.len() as f32;
            let pulls: Vec<f32> = residuals.iter().map(|residual| residual.clamp(-knee, knee)).collect();
            let questions = choose_questions(&columns, &pulls, &mut random);

            let mut reached = vec![0u8; pulls.len()];
            for (depth, &(column, threshold)) in questions.iter().enumerate() {
                reached
                    .iter_mut()
                    .zip(&columns[column].bins)
                    .for_each(|(leaf, &bin)| *leaf = *leaf * 2 + u8::from(bin > threshold));
                groves[tree / GROVE].columns[depth][tree % GROVE] = column as u8;
                groves[tree / GROVE].thresholds[depth][tree % GROVE] = threshold;
            }
            let mut tallies = [Tally::default(); LEAVES];
            reached.iter().zip(&pulls).for_each(|(&leaf, &pull)| tallies[usize::from(leaf)].add(pull, 1.0));
            let values = tallies.map(|tally| self.learning_rate * tally.sum / (tally.count + SHRINKAGE));
            residuals.iter_mut().zip(&reached).for_each(|(residual, &leaf)| *residual -= values[usize::from(leaf)]);
            leaves.extend(values);
        }
        let log_per_unit = leaves.iter().fold(1e-9f32, |largest, leaf| largest.max(leaf.abs())) / 8000.0;
        Ok(Forest {
            groves,
            leaves: leaves.iter().map(|leaf| (leaf / log_per_unit).round() as i16).collect(),
            log_per_unit,
        })
    }
}

fn choose_questions(columns: &[Column], pulls: &[f32], random: &mut Random) -> [(usize, i8); DEPTH] {
    let stride = pulls.len().div_ceil(MOST_SEARCHED_ROWS).max(2) as f64
        * if pulls.len() > MOST_SEARCHED_ROWS { 1.0 } else { 0.65 };
    let rows: Vec<usize> = (0..(pulls.len() as f64 / stride).ceil() as usize)
        .map(|step| (((step as f64 + random.unit()) * stride) as usize).min(pulls.len() - 1))
        .collect();
    let pulls: Vec<f32> = rows.iter().map(|&row| pulls[row]).collect();
    let mut varying: Vec<usize> = (0..columns.len()).filter(|&column| columns[column].used.len() > 1).collect();
    random.shuffle(&mut varying);
    varying.truncate(((varying.len() as f64 * COLUMN_SHARE).ceil() as usize).max(3));
    let candidates: Vec<Candidate> =
        varying.into_iter().map(|column| columns[column].candidate(column, &rows, random)).collect();

    let mut reached = vec![0u8; rows.len()];
    std::array::from_fn(|depth| {
        let splits = candidates.iter().map(|candidate| (candidate.best_split(&reached, &pulls, 1 << depth), candidate));
        let ((_, cut), best) = splits.max_by(|a, b| a.0.0.total_cmp(&b.0.0)).unwrap_or(((0.0, 0), &candidates[0]));
        reached
            .iter_mut()
            .zip(&best.buckets)
            .for_each(|(leaf, &bucket)| *leaf = *leaf * 2 + u8::from(usize::from(bucket) > cut));
        (best.column, best.thresholds[cut])
    })
}

impl Column {
    fn new<'a>(values: impl Iterator<Item = &'a f32>) -> Self {
        let bins: Vec<i8> = values.map(|&value| bin(value)).collect();
        let mut occurs = [false; 256];
        bins.iter().for_each(|&bin| occurs[usize::from(bin as u8)] = true);
        Self { bins, used: (i8::MIN..=i8::MAX).filter(|&bin| occurs[usize::from(bin as u8)]).collect() }
    }

    fn candidate(&self, column: usize, rows: &[usize], random: &mut Random) -> Candidate {
        let threshold = |gap: usize, random: &mut Random| {
            let (low, high) = (i32::from(self.used[gap]), i32::from(self.used[gap + 1]));
            // Keeps off the bins beside a training value, which a query one token away can reach.
            let margin = i32::from(high - low > 2);
            (low + margin + random.below((high - low - 2 * margin) as usize) as i32) as i8
        };
        let gaps = random.sample(self.used.len() - 1, THRESHOLDS);
        let thresholds: Vec<i8> = gaps.into_iter().map(|gap| threshold(gap, random)).collect();
        let bucket: [u8; 256] =
            std::array::from_fn(|bin| thresholds.partition_point(|&threshold| threshold < bin as i8) as u8);
        Candidate {
            column,
            thresholds,
            buckets: rows.iter().map(|&row| bucket[usize::from(self.bins[row] as u8)]).collect(),
        }
    }
}

impl Candidate {
    /// The best threshold's score and index, when the rows lie in these leaves.
    fn best_split(&self, reached: &[u8], pulls: &[f32], leaves: usize) -> (f32, usize) {
        let mut histogram = [[Tally::default(); BUCKETS]; LEAVES / 2];
        for ((&leaf, &bucket), &pull) in reached.iter().zip(&self.buckets).zip(pulls) {
            histogram[usize::from(leaf) % (LEAVES / 2)][usize::from(bucket) % BUCKETS].add(pull, 1.0);
        }
        let mut scores = [0f32; BUCKETS];
        for buckets in histogram[..leaves].iter().map(|buckets| &buckets[..=self.thresholds.len()]) {
            let (mut left, mut right) = (Tally::default(), Tally::default());
            buckets.iter().for_each(|bucket| right.add(bucket.sum, bucket.count));
            for (score, bucket) in scores.iter_mut().zip(buckets) {
                left.add(bucket.sum, bucket.count);
                right.add(-bucket.sum, -bucket.count);
                *score += left.score() + right.score();
            }
        }
        scores.into_iter().zip(0..self.thresholds.len()).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
    }
}

impl Tally {
    fn add(&mut self, sum: f32, count: f32) {
        self.sum += sum;
        self.count += count;
    }

    fn score(self) -> f32 {
        self.sum * self.sum / (self.count + SHRINKAGE)
    }
}

#[test]
fn learns_a_step_and_an_interaction_despite_wild_rows() {
    use kernelcast_predictor::parts::vector::Vectors;
    let mut random = Random::new(9);
    let records = Array2::from_shape_fn((2000, 3), |_| random.below(9) as f32 / 8.0);
    let truth = |x: &[f32]| 0.3 * f32::from(u8::from(x[0] > 0.5)) + 0.2 * x[1] * x[2];
    let targets =
        Array1::from_shape_fn(2000, |row| truth(&records.row(row).to_vec()) + if row % 100 == 0 { 2.3 } else { 0.0 });
    let forest = Boosting { groves: 4, learning_rate: 0.2 }.fit(&DatasetBase::new(records.clone(), targets)).unwrap();
    let error = |row: Vec<f32>| {
        let bins = std::array::from_fn(|column| row.get(column).map_or(0, |&value| bin(value)));
        (forest.log_correction(&bins, Vectors::Portable) - truth(&row)).abs()
    };
    // The wild rows alone would shift a squared loss by 0.023.
    assert!(records.rows().into_iter().map(|row| error(row.to_vec())).sum::<f32>() / 2000.0 < 0.008);
}
