//! Starts each target's corpus, in the folder that is its argument.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let corpora = PathBuf::from(env::args_os().nth(1).expect("a folder is given"));
    for (target, seed) in dovetail_fuzz::seeds::all() {
        let folder = corpora.join(target);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("seed-{:08x}", crc32c::crc32c(&seed))), seed)?;
    }
    Ok(())
}
