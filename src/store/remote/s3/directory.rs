//! Directory buckets, as S3 Express One Zone has: their addresses, and what they do not offer.

use url::Url;

use super::access::{amazon_endpoint, is_amazon};
use crate::base::error::{Error, Result};
use crate::settings::{S3Settings, Sse};

const STORAGE_CLASSES: [&str; 2] = ["EXPRESS_ONEZONE", "ONEZONE_IA"];

/// The id of a bucket's zone, such as `usw2-az1`.
#[derive(Clone, Copy)]
pub(crate) struct Zone<'a>(&'a str);

impl<'a> Zone<'a> {
    /// Only a directory bucket, or an access point of one, has a name like `data--usw2-az1--x-s3`.
    pub(crate) fn of(bucket: &'a str) -> Option<Self> {
        let start = bucket.strip_suffix("--x-s3").or_else(|| bucket.strip_suffix("--xa-s3"))?;
        Some(Self(start.rsplit_once("--")?.1))
    }

    /// A zone's id starts with the initials of its region.
    pub(super) fn region(self) -> Option<String> {
        let code = self.0.split('-').next()?;
        let (letters, number) = code.split_at(code.find(|c: char| c.is_ascii_digit())?);
        let (area, direction) = letters.split_at_checked(2)?;
        let direction = match direction {
            "n" => "north",
            "s" => "south",
            "e" => "east",
            "w" => "west",
            "c" => "central",
            "ne" => "northeast",
            "nw" => "northwest",
            "se" => "southeast",
            "sw" => "southwest",
            "ge" => "gov-east",
            "gw" => "gov-west",
            _ => return None,
        };
        Some(format!("{area}-{direction}-{number}"))
    }

    /// Amazon serves the bucket only in its zone. A region's usual endpoint is passed over, since
    /// jobs name it for their tables.
    pub(super) fn endpoint(self, given: Option<Url>, region: &str) -> Result<Url> {
        if let Some(given) = given {
            let host = given.host_str().unwrap_or_default();
            if !is_amazon(&given) || host.contains("s3express-") {
                return Ok(given);
            }
            if host != "s3.amazonaws.com" && Some(host) != amazon_endpoint("s3", region)?.host_str()
            {
                return Err(Error::invalid(format!(
                    "{host} serves no directory bucket: leave `s3.endpoint` out, or give the \
                     endpoint of the zone {}",
                    self.0
                )));
            }
        }
        match self.region() {
            Some(own) if own != region => Err(Error::invalid(format!(
                "the bucket's zone {} is in {own}, but `s3.region` or `s3.endpoint` names {region}",
                self.0
            ))),
            _ => amazon_endpoint(&format!("s3express-{}", self.0), region),
        }
    }
}

pub(super) fn refuse_what_it_lacks(settings: &S3Settings) -> Result<()> {
    if matches!(settings.sse, Some(Sse::Customer(_) | Sse::Kms { two_layers: true, .. })) {
        return Err(Error::invalid("a directory bucket takes only sse-s3 or sse-kms as `s3.sse`"));
    }
    match &settings.storage_class {
        Some(class) if !STORAGE_CLASSES.contains(&class.as_str()) => Err(Error::invalid(format!(
            "`s3.storage-class` is {class}, but a directory bucket has only {}",
            STORAGE_CLASSES.join(" or ")
        ))),
        _ => Ok(()),
    }
}
