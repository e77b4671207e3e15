//! A query's answer as text, to compare.

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::Float64Type;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::error::Result;
use datafusion::prelude::SessionContext;

pub async fn answer(session: &SessionContext, sql: &str) -> Result<Vec<String>> {
    Ok(lines(&session.sql(sql).await?.collect().await?))
}

/// Doubles keep ten digits, since their sums depend on the order of the rows.
pub fn lines(batches: &[RecordBatch]) -> Vec<String> {
    let line = |batch: &RecordBatch, row| {
        let cells =
            batch.columns().iter().map(|column| match column.as_primitive_opt::<Float64Type>() {
                _ if column.is_null(row) => "NULL".to_owned(),
                Some(doubles) => format!("{:.9e}", doubles.value(row)),
                None => array_value_to_string(column, row).unwrap(),
            });
        cells.collect::<Vec<_>>().join("|")
    };
    batches
        .iter()
        .flat_map(|batch| (0..batch.num_rows()).map(move |row| line(batch, row)))
        .collect()
}

pub fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}
