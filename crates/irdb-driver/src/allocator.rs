//! Has the allocator give memory back. It is tuned for a run that ends soon, and the server and
//! `--watch` stay.

/// One live object keeps a whole huge page, and with it much of a closed file's memory.
pub fn use_small_pages() {
    mimalloc::option_set_enabled(mimalloc::sys::mi_option_allow_thp, false);
    // The allocator has already asked for huge pages for its first memory.
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::thread::disable_transparent_huge_pages(true) {
        tracing::info!(%error, "huge pages stay on");
    }
}

/// Hands this thread's free memory to the system. The allocator would keep it until the thread is
/// busy again, which in an idle server is never.
pub fn return_free_memory() {
    mimalloc::collect(true);
}

/// The same for this thread and for each of the pool's.
pub fn return_free_memory_of_pool() {
    return_free_memory();
    rayon::spawn_broadcast(|_| return_free_memory());
}
