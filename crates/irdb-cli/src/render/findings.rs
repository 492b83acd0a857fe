//! Errors in the input, for the commands that are not about findings.

use irdb::render::{Format, Subject, Writer};
use irdb::{FileId, FunctionId, Severity, Snapshot};

/// The errors of a function, or those outside all functions, as text for standard error.
pub fn report_errors(
    snapshot: &Snapshot,
    file: FileId,
    function: Option<FunctionId>,
) -> irdb::Result<Option<String>> {
    let errors = match function {
        Some(function) => snapshot.findings(function, Severity::Error)?,
        None => snapshot.file_findings(file)?,
    };
    let subject = function.map_or(Subject::from(file), Subject::from);
    let mut writer = Writer::new(Vec::new(), Format::Text).with_colour(true);
    writer.write(snapshot, subject, &errors)?;
    Ok(String::from_utf8_lossy(&writer.finish()?).strip_suffix('\n').map(str::to_owned))
}
