//! Answers as the bytes that are sent. A tree of JSON values would be dozens of times as large.

use std::io::{self, Write};
use std::marker::PhantomData;

use serde::Serialize;
use serde_json::ser::Formatter;

use super::uri;

/// The text of one JSON value.
pub struct Json(Vec<u8>);

impl Json {
    pub fn of(value: &impl Serialize) -> Json {
        let mut bytes = Vec::new();
        append(&mut bytes, value);
        Json(bytes)
    }

    pub fn is_null(&self) -> bool {
        self.0 == b"null"
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}

/// An array whose items become text as they are added.
pub struct List<T> {
    bytes: Vec<u8>,
    item: PhantomData<T>,
}

impl<T: Serialize> List<T> {
    pub fn new() -> Self {
        List { bytes: b"[".into(), item: PhantomData }
    }

    pub fn push(&mut self, item: &T) {
        if self.bytes != b"[" {
            self.bytes.push(b',');
        }
        append(&mut self.bytes, item);
    }
}

/// What a request can be answered with.
pub trait Reply {
    fn into_json(self) -> Json;
}

impl<T: Serialize> Reply for T {
    fn into_json(self) -> Json {
        Json::of(&self)
    }
}

impl<T> Reply for List<T> {
    fn into_json(mut self) -> Json {
        self.bytes.push(b']');
        Json(self.bytes)
    }
}

impl Reply for Json {
    fn into_json(self) -> Json {
        self
    }
}

fn append(bytes: &mut Vec<u8>, value: &impl Serialize) {
    let mut serializer = serde_json::Serializer::with_formatter(bytes, Respelling::Other);
    value.serialize(&mut serializer).expect("the protocol's types have only strings for keys");
}

/// Writes URIs [as the client spelled them](uri). It tracks what the next string is, so that a name
/// from the input is never taken for a URI.
#[derive(PartialEq)]
enum Respelling {
    Key,
    Uri,
    Other,
}

impl Formatter for Respelling {
    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        *self = Respelling::Key;
        if first { Ok(()) } else { out.write_all(b",") }
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        let spelled = if *self == Respelling::Other { None } else { uri::unwrapped(fragment) };
        let is_before_uri = *self == Respelling::Key && fragment == "uri";
        *self = if is_before_uri { Respelling::Uri } else { Respelling::Other };
        let Some(spelled) = spelled else { return out.write_all(fragment.as_bytes()) };
        let quoted = serde_json::to_vec(&spelled)?;
        out.write_all(&quoted[1..quoted.len() - 1])
    }
}
