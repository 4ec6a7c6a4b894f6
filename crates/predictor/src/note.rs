//! Puts an answer's warnings into words.

use crate::answer::{Answer, Notes};
use crate::parts::{Bound, TESTED_DISTANCE};
use crate::prepared::Prepared;
use kernelcast_features::text::listed;

impl Prepared {
    /// An answer's warnings: each a stable code, a colon and plain words, joined by semicolons.
    /// Empty if it has none.
    pub fn note(&self, answer: &Answer) -> String {
        let option = self.option_of(answer);
        let notes: [(Notes, &dyn Fn() -> String); 8] = [
            (Notes::NO_COST, &|| {
                "no_cost: the rows measured around this one are exactly zero, so this probably costs nothing".into()
            }),
            (Notes::UNSEEN_CATEGORY, &|| {
                format!("unseen_category: {}, so the shared weights answer", self.unseen(option))
            }),
            (Notes::UNSEEN_REGIME, &|| {
                format!("unseen_regime: the training rows cover only {}", self.reached_regimes(option))
            }),
            (Notes::DONOR_CATEGORY, &|| "donor_category: only the donors measured these categories".into()),
            (Notes::SUSPECT_ROW, &|| "suspect_row: measured, but far from what the other rows predict".into()),
            (Notes::SINGLE_VALUE, &|| {
                "single_value: a size that was measured at one value only is scaled by the formula alone".into()
            }),
            (Notes::UNSCALED_SIZE, &|| {
                "unscaled_size: a size is outside its measured range, and no work term says how it scales".into()
            }),
            (Notes::UNTESTED_DISTANCE, &|| {
                let axis = self.axis(answer).unwrap_or_default();
                format!(
                    "untested_distance: {axis} is over {TESTED_DISTANCE} times past the data, further than the \
                     interval was calibrated"
                )
            }),
        ];
        let present = notes.iter().filter(|(note, _)| answer.notes.has(*note));
        present.map(|(_, words)| words()).collect::<Vec<_>>().join("; ")
    }

    fn unseen(&self, option: &Bound) -> String {
        let setting = &option.setting;
        let categories = self.model.card.categories.iter().zip(&setting.keys).zip(&setting.levels);
        let unseen: Vec<String> = categories
            .filter(|(_, level)| level.is_none())
            .map(|((seen, key), _)| format!("{}={}", seen.column, key.replace(';', ",")))
            .collect();
        if unseen.is_empty() {
            "no row has these categories together".to_owned()
        } else {
            format!("no row has {}", listed(unseen))
        }
    }

    fn reached_regimes(&self, option: &Bound) -> String {
        let reached = self.model.domain.regimes[option.variant];
        let regimes = self.model.trend.workload.regimes.iter().enumerate();
        regimes
            .filter(|(regime, _)| reached >> regime & 1 == 1)
            .map(|(_, name)| name.as_str())
            .collect::<Vec<_>>()
            .join(" and ")
    }
}
