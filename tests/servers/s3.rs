//! The S3 test server as a program, for tests in other languages.
//!
//! It prints its endpoint on one line, and runs until its standard input closes. The bucket and
//! keys are in `support/s3/mod.rs`, and its commands in `support/s3/control.rs`.

#[allow(dead_code, reason = "the rest is for tests in the same process")]
#[path = "../suite/support/s3/mod.rs"]
mod s3;

fn main() -> std::io::Result<()> {
    let server = s3::Server::start();
    println!("{}", server.endpoint());
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).map(drop)
}
