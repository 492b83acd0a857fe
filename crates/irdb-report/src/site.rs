//! The pages of a report while it is made, and the templates that they are filled from.
//!
//! The templates escape all that they are given, but for a [`Markup`](super::markup::Markup), which has
//! escaped its own text.

use std::sync::Arc;

use irdb::ranking::ASSUMED_BYTES;
use irdb_driver::failure::Failure;
use irdb_driver::run::Run;
use minijinja::Environment;
use serde::Serialize;

use super::Build;
use super::folder::OutputFile;
use super::numbers::{counted, number};

const TEMPLATES: [(&str, &str); 11] = [
    ("base.html", include_str!("templates/base.html")),
    ("parts.html", include_str!("templates/parts.html")),
    ("index.html", include_str!("templates/index.html")),
    ("finding.html", include_str!("templates/finding.html")),
    ("sources.html", include_str!("templates/sources.html")),
    ("source.html", include_str!("templates/source.html")),
    ("functions.html", include_str!("templates/functions.html")),
    ("function.html", include_str!("templates/function.html")),
    ("flames.html", include_str!("templates/flames.html")),
    ("passes.html", include_str!("templates/passes.html")),
    ("history.html", include_str!("templates/history.html")),
];

const ASSETS: [(&str, &str); 6] = [
    ("report.css", include_str!("browser/report.css")),
    ("common.js", include_str!("browser/common.js")),
    ("steps.js", include_str!("browser/steps.js")),
    ("tables.js", include_str!("browser/tables.js")),
    ("code.js", include_str!("browser/code.js")),
    ("flames.js", include_str!("browser/flames.js")),
];

pub struct Site {
    templates: Templates,
    files: Vec<OutputFile>,
    left_out: Vec<String>,
}

#[derive(Clone)]
pub struct Templates(Arc<Environment<'static>>);

impl Templates {
    pub fn fill(&self, template: &str, facts: impl Serialize) -> Result<String, Failure> {
        let page = self.0.get_template(template).and_then(|it| it.render(facts));
        let mut page = page.map_err(template_failure)?;
        // All pages are held until the end.
        page.shrink_to_fit();
        Ok(page)
    }
}

impl Site {
    pub fn new(title: String, run: &Run, build: &Build) -> Result<Site, Failure> {
        let mut has_passes = false;
        for &file in &build.files {
            has_passes |= run.db.read().dumps(file)?.is_some();
        }
        let mut environment = Environment::new();
        environment.set_trim_blocks(true);
        environment.set_lstrip_blocks(true);
        environment.add_global("program", title);
        environment.add_global("has_passes", has_passes);
        environment.add_global("assumed_bytes", ASSUMED_BYTES);
        environment.add_filter("number", number);
        environment.add_filter("counted", counted);
        for (name, text) in TEMPLATES {
            environment.add_template(name, text).map_err(template_failure)?;
        }
        let files = ASSETS.map(|(name, text)| OutputFile { name: name.into(), text: text.into() });
        let templates = Templates(Arc::new(environment));
        Ok(Site { templates, files: files.into(), left_out: Vec::new() })
    }

    pub fn templates(&self) -> Templates {
        self.templates.clone()
    }

    pub fn add(&mut self, name: &str, text: String) {
        self.files.push(OutputFile { name: name.into(), text });
    }

    /// Adds the page that has the name of its template.
    pub fn fill(&mut self, template: &str, facts: impl Serialize) -> Result<(), Failure> {
        let text = self.templates.fill(template, facts)?;
        self.add(template, text);
        Ok(())
    }

    /// Tells the reader what is missing, and how to see it.
    pub fn leave_out(&mut self, sentence: String) {
        self.left_out.push(sentence);
    }

    pub fn left_out(&self) -> &[String] {
        &self.left_out
    }

    pub fn files(&self) -> &[OutputFile] {
        &self.files
    }
}

fn template_failure(error: minijinja::Error) -> Failure {
    Failure::Usage(format!("a page of the report could not be made: {error}"))
}
