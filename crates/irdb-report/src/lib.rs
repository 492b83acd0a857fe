//! `irdb report`: static pages of findings, costs, sources, IR, flame graphs and passes.
//!
//! The facts are gathered once, as notes. Each kind of page has a budget, which goes first to the
//! files and functions with the gravest notes, and no link leads to a page that found no room.

mod args;
mod colours;
mod costs;
mod finding_pages;
mod findings;
mod flames;
mod folder;
mod function_pages;
mod index;
mod lines;
mod links;
mod listing;
mod markup;
mod notes;
mod numbers;
mod passes;
mod short_names;
mod site;
mod source_pages;
mod sources;

use std::path::Path;

use irdb::facts::CostKind;
use irdb::ranking::Scope;
use irdb::render::plain;
use irdb::settings::Triage;
use irdb::{FileId, FunctionId, Severity};
use irdb_driver::args::{ProgramArgs, Selection};
use irdb_driver::costs::program_costs;
use irdb_driver::inputs::selected;
use irdb_driver::profiling;
use irdb_driver::run::Run;
use irdb_driver::{Failure, Options, Outcome};
use irdb_project::{Kind, Mode};

pub use self::args::ReportArgs;
use self::costs::Costs;
use self::findings::Findings;
use self::folder::Folder;
use self::links::Links;
use self::notes::Note;
use self::numbers::counted;
use self::site::Site;
use self::sources::Sources;

const INLINED: &str = "The costs and flame graphs: the release build has inlined or dropped the \
                       function, so its callers have them.";

/// The IR of a program, and the functions in it that the report is about.
#[derive(Clone)]
struct Build {
    files: Vec<FileId>,
    functions: Vec<FunctionId>,
}

/// Writes the report into the folder `args.output`, and a summary to standard error.
pub fn run(args: &ReportArgs, options: &Options) -> Result<Outcome, Failure> {
    profiling::check_flags(&args.run, &args.program)?;
    let folder = Folder::at(&args.output)?;
    let mut config = options.config_for(&args.program.paths[0])?;
    if args.baseline.is_some() {
        config.set_baseline(args.baseline.clone());
    }
    let mut run = Run::configured(options, &config)?;
    let triage = Triage::new(&config, if args.all { Severity::Note } else { Severity::Warning })?;
    run.prepare_for(&args.program)?;
    let is_project = args.program.paths.iter().any(|path| Kind::of(path).is_some());
    let unoptimized = is_project.then(|| open_unoptimized(&mut run, &triage, args)).transpose()?;
    let files = run.open_build(&args.program, Mode::Release)?;
    // A project's function may be in only one of its builds: the optimizer inlines some, and makes others.
    let (functions, not_found) = match select(&run, &files, args) {
        Err(failure @ Failure::Usage(_)) if is_project => (Vec::new(), Some(failure)),
        functions => (functions?, None),
    };
    let release = Build { files, functions };

    let mut site = Site::new(title(&args.program, run.project_folder()), &run, &release)?;
    let measured = profiling::measure(&run, &args.run, &args.costs)?;
    if let Some(caveat) = &measured.caveat {
        site.leave_out(format!("The rest of the run: {caveat}."));
    }
    let checked = unoptimized.unwrap_or_else(|| release.clone());
    if let Some(failure) = not_found {
        if checked.functions.is_empty() {
            return Err(failure);
        }
        site.leave_out(INLINED.into());
    }

    let findings = Findings::gather(&mut run, &mut site, &checked, &triage, args)?;
    let scope = args.costs.scope(run.project_folder());
    let program =
        program_costs(&mut run, &release.files, &measured.costs, scope.clone(), args.kind)?;
    let costs = Costs::gather(&run.db.read(), &mut site, &program, &release, args, &scope)?;
    let notes: Vec<&Note> = findings.notes.iter().chain(&costs.notes).collect();

    let builds = [&release, &checked];
    let mut sources =
        Sources::find(run.db.snapshot(), &builds, &program, &scope, run.project_folder())?;
    if args.function.is_some() {
        sources.narrow_to(&run.db.read(), &builds)?;
    }
    source_pages::choose(&mut sources, &notes);
    let listed = if release.functions.is_empty() { &checked.functions } else { &release.functions };
    let functions = function_pages::write(&mut run, &mut site, &release, listed, &sources, &notes)?;
    let links = Links { sources: &sources, functions };
    finding_pages::write(run.db.snapshot(), &mut site, &links, &findings.notes)?;
    source_pages::write(&mut site, &links, &notes, &costs)?;
    passes::write(&mut run, &mut site, &links, &release, args.function.as_deref())?;

    // In a narrower scope, an allocation would stop at the line that pays for it.
    let whole = if scope == Scope::Everywhere && args.kind != Some(CostKind::Panic) {
        program
    } else {
        let options = measured.costs.options(Scope::Everywhere)?;
        run.db.read().program_costs(&release.files, &options)?
    };
    let roots = args.function.as_ref().map(|_| release.functions.as_slice());
    flames::write(run.db.snapshot(), &mut site, &links, &whole, roots)?;
    let is_built_twice = checked.files != release.files;
    let subject = Build { files: release.files.clone(), functions: listed.clone() };
    index::write(&mut site, &links, &subject, &findings, &costs, is_built_twice, &run.left_out())?;

    folder.replace(site.files())?;
    run.finish(Some(summary(&site, &args.output)))?;
    run.release();
    Ok(if findings.errors > 0 { Outcome::InputHasErrors } else { Outcome::Clean })
}

/// The build that findings come from, as a program of its own: the optimizer would erase the bugs.
fn open_unoptimized(run: &mut Run, triage: &Triage, args: &ReportArgs) -> Result<Build, Failure> {
    let files = run.open_build(&args.program, Mode::Unoptimized)?;
    // Only a database of one program can be saved. This one costs most, and `check` shares it.
    if run.keeps_results() && args.function.is_none() {
        run.functions_with_findings(&files, triage.least_to_check())?;
        run.db.save_cache();
    }
    let functions = match select(run, &files, args) {
        Err(Failure::Usage(_)) => Vec::new(),
        functions => functions?,
    };
    Ok(Build { files, functions })
}

fn select(run: &Run, files: &[FileId], args: &ReportArgs) -> Result<Vec<FunctionId>, Failure> {
    selected(&run.db.read(), files, &Selection { function: args.function.clone(), at: None })
}

fn title(program: &ProgramArgs, project_folder: Option<&Path>) -> String {
    let first = project_folder.unwrap_or(&program.paths[0]);
    let first = std::path::absolute(first).unwrap_or(first.into());
    let name = first.file_name().unwrap_or(first.as_os_str()).to_string_lossy();
    match program.paths.len() {
        1 => plain(&name).into(),
        paths => format!("{} and {} more", plain(&name), paths - 1),
    }
}

fn summary(site: &Site, output: &Path) -> String {
    let pages = site.files().iter().filter(|file| file.name.ends_with(".html")).count();
    let bytes: usize = site.files().iter().map(|file| file.text.len()).sum();
    let first = output.join("index.html");
    let mut summary = format!(
        "wrote {} ({:.1} MB); open {}",
        counted(pages, "page"),
        bytes as f64 / 1e6,
        plain(&first.to_string_lossy())
    );
    if !site.left_out().is_empty() {
        summary += "\nleft out:";
        for sentence in site.left_out() {
            summary += &format!("\n  {}", plain(sentence));
        }
    }
    summary
}
