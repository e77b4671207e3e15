//! The short XML replies of stores and token services.

use roxmltree::{Document, ParsingOptions};

/// Far more than an error or a set of credentials has. It also bounds the parser's recursion.
const MOST_NODES: u32 = 200;

/// A reply that is not XML, such as a proxy's page, has no elements.
pub(super) struct Xml<'a>(Option<Document<'a>>);

impl<'a> Xml<'a> {
    pub(super) fn parse(reply: &'a str) -> Self {
        let options = ParsingOptions { nodes_limit: MOST_NODES, ..ParsingOptions::default() };
        // S3 sends spaces while it works on a reply.
        Self(Document::parse_with_options(reply.trim_start(), options).ok())
    }

    pub(super) fn is_error(&self) -> bool {
        let outermost = self.0.as_ref().map(|document| document.root_element().tag_name().name());
        outermost.is_some_and(|name| name.starts_with("Error"))
    }

    /// The text of the first element of this name, in any namespace.
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.0.as_ref()?.descendants().find(|node| node.tag_name().name() == name)?.text()
    }
}

#[cfg(test)]
mod tests {
    use super::Xml;

    #[test]
    fn a_reply_is_read_as_xml() {
        let reply = Xml::parse(
            " <?xml version='1.0'?><!-- <Code>No</Code> --><Error xmlns='urn:s3'>\
             <Code id='1'>Yes</Code><Message>a &amp; <![CDATA[<b>]]></Message></Error>",
        );
        assert!(reply.is_error());
        assert_eq!([reply.text("Code"), reply.text("Message")], [Some("Yes"), Some("a & <b>")]);
        for other in ["", "<Code>NoSuchKey", &"<Code>".repeat(1 << 20)] {
            assert_eq!(Xml::parse(other).text("Code"), None);
        }
    }
}
