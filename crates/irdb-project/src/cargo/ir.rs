//! Finds the IR of the crates that Cargo reports.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::messages::Artifact;
use crate::Stamp;

/// The IR that this build or any earlier one wrote, by the name of its crate.
pub fn emitted_ir(out: &Path) -> HashMap<String, Vec<PathBuf>> {
    let mut by_crate = HashMap::<_, Vec<_>>::new();
    for entry in walkdir::WalkDir::new(out).sort_by_file_name().into_iter().flatten() {
        if let Some(stem) = entry.file_name().to_str().and_then(|name| name.strip_suffix(".ll")) {
            let name = stem.split_once('-').map_or(stem, |(name, _hash)| name);
            by_crate.entry(name.to_owned()).or_default().push(entry.into_path());
        }
    }
    by_crate
}

/// Cargo does not report the IR, which rustc writes beside the crate's other output: `app-1f.ll`
/// beside `libapp-1f.rlib` or `app-1f`. Of a final product Cargo names only a copy, without the
/// hash, so that is recognized by its bytes. `None` if the IR is lost or damaged.
pub fn ir_of(artifact: &Artifact, emitted: &HashMap<String, Vec<PathBuf>>) -> Option<PathBuf> {
    let candidates = emitted.get(&artifact.target.name.replace('-', "_"))?;
    let tests: [fn(&Path, &Path) -> bool; 2] = [|one, other| one == other, have_same_bytes];
    for is_same in tests {
        for ir in candidates {
            for product in &artifact.filenames {
                if outputs_beside(ir, product).iter().any(|output| is_same(output, product)) {
                    return is_intact(ir, artifact).then(|| ir.clone());
                }
            }
        }
    }
    None
}

/// Rustc writes the IR before it links. IR that is newer than all it linked was written over.
fn is_intact(ir: &Path, artifact: &Artifact) -> bool {
    let Some(stamp) = Stamp::of(ir) else { return false };
    let mut products = artifact.filenames.iter().filter_map(|product| Stamp::of(product));
    stamp.len > 0 && (!artifact.fresh || products.any(|it| it.modified >= stamp.modified))
}

/// The names that a file like `product` would have if it was written together with `ir`.
fn outputs_beside(ir: &Path, product: &Path) -> [PathBuf; 2] {
    let plain = ir.with_extension(product.extension().unwrap_or_default());
    let name = plain.file_name().unwrap_or_default().display();
    [ir.with_file_name(format!("lib{name}")), plain]
}

fn have_same_bytes(one: &Path, other: &Path) -> bool {
    let compare = || -> io::Result<bool> {
        let have_same_size = fs::metadata(one)?.len() == fs::metadata(other)?.len();
        Ok(have_same_size && fs::read(one)? == fs::read(other)?)
    };
    compare().unwrap_or(false)
}

/// Gives the files short paths, in a folder that holds nothing stale.
pub fn link_into(folder: &Path, files: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    fs::create_dir_all(folder)?;
    let mut links = Vec::new();
    for file in files {
        let link = folder.join(file.file_name().unwrap_or_default());
        // Another irdb may be reading the folder, so a link is replaced in one step.
        let fresh = link.with_extension("new");
        _ = fs::remove_file(&fresh);
        fs::hard_link(file, &fresh)?;
        fs::rename(&fresh, &link)?;
        links.push(link);
    }
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if !links.contains(&path) {
            fs::remove_file(path)?;
        }
    }
    Ok(links)
}
