//! The S3 test server as a program, for tests in other languages.
//!
//! It prints its endpoint on one line, and runs until its standard input closes. The bucket and
//! keys are in `tests/s3-server/src/lib.rs`, and its commands in `control.rs` beside it.

use dovetail_testing::s3;

fn main() -> std::io::Result<()> {
    let server = s3::Server::start();
    println!("{}", server.endpoint());
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).map(drop)
}
