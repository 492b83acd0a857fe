//! Errors in the input, as the commands other than `check` print them on standard error.

use irdb::render::{Format, Subject, Writer};
use irdb::{FileId, Finding, FunctionId, Severity, Snapshot};

use crate::terminal::say;

/// Prints the errors outside all functions, and says whether there were any.
pub fn report_file_errors(snapshot: &Snapshot, file: FileId) -> irdb::Result<bool> {
    let errors = as_text(snapshot, file.into(), &snapshot.file_findings(file)?)?;
    if let Some(errors) = &errors {
        say(errors);
    }
    Ok(errors.is_some())
}

/// A function's errors, if it has any, for [`say`].
pub fn function_errors(snapshot: &Snapshot, function: FunctionId) -> irdb::Result<Option<String>> {
    as_text(snapshot, function.into(), &snapshot.findings(function, Severity::Error)?)
}

fn as_text(
    snapshot: &Snapshot,
    subject: Subject,
    errors: &[Finding],
) -> irdb::Result<Option<String>> {
    if errors.is_empty() {
        return Ok(None);
    }
    // `say` drops the colours where they are not wanted, and adds the last newline.
    let mut writer = Writer::new(Vec::new(), Format::Text).with_colour(true);
    writer.write(snapshot, subject, errors)?;
    let text = writer.finish()?;
    Ok(String::from_utf8_lossy(&text).strip_suffix('\n').map(str::to_owned))
}
