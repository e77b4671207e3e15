//! Settings, from files and from pairs.

use dovetail::internals::settings::given::{Given, Source};
use dovetail::internals::settings::{SECRETS, Settings, file, names, sources};
use dovetail::{Error, ErrorKind, Result};

/// Put into each secret after the input is parsed, so that the fuzzer cannot put it anywhere else.
const MARK: &str = "MarkOfASecret";

/// A settings file. After a form feed come direct pairs, with `;`, and after a second, defaults.
pub fn settings(input: &[u8]) -> bool {
    check_utf16_means_the_same(input);
    let check_kind =
        |error: &Error| assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
    let Ok(mut given) = gather(input).inspect_err(check_kind) else { return false };
    let parsed = parse(&given).inspect_err(check_kind);
    if let Ok(settings) = &parsed {
        assert!(!settings.roots.is_empty() && !settings.spill_dirs.is_empty());
    }

    let is_copied = given.entries.iter().any(|entry| entry.value.contains(MARK));
    let secrets = given.entries.iter_mut().filter(|entry| SECRETS.contains(&entry.name));
    let mut secrets = secrets.peekable();
    if secrets.peek().is_some() && !is_copied {
        secrets.for_each(|entry| entry.value += MARK);
        let shown = format!("{:?}", parse(&given));
        assert!(!shown.contains(MARK), "a secret is shown: {shown}");
    }
    parsed.is_ok()
}

fn environment(name: &str) -> Option<String> {
    (name == "SET").then(|| "1".to_owned())
}

fn gather(input: &[u8]) -> Result<Given> {
    let mut parts = input.splitn(3, |&byte| byte == b'\x0c');
    let mut given = Given::default();
    sources::add_file(&mut given, parts.next().unwrap_or_default(), "file".into(), &environment)?;
    for (part, source) in parts.zip([Source::Direct, Source::Default]) {
        for line in String::from_utf8_lossy(part).split(';') {
            let (name, value) = line.split_once('=').unwrap_or((line, ""));
            given.add(names::find(name).ok_or_else(|| names::unknown(name))?, value, source)?;
        }
    }
    // Its parser opens the file, and no path that the fuzzer makes up should be opened.
    given.entries.retain(|entry| entry.name != "tls.ca-file");
    sources::rank(given)
}

fn parse(given: &Given) -> Result<Settings> {
    Settings::from_given(given).map_err(|error| given.locate(error))
}

fn check_utf16_means_the_same(input: &[u8]) {
    if str::from_utf8(input).is_err() {
        return;
    }
    let text = dovetail::internals::base::text::decode(input);
    let utf16 = [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
    let lines = |bytes: &[u8]| file::parse(bytes, &environment);
    assert!(lines(input) == lines(&utf16.collect::<Vec<_>>()), "UTF-16 changed the meaning");
}

/// Between them they hold each name, which the fuzzer would hardly guess.
#[cfg(not(fuzzing))]
pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let files = [
        "root = s3://b/x, file:///a%20b, ~/c # roots\r\ndraining-root: './d'\r\nmemory 1.5GiB",
        "spark.shuffle.dovetail.root /a\\u00e9,\\\n /b\nexchange.dovetail.threads=${ENV:SET}",
        "root=s3a://b\ns3.endpoint=http://host:9000/p\ns3.region=EU_WEST_1\ns3.path-style=yes",
        "root=s3://b\ns3.access-key=a\ns3.secret-key=b\x0cmemory=1g\x0cs3.session-token=c",
        "root=/a\ncompression=zstd\ncompression.level=-3\nretry.timeout=1m 30s",
        "root=s3://b\ns3.role-arn=arn:a\ns3.role-external-id=x\ns3.sse=kms\ns3.sse-key=k",
        "root=abfss://box@abc.dfs.core.windows.net/x,gs://b/y\nazure.sas-token=?sv=1&sig=a%2B",
        "root=az://box\nazure.connection-string=AccountName=abc;AccountKey=YQ==;EndpointSuffix=x",
        "root=https://abc.blob.core.windows.net/box/x\ncost.get=$0.1\ncost.bandwidth=1GB/s",
        "root=hdfs://[::1]:8020/x\nhdfs.properties=a=b;c=d\nhdfs.user=u\nhdfs.config=/etc",
        "root=alluxio://host:19998/x\nalluxio.endpoint=http://host:39999\nalluxio.user=u",
        "root=/a\nencryption.key=0x000102030405060708090a0b0c0d0e0f",
    ];
    let names = dovetail::internals::settings::NAMES
        .iter()
        .map(|name| format!("root=/a\x0cthreads=1\x0c{name}="));
    files.map(Vec::from).into_iter().chain(names.map(Vec::from)).collect()
}
