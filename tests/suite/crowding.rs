//! With many tasks at once, what each needs to go on is inside the budget too.

use dovetail::{Client, Reader, Tracker, Writer, WriterOptions};
use futures::future::try_join_all;

use crate::support::job::*;
use crate::support::s3::Server;

/// The least that Spark's plugin gives so many tasks.
fn budget_for(tasks: u32) -> Vec<(String, String)> {
    let settings = [
        ("memory", format!("{}m", 8 + tasks)),
        ("memory.tasks", tasks.to_string()),
        ("compression", "none".into()),
        (NO_LEASE.0, NO_LEASE.1.into()),
    ];
    settings.map(|(name, value)| (name.to_owned(), value)).into()
}

fn on_folder(tasks: u32) -> Job {
    let settings = budget_for(tasks);
    Job::new(&Vec::from_iter(settings.iter().map(|(name, value)| (&**name, &**value))))
}

#[track_caller]
fn assert_inside_the_budget(client: &Client) {
    let counters = client.counters();
    assert!(counters["memory.peak"] <= counters["memory.budget"], "{counters:?}");
}

/// Moves one block's records, and returns whether there was one.
fn copy_some(reader: &mut Reader, writer: &mut Writer) -> bool {
    let Some(records) = block_on(reader.next()).unwrap() else { return false };
    for record in records.iter() {
        block_on(writer.write(record[0].into(), record)).unwrap();
    }
    true
}

/// One thread runs them all, so a handle that waited for another would wait for ever.
#[test]
fn sixty_four_tasks_read_and_write_though_the_first_took_all_that_they_could() {
    let (job, tasks) = (on_folder(64), 64);
    let source = random_input(1, 600, 4000..8000, 1);
    job.run_map(&job.shuffle(1, 1), 0, &source);
    let next = job.tracker.register_shuffle(1, tasks, 256).unwrap();
    let mut running = Vec::new();
    for map in 0..tasks {
        let mut reader = job.client.reader(&[job.plan(0..1)]).unwrap();
        let mut writer = job.client.writer(&next, map, 0, WriterOptions::default()).unwrap();
        (0..40).for_each(|_| assert!(copy_some(&mut reader, &mut writer)));
        running.push((reader, writer));
    }
    for (reader, writer) in &mut running {
        while copy_some(reader, writer) {}
    }
    let commits = running.into_iter().map(|(_, writer)| writer.commit());
    for commit in block_on(try_join_all(commits)).unwrap() {
        job.tracker.register(&commit.location, b"").unwrap();
    }
    assert_inside_the_budget(&job.client);

    let input = source.into_iter().map(|(_, record)| (record[0].into(), record)).collect();
    let plan = job.tracker.plan(1, 0..tasks, 100..120).unwrap();
    assert!(read(&job.client, &[plan]).unwrap() == expected(&vec![input; 64], 100..120));
}

#[test]
fn uploads_and_merges_take_turns_where_there_is_no_room_for_a_part_each() {
    let (server, tasks) = (Server::start(), 8);
    let client = Client::new([server.settings(), budget_for(2 * tasks)].concat()).unwrap();
    let tracker = Tracker::new(&client, "test").unwrap();
    let shuffle = tracker.register_shuffle(0, tasks, 16).unwrap();
    let input = random_input(1, 600, 9000..11_000, 16);
    let open = |map| client.writer(&shuffle, map, 0, WriterOptions::default()).unwrap();
    let mut writers = Vec::from_iter((0..tasks).map(open));
    for (partition, record) in &input {
        writers.iter_mut().for_each(|writer| block_on(writer.write(*partition, record)).unwrap());
    }
    let commits = block_on(try_join_all(writers.into_iter().map(Writer::commit))).unwrap();
    let locations = Vec::from_iter(commits.into_iter().map(|commit| commit.location));
    locations.iter().for_each(|location| assert!(tracker.register(location, b"").unwrap()));
    assert_inside_the_budget(&client);

    let merges = locations.chunks(1).map(|one| client.merge(one, 0..16));
    for pack in block_on(try_join_all(merges)).unwrap() {
        tracker.register_pack(&pack).unwrap();
    }
    let output = read(&client, &[tracker.plan(0, 0..tasks, 3..4).unwrap()]).unwrap();
    assert!(output == expected(&vec![input; 8], 3..4));
    assert_inside_the_budget(&client);
}

#[test]
fn a_client_that_falls_idle_gives_all_its_memory_back() {
    let job = Job::new(&[("compression", "none")]);
    // With so many maps, a location carries no index, and the reader caches its pages.
    let (shuffle, inputs) = (job.shuffle(1_000_000, 100), [random_input(1, 2000, 0..4000, 100)]);
    job.run_map(&shuffle, 0, &inputs[0]);
    let plan = job.tracker.plan(0, [0], 0..100).unwrap();
    assert!(read(&job.client, &[plan]).unwrap() == expected(&inputs, 0..100));
    let held = || ["memory.used", "memory.idle"].map(|name| job.client.counters()[name]);
    wait_until(|| held() == [0, 0]);
}
