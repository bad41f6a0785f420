//! Whatever reads as a table is finite, and reads the same with its own coding after that has been saved and loaded.

#![no_main]

use logitron::io::{Coding, TableReader};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    // The length picks the options, so that any table is a seed.
    let reader = match text.len() % 12 {
        0 => TableReader::new().drop_incomplete(),
        1 => TableReader::new().header(false).merge_spellings(true),
        2 => TableReader::new().delimiter(b' ').skip_rows(1),
        3 => TableReader::new()
            .header(true)
            .decimal_comma(true)
            .merge_spellings(false),
        4 => TableReader::new().weight("x1"),
        5 => TableReader::new().thousands('.').amounts(["x1"]),
        6 => TableReader::new()
            .skip_last_rows(1)
            .fill_short_rows()
            .quote(b'\''),
        7 => TableReader::new().without_quotes().encoding("windows-1252"),
        _ => TableReader::new(),
    };
    if let Ok(frame) = reader.read_frame_from(text) {
        let cells = frame.names().flat_map(|name| frame.column(name)).flatten();
        assert!(
            cells
                .filter_map(|cell| cell.as_number())
                .all(f64::is_finite)
        );
    }
    let Ok(table) = reader.read(text) else { return };
    let x = table.features().to_matrix();
    assert!(x.iter().all(|value| value.is_finite()));
    assert_eq!(
        x.shape(),
        (table.labels().len(), table.feature_names().unwrap().len())
    );

    let coding: Coding =
        serde_json::from_str(&serde_json::to_string(table.coding()).unwrap()).unwrap();
    assert_eq!(&coding, table.coding());
    let again = match reader.coding(&coding).read(text) {
        // A fit passes over a row of bare delimiters, and a table that is to be predicted does not.
        Err(error) if error.to_string().contains("the value is missing. Fill") => return,
        again => again.unwrap(),
    };
    assert_eq!(
        (again.features().to_matrix(), again.labels()),
        (x, table.labels())
    );
});
