//! Each source of AWS credentials. The client runs in a child process whose only variables aim
//! every token service at the parent's mock.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use dovetail::ErrorKind;
use futures::future::{join, try_join_all};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Job, MIB, Settings, assert_fails};
use crate::support::process::{again, role};
use crate::support::s3::{ACCESS_KEY, SECRET_KEY, Server};
use crate::support::tokens::TokenService;

const HOUR: Duration = Duration::from_secs(3600);
const CONTAINER: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";
const START_URL: &str = "https://firm.invalid/start#/";
const SIGN_ON_PROFILES: &str = "\
    [profile new]\nsso_session = firm\nsso_account_id = 111\nsso_role_name = reader\n\
    [sso-session firm]\nsso_region = eu-west-1\nsso_start_url = https://firm.invalid/start#/\n\
    [profile old]\nsso_region = eu-west-1\nsso_start_url = https://firm.invalid/start#/\n\
    sso_account_id = 222\nsso_role_name = writer\n\
    [profile chained]\nrole_arn = arn:role/above\nsource_profile = new\n";
const PAST: &str = "2001-01-01T00:00:00Z";
const FUTURE: &str = "2999-01-01T00:00:00Z";

struct World {
    server: Server,
    tokens: TokenService,
    home: TempDir,
}

impl World {
    fn new(token_life: Duration) -> Self {
        let home = TempDir::new().unwrap();
        fs::create_dir(home.path().join(".aws")).unwrap();
        Self { server: Server::start(), tokens: TokenService::start(token_life), home }
    }

    /// Replaces a file in the child's home, and returns its path.
    fn file(&self, name: &str, content: &str) -> String {
        let (draft, path) = (self.home.path().join("draft"), self.home.path().join(name));
        fs::write(&draft, content).unwrap();
        fs::rename(draft, &path).unwrap();
        path.to_str().unwrap().into()
    }

    /// Starts the current test again. `settings` are `NAME=VALUE` words.
    fn start(&self, settings: &str, variables: &[(&str, &str)]) -> Child {
        let mut command = again(settings);
        let role: Vec<_> = command
            .get_envs()
            .map(|(name, value)| (name.to_owned(), value.unwrap().to_owned()))
            .collect();
        command.arg("--include-ignored").env_clear().envs(role).env("HOME", self.home.path());
        command.env("AWS_ENDPOINT_URL_S3", self.server.endpoint());
        for service in ["STS", "SSO", "SSO_OIDC"] {
            command.env(format!("AWS_ENDPOINT_URL_{service}"), self.tokens.endpoint());
        }
        command.env("AWS_EC2_METADATA_SERVICE_ENDPOINT", self.tokens.endpoint());
        command.envs(variables.iter().copied()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().unwrap()
    }

    fn run(&self, settings: &str, variables: &[(&str, &str)]) {
        finish(self.start(settings, variables));
    }

    fn start_with_web_identity(&self, token: &str) -> Child {
        let file = self.file("token", token);
        self.start("", &[("AWS_WEB_IDENTITY_TOKEN_FILE", &file), ("AWS_ROLE_ARN", "arn:role/web")])
    }

    /// Leaves a token where `aws sso login` does.
    fn log_in(&self, session_or_url: &str, token: Value) {
        fs::create_dir_all(self.home.path().join(".aws/sso/cache")).unwrap();
        let name = hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, session_or_url.as_bytes()));
        self.file(&format!(".aws/sso/cache/{name}.json"), &token.to_string());
        self.file(".aws/config", SIGN_ON_PROFILES);
    }

    /// The session tokens that reached the store.
    fn sessions(&self) -> BTreeSet<String> {
        self.server.requests().into_iter().map(|sent| sent.session_token.unwrap()).collect()
    }

    #[track_caller]
    fn assert_all_were_signed_by(&self, whom: &str) {
        let whose = |token: String| token.split('-').next().unwrap().to_owned();
        assert_eq!(
            BTreeSet::from_iter(self.sessions().into_iter().map(whose)),
            [whom.into()].into()
        );
    }

    /// This field of each call to the token service.
    fn sent(&self, field: &str) -> Vec<String> {
        let calls = self.tokens.calls();
        calls.iter().map(|call| call.fields.get(field).cloned().unwrap_or_default()).collect()
    }
}

/// Every secret here has "hush" in it, or is the server's key.
fn finish(child: Child) {
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && said.contains(" 1 passed"), "{said}");
    assert!(!said.contains("hush") && !said.contains(SECRET_KEY), "{said}");
}

/// Prints all of `reqsign`'s log lines and others' main ones, so that `finish` looks for secrets in them too.
struct EveryLine;

impl log::Log for EveryLine {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        // Few enough to fit in the pipe, which the parent reads only at the end.
        if record.target().starts_with("reqsign") || record.level() <= log::Level::Info {
            eprintln!("{}", record.args());
        }
    }

    fn flush(&self) {}
}

/// In the child process, its job.
fn child_job(changes: &[(&str, &str)]) -> Option<Job> {
    let words = role()?;
    log::set_logger(&EveryLine).unwrap();
    log::set_max_level(log::LevelFilter::Trace);
    let pairs = words.split_whitespace().filter_map(|word| word.split_once('='));
    let pairs = pairs.chain([("root", "s3://shuffle/root")]);
    let settings: Settings = pairs.map(|(name, value)| (name.into(), value.into())).collect();
    Some(Job::new(settings, changes))
}

/// In the child process, runs 16 tasks and returns true.
async fn is_busy_child() -> bool {
    let Some(job) = child_job(&[]) else { return false };
    try_join_all((0..16).map(|map| job.write(map, 100))).await.unwrap();
    job.assert_intact(0..16, 100).await;
    println!("{:?}", job.client);
    true
}

#[tokio::test]
async fn a_container_role_is_fetched_once_for_all_tasks() {
    if is_busy_child().await {
        return;
    }
    let world = World::new(HOUR);
    world.tokens.refuse_next(429, "", "");
    world.tokens.refuse_next(503, "", "");
    let (url, file) =
        (format!("{}/hush/pod", world.tokens.endpoint()), world.file("token", "hush\n"));
    world.run("", &[(CONTAINER, &url), ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", &file)]);
    world.assert_all_were_signed_by("pod");
    assert_eq!(world.sent("authorization"), ["hush"; 3]);
}

#[tokio::test]
async fn an_instance_role_comes_by_either_protocol() {
    if is_busy_child().await {
        return;
    }
    for session in ["session", ""] {
        let world = World::new(HOUR);
        if session.is_empty() {
            world.tokens.refuse_next(405, "", "");
        }
        world.run("", &[]);
        world.assert_all_were_signed_by("instance");
        assert!(
            world.sent("x-aws-ec2-metadata-token").ends_with(&[session.into(), session.into()])
        );
    }
}

#[tokio::test]
async fn an_instance_whose_session_never_comes_uses_the_older_protocol() {
    if is_busy_child().await {
        return;
    }
    let world = World::new(HOUR);
    world.tokens.ignore_next();
    world.run("", &[]);
    world.assert_all_were_signed_by("instance");
    assert_eq!(world.sent("x-aws-ec2-metadata-token"), ["", ""]);
}

#[tokio::test]
async fn single_sign_on_uses_the_cached_token_in_both_forms_and_below_a_role() {
    if is_busy_child().await {
        return;
    }
    for (profile, cached_as, account, whom) in [
        ("new", "firm", "111", "reader"),
        ("old", START_URL, "222", "writer"),
        ("chained", "firm", "111", "above"),
    ] {
        let world = World::new(HOUR);
        world.log_in(cached_as, json!({ "accessToken": "hush", "expiresAt": FUTURE }));
        world.tokens.refuse_next(429, "", "");
        world.run("", &[("AWS_PROFILE", profile)]);
        world.assert_all_were_signed_by(whom);
        assert_eq!(world.sent("x-amz-sso_bearer_token")[..2], ["hush"; 2]);
        assert_eq!(world.sent("account_id")[..2], [account; 2]);
        assert_eq!(world.tokens.calls().len(), 2 + usize::from(profile == "chained"));
    }
}

#[tokio::test]
async fn single_sign_on_refreshes_the_token_of_a_session_once() {
    if is_busy_child().await {
        return;
    }
    let world = World::new(HOUR);
    let token = json!({
        "accessToken": "hush-stale", "expiresAt": PAST, "refreshToken": "hush-refresh",
        "clientId": "cli", "clientSecret": "hush-client", "registrationExpiresAt": FUTURE,
    });
    world.log_in("firm", token);
    world.run("s3.profile=new", &[]);
    world.assert_all_were_signed_by("reader");
    assert_eq!(world.sent("refreshToken"), ["hush-refresh", ""]);
    assert_eq!(world.sent("x-amz-sso_bearer_token"), ["", "hush-fresh"]);
}

#[tokio::test]
async fn a_profile_leads_through_a_program_and_two_roles_to_that_of_the_settings() {
    if is_busy_child().await {
        return;
    }
    let world = World::new(HOUR);
    let keys = r#"{"Version": 1, "AccessKeyId": "printed", "SecretAccessKey": "hush"}"#;
    let keys = world.file("my keys", keys);
    let config = format!(
        "[profile work]\nrole_arn = arn:role/second\nsource_profile = middle\nregion = eu-west-3\n\
         [profile middle]\nrole_arn = arn:role/first\nsource_profile = base\n\
         duration_seconds = 900\n[profile base]\ncredential_process = /bin/cat \"{keys}\"\n"
    );
    world.file(".aws/config", &config);
    let role = "s3.role-arn=arn:role/last s3.role-external-id=hush s3.role-session-name=etl";
    world.run(&format!("s3.profile=work {role}"), &[]);

    world.assert_all_were_signed_by("last");
    assert_eq!(world.sent("RoleArn"), ["arn:role/first", "arn:role/second", "arn:role/last"]);
    assert_eq!(world.sent("RoleSessionName"), ["dovetail", "dovetail", "etl"]);
    assert_eq!(world.sent("ExternalId"), ["", "", "hush"]);
    assert_eq!(world.sent("DurationSeconds"), ["900", "", ""]);
    let signature = &world.sent("authorization")[0];
    assert!(
        signature.contains("=printed/") && signature.contains("/eu-west-3/sts/"),
        "{signature}"
    );
    assert!(world.sent("x-amz-security-token")[2].starts_with("second-"));
}

#[tokio::test]
async fn the_default_profile_and_a_named_one_give_their_keys() {
    if is_busy_child().await {
        return;
    }
    let section = |name: &str| {
        format!(
            "[{name}]\r\naws_access_key_id={ACCESS_KEY}\r\naws_secret_access_key = {SECRET_KEY}\r\n\
             aws_session_token = {name}\r\n"
        )
    };
    for (name, variables) in [("default", &[][..]), ("other", &[("AWS_PROFILE", "other")])] {
        let world = World::new(HOUR);
        world.file(".aws/credentials", &(section("default") + &section("other")));
        world.run("", variables);
        world.assert_all_were_signed_by(name);
        assert!(world.tokens.calls().is_empty());
    }
}

#[tokio::test]
async fn an_identity_that_is_asked_for_wins_over_variables_and_profiles() {
    if is_busy_child().await {
        return;
    }
    let cases = [
        ("machine", false, "instance"),
        ("machine", true, "pod"),
        ("container", true, "pod"),
        ("instance", true, "instance"),
        ("web-identity", true, "web"),
    ];
    for (identity, is_in_container, whom) in cases {
        let world = World::new(HOUR);
        world.file(".aws/credentials", "[default]\naws_access_key_id=a\naws_secret_access_key=b");
        let (pod, token) = (format!("{}/pod", world.tokens.endpoint()), world.file("token", "t"));
        let mut variables = vec![
            ("AWS_ACCESS_KEY_ID", "other"),
            ("AWS_SECRET_ACCESS_KEY", "other"),
            ("AWS_WEB_IDENTITY_TOKEN_FILE", &token),
            ("AWS_ROLE_ARN", "arn:role/web"),
        ];
        variables.extend(is_in_container.then_some((CONTAINER, &*pod)));
        world.run(&format!("s3.identity={identity}"), &variables);
        world.assert_all_were_signed_by(whom);
    }
}

#[tokio::test]
async fn a_source_that_fails_is_named_and_no_other_takes_its_place() {
    if let Some(job) = child_job(&[("retry.timeout", "0")]) {
        let phrases = std::env::var("EXPECTED").unwrap();
        let error = job.client.check().await.unwrap_err();
        println!("{error:?}");
        let said = format!("{:?}: {error}", error.kind());
        return assert!(phrases.split('|').all(|phrase| said.contains(phrase)));
    }
    let world = World::new(HOUR);
    let (file, container) =
        (world.file("token", "hush-1"), format!("{}/pod", world.tokens.endpoint()));
    let web = |file| vec![("AWS_WEB_IDENTITY_TOKEN_FILE", file), ("AWS_ROLE_ARN", "arn:role/web")];
    world.tokens.refuse_next(403, "AccessDenied", "hush-1 is not trusted");
    let program = "/bin/sh -c 'echo hush; echo hush >&2; exit 3'";
    world.file(".aws/config", &format!("[default]\ncredential_process = {program}"));
    let cases = [
        (web(&file), "AccessDenied: cannot|arn:role/web|403 AccessDenied: <secret> is not trusted"),
        (web("/no/such/file"), "AccessDenied: cannot|token file /no/such/file"),
        (vec![], "Unavailable: cannot|/bin/sh|exit status: 3"),
    ];
    for (mut variables, expected) in cases {
        variables.extend([(CONTAINER, container.as_str()), ("EXPECTED", expected)]);
        world.run("", &variables);
    }
    assert_eq!((world.tokens.calls().len(), world.server.count("requests")), (1, 0));

    for (cached_as, end, cause, calls) in [
        ("another", FUTURE, "cache not found", 0),
        (START_URL, PAST, "has expired", 0),
        (START_URL, FUTURE, "401 Unauthorized: <secret> is revoked", 1),
    ] {
        let world = World::new(HOUR);
        world.log_in(cached_as, json!({ "accessToken": "hush-1", "expiresAt": end }));
        world.tokens.refuse_next(401, "Unauthorized", "hush-1 is revoked");
        let expected = format!("AccessDenied: cannot|aws sso login --profile old|{cause}");
        world.run("s3.profile=old", &[("EXPECTED", &expected)]);
        assert_eq!((world.tokens.calls().len(), world.server.count("requests")), (calls, 0));
    }
}

#[tokio::test]
async fn a_hiccup_of_the_token_service_and_a_rotated_token_fail_no_task() {
    if let Some(job) = child_job(&[("request.timeout", "1h")]) {
        try_join_all((0..64).map(|map| job.write(map, 100))).await.unwrap();
        job.write(64, 17 * MIB).await.unwrap();
        return job.assert_intact(64..65, 17 * MIB).await;
    }
    let (life, start) = (Duration::from_secs(2), Instant::now());
    let world = World::new(life);
    (0..3).for_each(|_| world.tokens.refuse_next(400, "Throttling", "Rate exceeded"));
    world.server.fault("hold on=part");
    let child = world.start_with_web_identity("hush-old");
    world.server.wait_until(|server| server.count("held") > 0);
    world.file("token", "hush-new");
    std::thread::sleep(life);
    world.server.clear_faults();
    finish(child);

    world.assert_all_were_signed_by("web");
    let sent = world.sent("WebIdentityToken");
    assert_eq!(sent[..4], ["hush-old"; 4]);
    assert_eq!(sent.last().unwrap(), "hush-new");
    // One renewal for each half of a token's life, and not one for each task.
    assert!(sent.len() as u64 <= 5 + start.elapsed().as_secs(), "{} calls", sent.len());
    assert_eq!((world.server.keys().len(), world.server.open_uploads().len()), (65, 0));
}

#[tokio::test]
async fn a_token_that_the_store_calls_expired_is_renewed() {
    if let Some(job) = child_job(&[]) {
        job.write(0, 100).await.unwrap();
        tokio::time::sleep(Duration::from_millis(1100)).await;
        try_join_all((1..16).map(|map| job.write(map, 100))).await.unwrap();
        return;
    }
    let world = World::new(Duration::from_secs(1));
    world.tokens.overstate_life_by(HOUR);
    finish(world.start_with_web_identity("hush"));
    assert!(world.server.count("expired") > 0 && world.sessions().len() > 1);
}

#[tokio::test]
async fn static_keys_that_have_expired_are_denied_at_once() {
    let server = Server::start();
    let job = Job::new(server.settings(), &[("s3.session-token", "old-until-1")]);
    assert_fails(job.write(0, 100).await, ErrorKind::AccessDenied, &["ExpiredToken"]);
    assert_eq!(server.count("put"), 1);
}

#[tokio::test]
async fn throttling_outlasts_the_token_and_slows_no_other_root() {
    throttle_one_root(Duration::from_secs(2)).await;
}

#[tokio::test]
#[ignore = "slow: make test-patience"]
async fn at_length_throttling_outlasts_the_token() {
    throttle_one_root(Duration::from_secs(10)).await;
}

/// One root answers every read with 503 for twice the life of a token.
async fn throttle_one_root(life: Duration) {
    let changes = [("root", "s3://shuffle/busy, s3://shuffle/calm"), ("retry.timeout", "5m")];
    if let Some(job) = child_job(&changes) {
        try_join_all((0..32).map(|map| job.write(map, 100))).await.unwrap();
        // The parent lifts the throttle only once it has seen many reads of the calm root.
        let read_often = async |map| {
            for _ in 0..8 {
                job.assert_intact(map..map + 1, 100).await;
            }
        };
        join(job.assert_intact(0..32, 100), futures::future::join_all((0..32).map(read_often)))
            .await;
        return;
    }
    let world = World::new(life);
    let gets = |root: &str| -> Vec<_> {
        let all = world.server.requests().into_iter();
        all.filter(|sent| sent.operation == "get" && sent.key.starts_with(root)).collect()
    };
    world.server.fault("slow-down on=get key=busy/");
    let child = world.start_with_web_identity("hush");
    world.server.wait_until(|server| server.count("faulted") > 0);
    let start = Instant::now();
    std::thread::sleep(2 * life);
    let calm = world.server.keys().iter().filter(|key| key.starts_with("calm")).count();
    world.server.wait_until(|_| gets("calm").len() >= 8 * calm);
    // Seven pauses reach the cap, and then each read tries at most every two seconds.
    let most = 2 * (32 - calm as u64) * (9 + start.elapsed().as_secs() / 2);
    assert!(gets("busy").len() as u64 <= most, "the retries do not back off");
    world.server.clear_faults();
    finish(child);

    let tokens = BTreeSet::from_iter(gets("busy").into_iter().map(|get| get.session_token));
    assert!(tokens.len() >= 2, "the retries kept their token");
    world.assert_all_were_signed_by("web");
}

/// MinIO has a token service of its own, which checks the signature.
#[tokio::test]
#[ignore = "needs MinIO: make test-minio"]
async fn minio_gives_a_role_and_accepts_its_session() {
    let variable = |name| std::env::var(format!("DOVETAIL_TEST_S3_{name}")).unwrap();
    let mut settings = vec![
        ("root".into(), format!("s3://{}/sts", variable("BUCKET"))),
        ("s3.endpoint".into(), variable("ENDPOINT")),
        ("s3.sts-endpoint".into(), variable("ENDPOINT")),
        ("s3.region".into(), "us-east-1".into()),
        ("s3.access-key".into(), variable("ACCESS_KEY")),
        ("s3.secret-key".into(), variable("SECRET_KEY")),
        ("s3.role-arn".into(), "arn:aws:iam::123456789012:role/shuffle".into()),
    ];
    settings.extend(super::conformance::places::trust(&variable("ENDPOINT")));
    let job = Job::new(settings.clone(), &[]);
    job.write(0, 17 * MIB).await.unwrap();
    job.assert_intact(0..1, 17 * MIB).await;
    job.tracker.delete_all().await.unwrap();
    let refused = Job::new(settings, &[("s3.secret-key", "mistyped")]).client.check().await;
    assert_fails(refused, ErrorKind::AccessDenied, &["role/shuffle", "403"]);
}
