//! A finding as one line of JSON.

use serde::Serialize;

use super::Names;
use crate::{Error, Finding, Result};

#[derive(Serialize)]
struct Row<'a> {
    file: &'a str,
    function: Option<&'a str>,
    demangled: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pass: Option<&'a str>,
    #[serde(skip_serializing_if = "<[String]>::is_empty")]
    unseen: &'a [String],
    #[serde(flatten)]
    finding: &'a Finding,
}

pub(super) fn render(names: &Names<'_>, finding: &Finding) -> Result<Vec<u8>> {
    let function = names.function.as_ref();
    // A reader of JSON need not know that a missing file means the finding's own.
    let mut finding = finding.clone();
    for related in &mut finding.related {
        related.file.get_or_insert_with(|| names.file.into());
    }
    let row = Row {
        file: names.file,
        function: function.map(|info| info.name.as_str()),
        demangled: function.map(|info| info.demangled.as_str()),
        pass: names.pass,
        unseen: names.unseen,
        finding: &finding,
    };
    let mut line = serde_json::to_vec(&row).map_err(|error| Error::Write(error.into()))?;
    line.push(b'\n');
    Ok(line)
}
