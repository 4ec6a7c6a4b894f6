//! The options that several jobs share. The command's flags and Python's keywords both come from these declarations.

use crate::error::Error;
use crate::step::with_deployment;
use clap::{Args, Command};
use kernelcast_features::names::column_name;
use kernelcast_features::ops::user_formula::UserFormula;
use kernelcast_sweep::{TableLayout, Unit, read_device_file};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use std::num::NonZeroU32;
use std::path::PathBuf;

#[derive(Args, Default, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "For tables of another layout")]
pub struct TableOptions {
    /// Give a column the name that an op knows, before all else; may be repeated
    #[arg(long, value_name = "OLD=NEW", value_parser = names)]
    rename: Vec<(String, String)>,
    /// The column that was measured, or one for each kernel [default: latency]
    #[arg(long, value_name = "A,B")]
    #[serde(deserialize_with = "one_or_many")]
    target: Vec<String>,
    /// Its unit: s, ms, us or ns, or with --bytes or --flops a rate such as GB/s [default: the table's, else ms]
    #[arg(long)]
    #[serde(deserialize_with = "unit")]
    unit: Option<Unit>,
    /// The columns that make a configuration [default: all but results and bookkeeping]
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// Columns to leave out of the configuration
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Give every row a column that the table lacks; may be repeated
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
    /// The GPU that ran every row
    #[arg(long, value_name = "NAME")]
    pub device: Option<String>,
    /// The op that every row timed
    #[arg(long, value_name = "NAME")]
    pub op: Option<String>,
    /// The kernel's FLOPs, as arithmetic over its columns, such as 2*m*n*k; may be repeated
    #[arg(long, value_name = "EXPR")]
    #[serde(deserialize_with = "one_or_many")]
    flops: Vec<String>,
    /// The bytes that it reads and writes, likewise
    #[arg(long, value_name = "EXPR")]
    #[serde(deserialize_with = "one_or_many")]
    bytes: Vec<String>,
    /// Label the models, and pool the tables of one kernel even where they disagree
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// A GPU's data sheet, as JSON; may be repeated
    #[arg(long = "device-file", value_name = "FILE")]
    pub device_files: Vec<PathBuf>,
    /// Fail on a bad row, where it would be left out
    #[arg(long)]
    strict: bool,
}

#[derive(Args)]
#[command(next_help_heading = "For engine steps")]
pub struct DeploymentOptions {
    /// The model's Hugging Face config.json, or its folder
    #[arg(long)]
    pub config: Option<PathBuf>,
    /// Tensor parallelism: the GPUs that share a layer's heads [default: 1]
    #[arg(long, value_name = "N")]
    tp: Option<NonZeroU32>,
    /// Expert parallelism: the groups that the experts are split into [default: 1]
    #[arg(long, value_name = "N")]
    ep: Option<NonZeroU32>,
    /// Pipeline parallelism: the stages that the layers are split into [default: 1]
    #[arg(long, value_name = "N")]
    pp: Option<NonZeroU32>,
    /// Whose kernels to take [default: the framework that has models of the most of them]
    #[arg(long, value_name = "NAME")]
    framework: Option<String>,
    /// The dtype of the weights [default: the config's]
    #[arg(long, value_name = "DTYPE")]
    weight_dtype: Option<String>,
    /// That of the routed experts' weights [default: the config's]
    #[arg(long, value_name = "DTYPE")]
    expert_dtype: Option<String>,
    /// That of the KV cache [default: the config's]
    #[arg(long, value_name = "DTYPE")]
    kv_cache_dtype: Option<String>,
}

impl TableOptions {
    pub fn layout(&self) -> Result<TableLayout, Error> {
        Ok(TableLayout {
            rename: self.rename.clone(),
            targets: self.target.clone(),
            set: self.set.clone(),
            unit: self.unit,
            columns: self.columns.clone(),
            ignore: self.ignore.clone(),
            device: self.device.clone(),
            op: self.op.clone(),
            source: self.source.clone(),
            strict: self.strict,
            formula: UserFormula::parse(&self.flops, &self.bytes)?,
            sheets: self.device_files.iter().map(|path| read_device_file(path)).collect::<Result<_, _>>()?,
            ..TableLayout::default()
        })
    }
}

impl DeploymentOptions {
    pub fn layout(&self, options: &TableOptions) -> Result<TableLayout, Error> {
        Ok(with_deployment(options.layout()?, &self.settings()))
    }

    /// Those that were given, under the names of their columns.
    pub fn settings(&self) -> Vec<(String, String)> {
        let all = [
            ("config", self.config.as_ref().map(|path| path.display().to_string())),
            ("tp", self.tp.map(|count| count.to_string())),
            ("ep", self.ep.map(|count| count.to_string())),
            ("pp", self.pp.map(|count| count.to_string())),
            ("framework", self.framework.clone()),
            ("weight_dtype", self.weight_dtype.clone()),
            ("expert_dtype", self.expert_dtype.clone()),
            ("kv_cache_dtype", self.kv_cache_dtype.clone()),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}

/// The keywords of a set of options.
pub fn keywords<Declared: Args>() -> Vec<String> {
    Declared::augment_args(Command::new("")).get_arguments().map(|option| option.get_id().to_string()).collect()
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (column, value) = text.split_once('=').ok_or("expected COLUMN=VALUE")?;
    Ok((column_name(column), value.trim().to_owned()))
}

pub fn names(text: &str) -> Result<(String, String), &'static str> {
    pair(text).ok().filter(|(old, new)| !old.is_empty() && !new.is_empty()).ok_or("expected OLD=NEW")
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(one) => Ok(vec![one]),
        many => Vec::deserialize(many).map_err(D::Error::custom),
    }
}

fn unit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Unit>, D::Error> {
    let text = String::deserialize(deserializer)?;
    text.parse().map(Some).map_err(|why| D::Error::custom(format!("unit is `{text}`, {why}")))
}
