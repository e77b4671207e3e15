//! The command takes its root and keys from the files of Spark and Hadoop.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::{dovetail, said};
use crate::support::s3::{ACCESS_KEY, SECRET_KEY, Server};

/// A Spark home, and a folder of Hadoop's files that lead to the server.
struct Machine {
    folder: TempDir,
    server: Server,
}

impl Machine {
    fn new(spark_defaults: &str) -> Self {
        let machine = Self { folder: TempDir::new().unwrap(), server: Server::start() };
        let properties = [
            ("fs.s3a.endpoint", machine.server.endpoint()),
            ("fs.s3a.access.key", ACCESS_KEY),
            ("fs.s3a.secret.key", "${env.SHUFFLE_SECRET}"),
        ];
        let xml = properties.map(|(name, value)| {
            format!("<property><name>{name}</name><value>{value}</value></property>")
        });
        machine.write(
            "hadoop/core-site.xml",
            &format!("<configuration>{}</configuration>", xml.concat()),
        );
        machine.write("spark/conf/spark-defaults.conf", spark_defaults);
        machine
    }

    fn write(&self, name: &str, content: &str) -> PathBuf {
        let file = self.folder.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, content).unwrap();
        file
    }

    #[track_caller]
    fn run(&self, arguments: &[&str], code: i32) -> String {
        let mut command = dovetail(&vec![], arguments);
        command.env("SPARK_HOME", self.folder.path().join("spark"));
        command.env("HADOOP_CONF_DIR", self.folder.path().join("hadoop"));
        // Should the files be passed over, nothing may go to Amazon.
        command.env("AWS_ENDPOINT_URL", self.server.endpoint());
        command.env("AWS_EC2_METADATA_DISABLED", "true").env("SHUFFLE_SECRET", SECRET_KEY);
        let said = said(command.output().unwrap(), code);
        assert!(!said.contains(SECRET_KEY) && !said.contains("hunter2"), "{said}");
        said
    }
}

const DEFAULTS: &str = "# A comment is not continued \\\r
spark.shuffle.manager   io.dovetail.spark.DovetailShuffleManager\r
spark.driver.extraJavaOptions -Da=${b} # -Dc\r
  spark.shuffle.dovetail.root = s3a\\://shuffle/\\\r
      jobs\r
";

#[test]
fn with_no_root_it_is_set_up_as_a_job_would_be() {
    let machine = Machine::new(DEFAULTS);
    let said = machine.run(&["check", "--size", "17m"], 0);
    assert!(said.contains("s3://shuffle/jobs/") && said.contains("Passed."), "{said}");
}

#[test]
fn a_root_that_is_named_takes_the_files_only_on_request() {
    let machine = Machine::new(&format!("{DEFAULTS}spark.shuffle.dovetail.draining-root /gone"));
    assert!(machine.run(&["ls", "s3://shuffle/other"], 2).contains("no credentials were found"));
    assert!(machine.run(&["ls", "s3://shuffle/other", "--spark"], 0).contains("0 applications"));
    machine.run(&["replay", "list", "s3://shuffle/traces", "--spark"], 0);
    let alone = dovetail(&vec![], &["ls", "/a", "--spark"]).output().unwrap();
    assert!(said(alone, 2).contains("HADOOP_CONF_DIR"));
}

#[test]
fn a_settings_file_with_another_root_than_sparks_is_refused() {
    let machine = Machine::new(DEFAULTS);
    let staging = machine.write("staging", "root = s3://shuffle/staging");
    let sweep = ["sweep", "--delete", "--spark", "-f", staging.to_str().unwrap()];
    assert!(machine.run(&sweep, 2).contains("differ in `root`"));
    assert!(machine.server.requests().is_empty());
    machine.run(&[&sweep[..], &["s3://shuffle/staging"]].concat(), 0);
}

#[test]
fn options_win_over_sparks_file_which_wins_over_hadoops() {
    let machine = Machine::new(&format!("{DEFAULTS}spark.hadoop.fs.s3a.secret.key hunter2"));
    assert!(machine.run(&["ls"], 3).contains("SignatureDoesNotMatch"));
    machine.run(&["ls", "--conf", &format!("spark.hadoop.fs.s3a.secret.key={SECRET_KEY}")], 0);
    let keys = format!("s3.access-key {ACCESS_KEY}\ns3.secret-key {SECRET_KEY}");
    machine.run(&["ls", "-f", machine.write("own", &keys).to_str().unwrap()], 0);
    let other = machine.write("job.conf", DEFAULTS);
    machine.run(&["ls", "--properties-file", other.to_str().unwrap()], 0);
    let turned_off = ["ls", "--conf", "spark.shuffle.dovetail.use-hadoop-settings=false"];
    assert!(machine.run(&turned_off, 2).contains("no credentials were found"));
}

#[test]
fn a_file_that_cannot_be_followed_is_named_and_nothing_is_sent() {
    let machine = Machine::new(DEFAULTS);
    let own_class = "spark.hadoop.fs.s3a.aws.credentials.provider=com.example.Own";
    assert!(machine.run(&["ls", "--conf", own_class], 2).contains("asks for com.example.Own"));
    assert!(machine.run(&["ls", "--properties-file", "/absent"], 2).contains("/absent"));
    machine.write("hadoop/core-site.xml", "<configuration>&hunter2;");
    assert!(machine.run(&["ls"], 2).contains("core-site.xml: its XML is malformed"));
    machine.write("spark/conf/spark-defaults.conf", "\nspark.a \\uhunter2");
    assert!(machine.run(&["ls"], 2).contains("spark-defaults.conf: in line 2"));
    assert_eq!(machine.server.count("requests"), 0);
}
