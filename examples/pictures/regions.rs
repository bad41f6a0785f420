//! The decision regions of three multiclass methods on four classes.

use logitron::{LogisticRegression, OneVsAll, OneVsOne, SoftmaxRegression};
use plotters::prelude::*;

use crate::{Area, COLOURS, Outcome};

/// The cells along each side of a panel.
const CELLS: usize = 140;

pub fn draw(area: &Area<'_>) -> Outcome {
    // Each class is a sunflower of points. One lies between the others, where no line parts it from them all.
    let centres = [[0.2, 0.24], [0.8, 0.24], [0.5, 0.8], [0.5, 0.43]];
    let y: Vec<usize> = (0..160).map(|point| point / 40).collect();
    let petal = |point: usize| {
        let (radius, angle) = (
            0.024 * ((point % 40) as f64 + 0.5).sqrt(),
            2.4 * point as f64,
        );
        [
            centres[y[point]][0] + radius * angle.cos(),
            centres[y[point]][1] + radius * angle.sin(),
        ]
    };
    let x: Vec<[f64; 2]> = (0..y.len()).map(petal).collect();
    let edge = |cell: usize| cell as f64 / CELLS as f64;
    let grid: Vec<[f64; 2]> = (0..CELLS * CELLS)
        .map(|cell| [edge(cell % CELLS), edge(cell / CELLS)])
        .collect();

    let binary = || LogisticRegression::new().l2(1e-4);
    let panels = [
        (
            "one-vs-all",
            OneVsAll::new(binary()).fit(&x, &y)?.predict(&grid)?,
        ),
        (
            "one-vs-one",
            OneVsOne::new(binary()).fit(&x, &y)?.predict(&grid)?,
        ),
        (
            "softmax",
            SoftmaxRegression::new()
                .l2(1e-4)
                .fit(&x, &y)?
                .predict(&grid)?,
        ),
    ];
    for ((name, classes), panel) in panels.iter().zip(area.split_evenly((1, 3))) {
        let mut chart = ChartBuilder::on(&panel)
            .caption(name, ("sans-serif", 20))
            .margin(8)
            .build_cartesian_2d(0.0..1.0, 0.0..1.0)?;
        for (class, colour) in COLOURS.iter().enumerate() {
            // A class holds one run of each row of cells, so its region is the outline of those runs' ends.
            let ends = classes
                .chunks(CELLS)
                .enumerate()
                .filter_map(|(row, cells)| {
                    let (first, last) = (
                        cells.iter().position(|&k| k == class)?,
                        cells.iter().rposition(|&k| k == class)?,
                    );
                    Some(
                        [edge(row), edge(row + 1)]
                            .map(|height| ((edge(first), height), (edge(last + 1), height))),
                    )
                });
            let (mut left, mut right): (Vec<_>, Vec<_>) = ends.flatten().unzip();
            left.dedup();
            right.dedup();
            let outline: Vec<_> = left.into_iter().chain(right.into_iter().rev()).collect();
            chart.draw_series([Polygon::new(outline, colour.mix(0.22))])?;
        }
        chart.draw_series(
            x.iter()
                .zip(&y)
                .map(|(&[a, b], &class)| Circle::new((a, b), 3, COLOURS[class].filled())),
        )?;
    }
    Ok(())
}
