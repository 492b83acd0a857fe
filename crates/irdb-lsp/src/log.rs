//! The server's own log, on standard error.

use std::env::VarError;

use irdb_driver::failure::Failure;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;

const VARIABLE: &str = "IRDB_LOG";

/// Does nothing unless the variable is set.
pub fn start() -> Result<(), Failure> {
    let filter = match std::env::var(VARIABLE) {
        Ok(setting) if !setting.is_empty() => parse(&setting),
        Ok(_) | Err(VarError::NotPresent) => return Ok(()),
        Err(VarError::NotUnicode(_)) => None,
    };
    let Some(filter) = filter else {
        return Err(Failure::Usage(format!(
            "{VARIABLE} must be error, warn, info, debug or trace, or a list such as \
             irdb=debug,salsa=info"
        )));
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let subscriber = tracing_subscriber::registry().with(lines).with(filter);
    tracing::subscriber::set_global_default(subscriber).map_err(super::broken)
}

/// A bare level is for irdb alone, since salsa's log would bury it.
fn parse(setting: &str) -> Option<Targets> {
    if setting.contains('=') {
        return setting.parse().ok();
    }
    let level: LevelFilter = setting.parse().ok()?;
    Some(Targets::new().with_target("irdb", level))
}
