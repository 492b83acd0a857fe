//! How many findings a project has accepted, for a summary.

use std::collections::BTreeMap;

use irdb::FileId;
use irdb::settings::{Accepted, AcceptedBy};

use crate::repeats::{Repeats, SourceKey};
use crate::run::Run;
use crate::words::counted;

pub struct AcceptedCount {
    counts: BTreeMap<AcceptedBy, usize>,
    /// In a project, a finding that several files share counts once, as it would be reported once.
    repeats: Option<Repeats>,
}

impl AcceptedCount {
    pub fn new(run: &Run) -> AcceptedCount {
        let repeats = run.project_folder().map(|_| Repeats::default());
        AcceptedCount { counts: BTreeMap::new(), repeats }
    }

    pub fn add(&mut self, file: FileId, accepted: &[Accepted]) {
        for Accepted { finding, by, .. } in accepted {
            let is_repeat = |repeats: &mut Repeats| repeats.is_repeat(file, SourceKey::of(finding));
            if !self.repeats.as_mut().is_some_and(is_repeat) {
                *self.counts.entry(*by).or_default() += 1;
            }
        }
    }

    /// Such as "accepted 3 findings: 1 by comments, 2 by the baseline". `None` if there are none.
    pub fn sentence(&self) -> Option<String> {
        let mut parts = Vec::new();
        for (by, count) in &self.counts {
            let means = match by {
                AcceptedBy::Comment => "comments",
                AcceptedBy::Baseline => "the baseline",
                _ => "the settings",
            };
            parts.push(format!("{count} by {means}"));
        }
        let findings = counted(self.counts.values().sum(), "finding");
        (!parts.is_empty()).then(|| format!("accepted {findings}: {}", parts.join(", ")))
    }
}
