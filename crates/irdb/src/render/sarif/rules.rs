//! Each kind of finding as a SARIF rule.

use serde_sarif::sarif::{MultiformatMessageString, ReportingConfiguration, ReportingDescriptor};

use super::{level, without_placeholders};
use crate::{Code, Help};

pub fn rule(code: Code) -> ReportingDescriptor {
    let text =
        |text: &str| MultiformatMessageString::builder().text(without_placeholders(text)).build();
    let (cause, remedy) = match code.help() {
        Some(Help { cause, remedy }) => (format!("{} {cause}", code.meaning()), remedy),
        None => (code.meaning().to_owned(), code.meaning()),
    };
    let default_level = serde_json::json!(level(code.severity()));
    ReportingDescriptor::builder()
        .id(code.name())
        .short_description(text(code.meaning()))
        .full_description(text(&cause))
        .help(text(remedy))
        .default_configuration(ReportingConfiguration::builder().level(default_level).build())
        .build()
}
