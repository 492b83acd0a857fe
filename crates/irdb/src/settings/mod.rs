//! A project's own settings, and the findings that it has accepted.
//!
//! [`Snapshot::findings`](crate::Snapshot::findings) gives all that the analysis found. A [`Triage`]
//! then applies `irdb.toml`, the `irdb: ignore[...]` comments and a baseline, as `irdb check` does.
//!
//! ```
//! use irdb::settings::{AcceptedBy, Config, Triage};
//! use irdb::{Database, Severity};
//!
//! let config = Config::parse("irdb.toml", "[functions]\npool_put = 'frees'")?;
//! let mut db = Database::new();
//! db.configure(&config)?;
//! let text = "define void @f(ptr %p) {
//!   call void @pool_put(ptr %p)
//!   call void @pool_put(ptr %p) ; irdb: ignore[double-free]
//!   ret void
//! }";
//! let file = db.add_text("example.ll", text)?;
//! let function = db.read().functions(file)?[0];
//!
//! let triaged = Triage::new(&config, Severity::Warning)?.findings(&db.read(), function)?;
//! assert!(triaged.reported.is_empty());
//! assert_eq!(triaged.accepted[0].by, AcceptedBy::Comment);
//! # Ok::<(), irdb::Error>(())
//! ```
//!
//! This module needs the cargo feature `settings`, which is on by default.

mod baseline;
mod comments;
mod config;
mod triage;

pub use baseline::Baseline;
pub use comments::Comments;
pub use config::Config;
pub use triage::{Accepted, AcceptedBy, Triage, Triaged};

use std::path::Path;

use crate::{Error, Result};

/// The text of a file that people edit, decoded as its byte-order mark says.
fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(Error::reading(&path.display().to_string()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
