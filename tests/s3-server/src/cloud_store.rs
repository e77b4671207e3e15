//! The S3 test server with its cloud profile, for benchmarks.
//!
//! It prints its endpoint on one line, and runs until its standard input closes.

fn main() -> std::io::Result<()> {
    let server = dovetail_s3_server::Server::start_as_cloud();
    println!("{}", server.endpoint());
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).map(drop)
}
