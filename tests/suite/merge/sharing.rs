//! A client's readers share requests for neighbouring partitions.

use super::*;

const MAPS: u32 = 6;
const PARTITIONS: u32 = 60;

struct Stage {
    server: Server,
    tracker: Tracker,
    inputs: Vec<Input>,
}

impl Stage {
    fn new(inputs: Vec<Input>) -> Self {
        let server = Server::start();
        let (tracker, _) = run_maps(&client_of(&server, &[]), &inputs, PARTITIONS);
        Self { server, tracker, inputs }
    }

    fn small() -> Self {
        Self::new(small_inputs(MAPS.into(), PARTITIONS))
    }

    fn plan(&self, partition: u32) -> [Plan; 1] {
        [self.tracker.plan(0, 0..MAPS, partition..partition + 1).unwrap()]
    }

    /// Runs a task for each partition, and returns the requests that they sent.
    fn reduce(&self, client: &Client, partitions: impl IntoIterator<Item = u32>) -> u64 {
        let before = self.server.count("get");
        for partition in partitions {
            let output = read(client, &self.plan(partition)).unwrap();
            assert!(output == expected(&self.inputs, partition..partition + 1));
        }
        self.server.count("get") - before
    }
}

#[test]
fn neighbouring_tasks_share_reads_unless_that_is_off() {
    let stage = Stage::small();
    let client = client_of(&stage.server, &[]);
    assert_eq!(stage.reduce(&client, (0..PARTITIONS).step_by(2)), 2 * 6);
    assert_eq!(client.counters()["requests.shared"], 28 * 6);
    for off in [("read.share", "false"), ("merge", "off")] {
        assert_eq!(stage.reduce(&client_of(&stage.server, &[off]), 0..10), 10 * 6);
    }
}

#[test]
fn distant_partitions_fetch_nothing_in_vain() {
    let input = |seed| random_input(seed, 600, 900..1100, PARTITIONS);
    let stage = Stage::new((0..MAPS.into()).map(input).collect());
    let bytes_read = |share| {
        let client = client_of(&stage.server, &[("read.share", share)]);
        stage.reduce(&client, (0..PARTITIONS).step_by(14));
        client.counters()["bytes.read"]
    };
    assert_eq!(bytes_read("true"), bytes_read("false"));
}

#[test]
fn large_reads_are_shared_only_by_a_client_that_wants_half_of_them() {
    let input = |seed| random_input(seed, 6000, 900..1100, PARTITIONS);
    let stage = Stage::new((0..MAPS.into()).map(input).collect());
    let reduce = |share, step| {
        let client = client_of(&stage.server, &[("read.share", share)]);
        let requests = stage.reduce(&client, (0..PARTITIONS).step_by(step));
        (requests, client.counters()["bytes.read"])
    };
    let (alone, shared) = (reduce("false", 1), reduce("true", 1));
    assert!(shared.0 * 4 < alone.0 && shared.1 < alone.1 / 10 * 11, "{shared:?} {alone:?}");
    assert_eq!(reduce("true", 3), reduce("false", 3));

    let client = client_of(&stage.server, &[]);
    let passes = [(); 2].map(|()| stage.reduce(&client, 0..PARTITIONS));
    assert!(passes[1] <= passes[0], "a second pass shares as well as the first: {passes:?}");
}

#[test]
fn the_next_span_is_fetched_before_any_task_wants_it() {
    let input = |seed| random_input(seed, 3000, 900..1100, PARTITIONS);
    let stage = Stage::new((0..MAPS.into()).map(input).collect());
    let client = client_of(&stage.server, &[]);
    stage.reduce(&client, (0..20).step_by(2));
    let shared = client.counters()["requests.shared"];
    stage.reduce(&client, (20..PARTITIONS).step_by(2));
    assert_eq!(client.counters()["requests.shared"] - shared, 20 * 6);
}

#[test]
fn tasks_side_by_side_stay_right_and_inside_the_budget() {
    let stage = Stage::small();
    // Half of it is the readers' floors.
    let client = client_of(&stage.server, &[("memory", "2m")]);
    std::thread::scope(|scope| {
        for first in 0..4 {
            let (stage, client) = (&stage, &client);
            scope.spawn(move || stage.reduce(client, (first..PARTITIONS).step_by(4)));
        }
    });
    let counters = client.counters();
    assert!(counters["requests.shared"] > 0 && counters["memory.peak"] < 512 << 10, "{counters:?}");
}

#[test]
fn a_shared_read_that_arrives_damaged_is_not_trusted() {
    let stage = Stage::small();
    let client = client_of(&stage.server, &[]);
    stage.reduce(&client, 0..1);
    stage.server.fault("flip count=6");
    assert_eq!(stage.reduce(&client, 1..PARTITIONS), 2 * 6);
}

#[test]
fn a_task_that_leaves_does_not_strand_those_that_wait_for_its_read() {
    let stage = Stage::small();
    let client = client_of(&stage.server, &[]);
    stage.reduce(&client, 0..1);
    stage.server.fault("hold on=get count=6");
    let leaving = client.reader(&stage.plan(1)).unwrap();
    stage.server.wait_until(|server| server.count("held") == 6);
    let mut waiting = client.reader(&stage.plan(2)).unwrap();
    drop(leaving);
    assert_eq!(block_on(waiting.next()).unwrap().unwrap().partition(), 2);
    assert_eq!(stage.reduce(&client, 2..PARTITIONS), 0);
}

#[test]
fn a_shared_read_that_failed_is_not_kept() {
    let stage = Stage::small();
    let client = client_of(&stage.server, &[]);
    stage.reduce(&client, 0..1);
    stage.server.fault("status=403 on=get");
    assert_eq!(read(&client, &stage.plan(1)).unwrap_err().kind(), ErrorKind::AccessDenied);
    stage.server.clear_faults();
    stage.reduce(&client, 1..4);
}
