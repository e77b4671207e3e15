//! Who the client is to the NameNode: a user's name, a keytab, a ticket or a delegation token.
//!
//! `hdfs-native` finds tickets and tokens itself. It reads the token file again for each connection.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;

use hdfs_native::ClientBuilder;

use crate::base::error::{Error, Result};
use crate::settings::HdfsSettings;
use crate::store::remote::variables::Environment;

pub(super) struct Login {
    settings: HdfsSettings,
    has_tokens_by_address: bool,
}

impl Login {
    pub(super) fn resolve(
        settings: &HdfsSettings,
        properties: &HashMap<String, String>,
        environment: Environment<'_>,
    ) -> Result<Self> {
        if let Some(keytab) = &settings.keytab {
            // Kerberos would say only that it has no credentials.
            std::fs::File::open(&keytab.file).map_err(|error| {
                let file = keytab.file.display();
                Error::invalid(format!("cannot read {file}, which `hdfs.keytab` names: {error}"))
            })?;
        }
        let differs = |name: &str, value: &str| {
            properties.get(name).map(|found| !found.eq_ignore_ascii_case(value))
        };
        let has_tokens_by_address = settings.keytab.is_none()
            && environment("HADOOP_TOKEN_FILE_LOCATION").is_some()
            && differs("hadoop.security.authentication", "simple").unwrap_or(false)
            && differs("hadoop.security.token.service.use_ip", "false").unwrap_or(true);
        Ok(Self { settings: settings.clone(), has_tokens_by_address })
    }

    /// The crate looks for a token under the name that it connects to, so this must be the name
    /// that Hadoop gave the token.
    pub(super) async fn name_of_lone_name_node(&self, host_and_port: &str) -> io::Result<String> {
        if self.has_tokens_by_address
            && let Some(address) =
                tokio::net::lookup_host(host_and_port).await?.find(SocketAddr::is_ipv4)
        {
            return Ok(address.to_string());
        }
        Ok(host_and_port.to_ascii_lowercase())
    }

    pub(super) fn add_to(&self, builder: ClientBuilder) -> ClientBuilder {
        let builder = self.settings.user.iter().fold(builder, ClientBuilder::with_user);
        match &self.settings.keytab {
            Some(keytab) => builder
                .with_kerberos_principal(&keytab.principal)
                .with_kerberos_keytab(keytab.file.to_string_lossy()),
            None => builder,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;

    #[test]
    fn a_keytab_needs_a_principal_and_must_be_readable() {
        let keytab = [("root", "hdfs://host/a"), ("hdfs.keytab", "/absent/ann.keytab")];
        let alone = Settings::parse(keytab).unwrap_err().to_string();
        assert!(alone.contains("give both or neither"), "{alone}");
        let both = Settings::parse(keytab.into_iter().chain([("hdfs.principal", "ann")])).unwrap();
        let absent = Login::resolve(&both.hdfs, &HashMap::new(), &|_| None).err().unwrap();
        assert!(absent.to_string().contains("cannot read /absent/ann.keytab"), "{absent}");
    }

    #[tokio::test]
    async fn a_lone_name_node_goes_by_the_name_of_its_tokens() {
        for (token_file, authentication, use_ip, name) in [
            (Some("tokens"), "kerberos", None, "127.0.0.1:8020"),
            (Some("tokens"), "KERBEROS", Some("true"), "127.0.0.1:8020"),
            (Some("tokens"), "kerberos", Some("False"), "localhost:8020"),
            (Some("tokens"), "simple", None, "localhost:8020"),
            (None, "kerberos", None, "localhost:8020"),
        ] {
            let properties = [("hadoop.security.authentication", authentication)]
                .into_iter()
                .chain(use_ip.map(|value| ("hadoop.security.token.service.use_ip", value)))
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect();
            let environment = |_: &str| token_file.map(String::from);
            let login = Login::resolve(&HdfsSettings::default(), &properties, &environment);
            assert_eq!(
                login.unwrap().name_of_lone_name_node("LocalHost:8020").await.unwrap(),
                name
            );
        }
    }
}
