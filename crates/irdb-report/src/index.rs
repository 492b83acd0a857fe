//! The first page: the findings, the top costs, and what was left out.

use std::collections::HashMap;

use irdb::render::plain;
use irdb_driver::failure::Failure;
use minijinja::context;

use super::Build;
use super::costs::Costs;
use super::findings::Findings;
use super::links::Links;
use super::site::Site;

pub fn write(
    site: &mut Site,
    links: &Links<'_>,
    build: &Build,
    findings: &Findings,
    costs: &Costs,
    is_built_twice: bool,
    not_analysed: &[String],
) -> Result<(), Failure> {
    let mut listed = HashMap::<&str, usize>::new();
    let mut top = Vec::new();
    for note in &costs.notes {
        let count = listed.entry(&note.kind).or_default();
        if *count < costs.limit {
            *count += 1;
            top.push(links.note(note));
        }
    }
    let facts = context! {
        files => build.files.len(),
        functions => build.functions.len(),
        is_built_twice,
        not_analysed => Vec::from_iter(not_analysed.iter().map(|sentence| plain(sentence))),
        errors => findings.errors,
        warnings => findings.warnings,
        remarks => findings.remarks,
        accepted => findings.accepted,
        optimized_files => findings.optimized_files,
        findings => Vec::from_iter(findings.notes.iter().map(|note| links.note(note))),
        costs,
        top,
        left_out => site.left_out(),
    };
    site.fill("index.html", facts)
}
