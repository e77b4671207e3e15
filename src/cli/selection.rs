//! Which roots, applications and shuffles a command is about.

use clap::Args;

use super::SettingOptions;
use super::key::{self, Key};
use crate::client::Client;
use crate::error::{Error, Result};
use crate::format::shuffle::Application;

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

#[derive(Default)]
pub(super) struct Filter {
    pub application: Option<String>,
    pub shuffle: Option<u32>,
    pub key: Option<String>,
}

impl Selection {
    pub(super) fn open(mut self, settings: &SettingOptions) -> Result<(Client, Filter)> {
        let mut filter = Filter { application: self.app, shuffle: self.shuffle, key: None };
        if let [url] = &mut self.roots[..]
            && let Some((end, _)) = url.rmatch_indices('/').nth(3)
            && let Key::Output { application, shuffle, .. } = Key::of(&url[end + 1..])
        {
            if !filter.takes_all() {
                return Err(Error::invalid(
                    "one object is named, so leave out --app and --shuffle",
                ));
            }
            let (application, key) = (Some(application.into()), Some(url[end + 1..].into()));
            filter = Filter { application, shuffle: Some(shuffle), key };
            url.truncate(end + 1);
        }
        Ok((settings.client(&self.roots)?, filter))
    }
}

impl Filter {
    pub(super) fn takes_all(&self) -> bool {
        self.application.is_none() && self.shuffle.is_none()
    }

    /// Names match whole, so `app-1` never stands for `app-10`.
    pub(super) fn takes_application(&self, name: &str) -> bool {
        let Some(wanted) = &self.application else { return true };
        // Shortening a long run's own name would leave the id, and so take the other runs too.
        let stem = Application::stem(wanted);
        let is_one_run = stem.len() < wanted.len() && key::stem(wanted).is_some();
        name == wanted || (!is_one_run && key::stem(name) == Some(&stem))
    }

    pub(super) fn takes_output(&self, key: &str, application: &str, shuffle: u32) -> bool {
        self.takes_application(application)
            && self.shuffle.is_none_or(|wanted| wanted == shuffle)
            && self.key.as_ref().is_none_or(|wanted| wanted == key)
    }

    pub(super) fn nothing_found(&self) -> Error {
        Error::lost(match (&self.key, &self.application, self.shuffle) {
            (Some(key), ..) => format!("there is no object {key}"),
            (_, Some(name), Some(id)) => format!("no application {name:?} has a shuffle {id}"),
            (_, None, Some(id)) => format!("no application has a shuffle {id}"),
            (_, name, None) => {
                format!("there is no application {:?}", name.as_deref().unwrap_or(""))
            }
        })
    }
}
