//! Turns text into UTF-8.

use super::stream::{Stream, peek};
use crate::error::Problem;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{self, BufRead, BufReader, Read};

const SAMPLE_BYTES: usize = 1 << 16;

/// `start` has the stream's first bytes.
pub(super) fn to_utf8(start: &[u8], stream: Stream) -> Result<Stream, Problem> {
    match Encoding::for_bom(start).map(|(encoding, _)| encoding).or(unmarked_utf16(start)) {
        Some(encoding) => Ok(decoder(encoding, stream)),
        None if start.contains(&0) => Err(Problem::NotATable("binary data")),
        None => Ok(Box::new(Unmarked {
            ascii: Some(BufReader::with_capacity(SAMPLE_BYTES, stream)),
            rest: Box::new(io::empty()),
        })),
    }
}

fn decoder(encoding: &'static Encoding, stream: Stream) -> Stream {
    Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).strip_bom(true).build(stream))
}

/// chardetng never guesses UTF-16. Without a byte-order mark, it shows as a zero beside each Latin letter.
fn unmarked_utf16(start: &[u8]) -> Option<&'static Encoding> {
    let has_zeros =
        |first: usize| start.iter().skip(first).step_by(2).filter(|&&byte| byte == 0).count() * 4 > start.len();
    match (has_zeros(0), has_zeros(1)) {
        (false, true) => Some(UTF_16LE),
        (true, false) => Some(UTF_16BE),
        _ => None,
    }
}

/// Text with no byte-order mark. ASCII says nothing of its encoding, so the guess waits for the first other byte.
struct Unmarked {
    ascii: Option<BufReader<Stream>>,
    rest: Stream,
}

impl Read for Unmarked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(mut stream) = self.ascii.take() {
            if stream.fill_buf()?.is_ascii() {
                let buffered = stream.buffer().len().min(buffer.len());
                return self.ascii.insert(stream).read(&mut buffer[..buffered]);
            }
            let (sample, stream) = peek(Box::new(stream), 2 * SAMPLE_BYTES as u64)?;
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(&sample, sample.len() < 2 * SAMPLE_BYTES);
            // A table has few words to go by. A Western domain makes Excel's Windows-1252 the favourite.
            self.rest = decoder(detector.guess(Some(b"fr"), Utf8Detection::Allow), stream);
        }
        self.rest.read(buffer)
    }
}

#[test]
fn western_text_reads_alike_in_utf8_and_windows_1252_however_late_it_comes() {
    let words =
        ["Büro", "time_µs", "naïve", "Größe", "año", "x²", "1\u{a0}024", "Intel® Arc™", "–", "ø", "é", "Þórður", "€5"];
    for (word, padding) in words.into_iter().flat_map(|word| [(word, 0), (word, 200_000)]) {
        let text = format!("{}gpu,{word},1\n", "gpu,plain,1\n".repeat(padding));
        for bytes in [text.as_bytes().to_vec(), encoding_rs::WINDOWS_1252.encode(&text).0.into_owned()] {
            let mut read = String::new();
            to_utf8(b"gpu", Box::new(io::Cursor::new(bytes))).unwrap().read_to_string(&mut read).unwrap();
            assert!(read == text, "{word} was read as {:?}", read.lines().last());
        }
    }
}
