//! `dovetail check`: tries the operations that Dovetail needs.

use clap::Args;
use serde_json::json;

use super::text::{self, Table};
use super::{Console, SettingOptions, Status};
use crate::error::Result;

/// Try to write, read, list and delete in each root
#[derive(Args)]
pub(super) struct Check {
    /// A folder, or a URL such as s3://bucket/shuffle [default: the setting `root`]
    #[arg(value_name = "ROOT")]
    roots: Vec<String>,
}

impl Check {
    pub(super) fn run(self, settings: &SettingOptions, console: &Console) -> Result<Status> {
        let client = settings.client(&self.roots)?;
        let roots = client.0.stores.all();
        let progress = console.progress("checking", "roots");
        progress.expect(roots.len() as u64);
        let mut table = Table::new(&["ROOT", ">TIME"]);
        for root in roots {
            let started = std::time::Instant::now();
            client.runtime().block_on(root.check())?;
            table.row([root.url(""), text::time(started.elapsed())]);
            progress.add(1, 0);
        }
        console.table(&table);
        console.line(format_args!("{} passed.", text::counted(roots.len() as u64, "root")));
        console.json(|| json!({"passed": true}));
        Ok(Status::Fine)
    }
}
