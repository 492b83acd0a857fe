//! Gets the IR of one call from a compiler that makes code for each call, such as a JIT.

use std::fs::File;
use std::path::Path;
use std::process::Stdio;

use irdb::Language;
use irdb::dialect::Emitter;

use crate::builds::note_use;
use crate::{Built, Error, Settings, cache_folder, failed_at, folder_of, short_hash};

/// The language whose compiler takes this source file.
pub fn emitter_for(
    source: &Path,
    languages: &[Language],
) -> Option<(Language, &'static dyn Emitter)> {
    languages.iter().find_map(|&language| {
        let emitter = language.emitter()?;
        (source.extension()? == emitter.source_extension()).then_some((language, emitter))
    })
}

/// `None` if the path is no source file of such a language. The compiler's messages go to standard error.
pub fn emit(
    source: &Path,
    languages: &[Language],
    settings: &Settings,
) -> Result<Option<Built>, Error> {
    let Some((language, emitter)) = emitter_for(source, languages) else { return Ok(None) };
    let Some(call) = &settings.call else {
        let advice = "name the call to compile, as in --call 'main(10)'";
        return Err(Error(format!("{}: this is a source file; {advice}", source.display())));
    };
    let absolute = source.canonicalize().map_err(failed_at(source))?;
    let hash = short_hash(&[absolute.as_os_str().as_encoded_bytes(), call.as_bytes()].concat());
    let folder = cache_folder(settings)?.join(format!("call-{hash}"));
    std::fs::create_dir_all(&folder).map_err(failed_at(&folder))?;
    note_use(&folder, &absolute, settings.cache_limit).map_err(failed_at(&folder))?;
    // Another irdb may be reading the last output, so it is replaced in one step.
    let draft = tempfile::NamedTempFile::new_in(&folder).map_err(failed_at(&folder))?;
    let output = File::try_clone(draft.as_file()).map_err(failed_at(&folder))?;

    let mut command = emitter.command(&absolute, call);
    let program = command.get_program().display().to_string();
    let status = command.stdin(Stdio::null()).stdout(output).status();
    let status = status.map_err(|error| Error(format!("cannot run {program}: {error}")))?;
    if !status.success() {
        return Err(Error(format!("{}: {program} failed with {status}", source.display())));
    }
    let ir =
        folder.join(absolute.file_name().unwrap_or_default()).with_extension(language.extension());
    draft.persist(&ir).map_err(|failure| failed_at(&ir)(failure.error))?;
    Ok(Some(Built {
        files: vec![ir],
        folder: folder_of(&absolute).into(),
        left_out: Vec::new(),
        read: vec![absolute],
        executables: Vec::new(),
    }))
}
