//! Shows how a shuffle's bytes are shared among its partitions.

use serde_json::{Value, json};

use super::Console;
use super::text::{self, Table};
use dovetail::PartitionSize;
use dovetail::admin::skew::{Bucket, Skew};

const BAR_WIDTH: u64 = 40;
const LARGEST_SHOWN: usize = 5;

pub(super) fn print(skew: &Skew, console: &Console) {
    console.line(format_args!(
        "  {}: median {}, largest {}, which is {:.1} times the mean",
        text::counted(skew.partitions.into(), "partition"),
        text::bytes(skew.median()),
        text::bytes(skew.largest()),
        skew.factor()
    ));
    let histogram = skew.histogram();
    let most = histogram.iter().map(|bucket| bucket.partitions).max().unwrap_or(1);
    let mut table = Table::new(&[">FROM", ">BELOW", ">PARTITIONS", ""]);
    for Bucket { from, below, partitions } in histogram {
        let below = if from == 0 { "-".to_owned() } else { text::bytes(below) };
        let from = if from == 0 { "empty".to_owned() } else { text::bytes(from) };
        let bar = "#".repeat((partitions * BAR_WIDTH).div_ceil(most) as usize);
        table.row([from, below, text::count(partitions), bar]);
    }
    let mut largest = Table::new(&[">LARGEST", ">STORED", ">RECORDS"]);
    for size in skew.sizes.iter().take(LARGEST_SHOWN) {
        let name = format!("partition {}", size.partition);
        largest.row([name, text::bytes(size.stored_bytes), text::count(size.records)]);
    }
    table.lines().chain(largest.lines()).for_each(|line| console.line(format!("    {line}")));
}

pub(super) fn to_json(skew: &Skew) -> Value {
    let bucket = |Bucket { from, below, partitions }| json!({"from_bytes": from, "below_bytes": below, "partitions": partitions});
    let partition = |size: &PartitionSize| json!({"partition": size.partition, "bytes": size.stored_bytes, "records": size.records});
    json!({
        "count": skew.partitions,
        "median_bytes": skew.median(),
        "largest_over_mean": skew.factor(),
        "histogram": skew.histogram().into_iter().map(bucket).collect::<Vec<_>>(),
        "largest": skew.sizes.iter().take(LARGEST_SHOWN).map(partition).collect::<Vec<_>>(),
    })
}
