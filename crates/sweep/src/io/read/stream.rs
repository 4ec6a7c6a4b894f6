//! Bytes that can be read only once, such as a pipe's.

use std::io::{self, Cursor, Read};

pub(super) type Stream = Box<dyn Read + Send>;

/// The first bytes of a stream, and the stream with them put back.
pub(super) fn peek(mut stream: Stream, max_bytes: u64) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(max_bytes).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}
