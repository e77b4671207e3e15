//! `ls`, `inspect` and `verify`.

use std::fs;
use std::path::Path;

use dovetail::WriterOptions;

use super::{App, HOUR, age, column, json, on_folder, text};
use crate::support::job::{Input, Job, KEY, block_on, files, random_input, write};
use crate::support::s3::Server;

fn flip(file: &Path, place: usize) {
    let mut bytes = fs::read(file).unwrap();
    bytes[place] ^= 0x10;
    fs::write(file, bytes).unwrap();
}

#[test]
fn ls_goes_from_applications_to_objects_and_matches_whole_names() {
    let root = tempfile::tempdir().unwrap();
    let settings = on_folder(root.path());
    let apps =
        ["App-1", "app-10"].map(|name| App::start(name, &settings, &[("lease.timeout", "off")]));
    apps[0].run_shuffle(10);
    let all = &json(&settings, &["ls"], 0)["applications"];
    assert_eq!([column(all, "shuffles"), column(all, "objects")], ["2 1", "6 3"]);
    let stored: u64 = files(root.path()).iter().map(|file| file.metadata().unwrap().len()).sum();
    assert_eq!(all[0]["bytes"].as_u64().unwrap() + all[1]["bytes"].as_u64().unwrap(), stored);

    for name in ["App-1", all[0]["name"].as_str().unwrap()] {
        assert_eq!(column(&json(&settings, &["ls", "-a", name], 0)["shuffles"], "shuffle"), "0 10");
    }
    let objects = &json(&settings, &["ls", "--app", "app-1", "--shuffle", "0"], 0)["objects"];
    assert_eq!(column(objects, "map"), "0 1 2");
    let one = json(&vec![], &["inspect", objects[1]["url"].as_str().unwrap()], 0);
    assert_eq!(column(&one["shuffles"][0]["objects"], "records"), "20");
    assert!(text(&settings, &["ls", "--app", "app"], 5).contains("no application \"app\""));
}

#[test]
fn the_name_of_one_run_never_stands_for_the_others_however_long_their_id() {
    let (root, id) = (tempfile::tempdir().unwrap(), "a".repeat(70));
    let settings = on_folder(root.path());
    let _runs = [0, 1].map(|_| App::start(&id, &settings, &[("lease.timeout", "off")]));
    let taken = |app: &str| json(&settings, &["sweep", "--app", app], 0)["applications"].clone();
    let both = taken(&id);
    assert_eq!(column(&both, "objects"), "3 3");
    let one = both[0]["name"].as_str().unwrap();
    assert_eq!(column(&taken(one), "name"), one);
}

#[test]
fn inspect_counts_each_map_once_and_shows_the_skew() {
    let job = Job::new(&[("encryption.key", KEY)]);
    let shuffle = job.shuffle(2, 10);
    let mut input: Input =
        random_input(1, 200, 1000..1001, 1).into_iter().map(|it| (7, it.1)).collect();
    input.extend((0..5).map(|partition| (partition, vec![0; 10_000])));
    let locations = [0, 1].map(|map| job.run_map(&shuffle, map, &input).location);
    write(&job.client, &shuffle, 1, 1, WriterOptions::default(), &input);
    block_on(job.client.merge(&locations, 0..10)).unwrap();
    let sizes = block_on(job.tracker.sizes(0)).unwrap();

    let settings = on_folder(job.root.path());
    let found = &json(&settings, &["inspect", "--objects"], 0)["shuffles"][0];
    let counts =
        ["maps", "other_attempts", "packs", "records", "record_bytes"].map(|it| &found[it]);
    assert_eq!(counts, [2, 1, 1, 410, 500_000]);
    assert_eq!(found["stored_bytes"], sizes.iter().map(|size| size.stored_bytes).sum::<u64>());
    assert_eq!(column(&found["objects"], "kind"), "map map map pack");
    let partitions = &found["partitions"];
    assert_eq!(partitions["largest"][0]["partition"], 7);
    assert!(partitions["largest_over_mean"].as_f64().unwrap() > 9.5 && found["encrypted"] == true);
    let histogram = column(&partitions["histogram"], "partitions");
    assert!(histogram.starts_with("4 5 0 ") && histogram.ends_with(" 0 1"), "{histogram}");
    assert!(text(&settings, &["inspect"], 0).contains("partition 7"));
}

#[test]
fn every_golden_root_verifies() {
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/v1");
    for name in [
        "arrow",
        "columns",
        "encrypted",
        "letters",
        "lz4-planes",
        "packs",
        "plain",
        "runs",
        "zstd-rows",
    ] {
        let report = json(&on_folder(&golden.join(name).join("root")), &["verify"], 0);
        assert!(report["blocks"].as_u64() > Some(0), "{name}");
        assert_eq!(report["checksum_only_blocks"] == 0, name != "encrypted");
    }
}

#[test]
fn verify_names_each_damaged_object_and_block_without_the_key() {
    let job = Job::new(&[("encryption.key", KEY), ("compression", "none")]);
    let (shuffle, input) = (job.shuffle(4, 1), random_input(1, 800, 1000..1001, 1));
    let locations = [0, 1, 2, 3].map(|map| job.run_map(&shuffle, map, &input).location);
    let mut settings = on_folder(job.root.path());
    let sound = json(&settings, &["verify"], 0);
    assert_eq!(sound["blocks"], sound["checksum_only_blocks"]);
    let last = sound["blocks"].as_u64().unwrap() / 4 - 1;
    assert!(last >= 2);
    settings.push(("encryption.key".into(), KEY.into()));
    assert_eq!(json(&settings, &["verify"], 0)["checksum_only_blocks"], 0);
    settings.pop();

    block_on(job.client.merge(&locations[..1], 0..1)).unwrap();
    let all = files(job.root.path());
    let length = all[0].metadata().unwrap().len() as usize;
    // The first is in a header, so that block's length is lost.
    [17, length - 300].into_iter().for_each(|place| flip(&all[0], place));
    fs::write(&all[1], &fs::read(&all[1]).unwrap()[..length / 2]).unwrap();
    fs::copy(&all[3], &all[2]).unwrap();
    flip(&all[4], 5000);
    age(job.root.path(), "", 48 * HOUR);

    let report = json(&settings, &["verify"], 1);
    let damage = report["damage"].as_array().unwrap();
    let found = |file: &Path, field| {
        let url = format!("file://{}", file.display());
        column(&damage.iter().filter(|it| it["url"] == url).cloned().collect(), field)
    };
    assert_eq!(found(&all[0], "block"), format!("0 {last}"));
    assert!(found(&all[1], "reason").contains("does not end in a footer"));
    assert!(found(&all[2], "reason").contains("another object's"));
    assert_eq!([found(&all[3], "url"), found(&all[4], "start")], ["", "0"]);
    assert_eq!(report["damaged_objects"], 4);
    assert!(text(&settings, &["verify"], 1).contains(", partition 0, block 0, bytes 0.."));
    assert_eq!(json(&settings, &["inspect"], 1)["shuffles"][0]["unreadable_objects"], 2);
}

#[test]
fn damage_on_the_way_is_not_blamed_on_the_object() {
    let server = Server::start();
    let _app = App::start("job", &server.settings(), &[("lease.timeout", "off")]);
    server.fault("flip=20 key=/0/1- skip=1 count=1");
    assert_eq!(json(&server.settings(), &["verify"], 0)["objects"], 3);
    assert_eq!(server.count("faulted"), 1);
}

#[test]
fn a_file_in_progress_is_unfinished_and_not_damaged() {
    let job = Job::new(&[("memory", "4m"), ("compression", "none")]);
    let (shuffle, settings) = (job.shuffle(1, 1), on_folder(job.root.path()));
    let mut writer = job.client.writer(&shuffle, 0, 0, WriterOptions::default()).unwrap();
    block_on(writer.write(0, &vec![1; 20 << 20])).unwrap();

    let report = json(&settings, &["verify"], 6);
    assert_eq!([&report["damaged_objects"], &report["unfinished_objects"]], [0, 1]);
    assert!(text(&settings, &["verify"], 6).contains("UNFINISHED file://"));
    let found = &json(&settings, &["inspect"], 6)["shuffles"][0];
    assert_eq!([&found["unreadable_objects"], &found["unfinished_objects"]], [0, 1]);

    block_on(writer.commit()).unwrap();
    assert_eq!(json(&settings, &["verify"], 0)["objects"], 1);
}

#[test]
fn verify_holds_a_root_to_what_its_snapshots_name() {
    let job = Job::new(&[]);
    let (shuffle, input) = (job.shuffle(3, 1), random_input(1, 10, 10..20, 1));
    let all = [0, 1, 2].map(|map| job.file_of(&job.run_map(&shuffle, map, &input).location));
    block_on(job.tracker.save("checkpoint")).unwrap();
    let settings = on_folder(job.root.path());
    assert_eq!(json(&settings, &["verify"], 0)["objects"], 3);

    fs::remove_file(&all[1]).unwrap();
    let url = format!("file://{}", all[1].display());
    assert_eq!(json(&settings, &["verify"], 6)["missing"], serde_json::json!([url]));
    assert!(text(&settings, &["verify", "--shuffle", "0"], 6).contains(&format!("MISSING {url}")));

    // It was committed, so no writer is still at it.
    fs::write(&all[2], &fs::read(&all[2]).unwrap()[..50]).unwrap();
    assert_eq!(json(&settings, &["verify"], 1)["damaged_objects"], 1);
}

#[test]
fn verify_does_not_vouch_for_what_it_could_not_read() {
    let server = Server::start();
    let _app = App::start("job", &server.settings(), &[("lease.timeout", "off")]);
    server.fault("status=404:NoSuchKey on=get key=/0/1-");
    assert_eq!(json(&server.settings(), &["verify"], 6)["vanished_objects"], 1);
    server.clear_faults();

    // An object store shows no object before it is whole.
    let key = server.keys().remove(0);
    server.put(&key, server.get(&key).unwrap()[..50].to_vec());
    assert_eq!(json(&server.settings(), &["verify"], 1)["damaged_objects"], 1);
}
