//! Clocks, memory and statistics.

use std::ffi::c_int;

use rustix::time::{ClockId, clock_gettime};

/// User and system time of all this process's threads. Unlike the time of day, it stands still
/// while other processes have the processor.
pub fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// What glibc's allocator has handed out, its headers and rounding included.
pub fn heap_bytes() -> u64 {
    #[repr(C)]
    struct Mallinfo {
        _arena_and_block_counts: [c_int; 4],
        mapped: c_int,
        _fast_bins: [c_int; 2],
        allocated: c_int,
        _free: [c_int; 2],
    }
    // SAFETY: this is `struct mallinfo` of <malloc.h>, and the function has no preconditions.
    unsafe extern "C" {
        safe fn mallinfo() -> Mallinfo;
    }
    let info = mallinfo();
    u64::from(info.mapped.cast_unsigned()) + u64::from(info.allocated.cast_unsigned())
}

/// Of at least one value.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}

pub fn format_seconds(seconds: f64) -> String {
    let (value, unit) = if seconds < 1.0 { (seconds * 1e3, "ms") } else { (seconds, "s") };
    format!("{value:.*} {unit}", usize::from(value < 20.0))
}

pub fn format_bytes(bytes: f64) -> String {
    format!("{:.1} MiB", bytes / f64::from(1 << 20))
}
