//! Turns text into UTF-8.

use super::stream::{Stream, peek};
use crate::error::Problem;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Without a byte-order mark, the encoding is told from this many bytes.
const SAMPLE_BYTES: u64 = 1 << 18;

pub(super) fn to_utf8(stream: Stream) -> Result<Stream, Problem> {
    let (sample, stream) = peek(stream, SAMPLE_BYTES).map_err(Problem::from_io)?;
    if Encoding::for_bom(&sample).is_none() && sample.iter().take(512).any(|&byte| byte == 0) {
        return Err(Problem::NotATable("binary data, or UTF-16 without its byte-order mark (save it as UTF-8)"));
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, false);
    // A table has few words to go by. A Western domain makes Excel's Windows-1252 the favourite.
    let legacy = Some(detector.guess(Some(b"fr"), Utf8Detection::Allow)).filter(|&encoding| encoding != UTF_8);
    let mut builder = DecodeReaderBytesBuilder::new();
    Ok(Box::new(builder.encoding(legacy).bom_override(true).strip_bom(true).utf8_passthru(true).build(stream)))
}

#[test]
fn western_text_reads_alike_in_utf8_and_windows_1252() {
    use std::io::{Cursor, Read};
    let words =
        ["Büro", "time_µs", "naïve", "Größe", "año", "x²", "1\u{a0}024", "Intel® Arc™", "–", "ø", "é", "Þórður", "€5"];
    for word in words {
        let text = format!("gpu,{word},1\n");
        for bytes in [text.as_bytes().to_vec(), encoding_rs::WINDOWS_1252.encode(&text).0.into_owned()] {
            let mut read = String::new();
            to_utf8(Box::new(Cursor::new(bytes))).unwrap().read_to_string(&mut read).unwrap();
            assert_eq!(read, text);
        }
    }
}
