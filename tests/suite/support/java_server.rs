//! The HDFS or Alluxio that `scripts/with-hdfs` or `scripts/with-alluxio` started.

use std::io::{Read, Write};
use std::net::TcpStream;

/// A new folder in the server, and the commands of `java/testing/store-servers`.
pub struct ServerFolder {
    store: &'static str,
    /// Absolute.
    pub path: String,
}

impl ServerFolder {
    pub fn in_hdfs(name: &str) -> Self {
        Self::new("hdfs", name)
    }

    pub fn in_alluxio(name: &str) -> Self {
        Self::new("alluxio", name)
    }

    fn new(store: &'static str, name: &str) -> Self {
        Self { store, path: format!("/shuffle/{name}-{:016x}", fastrand::u64(..)) }
    }

    /// The settings that make the folder a root.
    pub fn settings(&self) -> Vec<(String, String)> {
        let (name, variable) = match self.store {
            "hdfs" => ("hdfs.config", "CONF_DIR"),
            _ => ("alluxio.endpoint", "ENDPOINT"),
        };
        let root = format!("{}{}/", self.variable("URL"), self.path);
        vec![("root".into(), root), (name.into(), self.variable(variable))]
    }

    /// The files and the empty folders, relative to the folder.
    pub fn leaves(&self) -> Vec<String> {
        self.command("leaves", &[&self.path])
    }

    pub fn file(&self, key: &str) -> String {
        format!("{}/{key}", self.path)
    }

    pub fn command(&self, name: &str, arguments: &[&str]) -> Vec<String> {
        let mut server = TcpStream::connect(&self.variable("CONTROL")["http://".len()..]).unwrap();
        let body = arguments.join("\n");
        let request =
            format!("POST /{name} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        server.write_all(request.as_bytes()).unwrap();
        let mut reply = String::new();
        server.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.1 200"), "{name} failed: {reply}");
        reply.split_once("\r\n\r\n").unwrap().1.lines().map(String::from).collect()
    }

    fn variable(&self, name: &str) -> String {
        std::env::var(format!("DOVETAIL_TEST_{}_{name}", self.store.to_uppercase()))
            .unwrap_or_else(|_| panic!("this test needs a server: run `make test-{}`", self.store))
    }
}
