//! The arguments that say what is kept between runs.

use std::path::PathBuf;

use clap::Args;
use irdb::Cache;
use irdb_project::default_cache_dir;

use super::parse_size;

const CACHE: &str = "Cache";

#[derive(Args, Clone)]
pub struct CacheArgs {
    /// Where results are kept and projects are built [default: irdb, in the user's cache folder;
    /// plain IR keeps nothing]
    #[arg(long, value_name = "DIR", help_heading = CACHE)]
    pub cache_dir: Option<PathBuf>,
    /// Neither use nor keep results
    #[arg(long, help_heading = CACHE)]
    pub no_cache: bool,
    /// The size of that folder past which the least recently used programs are removed
    #[arg(long, value_name = "SIZE", default_value = "16G", help_heading = CACHE)]
    #[arg(value_parser = parse_size)]
    pub cache_limit: usize,
    /// Compute each cached result again, and fail if one differs
    #[arg(long, conflicts_with = "no_cache", help_heading = CACHE)]
    pub verify_cache: bool,
}

impl CacheArgs {
    /// The cache of results, if there is to be one. `by_default` is whether that needs no `--cache-dir`.
    pub fn open(&self, by_default: bool) -> irdb::Result<Option<Cache>> {
        let folder = self.cache_dir.clone().or_else(|| default_cache_dir().filter(|_| by_default));
        let Some(folder) = folder.filter(|_| !self.no_cache) else { return Ok(None) };
        let cache =
            Cache::open(folder)?.with_limit(self.cache_limit as u64 - self.limit_for_builds());
        Ok(Some(if self.verify_cache { cache.with_verification() } else { cache }))
    }

    /// IR is several times as large as the results about it.
    pub(super) fn limit_for_builds(&self) -> u64 {
        self.cache_limit as u64 / 4 * 3
    }
}
