//! The proxy through which a store is reached.

use url::Url;

use super::values::{self, Secret};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Proxy {
    /// As `HTTPS_PROXY` and its kin say.
    #[default]
    FromEnvironment,
    None,
    /// A URL, which may hold a user and a password.
    At(Secret),
}

impl Proxy {
    /// An address with no scheme means HTTP, as it does in those variables. No error shows it.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("none") || values::switch(text) == Ok(false) {
            return Ok(Self::None);
        }
        let scheme = if text.contains("://") { "" } else { "http://" };
        let is_proxy = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && (url.path(), url.query(), url.fragment()) == ("/", None, None)
                && values::switch(text).is_err()
        };
        let url = Url::parse(&format!("{scheme}{text}")).ok().filter(is_proxy).ok_or(
            "it is neither `none` nor an address such as http://user:password@host:3128, with % \
             escapes in the password",
        )?;
        Secret::parse(url.as_str()).map(Self::At)
    }
}
