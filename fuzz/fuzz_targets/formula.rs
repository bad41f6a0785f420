//! Any text is a formula or an error. One that fits a small frame gives the same features once saved and loaded.

#![no_main]

use logitron::{FittedFormula, Formula, Frame};

fn frame() -> logitron::Result<Frame> {
    let frame = Frame::new()
        .with("y", [0, 1, 1, 0, 1, 0])?
        .with("x", [0.5, -1.0, f64::NAN, 2.0, 1e300, 2.0])?;
    frame
        .with("n", 1..7)?
        .with(
            "d",
            [
                "2024-02-29",
                "2023-12-31 23:59",
                "",
                "2024-01-01T00:00Z",
                "1970-01-01",
                "2024-02-29",
            ],
        )?
        .with("v", (0..6).map(|row| vec![f64::from(row), 0.5]))?
        .with("a", ["p", "q", "", "p", "r", "q"])?
        .with("b c", ["é ü", "u", "u v", "u", "1", "u"])
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let frame = frame().unwrap();
    let Ok(fitted) = Formula::new(text).and_then(|formula| formula.impute().fit(&frame)) else {
        return;
    };
    let loaded: FittedFormula =
        serde_json::from_slice(&serde_json::to_vec(&fitted).unwrap()).unwrap();
    assert_eq!(loaded, fitted);
    if fitted.feature_count() <= 1000 {
        let bits = |formula: &FittedFormula| {
            formula
                .features(&frame)
                .ok()
                .map(|x| x.to_matrix().map(f64::to_bits))
        };
        assert_eq!(bits(&loaded), bits(&fitted));
    }
});
