//! The notification `irdb/status`: what the server is doing, or what is wrong.

use irdb::render::plain;
use lsp_types::{LspNotificationMethod, MessageDirection, Notification, Uri};
use serde::{Deserialize, Serialize};

use super::Sources;
use super::worker::Role;

/// The log has the rest.
const MAX_PROBLEMS: usize = 5;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    state: State,
    message: String,
    /// The open source files that differ from the text that was checked.
    out_of_date: Vec<Uri>,
    /// Those that no IR comes from.
    not_built: Vec<Uri>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Building,
    Checking,
    Ready,
    Error,
}

impl Notification for Status {
    type Params = Status;
    const METHOD: LspNotificationMethod<'static> = LspNotificationMethod::new("irdb/status");
    const MESSAGE_DIRECTION: MessageDirection = MessageDirection::ServerToClient;
}

impl Sources {
    pub(super) fn status(&self) -> Status {
        let (state, message) = self.state();
        let mut status = Status { state, message, out_of_date: Vec::new(), not_built: Vec::new() };
        for document in self.documents.values() {
            let Some(checked) = self.checked.get(&document.path) else { continue };
            if checked.texts.is_empty() {
                status.not_built.push(document.uri.clone());
            } else if !checked.texts.iter().all(|text| document.is(text)) {
                status.out_of_date.push(document.uri.clone());
            }
        }
        status.out_of_date.sort_by(|one, other| one.0.cmp(&other.0));
        status.not_built.sort_by(|one, other| one.0.cmp(&other.0));
        status
    }

    /// Findings matter more than hints, and their pipeline comes first.
    fn state(&self) -> (State, String) {
        if let Some(mistake) = self.mistake.or(self.settings_mistake.as_deref()) {
            return (State::Error, plain(mistake).into());
        }
        for pipeline in &self.pipelines {
            let purpose = match pipeline.role {
                Role::Findings => " for findings",
                Role::Hints => " for hints",
                Role::Both => "",
            };
            if pipeline.is_building() {
                return (State::Building, format!("building the project{purpose}"));
            } else if pipeline.is_checking {
                return (State::Checking, format!("reading the IR{purpose}"));
            } else if !pipeline.problems.is_empty() {
                return (State::Error, summary(&pipeline.problems));
            }
        }
        (State::Ready, "all IR is checked".into())
    }
}

/// One problem a line.
fn summary(problems: &[String]) -> String {
    let mut lines: Vec<String> =
        problems.iter().take(MAX_PROBLEMS).map(|problem| plain(problem).into()).collect();
    if problems.len() > MAX_PROBLEMS {
        lines.push(format!("and {} more", problems.len() - MAX_PROBLEMS));
    }
    lines.join("\n")
}
