//! Which combinations of categories a model knows, and what it knows of each. Each is a variant.

use crate::decision_tree::DecisionTree;
use crate::metadata::Metadata;
use kernelcast_features::{FailedCheck, ensure};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Domain {
    /// Each variant's code in each category.
    pub variants: Vec<Vec<u16>>,
    /// For each variant, a bit for each regime that its rows reached.
    pub regimes: Vec<u8>,
    /// For each variant, whose rows its answers rest on.
    pub support: Vec<Support>,
    /// Gives the codes of the kernels that the sweep ran.
    pub kernels: DecisionTree,
    /// Gives label 1 where the sweep's latencies were exactly zero.
    pub no_cost: DecisionTree,
    /// A size that a query leaves out is filled in from the rows that match the query, if there are this many.
    pub min_rows_to_fill_in: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Support {
    Own,
    OwnAndDonors,
    Donors,
}

impl Domain {
    /// The variants that agree with these codes in the most categories.
    pub fn closest_variants(&self, codes: &[Option<u16>]) -> Vec<usize> {
        let (mut closest, mut best) = (Vec::new(), 0);
        for (index, variant) in self.variants.iter().enumerate() {
            let agreeing = variant.iter().zip(codes).filter(|(code, asked)| Some(**code) == **asked).count();
            if agreeing > best {
                closest.clear();
                best = agreeing;
            }
            if agreeing == best {
                closest.push(index);
            }
        }
        closest
    }

    pub(crate) fn validate(&self, metadata: &Metadata) -> Result<(), FailedCheck> {
        let (sizes, categories) = (metadata.sizes.len(), &metadata.categories);
        ensure(!self.variants.is_empty(), "there is a variant")?;
        for codes in &self.variants {
            let known = codes.iter().zip(categories).all(|(&code, seen)| usize::from(code) < seen.values.len());
            ensure(codes.len() == categories.len() && known, "a variant has a known value in each category")?;
        }
        ensure(self.regimes.len() == self.variants.len(), "each variant has its regimes")?;
        ensure(self.support.len() == self.variants.len(), "each variant has its support")?;
        self.kernels.validate(sizes, categories.len())?;
        self.no_cost.validate(sizes, categories.len())
    }
}
