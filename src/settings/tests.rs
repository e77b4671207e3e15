use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::base::error::ErrorKind;

/// Adds a root unless one is given.
fn parse(pairs: &[(&str, &str)]) -> Result<Settings> {
    let root = pairs.iter().all(|(name, _)| *name != "root").then_some(&("root", "/shuffle"));
    Settings::parse(pairs.iter().chain(root).copied())
}

fn with(name: &str, value: &str) -> Settings {
    parse(&[(name, value)]).unwrap()
}

#[track_caller]
fn assert_refused(pairs: &[(&str, &str)], phrases: &[&str]) {
    let error = parse(pairs).expect_err("accepted");
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "no {phrase:?} in: {error}");
    }
}

fn roots_of(text: &str) -> Vec<String> {
    with("root", text).roots.iter().map(ToString::to_string).collect()
}

#[test]
fn the_manual_lists_each_setting_with_its_real_default() {
    let manual = include_str!("../../docs/settings.md");
    let table = manual.split("\n## ").find(|section| section.starts_with("All settings")).unwrap();
    let rows = table.lines().filter(|line| line.starts_with("| `"));
    let rows: Vec<Vec<_>> = rows.map(|row| row.split('|').map(str::trim).collect()).collect();
    assert_eq!(rows.iter().map(|row| row[1].trim_matches('`')).collect::<Vec<_>>(), NAMES);
    let defaults = format!("{:?}", parse(&[]).unwrap());
    for row in rows.iter().filter(|row| row[2].starts_with('`')) {
        let stated = with(row[1].trim_matches('`'), row[2].trim_matches('`'));
        assert_eq!(format!("{stated:?}"), defaults, "{}", row[1]);
    }
}

#[test]
fn the_manual_lists_each_secret_and_no_error_shows_one() {
    let manual = include_str!("../../docs/settings.md");
    let list = manual.split_once("\n## Secrets\n\n").unwrap().1.split_once("\n\n").unwrap().0;
    assert_eq!(list.split('`').skip(1).step_by(2).collect::<Vec<_>>(), SECRETS);
    assert!(SECRETS.iter().chain(sources::CREDENTIALS).all(|name| NAMES.contains(name)));
    for name in NAMES {
        let sounds_secret = ["key", "token", "secret", "password"].map(|end| name.ends_with(end));
        assert!(SECRETS.contains(name) || !sounds_secret.contains(&true), "{name}");
    }
    for name in SECRETS {
        for value in ["hunter2", "hunter2=", "sig=hunter2", "hunter2\0", "a=b;hunter2", "hunter2é"]
        {
            let shown = format!("{:?}", parse(&[(name, value)]));
            assert!(!shown.contains("hunter2"), "{shown}");
        }
    }
}

#[test]
fn names_take_any_case_and_separators() {
    let names =
        ["upload.partSize", "UPLOAD_PART_SIZE", " upload.part_size\r", "\u{feff}Upload.Part-Size"];
    for name in names {
        assert_eq!(with(name, "6m").part_size, 6 << 20, "{name}");
    }
}

#[test]
fn an_unknown_name_is_refused_with_the_nearest() {
    let slips = [
        ("memroy", "memory"),
        ("roots", "root"),
        ("endpoint", "s3.endpoint"),
        ("spark.shuffle.dovetail.root", "root"),
        ("s3.aws-access-key", "s3.access-key"),
        ("s3.secret-access-key", "s3.secret-key"),
        ("s3.path-style-access", "s3.path-style"),
        ("compression.codec", "compression"),
        ("spill.directory", "spill.dir"),
        ("part-size", "upload.part-size"),
    ];
    for (typed, meant) in slips {
        assert_refused(&[(typed, "1")], &[&format!("`{typed}`"), &format!("is `{meant}`")]);
    }
}

#[test]
fn a_name_that_is_near_to_none_gets_no_suggestion() {
    for typed in ["banana", "x", "port", "s3.bucket", "azure.container", "request.retries", "é"] {
        let message = parse(&[(typed, "1")]).unwrap_err().to_string();
        assert!(message.contains(typed) && !message.contains("nearest"), "{message}");
    }
}

#[test]
fn sizes_in_each_spelling() {
    let spellings = [
        "1536m",
        "1536MB",
        "1536 MiB",
        "1536Mi",
        "1.5g",
        "1.5GB",
        "1572864kB",
        "1610612736",
        "1_610_612_736B",
        " \"1.5G\"\r\n",
        "1.5\u{a0}GiB",
    ];
    for text in spellings {
        assert_eq!(with("memory", text).memory, 1536 << 20, "{text}");
    }
    for text in ["1,5g", "-1g", "g", "1gg", "1e9", "1.2.3m", "25%", "1023k", "9999999999999p"] {
        assert_refused(&[("memory", text)], &["`memory`", text]);
    }
    assert_refused(&[("memory", "512")], &["between 1 MiB and 1 TiB", "no unit is in bytes"]);
}

#[test]
fn durations_in_each_spelling() {
    for text in ["90s", "90000ms", "1.5m", "1.50min", "90 Seconds", "1m30s", "1m 30s", "0.025h"] {
        assert_eq!(with("retry.timeout", text).retry_timeout.as_millis(), 90_000, "{text}");
    }
    assert_eq!(with("retry.timeout", "0").retry_timeout, Duration::ZERO);
    assert_refused(&[("retry.timeout", "30")], &["`retry.timeout`", "needs a unit"]);
    for text in ["s", "-1s", "1m30", "1 week", "2d", "0s", "1:30"] {
        assert_refused(&[("request.timeout", text)], &["`request.timeout`", text]);
    }
}

#[test]
fn variables_are_filled_in_only_where_that_is_asked_for() {
    let text = "/${ENV:CARGO_PKG_NAME}/${other}/${ENV:";
    assert_eq!(roots_of(text), [format!("file://{text}")]);
    let filled = fill_in_variables(text, &|_| Some("${ENV:A}".into()));
    assert_eq!(filled.unwrap(), "/${ENV:A}/${other}/${ENV:");
}

#[test]
fn repeats_must_agree() {
    assert_eq!(parse(&[("memory", "1g"), ("MEMORY", "1024MB")]).unwrap().memory, 1 << 30);
    assert_refused(&[("memory", "1g"), ("Memory", "2g")], &["`memory`", "twice"]);
}

#[test]
fn a_blank_value_is_unset_unless_that_would_be_unsafe() {
    assert_eq!(with("memory", " ").memory, 256 << 20);
    assert_refused(&[("root", "")], &["`root` is missing"]);
    assert_refused(&[("root", ",")], &["`root`"]);
    for name in ["encryption.key", "s3.endpoint", "s3.access-key", "s3.secret-key"] {
        assert_refused(&[(name, "")], &[&format!("`{name}` is empty")]);
    }
}

#[test]
fn all_spellings_of_a_root_are_one_root() {
    let folder = "/mnt/été 1, file:/mnt/été 1/, FILE:///mnt//%C3%A9t%C3%A9%201, \
                  file://localhost/mnt/./été 1, /../mnt/x/../été 1,";
    assert_eq!(roots_of(folder), ["file:///mnt/été 1"]);
    assert_eq!(roots_of("s3://b/x/y, S3A://b//x/y/ ,s3:///b/x/y"), ["s3://b/x/y"]);
    assert_eq!(
        roots_of("s3://b/,/a%20b,file:///a%2Cb"),
        ["s3://b", "file:///a%20b", "file:///a,b"]
    );
    let here = std::env::current_dir().unwrap();
    assert_eq!(with("root", "out/").roots, [RootUrl::Folder(here.join("out"))]);
    assert_eq!(
        with("spill.dir", "~/x, ./y").spill_dirs,
        [std::env::home_dir().unwrap().join("x"), here.join("y")]
    );
}

#[test]
fn an_unclear_root_is_refused() {
    let cases = [
        ("oss://bucket/x", "oss: is not supported"),
        ("abfss://account.dfs.core.windows.net/x", "container's name"),
        ("https://host/bucket", "s3.endpoint"),
        ("s3://host:9000/bucket", "s3.endpoint"),
        ("s3://", "no bucket"),
        ("s3://my bucket", "bucket name"),
        ("s3://bucket/a/../b", ".."),
        ("file://tmp/shuffle", "file:///"),
        ("/data/a,b", "comma"),
        ("/data\nmemory 1g", "line break"),
    ];
    for (text, phrase) in cases {
        assert_refused(&[("root", text)], &["`root`", phrase]);
    }
    assert_refused(&[("root", "bucket/x"), ("s3.region", "eu-west-1")], &["bucket or a folder"]);
    assert_refused(&[("spill.dir", "s3://bucket")], &["`spill.dir`"]);
}

#[test]
fn what_is_more_than_one_place_is_never_taken_for_one() {
    let cases = [
        ("s3://b/x;s3://b/y", "comma"),
        ("s3://b/x s3://b/y", "comma"),
        ("s3://b/x|gs://b/y", "comma"),
        ("s3://b/x; /data", "comma"),
        ("s3://b/x;", "comma"),
        ("hdfs://ns/x /y", "comma"),
        ("/a;/b", "comma"),
        ("/a ./b", "comma"),
        ("/a ~/b", "comma"),
        ("/a:/b", "comma"),
        ("'/a' '/b'", "comma"),
        ("file:///a file:///b", "comma"),
        ("s3://b/x # prod", "comment"),
        ("s3://b/x #prod", "comment"),
        ("'s3://b/x' # prod", "comment"),
        ("s3://b/x ; prod", "comment"),
        ("s3://b/x // prod", "comment"),
        ("file\\:/data/x", "escape"),
        ("s3\\://b/x", "escape"),
        ("[s3://b/x]", "neither"),
        ("\"s3://b/x", "neither"),
        ("\"/data/x", "neither"),
        ("s3//b/x", "neither"),
    ];
    for (text, phrase) in cases {
        for name in ["root", "draining-root", "trace.root", "spill.dir"] {
            assert_refused(&[(name, text)], &[&format!("`{name}`"), phrase]);
        }
    }
    assert_refused(&[("hdfs.user", "ann # the owner")], &["`hdfs.user`", "comment"]);
    for text in ["s3://b/my x/a;b/c#d", "s3://b/12:30/x=1", "file:///my data/a|b"] {
        assert_eq!(roots_of(text), [text]);
    }
    assert_eq!(roots_of("'/a #2'"), ["file:///a #2"]);
    assert_eq!(roots_of("file:///a%20/b%3A/c"), ["file:///a /b:/c"]);
}

#[test]
fn a_draining_root_takes_no_new_outputs() {
    let settings = parse(&[("root", "/a,/b"), ("draining-root", "/b/")]).unwrap();
    assert_eq!(settings.roots, [RootUrl::Folder("/a".into())]);
    assert_refused(&[("root", "/a"), ("draining-root", "/a")], &["nowhere to go"]);
}

#[test]
fn a_level_goes_with_zstd_only() {
    let settings = parse(&[("compression", "ZSTD"), ("compression.level", "3")]).unwrap();
    assert!(matches!(settings.compression, Compression::Zstd(3)));
    assert_refused(&[("compression.level", "3")], &["zstd only"]);
    assert_refused(&[("compression", "snappy")], &["`snappy`", "lz4, zstd and none"]);
}

#[test]
fn a_key_is_hex_or_base64() {
    let spellings = [
        "fb".repeat(16),
        format!("0x{}", "FB".repeat(16)),
        "+/v7".repeat(5) + "+w==",
        "-_v7".repeat(5) + "-w",
    ];
    for text in spellings {
        assert_eq!(values::key_bytes(&text).unwrap(), [0xfb; 16]);
        assert!(with("encryption.key", &text).encryption_key.is_some());
    }
    assert_refused(&[("encryption.key", "abcd")], &["2 bytes", "16, 24 or 32"]);
}

#[test]
fn endpoints_and_regions_are_tidied() {
    let endpoint = |text| with("s3.endpoint", text).s3.endpoint.unwrap().to_string();
    assert_eq!(endpoint("HTTP://Minio:9000//"), "http://minio:9000/");
    assert_eq!(endpoint("minio:9000/api/s3/"), "https://minio:9000/api/s3");
    for text in ["s3://bucket", "http://", "http//host", "http://a b", "http://host:port"] {
        assert_refused(&[("s3.endpoint", text)], &["`s3.endpoint`"]);
    }
    assert_eq!(with("s3.region", "EU_WEST_1").s3.region.unwrap(), "eu-west-1");
    assert_eq!(with("s3.region", "RegionOne").s3.region.unwrap(), "RegionOne");
    assert_refused(&[("s3.access-key", "a")], &["`s3.secret-key` is missing"]);
}

#[test]
fn no_secret_is_shown() {
    let slips: &[&[(&str, &str)]] = &[
        &[("s3.secert-key", "hunter2")],
        &[("s3.secret-key=hunter2", "")],
        &[("s3.secret-key hunter2", "")],
        &[("s3.secret-key", "hunter2")],
        &[("s3.secret-key", "hunter2"), ("s3.secret-key", "hunter22")],
        &[("s3.session-token", "hunter2\nx")],
        &[("encryption.key", "hunter2!")],
        &[("root", "s3://id:hunter2@bucket/x")],
        &[("root", "s3://id:a/hunter2@bucket/x")],
        &[("root", "s3://bucket/x?secret=hunter2")],
        &[("root", "https://id:hunter2,x@host/bucket")],
        &[("root", "ftp://id:hunter2@host")],
        &[("root", "id:hunter2@bucket")],
        &[("root", "AccountName=a;AccountKey=hunter2")],
        &[("s3.endpoint", "http://id:hunter2@host")],
        &[("memory", "1g s3.secret-key=hunter2")],
    ];
    for pairs in slips {
        let error = parse(pairs).expect_err("accepted");
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    }
    let key = "ab".repeat(16);
    let secrets = ["s3.access-key", "s3.secret-key", "s3.session-token", "encryption.key"];
    let shown = format!("{:?}", parse(&secrets.map(|name| (name, key.as_str()))).unwrap());
    assert!(!shown.contains("abab") && !shown.contains("171, 171"), "{shown}");
}

proptest! {
    #![proptest_config(Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_value_is_taken_or_refused_by_name(
        name in prop::sample::select(NAMES),
        pieces in prop::collection::vec(prop::sample::select(&[
            "s3:", "file:", "http:", "/", "//", "1", "0", "99999999999", ".", ",", " ", "m", "s", "é",
            "µ", "%", "%ff", "\"", "~", "-", "_", "=", "\0", "[", "x",
        ][..]), 0..7),
    ) {
        if let Err(error) = parse(&[(name, &pieces.concat())]) {
            prop_assert!(error.to_string().contains(&format!("`{name}`")), "{}", error);
        }
    }
}
