//! Shuffle on object storage, with no shuffle servers.
