//! The generic functions of Rust libraries that a build has no instance of. They leave no trace in
//! the IR, so they are found in the source.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use irdb::ranking::ProgramCosts;
use irdb::render::{plain, read_source};
use irdb::{FileId, FunctionId, Snapshot};
use irdb_driver::failure::unless_broken;
use irdb_driver::words::counted;
use syn::visit::{self, Visit};
use syn::{Attribute, Block, Expr, GenericParam, Generics, Lit, Meta, Signature};

/// How many of them are named.
const MAX_NAMED: usize = 3;

struct GenericFunction {
    name: String,
    /// As debug information spells it.
    file: PathBuf,
    lines: RangeInclusive<u32>,
}

/// A sentence that counts the user's generic functions without an instance, if there are any.
pub fn unseen(
    snapshot: &Snapshot,
    files: &[FileId],
    costs: &ProgramCosts,
) -> irdb::Result<Option<String>> {
    let mut roots = BTreeSet::new();
    let mut holders = HashMap::<PathBuf, Vec<FileId>>::new();
    for &file in files {
        // A binary's functions have all the instances that they will ever have.
        let is_library = snapshot.function_named(file, "main")?.is_none();
        for source in snapshot.source_files(file)? {
            // rustc names a unit after its crate's root, as in `src/lib.rs/@/app.1f-cgu.0`.
            let root = source.path.ancestors().find(|it| it.ends_with("@")).and_then(Path::parent);
            roots.extend(
                root.filter(|it| is_library && costs.is_own_source(it)).map(Path::to_owned),
            );
            holders.entry(source.path).or_default().push(file);
        }
    }
    let mut compiled = CompiledLines { snapshot, by_function: HashMap::new() };
    let mut unseen = Vec::new();
    for function in roots.into_iter().flat_map(generic_functions) {
        let files = holders.get(&function.file).map_or(&[][..], Vec::as_slice);
        if !compiled.has_code_of(files, &function)? {
            let file = function.file.file_name().unwrap_or_default().display();
            unseen.push(format!("`{}` at {file}:{}", function.name, function.lines.start()));
        }
    }
    if unseen.is_empty() {
        return Ok(None);
    }
    let count = counted(unseen.len(), "generic function");
    let more = if unseen.len() > MAX_NAMED { ", …" } else { "" };
    unseen.truncate(MAX_NAMED);
    let named = unseen.join(", ");
    Ok(Some(format!("did not see {count} without an instance: {}{more}", plain(&named))))
}

struct CompiledLines<'a> {
    snapshot: &'a Snapshot,
    by_function: HashMap<FunctionId, HashSet<(PathBuf, u32)>>,
}

impl CompiledLines<'_> {
    fn has_code_of(&mut self, files: &[FileId], wanted: &GenericFunction) -> irdb::Result<bool> {
        for &file in files {
            for function in
                self.snapshot.functions_from(file, &wanted.file, wanted.lines.clone())?
            {
                let lines = self.of(function)?;
                if wanted.lines.clone().any(|line| lines.contains(&(wanted.file.clone(), line))) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn of(&mut self, function: FunctionId) -> irdb::Result<&HashSet<(PathBuf, u32)>> {
        Ok(match self.by_function.entry(function) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let statements =
                    unless_broken(self.snapshot.sources(function))?.unwrap_or_default();
                let frames = statements.iter().flat_map(|it| it.frame.iter().chain(&it.inlined_at));
                place.insert(frames.map(|frame| (frame.path(), frame.line)).collect())
            }
        })
    }
}

/// A source file, and the folder of the modules that it declares.
#[derive(Clone, Default)]
struct Module {
    file: PathBuf,
    folder: PathBuf,
}

impl Module {
    /// A crate's root, a `mod.rs`, or a file that `#[path]` names.
    fn owning_its_folder(file: PathBuf) -> Module {
        Module { folder: file.parent().unwrap_or(&file).into(), file }
    }
}

/// Those of a crate, without its tests and those that macros write.
fn generic_functions(root: PathBuf) -> Vec<GenericFunction> {
    let mut finder = Finder { pending: vec![Module::owning_its_folder(root)], ..Finder::default() };
    let mut seen = HashSet::new();
    while let Some(module) = finder.pending.pop() {
        if module.file.canonicalize().is_ok_and(|file| seen.insert(file))
            && let Some(bytes) = read_source(&module.file)
            && let Ok(file) = syn::parse_file(&String::from_utf8_lossy(&bytes))
            && !is_for_tests(&file.attrs)
        {
            finder.module = module;
            finder.visit_file(&file);
        }
    }
    finder.found
}

#[derive(Default)]
struct Finder {
    module: Module,
    is_in_inline_module: bool,
    /// Whether the `impl` or trait around is generic.
    is_in_generic: bool,
    pending: Vec<Module>,
    found: Vec<GenericFunction>,
}

impl Finder {
    fn function(&mut self, attributes: &[Attribute], signature: &Signature, body: &Block) {
        let mut opaque = HasImplTrait(false);
        signature.inputs.iter().for_each(|input| opaque.visit_fn_arg(input));
        if (self.is_in_generic || is_generic(&signature.generics) || opaque.0)
            && !is_for_tests(attributes)
        {
            let first = signature.ident.span().start().line as u32;
            let last = body.brace_token.span.close().end().line as u32;
            let (name, file) = (signature.ident.to_string(), self.module.file.clone());
            self.found.push(GenericFunction { name, file, lines: first..=last });
        }
    }
}

impl Visit<'_> for Finder {
    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        self.function(&item.attrs, &item.sig, &item.block);
    }

    fn visit_impl_item_fn(&mut self, item: &syn::ImplItemFn) {
        self.function(&item.attrs, &item.sig, &item.block);
    }

    /// A provided method is generic over `Self`.
    fn visit_trait_item_fn(&mut self, item: &syn::TraitItemFn) {
        if let Some(body) = &item.default {
            self.is_in_generic = true;
            self.function(&item.attrs, &item.sig, body);
            self.is_in_generic = false;
        }
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        if !is_for_tests(&item.attrs) {
            self.is_in_generic = is_generic(&item.generics);
            visit::visit_item_impl(self, item);
            self.is_in_generic = false;
        }
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if is_for_tests(&item.attrs) {
            return;
        }
        let name = syn::ext::IdentExt::unraw(&item.ident).to_string();
        let folder = self.module.folder.join(name);
        if item.content.is_some() {
            let outer_folder = std::mem::replace(&mut self.module.folder, folder);
            let was_inline = std::mem::replace(&mut self.is_in_inline_module, true);
            visit::visit_item_mod(self, item);
            (self.module.folder, self.is_in_inline_module) = (outer_folder, was_inline);
        } else if let Some(path) = item.attrs.iter().find_map(path_attribute) {
            let file = match self.is_in_inline_module {
                true => self.module.folder.join(path),
                false => self.module.file.with_file_name(path),
            };
            self.pending.push(Module::owning_its_folder(file));
        } else {
            self.pending.push(Module::owning_its_folder(folder.join("mod.rs")));
            self.pending.push(Module { file: folder.with_extension("rs"), folder });
        }
    }
}

struct HasImplTrait(bool);

impl Visit<'_> for HasImplTrait {
    fn visit_type_impl_trait(&mut self, _: &syn::TypeImplTrait) {
        self.0 = true;
    }
}

fn is_generic(generics: &Generics) -> bool {
    generics.params.iter().any(|param| !matches!(param, GenericParam::Lifetime(_)))
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        matches!(&attribute.meta, Meta::List(list)
            if list.path.is_ident("cfg") && list.tokens.to_string() == "test")
    })
}

fn path_attribute(attribute: &Attribute) -> Option<String> {
    let Meta::NameValue(pair) = &attribute.meta else { return None };
    let Expr::Lit(syn::ExprLit { lit: Lit::Str(path), .. }) = &pair.value else { return None };
    pair.path.is_ident("path").then(|| path.value())
}
