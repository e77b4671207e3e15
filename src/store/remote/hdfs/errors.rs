//! Sorts the errors of `hdfs-native`, and the Java exceptions inside them, into causes.

use std::io;

use hdfs_native::HdfsError;

use crate::base::error::ErrorKind;
use crate::store::remote::failure::{Cause, Failure};

const DENIED: Cause = Cause::Final(ErrorKind::AccessDenied);
const INVALID: Cause = Cause::Final(ErrorKind::InvalidArgument);

pub(super) fn sort(error: HdfsError) -> Failure {
    let (cause, said) = match &error {
        HdfsError::RPCError(class, message) | HdfsError::FatalRPCError(class, message) => {
            let name = class.rsplit(['.', '$']).next().unwrap_or(class);
            (exception(name, message), format!("the NameNode answered {name}: {message}"))
        }
        // The NameNode listed no replica. While it still waits for DataNodes to report, it is in
        // safe mode, and refuses to list such a block at all.
        HdfsError::DataTransferError(text) if text == "All DataNodes failed: []" => (
            Cause::Final(ErrorKind::OutputLost),
            "the NameNode knows of no copy of one of the file's blocks".to_owned(),
        ),
        // The rest is a dump of every replica's record.
        HdfsError::DataTransferError(text) if text.starts_with("All DataNodes failed") => {
            (Cause::Broken, "no DataNode could serve one of the file's blocks".to_owned())
        }
        HdfsError::IOError(inner) if inner.kind() == io::ErrorKind::ConnectionRefused => {
            (Cause::Unreachable, error.to_string())
        }
        HdfsError::FileNotFound(_) => (Cause::NoObject, error.to_string()),
        HdfsError::GSSAPIError(_, _, reason) => (DENIED, no_login(reason)),
        HdfsError::OperationFailed(reason) if reason.contains("libgssapi") => {
            (DENIED, no_login("libgssapi_krb5.so.2 is not installed"))
        }
        HdfsError::SASLError(_) | HdfsError::NoSASLMechanism => (DENIED, error.to_string()),
        HdfsError::AlreadyExists(_)
        | HdfsError::InvalidArgument(_)
        | HdfsError::InvalidPath(_)
        | HdfsError::IsADirectoryError(_)
        | HdfsError::UnsupportedErasureCodingPolicy(_)
        | HdfsError::UnsupportedFeature(_)
        | HdfsError::UrlParseError(_) => (INVALID, error.to_string()),
        _ => (Cause::Broken, error.to_string()),
    };
    // A stack trace follows the first line.
    let line = said.lines().next().unwrap_or_default();
    Failure::new(cause, line.chars().take(1000).collect::<String>())
}

/// Kerberos is tried only when no token fits, so its reason is half of the story.
fn no_login(reason: &str) -> String {
    format!(
        "the NameNode needs a Kerberos ticket, `hdfs.keytab`, or a current delegation token of its \
         own in the file that HADOOP_TOKEN_FILE_LOCATION names, and Kerberos failed: {reason}"
    )
}

fn exception(name: &str, message: &str) -> Cause {
    match name {
        "FileNotFoundException" => Cause::NoObject,
        "AccessControlException" if message.contains("is not a directory") => INVALID,
        "AccessControlException" | "AuthorizationException" | "InvalidToken" => DENIED,
        "SaslException" | "GSSException" | "SnapshotAccessControlException" => DENIED,
        "ParentNotDirectoryException" | "InvalidPathException" | "UnresolvedPathException" => {
            INVALID
        }
        "RpcNoSuchProtocolException" | "RpcNoSuchMethodException" => INVALID,
        "MaxDirectoryItemsExceededException" | "PathComponentTooLongException" => {
            Cause::Final(ErrorKind::LimitExceeded)
        }
        // As with a full disk, a task may succeed later.
        _ if name.contains("Quota") => Cause::Final(ErrorKind::Unavailable),
        "IOException" if message.starts_with("Requested replication factor") => INVALID,
        _ if message.contains("too busy") => Cause::Throttled,
        _ => Cause::Broken,
    }
}

/// A file that vanishes under its writer is no lost output: it was never committed.
pub(super) fn while_writing(failure: Failure) -> Failure {
    match failure.cause {
        Cause::NoObject => Failure::new(
            Cause::Final(ErrorKind::Unavailable),
            "the file was deleted while it was being written",
        ),
        _ => failure,
    }
}
