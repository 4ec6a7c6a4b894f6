//! The dtypes that a deployment runs in: the checkpoint's, unless options replace them.

use super::quant::{Quantisation, Role, Rules};
use super::scheme::{MXFP4, MXFP4_MXFP8, Scheme};
use crate::engines::Engine;
use crate::error::{DeploymentError, Result};
use crate::options::Options;
use kernelcast_features::dtype;
use kernelcast_features::names::listed;
use std::borrow::Cow;

#[derive(Default)]
pub struct Precision<'a> {
    weights: Cow<'a, Rules>,
    experts: Option<Scheme>,
    /// `None` if neither the checkpoint nor an option says.
    pub cache: Option<Scheme>,
}

impl<'a> Precision<'a> {
    pub fn new(stated: &'a Quantisation, options: &Options) -> Result<Self> {
        let unreadable = |scheme: &String, option| DeploymentError::UnknownQuantisation {
            file: stated.file.clone(),
            scheme: scheme.clone(),
            option,
        };
        let given_weights = given("weight_dtype", &options.weight_dtype)?;
        let weights = match given_weights {
            Some(scheme) => Cow::Owned(Rules::uniform(scheme)),
            None => Cow::Borrowed(stated.weights.as_ref().map_err(|scheme| unreadable(scheme, "weight_dtype"))?),
        };
        let cache = match given("kv_cache_dtype", &options.kv_cache_dtype)? {
            None => *stated.cache.as_ref().map_err(|scheme| unreadable(scheme, "kv_cache_dtype"))?,
            given => given,
        };
        Ok(Self { weights, experts: given("expert_dtype", &options.expert_dtype)?.or(given_weights), cache })
    }

    /// `paths` are the names that checkpoints have for one module.
    pub fn scheme(&self, paths: &[String], role: Role, engine: &Engine) -> Scheme {
        if let (Role::RoutedExpert, Some(given)) = (role, self.experts) {
            return given;
        }
        let stated = self.weights.scheme(paths, role);
        let dtype = match stated.dtype {
            MXFP4 if engine.has_fp4_units && engine.quantises_inputs_of_mxfp4 => MXFP4_MXFP8,
            MXFP4_MXFP8 if !engine.has_fp4_units => MXFP4,
            dtype => dtype,
        };
        Scheme { dtype, ..stated }
    }
}

fn given(option: &'static str, value: &Option<String>) -> Result<Option<Scheme>> {
    let Some(value) = value else { return Ok(None) };
    Scheme::named(value).map(Some).ok_or_else(|| {
        let names = dtype::known().filter(|(_, bytes)| *bytes <= 2.0).map(|(name, _)| name);
        DeploymentError::bad_option(option, value, format!("one of {}", listed(names)))
    })
}
