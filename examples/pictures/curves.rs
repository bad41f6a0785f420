//! The losses against the margin, and the optimizers' progress.

use logitron::nalgebra::DMatrix;
use logitron::{GradientDescent, LogisticRegression, Measure, Newton, Order, Sgd, logistic};
use plotters::coord::ranged1d::ValueFormatter;
use plotters::prelude::*;
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use crate::{Area, COLOURS, FONT, Outcome};

type Line = (&'static str, RGBColor, Vec<(f64, f64)>);

pub fn losses(area: &Area<'_>) -> Outcome {
    let curve = |measure: Measure| {
        let margins = (-300..=300).map(|step| f64::from(step) / 100.0);
        margins
            .map(|margin| (margin, measure.error(margin, true)))
            .filter(|(_, loss)| *loss <= 4.0)
            .collect()
    };
    let lines = [
        ("0/1", BLACK, curve(Measure::ZeroOne)),
        ("squared", COLOURS[1], curve(Measure::Squared)),
        ("cross-entropy", COLOURS[0], curve(Measure::CrossEntropy)),
        (
            "scaled cross-entropy",
            COLOURS[2],
            curve(Measure::ScaledCrossEntropy),
        ),
    ];
    let chart = frame(area).build_cartesian_2d(-3.0..3.0, -0.05..4.0)?;
    plot(
        chart,
        ["margin y·s", "loss"],
        &|loss| format!("{loss:.0}"),
        SeriesLabelPosition::Coordinate(290, 10),
        lines,
    )
}

pub fn convergence(area: &Area<'_>) -> Outcome {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut uniform = || f64::from(random.next_u32()) / 2_f64.powi(32);
    let x = DMatrix::from_fn(2000, 10, |_, _| 4.0 * uniform() - 2.0);
    let y: Vec<bool> = x
        .row_iter()
        .map(|row| uniform() < logistic(2.0 * row[0] - row[1] + row[2]))
        .collect();

    let learner = || LogisticRegression::new().l2(1e-3);
    let optimum = learner().tolerance(1e-14).fit(&x, &y)?.report().objective();
    let progress = |learner: LogisticRegression| -> logitron::Result<_> {
        let model = learner.fit(&x, &y)?;
        let history = model.report().history();
        // An epoch of SGD is one pass, apart from the one that measures it for this history.
        let each = (history[1].iterations() > 1).then_some(x.nrows() as f64);
        let passes = |at: &logitron::Progress| {
            each.map_or(at.passes() - history[0].passes(), |rows| {
                at.iterations() as f64 / rows
            })
        };
        Ok(history
            .iter()
            .map(|at| (passes(at), (1.0 - optimum / at.objective()).max(1e-10)))
            .collect())
    };
    let sgd = Sgd::new(0.02).order(Order::Shuffled).decay(1e-3).epochs(40);
    let lines = [
        (
            "gradient descent, rate 2",
            COLOURS[0],
            progress(learner().optimizer(GradientDescent::new(2.0).steps(40)))?,
        ),
        (
            "SGD, decaying rate",
            COLOURS[1],
            progress(learner().optimizer(sgd))?,
        ),
        (
            "Newton",
            COLOURS[2],
            progress(learner().optimizer(Newton::new()))?,
        ),
    ];
    let chart = frame(area).build_cartesian_2d(0.0..40.0, (1e-10..1.0).log_scale())?;
    let titles = [
        "passes over the data",
        "objective above its minimum, relative",
    ];
    plot(
        chart,
        titles,
        &|gap| format!("{gap:.0e}"),
        SeriesLabelPosition::LowerRight,
        lines,
    )
}

fn frame<'a, 'b>(area: &'a Area<'b>) -> ChartBuilder<'a, 'a, SVGBackend<'b>> {
    let mut builder = ChartBuilder::on(area);
    builder
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(64);
    builder
}

fn plot<'a, 'b: 'a, Y: Ranged<ValueType = f64> + ValueFormatter<f64>>(
    mut chart: ChartContext<
        'a,
        SVGBackend<'b>,
        Cartesian2d<plotters::coord::types::RangedCoordf64, Y>,
    >,
    [x, y]: [&str; 2],
    label: &dyn Fn(&f64) -> String,
    legend: SeriesLabelPosition,
    lines: impl IntoIterator<Item = Line>,
) -> Outcome {
    let mut axes = chart.configure_mesh();
    axes.max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .label_style(FONT)
        .x_desc(x)
        .y_desc(y);
    axes.x_labels(9)
        .y_labels(6)
        .x_label_formatter(&|x| format!("{x:.0}"))
        .y_label_formatter(label)
        .draw()?;
    for (name, colour, points) in lines {
        let style = colour.stroke_width(2);
        let series = chart.draw_series(LineSeries::new(points, style))?;
        series
            .label(name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    Ok(chart
        .configure_series_labels()
        .position(legend)
        .background_style(WHITE.mix(0.85))
        .label_font(FONT)
        .draw()?)
}
