use serde_json::Value;

/// Some fields of an object on one line. A field may be a path, such as `source/line`.
pub fn row(object: &Value, fields: &str) -> String {
    let cell = |field| match object.pointer(&format!("/{field}")) {
        Some(Value::String(text)) => text.clone(),
        Some(value) => value.to_string(),
        None => "-".into(),
    };
    fields.split(' ').map(cell).collect::<Vec<_>>().join(" ")
}
