//! Whether results are made to outlast a sweep.

use irdb_store::spelled_as_in_json;
use serde::{Deserialize, Serialize};

/// What becomes of the facts that a sweep computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Retention {
    /// They stay in the database as the budget allows, so that a sweep after an edit redoes little.
    Keep,
    /// They are dropped once used. This is the faster and smaller choice for a single run.
    Discard,
}

spelled_as_in_json!(Retention);
