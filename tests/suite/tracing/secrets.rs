//! What a trace must not show.

use super::*;

const OTHER_KEY: &str = "f0e1d2c3b4a5968778695a4b3c2d1e0f";
const RECORD: &str = "Nobody's business";

fn run_job(settings: &[(&str, &str)]) -> TempDir {
    let (job, folder) = traced(&[settings, &[("compression", "none")]].concat());
    job.run_map(&job.shuffle(1, 1), 0, &vec![(0, RECORD.into())]);
    job.read(0..1).unwrap();
    wait_for(&job.client, "traces.written", 2);
    folder
}

fn holds(folder: &TempDir, bytes: &[u8]) -> bool {
    let mut contents = files(folder.path()).into_iter().map(|file| std::fs::read(file).unwrap());
    contents.any(|content| content.windows(bytes.len()).any(|window| window == bytes))
}

#[test]
fn no_secret_is_stored() {
    let secrets = [
        ("s3.access-key", "AKIAsecret1"),
        ("s3.secret-key", "Secret2"),
        ("s3.session-token", "Secret3"),
        ("azure.sas-token", "sv=1&sig=Secret4"),
    ];
    let folder = run_job(&[&secrets[..], &[("s3.endpoint", "http://127.0.0.1:1")]].concat());
    assert!(holds(&folder, RECORD.as_bytes()) && holds(&folder, b"compression"));
    assert!(!holds(&folder, b"ecret"));
}

#[test]
fn the_trace_of_an_encrypted_shuffle_needs_its_key() {
    for (settings, key, wrong) in [
        (&[("encryption.key", KEY)][..], KEY, OTHER_KEY),
        (&[("default.encryption.key", KEY), ("trace.key", OTHER_KEY)], OTHER_KEY, KEY),
        (&[("trace.key", OTHER_KEY)], OTHER_KEY, KEY),
    ] {
        let folder = run_job(settings);
        assert!(!holds(&folder, RECORD.as_bytes()));
        for key in [KEY, OTHER_KEY] {
            assert!(!holds(&folder, key.as_bytes()) && !holds(&folder, &hex::decode(key).unwrap()));
        }
        let root = folder.path();
        replay(root, &["show"]).says(0, "finished after").says(0, "is encrypted");
        replay(root, &["show", "--json"]).says(0, "is encrypted");
        replay(root, &["run"]).says(3, "set `trace.key`");
        replay(root, &["run", "-s", &format!("trace.key={wrong}")]).says(3, "a different key");
        let all = traces(root, &["run", "-s", &format!("trace.key={key}")]);
        assert_eq!(column(&all, "/replays/0/compared_records"), ["1"; 2]);
        assert_eq!(column(&all, "/replays/0/stored_bytes"), column(&all, "/original/stored_bytes"));
    }
}
