//! How a setting is declared: once, with its default, its range and its reason.

use thiserror::Error;

/// One setting, as data.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub name: &'static str,
    pub value: f64,
    pub min: f64,
    pub max: f64,
    pub reason: &'static str,
}

#[derive(Clone, Debug, Error, PartialEq)]
#[error("{stage}.{} is {}, expected {} to {}", setting.name, setting.value, setting.min, setting.max)]
pub struct InvalidSetting {
    pub stage: &'static str,
    pub setting: Setting,
}

/// The settings of one stage of training.
pub struct Stage {
    pub name: &'static str,
    pub summary: &'static str,
    pub settings: Vec<Setting>,
}

/// Declares a stage's struct, its `Default`, and the list that the check and docs/settings.md are made from.
macro_rules! settings {
    ($(#[doc = $summary:literal])+ $name:ident {
        $($(#[doc = $reason:literal])+ $field:ident: $type:ty = $default:literal in $min:literal..=$max:literal),+ $(,)?
    }) => {
        $(#[doc = $summary])+
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {$(
            $(#[doc = $reason])+
            #[doc = concat!("\n\nFrom ", stringify!($min), " to ", stringify!($max), "; the default is ", stringify!($default), ".")]
            pub $field: $type,
        )+}

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default),+ }
            }
        }

        impl $name {
            pub(super) fn describe(&self, name: &'static str) -> Stage {
                let settings = vec![$(Setting {
                    name: stringify!($field),
                    // Through text, so that an `f32` of 0.1 is 0.1.
                    value: self.$field.to_string().parse().unwrap_or(f64::NAN),
                    min: $min as f64,
                    max: $max as f64,
                    reason: concat!($($reason),+).trim(),
                }),+];
                Stage { name, summary: concat!($($summary),+).trim(), settings }
            }
        }
    };
}
pub(super) use settings;
