//! Conversion between wire types and the runtime model.
//!
//! Where a wire type and its runtime type still have the same fields, a macro here declares the one
//! and converts it. If the runtime type then changes, the macro stops compiling. Leave the wire type
//! as it is, and write its [`Wire`] by hand.

use crate::residual::Weights;

/// A type as a file holds it.
pub trait Wire: Sized {
    type Runtime;

    fn encode(runtime: &Self::Runtime) -> Self;
    fn decode(self) -> Self::Runtime;
}

/// Declares a wire struct that has the same fields as its runtime struct.
macro_rules! wire_struct {
    ($name:ident for $runtime:path { $($(#[$attribute:meta])* $field:ident: $wire:ty),* $(,)? }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name {
            $($(#[$attribute])* $field: $wire),*
        }

        impl Wire for $name {
            type Runtime = $runtime;

            fn encode(runtime: &$runtime) -> Self {
                Self { $($field: Wire::encode(&runtime.$field)),* }
            }

            fn decode(self) -> $runtime {
                Self::Runtime { $($field: self.$field.decode()),* }
            }
        }
    };
}

/// Declares a wire enum that has the same variants as its runtime enum. A variant may hold one value.
macro_rules! wire_enum {
    ($name:ident for $runtime:path { $($variant:ident $(($value:ident: $wire:ty))?),* $(,)? }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($variant $(($wire))?),*
        }

        impl Wire for $name {
            type Runtime = $runtime;

            fn encode(runtime: &$runtime) -> Self {
                type Runtime = $runtime;
                match runtime {
                    $(Runtime::$variant $(($value))? => Self::$variant $((Wire::encode($value)))?),*
                }
            }

            fn decode(self) -> $runtime {
                type Runtime = $runtime;
                match self {
                    $(Self::$variant $(($value))? => Runtime::$variant $(($value.decode()))?),*
                }
            }
        }
    };
}
pub(super) use {wire_enum, wire_struct};

macro_rules! unchanged {
    ($($type:ty),*) => {$(
        impl Wire for $type {
            type Runtime = Self;

            fn encode(runtime: &Self) -> Self {
                runtime.to_owned()
            }

            fn decode(self) -> Self {
                self
            }
        }
    )*};
}
unchanged!(bool, u8, u16, u32, u64, f32, f64, String, [f64; 4]);

impl<T: Wire> Wire for Vec<T> {
    type Runtime = Vec<T::Runtime>;

    fn encode(runtime: &Self::Runtime) -> Self {
        runtime.iter().map(T::encode).collect()
    }

    fn decode(self) -> Self::Runtime {
        self.into_iter().map(T::decode).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    type Runtime = Option<T::Runtime>;

    fn encode(runtime: &Self::Runtime) -> Self {
        runtime.as_ref().map(T::encode)
    }

    fn decode(self) -> Self::Runtime {
        self.map(T::decode)
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    type Runtime = (A::Runtime, B::Runtime);

    fn encode((a, b): &Self::Runtime) -> Self {
        (A::encode(a), B::encode(b))
    }

    fn decode(self) -> Self::Runtime {
        (self.0.decode(), self.1.decode())
    }
}

/// A list of numbers that the runtime model aligns for vector loads.
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct Aligned<T>(T);

impl<T: Wire<Runtime = Vec<f32>>> Wire for Aligned<T> {
    type Runtime = Weights;

    fn encode(runtime: &Weights) -> Self {
        Self(T::encode(&runtime.values().collect()))
    }

    fn decode(self) -> Weights {
        self.0.decode().into()
    }
}
