//! The TPC-H tables and queries.

use std::fs;
use std::ops::RangeInclusive;

use datafusion::arrow::array::RecordBatch;
use datafusion::prelude::SessionContext;

use crate::rows;
use crate::stores::variable;

pub const QUERIES: RangeInclusive<usize> = 1..=22;

pub async fn with_tables(session: SessionContext) -> SessionContext {
    for table in
        ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
    {
        let path = format!("{}/{table}.parquet", variable("DOVETAIL_TEST_TPCH_DATA"));
        session.register_parquet(table, path, Default::default()).await.unwrap();
    }
    session
}

/// The texts are Spark's, whose `year` DataFusion lacks.
pub fn text(query: usize) -> String {
    let path = format!("{}/q{query}.sql", variable("DOVETAIL_TEST_TPCH_QUERIES"));
    fs::read_to_string(path).unwrap().replace("year(", "date_part('year', ")
}

pub async fn run(session: &SessionContext, query: usize) -> Vec<RecordBatch> {
    let batches = session.sql(&text(query)).await.unwrap().collect().await;
    batches.unwrap_or_else(|error| panic!("query {query} failed: {error}"))
}

pub fn lines(query: usize, batches: &[RecordBatch]) -> Vec<String> {
    // This query leaves the order of equal values open.
    if query == 11 { rows::sorted(rows::lines(batches)) } else { rows::lines(batches) }
}

pub async fn answer(session: &SessionContext, query: usize) -> Vec<String> {
    lines(query, &run(session, query).await)
}
