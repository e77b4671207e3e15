//! Who may use the files and folders that are made below a root.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

use crate::store::sharing::{Modes, is_for_group};

const SET_GROUP: u32 = 0o2000;

/// A group-writable root alone shows no intent, since `mkdir` makes one under a umask of 002. Nor
/// would its files be that group's.
pub(super) fn below(root: &File) -> io::Result<Modes> {
    let mode = root.metadata()?.mode() & 0o7777;
    let is_shared = is_for_group(mode) && (mode & SET_GROUP != 0 || has_default_acl(root));
    let modes = Modes::below(mode, is_shared);
    Ok(Modes {
        folder: modes.folder | mode & SET_GROUP,
        top: modes.top | mode & SET_GROUP,
        ..modes
    })
}

fn has_default_acl(folder: &File) -> bool {
    let no_room: &mut [u8] = &mut [];
    rustix::fs::fgetxattr(folder, "system.posix_acl_default", no_room).is_ok()
}
