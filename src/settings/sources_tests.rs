//! The settings file, and the order of sources.

use std::collections::BTreeMap;

use super::*;
use crate::base::error::ErrorKind;

type Pairs<'a> = &'a [(&'a str, &'a str)];

/// Runs `call` on the pairs and a file, whose name has a space, a comma and an accent.
fn with_file<T>(bytes: &[u8], pairs: Pairs<'_>, call: fn(Pairs<'_>) -> Result<T>) -> Result<T> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("été 1,2.conf");
    std::fs::write(&path, bytes).unwrap();
    call(&[pairs, &[("Settings_File", path.to_str().unwrap())]].concat())
}

fn resolved(file: impl AsRef<[u8]>, pairs: Pairs<'_>) -> BTreeMap<&'static str, String> {
    let all = with_file(file.as_ref(), pairs, |pairs| Settings::resolve(pairs.iter().copied()));
    all.unwrap().into_iter().filter(|(name, _)| *name != "settings-file").collect()
}

#[track_caller]
fn assert_resolves(file: impl AsRef<[u8]>, pairs: Pairs<'_>, expected: Pairs<'_>) {
    let expected = expected.iter().map(|(name, value)| (*name, value.to_string())).collect();
    assert_eq!(resolved(file, pairs), expected);
}

#[track_caller]
fn assert_refused(file: impl AsRef<[u8]>, pairs: Pairs<'_>, phrases: &[&str]) {
    let parsed = with_file(file.as_ref(), pairs, |pairs| Settings::parse(pairs.iter().copied()));
    let error = parsed.expect_err("accepted");
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert!(!error.to_string().contains("hunter2"), "{error}");
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "no {phrase:?} in: {error}");
    }
}

#[test]
fn a_file_is_read_however_it_was_saved() {
    for line_end in ["\n", "\r\n", "\r"] {
        let plain = ["root = /mnt/été 🦆", "", "# memory = 2g", "memory = 1g"].join(line_end);
        let marked = format!("\u{feff}{plain}");
        let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        let (little, big): (Vec<u8>, _) = (utf16(u16::to_le_bytes), utf16(u16::to_be_bytes));
        for bytes in [little, big, marked.into(), plain.into()] {
            assert_resolves(bytes, &[], &[("root", "/mnt/été 🦆"), ("memory", "1g")]);
        }
    }
}

#[test]
fn utf16_with_no_mark_is_refused() {
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let file: Vec<_> = "# ours\r\nroot = /a".encode_utf16().flat_map(bytes).collect();
        assert_refused(file, &[], &["save the file as UTF-8"]);
    }
}

#[test]
fn a_windows_code_page_is_refused_only_where_it_matters() {
    assert_resolves(b"# \xe9t\xe9\r\nroot=/a # \xe9t\xe9\r\n", &[], &[("root", "/a")]);
    assert_refused(b"\r\nroot=/\xe9t\xe9\r\n", &[], &["2.conf, line 2", "save the file as UTF-8"]);
}

#[test]
fn a_line_is_taken_in_each_spelling() {
    let lines = [
        ("root=/a b", "/a b"),
        ("  ROOT :\t/a b  ", "/a b"),
        ("root\t/a=b", "/a=b"),
        ("root s3://b/x", "s3://b/x"),
        ("root = “/a b”", "/a b"),
        ("root = /a#b # the old one", "/a#b"),
        ("root = '/a #2' #", "/a #2"),
        ("! one\n; two\n// three \\\nroot = /a,\\\n   /b", "/a,/b"),
        ("root = /a\\tb", "/a\\tb"),
        ("spark.shuffle.manager  io.dovetail.X\nspark.shuffle.dovetail.root  /a", "/a"),
        ("exchange-manager.name=dovetail\nexchange.dovetail.root=s3\\://b/\\u00e9", "s3://b/é"),
        ("root = /${ENV:CARGO_PKG_NAME}/${env:CARGO_PKG_NAME}", "/dovetail/dovetail"),
        ("memory =\nthreads = # later\nroot = /a", "/a"),
    ];
    for (text, root) in lines {
        assert_eq!(resolved(text, &[]), [("root", root.to_owned())].into(), "{text}");
    }
}

#[test]
fn a_file_that_java_stored_is_read_as_java_would() {
    let stored = r"#Wed Dec 30 06:00:00 UTC 2026
root=file\:/data/\u00E9t\u00E9 \#2
s3.secret-key=a\\b\!c\=\=
hdfs.properties=a\=b\nc\=d";
    let expected = [
        ("root", "file:/data/été #2"),
        ("s3.secret-key", r"a\b!c=="),
        ("hdfs.properties", "a=b\nc=d"),
    ];
    assert_resolves(stored, &[], &expected);
    assert_resolves(r"hdfs.user = CORP\ursula", &[], &[("hdfs.user", r"CORP\ursula")]);
    assert_resolves(r"s3.secret-key = 'a\=b'", &[], &[("s3.secret-key", r"a\=b")]);
    assert_refused(r"s3.secret-key = hunter2\=\x", &[], &["line 1", "escape"]);
}

#[test]
fn an_error_gives_the_line_and_no_secret() {
    let lines = [
        ("memroy = 1g", "`memroy`; the nearest name is `memory`"),
        ("s3.secert-key = hunter2", "`s3.secret-key`"),
        ("s3.secret-keyhunter2==", "`s3.secret-key`"),
        ("hunter2", "not a name and a value"),
        ("hunter2==", "unknown setting"),
        ("memory = plenty", "`plenty`"),
        ("memory 1g s3.secret-key hunter2", "runs on into `s3.secret-key`"),
        ("spill.dir=/a exchange.dovetail.s3.secret-key=hunter2", "runs on"),
        ("s3.secret-key = hunter2", "`s3.access-key` is missing"),
        ("s3.secret-key = a #hunter2", "comment"),
        ("s3.secret-key =", "is empty"),
        ("s3.role-arn =", "is empty"),
        ("memory = 1g # was D:\\tmp\\\nencryption.key = hunter2", "join the next line"),
        ("s3.secret-key = ${hunter2}", "not filled in"),
        ("s3.secret-key = ${ENV:hunter2}", "not set"),
        ("s3.secret-key = ${ENV:=\0}", "UTF-8"),
        ("exchange.dovetail.s3.secret-key = \\uhunter2", "escape"),
        ("encryption.key = abcd", "2 bytes"),
        ("spark.hadoop.fs.s3a.secret.key hunter2", "do not read this file"),
        ("useHadoopSettings = false", "do not read this file"),
        ("settings-file = /other", "another"),
        ("default.memory = 1g", "`memory`"),
        ("root = /b", "line 1) (`root` is in"),
    ];
    for (line, phrase) in lines {
        assert_refused(format!("root = /a\r\n\r\n{line}"), &[], &["2.conf, line 3", phrase]);
    }
}

#[test]
fn a_file_that_cannot_be_used_is_named() {
    let cases = [
        ("/no/such/file", "/no/such/file, which cannot be read"),
        ("/", "cannot be read"),
        ("/dev/zero", "over the limit"),
        ("s3://bucket/file", "neither a path"),
        (" ", "is empty"),
    ];
    for (path, phrase) in cases {
        let error = Settings::parse([("root", "/a"), ("settings-file", path)]).unwrap_err();
        let message = error.to_string();
        assert!(message.contains("`settings-file`") && message.contains(phrase), "{message}");
    }
}

#[test]
fn direct_settings_beat_the_file_which_beats_defaults() {
    let pairs = [
        ("memory", "1g"),
        ("threads", " "),
        ("default.memory", "3g"),
        ("default.threads", "not even parsed"),
        ("default.prefixes", "3"),
        ("default.s3.endpoint", ""),
    ];
    let expected = [("memory", "1g"), ("threads", "2"), ("prefixes", "3")];
    assert_resolves("memory 2g\nthreads 2", &pairs, &expected);
    assert_refused("root /a", &[("default.threads", "0")], &["`threads` is derived from"]);
}

#[test]
fn credentials_come_from_one_source() {
    let derived = [
        ("default.s3.access-key", "tables"),
        ("default.s3.secret-key", "tables"),
        ("default.s3.session-token", "tables"),
        ("default.s3.region", "r"),
    ];
    let file = "root s3://b\ns3.access-key a\ns3.secret-key hunter2\n";
    let expected = |access, secret| {
        [
            ("root", "s3://b"),
            ("s3.region", "r"),
            ("s3.access-key", access),
            ("s3.secret-key", secret),
        ]
    };
    assert_resolves(file, &derived, &expected("a", "hunter2"));
    let direct = [&derived[..], &[("s3.access-key", "c"), ("s3.secret-key", "d")]].concat();
    assert_resolves(format!("{file}s3.session-token t"), &direct, &expected("c", "d"));

    let token_service = [("default.s3.sts-endpoint", "tables")];
    assert_resolves("s3.profile own", &token_service, &[("s3.profile", "own")]);

    assert_refused("root /a\ns3.access-key a", &derived, &["`s3.secret-key` is missing"]);
    assert_refused(file, &[("s3.access-key", "c")], &["`s3.secret-key` is missing"]);
    assert_refused(file, &[("s3.session-token", "t")], &["different places", "line 2"]);
}

#[test]
fn what_was_derived_for_one_server_is_not_used_with_another() {
    let derived = [
        ("default.s3.endpoint", "tables:9000"),
        ("default.s3.access-key", "a"),
        ("default.s3.region", "r"),
        ("default.memory", "1g"),
    ];
    for derived in [&derived[..], &derived[1..]] {
        assert_resolves("s3.endpoint b", derived, &[("s3.endpoint", "b"), ("memory", "1g")]);
        assert_eq!(resolved("", derived).len(), derived.len());
    }
    assert_eq!(resolved("s3.endpoint https://Tables:9000/", &derived).len(), derived.len());
    let same = [&derived[..], &[("s3.endpoint", "tables:9000")]].concat();
    assert_eq!(resolved("", &same).len(), derived.len());
}

#[test]
fn a_connection_string_names_a_server_too() {
    let derived = [("default.azure.endpoint", "tables"), ("default.azure.account", "tables")];
    assert_resolves("azure.connection-string a", &derived, &[("azure.connection-string", "a")]);
}

#[test]
fn a_derived_key_goes_with_the_derived_encryption() {
    let derived = [("default.s3.sse", "sse-c"), ("default.s3.sse-key", "a")];
    assert_resolves("s3.sse sse-kms", &derived, &[("s3.sse", "sse-kms")]);
}

#[test]
fn a_derived_level_goes_with_the_derived_codec() {
    let derived = [("default.compression", "zstd"), ("default.compression.level", "3")];
    assert_resolves("compression lz4", &derived, &[("compression", "lz4")]);
    let expected = [("compression", "zstd"), ("compression.level", "5")];
    assert_resolves("compression.level 5", &derived, &expected);
}
