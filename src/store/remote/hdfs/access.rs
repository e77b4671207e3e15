//! Which NameNodes a root means, and how files are made there.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use hdfs_native::{ClientBuilder, WriteOptions};

use super::login::Login;
use super::properties;
use crate::base::error::{Error, Result};
use crate::settings::{ClusterPath, HdfsSettings, split_address};
use crate::store::remote::variables::Environment;

const DEFAULT_PORT: u16 = 8020;

pub(super) struct Access {
    /// A name service, or a host and its port.
    authority: String,
    /// The ids of the name service's NameNodes. Empty for a lone one.
    name_nodes: Vec<String>,
    properties: HashMap<String, String>,
    login: Login,
    pub new_files: WriteOptions,
}

impl Access {
    pub(super) fn resolve(
        root: &ClusterPath,
        settings: &HdfsSettings,
        environment: Environment<'_>,
    ) -> Result<Self> {
        let properties = properties::load(settings, environment)?;
        let (host, port) = match root.host.as_str() {
            "" => default_file_system(&properties)?,
            host => (host, root.port),
        };
        let ids = properties.get(&format!("dfs.ha.namenodes.{host}")).map_or("", String::as_str);
        let name_nodes: Vec<_> = list(ids).map(String::from).collect();
        let lone = format!("dfs.namenode.rpc-address.{host}");
        for id in &name_nodes {
            address(&properties, &format!("{lone}.{id}"))?;
        }
        let services = properties.get("dfs.nameservices").map_or("", String::as_str);
        let authority = if !name_nodes.is_empty() {
            host.to_owned()
        } else if port.is_none() && list(services).any(|service| service == host) {
            address(&properties, &lone)?.to_owned()
        } else {
            format!("{host}:{}", port.unwrap_or(DEFAULT_PORT))
        };
        let new_files = new_files(&properties, settings)?;
        let login = Login::resolve(settings, &properties, environment)?;
        Ok(Self { authority, name_nodes, properties, login, new_files })
    }

    /// For messages.
    pub(super) fn describe(&self) -> String {
        let address = |id| {
            self.properties[&format!("dfs.namenode.rpc-address.{}.{id}", self.authority)].as_str()
        };
        match self.name_nodes.iter().map(address).collect::<Vec<_>>()[..] {
            [] => format!("the NameNode at {}", self.authority),
            ref addresses => format!("the NameNodes at {}", addresses.join(" and ")),
        }
    }

    pub(super) fn is_name_service(&self) -> bool {
        !self.name_nodes.is_empty()
    }

    /// A client for each NameNode, which asks that one first and then each other one once.
    pub(super) async fn builders(&self, timeout: Duration) -> io::Result<Vec<ClientBuilder>> {
        let (service, count) = (&self.authority, self.name_nodes.len());
        let name = match count {
            0 => self.login.name_of_lone_name_node(service).await?,
            _ => service.clone(),
        };
        let mut properties = self.properties.clone();
        // An observer NameNode may lag, and say that a committed file does not exist.
        properties.retain(|name, _| {
            !name.starts_with("dfs.client.failover.proxy.provider")
                && !name.starts_with("dfs.client.failover.random.order")
        });
        // Behind one DNS name there can be as many NameNodes as Hadoop advises: five.
        let by_dns = properties.get(&format!("dfs.client.failover.resolve-needed.{service}"));
        let by_dns = by_dns.is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let failovers = if by_dns { 4 } else { count.saturating_sub(1) };
        properties.insert("dfs.client.failover.max.attempts".into(), failovers.to_string());
        // A silent DataNode is given up while there is still time to ask another.
        let patience = (timeout / 3).as_millis().max(1);
        properties.insert("dfs.client.socket-timeout".into(), patience.to_string());
        let builder = |first: usize| {
            let mut order = self.name_nodes.clone();
            order.rotate_left(first);
            let order = (format!("dfs.ha.namenodes.{service}"), order.join(","));
            let builder = ClientBuilder::new()
                .with_url(format!("hdfs://{name}"))
                // No folder, so that the crate reads no files of its own.
                .with_config_dir("/dev/null")
                .with_config(properties.clone().into_iter().chain([order]));
            self.login.add_to(builder)
        };
        Ok((0..count.max(1)).map(builder).collect())
    }
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn default_file_system(properties: &HashMap<String, String>) -> Result<(&str, Option<u16>)> {
    let url = properties.get("fs.defaultFS").or_else(|| properties.get("fs.default.name"));
    url.and_then(|url| split_address(url.strip_prefix("hdfs://")?.split('/').next()?))
        .filter(|(host, _)| !host.is_empty())
        .ok_or_else(|| {
            Error::invalid(
                "it names no NameNode, and Hadoop's fs.defaultFS is not an hdfs:// URL: write \
                 hdfs://host:port/folder, or set `hdfs.config` or HADOOP_CONF_DIR",
            )
        })
}

fn address<'a>(properties: &'a HashMap<String, String>, name: &str) -> Result<&'a str> {
    let is_address = |text: &&String| matches!(split_address(text), Some((_, Some(_))));
    properties.get(name).filter(is_address).map(String::as_str).ok_or_else(|| {
        Error::invalid(format!("Hadoop's property {name} is missing, or is not host:port"))
    })
}

/// Hadoop leaves the number of copies to its clients.
fn new_files(
    properties: &HashMap<String, String>,
    settings: &HdfsSettings,
) -> Result<WriteOptions> {
    let wrong = |_| Error::invalid("Hadoop's property dfs.replication has a malformed value");
    let replication = match settings.replication {
        None => {
            properties.get("dfs.replication").map(|text| text.parse().map_err(wrong)).transpose()?
        }
        given => given,
    };
    Ok(WriteOptions { replication, overwrite: true, ..WriteOptions::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(host: &str, port: Option<u16>, properties: &[(&str, &str)]) -> Result<Access> {
        let root = ClusterPath { host: host.into(), port, path: String::new() };
        let properties = properties.iter().map(|&(a, b)| (a.into(), b.into())).collect();
        Access::resolve(&root, &HdfsSettings { properties, ..Default::default() }, &|_| None)
    }

    #[test]
    fn a_root_means_a_host_a_name_service_or_the_default() {
        let properties = [
            ("fs.defaultFS", "hdfs://Pair/"),
            ("dfs.nameservices", "Pair, lone"),
            ("dfs.ha.namenodes.Pair", "a, b"),
            ("dfs.namenode.rpc-address.Pair.a", "one:1"),
            ("dfs.namenode.rpc-address.Pair.b", "two:2"),
            ("dfs.namenode.rpc-address.lone", "three:3"),
        ];
        for (host, port, meaning) in [
            ("", None, "the NameNodes at one:1 and two:2"),
            ("Pair", Some(8020), "the NameNodes at one:1 and two:2"),
            ("lone", None, "the NameNode at three:3"),
            ("host", None, "the NameNode at host:8020"),
            ("host", Some(9000), "the NameNode at host:9000"),
        ] {
            assert_eq!(resolve(host, port, &properties).unwrap().describe(), meaning);
        }
    }
}
