//! A shuffle through an `ObjectStore` of the caller's own: `cargo run --example custom-store`.

use std::sync::Arc;

use dovetail::object_store::ObjectStore;
use dovetail::object_store::limit::LimitStore;
use dovetail::object_store::memory::InMemory;
use dovetail::{Client, Result, Tracker, WriterOptions};

#[tokio::main]
async fn main() -> Result<()> {
    // Any implementation will do: one of the crate's, an OpenDAL service, or a wrapper like this.
    let store: Arc<dyn ObjectStore> = Arc::new(LimitStore::new(InMemory::new(), 8));
    let client = Client::with_stores([("root", "custom://mine/shuffle")], [("mine", store)])?;
    client.check().await?;

    let tracker = Tracker::new(&client, "example")?;
    let shuffle = tracker.register_shuffle(0, 1, 2)?;
    let mut writer = client.writer(&shuffle, 0, 0, WriterOptions::default())?;
    for number in 0..10_u32 {
        writer.write(number % 2, number.to_string().as_bytes()).await?;
    }
    tracker.register(&writer.commit().await?.location, b"")?;

    let mut reader = client.reader(&[tracker.plan(0, 0..1, 1..2)?])?;
    let mut odd = Vec::new();
    while let Some(records) = reader.next().await? {
        odd.extend(records.iter().map(|record| String::from_utf8_lossy(record).into_owned()));
    }
    assert_eq!(odd, ["1", "3", "5", "7", "9"]);
    println!("{}", odd.join(" "));
    tracker.delete_all().await
}

#[test]
fn the_example_runs() -> Result<()> {
    main()
}
