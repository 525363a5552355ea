//! Time. `std::time::SystemTime::now` and `Instant::now` panic in a plugin.

use std::time::Duration;

use crate::host;

/// Milliseconds since the Unix epoch. It can jump.
pub fn unix_millis() -> i64 {
    host::unix_millis()
}

/// The time since the machine booted. It never goes back within one boot.
pub fn uptime() -> Duration {
    Duration::from_millis(host::uptime_millis())
}

/// Changes when the machine boots.
pub fn boot_id() -> String {
    host::boot_id()
}
