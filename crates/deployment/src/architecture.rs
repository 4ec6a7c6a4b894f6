//! The dimensions of a transformer, and the counts that follow from them.

/// MLA caches a latent and a rotary key for each token. The kernels' sweeps all have these dimensions.
pub(crate) const LATENT: u64 = 512;
pub(crate) const ROTARY: u64 = 64;
/// The elements of one head's key without its rotary part, and of its value.
pub(crate) const MLA_HEAD: u64 = 128;
/// An fp8 key of sparse attention's indexer, and its scale.
const INDEXER_KEY_BYTES: f64 = 132.0;

#[derive(Clone, Debug)]
pub(crate) struct Architecture {
    pub hidden: u64,
    pub vocabulary: u64,
    /// Whether the output head is the embedding's matrix.
    pub tied: bool,
    /// Each kind, with the number of layers that have it.
    pub attention: Vec<(u64, Attention)>,
    pub feed_forward: Vec<(u64, FeedForward)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Attention {
    Grouped(Grouped),
    Latent(Latent),
}

/// Grouped-query attention (GQA).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grouped {
    pub heads: u64,
    pub kv_heads: u64,
    pub head_dim: u64,
    pub window: Option<u64>,
    /// Whether queries and keys are normalised.
    pub qk_norm: bool,
}

/// Multi-head latent attention (MLA).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Latent {
    pub heads: u64,
    pub query_rank: u64,
    /// Of sparse attention (DSA).
    pub indexer_heads: Option<u64>,
}

/// Both kinds are gated, and so have three matrices.
#[derive(Clone, Copy, Debug)]
pub(crate) enum FeedForward {
    Dense { inner: u64 },
    Experts(Experts),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Experts {
    pub count: u64,
    pub top_k: u64,
    pub inner: u64,
    /// Of the experts that every token passes, together. 0 if there are none.
    pub shared_inner: u64,
}

impl Attention {
    pub fn heads(&self) -> u64 {
        match self {
            Self::Grouped(own) => own.heads,
            Self::Latent(own) => own.heads,
        }
    }

    /// The weights on each of `tp` GPUs.
    pub fn weights(&self, hidden: u64, tp: u64) -> f64 {
        let (hidden, heads) = (hidden as f64, (self.heads() / tp) as f64);
        match self {
            Self::Grouped(own) => 2.0 * hidden * own.head_dim as f64 * (heads + own.kv_heads_on(tp) as f64),
            Self::Latent(own) => {
                let [latent, rotary, head, rank] = [LATENT, ROTARY, MLA_HEAD, own.query_rank].map(|size| size as f64);
                let indexer =
                    own.indexer_heads.map_or(0.0, |own| head * rank * own as f64 + hidden * (head + own as f64));
                let of_head = rank * (head + rotary) + latent * 2.0 * head + head * hidden;
                hidden * (rank + latent + rotary) + heads * of_head + indexer
            }
        }
    }

    /// What one token adds to the cache on each of `tp` GPUs.
    pub fn cache_bytes(&self, element_bytes: f64, tp: u64) -> f64 {
        match self {
            Self::Grouped(own) => 2.0 * (own.kv_heads_on(tp) * own.head_dim) as f64 * element_bytes,
            Self::Latent(own) => {
                (LATENT + ROTARY) as f64 * element_bytes + own.indexer_heads.map_or(0.0, |_| INDEXER_KEY_BYTES)
            }
        }
    }

    /// The most tokens that a query sees.
    pub fn window(&self) -> f64 {
        match self {
            Self::Grouped(Grouped { window: Some(window), .. }) => *window as f64,
            _ => f64::INFINITY,
        }
    }
}

impl Grouped {
    /// Where there are more GPUs than key heads, each has a copy of one.
    pub fn kv_heads_on(&self, tp: u64) -> u64 {
        self.kv_heads.div_ceil(tp)
    }
}

impl Architecture {
    pub fn layers(&self) -> u64 {
        self.attention.iter().map(|(layers, _)| layers).sum()
    }

    pub fn experts(&self) -> Option<Experts> {
        self.feed_forward.iter().find_map(|(_, own)| match own {
            FeedForward::Experts(experts) => Some(*experts),
            FeedForward::Dense { .. } => None,
        })
    }

    /// The weights of the embedding and the output head.
    pub fn vocabulary_weights(&self) -> f64 {
        (self.vocabulary * self.hidden) as f64 * if self.tied { 1.0 } else { 2.0 }
    }

    pub fn attention_weights(&self, tp: u64) -> f64 {
        self.attention.iter().map(|(layers, own)| *layers as f64 * own.weights(self.hidden, tp)).sum()
    }

    /// The weights of the feed-forward blocks that every token passes, and those of the routed experts.
    pub fn feed_forward_weights(&self) -> [f64; 2] {
        let (mut dense, mut routed) = (0.0, 0.0);
        for (layers, block) in &self.feed_forward {
            let rows = (layers * self.hidden) as f64;
            match block {
                FeedForward::Dense { inner } => dense += rows * (3 * inner) as f64,
                FeedForward::Experts(own) => {
                    dense += rows * (3 * own.shared_inner + own.count) as f64;
                    routed += rows * (3 * own.inner * own.count) as f64;
                }
            }
        }
        [dense, routed]
    }
}
