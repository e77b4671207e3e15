//! What each store calls the permissions that Dovetail needs.

use crate::base::error::{Error, ErrorKind};
use crate::store::Zone;

#[derive(Clone, Copy)]
pub enum Permission {
    Write,
    WriteParts,
    Read,
    /// Without the right to list, S3 answers for a missing object as for a forbidden one.
    ReadMissing,
    List,
    Delete,
    Abort,
    ListUploads,
}

impl Permission {
    /// Its name in the root's store, if the error is for want of it and not of valid credentials.
    pub fn missing(self, root: &str, error: &Error) -> Option<&'static str> {
        use Permission::*;
        let said = |code: &str| error.store_code() == Some(code);
        let name = match root.split(':').next()? {
            _ if error.kind() != ErrorKind::AccessDenied => return None,
            "file" | "hdfs" | "alluxio" => match self {
                Read | ReadMissing | List | ListUploads => "read access to the root folder",
                Write | WriteParts | Delete | Abort => "write access to the root folder",
            },
            "s3" if said("AccessDenied") && root.split('/').nth(2).and_then(Zone::of).is_some() => {
                "s3express:CreateSession"
            }
            "s3" if said("AccessDenied") => match self {
                Write | WriteParts => "s3:PutObject",
                Read => "s3:GetObject",
                ReadMissing => "s3:GetObject or s3:ListBucket",
                List => "s3:ListBucket",
                Delete => "s3:DeleteObject",
                Abort => "s3:AbortMultipartUpload",
                ListUploads => "s3:ListBucketMultipartUploads",
            },
            "gs" if said("AccessDenied") => match self {
                Write => "storage.objects.create",
                WriteParts => "storage.multipartUploads.create",
                Read | ReadMissing => "storage.objects.get",
                List => "storage.objects.list",
                Delete => "storage.objects.delete",
                Abort => "storage.multipartUploads.abort",
                ListUploads => "storage.multipartUploads.list",
            },
            _ if said("AuthorizationPermissionMismatch") => match self {
                Write | WriteParts => "write (w)",
                Read | ReadMissing => "read (r)",
                List | ListUploads => "list (l)",
                Delete | Abort => "delete (d)",
            },
            _ => return None,
        };
        Some(name)
    }
}
