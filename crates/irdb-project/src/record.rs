//! What a file of IR was made from, to tell whether it must be made again.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use super::command::{Invocation, VARIABLES};
use super::headers::{Headers, Search};
use irdb_cache::Stamp;

/// All that is known of a compilation before it runs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    compiler: Input,
    directory: PathBuf,
    flags: Vec<String>,
    variables: Vec<Option<String>>,
    /// The files that flags name, such as a profile or a plugin. Clang does not list them.
    named: Vec<Input>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Input {
    path: PathBuf,
    stamp: Stamp,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    recipe: Recipe,
    ir: Stamp,
    /// The source and every header.
    inputs: Vec<Input>,
    search: Search,
    /// The files that the search could have found besides. One more may hide a header.
    alternatives: Vec<PathBuf>,
}

impl Recipe {
    pub fn new(compiler: &Path, directory: &Path, invocation: &Invocation) -> io::Result<Recipe> {
        let variable = |name: &&str| {
            let own = invocation.variables.iter().rfind(|(set, _)| set == name);
            own.map_or_else(|| env::var(name).ok(), |(_, value)| Some(value.clone()))
        };
        let named = invocation.named_files().into_iter().map(|name| directory.join(name));
        Ok(Recipe {
            compiler: Input::of(compiler.canonicalize()?).ok_or(io::ErrorKind::NotFound)?,
            directory: directory.into(),
            flags: invocation.flags.clone(),
            variables: VARIABLES.iter().map(variable).collect(),
            named: named.filter_map(Input::of).collect(),
        })
    }

    pub fn named_files(&self) -> impl Iterator<Item = PathBuf> {
        self.named.iter().map(|input| input.path.clone())
    }
}

impl Input {
    fn of(path: PathBuf) -> Option<Input> {
        Some(Input { stamp: Stamp::of(&path)?, path })
    }
}

impl Record {
    /// Of a compilation that began at `started` and read `inputs`. `None` if a file was saved
    /// meanwhile, since there is no telling which version the compiler saw.
    pub fn new(
        ir: &Path,
        recipe: Recipe,
        inputs: &[PathBuf],
        search: Search,
        headers: &Headers,
        started: SystemTime,
    ) -> Option<Record> {
        let alternatives = headers.alternatives(&search, inputs);
        let inputs: Vec<_> = inputs.iter().cloned().map(Input::of).collect::<Option<_>>()?;
        let others = alternatives.iter().filter_map(|path| Stamp::of(path));
        let mut stamps = inputs.iter().map(|input| input.stamp).chain(others);
        if stamps.any(|stamp| stamp.was_written_since(started)) {
            return None;
        }
        Some(Record { recipe, ir: Stamp::of(ir)?, inputs, search, alternatives })
    }

    pub fn path(ir: &Path) -> PathBuf {
        ir.with_extension("stamp")
    }

    pub fn write(&self, ir: &Path) -> io::Result<()> {
        fs::write(Record::path(ir), serde_json::to_vec(self)?)
    }

    /// The files that the IR was made from, if following the recipe now would give the same IR.
    /// `list_inputs` asks the preprocessor, which is slow and seldom needed.
    pub fn inputs_if_current(
        ir: &Path,
        recipe: &Recipe,
        headers: &Headers,
        list_inputs: impl FnOnce() -> Option<Vec<PathBuf>>,
    ) -> Option<Vec<PathBuf>> {
        let then: Record = serde_json::from_slice(&fs::read(Record::path(ir)).ok()?).ok()?;
        let is_unchanged = |input: &Input| Stamp::of(&input.path) == Some(input.stamp);
        if then.recipe != *recipe
            || Stamp::of(ir) != Some(then.ir)
            || !then.inputs.iter().all(is_unchanged)
        {
            return None;
        }
        let inputs: Vec<_> = then.inputs.into_iter().map(|input| input.path).collect();
        if headers.alternatives(&then.search, &inputs) != then.alternatives {
            return None;
        }
        if then.search.has_computed_name() && list_inputs()? != inputs {
            return None;
        }
        Some(inputs)
    }
}
