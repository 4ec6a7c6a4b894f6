//! The lists by which a checkpoint picks modules: names, globs, and regular expressions after `re:`.

use regex_lite::Regex;
use std::collections::HashSet;

/// What checkpoints put before `layers.N`. Paths here have none of them.
const ROOTS: [&str; 6] =
    ["model.language_model.", "language_model.model.", "language_model.", "model.", "backbone.", "transformer."];

#[derive(Clone, Debug, Default)]
pub struct Patterns {
    /// A checkpoint may name tens of thousands.
    names: HashSet<String>,
    globs: Vec<glob::Pattern>,
    expressions: Vec<Regex>,
}

impl Patterns {
    /// The error is why the pattern cannot be read.
    pub fn add(&mut self, pattern: &str) -> Result<(), String> {
        let unreadable = |cause: &dyn std::fmt::Display| format!("the pattern `{pattern}`: {cause}");
        if let Some(expression) = pattern.strip_prefix("re:") {
            // Python's `re.match` starts at the beginning.
            self.expressions.push(Regex::new(&format!("^(?:{expression})")).map_err(|error| unreadable(&error))?);
            return Ok(());
        }
        let name = ROOTS.iter().find_map(|root| pattern.strip_prefix(root)).unwrap_or(pattern).trim_matches('.');
        if name.contains(['*', '?', '[']) {
            // A module's pattern holds for those inside it too, and paths get a last dot to match this one.
            let with_inner_modules = if name.ends_with('*') { name.to_owned() } else { format!("{name}.*") };
            self.globs.push(glob::Pattern::new(&with_inner_modules).map_err(|error| unreadable(&error))?);
        } else {
            self.names.insert(name.to_owned());
        }
        Ok(())
    }

    /// `path` is a module's, such as `layers.3.self_attn.q_proj`.
    pub fn matches(&self, path: &str) -> bool {
        let dotted = [format!("{path}."), format!("model.{path}.")];
        if self.globs.iter().any(|glob| dotted.iter().any(|path| glob.matches(path))) || self.names_a_part_of(path) {
            return true;
        }
        let matches_whole = |whole: String| self.expressions.iter().any(|expression| expression.is_match(&whole));
        !self.expressions.is_empty() && [""].iter().chain(&ROOTS).any(|root| matches_whole(format!("{root}{path}")))
    }

    /// A name picks whole parts of a path, so that `gate` is the router and not `gate_proj`.
    fn names_a_part_of(&self, path: &str) -> bool {
        let dots = || path.match_indices('.').map(|(dot, _)| dot);
        for start in [0].into_iter().chain(dots().map(|dot| dot + 1)) {
            for end in dots().chain([path.len()]).filter(|&end| end > start) {
                if self.names.contains(&path[start..end]) {
                    return true;
                }
            }
        }
        false
    }
}

#[test]
fn a_pattern_picks_what_the_engines_pick() {
    let path = "layers.12.mlp.gate_proj";
    for (pattern, picks) in [
        ("gate_proj", true),
        ("gate", false),
        ("model.layers.12.mlp", true),
        ("model.layers.1", false),
        ("model.layers.12.", true),
        ("*.layers.*.mlp*", true),
        ("mtp.layers.12.mlp", false),
        ("model.language_model.layers.12.*", true),
        ("model.layers.1.*", false),
        ("model.layers.*.mlp", true),
        ("model.layers.*.mlp.gate", false),
        (r"re:.*mlp\.(gate|up)_proj$", true),
        (r"re:.*mlp\.gate$", false),
        (r"re:model\.layers\.1\d", true),
        ("re:mlp", false),
    ] {
        let mut patterns = Patterns::default();
        patterns.add(pattern).unwrap();
        assert_eq!(patterns.matches(path), picks, "{pattern}");
    }
}
