//! A bad pack costs requests, and never a record.

use super::*;

/// Partitions of about 2.4 MB, so that each spans sections and a read spans windows.
fn wide_inputs() -> Vec<Input> {
    (0..8).map(|seed| random_input(seed, 90, 9_000..11_000, 3)).collect()
}

#[test]
fn damage_anywhere_in_a_pack_loses_and_repeats_nothing() {
    for maps in [8, 1 << 24] {
        let mapped = Mapped::among(maps, &[], wide_inputs(), 3);
        mapped.merge(0..8, 0..3);
        let file = &pack_files(mapped.job.root.path())[0];
        let whole = fs::read(file).unwrap();
        for (tenth, abandoned) in (0..10).zip((2..).step_by(2)) {
            let at = whole.len() * tenth / 10;
            let mut flipped = whole.clone();
            flipped[at] ^= 4;
            for damaged in [&flipped[..], &whole[..at]] {
                fs::write(file, damaged).unwrap();
                mapped.check(0..3);
            }
            assert_eq!(mapped.counter("packs.abandoned"), abandoned);
        }
    }
}

#[test]
fn a_pack_that_vanishes_in_mid_read_is_replaced_by_its_maps() {
    let mapped = Mapped::new(&[("memory", "1m")], wide_inputs(), 3);
    mapped.merge(0..8, 0..3);
    let mut reader = mapped.job.client.reader(&[mapped.plan(0..3)]).unwrap();
    let mut output = Output::new();
    while let Some(records) = block_on(reader.next()).unwrap() {
        pack_files(mapped.job.root.path()).iter().for_each(|file| fs::remove_file(file).unwrap());
        let group = output.entry((records.source().map, records.partition())).or_default();
        group.extend(records.iter().map(<[u8]>::to_vec));
    }
    assert!(output == expected(&mapped.inputs, 0..3));
    assert_eq!(mapped.counter("packs.abandoned"), 1);

    let stored = block_on(mapped.job.tracker.sizes(0)).unwrap();
    assert_eq!(
        reader.stats().stored_bytes,
        stored.iter().map(|size| size.stored_bytes).sum::<u64>()
    );
}

#[test]
fn one_lost_pack_does_not_spoil_those_fetched_beside_it() {
    let mapped = Mapped::new(&[], small_inputs(13, 10), 10);
    mapped.merge(4..8, 0..10);
    fs::remove_file(&pack_files(mapped.job.root.path())[0]).unwrap();
    for maps in [0..4, 8..12] {
        mapped.merge(maps.clone(), 0..10);
        for location in &mapped.locations[maps] {
            fs::remove_file(mapped.job.file_of(location)).unwrap();
        }
    }
    mapped.check(2..7);
    assert_eq!(mapped.counter("packs.abandoned"), 1);
}

#[test]
fn with_the_pack_gone_a_lost_map_is_named() {
    let mapped = Mapped::new(&[], small_inputs(4, 10), 10);
    mapped.merge(0..4, 0..10);
    fs::remove_file(&pack_files(mapped.job.root.path())[0]).unwrap();
    fs::remove_file(mapped.job.file_of(&mapped.locations[1])).unwrap();
    let error = read(&mapped.job.client, &[mapped.plan(0..10)]).unwrap_err();
    assert_eq!((error.kind(), error.output().unwrap().map), (ErrorKind::OutputLost, 1));
}

#[test]
fn any_bad_reply_for_a_pack_is_survived() {
    let (server, inputs) = (Server::start(), small_inputs(4, 10));
    let settings = [("retry.timeout", "0"), ("read.share", "false")];
    let client = client_of(&server, &settings);
    let (tracker, locations) = run_maps(&client, &inputs, 10);
    tracker.register_pack(&block_on(client.merge(&locations, 0..10)).unwrap()).unwrap();
    for (fault, abandoned) in ["status=403", "slow-down", "flip", "status=404"].iter().zip(1..) {
        server.fault(&format!("{fault} key=pack-"));
        let plan = tracker.plan(0, 0..4, 2..9).unwrap();
        assert!(read(&client, &[plan]).unwrap() == expected(&inputs, 2..9), "{fault}");
        assert_eq!(client.counters()["packs.abandoned"], abandoned, "{fault}");
        server.clear_faults();
    }
}

#[test]
fn many_bad_packs_are_not_tried_over_and_over() {
    let (server, inputs) = (Server::start(), small_inputs(12, 4));
    let client = client_of(&server, &[("retry.timeout", "0"), ("read.share", "false")]);
    let (tracker, locations) = run_maps(&client, &inputs, 4);
    for pair in locations.chunks(2) {
        tracker.register_pack(&block_on(client.merge(pair, 0..4)).unwrap()).unwrap();
    }
    // An outage gives up all six at once. Lost ones are each tried once more, side by side.
    for (fault, ranges) in [("status=500", 6 + 12), ("status=404", 6 + 5 + 12)] {
        server.fault(&format!("{fault} key=pack-"));
        let mut reader = client.reader(&[tracker.plan(0, 0..12, 0..4).unwrap()]).unwrap();
        let mut records = 0;
        while let Some(some) = block_on(reader.next()).unwrap() {
            records += some.lengths().len();
        }
        assert_eq!((records, reader.stats().requests), (12 * 32, ranges), "{fault}");
        server.clear_faults();
    }
}
