//! `irdb.toml`.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use irdb_costs::paths::resolved;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::read_text;
use crate::ranking::Exclusions;
use crate::{Code, Database, Error, Model, Position, Result, Severity};

/// What an `irdb.toml` says. The default says nothing.
#[derive(Clone, Debug, Default)]
pub struct Config {
    path: Option<PathBuf>,
    /// The folder of the program's first path.
    pub(super) start: PathBuf,
    exclusions: Exclusions,
    baseline: Option<PathBuf>,
    codes: BTreeMap<String, CodeSetting>,
    models: BTreeMap<String, Model>,
}

#[derive(Clone, Debug)]
struct CodeSetting {
    level: Level,
    at: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Off,
    Note,
    Warning,
}

/// The file as it is written. Keys may be added, but none may go or change its meaning.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Stored {
    exclude: Vec<Spanned<String>>,
    baseline: Option<PathBuf>,
    codes: BTreeMap<Spanned<String>, Level>,
    functions: BTreeMap<String, StoredModel>,
}

/// A word, or a [`ModelTable`].
struct StoredModel(Model);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct ModelTable {
    allocates: bool,
    allocates_bytes: Option<u8>,
    frees: Option<u8>,
    calls_back: Option<u8>,
}

impl Config {
    /// What the file is called.
    pub const FILE_NAME: &str = "irdb.toml";

    /// The settings of the program whose first file or folder is `input`. They are in `named`, or
    /// else in the nearest `irdb.toml` from that folder upwards, if there is one.
    pub fn find(input: impl AsRef<Path>, named: Option<&Path>) -> Result<Config> {
        let input = input.as_ref();
        let start = resolved(if input.is_dir() { input } else { input.parent().unwrap_or(input) });
        let mut candidates = start.ancestors().map(|folder| folder.join(Config::FILE_NAME));
        let config = match named.map(PathBuf::from).or_else(|| candidates.find(|it| it.is_file())) {
            Some(path) => Config::parse(&path, &read_text(&path)?)?,
            None => Config::default(),
        };
        Ok(Config { start, ..config })
    }

    /// Takes `text` to be the file at `path`, from whose folder its own paths start.
    pub fn parse(path: impl AsRef<Path>, text: &str) -> Result<Config> {
        let path = path.as_ref();
        let position = |bytes: Range<usize>| {
            Position::new(1, 1).after(&text.as_bytes()[..bytes.start.min(text.len())])
        };
        let stored: Stored = toml::from_str(text).map_err(|error| {
            mistake(path, position(error.span().unwrap_or_default()), error.message())
        })?;

        let folder = resolved(path.parent().unwrap_or(path));
        let patterns: Vec<&str> = stored.exclude.iter().map(|it| it.get_ref().as_str()).collect();
        let exclusions = Exclusions::new(&folder, &patterns)
            .map_err(|bad| mistake(path, position(stored.exclude[bad.nth].span()), &bad.reason))?;
        let mut codes = BTreeMap::new();
        for (name, level) in stored.codes {
            let at = position(name.span());
            codes.insert(name.into_inner(), CodeSetting { level, at });
        }
        Ok(Config {
            path: Some(path.into()),
            exclusions,
            baseline: stored.baseline.map(|name| folder.join(name)),
            codes,
            models: stored.functions.into_iter().map(|(name, model)| (name, model.0)).collect(),
            start: folder,
        })
    }

    /// The file that it was read from.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The files that have no findings or costs, for [`CostOptions`](crate::ranking::CostOptions).
    pub fn exclusions(&self) -> &Exclusions {
        &self.exclusions
    }

    /// The file of the [`Baseline`](super::Baseline).
    pub fn baseline(&self) -> Option<&Path> {
        self.baseline.as_deref()
    }

    /// Names another baseline, or none.
    pub fn set_baseline(&mut self, path: Option<PathBuf>) {
        self.baseline = path;
    }

    /// What becomes of a finding of this code and severity. `None` if the code is off.
    pub(super) fn severity(&self, code: Code, found: Severity) -> Option<Severity> {
        match self.codes.get(code.name()).map(|setting| setting.level) {
            None => Some(found),
            Some(Level::Off) => None,
            Some(Level::Note) => Some(Severity::Note),
            Some(Level::Warning) => Some(Severity::Warning),
        }
    }

    /// Whether some note may become a warning.
    pub(super) fn raises_notes(&self) -> bool {
        self.codes.iter().any(|(name, setting)| {
            let may_be_note = name.parse().map_or(true, |it: Code| it.severity() == Severity::Note);
            setting.level == Level::Warning && may_be_note
        })
    }

    /// Fails unless each name under `[codes]` is that of one of these warnings or notes.
    pub fn check_codes(&self, known: &[Code]) -> Result<()> {
        for (name, setting) in &self.codes {
            let reason = match known.iter().find(|code| code.name() == name) {
                None => format!("irdb has no finding named `{name}`; `irdb explain` lists them"),
                Some(code) if code.severity() == Severity::Error => {
                    format!("`{name}` is an error in the IR, and always reported")
                }
                Some(code) if code.is_of_cost() => {
                    format!("`{name}` is set by the flags of `irdb diff`")
                }
                Some(_) => continue,
            };
            return Err(mistake(self.path().unwrap_or(Path::new("")), setting.at, &reason));
        }
        Ok(())
    }
}

impl Database {
    /// Takes the models under `[functions]`, in place of those of any earlier settings. If they differ,
    /// that drops every result. It checks the names under `[codes]`, so do it after
    /// [`Database::add_lint`]. A [`Triage`](super::Triage) applies the rest.
    pub fn configure(&mut self, config: &Config) -> Result<()> {
        config.check_codes(&self.read().codes())?;
        self.set_configured_models(&config.models);
        Ok(())
    }
}

fn mistake(path: &Path, at: Position, reason: &str) -> Error {
    Error::Unsupported(format!("{}:{at}: {reason}", path.display()))
}

impl<'de> Deserialize<'de> for StoredModel {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<StoredModel, D::Error> {
        deserializer.deserialize_any(ModelVisitor).map(StoredModel)
    }
}

/// An untagged enum would lose the place of a mistake, and say only that nothing matched.
struct ModelVisitor;

impl<'de> Visitor<'de> for ModelVisitor {
    type Value = Model;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(r#""allocates", "frees", or a table such as { frees = 1 }"#)
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Model, E> {
        match word {
            "allocates" => Ok(Model::new().allocates()),
            "frees" => Ok(Model::new().frees(0)),
            _ => Err(E::invalid_value(de::Unexpected::Str(word), &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Model, A::Error> {
        let table = ModelTable::deserialize(MapAccessDeserializer::new(map))?;
        let mut model = Model::new();
        if table.allocates {
            model = model.allocates();
        }
        if let Some(argument) = table.allocates_bytes {
            model = model.allocates_bytes(argument);
        }
        if let Some(argument) = table.frees {
            model = model.frees(argument);
        }
        if let Some(argument) = table.calls_back {
            model = model.calls_back(argument);
        }
        Ok(model)
    }
}
