//! `Display` and `FromStr` for plain enums, in the words that their JSON uses.

use serde::Deserialize;
use serde::de::value::{self, StrDeserializer};

use crate::{Error, Result};

pub fn parse_word<'de, T: Deserialize<'de>>(word: &str) -> Result<T> {
    T::deserialize(StrDeserializer::<value::Error>::new(word))
        .map_err(|error| Error::Unsupported(error.to_string()))
}

#[macro_export]
macro_rules! spelled_as_in_json {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, out)
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(word: &str) -> $crate::Result<Self> {
                $crate::parse_word(word)
            }
        }
    )+};
}
