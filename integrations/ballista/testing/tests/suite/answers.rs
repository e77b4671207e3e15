//! A cluster gives the answers of DataFusion in one process.

use datafusion::prelude::SessionContext;
use dovetail_ballista_testing::cluster::Recipe;
use dovetail_ballista_testing::rows::answer;
use dovetail_ballista_testing::stores::{Store, variable};
use dovetail_ballista_testing::tpch;

use crate::ADAPTIVE;

#[tokio::test(flavor = "multi_thread")]
async fn tpch_on_a_folder_and_on_minio_with_and_without_adaptive_planning() {
    let (alone, mut expected) = (tpch::with_tables(SessionContext::new()).await, Vec::new());
    for query in tpch::QUERIES {
        expected.push(tpch::answer(&alone, query).await);
    }
    assert!(expected.iter().all(|rows| !rows.is_empty()));
    for store in [Store::folder(), Store::Minio("tpch")] {
        let cluster = Recipe { executor_flags: vec!["--vcores=2"], ..store.recipe() }.start().await;
        for adaptive in ["true", "false"] {
            let session = tpch::with_tables(cluster.session(&[(ADAPTIVE, adaptive)]).await).await;
            for (query, expected) in tpch::QUERIES.zip(&expected) {
                assert_eq!(
                    &tpch::answer(&session, query).await,
                    expected,
                    "q{query}, adaptive: {adaptive}"
                );
            }
        }
        store.becomes_empty().await;
        assert!(cluster.shuffled_bytes() > 500 << 20);
    }
}

const SHAPES: [&str; 12] = [
    // Only one of the stage's tasks has the constant row.
    "SELECT k, count(*) FROM (SELECT o_custkey % 100 AS k FROM orders UNION ALL SELECT 1) GROUP BY 1 ORDER BY 1",
    // No rows, few rows for many partitions, and no columns.
    "SELECT o_custkey, count(*) FROM orders WHERE o_comment = 'none' GROUP BY 1 ORDER BY 1",
    "SELECT o_orderstatus, count(*) FROM orders GROUP BY 1 ORDER BY 1",
    "SELECT count(*) FROM (SELECT 1 FROM orders WHERE o_custkey % 7 = 0 LIMIT 100000) CROSS JOIN region",
    // Dictionaries, views and nested columns, as keys and as values.
    "SELECT arrow_cast(o_clerk, 'Dictionary(Int32, Utf8)') AS clerk, count(*) FROM orders GROUP BY 1 ORDER BY 1",
    "SELECT arrow_cast(c_comment, 'Utf8View'), arrow_cast(arrow_cast(c_name, 'Binary'), 'BinaryView'), count(*)
     FROM customer GROUP BY 1, 2 ORDER BY 1, 2",
    "SELECT c_nationkey, array_agg(c_acctbal ORDER BY c_custkey) FROM customer
     WHERE c_custkey % 100 = 0 GROUP BY 1 ORDER BY 1",
    "SELECT o_custkey, named_struct('day', nullif(min(o_orderdate), '1992-01-01'), 'orders',
            array_agg(named_struct('key', o_orderkey, 'clerk', arrow_cast(o_clerk, 'Utf8')) ORDER BY o_orderkey)), NULL
     FROM orders WHERE o_custkey < 100 GROUP BY 1 ORDER BY 1",
    // Sorted runs that a reader merges, with and without a limit.
    "SELECT o_orderkey, o_totalprice FROM orders ORDER BY o_totalprice DESC, o_orderkey LIMIT 20000",
    "SELECT o_custkey, row_number() OVER (PARTITION BY o_custkey ORDER BY o_orderkey) AS n, o_orderkey
     FROM orders WHERE o_custkey < 9000 ORDER BY 1, 2",
    // With parallel windows, these go through the writer of ranges, and report to the scheduler.
    "SELECT o_orderkey, sum(o_custkey) OVER (ORDER BY o_orderkey RANGE BETWEEN 50 PRECEDING AND CURRENT ROW)
     FROM orders WHERE o_custkey < 20000 ORDER BY 1",
    "SELECT o_orderkey, sum(o_custkey) OVER (ORDER BY o_orderkey ROWS UNBOUNDED PRECEDING)
     FROM orders WHERE o_custkey < 20000 ORDER BY 1",
];

#[tokio::test(flavor = "multi_thread")]
async fn every_kind_of_writer_reader_and_column() {
    let (alone, mut expected) = (tpch::with_tables(SessionContext::new()).await, Vec::new());
    for sql in SHAPES {
        expected.push(answer(&alone, sql).await.unwrap());
    }
    let store = Store::folder();
    let pushing = Recipe { executor_flags: vec!["--vcores=3"], ..store.recipe() };
    let mut pulling = pushing.clone();
    pulling
        .dovetail
        .extend(["inline.size=0".into(), format!("encryption.key={}", "5a".repeat(32))]);
    pulling.scheduler_flags.push("--scheduler-policy=pull-staged");
    pulling.executor_flags.push("--task-scheduling-policy=pull-staged");
    let plannings = [
        ((ADAPTIVE, "true"), &SHAPES[..]),
        ((ADAPTIVE, "false"), &SHAPES[..]),
        (("ballista.planner.parallel_window.enabled", "true"), &SHAPES[..]),
        // Ballista's planner panics when it coalesces the partitions of a sort with a limit.
        (("ballista.planner.coalesce.enabled", "true"), &SHAPES[..8]),
    ];
    for recipe in [pushing, pulling] {
        let cluster = recipe.start().await;
        for (option, shapes) in plannings {
            let session = tpch::with_tables(cluster.session(&[option]).await).await;
            for (sql, expected) in shapes.iter().zip(&expected) {
                let found = answer(&session, sql)
                    .await
                    .unwrap_or_else(|error| panic!("{sql}, {option:?}: {error}"));
                assert!(&found == expected, "{sql}, {option:?}");
            }
        }
        store.becomes_empty().await;
        let log = cluster.log("scheduler");
        assert!(log.contains("OrderedRangeRepartitionExec") && log.contains("PrefixMergeExec"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn explain_analyze_has_the_shuffles_metrics() {
    let store = Store::folder();
    let cluster = store.recipe().start().await;
    let session = cluster.session(&[(ADAPTIVE, "false")]).await;
    let orders = format!("{}/orders.parquet", variable("DOVETAIL_TEST_TPCH_DATA"));
    session.register_parquet("orders", orders, Default::default()).await.unwrap();
    let sql = "EXPLAIN ANALYZE SELECT o_custkey, count(*) FROM orders GROUP BY 1";
    let plan = answer(&session, sql).await.unwrap().concat();
    for (node, metric) in
        [("SortShuffleWriterExec", "stored_bytes="), ("ShuffleReaderExec", "requests=")]
    {
        assert!(plan.lines().any(|line| line.contains(node) && line.contains(metric)), "{plan}");
    }
}
