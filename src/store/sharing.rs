//! The modes of what is made in a root that has them: a folder, or HDFS.

/// What is made is its maker's alone, unless the root is shared with a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Modes {
    pub file: u32,
    pub folder: u32,
    /// Of the folders right below the root.
    pub top: u32,
}

impl Modes {
    pub(super) const PRIVATE: Self = Self { file: 0o600, folder: 0o700, top: 0o700 };

    /// All applications use the top folders, which hold no rows, so whoever may write to the root
    /// is let into them.
    pub(super) fn below(root_mode: u32, is_shared: bool) -> Self {
        let top = if root_mode & 0o022 == 0 { Self::PRIVATE.top } else { root_mode };
        match is_shared {
            true => Self { file: 0o660, folder: 0o770, top },
            false => Self { top, ..Self::PRIVATE },
        }
    }
}

/// Whether a folder's group may write to it, and others may not. Where all may write, anyone could
/// make a top folder first, and so choose the group of what is put in it.
pub(super) fn is_for_group(mode: u32) -> bool {
    mode & 0o072 == 0o070
}
