//! Whatever happens in whatever order, a read gives exactly the registered attempts' records.

use std::collections::BTreeMap;

use dovetail::{Merge, Shuffle};
use fastrand::Rng;

use super::*;

const MAPS: u32 = 10;
const STEPS: usize = 90;

struct World {
    random: Rng,
    job: Job,
    shuffle: Shuffle,
    /// What each map's registered attempt wrote.
    winners: BTreeMap<u32, Input>,
    /// Every commit, losers included.
    commits: Vec<(Location, Input)>,
    proposed: Vec<Merge>,
    unreported: Vec<Pack>,
    /// Plans, with what they had to give when they were made.
    plans: Vec<(Plan, Output)>,
    failed_merges: u64,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let memory = if random.bool() { "1m" } else { "64m" };
        let mut settings = vec![("merge", "always"), ("merge.size", "1m"), ("memory", memory)];
        settings.extend(random.bool().then_some(("encryption.key", KEY)));
        let job = Job::new(&settings);
        let maps = if random.bool() { MAPS } else { 1 << 24 };
        let shuffle = job.shuffle(maps, [1, 5, 70][random.usize(..3)]);
        let (winners, commits, proposed, unreported, plans) = Default::default();
        Self {
            random,
            job,
            shuffle,
            winners,
            commits,
            proposed,
            unreported,
            plans,
            failed_merges: 0,
        }
    }

    fn step(&mut self) {
        match self.random.u32(..20) {
            0..4 => self.commit(),
            4 => self.bring_back_an_old_attempt(),
            5 => self.unregister(),
            6..8 => self.merge(),
            8 => self.merge_while_a_map_is_away(),
            9..12 => self.report_pack(),
            12 => self.damage_pack(),
            13 => self.restart_driver(),
            _ => self.read(),
        }
    }

    fn pick<T>(random: &mut Rng, items: &mut Vec<T>) -> Option<T> {
        (!items.is_empty()).then(|| items.swap_remove(random.usize(..items.len())))
    }

    fn partitions(&mut self) -> Range<u32> {
        let count = self.shuffle.partitions();
        let start = if self.random.bool() { 0 } else { self.random.u32(..count) };
        start..if self.random.bool() { count } else { self.random.u32(start..count) + 1 }
    }

    fn commit(&mut self) {
        let Self { random, job, shuffle, .. } = self;
        let (records, lengths) = match random.u32(..30) {
            0 => (2, 1_000_000..1_200_000),
            1..7 => (40, 5_000..15_000),
            7..10 => (0, 0..1),
            _ => (150, 0..300),
        };
        let input = random_input(random.u64(..), records, lengths, shuffle.partitions());
        // Attempt numbers repeat, as they do when a stage is run again.
        let (map, attempt) = (random.u32(..MAPS), random.u64(..2));
        let location =
            write(&job.client, shuffle, map, attempt, Default::default(), &input).location;
        let replaces = random.bool();
        if replaces {
            job.tracker.replace(&location, b"").unwrap();
        }
        if job.tracker.register(&location, b"").unwrap() {
            self.winners.insert(map, input.clone());
        }
        self.commits.push((location, input));
        self.proposed.extend(job.tracker.propose_merge(0, shuffle.partitions()).unwrap());
    }

    fn bring_back_an_old_attempt(&mut self) {
        if let Some((location, input)) = self.random.choice(&self.commits) {
            self.job.tracker.replace(location, b"").unwrap();
            self.winners.insert(location.map(), input.clone());
        }
    }

    fn unregister(&mut self) {
        if let Some((location, _)) = self.random.choice(&self.commits)
            && self.job.tracker.unregister(0, location.map(), location.attempt()).unwrap()
        {
            self.winners.remove(&location.map());
        }
    }

    /// A proposed merge, perhaps stale by now, or else any attempts of any maps.
    fn some_merge(&mut self) -> (Vec<Location>, Range<u32>) {
        if let Some(merge) = Self::pick(&mut self.random, &mut self.proposed) {
            return (merge.locations, merge.partitions);
        }
        let chosen = self.commits.iter().filter(|_| self.random.u32(..5) > 0);
        let by_map: BTreeMap<_, _> = chosen.map(|(one, _)| (one.map(), one.clone())).collect();
        (by_map.into_values().collect(), self.partitions())
    }

    fn merge(&mut self) {
        let (locations, partitions) = self.some_merge();
        if !locations.is_empty() {
            self.unreported.push(block_on(self.job.client.merge(&locations, partitions)).unwrap());
        }
    }

    /// It fails, unless it needs nothing from that object.
    fn merge_while_a_map_is_away(&mut self) {
        let (locations, partitions) = self.some_merge();
        let Some(location) = self.random.choice(&locations) else { return };
        let name = format!("/0/{}-{}-", location.map(), location.attempt());
        let mut away = files(self.job.root.path());
        away.retain(|file| file.to_str().unwrap().contains(&name));
        away.iter().for_each(|file| fs::rename(file, file.with_extension("away")).unwrap());
        match block_on(self.job.client.merge(&locations, partitions)) {
            Ok(pack) => self.unreported.push(pack),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::OutputLost);
                self.failed_merges += 1;
            }
        }
        away.iter().for_each(|file| fs::rename(file.with_extension("away"), file).unwrap());
    }

    fn report_pack(&mut self) {
        if let Some(pack) = Self::pick(&mut self.random, &mut self.unreported) {
            self.job.tracker.register_pack(&Pack::from_bytes(&pack.to_bytes()).unwrap()).unwrap();
        }
    }

    fn damage_pack(&mut self) {
        // Names are random, so only an order by time repeats with the seed.
        let mut packs = pack_files(self.job.root.path());
        packs.sort_by_key(|file| fs::metadata(file).unwrap().modified().unwrap());
        let (which, place, how) = (self.random.f64(), self.random.f64(), self.random.u32(..4));
        let Some(file) = packs.get((which * packs.len() as f64) as usize) else { return };
        let mut bytes = fs::read(file).unwrap();
        let at = (place * bytes.len() as f64) as usize;
        match how {
            0 => return fs::remove_file(file).unwrap(),
            1 => bytes.truncate(at),
            2 => bytes = fs::read(&packs[0]).unwrap(),
            _ => bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 0x20),
        }
        fs::write(file, bytes).unwrap();
    }

    fn restart_driver(&mut self) {
        let snapshot = self.job.tracker.snapshot().unwrap();
        self.job.tracker = Tracker::restore(&self.job.client, &snapshot).unwrap();
    }

    /// Reads a new plan, and sometimes an old one. A pack may be damaged during the read.
    fn read(&mut self) {
        let (partitions, all) = (self.partitions(), self.random.bool());
        let mut maps: Vec<u32> = self.winners.keys().copied().collect();
        maps.retain(|_| all || self.random.bool());
        self.random.shuffle(&mut maps);
        let input =
            |map| if maps.contains(&map) { self.winners[&map].clone() } else { Input::new() };
        let records = expected(&(0..MAPS).map(input).collect::<Vec<_>>(), partitions.clone());
        let plan = self.job.tracker.plan(0, maps, partitions).unwrap();
        self.plans.push((Plan::from_bytes(&plan.to_bytes()).unwrap(), records));

        let newest = self.plans.len() - 1;
        let which = if self.random.u32(..4) == 0 { self.random.usize(..=newest) } else { newest };
        let mut reader = self.job.client.reader(&[self.plans[which].0.clone()]).unwrap();
        let (mut output, mut is_hit) = (Output::new(), self.random.u32(..6) == 0);
        while let Some(records) = block_on(reader.next()).unwrap() {
            let group = output.entry((records.source().map, records.partition())).or_default();
            group.extend(records.iter().map(<[u8]>::to_vec));
            if std::mem::take(&mut is_hit) {
                self.damage_pack();
            }
        }
        assert!(output == self.plans[which].1);
    }
}

/// `DOVETAIL_SEEDS=1000` runs more.
#[test]
fn every_read_gives_exactly_the_registered_records() {
    let seeds = std::env::var("DOVETAIL_SEEDS").map_or(12, |text| text.parse().unwrap());
    let mut totals = [0; 3];
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut world = World::new(seed);
        (0..STEPS).for_each(|_| world.step());
        let counters = world.job.client.counters();
        let seen = [counters["packs.read"], counters["packs.abandoned"], world.failed_merges];
        totals = [0, 1, 2].map(|index| totals[index] + seen[index]);
        block_on(world.job.tracker.delete_shuffle(0)).unwrap();
        assert_eq!(files(world.job.root.path()), [] as [PathBuf; 0]);
    }
    let [read, abandoned, failed] = totals;
    println!("{read} packs read, {abandoned} of them abandoned; {failed} merges failed");
    assert!(read > abandoned + seeds && abandoned > seeds && failed > seeds);
}
