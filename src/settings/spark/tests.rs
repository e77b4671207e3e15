//! These only work out settings. No client is made, so nothing is sent.

use super::*;

const CASES: &str = include_str!("../../../tests/hadoop-settings.txt");
const KEYS: &str = "fs.s3a.access.key=hidden-a fs.s3a.secret.key=hidden-s";

/// Of two pairs with one name, the later counts.
fn pairs(text: &str) -> BTreeMap<String, String> {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(name, value)| (name.into(), value.into())).collect()
}

/// The settings of one store that count in the end, without the store's prefix.
fn taken(store: &str, given: &str, variables: &str) -> Result<BTreeMap<String, String>> {
    let given = given.replace("KEYS", KEYS).replace("HOST", "acct.dfs.core.windows.net");
    let in_full = |(name, value): (String, String)| match name.strip_prefix('.') {
        Some(name) => ([PREFIX, name].concat(), value),
        None => ([HADOOP_PREFIX, &name].concat(), value),
    };
    let environment = |name: &str| pairs(variables).remove(name);
    let given = pairs(&given).into_iter().map(in_full).collect();
    let all = SparkSetup::find(None, given, &environment)?.complete(Vec::new(), &environment)?;
    let of_store = |(name, value): (&str, String)| {
        Some((name.strip_prefix(store)?.strip_prefix('.')?.to_owned(), value))
    };
    Ok(Settings::resolve(all)?.into_iter().filter_map(of_store).collect())
}

#[test]
fn hadoops_properties_mean_what_they_do_to_the_plugin() {
    let cases = CASES.replace("\\\n", " ");
    let cases = Vec::from_iter(cases.lines().filter(|it| !it.is_empty() && !it.starts_with('#')));
    assert!(cases.len() > 50);
    for case in cases {
        let [kind, given, expected] = case.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            panic!("{case}");
        };
        let root = match kind {
            "azure" => "abfss://box@HOST/shuffle",
            "gcs" => "gs://bucket/shuffle",
            _ => "s3a://one/shuffle",
        };
        let found = taken(kind, &format!(".root={root} {given}"), "");
        if kind == "refused" {
            let message = found.expect_err(case).to_string();
            assert!(message.contains(expected) && !message.contains("hidden-"), "{message}");
        } else {
            assert_eq!(found.expect(case), pairs(expected), "{case}");
        }
    }
}

#[test]
fn keys_in_the_environment_rank_as_in_spark_and_lend_no_token() {
    let variables = "AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=s AWS_SESSION_TOKEN=t";
    let taken = |given| taken("s3", given, variables).unwrap();
    assert_eq!(taken(".root=s3://one"), pairs("access-key=a secret-key=s session-token=t"));
    assert_eq!(taken(".root=s3://one KEYS"), pairs("access-key=hidden-a secret-key=hidden-s"));
}

#[test]
fn keys_that_may_be_in_a_credential_store_are_not_replaced_by_another_identity() {
    let store = "hadoop.security.credential.provider.path=jceks://file/keys.jceks";
    for (kind, root, own) in [
        ("s3", "s3://one", ".s3.identity=machine"),
        ("azure", "abfs://box@HOST/a", ".azure.identity=machine"),
    ] {
        let message = taken(kind, &format!(".root={root} {store}"), "").unwrap_err().to_string();
        assert!(message.contains("provider.path names a credential store"), "{message}");
        let found = taken(kind, &format!(".root={root} {store} {own}"), "");
        assert_eq!(found.unwrap(), pairs("identity=machine"));
    }
}

#[test]
fn hdfs_gets_the_jobs_name_service_unless_it_has_files_of_its_own() {
    let taken = |more| {
        taken("hdfs", &format!(".root=hdfs://ns/a dfs.ha.namenodes.ns=x,y KEYS {more}"), "")
            .unwrap()
    };
    assert_eq!(taken(".HDFS_properties=a=b"), pairs("properties=dfs.ha.namenodes.ns=x,y;a=b"));
    assert_eq!(taken(".hdfs.config=/etc/other"), pairs("config=/etc/other"));
}
