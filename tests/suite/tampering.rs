//! With a key set, whoever can write to the root cannot change what is read without it showing.

use std::fs;
use std::path::Path;

use dovetail::{Client, ErrorKind, Location, Result, Shuffle, Tracker, WriterOptions};

use crate::support::forge::{application_name, resealed, with_same_checksum, without_signature};
use crate::support::job::*;

const SETTINGS: [(&str, &str); 2] = [("encryption.key", KEY), ("compression", "none")];
const NONCE: u64 = 1;
/// The length of a trailer: that of the envelope before it, and a magic number.
const TRAILER: usize = 8;
/// Its tag, its length, a salt and a key check.
const ENCRYPTION_FIELD: usize = 22;

fn input() -> Input {
    vec![(0, b"first".to_vec()), (1, b"other".to_vec())]
}

fn commit(job: &Job, shuffle: &Shuffle) -> Location {
    write(&job.client, shuffle, 0, 0, WriterOptions::default().nonce(NONCE), &input()).location
}

fn footer_start(object: &[u8]) -> usize {
    let length = u32::from_le_bytes(*object[object.len() - TRAILER..].first_chunk().unwrap());
    object.len() - TRAILER - length as usize
}

/// In a footer or location whose numbers are all small: behind the prefixes, the shuffle, the
/// map, the attempt and the nonce.
fn fields_start(message: &[u8]) -> usize {
    application_name(message).end + 4 + 8
}

fn encryption_field(message: &[u8]) -> Vec<u8> {
    message[fields_start(message)..][..ENCRYPTION_FIELD].to_vec()
}

fn read_through(tracker: &Tracker, client: &Client, location: &Location) -> Result<Output> {
    tracker.replace(location, b"")?;
    read(client, &[tracker.plan(0, [0], 0..2)?])
}

#[test]
fn an_index_page_with_a_forged_checksum_withholds_nothing() {
    let job = Job::new(&SETTINGS);
    // With so many maps, the location does not carry the index.
    let shuffle = job.shuffle(1 << 24, 2);
    let location = commit(&job, &shuffle);
    let mut object = fs::read(job.file_of(&location)).unwrap();
    let end = footer_start(&object);
    // The page's two extents now begin in a partition that nobody reads.
    with_same_checksum(&mut object[end - 14..end], |page| page[0] = 9);
    fs::write(job.file_of(&location), object).unwrap();

    let keyless = client_on(job.root.path(), &[]);
    for outcome in [
        read_through(&job.tracker, &job.client, &location).map(drop),
        block_on(job.tracker.sizes(0)).map(drop),
        block_on(job.client.locate(&shuffle, 0, 0, NONCE)).map(drop),
        block_on(keyless.merge(std::slice::from_ref(&location), 0..2)).map(drop),
    ] {
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::OutputCorrupt);
    }
}

#[test]
fn an_output_cannot_be_swapped_for_an_empty_one_in_any_form() {
    let job = Job::new(&SETTINGS);
    let shuffle = job.shuffle(1, 2);
    let path = job.file_of(&commit(&job, &shuffle));
    let object = fs::read(&path).unwrap();
    let footer = &object[footer_start(&object)..object.len() - TRAILER];
    // An earlier release wrote this under the same key, so its key check is good.
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/v1/encrypted/location-1");
    let earlier = encryption_field(&fs::read(golden).unwrap());
    let own = encryption_field(footer);
    let relabelled = [&earlier[..1], &own[1..]].concat();
    // The signature's field is the last before the end of the fields and the checksum.
    let own_tag = footer[footer.len() - 39..footer.len() - 5].to_vec();

    let keyless = client_on(job.root.path(), &[]);
    let none = Vec::new();
    for (encryption, tag) in
        [(&own, &none), (&own, &own_tag), (&relabelled, &none), (&earlier, &none), (&none, &none)]
    {
        let mut forged = resealed(footer, |bytes| {
            bytes.truncate(fields_start(footer));
            // Two partitions, and an index of no pages.
            bytes.extend([encryption, &[0, 2, 0, 0][..], tag, &[0]].concat());
        });
        forged.extend((forged.len() as u32).to_le_bytes());
        forged.extend(b"DVTL");
        fs::write(&path, forged).unwrap();
        let sent = Shuffle::from_bytes(&shuffle.to_bytes()).unwrap();
        assert!(block_on(job.client.locate(&sent, 0, 0, NONCE)).is_err(), "{encryption:?}");
        // A client with no key cannot tell, so the tracker must.
        let found = block_on(keyless.locate(&sent, 0, 0, NONCE));
        assert!(found.and_then(|found| read_through(&job.tracker, &job.client, &found)).is_err());
    }
}

#[test]
fn the_index_that_a_location_carries_cannot_be_forged() {
    let job = Job::new(&SETTINGS);
    let bytes = commit(&job, &job.shuffle(1, 2)).to_bytes();
    let forged = resealed(&bytes, |bytes| {
        let end = bytes.len() - 1;
        with_same_checksum(&mut bytes[end - 14..end], |page| page[0] = 9);
    });
    let error = Location::from_bytes(&forged).unwrap_err();
    assert!(error.to_string().contains("index page"), "{error}");
}

#[test]
fn a_pack_with_a_forged_checksum_withholds_nothing() {
    let job = Job::new(&SETTINGS);
    let (shuffle, inputs) = (job.shuffle(2, 2), [input(), input()]);
    let locations = [0, 1].map(|map| job.run_map(&shuffle, map, &input()).location);
    let pack = block_on(client_on(job.root.path(), &[]).merge(&locations, 0..1)).unwrap();
    job.tracker.register_pack(&dovetail::Pack::from_bytes(&pack.to_bytes()).unwrap()).unwrap();
    let plan = dovetail::Plan::from_bytes(&job.plan(0..1).to_bytes()).unwrap();
    let read_and_count = || {
        assert_eq!(
            read(&job.client, std::slice::from_ref(&plan)).unwrap(),
            expected(&inputs, 0..1)
        );
        ["packs.read", "packs.abandoned"].map(|name| job.client.counters()[name])
    };
    assert_eq!(read_and_count(), [1, 0]);

    let is_pack = |path: &_| Path::to_str(path).unwrap().contains("/pack-");
    let path = files(job.root.path()).into_iter().find(|path| is_pack(path)).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    let end = footer_start(&bytes);
    // The second of two cells of one size now belongs to a member that no plan has.
    with_same_checksum(&mut bytes[..end], |section| section[end / 2] = 127);
    fs::write(path, bytes).unwrap();
    assert_eq!(read_and_count(), [2, 1]);
}

#[test]
fn no_byte_of_a_snapshot_can_be_changed() {
    let job = Job::new(&SETTINGS);
    let shuffle = job.shuffle(3, 2);
    job.tracker.register(&commit(&job, &shuffle), b"metadata").unwrap();
    let snapshot = job.tracker.snapshot().unwrap();
    assert_eq!(Tracker::restore(&job.client, &snapshot).unwrap().missing(0).unwrap(), [1, 2]);
    for place in 0..snapshot.len() - 4 {
        for bit in [1, 2, 64] {
            let forged = resealed(&snapshot, |bytes| bytes[place] ^= bit);
            assert!(Tracker::restore(&job.client, &forged).is_err(), "byte {place}, bit {bit}");
        }
    }
    let error = Tracker::restore(&job.client, &without_signature(&snapshot)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AccessDenied);
}

/// As the first release wrote it: shuffle 0, with no maps and one partition.
fn empty_unsigned_snapshot(name: &str) -> Vec<u8> {
    let application = [&[name.len() as u8], name.as_bytes(), &[16]].concat();
    let parts = [&b"DVSN\x01"[..], &application, &[1], &application, &[0, 0, 1, 0, 0, 0], &[0; 4]];
    resealed(&parts.concat(), |_| {})
}

#[test]
fn an_unsigned_snapshot_cannot_stand_in_for_a_signed_one() {
    let job = Job::new(&SETTINGS);
    job.run_map(&job.shuffle(1, 2), 0, &input());
    block_on(job.tracker.save("state")).unwrap();
    let (name, path) = (job.tracker.application(), job.root.path().join("snapshots/state/latest"));
    let load = || block_on(Tracker::load(&job.client, "state"));
    let load_for = |application| block_on(Tracker::load_for(&job.client, "state", application));

    fs::write(&path, empty_unsigned_snapshot(name)).unwrap();
    let restored = Tracker::restore(&job.client, &empty_unsigned_snapshot(name)).map(Some);
    for outcome in [load(), load_for(name), load_for("test"), restored] {
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::AccessDenied);
    }

    // The first release could have stored this one, but nothing in it shows whose it is.
    fs::write(&path, empty_unsigned_snapshot("test-0123456789abcdef")).unwrap();
    assert_eq!(load_for("test").unwrap_err().kind(), ErrorKind::AccessDenied);
    block_on(load().unwrap().unwrap().save("state")).unwrap();
    assert_eq!(load_for("test").unwrap().unwrap().shuffles(), [0]);
}
