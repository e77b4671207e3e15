//! Which roots, applications and shuffles a command is about.

use clap::Args;

use super::{SettingOptions, Status};
use crate::status::Result;
use dovetail::Client;
use dovetail::admin::filter::Filter;
use dovetail::admin::key::Key;

#[derive(Args)]
pub(super) struct Selection {
    /// A folder, or a URL such as s3://bucket/shuffle; or one object in it [default: the setting `root`]
    #[arg(value_name = "ROOT")]
    roots: Vec<String>,
    /// Only this application: its name as `ls` shows it, or the engine's id for all its runs
    #[arg(long, short, visible_alias = "application", value_name = "NAME")]
    app: Option<String>,
    /// Only this shuffle
    #[arg(long, value_name = "ID")]
    shuffle: Option<u32>,
}

impl Selection {
    pub(super) fn open(mut self, settings: &SettingOptions) -> Result<(Client, Filter)> {
        let mut filter = Filter { application: self.app, shuffle: self.shuffle, key: None };
        if let [url] = &mut self.roots[..]
            && let Some((end, _)) = url.rmatch_indices('/').nth(3)
            && let Key::Output { application, shuffle, .. } = Key::of(&url[end + 1..])
        {
            if !filter.takes_all() {
                return Err(
                    Status::Usage.because("one object is named, so leave out --app and --shuffle")
                );
            }
            let (application, key) = (Some(application.into()), Some(url[end + 1..].into()));
            filter = Filter { application, shuffle: Some(shuffle), key };
            url.truncate(end + 1);
        }
        Ok((settings.client(&self.roots)?, filter))
    }
}
