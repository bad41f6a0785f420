//! A file in batches has the rows of the whole file.

use logitron::io::{Batch, LibsvmReader, TableReader};

use super::{assert_refused, rows};

/// Enough for several batches.
const ROWS: usize = 200_000;

#[derive(Default)]
struct Seen {
    batches: usize,
    rows: Vec<Vec<f64>>,
    lines: Vec<u64>,
}

impl Seen {
    fn add(&mut self, batch: Batch<'_>) -> logitron::Result<()> {
        self.batches += 1;
        self.rows.extend(rows(&batch.table()?));
        self.lines.extend(batch.lines());
        Ok(())
    }
}

#[test]
fn a_table_in_batches_has_the_rows_of_the_whole() {
    let row = |row: usize| {
        format!(
            "{row},5;\"{}\";{}\n",
            ["north\nend", "south"][row % 2],
            row % 3
        )
    };
    let text = format!(
        "Sales\nsize;place;y\n{}",
        String::from_iter((0..ROWS).map(row))
    );
    let whole = TableReader::new().read(text.as_bytes()).unwrap();
    let mut seen = Seen::default();
    TableReader::new()
        .coding(whole.coding())
        .read_batches(text.as_bytes(), |batch| seen.add(batch))
        .unwrap();
    assert!(seen.batches > 1 && seen.rows == rows(&whole));
    assert_eq!(seen.rows[ROWS - 1], [ROWS as f64 - 0.5, 1.0]);
    assert_eq!(seen.lines[ROWS - 1], 2 + 3 * ROWS as u64 / 2);
}

#[test]
fn libsvm_text_in_batches_has_the_rows_of_the_whole() {
    let text = String::from_iter(
        (0..ROWS).map(|row| format!("{} {}:{row}.25 # a note\n\n", row % 2, 1 + row % 3)),
    );
    let whole = LibsvmReader::new().read(text.as_bytes()).unwrap();
    let mut seen = Seen::default();
    LibsvmReader::new()
        .coding(whole.coding())
        .read_batches(text.as_bytes(), |batch| seen.add(batch))
        .unwrap();
    assert!(seen.batches > 1 && seen.rows == rows(&whole));
    assert_eq!(seen.lines[ROWS - 1], 2 * ROWS as u64 - 1);
}

#[test]
fn a_decimal_mark_that_shows_late_cannot_change_earlier_rows() {
    let coding = TableReader::new()
        .read("x\ty\n1\ta\n2\tb\n".as_bytes())
        .unwrap()
        .coding()
        .clone();
    let text = format!("x\ty\n{}2,5\ta\n", "1.250\tsome more text\n".repeat(ROWS));
    let read = TableReader::new()
        .coding(&coding)
        .read_batches(text.as_bytes(), |batch| batch.table().map(drop));
    assert_refused(read, "decimal");
}

#[test]
fn batches_need_a_coding_to_become_features() {
    let read =
        TableReader::new().read_batches("x,y\n1,a\n".as_bytes(), |batch| batch.table().map(drop));
    assert_refused(read, "`coding`");
}
