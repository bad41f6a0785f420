//! Arbitrary parts are refused, or make the sparse matrix that they describe, on which every kernel stays in bounds.

#![no_main]

use logitron::{Features, LogisticRegression, Perceptron, SoftmaxRegression};

libfuzzer_sys::fuzz_target!(|parts: (u8, bool, Vec<i8>, Vec<i8>, Vec<i8>)| {
    let (width, by_rows, offsets, indices, values) = parts;
    let offsets: Vec<i64> = offsets.into_iter().map(i64::from).collect();
    let indices: Vec<i32> = indices.into_iter().map(i32::from).collect();
    let values: Vec<f64> = values.into_iter().map(f64::from).collect();
    let build = if by_rows {
        Features::csr
    } else {
        Features::csc
    };
    let Ok(x) = build(width.into(), &offsets, &indices, &values) else {
        return;
    };

    let dense = if by_rows {
        x.to_matrix()
    } else {
        x.to_matrix().transpose()
    };
    for (line, span) in offsets.windows(2).enumerate() {
        (span[0]..span[1]).for_each(|n| {
            assert_eq!(
                dense[(line, indices[n as usize] as usize)],
                values[n as usize]
            )
        });
    }
    assert_eq!(
        dense.abs().sum(),
        values.iter().map(|value| value.abs()).sum::<f64>()
    );

    let labels = |classes: usize| (0..x.rows()).map(|row| row % classes).collect::<Vec<_>>();
    let _ = Perceptron::new()
        .epochs(2)
        .fit(&x.cast::<f32>(), &labels(2));
    let _ = SoftmaxRegression::new()
        .l2(10.0)
        .max_iterations(2)
        .fit(&x, &labels(5));
    if let Ok(model) = LogisticRegression::new()
        .l1(0.1)
        .max_iterations(5)
        .fit(&x, &labels(2))
    {
        assert!((model.scores(&x).unwrap() - model.scores(&x.to_matrix()).unwrap()).amax() < 1e-6);
    }
});
