//! An LLM as an ordered list of layers, each a list of blocks.

use crate::builder::Builder;
use crate::config::fields::Fields;
use crate::error::Result;
use std::fmt::Debug;
use std::panic::RefUnwindSafe;

/// A part of a layer, such as its attention or its experts.
pub trait Block: Debug + Send + Sync + RefUnwindSafe + 'static {
    /// Adds what one GPU runs and holds for it.
    fn lower(&self, builder: &mut Builder) -> Result<()>;
}

#[derive(Debug, Default)]
pub struct Layer {
    /// Each with its module's name in checkpoints, by which quantisation picks its matrices.
    pub blocks: Vec<(&'static str, Box<dyn Block>)>,
}

#[derive(Debug)]
pub struct ModelSpec {
    pub hidden: u64,
    pub vocabulary: u64,
    /// Whether the output head is the embedding's matrix.
    pub is_tied: bool,
    pub layers: Vec<Layer>,
    /// The layer that drafts tokens, unless it is like the last.
    pub draft: Option<Layer>,
}

impl Layer {
    pub fn new(module: &'static str, block: impl Block) -> Self {
        Self::default().then(module, block)
    }

    pub fn then(mut self, module: &'static str, block: impl Block) -> Self {
        self.blocks.push((module, Box::new(block)));
        self
    }
}

impl ModelSpec {
    /// Reads the fields that all architectures share. `layer` makes the layer of each number, from 0.
    pub fn read(fields: &Fields, layer: impl Fn(u64) -> Result<Layer>) -> Result<Self> {
        Self::with_layers(fields, (0..fields.layer_count()?).map(layer).collect::<Result<_>>()?)
    }

    pub fn with_layers(fields: &Fields, layers: Vec<Layer>) -> Result<Self> {
        Ok(Self {
            hidden: fields.size("hidden_size")?,
            vocabulary: fields.size("vocab_size")?,
            is_tied: fields.flag_or("tie_word_embeddings", false)?,
            layers,
            draft: None,
        })
    }
}
