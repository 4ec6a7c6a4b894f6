//! A checkpoint's quantisation, as ordered rules from a module's path to its scheme.

use super::fields::Fields;
use super::patterns::Patterns;
use super::scheme::{FP8, MXFP4, MXFP4_MXFP8, Scheme};
use serde_json::Value;

/// Quantisers have these names for the modules that they leave alone.
const EXCEPTIONS: [&str; 4] = ["ignore", "ignored_layers", "exclude_modules", "modules_to_not_convert"];

/// What a matrix is for, which decides the rules that reach it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Dense,
    RoutedExpert,
    /// Quantisers leave it alone unless they name it, as they do a router or the output head.
    Sensitive,
}

#[derive(Clone, Debug)]
enum Scope {
    Named(Patterns),
    RoutedExperts,
    AllButSensitive,
}

/// The first rule whose scope has a module decides its scheme.
#[derive(Clone, Debug, Default)]
pub struct Rules(Vec<(Scope, Scheme)>);

/// Each error says what cannot be read. It matters only if no option replaces that part.
#[derive(Clone, Debug)]
pub struct Quantisation {
    pub file: String,
    pub weights: Result<Rules, String>,
    pub cache: Result<Option<Scheme>, String>,
}

impl Quantisation {
    /// `model` is the LLM's part of the config, and `beside` the `hf_quant_config.json`.
    pub fn read(config: &Fields, model: &Fields, beside: Option<&Fields>) -> Self {
        let places = ["quantization_config", "compression_config"].map(|key| [&config.json[key], &model.json[key]]);
        let in_config = places.into_iter().flatten().find(|stated| !stated.is_null()).unwrap_or(&Value::Null);
        let stated = beside.map_or(in_config, |file| &file.json);
        let stated = stated.get("quantization").unwrap_or(stated);
        Self {
            file: beside.unwrap_or(config).file.clone(),
            weights: Rules::read(stated, in_config, model),
            cache: cache_scheme(stated),
        }
    }
}

impl Rules {
    /// `paths` are the names that checkpoints have for one module.
    pub fn scheme(&self, paths: &[String], role: Role) -> Scheme {
        let applies = |scope: &Scope| match scope {
            Scope::Named(patterns) => paths.iter().any(|path| patterns.matches(path)),
            Scope::RoutedExperts => role == Role::RoutedExpert,
            Scope::AllButSensitive => role != Role::Sensitive,
        };
        self.0.iter().find(|(scope, _)| applies(scope)).map_or(Scheme::UNQUANTISED, |(_, scheme)| *scheme)
    }

    pub fn quantises_nothing(&self) -> bool {
        self.0.iter().all(|(_, scheme)| *scheme == Scheme::UNQUANTISED)
    }

    /// One scheme for all that a quantiser would take.
    pub fn uniform(scheme: Scheme) -> Self {
        Self(vec![(Scope::AllButSensitive, scheme)])
    }

    fn read(stated: &Value, in_config: &Value, model: &Fields) -> Result<Self, String> {
        let mut rules = Self::default();
        let (algorithm, method) = (stated["quant_algo"].as_str(), stated["quant_method"].as_str());
        if algorithm == Some("MIXED_PRECISION") {
            let layers = stated["quantized_layers"].as_object().ok_or("MIXED_PRECISION without quantized_layers")?;
            for (name, layer) in layers {
                let scheme = layer["quant_algo"].as_str().and_then(Scheme::of_algorithm);
                rules.add_named(name, scheme.ok_or_else(|| described("quant_algo", &layer["quant_algo"]))?)?;
            }
            // The other modules stay as they were in the checkpoint that this one was made from.
            rules.0.extend(Scheme::of_method(in_config).map(|scheme| (Scope::AllButSensitive, scheme)));
            return Ok(rules);
        }
        for name in EXCEPTIONS.iter().flat_map(|key| names(&stated[key])) {
            rules.add_named(name, Scheme::UNQUANTISED)?;
        }
        // GPTQModel's `dynamic` marks exceptions with `-:`, and other schemes with `+:`.
        for pattern in stated["dynamic"].as_object().into_iter().flat_map(|patterns| patterns.keys()) {
            let exception = pattern.strip_prefix("-:").ok_or_else(|| described("dynamic", &stated["dynamic"]))?;
            rules.add_named(&format!("re:{exception}"), Scheme::UNQUANTISED)?;
        }
        if method == Some("mxfp4") || (algorithm.is_none() && model.json["expert_dtype"] == "fp4") {
            let dtype = if method == Some("mxfp4") { MXFP4 } else { MXFP4_MXFP8 };
            rules.0.extend(Scheme::named(dtype).map(|scheme| (Scope::RoutedExperts, scheme)));
        }
        let scheme = match (algorithm, stated["config_groups"].as_object()) {
            (Some(algorithm), _) => {
                Scheme::of_algorithm(algorithm).ok_or_else(|| described("quant_algo", &stated["quant_algo"]))?
            }
            (None, Some(groups)) => return rules.with_groups(groups.values()),
            // Model Optimizer writes a null for a checkpoint that quantises only its cache.
            _ if stated.is_null() || method == Some("mxfp4") || stated.get("quant_algo").is_some() => return Ok(rules),
            _ if method == Some("compressed-tensors") && !stated["kv_cache_scheme"].is_null() => return Ok(rules),
            _ => Scheme::of_method(stated).ok_or_else(|| described("quantization_config", stated))?,
        };
        if stated["lm_head"] == true {
            rules.add_named("lm_head", scheme)?;
        }
        rules.0.push((Scope::AllButSensitive, scheme));
        Ok(rules)
    }

    /// A group that names modules comes before one that takes a whole class of them.
    fn with_groups<'a>(mut self, groups: impl Iterator<Item = &'a Value>) -> Result<Self, String> {
        let mut of_all_linears = None;
        for group in groups {
            let scheme = Scheme::of_group(group).ok_or_else(|| described("the group of weights", &group["weights"]))?;
            if group["targets"].is_null() {
                of_all_linears = Some(scheme);
            }
            for target in names(&group["targets"]) {
                match target {
                    "Linear" => of_all_linears = Some(scheme),
                    _ => self.add_named(target, scheme)?,
                }
            }
        }
        self.0.extend(of_all_linears.map(|scheme| (Scope::AllButSensitive, scheme)));
        Ok(self)
    }

    fn add_named(&mut self, pattern: &str, scheme: Scheme) -> Result<(), String> {
        for (scope, known) in &mut self.0 {
            if let (Scope::Named(patterns), true) = (scope, *known == scheme) {
                return patterns.add(pattern);
            }
        }
        let mut patterns = Patterns::default();
        patterns.add(pattern)?;
        self.0.push((Scope::Named(patterns), scheme));
        Ok(())
    }
}

fn cache_scheme(stated: &Value) -> Result<Option<Scheme>, String> {
    let key = if stated["kv_cache_quant_algo"].is_null() { "kv_cache_scheme" } else { "kv_cache_quant_algo" };
    let dtype = match &stated[key] {
        Value::Null => return Ok(None),
        Value::String(name) if name.eq_ignore_ascii_case("none") => return Ok(None),
        Value::String(name) => name,
        scheme if scheme["num_bits"] == 8 => FP8,
        scheme if scheme["num_bits"] == 4 => "nvfp4",
        _ => "",
    };
    Scheme::named(dtype).map(Some).ok_or_else(|| described(key, &stated[key]))
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn described(name: &str, value: &Value) -> String {
    let start: String = value.to_string().chars().take(160).collect();
    format!("{name} {start}")
}
