//! Settings as people type them, exit codes, and output that goes nowhere.

use std::fs::{self, File};

use super::{dovetail, json, on_folder, said, text};
use crate::support::s3::{ACCESS_KEY, SECRET_KEY, Server};

#[test]
fn settings_come_pasted_from_a_file_or_from_the_environment() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let pasted = [
        ("spark.shuffle.manager", "io.dovetail.spark.DovetailShuffleManager"),
        ("spark.shuffle.dovetail.root", "s3a://shuffle/root/"),
        ("exchange.dovetail.s3.endpoint", server.endpoint()),
        ("exchange.dovetail.check-on-start", "false"),
        ("spark.shuffle.dovetail.useHadoopSettings", "false"),
        ("S3_ACCESS_KEY", ACCESS_KEY),
        ("s3.secretKey ", SECRET_KEY),
    ];
    text(&pasted.map(|(name, value)| (name.to_owned(), value.to_owned())).to_vec(), &["ls"], 0);

    // A root that is named stands in for all of the file's.
    let file = folder.path().join("dovetail.properties");
    let lines = format!("root /absent\r\ndraining-root /gone\r\ns3.endpoint {}", server.endpoint());
    fs::write(&file, lines).unwrap();
    let mut command = dovetail(&vec![], &["ls", "s3://shuffle/root"]);
    command.env("DOVETAIL_SETTINGS_FILE", &file);
    command.env("AWS_ACCESS_KEY_ID", ACCESS_KEY).env("AWS_SECRET_ACCESS_KEY", SECRET_KEY);
    assert!(said(command.output().unwrap(), 0).contains("0 applications"));
}

#[test]
fn a_slip_is_explained_and_shows_no_secret() {
    for (arguments, words) in [
        ("ls", "no root is given"),
        ("ls /a --set s3.secret-key hunter2", "NAME=VALUE"),
        ("ls /a --set s3.secret-key= hunter2", "`s3.secret-key` is empty"),
        ("ls /a --set s3.secert-key=hunter2", "the nearest name is `s3.secret-key`"),
        ("ls s3.secret-key=hunter2", "after --set"),
        ("ls --s3.secret-key=hunter2", "--s3.secret-key"),
        ("--set s3.secret-key hunter2 ls", "subcommand"),
        ("--set memroy=1g ls /a --set threads=1", "memroy"),
        ("ls s3://me:hunter2@bucket/a", "`s3.secret-key`"),
        ("ls /a --set lease.timeout=0", "`off` keeps no lease"),
        ("sweep /a --delete --dry-run", "cannot be used with"),
    ] {
        let typed: Vec<_> = arguments.split(' ').collect();
        let in_json = json(&vec![], &typed, 2)["error"]["message"].to_string();
        for said in [text(&vec![], &typed, 2), in_json] {
            assert!(said.contains(words) && !said.contains("hunter2"), "{arguments}: {said}");
        }
    }
}

#[test]
fn a_root_that_is_absent_is_an_error_and_is_not_made() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("typo");
    for arguments in [&["ls"][..], &["inspect"], &["verify"], &["sweep", "--delete"]] {
        assert_eq!(json(&on_folder(&root), arguments, 5)["error"]["code"], 5);
    }
    text(&vec![], &["replay", "list", root.to_str().unwrap()], 5);
    assert!(!root.exists());
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is() {
    let folder = tempfile::tempdir().unwrap();
    let ls = || dovetail(&on_folder(folder.path()), &["ls"]);
    let (_, closed) = std::io::pipe().unwrap();
    assert_eq!(said(ls().stdout(closed).output().unwrap(), 0), "");
    let full = File::options().write(true).open("/dev/full").unwrap();
    assert!(said(ls().stdout(full).output().unwrap(), 70).contains("cannot write the output"));
}
