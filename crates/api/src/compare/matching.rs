//! Pairs like sweeps with like.

use kernelcast_features::names::fold;
use kernelcast_sweep::Sweep;
use std::collections::BTreeMap;
use std::path::Path;

/// The sweeps of a table or a folder.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub path: &'a Path,
    pub sweeps: &'a [Sweep],
}

#[derive(Default)]
pub(super) struct Matching<'a> {
    pub matched: Vec<[&'a Sweep; 2]>,
    /// Of each side.
    pub alone: [Vec<&'a Sweep>; 2],
}

/// What like sweeps have in common, the most telling first. Rows often name another version than their folder does.
const TRAITS: [&str; 5] = ["file", "framework", "device", "version", "source"];

impl Side<'_> {
    /// A sweep's file, from this side's folder. Empty if the side is one file.
    pub fn file_of(&self, sweep: &Sweep) -> String {
        let file = Path::new(&*sweep.files[0]);
        file.strip_prefix(self.path).unwrap_or(file).display().to_string()
    }

    fn trait_of(&self, sweep: &Sweep, name: &str) -> String {
        if name == "file" { self.file_of(sweep) } else { fold(sweep.key.part(name)) }
    }
}

pub(super) fn match_sweeps<'a>(sides: [Side<'a>; 2]) -> Matching<'a> {
    let mut matching = Matching::default();
    for sweeps in grouped(sides, sides.map(|side| side.sweeps.iter().collect()), "op").into_values() {
        matching.add(sides, sweeps, &TRAITS);
    }
    matching
}

fn grouped<'a>(sides: [Side; 2], sweeps: [Vec<&'a Sweep>; 2], name: &str) -> BTreeMap<String, [Vec<&'a Sweep>; 2]> {
    let mut groups: BTreeMap<String, [Vec<&Sweep>; 2]> = BTreeMap::new();
    for (index, of_side) in sweeps.into_iter().enumerate() {
        for sweep in of_side {
            groups.entry(sides[index].trait_of(sweep, name)).or_default()[index].push(sweep);
        }
    }
    groups
}

impl<'a> Matching<'a> {
    /// Splits by each trait that some sweep of each side shares. One that none shares is what is being compared.
    fn add(&mut self, sides: [Side; 2], sweeps: [Vec<&'a Sweep>; 2], traits: &[&str]) {
        if sweeps.iter().any(Vec::is_empty) {
            return self.alone.iter_mut().zip(sweeps).for_each(|(alone, unmatched)| alone.extend(unmatched));
        }
        let Some((name, later)) = traits.split_first() else {
            return self.matched.extend(sweeps[0].iter().flat_map(|&a| sweeps[1].iter().map(move |&b| [a, b])));
        };
        let groups = grouped(sides, sweeps.clone(), name);
        // A sweep that was pooled from several files is of none of them.
        let is_telling = *name != "file" || sweeps.iter().flatten().all(|sweep| sweep.files.len() == 1);
        if is_telling && groups.values().any(|group| !group.iter().any(Vec::is_empty)) {
            groups.into_values().for_each(|group| self.add(sides, group, later));
        } else {
            self.add(sides, sweeps, later);
        }
    }
}
