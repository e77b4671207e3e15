//! What Hadoop's properties say about the stores that hold the roots, in Dovetail's names.
//!
//! The Spark plugin does the same in Java, where it also has credential stores and the JVM's proxy.
//! Both are held to the cases in `tests/hadoop-settings.txt`.

mod azure;
mod gcs;
mod s3a;
pub mod xml;

use std::collections::{BTreeMap, HashMap};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::given::tidy;
use super::variables::Environment;

const CREDENTIAL_STORES: &str = "hadoop.security.credential.provider.path";
/// How the names of the properties that an HDFS client reads start.
const OF_HDFS: [&str; 6] = [
    "dfs.",
    "fs.defaultFS",
    "fs.permissions.",
    "hadoop.rpc.protection",
    "hadoop.security.authentication",
    "hadoop.security.token.",
];

/// By the name of a setting.
type Derived = BTreeMap<&'static str, Found>;

/// A value, and the property that gave it.
#[derive(Clone)]
pub(super) struct Found {
    pub origin: String,
    pub value: String,
    /// If set, the value is only a stand-in, and must not be used.
    pub problem: Option<String>,
}

impl Found {
    fn new(origin: impl Into<String>, value: impl Into<String>) -> Self {
        Self { origin: origin.into(), value: value.into(), problem: None }
    }

    fn with_value(&self, value: impl Into<String>) -> Self {
        Self { value: value.into(), ..self.clone() }
    }

    fn with_problem(&self, problem: impl Into<String>) -> Self {
        Self { problem: Some(problem.into()), ..self.with_value("unusable") }
    }

    fn unsupported(&self, what: &str) -> Self {
        self.with_problem(format!("asks for {what}, which Dovetail cannot follow"))
    }

    /// For keys that were looked for, and may be in the credential store that this names.
    fn hiding_keys(&self) -> Self {
        self.with_problem("names a credential store, which only Java can open")
    }

    fn with_scheme(&self, is_secure: bool) -> Self {
        match (self.value.contains("://"), is_secure) {
            (true, _) => self.clone(),
            (false, true) => self.with_value(format!("https://{}", self.value)),
            (false, false) => self.with_value(format!("http://{}", self.value)),
        }
    }

    /// A proxy's address with its user and password.
    fn with_login(self, user: Option<Self>, password: Option<Self>) -> Self {
        match (user, password) {
            (None, None) => self,
            (Some(user), Some(password)) => {
                let [user, password] =
                    [&user, &password].map(|it| utf8_percent_encode(&it.value, NON_ALPHANUMERIC));
                self.with_value(self.value.replacen("://", &format!("://{user}:{password}@"), 1))
            }
            (Some(half), None) | (None, Some(half)) => {
                half.with_problem("is set, but a proxy needs both a user and a password")
            }
        }
    }

    fn is(&self, value: &str) -> bool {
        self.value.eq_ignore_ascii_case(value)
    }
}

/// Reads the properties for one root.
struct Mapping<'a> {
    properties: &'a HashMap<String, String>,
    given: &'a BTreeMap<&'static str, String>,
    environment: Environment<'a>,
    derived: std::cell::RefCell<Derived>,
}

impl Mapping<'_> {
    /// The first of the properties that is set.
    fn first(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Option<Found> {
        names.into_iter().find_map(|name| {
            let value = self.properties.get(name.as_ref())?.trim();
            (!value.is_empty()).then(|| Found::new(name.as_ref(), value))
        })
    }

    fn put(&self, name: &'static str, found: impl Into<Option<Found>>) {
        self.derived.borrow_mut().extend(found.into().map(|found| (name, found)));
    }

    fn has_variable(&self, name: &str) -> bool {
        (self.environment)(name).is_some_and(|value| !value.trim().is_empty())
    }

    /// Returns the kind of store, if Hadoop knows it.
    fn add_root(&self, root: &str) -> Option<&'static str> {
        let (scheme, rest) = tidy(root).split_once(':')?;
        let authority = rest.trim_start_matches('/').split('/').next()?;
        Some(match scheme.to_ascii_lowercase().as_str() {
            "s3" | "s3a" => {
                s3a::add(self, authority);
                "s3"
            }
            "gs" | "gcs" => {
                gcs::add(self);
                "gcs"
            }
            scheme @ ("abfs" | "abfss" | "wasb" | "wasbs" | "az" | "azure") => {
                azure::add(self, scheme, authority);
                "azure"
            }
            // Files that the user names may describe another cluster than the job's.
            "hdfs" if !self.given.contains_key("hdfs.config") => {
                self.put("hdfs.properties", self.of_hdfs());
                "hdfs"
            }
            "alluxio" => {
                self.put("alluxio.user", self.first(["alluxio.security.login.username"]));
                "alluxio"
            }
            _ => return None,
        })
    }

    fn of_hdfs(&self) -> Found {
        let is_wanted = |(name, value): &(&String, &String)| {
            OF_HDFS.iter().any(|start| name.starts_with(start)) && !value.contains(';')
        };
        let wanted = BTreeMap::from_iter(self.properties.iter().filter(is_wanted));
        let pairs = wanted.iter().map(|(name, value)| format!("{name}={value}"));
        Found::new("dfs.*", Vec::from_iter(pairs).join(";").replace(char::is_whitespace, ""))
    }
}

/// `given` are the settings that the user gave Dovetail itself.
pub(super) fn derive(
    properties: &HashMap<String, String>,
    given: &BTreeMap<&'static str, String>,
    environment: Environment<'_>,
) -> Derived {
    let mut by_store = BTreeMap::<_, Vec<Derived>>::new();
    for setting in ["root", "draining-root", "trace.root"] {
        for root in given.get(setting).into_iter().flat_map(|roots| roots.split(',')) {
            let mapping = Mapping { properties, given, environment, derived: Default::default() };
            // The trace root has no say in a store that the shuffle uses.
            if let Some(store) = mapping.add_root(root)
                && (setting != "trace.root" || !by_store.contains_key(store))
            {
                by_store.entry(store).or_default().push(mapping.derived.into_inner());
            }
        }
    }
    by_store.values().flat_map(|of_roots| agreed(of_roots)).collect()
}

/// Dovetail has one set of settings for each kind of store, so its roots must not differ.
fn agreed(of_roots: &[Derived]) -> Derived {
    let mut all: Derived = of_roots.iter().flat_map(Derived::clone).collect();
    for (name, found) in &mut all {
        let agrees = |root: &Derived| root.get(name).is_some_and(|own| own.value == found.value);
        if found.problem.is_none() && !of_roots.iter().all(agrees) {
            *found = found
                .with_problem("does not hold for every root, and Dovetail has one value for all");
        }
    }
    all
}

/// A class's name without its package.
fn simple_name(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}
