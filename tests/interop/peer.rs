//! The Rust side of the test that each language reads what the others write. See `run`.

use std::io::{Read, Write, stdin, stdout};

use dovetail::{Client, Plan, Tracker, WriterOptions};

const MAPS: u32 = 3;
const PARTITIONS: u32 = 5;
const RECORDS: u32 = 500;
const LARGE: u32 = 1_500_000;

type Outcome = Result<(), Box<dyn std::error::Error>>;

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
    let mut sent = Vec::new();
    stdin().read_to_end(&mut sent)?;
    read_map(client, Plan::from_bytes(&sent)?, 0).await?;
    let tracker = Tracker::load(client, "interop").await?.ok_or("no snapshot")?;
    for map in 0..MAPS {
        read_map(client, tracker.plan(0, [map], 0..PARTITIONS)?, map).await?;
    }
    Ok(())
}

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().collect();
    let client = Client::new([("root", &arguments[2])])?;
    futures::executor::block_on(async {
        if arguments[1] == "write" { write_all(&client).await } else { read_all(&client).await }
    })
}
