//! Keeps glibc from holding on to memory that the agent has freed.

use std::time::Duration;

const TRIM_INTERVAL: Duration = Duration::from_secs(30);

/// glibc gives threads arenas of their own, and each keeps the memory that a list or a reload has freed.
pub(super) fn use_one_arena() {
    // SAFETY: mallopt takes no pointer, and no other thread has started yet.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// By itself glibc returns only the free memory at the end of its heap, so one small allocation can keep a burst resident.
pub(super) async fn return_free_memory() {
    loop {
        tokio::time::sleep(TRIM_INTERVAL).await;
        // SAFETY: malloc_trim takes no pointer, and may be called from any thread.
        #[cfg(target_env = "gnu")]
        unsafe {
            libc::malloc_trim(0);
        }
    }
}
