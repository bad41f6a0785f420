//! Curves that find their own smoothness, and monotone terms.

use logitron::{
    Formula, Frame, LogisticRegression, Pipeline, PipelineModel, Result, SoftmaxRegression,
};

use super::{assert_refused, file, formula, read, reloaded, risks};
use crate::common::{Random, assert_close, local};

fn logistic(text: &str) -> Pipeline<LogisticRegression> {
    Pipeline::new(formula(text), LogisticRegression::new())
}

fn sigmoid(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

fn wave(x: f64) -> f64 {
    1.5 * (6.0 * x).sin()
}

/// The log-odds of `y` are some function of `x`. `noise` has no effect.
fn simulated(seed: u64, rows: usize, score: fn(f64) -> f64) -> Frame {
    let mut random = Random::new(seed);
    let [x, noise] = [(); 2].map(|()| Vec::from_iter((0..rows).map(|_| random.uniform())));
    let y = Vec::from_iter(x.iter().map(|&x| random.uniform() < sigmoid(score(x))));
    let frame = Frame::new()
        .with("x", x)
        .and_then(|frame| frame.with("noise", noise));
    frame.and_then(|frame| frame.with("y", y)).unwrap()
}

fn scores_at(model: &PipelineModel, x: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let frame = Frame::new().with("x", x).unwrap();
    model.scores(&frame).unwrap().as_slice().to_vec()
}

#[test]
fn a_band_covers_its_curve_and_a_term_with_no_effect_shrinks_away() -> Result<()> {
    const RUNS: usize = 100;
    let points = Vec::from_iter((1..20).map(|step| f64::from(step) / 20.0));
    let (mut covered, mut idle) = (0, Vec::new());
    for seed in 0..RUNS {
        let frame = simulated(seed as u64, 600, wave);
        let fit = logistic("y ~ s(x) + s(noise)").infer(&frame)?;
        let curve = fit.curve_at("x", points.iter().copied())?;
        let (lower, upper) = (curve.intervals().lower(), curve.intervals().upper());
        let covers = |&point: &usize| {
            (lower[(point, 1)]..upper[(point, 1)]).contains(&sigmoid(wave(points[point])))
        };
        covered += (0..points.len()).filter(covers).count();
        idle.push(fit.own_penalties()[1].edf().unwrap());
    }
    let coverage = covered as f64 / (RUNS * points.len()) as f64;
    assert!((0.92..0.98).contains(&coverage), "{coverage}");
    // Of its nine degrees of freedom. Its line and its bends should each vanish in about two runs of three.
    assert!(idle.iter().sum::<f64>() < RUNS as f64, "{idle:?}");
    assert!(
        idle.iter().filter(|&&edf| edf == 0.0).count() > RUNS * 2 / 5,
        "{idle:?}"
    );
    Ok(())
}

#[test]
fn a_straight_effect_comes_out_as_the_line() -> Result<()> {
    let doses = Vec::from_iter((0..30).map(f64::from));
    let events = doses
        .iter()
        .map(|dose| (1e4 * sigmoid(0.1 * dose - 1.0)).round());
    let frame = Frame::new()
        .with("y", events)?
        .with("x", doses)?
        .with("n", [10_000; 30])?;
    let model =
        Pipeline::new(formula("y ~ s(x)").trials("n"), LogisticRegression::new()).fit(&frame)?;
    assert_close(
        &[model.report().own_penalties()[0].edf().unwrap()],
        &[1.0],
        1e-2,
    );
    assert_close(
        &scores_at(&model, [0.0, 10.0, 50.0]),
        &[-1.0, 0.0, 4.0],
        1e-3,
    );
    Ok(())
}

#[test]
fn a_curve_is_straight_beyond_its_data_and_the_same_in_any_unit() -> Result<()> {
    let frame = simulated(1, 800, wave);
    let model = logistic("y ~ s(x)").fit(&frame)?;
    for outside in [[1.0, 2.0, 3.0], [0.0, -4.0, -8.0]] {
        let scores = scores_at(&model, outside);
        assert_close(&[scores[1]], &[scores[0].midpoint(scores[2])], 1e-10);
    }
    let moved = logistic("y ~ s(I(1.7e9 + 86400 * x))").fit(&frame)?;
    assert_close(&risks(&moved, &frame), &risks(&model, &frame), 1e-5);
    assert_eq!(risks(&reloaded(&model), &frame), risks(&model, &frame));
    Ok(())
}

#[test]
fn each_level_gets_a_curve_of_its_own_smoothness() -> Result<()> {
    let mut random = Random::new(3);
    let mut text = String::from("x,kind,y\n");
    for row in 0..3000 {
        let x = random.uniform();
        let (kind, score) = [("straight", 2.0 * x - 1.0), ("wavy", wave(x))][row % 2];
        text += &format!("{x},{kind},{}\n", random.uniform() < sigmoid(score));
    }
    let model = logistic("y ~ s(x, by = kind)").fit(&read(&text))?;
    let [straight, wavy] = model.report().own_penalties() else {
        panic!("{model}")
    };
    assert!(
        straight.edf() < Some(2.5) && wavy.edf() > Some(4.0),
        "{model}"
    );
    assert_close(
        model
            .scores(&read("x,kind\n0.25,straight\n0.25,wavy\n"))?
            .as_slice(),
        &[-0.5, wave(0.25)],
        0.25,
    );
    Ok(())
}

#[test]
fn rising_bins_pool_adjacent_violators() -> Result<()> {
    let frame = read("x,y,n\n1,2,10\n2,5,10\n3,3,10\n4,8,10\n");
    let fit = |text: &str| {
        Pipeline::new(formula(text).trials("n"), LogisticRegression::new()).fit(&frame)
    };
    assert_close(
        &risks(&fit("y ~ rising(bins(x, 4))")?, &frame),
        &[0.2, 0.4, 0.4, 0.8],
        1e-5,
    );
    assert_close(
        &risks(&fit("y ~ falling(bins(x, 4))")?, &frame),
        &[0.45; 4],
        1e-5,
    );
    Ok(())
}

#[test]
fn a_monotone_curve_never_turns_back() -> Result<()> {
    let frame = simulated(2, 1500, |x| wave(x) + 5.0 * x - 2.5);
    let points = || (-100..600).map(|step| f64::from(step) / 500.0);
    let rising = scores_at(&logistic("y ~ rising(s(x))").fit(&frame)?, points());
    assert!(
        rising.windows(2).all(|pair| pair[1] >= pair[0] - 1e-12) && rising[600] > rising[100] + 2.0
    );
    assert!(!scores_at(&logistic("y ~ s(x)").fit(&frame)?, points()).is_sorted());

    // The direction is that of the event's probability.
    let other = Pipeline::new(
        formula("y ~ falling(s(x))").event(false),
        LogisticRegression::new(),
    )
    .fit(&frame)?;
    let mirrored = Vec::from_iter(scores_at(&other, points()).iter().map(|score| -score));
    assert_close(&mirrored, &rising, 1e-3);

    let pupils = file("mixed.csv");
    let [mixed, without] = ["y ~ falling(s(x)) + (1 | school)", "y ~ (1 | school)"]
        .map(|text| logistic(text).fit(&pupils).unwrap());
    assert_close(&risks(&mixed, &pupils), &risks(&without, &pupils), 0.02);
    Ok(())
}

#[test]
fn a_softmax_has_a_curve_for_each_class() -> Result<()> {
    let truth = |x: f64| {
        let odds = [1.0, wave(x).exp(), (2.0 * x - 1.0).exp()];
        odds.map(|own| own / odds.iter().sum::<f64>())
    };
    let mut random = Random::new(4);
    let mut text = String::from("x,shop,y\n");
    for row in 0..4000 {
        let (x, draw) = (random.uniform(), random.uniform());
        let [first, second, _] = truth(x);
        text += &format!(
            "{x},s{},{}\n",
            row % 9,
            usize::from(draw > first) + usize::from(draw > first + second)
        );
    }
    let frame = read(&text);
    let fit =
        Pipeline::new(formula("y ~ s(x) + ridge(shop)"), SoftmaxRegression::new()).infer(&frame)?;
    assert!(fit.own_penalties()[1].deviation() < Some(0.1), "{fit}");
    for x in [0.25, 0.75] {
        assert_close(
            fit.curve_at("x", [x])?
                .intervals()
                .probabilities()
                .as_slice(),
            &truth(x),
            0.05,
        );
    }
    Ok(())
}

#[test]
fn what_a_curve_cannot_be_is_refused() {
    let frame = file("mixed.csv");
    assert_refused(logistic("y ~ s(n)").fit(&frame), "distinct|factor");
    assert_refused(Formula::new("y ~ s(x, o)"), "one variable");
    let is_positive = frame
        .column("x")
        .unwrap()
        .map(|x| x.as_number() > Some(0.0));
    let separated = frame.clone().with("y", is_positive).unwrap();
    assert_refused(
        logistic("y ~ s(x)").infer(&separated),
        "separate the classes",
    );
    assert_refused(logistic("y ~ s(arm)").fit(&frame), "arm");
    assert_refused(logistic("arm ~ rising(s(x))").fit(&frame), "event");
    assert_refused(logistic("y ~ rising(x):o").fit(&frame), "rise");
    assert_refused(logistic("y ~ rising(x)").infer(&frame), "bounds");
    assert_refused(Formula::new("y ~ s(x, k = 100000)"), "k");
    assert_refused(
        Pipeline::new(formula("n ~ rising(x)"), SoftmaxRegression::new()).fit(&frame),
        "softmax",
    );
    let many = Vec::from_iter((0..1001).map(|shift| format!("s(I(x + {shift}), k = 3)")));
    assert_refused(
        logistic(&format!("y ~ {}", many.join(" + "))).fit(&frame),
        "limit of 1000",
    );
}

#[test]
fn version_3_holds_curves_steps_and_groups() -> Result<()> {
    let model: PipelineModel = logitron::load(local("tests/fixtures/v3/own_penalties.json"))?;
    let scores = model.scores(&read("x,o,school\n-9,-1,s1\n0.3,0.1,s2\n1,0.4,new\n"))?;
    // Worked out from the file's numbers outside the crate, as docs/saved-format.md describes them.
    assert_close(
        scores.as_slice(),
        &[-3.553537871847938, 2.418024656368083, 0.5933619614989509],
        1e-12,
    );
    assert_eq!(model.report().own_penalties().len(), 3);
    Ok(())
}
