//! `prepare-state FOLDER GROUP` lets a group write the state folder, and shuts everyone else out.
//!
//! The kubelet creates a hostPath folder for root, and applies no fsGroup to it. This is all that
//! runs as root, so it is a program of its own. It needs no capability, because an owner may change
//! a folder's mode and hand it to one of the owner's own groups.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::process::ExitCode;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let Some((folder, group)) = (match &args[..] {
        [folder, group] => group.to_str().and_then(|group| group.parse().ok()).map(|group| (folder, group)),
        _ => None,
    }) else {
        eprintln!("usage: prepare-state FOLDER GROUP_ID");
        return ExitCode::from(2);
    };
    match chown(folder, None, Some(group)).and_then(|()| set_permissions(folder, Permissions::from_mode(0o770))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!(
                "error: cannot hand {} to the group {group}: {error}. The folder must belong to root and be writable. \
                 If you prepare it yourself, set node.state.prepare to false",
                folder.display()
            );
            ExitCode::FAILURE
        }
    }
}
