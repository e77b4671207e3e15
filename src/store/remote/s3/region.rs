//! The bucket's region, which the store may correct once unless it is fixed.

use std::sync::OnceLock;

use http::Uri;

use crate::base::logging::warning;
use crate::settings::parse_region;

#[derive(Debug)]
pub(super) struct Region {
    assumed: String,
    is_fixed: bool,
    found: OnceLock<String>,
}

impl Region {
    pub(super) fn new(assumed: &str, is_fixed: bool) -> Self {
        Self { assumed: assumed.to_owned(), is_fixed, found: OnceLock::new() }
    }

    pub(super) fn assumed(&self) -> &str {
        &self.assumed
    }

    pub(super) fn found(&self) -> Option<&str> {
        self.found.get().map(String::as_str)
    }

    /// Takes the store's word for it, and says whether requests now go to another region.
    pub(super) fn correct(&self, named: &str) -> bool {
        let named = parse_region(named).ok();
        let named =
            named.filter(|named| !self.is_fixed && !named.is_empty() && *named != self.assumed);
        let Some(named) = named else { return false };
        self.found.get_or_init(|| {
            warning!("a bucket is in {named}, not {}, so its requests go there", self.assumed);
            named
        });
        true
    }

    /// The address in the region that was found, if it is Amazon's and so depends on the region.
    pub(super) fn moved(&self, uri: &Uri, found: &str) -> Option<Uri> {
        let (service, country) = uri.host()?.rsplit_once(".amazonaws.com")?;
        let service = service.strip_suffix(&format!(".{}", self.assumed)).unwrap_or(service);
        if !(matches!(country, "" | ".cn") && service.rsplit('.').next() == Some("s3")) {
            return None;
        }
        let mut parts = uri.clone().into_parts();
        let host = format!("{service}.{found}.amazonaws.com{country}");
        parts.authority = Some(host.parse().ok()?);
        Uri::from_parts(parts).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::Region;

    #[test]
    fn only_amazons_addresses_move_and_only_to_a_region() {
        let region = Region::new("us-east-1", false);
        assert!(!["", "us-east-1", "elsewhere.invalid/"].iter().any(|name| region.correct(name)));
        assert!(
            region.correct("eu-west-1") && !Region::new("us-east-1", true).correct("eu-west-1")
        );
        let moved =
            |url: &str| region.moved(&url.parse().unwrap(), "eu-west-1").map(|url| url.to_string());
        let expected = [
            (
                "https://b.s3.us-east-1.amazonaws.com/k?q",
                "https://b.s3.eu-west-1.amazonaws.com/k?q",
            ),
            ("https://s3.amazonaws.com/a.b/k", "https://s3.eu-west-1.amazonaws.com/a.b/k"),
        ];
        expected.iter().for_each(|(from, to)| assert_eq!(moved(from).unwrap(), *to));
        for url in
            ["http://host:1/b", "https://s3.amazonaws.com.invalid/b", "https://x.amazonaws.com/"]
        {
            assert_eq!(moved(url), None);
        }
    }
}
