//! Answers as the bytes that are sent. A tree of JSON values would be dozens of times as large.

use std::marker::PhantomData;

use serde::Serialize;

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
    serde_json::to_writer(bytes, value).expect("the protocol's types have only strings for keys");
}
