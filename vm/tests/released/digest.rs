use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io::{self, Read, Write};
use std::path::Path;
use std::str::FromStr;

use anyhow::{Error, Result};
use perfsieve::digest::{Digest, Key};

fn digest()
where
    Digest: AsRef<[u8]>
        + Clone
        + Copy
        + Debug
        + Display
        + Eq
        + FromStr<Err = Error>
        + Hash
        + Ord
        + PartialEq
        + PartialOrd
        + Send
        + Sync,
{
    let _: fn(&Path) -> Result<Digest> = Digest::of_file;
    let _: fn(&Digest) -> &str = Digest::as_str;
    let _: fn(&Digest) -> &str = Digest::short;
}

fn digest_of(bytes: impl AsRef<[u8]>) -> Digest {
    Digest::of(bytes)
}

fn key()
where
    Key: Clone + Default + Send + Sync,
{
    let _: fn() -> Key = Key::new;
    let _: fn(Key) -> Digest = Key::finish;
}

fn key_with(this: Key, input: impl AsRef<[u8]>) -> Key {
    Key::with(this, input)
}

fn key_with_stream(this: Key, input: impl Read, length: u64, copy: impl Write) -> io::Result<Key> {
    Key::with_stream(this, input, length, copy)
}

fn key_with_all(this: Key, inputs: impl IntoIterator<Item: AsRef<[u8]>>) -> Key {
    Key::with_all(this, inputs)
}
