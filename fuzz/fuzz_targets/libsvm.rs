//! Whatever reads as LIBSVM text can be written, and then reads back the same.

#![no_main]

use logitron::io::{LibsvmReader, Table, write_libsvm};

fn entries(table: &Table) -> Vec<(usize, usize, f64)> {
    let x = table.features();
    (0..x.rows())
        .flat_map(|i| x.row(i).map(move |(j, value)| (i, j, value)))
        .filter(|entry| entry.2 != 0.0)
        .collect()
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let narrow = LibsvmReader::new()
        .zero_based(text.len().is_multiple_of(2))
        .feature_count(text.len() % 7);
    let _ = (narrow.read(text), narrow.drop_unseen_features().read(text));

    let Ok(table) = LibsvmReader::new().read(text) else {
        return;
    };
    assert_eq!(
        entries(
            &LibsvmReader::new()
                .coding(table.coding())
                .read(text)
                .unwrap()
        ),
        entries(&table)
    );
    let mut written = Vec::new();
    write_libsvm(&mut written, &table, table.labels()).unwrap();
    let again = LibsvmReader::new().read(&written[..]).unwrap();
    assert_eq!(
        (entries(&again), again.labels()),
        (entries(&table), table.labels())
    );
});
