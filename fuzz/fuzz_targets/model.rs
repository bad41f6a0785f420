//! Whatever loads as a model can predict, and loads again after it has been saved.

#![no_main]

use logitron::io::{Class, Coding, LibsvmReader, TableReader};
use logitron::nalgebra::DMatrix;
use logitron::{
    CrossEntropy, Ensemble, Linear, LogOdds, Model, PipelineModel, Real, Scorer, Softmax,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

fn ones<T: Real>(features: usize) -> DMatrix<T> {
    DMatrix::from_element(2, features, T::of(1.0))
}

fn saved<S: Scorer + Serialize + DeserializeOwned>(text: &[u8]) -> Option<Model<Class, S>> {
    let model: Model<Class, S> = serde_json::from_slice(text).ok()?;
    let again: Model<Class, S> =
        serde_json::from_slice(&serde_json::to_vec(&model).unwrap()).unwrap();
    let x = ones(model.feature_count());
    assert_eq!(model.predict(&x).ok(), again.predict(&x).ok());
    Some(model)
}

fn check_probabilities<L: Clone, S: Scorer + LogOdds>(model: Option<Model<L, S>>) {
    if let Some(Ok(p)) = model.map(|model| model.probabilities(&ones(model.feature_count()))) {
        assert!(
            p.row_iter()
                .all(|row| (row.sum().to_f64() - 1.0).abs() < 1e-3),
            "{p}"
        );
    }
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    saved::<Linear<f64>>(text);
    check_probabilities(saved::<Linear<f32, Softmax>>(text));
    check_probabilities(saved::<Ensemble<Linear<f64, CrossEntropy>>>(text));
    if let Ok(model) = serde_json::from_slice::<PipelineModel>(text) {
        let record = Vec::from_iter(model.formula().variables().iter().map(|name| (name, 1)));
        let _ = model
            .score_record(&record)
            .map(|answer| (answer.probability(), answer.reasons(3)));
    }
    if let Ok(coding) = serde_json::from_slice::<Coding>(text) {
        let _ = TableReader::new()
            .coding(&coding)
            .read(&b"dose,sex,cured\n1,f,no\n"[..]);
        let _ = LibsvmReader::new().coding(&coding).read(&b"1 1:2\n"[..]);
    }

    check_probabilities(
        Model::<i32, Ensemble<Linear<f32, CrossEntropy>>>::read_liblinear(text).ok(),
    );
    if let Ok(model) = Model::<i32, Linear<f64>>::read_liblinear(text) {
        let mut written = Vec::new();
        model.write_liblinear(&mut written).unwrap();
        let again = Model::<i32, Linear<f64>>::read_liblinear(&written[..]).unwrap();
        assert_eq!(
            (again.coefficients(), again.intercepts()),
            (model.coefficients(), model.intercepts())
        );
    }
});
