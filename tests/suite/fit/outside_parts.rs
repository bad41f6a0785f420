//! The built-in softmax and the default optimizer have no privileges: copies that use the public traits alone do as well.

use logitron::nalgebra::DVector;
use logitron::{
    Auto, Block, Capability, CrossEntropy, ErrorKind, Features, Folds, Grid, LinearClassifier,
    Link, LinkFunction, LogOdds, LogisticRegression, Loss, Optimizer, Ordinal, Probit,
    ProbitRegression, Problem, Result, SoftmaxRegression, SquaredHinge, Termination, check_loss,
};

use super::sample::{Layout, Sample, assert_fails};
use crate::common::assert_close;

/// Softmax against labels of which some share is spread over all classes.
#[derive(Clone)]
struct OwnSoftmax {
    smoothing: f64,
    link: Option<LinkFunction>,
}

const OWN_SOFTMAX: OwnSoftmax = OwnSoftmax {
    smoothing: 0.0,
    link: Some(LinkFunction::Logit),
};

impl Loss for OwnSoftmax {
    fn evaluate(&self, block: &mut Block<'_>) {
        block.fill_multinomial(|scores, class, slopes, probabilities| {
            let top = scores.iter().copied().fold(f64::MIN, f64::max);
            let log_sum = top
                + scores
                    .iter()
                    .map(|score| (score - top).exp())
                    .sum::<f64>()
                    .ln();
            let mut value = 0.0;
            for (k, score) in scores.iter().enumerate() {
                let target = (1.0 - self.smoothing) * f64::from(k == class)
                    + self.smoothing / scores.len() as f64;
                probabilities[k] = (score - log_sum).exp();
                slopes[k] = probabilities[k] - target;
                value += target * (log_sum - score);
            }
            value
        });
    }

    fn link(&self) -> Option<LinkFunction> {
        self.link
    }

    fn is_multinomial(&self) -> bool {
        true
    }
}

impl LogOdds for OwnSoftmax {}

#[test]
fn a_softmax_from_outside_gets_the_same_optimum_with_a_proof() {
    check_loss(&OWN_SOFTMAX).unwrap();
    let sample = Sample::draw(5, 400, 12, 4, 0.6);
    for (l1, l2) in [(0.0, 0.0), (0.0, 1e-2), (1e-2, 0.0), (1e-2, 1e-2)] {
        for layout in [Layout::Rows, Layout::Csr] {
            let own = sample
                .fit::<f64, _>(
                    &LinearClassifier::with_loss(OWN_SOFTMAX).l1(l1).l2(l2),
                    layout,
                )
                .unwrap();
            let built_in = sample
                .fit::<f64, _>(&SoftmaxRegression::new().l1(l1).l2(l2), layout)
                .unwrap();
            assert!(
                own.report().gap().is_some_and(|gap| gap.is_proved()),
                "{}",
                own.report()
            );
            assert_eq!(own.report().methods(), built_in.report().methods());
            assert_close(
                &[own.report().objective()],
                &[built_in.report().objective()],
                1e-10,
            );
            let [own, built_in] = [
                own.probabilities(&sample.x),
                built_in.probabilities(&sample.x),
            ];
            assert_close(own.unwrap().as_slice(), built_in.unwrap().as_slice(), 1e-4);
        }
    }
    let separated =
        LinearClassifier::with_loss(OWN_SOFTMAX).fit(&[[0.0], [1.0], [2.0]], &[0, 1, 2]);
    assert_fails(separated, ErrorKind::Separation, &["column 0"]);
}

#[test]
fn a_smoothed_softmax_gives_its_smoothed_labels_where_classes_are_separated() {
    let learner = LinearClassifier::with_loss(OwnSoftmax {
        smoothing: 0.3,
        link: None,
    });
    let x = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]];
    let model = learner.fit(&x, &[0, 1, 2]).unwrap();
    assert_close(
        model.probabilities(&x).unwrap().as_slice(),
        &[0.8, 0.1, 0.1, 0.1, 0.8, 0.1, 0.1, 0.1, 0.8],
        1e-5,
    );
    assert!(model.report().gap().is_some_and(|gap| !gap.is_proved()));
}

/// Another loss's values, with statements of its own.
#[derive(Clone)]
struct Stating<F>(F, Option<LinkFunction>, bool);

impl<F: Loss> Loss for Stating<F> {
    fn evaluate(&self, block: &mut Block<'_>) {
        self.0.evaluate(block);
    }

    fn link(&self) -> Option<LinkFunction> {
        self.1
    }

    fn is_quadratic(&self) -> bool {
        self.2
    }
}

impl LogOdds for Stating<Probit> {}
impl Link for Stating<Probit> {}

#[test]
fn a_false_statement_is_refused() {
    let sample = Sample::draw(5, 50, 3, 2, 1.0);
    let fit = |loss: &dyn Loss| {
        LinearClassifier::with_loss(loss)
            .l2(0.1)
            .fit_with(&sample.data())
            .map(drop)
    };
    let logit = Some(LinkFunction::Logit);
    assert_fails(
        fit(&Stating(Probit, logit, false)),
        ErrorKind::InvalidValue,
        &["Logit link"],
    );
    assert_fails(
        fit(&Stating(SquaredHinge, logit, false)),
        ErrorKind::InvalidValue,
        &["Logit link"],
    );
    assert_fails(
        fit(&OwnSoftmax {
            smoothing: 0.1,
            ..OWN_SOFTMAX
        }),
        ErrorKind::InvalidValue,
        &["Logit link"],
    );
    assert_fails(
        fit(&Stating(CrossEntropy, None, true)),
        ErrorKind::InvalidValue,
        &["`is_quadratic`"],
    );
    assert_fails(
        fit(&Stating(OWN_SOFTMAX, None, false)),
        ErrorKind::InvalidSetting,
        &["`is_multinomial`"],
    );
    let unlinked = LinearClassifier::with_loss(Stating(Probit, None, false));
    assert_fails(
        unlinked.infer(&sample.data()),
        ErrorKind::Unsupported,
        &["`link`"],
    );
}

#[test]
fn a_link_from_outside_has_the_probabilities_the_inference_and_the_ordinal_form_of_the_built_in_one()
 {
    let own = LinearClassifier::with_loss(Stating(Probit, Some(LinkFunction::Probit), false));
    let (two, three) = (
        Sample::draw(5, 200, 3, 2, 1.0),
        Sample::draw(6, 200, 3, 3, 1.0),
    );
    let model = own.fit_with(&two.data()).unwrap();
    let expected = ProbitRegression::new()
        .fit_with(&two.data())
        .unwrap()
        .probabilities(&two.x)
        .unwrap();
    assert_eq!(model.probabilities(&two.x).unwrap(), expected);
    let reloaded: logitron::Model<usize, logitron::Linear<f64, Stating<Probit>>> =
        serde_json::from_value(serde_json::to_value(&model).unwrap()).unwrap();
    assert_eq!(reloaded.probabilities(&two.x).unwrap(), expected);

    assert_eq!(
        own.infer(&two.data()).unwrap().to_string(),
        ProbitRegression::new()
            .infer(&two.data())
            .unwrap()
            .to_string()
    );
    assert_eq!(
        Ordinal::new(own).fit_with(&three.data()).unwrap(),
        Ordinal::new(ProbitRegression::new())
            .fit_with(&three.data())
            .unwrap()
    );
}

struct Wrapped(Auto);

impl Optimizer for Wrapped {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        self.0.minimize(problem, w)
    }

    fn supports(&self, capability: Capability) -> bool {
        self.0.supports(capability)
    }
}

#[test]
#[ignore = "takes many seconds"]
fn a_wrapper_around_the_default_optimizer_takes_the_same_passes_on_a_path() {
    let (plain, wrapped) = (
        LogisticRegression::new(),
        LogisticRegression::new().optimizer(Wrapped(Auto::new())),
    );
    let (tall, wide) = (
        Sample::draw(1, 2000, 30, 2, 1.0),
        Sample::draw(2, 150, 600, 2, 1.0),
    );
    // Most of these columns are empty.
    let starts = Vec::from_iter(0..=300_usize);
    let columns = Vec::from_iter((0..300_usize).map(|row| row % 40 * 100));
    let labels = Vec::from_iter((0..300).map(|row| usize::from(row % 40 + row % 7 > 20)));
    let sparse = Features::csr(4000, &starts, &columns, &[1.0; 300]).unwrap();

    for data in [
        tall.data(),
        wide.data(),
        logitron::Dataset::new(&sparse, &labels).unwrap(),
    ] {
        for grid in [
            Grid::lasso().points(20).span(0.02),
            Grid::ridge().points(20).span(1e-4),
        ] {
            let paths = [&plain, &wrapped].map(|learner| learner.path(&data, &grid).unwrap());
            let passes = paths.each_ref().map(|path| {
                Vec::from_iter(path.models().iter().map(|model| model.report().passes()))
            });
            assert_eq!(passes[0], passes[1]);
            assert_eq!(paths[0].models(), paths[1].models());
            let tuned = [&plain, &wrapped]
                .map(|learner| learner.tune(&data, &grid, &Folds::stratified(2)).unwrap());
            assert_eq!(tuned[0].curve(), tuned[1].curve());
        }
    }
}
