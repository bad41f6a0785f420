//! From bytes to rows: encodings, compression, quotes and memory.

use std::io::Write;

use logitron::io::{LibsvmReader, Spool, TableReader, open};
use logitron::{ErrorKind, LogisticRegression};

use super::{assert_refused, data, labels, rows};

const TEXT: &str = "größe\tort\r\n1,5\tMalmö\r\n2\tcafé €\r\n";

#[test]
fn a_byte_order_mark_or_a_name_gives_the_encoding() {
    let units = || {
        format!("\u{feff}{TEXT}")
            .encode_utf16()
            .collect::<Vec<_>>()
            .into_iter()
    };
    let little = Vec::from_iter(units().flat_map(u16::to_le_bytes));
    let big = Vec::from_iter(units().flat_map(u16::to_be_bytes));
    let western = Vec::from_iter(
        TEXT.chars()
            .map(|letter| if letter == '€' { 0x80 } else { letter as u8 }),
    );
    let named = |name: &str| TableReader::new().encoding(name);
    for (reader, bytes) in [
        (TableReader::new(), &little[..]),
        (TableReader::new(), &big),
        (named("Windows-1252"), &western),
        (named("latin1"), &little),
        (named("utf-16le"), &little[2..]),
        (named("utf-8"), TEXT.as_bytes()),
    ] {
        let table = reader.read(bytes).unwrap();
        assert_eq!(table.feature_names().unwrap(), ["größe"]);
        assert_eq!(
            (rows(&table).concat(), labels(&table)),
            (vec![1.5, 2.0], vec!["Malmö".into(), "café €".into()])
        );
        assert!(
            reader
                .read_frame_from(bytes)
                .unwrap()
                .names()
                .eq(["größe", "ort"])
        );
    }
    assert_refused(
        TableReader::new().read(&western[..]),
        "`encoding`|windows-1252",
    );
    assert_refused(named("utf-8").read(&western[..]), "not UTF-8");
    assert_refused(TableReader::new().read(&little[2..]), "UTF-16|`encoding`");
    assert_refused(named("excel").read(&western[..]), "no `encoding` \"excel\"");
}

#[test]
fn a_file_that_ends_in_gz_is_decompressed() {
    let folder = tempfile::tempdir().unwrap();
    let compressed = |name: &str, members: &[&str]| {
        let mut bytes = Vec::new();
        for member in members {
            let mut encoder =
                flate2::write::GzEncoder::new(&mut bytes, flate2::Compression::fast());
            encoder.write_all(member.as_bytes()).unwrap();
            encoder.finish().unwrap();
        }
        std::fs::write(folder.path().join(name), bytes).unwrap();
        folder.path().join(name)
    };
    let reader = TableReader::new();
    let table = compressed("a.csv.GZ", &["x,y\n1,a\n", "2,b\n"]);
    assert_eq!(labels(&reader.read_path(&table).unwrap()), ["a", "b"]);
    assert_eq!(reader.read_frame(&table).unwrap().rows(), 2);
    assert_eq!(
        Spool::table(&reader, open(&table).unwrap()).unwrap().rows(),
        2
    );
    assert_eq!(
        labels(
            &LibsvmReader::new()
                .read_path(compressed("a.gz", &["1 1:2\n"]))
                .unwrap()
        ),
        ["1"]
    );

    let bytes = std::fs::read(&table).unwrap();
    assert_refused(reader.read(&bytes[..]), "binary|.gz");
    std::fs::write(&table, &bytes[..bytes.len() - 9]).unwrap();
    assert_eq!(reader.read_path(&table).unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn a_quote_that_is_text_swallows_no_lines() {
    assert_refused(
        TableReader::new().read_frame(data("quote.tsv")),
        "line 12|`without_quotes`",
    );
    assert_eq!(
        TableReader::new()
            .without_quotes()
            .read_frame(data("quote.tsv"))
            .unwrap()
            .rows(),
        120
    );

    let rows = |reader: TableReader, text: &str| {
        reader
            .read_frame_from(text.as_bytes())
            .map(|frame| frame.rows())
    };
    for delimiter in ["\t", ",", ";"] {
        let text = "y,text\n0,fine\n1,\"so good\n0,it is 12\"\n1,fine\n".replace(',', delimiter);
        assert_refused(
            rows(TableReader::new(), &text),
            "line 3|`without_quotes`|`quote`",
        );
        assert_eq!(rows(TableReader::new().without_quotes(), &text).unwrap(), 4);
        assert_eq!(rows(TableReader::new().quote(b'"'), &text).unwrap(), 3);
    }
    assert_eq!(
        rows(
            TableReader::new(),
            "text,y\n\"Hi, Bob\nbye\",1\n\"a \"\"b\"\"\nc\",0\n"
        )
        .unwrap(),
        2
    );
    let of_words = format!(
        "y,text\nno,fine\nyes,\"so good\n{}no,it is 12\"\n",
        "yes,fine\n".repeat(8)
    );
    for text in [
        &of_words,
        "x,t\n5,\"good\n,fine\n6,bad, really\n7,ok 5\"\n8,ok\n",
    ] {
        assert_refused(rows(TableReader::new(), text), "takes in the lines");
    }
    assert_refused(
        rows(TableReader::new().without_quotes().quote(b'"'), "a\n"),
        "contradict",
    );
}

#[test]
fn lines_that_may_be_rows_are_one_cell_only_in_a_file_that_uses_quotes() {
    let rows = |text: &str| {
        TableReader::new()
            .read_frame_from(text.as_bytes())
            .map(|frame| frame.rows())
    };
    let doubtful = "y,text\nno,fine\nyes,\"so good\nno,it is 12\"\nyes,fine\nno,\"bad\"\nno,ok\n";
    for delimiter in [",", ";", "|"] {
        let text = doubtful.replace(',', delimiter);
        assert_refused(rows(&text), "line 3|`without_quotes`|`quote`");
        assert_eq!(
            rows(&format!("{text}yes{delimiter}\"one{delimiter} two\"\n")).unwrap(),
            6
        );
    }
    assert_refused(rows("text\nfine\n\"so good\nit is 12\"\nbad\n"), "line 3");
    assert_refused(
        rows("y,text\n0,fine\n1,\"so good\n,it is 12\"\n1,bad\n"),
        "line 3",
    );
    let plain = "good film,1\nbad film,0\n".repeat(4);
    for letter in ["Hi John,\nthanks for it", "Hello, John\nthanks for it"] {
        assert_eq!(
            rows(&format!("text,y\n{plain}\"{letter}\",1\n")).unwrap(),
            9
        );
        assert_eq!(
            rows(
                &format!("text,y\n{plain}\"{letter}\",1\n")
                    .replace('1', "yes")
                    .replace('0', "no")
            )
            .unwrap(),
            9
        );
    }
    assert_eq!(
        rows(&format!("{doubtful}no,\"say \"\"hi\"\"\"\nno,ok\n")).unwrap(),
        7
    );
    assert_eq!(
        rows("y,text\n0,fine\n1,\"Flat 2\n12, High Street\"\n0,ok\n").unwrap(),
        3
    );
    let all_quoted =
        "\"y\",\"text\"\n\"no\",\"fine\"\n\"yes\",\"Hi\nthanks, bye\"\n\"no\",\"ok\"\n";
    assert_eq!(rows(all_quoted).unwrap(), 3);
    assert_eq!(
        rows("y,text\n0,fine\n1,\"Hi\nthanks, bye\"\n0,ok\n").unwrap(),
        3
    );
}

#[test]
fn an_empty_cell_of_a_title_is_no_column_of_a_coding() {
    let text = ",x\nx,,#,,y\n1,,2,,a\n2,,4,,b\n3,,1,,a\n".as_bytes();
    let train = TableReader::new().read(text).unwrap();
    let again = TableReader::new()
        .coding(train.coding())
        .read(text)
        .unwrap();
    assert_eq!(again.features().to_matrix(), train.features().to_matrix());
}

#[test]
fn a_table_that_is_predicted_keeps_every_row() {
    let train = TableReader::new()
        .read(&b"x,y\n1,a\n2,b\n3,a\n"[..])
        .unwrap();
    let model = LogisticRegression::new()
        .fit_with(&train.dataset().unwrap())
        .unwrap();
    let read = |text: &str| {
        TableReader::new()
            .coding(train.coding())
            .read(text.as_bytes())
    };
    let partly = read("x,y\n1,a\n2,\n3,NA\n").unwrap();
    assert_eq!(model.predict(&partly).unwrap().len(), 3);
    assert_refused(partly.dataset(), "line 3, column `y`|missing");
    assert_refused(read("x,y\n1,a\n,\n3,a\n"), "line 3, column `x`|missing");
}

#[test]
fn numbers_before_a_late_word_are_levels_as_they_were_written() {
    let cell = |row: usize| {
        if row < 300_000 {
            ["01", "2.50"][row % 2]
        } else {
            ["a", "b", "c"][row % 3]
        }
    };
    let text = (0..700_000).fold("x,y\n".to_owned(), |text, row| {
        text + cell(row) + [",0\n", ",1\n"][row % 2]
    });
    let spool = Spool::table(&TableReader::new(), text.as_bytes()).unwrap();
    assert_eq!(
        spool.coding().feature_names().unwrap(),
        ["x=2.50", "x=a", "x=b", "x=c"]
    );
    let text = text.replacen("2.50", "2.5", 1);
    assert_refused(
        Spool::table(&TableReader::new(), text.as_bytes()),
        "\"2.5\"|`merge_spellings`",
    );
}

#[cfg(target_os = "linux")]
#[test]
fn memory_that_is_refused_is_an_error() {
    use std::io::Read;

    /// The same lines for ever.
    struct Endless(Vec<u8>, usize);
    impl Read for Endless {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            let count = (&self.0[self.1..]).read(buffer)?;
            self.1 = (self.1 + count) % self.0.len();
            Ok(count)
        }
    }
    /// The rows take 16 MB, and their answers 700 MB.
    fn score_many_rows() -> logitron::Result<()> {
        use logitron::{Formula, Frame, Pipeline};
        let train = Frame::new()
            .with("x", 0..20)?
            .with("y", [0, 1].repeat(10))?;
        let model = Pipeline::new(
            Formula::new("y ~ poly(x, 9)")?,
            LogisticRegression::new().l2(0.1),
        )
        .fit(&train)?;
        model
            .score_frame(&Frame::new().with("x", (0..2_000_000).map(|row| row % 20))?)
            .map(drop)
    }

    if std::env::var_os("LOGITRON_SMALL_MEMORY").is_none() {
        let mut command = std::process::Command::new("sh");
        command.args([
            "-c",
            "ulimit -v 600000; exec \"$0\" memory_that_is_refused_is_an_error",
        ]);
        command
            .arg(std::env::current_exe().unwrap())
            .envs([("LOGITRON_SMALL_MEMORY", "1"), ("RAYON_NUM_THREADS", "2")]);
        let output = command.output().unwrap();
        return assert!(
            String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"),
            "{output:?}"
        );
    }
    let levels = (0..60_000).fold("x,y\n".to_owned(), |text, row| {
        text + &format!("shop{},{}\n", row % 6000, row % 2)
    });
    let endless = |line: &str| Endless(line.repeat(1000).into_bytes(), 0);
    for result in [
        TableReader::new().read(levels.as_bytes()).map(drop),
        TableReader::new()
            .read(b"a,b,c,y\n".chain(endless("1,2,3,0\n")))
            .map(drop),
        TableReader::new()
            .read_frame_from(b"a,b,c,y\n".chain(endless("1,2,3,0\n")))
            .map(drop),
        LibsvmReader::new()
            .read(endless("1 1:1 2:1 3:1 4:1\n"))
            .map(drop),
        logitron::Frame::new().with("x", 0..i64::MAX).map(drop),
        score_many_rows(),
    ] {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::TooLarge);
    }
}
