//! Arrays of numbers as one run of little-endian bytes, which loads as fast as it can be copied.

use super::wire::Wire;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Default)]
pub struct Packed<T>(pub Vec<T>);

macro_rules! packed {
    ($($number:ty),*) => {$(
        impl Serialize for Packed<$number> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_bytes(&self.0.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<u8>>())
            }
        }

        impl<'de> Deserialize<'de> for Packed<$number> {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let (numbers, []) = <&[u8]>::deserialize(deserializer)?.as_chunks() else {
                    return Err(Error::custom("the array ends inside a number"));
                };
                Ok(Self(numbers.iter().map(|&bytes| <$number>::from_le_bytes(bytes)).collect()))
            }
        }
    )*};
}
packed!(u8, i8, i16, u16, u32, f32, f64);

impl<T> FromIterator<T> for Packed<T> {
    fn from_iter<I: IntoIterator<Item = T>>(numbers: I) -> Self {
        Self(numbers.into_iter().collect())
    }
}

impl<T: Clone> Wire for Packed<T> {
    type Runtime = Vec<T>;

    fn encode(runtime: &Vec<T>) -> Self {
        Self(runtime.clone())
    }

    fn decode(self) -> Vec<T> {
        self.0
    }
}
