//! A file gives the same result as its clean twin, however it was saved.

use crate::util::{Dir, gemm_table};
use kernelcast_sweep::{Collection, Reader, Table, TableLayout};
use kernelcast_trainer::Trainer;
use std::io::Write;

fn spellings(clean: &str) -> Vec<(&'static str, Vec<u8>)> {
    let lines = |change: &dyn Fn(usize, &str) -> String| {
        clean.lines().enumerate().map(|(index, line)| change(index, line) + "\n").collect::<String>()
    };
    let reversed = |line: &str| line.rsplit(',').collect::<Vec<_>>().join(",");
    let (header, body) = clean.split_once('\n').unwrap();
    let (first, rest) = body.split_once('\n').unwrap();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(clean.as_bytes()).unwrap();
    let texts = [
        ("tabs", clean.replace(',', "\t")),
        ("pipes", clean.replace(',', " | ")),
        ("decimal commas", clean.replace(',', ";").replace(";0.0", ";0,0")),
        ("thousands", clean.replace(",4096", ",\"4,096\"")),
        ("counts as floats", clean.replace(",1024,", ",1.024E+03,").replace(",512,", ",512.0,")),
        ("byte-order mark", format!("\u{feff}{clean}")),
        ("CRLF", clean.replace('\n', "\r\n")),
        ("CR", clean.replace('\n', "\r")),
        ("upper case", clean.to_uppercase()),
        ("spaces", clean.replace(',', " ,\u{a0}").replace("op_name", "Op Name")),
        ("quotes", lines(&|_, line| format!("\"{}\"", line.replace(',', "\", \"")))),
        ("blank rows", clean.replace('\n', "\n\n,,,\n")),
        ("title", format!("sep=,\nGEMM sweep, run 3,,,\n# device, op_name and latency by hand\n\n{clean}")),
        ("joined runs", format!("{header}\n{first}\n\u{feff}{header}\n{rest}")),
        (
            "joined in another order",
            format!(
                "{header}\n{first}\n{}",
                [header].into_iter().chain(rest.lines()).map(|line| reversed(line) + "\n").collect::<String>()
            ),
        ),
        ("another order", lines(&|_, line| reversed(line))),
        ("pandas index", lines(&|index, line| if index == 0 { format!(",{line}") } else { format!("{index},{line}") })),
        ("trailing separators", lines(&|_, line| format!("{line},"))),
        ("dtype", clean.replace("bfloat16", "BF16")),
    ];
    let utf16 =
        |bytes: fn(u16) -> [u8; 2], mark: &str| format!("{mark}{clean}").encode_utf16().flat_map(bytes).collect();
    let binary = [
        ("UTF-16", utf16(u16::to_le_bytes, "\u{feff}")),
        ("big-endian UTF-16", utf16(u16::to_be_bytes, "\u{feff}")),
        ("gzip", gzip.finish().unwrap()),
    ];
    texts.into_iter().map(|(name, text)| (name, text.into_bytes())).chain(binary).collect()
}

#[test]
fn sweeps_read_alike() {
    let read = |name: &str, bytes: Vec<u8>| {
        let found = Collection::of_table(
            &Table::read(Reader::from_bytes(name, bytes).unwrap()).unwrap(),
            &TableLayout::default(),
        )
        .unwrap();
        assert!(found.report.is_complete() && found.sweeps.len() == 1, "{name}: {:?}", found.report);
        (found.sweeps[0].key.id(), found.sweeps[0].rows.len(), Trainer::default().fingerprint(&found.sweeps[0], &[]))
    };
    let clean = read("clean", gemm_table().into());
    spellings(&gemm_table()).into_iter().for_each(|(name, bytes)| assert_eq!(read(name, bytes), clean, "{name}"));
}

#[test]
fn queries_read_alike() {
    let dir = Dir::with("t.csv", gemm_table());
    dir.ok("train t.csv -o m");
    let answers = |bytes: Vec<u8>| {
        dir.write("q.txt", bytes);
        dir.ok("predict q.txt --models m")
            .rows()
            .into_iter()
            .map(|row| row["predicted_latency"].clone())
            .collect::<Vec<_>>()
    };
    let queries = gemm_table().replace(",64,", ",100,");
    let clean = answers(queries.clone().into());
    spellings(&queries).into_iter().for_each(|(name, bytes)| assert_eq!(answers(bytes), clean, "{name}"));
}

#[test]
fn a_number_with_two_readings_is_refused() {
    let dir = Dir::with("q.csv", "batch_size;isl\n1;1.000\n");
    dir.expect(3, &format!("predict q.csv {}", crate::util::MLA)).says(&["line 2", "`1.000`", "decimal mark"]);
}

#[test]
fn text_of_no_known_encoding_is_refused_with_the_cause() {
    let refusal = |bytes: Vec<u8>| Reader::from_bytes("t", bytes).and_then(Table::read).err().unwrap().to_string();
    let unmarked_utf16 = gemm_table().encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(refusal(unmarked_utf16).contains("UTF-16 without its byte-order mark"));
    let ascii = format!("device,n,latency\n{}", "X,1,1\n".repeat(50_000));
    let message = refusal([ascii.as_bytes(), b"Arc\xae,1,1\n"].concat());
    assert!(message.contains("50002") && message.contains("save the file as UTF-8"), "{message}");
}
