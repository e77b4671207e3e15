//! Which maps hold the output of each of a job's tasks.
//!
//! A stage is a shuffle, and each partition that a task computes is a map. Every try of a task gets
//! new maps, so a plan cannot mix two tries.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::ops::Range;
use std::time::Duration;

use ballista_core::JobId;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_core::serde::scheduler::PartitionLocation;
use datafusion::common::{Result, internal_datafusion_err};
use dovetail::{Location, Plan, Tracker};
use dovetail_datafusion::external;
use futures::future::join_all;

use super::TaskId;
use crate::wire::{Assignment, Report};

/// A task can commit after its job has ended, and under pull scheduling it is never cancelled.
const SECONDS_BETWEEN_DELETIONS: [u64; 3] = [10, 100, 1000];

/// About the most that a plan takes to name one partition of one map.
const PLAN_BYTES_PER_MAP: usize = 64;

pub struct Outputs {
    tracker: Tracker,
    stages: HashMap<usize, Stage>,
    stored_bytes: u64,
}

#[derive(Default)]
struct Stage {
    /// `None` if its rows stay in the partitions in which they were computed. The shuffle then has
    /// one partition, and each map stands for one of Ballista's.
    hash_partitions: Option<u32>,
    maps_assigned: u32,
    maps_reported: u32,
    /// Each task's maps, with Ballista's partition for each if rows are not hashed.
    tasks: HashMap<usize, Vec<(u32, Option<usize>)>>,
    inline_per_map: usize,
    inline_allowed: usize,
    inline_used: usize,
}

impl Outputs {
    pub fn new(tracker: Tracker) -> Self {
        Self { tracker, stages: HashMap::new(), stored_bytes: 0 }
    }

    pub fn has_stage(&self, stage: usize) -> bool {
        self.stages.contains_key(&stage)
    }

    /// The stage may put into locations half of what is left of the job's `inline_room`.
    pub fn add_stage(
        &mut self,
        stage: usize,
        maps: usize,
        hash_partitions: Option<u32>,
        inline_room: usize,
        is_running: impl Fn(usize) -> bool,
    ) {
        let taken = self.stages.iter().map(|(&id, other)| match is_running(id) {
            true => other.inline_allowed,
            false => other.inline_used,
        });
        let inline_allowed = inline_room.saturating_sub(taken.sum()) / 2;
        let inline_per_map = inline_allowed / maps.max(1);
        let new = Stage { hash_partitions, inline_allowed, inline_per_map, ..Stage::default() };
        self.stages.insert(stage, new);
    }

    /// About the most that the plans for one partition take, with the inline rows that they carry.
    pub fn plan_bytes(&self) -> usize {
        let bytes = |it: &Stage| it.inline_used + it.maps_reported as usize * PLAN_BYTES_PER_MAP;
        self.stages.values().map(bytes).sum()
    }

    /// `None` for the job's last stage.
    pub fn assign(&mut self, id: usize, maps: usize) -> Result<Option<Assignment>> {
        let Some(stage) = self.stages.get_mut(&id) else { return Ok(None) };
        let (first_map, end) = (stage.maps_assigned, stage.maps_assigned + maps as u32);
        let partitions = stage.hash_partitions.unwrap_or(1);
        let shuffle =
            self.tracker.register_shuffle(id as u32, end, partitions).map_err(external)?;
        stage.maps_assigned = end;
        // Reruns, and tasks that each make all of a stage's partitions, go past what was expected.
        let is_allowed = end as usize * stage.inline_per_map <= stage.inline_allowed;
        let inline_bytes = if is_allowed { stage.inline_per_map as u64 } else { 0 };
        Ok(Some(Assignment { shuffle: shuffle.to_bytes(), first_map, inline_bytes }))
    }

    /// Takes the place of what the task had written before.
    pub fn record(
        &mut self,
        task: TaskId,
        report: &Report,
        partitions: &[ShuffleWritePartition],
    ) -> Result<()> {
        let stage = self.stages.get_mut(&task.stage).ok_or_else(|| unknown(task))?;
        let mut maps = Vec::new();
        for (index, bytes) in report.locations.iter().enumerate() {
            let location = Location::from_bytes(bytes).map_err(external)?;
            self.tracker.register(&location, b"").map_err(external)?;
            let partition = partitions.get(index).filter(|_| stage.hash_partitions.is_none());
            maps.push((location.map(), partition.map(|partition| partition.partition_id as usize)));
            stage.inline_used += if location.is_inline() { bytes.len() } else { 0 };
        }
        stage.maps_reported += maps.len() as u32;
        stage.tasks.insert(task.task, maps);
        self.stored_bytes += report.stored_bytes;
        Ok(())
    }

    pub fn writer_of(&self, stage: usize, map: u32) -> Option<TaskId> {
        let mut tasks = self.stages.get(&stage)?.tasks.iter();
        let (&task, _) = tasks.find(|(_, maps)| maps.iter().any(|&(written, _)| written == map))?;
        Some(TaskId { stage, task })
    }

    /// For one partition of a reader. With `each_alone`, a plan has one map and one partition, so
    /// that its rows are in the order written.
    pub fn plans(
        &self,
        id: usize,
        locations: &[PartitionLocation],
        each_alone: bool,
    ) -> Result<Vec<Plan>> {
        let mut maps_by_partition: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        for location in locations {
            let task = TaskId { stage: id, task: location.map_partition_id };
            let written = self.stages.get(&id).and_then(|stage| stage.tasks.get(&task.task));
            let wanted = location.partition_id.partition_id;
            for &(map, holds) in written.ok_or_else(|| unknown(task))? {
                match holds {
                    None => maps_by_partition.entry(wanted as u32).or_default().push(map),
                    Some(held) if held == wanted => {
                        maps_by_partition.entry(0).or_default().push(map)
                    }
                    Some(_) => {}
                }
            }
        }
        let mut reads: Vec<(Vec<u32>, Range<u32>)> = Vec::new();
        for (partition, maps) in maps_by_partition {
            let alone = partition..partition + 1;
            match reads.last_mut() {
                _ if each_alone => reads.extend(maps.iter().map(|&map| (vec![map], alone.clone()))),
                Some((same, range)) if *same == maps && range.end == partition => range.end += 1,
                _ => reads.push((maps, alone)),
            }
        }
        let plans =
            reads.into_iter().map(|(maps, range)| self.tracker.plan(id as u32, maps, range));
        let mut plans = plans.collect::<dovetail::Result<Vec<_>>>().map_err(external)?;
        plans.retain(|plan| plan.stored_bytes() != Some(0));
        Ok(plans)
    }

    /// The library logs what cannot be deleted, and a reaper takes it later.
    pub fn delete(&mut self, job: &JobId) -> impl Future<Output = ()> + use<> {
        let (tracker, stages) = (self.tracker.clone(), mem::take(&mut self.stages));
        let maps: u32 = stages.values().map(|stage| stage.maps_reported).sum();
        log::info!("Job {job} shuffled {} bytes in {maps} maps", self.stored_bytes);
        async move {
            let delete = |id: &usize| tracker.delete_shuffle(*id as u32);
            join_all(stages.keys().map(delete)).await;
            let unsettled = stages.iter().filter(|(_, it)| it.maps_reported < it.maps_assigned);
            let unsettled: Vec<usize> = unsettled.map(|(&id, _)| id).collect();
            for seconds in SECONDS_BETWEEN_DELETIONS.into_iter().filter(|_| !unsettled.is_empty()) {
                tokio::time::sleep(Duration::from_secs(seconds)).await;
                join_all(unsettled.iter().map(delete)).await;
            }
        }
    }
}

fn unknown(TaskId { stage, task }: TaskId) -> datafusion::error::DataFusionError {
    internal_datafusion_err!("Dovetail knows no task {task} of stage {stage}")
}
