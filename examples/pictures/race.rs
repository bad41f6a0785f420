//! A bar for each workload of the race.

use plotters::prelude::*;

use crate::{Area, COLOURS, FONT, Outcome};

/// Draws the rows of a page's first table: each one's first cell, and the first that ends in `×`.
pub fn draw(area: &Area<'_>, page: &str) -> Outcome {
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with('|'))
        .take_while(|line| line.starts_with('|'));
    let bar = |line: &str| {
        let mut cells = line
            .split('|')
            .skip(1)
            .map(|cell| cell.trim_matches([' ', '`', '*']));
        Some((
            cells.next()?.to_owned(),
            cells.find_map(|cell| cell.strip_suffix('×')?.parse::<f64>().ok())?,
        ))
    };
    let mut bars: Vec<_> = table.filter_map(bar).collect();
    bars.reverse();
    let longest = bars
        .iter()
        .map(|bar| bar.1)
        .reduce(f64::max)
        .ok_or("the page's first table has no ratios")?;

    let mut builder = ChartBuilder::on(area);
    builder
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(130);
    let mut chart =
        builder.build_cartesian_2d(0.0..1.12 * longest, (0..bars.len() - 1).into_segmented())?;
    let name = |place: &SegmentValue<usize>| match place {
        SegmentValue::CenterOf(place) => bars[*place].0.clone(),
        _ => String::new(),
    };
    let mut axes = chart.configure_mesh();
    axes.light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.08))
        .disable_y_mesh()
        .label_style(FONT);
    axes.x_desc("times as fast as the fastest peer")
        .x_label_formatter(&|ratio| format!("{ratio:.0}"));
    axes.y_labels(bars.len()).y_label_formatter(&name).draw()?;
    let ratios = || bars.iter().map(|bar| bar.1).enumerate();
    chart.draw_series(
        Histogram::horizontal(&chart)
            .style(COLOURS[0].filled())
            .margin(4)
            .data(ratios()),
    )?;
    chart.draw_series(ratios().map(|(place, ratio)| {
        EmptyElement::at((ratio, SegmentValue::CenterOf(place)))
            + Text::new(format!("{ratio}×"), (6, -6), FONT)
    }))?;
    Ok(())
}
