//! Reads `lineitem.tbl` into columns.

use crate::Outcome;

pub enum Column {
    Long(Vec<i64>),
    Int(Vec<i32>),
    /// In hundredths.
    Decimal(Vec<i64>),
    /// In days since 1970.
    Date(Vec<i32>),
    Text(Vec<String>),
}

pub struct Table {
    pub order_keys: Vec<i64>,
    pub columns: Vec<Column>,
}

pub fn load(file: &str) -> Outcome<Table> {
    let mut columns: Vec<_> = (0..16)
        .map(|i| match i {
            0..=2 => Column::Long(Vec::new()),
            3 => Column::Int(Vec::new()),
            4..=7 => Column::Decimal(Vec::new()),
            10..=12 => Column::Date(Vec::new()),
            _ => Column::Text(Vec::new()),
        })
        .collect();
    for line in std::fs::read_to_string(file)?.lines() {
        for (column, field) in columns.iter_mut().zip(line.split('|')) {
            match column {
                Column::Long(values) => values.push(field.parse()?),
                Column::Int(values) => values.push(field.parse()?),
                Column::Decimal(values) => {
                    values.push((field.parse::<f64>()? * 100.0).round() as i64)
                }
                Column::Date(values) => values.push(days(field)?),
                Column::Text(values) => values.push(field.into()),
            }
        }
    }
    let Column::Long(order_keys) = &columns[0] else { unreachable!("it was made so above") };
    Ok(Table { order_keys: order_keys.clone(), columns })
}

/// Right from 1970 to 2099.
fn days(date: &str) -> Outcome<i32> {
    const BEFORE_MONTH: [i32; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
    let (year, month, day): (i32, usize, i32) =
        (date[..4].parse()?, date[5..7].parse()?, date[8..].parse()?);
    let leap_days = (year - 1969 + i32::from(month > 2)) / 4;
    Ok((year - 1970) * 365 + leap_days + BEFORE_MONTH[month - 1] + day - 1)
}
