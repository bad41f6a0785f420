//! The quick routes for wide data, many classes and wild rows, against exact Newton steps or the optimum's conditions.

use std::ops::ControlFlow;

use logitron::{
    Grid, Linear, LinearClassifier, LinearSvm, LogisticRegression, Loss, NewtonCg, OneVsAll,
    Progress, Report, SoftmaxRegression, Termination,
};

use super::sample::{Layout, Sample};
use crate::common::assert_close;

/// The default fit's report, which has to be proved, and to agree with Newton-CG.
#[track_caller]
fn solved<F: Loss + Clone>(
    sample: &Sample,
    learner: &LinearClassifier<F>,
    layout: Layout,
) -> Report {
    let report = sample
        .fit::<f64, _>(learner, layout)
        .unwrap()
        .report()
        .clone();
    let other = sample
        .fit::<f64, _>(&learner.clone().optimizer(NewtonCg::new()), layout)
        .unwrap();
    assert!(report.gap().is_some_and(|gap| gap.is_proved()), "{report}");
    assert_close(
        &[report.objective() / other.report().objective()],
        &[1.0],
        3e-10,
    );
    report
}

/// Makes the values positive, as words and indicators are, and weighs the rows unevenly.
fn wordy(mut sample: Sample) -> Sample {
    sample.x.apply(|x| *x = x.abs());
    sample
        .weights
        .iter_mut()
        .enumerate()
        .for_each(|(row, weight)| *weight = 1.0 + (row % 5) as f64);
    sample
}

fn with_wild_rows(mut sample: Sample, size: f64) -> Sample {
    (0..5).for_each(|n| sample.x.row_mut(20 + 7 * n).scale_mut(size));
    sample
}

#[test]
#[ignore = "takes many seconds"]
fn wide_routes_take_every_setting_in_few_passes() {
    let cases = [
        (
            wordy(Sample::draw(1, 1500, 4000, 2, 0.02)),
            Layout::Csr,
            "jacobi-lbfgs",
            70.0,
        ),
        (
            wordy(Sample::draw(2, 120, 3000, 2, 1.0)),
            Layout::Columns,
            "row-space",
            10.0,
        ),
    ];
    for (sample, layout, method, passes) in cases {
        let (ridge, columns) = (LogisticRegression::new().l2(1e-2), sample.x.ncols());
        let factors: Vec<f64> = (0..columns).map(|j| [1.0, 0.5, 4.0][j % 3]).collect();
        let start = sample
            .fit::<f64, _>(&ridge.clone().l2(1.0), layout)
            .unwrap();
        let learners = [
            ridge.clone(),
            ridge.clone().standardize().l2(1.0),
            ridge.clone().penalty_factors(factors),
            ridge.clone().start(&start),
            ridge.clone().intercept(false),
        ];
        let svm = solved(&sample, &LinearSvm::new().l2(0.1), layout);
        for report in learners
            .iter()
            .map(|learner| solved(&sample, learner, layout))
            .chain([svm])
        {
            assert!(
                report.methods() == [method] && report.passes() < passes,
                "{report} after {}",
                report.passes()
            );
        }
    }
}

#[test]
fn the_rows_space_keeps_free_columns_and_serves_a_whole_path() {
    let sample = Sample::draw(3, 100, 2500, 3, 1.0);
    let factors: Vec<f64> = (0..2500).map(|j| f64::from(j % 1000 != 7)).collect();
    let learner = SoftmaxRegression::new().penalty_factors(factors);
    assert_eq!(
        solved(&sample, &learner.clone().l2(1.0), Layout::Rows).methods()[0],
        "row-space"
    );

    let path = SoftmaxRegression::new()
        .path(&sample.data(), &Grid::l2([10.0, 1.0, 0.1]))
        .unwrap();
    let last = solved(&sample, &SoftmaxRegression::new().l2(0.1), Layout::Columns);
    assert_close(
        &[path.models()[2].report().objective() / last.objective()],
        &[1.0],
        3e-10,
    );
    assert!(
        path.models()
            .iter()
            .all(|model| model.report().methods() == ["row-space"])
    );
}

#[test]
fn iterations_in_the_rows_space_are_counted_watched_and_saved() {
    let (sample, learner) = (
        Sample::draw(12, 100, 3000, 2, 1.0),
        LogisticRegression::new().l2(1e-3),
    );
    let fit = |learner: LogisticRegression| sample.fit::<f64, _>(&learner, Layout::Rows);
    let short = fit(learner.clone().max_iterations(2).allow_unconverged()).unwrap();
    assert_eq!(
        (short.report().termination(), short.report().iterations()),
        (Termination::IterationLimit, 2)
    );
    assert_close(
        &[short.report().objective()],
        &[sample.objective(&short, 0.0, 1e-3)],
        1e-12,
    );

    let at_second = |at: &Progress| {
        if at.iterations() < 2 {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    let stopped = fit(learner.clone().observer(at_second)).unwrap();
    assert_eq!(
        (stopped.report().termination(), stopped.coefficients()),
        (Termination::Stopped, short.coefficients())
    );

    let mut saved = Vec::new();
    let save = |scorer: &Linear<f64>| {
        saved.push(scorer.coefficients().clone());
        Ok(())
    };
    let model = learner.checkpointing(save, fit).unwrap();
    assert_eq!(
        (model.report().methods(), &saved[2]),
        (vec!["row-space"], short.coefficients())
    );
}

#[test]
#[ignore = "takes many seconds"]
fn a_few_wild_rows_cost_a_few_times_the_passes() {
    let cases = [
        (Sample::draw(4, 30_000, 5, 3, 1.0), Layout::Rows),
        (Sample::draw(5, 20_000, 60, 2, 1.0), Layout::Columns),
        (Sample::draw(6, 3000, 80, 10, 1.0), Layout::Rows),
        (Sample::draw(7, 4000, 3000, 2, 0.01), Layout::Csr),
        (Sample::draw(8, 1500, 3000, 3, 0.01), Layout::Csr),
    ];
    for (sample, layout) in cases {
        let fit = |sample: &Sample| match sample.classes() {
            2 => sample
                .fit::<f64, _>(&LogisticRegression::new().l2(1e-3), layout)
                .map(|model| model.report().clone()),
            _ => sample
                .fit::<f64, _>(&SoftmaxRegression::new().l2(1e-3), layout)
                .map(|model| model.report().clone()),
        };
        let usual = fit(&sample).unwrap().passes();
        for size in [1e3, 1e6] {
            let report = fit(&with_wild_rows(sample.clone(), size)).unwrap();
            assert!(report.gap().is_some_and(|gap| gap.is_proved()), "{report}");
            assert!(
                report.passes() < 3.0 * usual + 25.0,
                "{report} after {} passes, for {usual}",
                report.passes()
            );
        }
    }
    let small = with_wild_rows(Sample::draw(4, 30_000, 5, 3, 1.0), 1e6);
    let exact = small
        .fit::<f64, _>(
            &SoftmaxRegression::new().optimizer(logitron::Newton::new()),
            Layout::Rows,
        )
        .unwrap();
    let report = small
        .fit::<f64, _>(&SoftmaxRegression::new(), Layout::Rows)
        .unwrap()
        .report()
        .clone();
    assert!(report.methods().contains(&"wild-rows"), "{report}");
    assert_close(&[report.objective()], &[exact.report().objective()], 3e-10);
}

#[test]
fn a_fit_that_stops_on_a_rounded_copy_reports_the_true_objective() {
    let sample = Sample::draw(9, 1000, 1200, 2, 1.0);
    let learner = LogisticRegression::new()
        .l2(1e-2)
        .max_iterations(5)
        .allow_unconverged();
    let model = sample.fit::<f64, _>(&learner, Layout::Rows).unwrap();
    assert_close(
        &[model.report().objective()],
        &[sample.objective(&model, 0.0, 1e-2)],
        1e-13,
    );
}

#[test]
#[ignore = "takes many seconds"]
fn values_that_f32_cannot_hold_are_still_solved() {
    for size in [1e-60, 1e60] {
        let mut sample = Sample::draw(10, 1000, 1200, 2, 1.0);
        sample.x *= size;
        solved(
            &sample,
            &LogisticRegression::new().l2(1e-2 * size * size),
            Layout::Rows,
        );
    }
}

#[test]
fn members_of_one_vs_all_share_their_passes_and_reach_their_own_optimum() {
    let sample = wordy(Sample::draw(11, 3000, 150, 6, 1.0));
    let learner = LogisticRegression::new().l2(1e-3).standardize();
    let shared = OneVsAll::new(learner.clone())
        .fit_with(&sample.data())
        .unwrap();
    let (mut objective, mut passes, report) = (0.0, 0.0, shared.report());
    for (class, member) in shared.scorer().members().iter().enumerate() {
        let own = Sample {
            y: sample.y.iter().map(|&y| usize::from(y == class)).collect(),
            ..sample.clone()
        };
        let alone = own.fit::<f64, _>(&learner, Layout::Columns).unwrap();
        assert_close(
            member.coefficients().as_slice(),
            alone.coefficients().as_slice(),
            1e-4,
        );
        (objective, passes) = (
            objective + alone.report().objective(),
            passes + alone.report().passes(),
        );
    }
    assert!(
        report.methods()[0] == "shared-start" && report.passes() < 0.5 * passes,
        "{report}"
    );
    assert!(report.gap().is_some_and(|gap| gap.is_proved()));
    assert_close(&[report.objective()], &[objective], 1e-10);
}
