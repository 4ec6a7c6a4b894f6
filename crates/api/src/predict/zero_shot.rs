//! Models for queries whose device has none: made from donors and a data sheet when first needed.

use crate::donors::{self, can_be_donor, has_op};
use crate::error::Error;
use crate::store;
use kernelcast_features::device::{self, DataSheet};
use kernelcast_features::names::fold;
use kernelcast_predictor::Models;
use kernelcast_trainer::Trainer;
use std::collections::HashMap;
use std::sync::Arc;

#[derive(Default)]
pub(super) struct ZeroShotModels {
    /// By device, op and framework.
    made: HashMap<(String, Option<String>, Option<String>), Arc<Models>>,
}

impl ZeroShotModels {
    /// `None` if `measured` has the query's device and op, or if there is no donor or no data sheet.
    pub fn for_query(
        &mut self,
        query: &[(&str, &str)],
        measured: &Models,
        donors: &Models,
        sheets: &[(String, DataSheet)],
    ) -> Result<Option<Arc<Models>>, Error> {
        let value = |column: &str| query.iter().find(|(name, _)| *name == column).map(|(_, value)| *value);
        let Some(typed) = value("device") else { return Ok(None) };
        let op = value("op").or(value("op_name")).map(fold);
        let is_device = |name: &str| fold(name) == fold(typed) || device::can_mean(typed, name);
        let lost = measured.catalog().unreadable().iter().filter_map(|file| file.metadata.as_ref());
        if measured
            .catalog()
            .metadata()
            .chain(lost)
            .any(|model| has_op(model, op.as_deref()) && is_device(&model.key.device))
            || !donors.catalog().metadata().any(|donor| has_op(donor, op.as_deref()) && can_be_donor(donor))
        {
            return Ok(None);
        }
        let given = sheets.iter().find(|(name, _)| is_device(name)).cloned();
        let built_in = || device::find(typed).map(|known| (known.names[0].to_owned(), known.sheet));
        let Some(device) = given.or_else(built_in) else { return Ok(None) };

        let key = (device.0.clone(), op.clone(), value("framework").map(fold));
        if !self.made.contains_key(&key) {
            let models = donors::zero_shot(&Trainer::default(), donors, &device, op.as_deref(), value("framework"))?;
            self.made.insert(key.clone(), Arc::new(store::in_memory(&models)?));
        }
        Ok(self.made.get(&key).cloned())
    }

    pub fn has_device(&self, device: &str) -> bool {
        self.made.keys().any(|(name, ..)| name == device)
    }
}
