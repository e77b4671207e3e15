//! The Rust side of the test that each language reads what the others write. See `run`.

use std::io::{Read, Write, stdin, stdout};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use dovetail::{Client, Plan, Tracker, WriterOptions};

const MAPS: u32 = 3;
const PARTITIONS: u32 = 5;
const RECORDS: u32 = 500;
const LARGE: u32 = 1_500_000;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn record(map: u32, index: u32) -> Vec<u8> {
    let length = if index == 7 { LARGE } else { index * 7 % 300 };
    (0..length).map(|i| (map * 31 + index + i / 3) as u8).collect()
}

async fn write_all(client: &Client) -> Outcome {
    let tracker = Tracker::new(client, "test")?;
    let shuffle = tracker.register_shuffle(0, MAPS, PARTITIONS)?;
    for map in 0..MAPS {
        let options = WriterOptions::default().fixed_width(map * 8);
        let mut writer = client.writer(&shuffle, map, u64::MAX - u64::from(map), options)?;
        for index in 0..RECORDS {
            writer.write(index % PARTITIONS, &record(map, index)).await?;
        }
        tracker.replace(&writer.commit().await?.location, &[])?;
    }
    tracker.save("interop").await?;
    Ok(stdout().write_all(&tracker.plan(0, [0], 0..PARTITIONS)?.to_bytes())?)
}

async fn read_map(client: &Client, plan: Plan, map: u32) -> Outcome {
    let mut reader = client.reader(&[plan])?;
    let mut seen = [0; PARTITIONS as usize];
    while let Some(records) = reader.next().await? {
        assert_eq!(records.source().attempt, u64::MAX - u64::from(map));
        let seen = &mut seen[records.partition() as usize];
        for found in records.iter() {
            assert!(found == record(map, records.partition() + PARTITIONS * *seen));
            *seen += 1;
        }
    }
    assert_eq!(seen.iter().sum::<u32>(), RECORDS);
    Ok(())
}

async fn read_all(client: &Client) -> Outcome {
    read_map(client, receive_plan()?, 0).await?;
    let tracker = Tracker::load(client, "interop").await?.ok_or("no snapshot")?;
    for map in 0..MAPS {
        read_map(client, tracker.plan(0, [map], 0..PARTITIONS)?, map).await?;
    }
    Ok(())
}

fn receive_plan() -> Outcome<Plan> {
    let mut sent = Vec::new();
    stdin().read_to_end(&mut sent)?;
    Ok(Plan::from_bytes(&sent)?)
}

fn rows(ids: impl Iterator<Item = u32> + Clone) -> Outcome<RecordBatch> {
    let names: StringArray =
        ids.clone().map(|id| (id % 7 > 0).then(|| format!("né {id}"))).collect();
    let ids = Int64Array::from_iter_values(ids.map(i64::from));
    let columns: [(_, ArrayRef, _); 2] =
        [("id", Arc::new(ids), true), ("name", Arc::new(names), true)];
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

async fn write_arrow(client: &Client) -> Outcome {
    let (tracker, batch) = (Tracker::new(client, "test")?, rows(0..RECORDS)?);
    let shuffle = tracker.register_shuffle(0, 1, PARTITIONS)?;
    let mut writer =
        client.arrow_writer(&shuffle, 0, 0, WriterOptions::default(), batch.schema())?;
    writer.write_rows(&Vec::from_iter((0..RECORDS).map(|id| id % PARTITIONS)), &batch).await?;
    tracker.register(&writer.commit().await?.location, &[])?;
    Ok(stdout().write_all(&tracker.plan(0, [0], 0..PARTITIONS)?.to_bytes())?)
}

async fn read_arrow(client: &Client) -> Outcome {
    let mut reader = client.arrow_reader(&[receive_plan()?])?;
    for partition in 0..PARTITIONS {
        let expected = rows((partition..RECORDS).step_by(PARTITIONS as usize))?;
        assert_eq!(reader.next().await?, Some((partition, expected)));
    }
    assert_eq!(reader.next().await?, None);
    Ok(())
}

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().collect();
    let client = Client::new([("root", &arguments[2])])?;
    futures::executor::block_on(async {
        match arguments[1].as_str() {
            "write" => write_all(&client).await,
            "read" => read_all(&client).await,
            "write-arrow" => write_arrow(&client).await,
            _ => read_arrow(&client).await,
        }
    })
}
